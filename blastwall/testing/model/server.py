"""The scripted model's HTTP server, with a thread for each connection."""

import json
import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from blastwall.testing.model.replies import RawReply


class Server(ThreadingHTTPServer):
    request_queue_size = 1024  # Many runs connect at once, and an overflow costs each a second.

    def __init__(self, answer: Callable[[str, bytes, dict[str, str]], RawReply]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.connections: set[socket.socket] = set()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in self.connections.copy():  # Kept-alive ones would otherwise go on being served.
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(OSError):  # A client that is cancelled or killed hangs up.
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        received = {name.lower(): text for name, text in self.headers.items()}
        reply = self.server.answer(self.path, request, received)
        pieces: Iterator[bytes]
        self.send_response(reply.status)
        if isinstance(reply.body, Iterator):
            pieces, framing = map(str.encode, reply.body), {"Connection": "close"}
        else:
            body = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
            data = body.encode() if isinstance(body, str) else body
            pieces, framing = iter([data]), {"Content-Length": str(len(data))}
        for name, text in {"Content-Type": reply.content_type, **framing, **reply.headers}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.writelines(pieces)

    def log_message(self, *_: object) -> None:
        """Stay quiet."""
