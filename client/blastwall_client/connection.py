"""The blocking and the async connection, which run exchanges, and the decorator that makes one a method."""

import os
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

import httpx2

from blastwall_client.errors import ConfigError, Unavailable
from blastwall_client.exchanges import Exchange
from blastwall_client.http import new_client
from blastwall_client.limits import WAIT_SECONDS
from blastwall_client.places import ENV_HEADER, URL_FILE, chosen_env, state_folder

_T = TypeVar("_T")
_P = ParamSpec("_P")
_Http = TypeVar("_Http", httpx2.Client, httpx2.AsyncClient)


class _Connection(Generic[_Http]):
    _http: _Http
    _kind: type[_Http]

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        traceparent: Callable[[], str | None] | None = None,
    ) -> None:
        """`traceparent` is asked before each request for the W3C header of the caller's current span."""
        env = None if url else chosen_env()
        self.url = (url or os.environ.get("BLASTWALL_URL") or _local_url(env)).rstrip("/")
        token = (token or os.environ.get("BLASTWALL_TOKEN", "")).strip()
        if not token or not (token.isascii() and token.isprintable()):
            raise ConfigError("set BLASTWALL_TOKEN to a token; `blastwall token USER` makes one")

        def sign(request: httpx2.Request) -> httpx2.Request:
            request.headers["Authorization"] = f"Bearer {token}"
            if traceparent and (parent := traceparent()):
                request.headers["traceparent"] = parent
            return request

        try:
            self._http = new_client(
                self._kind,
                base_url=f"{self.url}/v1",
                auth=sign,
                headers={ENV_HEADER: env} if env else {},
                timeout=httpx2.Timeout(WAIT_SECONDS + 30, connect=10),
            )
        except httpx2.InvalidURL:
            raise ConfigError(f"{self.url!r} is not a URL") from None

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx2.HTTPError as error:
            raise Unavailable(f"Blastwall at {self.url} cannot be reached ({error}). Is it up?") from None


class Blocking(_Connection[httpx2.Client]):
    _kind = httpx2.Client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _run(self, exchange: Exchange[_T]) -> _T:
        with self._reaching():
            try:
                request = next(exchange)
                while True:
                    request = exchange.send(
                        self._http.request(request.method, request.path, **request.options)
                    )
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]


class Awaiting(_Connection[httpx2.AsyncClient]):
    _kind = httpx2.AsyncClient

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def _run(self, exchange: Exchange[_T]) -> _T:
        with self._reaching():
            try:
                request = next(exchange)
                while True:
                    answer = await self._http.request(request.method, request.path, **request.options)
                    request = exchange.send(answer)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]


class operation(Generic[_P, _T]):  # noqa: N801 (it is a decorator)
    """A method that returns an exchange. The blocking client returns its result, and the other awaits it."""

    def __init__(self, method: Callable[Concatenate[Any, _P], Exchange[_T]]) -> None:
        self._method = method

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[_P, _T]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[_P, Coroutine[Any, Any, _T]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: Blocking | Awaiting | None, owner: type) -> Any:
        @wraps(self._method)
        def call(bound: Blocking | Awaiting, /, *args: _P.args, **options: _P.kwargs) -> Any:
            return bound._run(self._method(bound, *args, **options))

        return call if client is None else call.__get__(client)


def _local_url(env: str | None) -> str:
    try:
        return (state_folder(Path(), env) / URL_FILE).read_text().strip()
    except OSError:
        command = f"blastwall --env {env} up" if env else "blastwall up"
        raise ConfigError(f"set BLASTWALL_URL, or go to the folder in which `{command}` runs") from None
