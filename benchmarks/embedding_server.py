"""A stand-in for an OpenAI-compatible embedding server. Its vectors are hashed word counts."""

import base64
import json
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

DIMENSIONS = 384


def made_up_vector(text: str, dimensions: int = DIMENSIONS) -> NDArray[np.float32]:
    slots = [zlib.crc32(word.encode()) % dimensions for word in re.findall(r"\w{4,}", text.lower())]
    return np.bincount(np.array(slots, dtype=int), minlength=dimensions).astype("<f4")


class EmbeddingServer(ThreadingHTTPServer):
    """Serves on a free port of 127.0.0.1 for the length of a `with` block."""

    def __init__(self, *, record: bool = False) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.texts: list[str] | None = [] if record else None
        self.dimensions = DIMENSIONS
        self.longest_text = 1_000_000
        self.fixed_answer: tuple[int, Any] | None = None
        """A status and a body to give in place of vectors."""

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, texts: list[str]) -> tuple[int, Any]:
        if self.fixed_answer:
            return self.fixed_answer
        if any(len(text) > self.longest_text for text in texts):
            return 400, {"error": {"message": "the input is too long"}}
        if self.texts is not None:
            self.texts += texts
        return 200, {
            "data": [{"index": at, "embedding": self._vector(text)} for at, text in enumerate(texts)]
        }

    def _vector(self, text: str) -> str:
        return base64.b64encode(made_up_vector(text, self.dimensions).tobytes()).decode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: EmbeddingServer

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.server.answer(request["input"])
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None:
        """Quiet."""


if __name__ == "__main__":
    with EmbeddingServer() as server:
        print(server.url, flush=True)  # noqa: T201 (for the process that started this one)
        with open(0) as parent:
            parent.read()
