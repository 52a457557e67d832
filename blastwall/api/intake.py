"""Limits on what comes in, checked before any route sees it."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blastwall.api.problems import problem_of
from blastwall.domain import limits
from blastwall.domain.values import parse_json
from blastwall_client.errors import InvalidInput, TooLarge

_HALT = "/v1/halt"
_DISCARD_SECONDS = 5
_AFTER_ANSWER_SECONDS = 0.1  # The server also reports a hang-up once the answer has gone out.


class Intake:
    """Also the last catch: the server's own would log an exception's message, which may quote a payload."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            if "\0" in scope["path"]:
                raise InvalidInput("the path holds a NUL character")
            if scope["method"] == "POST" and scope["path"].startswith("/v1/"):
                request = self._app(scope, await _as_json(scope, receive), send)
                await (request if scope["path"] == _HALT else _while_connected(request, receive))
            else:
                await self._app(scope, receive, send)
        except ClientDisconnect:
            pass
        except Exception as error:  # noqa: BLE001 (answered as a problem)
            await problem_of(error)(scope, receive, send)


async def read_body(request: Request, max_bytes: int) -> bytes:
    declared, chunks, body = (
        Headers(scope=request.scope).get("content-length", ""),
        request.stream(),
        bytearray(),
    )
    if not (declared.isdecimal() and int(declared) > max_bytes):
        async for chunk in chunks:
            body += chunk
            if len(body) > max_bytes:
                break
        else:
            return bytes(body)
    # Most clients read no answer until they have sent all, and would see only a reset connection.
    if "expect" not in request.headers or body:
        with suppress(TimeoutError):
            async with asyncio.timeout(_DISCARD_SECONDS):
                async for _ in chunks:
                    pass
    raise TooLarge(f"the request is over the limit of {max_bytes:,} bytes")


async def _while_connected(request: Awaitable[None], receive: Receive) -> None:
    """A decision whose sender has given up must not take effect later, when they believe that it failed."""
    answering, hung_up = asyncio.ensure_future(request), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([answering, hung_up], return_when=asyncio.FIRST_COMPLETED)
        if not answering.done():
            await asyncio.wait([answering], timeout=_AFTER_ANSWER_SECONDS)
        if answering.done():
            answering.result()
    finally:
        answering.cancel()
        hung_up.cancel()


async def _as_json(scope: Scope, receive: Receive) -> Receive:
    """Whatever its content type says, as curl's is wrong by default. No body is an empty object."""
    body = (await read_body(Request(scope, receive), limits.REQUEST_BYTES)).strip() or b"{}"
    parse_json(body, "the request", limits.REQUEST_BYTES)
    MutableHeaders(scope=scope)["content-type"] = "application/json"
    return replaying(body, receive)


def replaying(body: bytes, receive: Receive) -> Receive:
    """Gives a body that has been read to whoever reads the request next."""
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
