"""Requests through the `openai` client, which is the one layer that retries. It is slow to import."""

import asyncio
import re
import ssl
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from contextvars import ContextVar
from http import HTTPStatus
from typing import Any, Generic, TypeVar, cast

import httpx2
import openai

from blastwall.domain import limits
from blastwall.domain.values import Json, JsonObject
from blastwall.infra.model.answers import Failure, error_in, failure_from, load
from blastwall.infra.model.server import Server
from blastwall_client.errors import ConfigError
from blastwall_client.http import new_client

_Answer = TypeVar("_Answer")

_ERROR_BYTES = 1_000_000
_EVENT_STREAM = re.compile(r"\s*(?:data|event|id|retry|):")
_HEADERS = {"accept": "application/json", "content-type": "application/json", "user-agent": "blastwall"}
_on_body = ContextVar[Callable[[bytearray], None] | None]("on_body", default=None)
"""The `openai` client has no way to pass it on to an attempt."""


class Connection(Generic[_Answer]):
    """To one address of a server.

    The client times each read, takes any size, and tries no more once a stream has begun. So each of its
    attempts reads the whole answer here, and one that is late or broken counts as a lost connection.
    """

    def __init__(
        self,
        server: Server,
        path: str,
        read: Callable[[Json], _Answer],
        read_events: Callable[[list[JsonObject]], _Answer] | None = None,
        *,
        timeout: float,
        retries: int,
    ) -> None:
        """`read` gets an answer's JSON, and `read_events` a stream's. They may raise Failure."""
        try:
            self._url = str(httpx2.URL(server.url(path)))
        except httpx2.InvalidURL:
            raise ConfigError(f"{server.place}.base_url: it is not a valid URL") from None
        self._read, self._read_events, self._timeout = read, read_events, timeout
        http = _HttpClient(self._attempt)
        self._client = openai.AsyncOpenAI(
            base_url=server.address, api_key="unused", timeout=None, max_retries=retries, http_client=http
        )
        # The client's own headers take in OPENAI_* variables, which must not go to whatever server is named.
        unwanted = {name.lower(): openai.omit for name in ("authorization", *self._client.default_headers)}
        self._options: openai.RequestOptions = {"headers": {**unwanted, **_HEADERS, **server.headers}}

    async def post(self, body: bytes, on_body: Callable[[bytearray], None] | None = None) -> _Answer:
        """Raises Failure. The body is sent as it is, which spares the client's walk through every message.

        `on_body` is given the buffer that each attempt's answer arrives in.
        """
        _on_body.set(on_body)
        try:
            response = await self._client.post(
                self._url, cast_to=httpx2.Response, content=body, options=self._options
            )
        except openai.APIError as error:
            failure = _failure_behind(error)
            failure.attempts += int(error.request.headers["x-stainless-retry-count"])
            raise failure from None
        return cast(_Answer, response.extensions["answer"])

    async def aclose(self) -> None:
        await self._client.close()

    async def _attempt(self, sending: Awaitable[httpx2.Response]) -> httpx2.Response:
        try:
            response = await self._receive(sending)
            if response.is_success:
                response.extensions["answer"] = await self._answer_in(response)
        except Failure as failure:
            if failure.retry:
                raise httpx2.TransportError("no usable answer") from failure
            raise
        return response

    async def _receive(self, sending: Awaitable[httpx2.Response]) -> httpx2.Response:
        body = bytearray()
        if on_body := _on_body.get():
            on_body(body)
        try:
            async with asyncio.timeout(self._timeout), aclosing(await sending) as response:
                most = limits.RESULT_BYTES if response.is_success else _ERROR_BYTES
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > most:
                        break
        except TimeoutError:
            raise Failure(f"no answer within {self._timeout:g} s") from None
        except (httpx2.RequestError, ssl.SSLError) as error:
            raise Failure(f"the connection failed ({str(error) or type(error).__name__})") from None
        if response.is_success and len(body) > most:
            too_large = f"its answer is over the limit of {most:,} bytes"
            raise Failure(too_large, retry=False, status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        response.headers.pop("content-encoding", None)  # It has been decoded.
        return httpx2.Response(
            response.status_code, headers=response.headers, content=bytes(body), request=response.request
        )

    async def _answer_in(self, response: httpx2.Response) -> _Answer:
        """The body decides its form, because some servers stream or not whatever they are asked."""
        text = response.content.decode("utf-8-sig", "replace")
        if self._read_events and _EVENT_STREAM.match(text):
            return self._read_events(await self._events_in(text, response.request))
        return self._read(load(text))

    async def _events_in(self, text: str, request: httpx2.Request) -> list[JsonObject]:
        # The client drops a last event that no empty line follows.
        response = httpx2.Response(HTTPStatus.OK, text=f"{text}\n\n", request=request)
        stream = openai.AsyncStream(cast_to=object, response=response, client=self._client)
        try:
            events = [event async for event in stream]
        except openai.APIError as error:
            raise failure_from(error_in({"error": error.body})) from None
        except (ValueError, RecursionError):
            events = [None]
        if not all(isinstance(event, dict) for event in events):  # Skipping it could drop part of a call.
            raise Failure("its stream holds an event that is not a JSON object")
        return cast(list[JsonObject], events)


class _HttpClient(httpx2.AsyncClient):
    """Lends each attempt a plain client, which follows no redirect.

    One shared pool would look at all its connections twice for every request. With hundreds of slow
    requests in flight, that costs more than the requests do.
    """

    def __init__(self, attempt: Callable[[Awaitable[httpx2.Response]], Awaitable[httpx2.Response]]) -> None:
        super().__init__(transport=httpx2.AsyncBaseTransport())
        self._attempt = attempt
        self._all = [new_client(httpx2.AsyncClient)]
        self._idle = list(self._all)

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        if not self._idle:
            self._all.append(new_client(httpx2.AsyncClient))
            self._idle.append(self._all[-1])
        client = self._idle.pop()
        try:
            return await self._attempt(client.send(request, stream=True))
        finally:
            self._idle.append(client)

    async def aclose(self) -> None:
        for client in self._all:
            await client.aclose()


def _failure_behind(error: openai.APIError) -> Failure:
    if isinstance(error, openai.APIStatusError):
        text = error.response.text
        return failure_from(error_in(load(text)) or {"message": text}, error.status_code)
    cause = error.__cause__ and error.__cause__.__cause__
    return cause if isinstance(cause, Failure) else Failure(error.message)
