"""A model that answers from a script, behind a real and strict OpenAI-compatible server."""

import json
import re
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self, TypeAlias

from blastwall.domain.values import JsonObject, shorten
from blastwall.tools.toolkit import TOOL_NAME

__all__ = ["RawReply", "Reply", "ScriptedCall", "ScriptedModel", "call"]

# The model planner says this in the system message when a long run no longer fits.
_LEFT_OUT = re.compile(r"\[Earlier turns left out: (\d+)\.")
_CHARS_PER_TOKEN = 4


@dataclass(frozen=True)
class ScriptedCall:
    tool: str
    arguments: str


@dataclass(frozen=True)
class RawReply:
    """An HTTP answer, sent as it is. A body that is neither text nor bytes is sent as JSON."""

    status: int = 200
    body: Any = ""
    content_type: str = "application/json"
    headers: Mapping[str, str] = field(default_factory=dict)


Reply: TypeAlias = str | ScriptedCall | list[ScriptedCall] | RawReply | Callable[[JsonObject], "Reply"]
"""The final answer, calls, a raw answer, or a function of the request, which may block."""


def call(tool: str, args: JsonObject | str | None = None, /, **fields: Any) -> ScriptedCall:
    """One call of a tool. Text in place of `args` is sent unchanged, to play a model that garbles them."""
    if not isinstance(args, str):
        return ScriptedCall(tool, json.dumps((args or {}) | fields))
    if fields:
        raise TypeError("give the arguments as raw text or as fields, not both")
    return ScriptedCall(tool, args)


class ScriptedModel:
    """Listens on a free port of 127.0.0.1 while it is used as a context manager.

    The request alone chooses the reply, so a repeated request gets the same one, and many runs can
    share a server.
    """

    def __init__(self) -> None:
        self.requests: list[JsonObject] = []
        """The bodies received, oldest first."""
        self.headers: list[dict[str, str]] = []
        """The headers of each request, with lower-case names."""
        self._scripts: dict[str, tuple[Reply, ...]] = {}
        self._recording = threading.Lock()
        self._server = _Server(self._answer)
        self.base_url = f"http://127.0.0.1:{self._server.server_address[1]}/v1"

    def script(self, task: str, *turns: Reply) -> None:
        """Answer runs of exactly this task with these replies, one for each turn."""
        self._scripts[task] = turns

    def __enter__(self) -> Self:
        # The interval is how long leaving the block takes.
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()

    def _answer(self, body: bytes, headers: dict[str, str]) -> RawReply:
        try:
            request = json.loads(body)
            with self._recording:
                self.requests.append(request)
                self.headers.append(headers)
            _check_tools(request)
            _check_messages(request["messages"])
            turn = _turn_of(request["messages"])
            reply = self._scripted(request["messages"], turn)
            while callable(reply):
                reply = reply(request)
            return reply if isinstance(reply, RawReply) else _completion(reply, request, turn, len(body))
        except _BadRequest as error:
            return _error(400, str(error))
        except Exception as error:  # noqa: BLE001 (a 400 fails the test at once, with the cause)
            return _error(400, f"the scripted model cannot answer: {type(error).__name__}: {error}")

    def _scripted(self, messages: list[JsonObject], turn: int) -> Reply:
        task = next((message["content"] for message in messages if message["role"] == "user"), "")
        if task not in self._scripts:
            raise _BadRequest(f"no script for the task {shorten(task, 200)!r}")
        if turn >= len(self._scripts[task]):
            raise _BadRequest(f"the script for {shorten(task, 200)!r} has no turn {turn + 1}")
        return self._scripts[task][turn]


class _BadRequest(Exception):
    """What a strict server refuses."""


def _turn_of(messages: list[JsonObject]) -> int:
    system = "".join(message["content"] for message in messages if message["role"] == "system")
    left_out = sum(int(count) for count in _LEFT_OUT.findall(system))
    return left_out + sum(message["role"] == "assistant" for message in messages)


def _check_tools(request: JsonObject) -> None:
    if not request.get("tools") and ("tools" in request or "tool_choice" in request):
        raise _BadRequest("'tools' and 'tool_choice' need at least one tool")
    for tool in request.get("tools", []):
        _check_name(tool["function"]["name"])


def _check_name(name: str) -> None:
    if not TOOL_NAME.fullmatch(name):
        raise _BadRequest(f"bad tool name {name!r}")


def _check_messages(messages: list[JsonObject]) -> None:
    seen: set[str] = set()
    unanswered: set[str] = set()
    for index, message in enumerate(messages):
        if "content" not in message:
            raise _BadRequest(f"messages[{index}] ({message['role']}) has no 'content'")
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                raise _BadRequest(f"messages[{index}] answers {message['tool_call_id']!r}, which is not open")
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            break
        for made in message.get("tool_calls", []):
            _check_call(made, seen)
            seen.add(made["id"])
            unanswered.add(made["id"])
    if unanswered:
        raise _BadRequest(f"tool call {min(unanswered)!r} is unanswered")


def _check_call(made: JsonObject, seen: set[str]) -> None:
    if not made["id"] or made["id"] in seen:
        raise _BadRequest(f"tool call id {made['id']!r} is empty or duplicated")
    _check_name(made["function"]["name"])
    try:
        json.loads(made["function"]["arguments"])
    except ValueError:
        raise _BadRequest(f"the arguments of tool call {made['id']!r} are not JSON") from None


def _completion(
    reply: str | ScriptedCall | list[ScriptedCall], request: JsonObject, turn: int, request_bytes: int
) -> RawReply:
    message = _message(reply, turn)
    read, written = request_bytes // _CHARS_PER_TOKEN, len(json.dumps(message)) // _CHARS_PER_TOKEN
    choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    envelope = {
        "id": f"chatcmpl-{turn}",
        "created": 0,
        "model": request["model"],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }
    if not request.get("stream"):
        return RawReply(
            body=envelope | {"object": "chat.completion", "choices": [choice | {"message": message}]}
        )
    chunk = envelope | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
    return RawReply(body=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", content_type="text/event-stream")


def _message(reply: str | ScriptedCall | list[ScriptedCall], turn: int) -> JsonObject:
    if isinstance(reply, str):
        return {"role": "assistant", "content": reply}
    calls = [
        {
            "index": index,
            "id": f"call_{turn}_{index}",
            "type": "function",
            "function": {"name": made.tool, "arguments": made.arguments},
        }
        for index, made in enumerate(reply if isinstance(reply, list) else [reply])
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def _error(status: int, message: str) -> RawReply:
    return RawReply(status, {"error": {"message": message, "type": "invalid_request_error", "code": None}})


class _Server(ThreadingHTTPServer):
    request_queue_size = 512  # Many runs connect at once, and an overflow costs each a second.

    def __init__(self, answer: Callable[[bytes, dict[str, str]], RawReply]) -> None:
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
    server: _Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(OSError):  # A client that is cancelled or killed hangs up.
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.partition("?")[0] != "/v1/chat/completions":
            reply = _error(404, f"no route {self.path}")
        else:
            reply = self.server.answer(request, {name.lower(): text for name, text in self.headers.items()})
        body = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
        data = body.encode() if isinstance(body, str) else body
        self.send_response(reply.status)
        headers = {"Content-Type": reply.content_type, "Content-Length": str(len(data)), **reply.headers}
        for name, text in headers.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_: object) -> None:
        """Stay quiet."""
