"""A sample in-house REST API, with conditional writes and idempotency keys."""

import itertools
import json
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from urllib.parse import unquote, urlsplit

from blastwall.domain.values import fingerprint


def sample_config(billing):
    """What `init --connector http` writes, pointed at this server."""
    text = (files("blastwall.connectors.http") / "sample.toml").read_text()
    return text.replace("https://", "http://").replace("billing.example.com", billing.host)


class Billing(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_address[1]}"
        self.accounts, self.credits, self.replies, self.ids = {}, {}, {}, itertools.count(1)
        self.requests, self.writes = [], []
        """Requests as (method, path, headers), and the writes carried out as (account, body)."""
        self.bodies = []
        self.faults = {}
        """By method: a function that answers in the API's place, if it returns something."""
        self.lose_replies = 0
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def account(self, owner="ana@example.com"):
        name = uuid.uuid4().hex
        self.accounts[name] = {"plan": "free", "seats": 1, "owner": {"email": owner}}
        return name

    def credits_of(self, account):
        return [dict(credit) for credit in self.credits.values() if credit["account"] == account]

    @contextmanager
    def answering(self, methods, fault):
        self.faults = dict.fromkeys(methods.split(), fault if callable(fault) else lambda: fault)
        try:
            yield
        finally:
            self.faults = {}

    @contextmanager
    def losing_first_reply(self):
        self.lose_replies = 1
        try:
            yield
        finally:
            self.lose_replies = 0

    def route(self, method, parts, body, headers):
        if parts == ["credits"]:  # Like many, it ignores a filter that it does not know.
            return 200, {"items": list(self.credits.values())}
        table = self.accounts if parts[0] == "accounts" else self.credits
        if (record := table.get(parts[1])) is None:
            return 404, {"error": "no such record"}
        etag = f'"{fingerprint(record)}"'
        if method == "GET":
            return 200, record, {"ETag": etag}
        if headers.get("If-Match", etag) != etag:
            return 412, {"error": "changed meanwhile"}
        if method == "DELETE":
            return 200, table.pop(parts[1])
        self.writes.append((parts[1], body))
        if method == "PATCH":
            record.update({name: value for name, value in body.items() if name != "seats"})
            return 200, record
        credit = {"id": str(next(self.ids)), "account": parts[1], **body}
        self.credits[credit["id"]] = credit
        return 201, dict(credit)


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        api, method, key = self.server, self.command, self.headers.get("Idempotency-Key")
        if raw := self.rfile.read(int(self.headers.get("Content-Length", 0))):
            api.bodies.append(raw)
        body = json.loads(raw) if "json" in self.headers.get("Content-Type", "") else None
        parts = [unquote(part) for part in urlsplit(self.path).path.split("/")[1:]]
        with api.lock:
            api.requests.append((method, self.path, self.headers))
            reply = api.faults.get(method, lambda: None)() or api.replies.get(key)
            if reply is None:
                reply = api.route(method, parts, body, self.headers)
                if key:
                    api.replies[key] = reply
            if method != "GET" and api.lose_replies:
                api.lose_replies -= 1
                return
            status, headers = reply[0], dict(*reply[2:])
            content = reply[1] if isinstance(reply[1], bytes) else json.dumps(reply[1]).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve  # noqa: N815 (the base class's names)

    def log_message(self, *_):
        pass
