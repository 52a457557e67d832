"""One request to a model server: bytes in, bytes out.

Not through the openai client, which takes a second to import, and nearly doubles the work of a request.
"""

import asyncio
import ssl
from dataclasses import dataclass
from functools import cache

import httpx2

from blastwall.domain import limits
from blastwall.domain.errors import ConfigError
from blastwall.infra.model_answers import Failure

_ERROR_BYTES = 1_000_000
_HEADERS = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "blastwall"}


@dataclass(frozen=True)
class HttpAnswer:
    status: int
    body: bytes
    retry_after: str | None = None


class Transport:
    def __init__(self, base_url: str, key: str, timeout: float) -> None:
        try:
            base = httpx2.URL(base_url)
        except httpx2.InvalidURL:
            raise ConfigError("model.base_url: it is not a valid URL") from None
        path, mark, query = base.raw_path.partition(b"?")
        self._url = base.copy_with(raw_path=path.rstrip(b"/") + b"/chat/completions" + mark + query)
        self._timeout = timeout
        self._headers = _HEADERS | ({"Authorization": f"Bearer {key}"} if key else {})
        # One for each request in flight: a client polls all its idle sockets, twice for every request.
        self._clients: list[httpx2.AsyncClient] = []
        self._idle = [self._new_client()]

    async def post(self, body: bytes) -> HttpAnswer:
        client = self._idle.pop() if self._idle else self._new_client()
        try:
            async with asyncio.timeout(self._timeout):
                response = await client.send(
                    client.build_request("POST", self._url, content=body), stream=True
                )
                data = await _read(response, limits.RESULT_BYTES if response.is_success else _ERROR_BYTES)
        except TimeoutError:
            raise Failure(f"no answer within {self._timeout:g} s") from None
        except (httpx2.RequestError, ssl.SSLError) as error:
            raise Failure(f"the connection failed ({str(error) or type(error).__name__})") from None
        finally:
            self._idle.append(client)
        if len(data) > limits.RESULT_BYTES:
            raise Failure(f"its answer is over the limit of {limits.RESULT_BYTES:,} bytes", retry=False)
        return HttpAnswer(response.status_code, data, response.headers.get("retry-after"))

    async def aclose(self) -> None:
        for client in self._clients:
            await client.aclose()

    def _new_client(self) -> httpx2.AsyncClient:
        # Its timeout would limit each read, which a trickling server never exceeds.
        client = httpx2.AsyncClient(headers=self._headers, verify=_tls(), timeout=None)
        self._clients.append(client)
        return client


@cache
def _tls() -> ssl.SSLContext:
    """Shared by every agent's client, because loading the certificate authorities is slow."""
    return httpx2.create_ssl_context()


async def _read(response: httpx2.Response, most: int) -> bytes:
    """The body, or as much of it as shows that it is longer than `most`."""
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > most:
                break
    finally:
        await response.aclose()
    return bytes(body)
