import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from blastwall.testing import call
from tests.world import eventually

ACME = call("set_status", customer_id="1", status="active")


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status = server.statuses.pop() if server.statuses else 204
            server.received.append((status, self.headers, body))
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.statuses = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_webhook_gets_each_notification_signed_and_an_outage_loses_none(make_world, webhook, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "sesame")
    url = f"http://127.0.0.1:{webhook.server_port}/"
    world = make_world(f'[notifications]\nwebhook = "{url}"\nwebhook_secret_env = "HOOK_SECRET"')
    webhook.statuses += [503, 500]
    run = world.play(ACME, "Done.")
    eventually(lambda: len(webhook.received) == 4)
    taken = [json.loads(body) for status, _, body in webhook.received if status == 204]
    assert sorted((n["recipient"], n["run"]) for n in taken) == [("ana", run.id), ("role:ops", run.id)]
    for _, headers, body in webhook.received:
        assert headers["X-Blastwall-Signature"] == "sha256=" + hmac.new(b"sesame", body, "sha256").hexdigest()
        assert headers["Idempotency-Key"] == json.loads(body)["id"]


def test_mail_reaches_the_requester_and_those_who_hold_the_owners_role(make_world, servers):
    users = "".join(f'[users.{name}]\nemail = "{name}@notified.example"\n' for name in ("ana", "ben", "oda"))
    mail = f'host = "127.0.0.1"\nport = {servers.smtp_port}\nsecurity = "none"\nsender = "bw@example.com"'
    world = make_world(f"{users}[notifications.mail]\n{mail}")
    world.play(ACME, "Done.")
    eventually(lambda: not world.sql("SELECT 1 FROM notifications WHERE due_at IS NOT NULL"))
    found = httpx.get(f"{servers.mailpit_url}/api/v1/search?query=to:notified.example", trust_env=False)
    sent = found.json()["messages"]
    assert sorted(mail["To"][0]["Address"].partition("@")[0] for mail in sent) == ["ana", "oda"]
    assert all("customer/1" in mail["Subject"] for mail in sent)
    body = httpx.get(f"{servers.mailpit_url}/api/v1/message/{sent[0]['ID']}", trust_env=False).json()["Text"]
    assert f"/actions/{world.ana.actions()[0].id}" in body
