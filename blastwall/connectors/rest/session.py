"""Requests as the person. Refused, RetryLater and Conflict leave a session only if nothing was written."""

import ssl
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import httpx2

from blastwall.connectors.rest.answers import Answer, InDoubt, TimedOut, sort_failure
from blastwall.connectors.rest.numbers import request_body
from blastwall.domain import limits
from blastwall.domain.redaction import redact
from blastwall.domain.values import Json, shorten
from blastwall.tools import Conflict, Context, Credential, Refused, RetryLater
from blastwall_client.errors import BlastwallError, ConfigError
from blastwall_client.http import new_client

_SHARE_OF_TIMEOUT = 0.9  # Gives up before the engine does, so that no request leaves after its attempt.
_QUOTED_CHARS = 300
_ERROR_BYTES = 20_000
_NEVER_LEFT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_HEADERS = {"User-Agent": "blastwall", "Accept": "application/json", "Accept-Encoding": "identity"}


class Api:
    """One outside system. A connector overrides what that system does its own way."""

    def __init__(self, url: str, credential: str | None) -> None:
        self.url, self.credential = url, credential
        self._quiet_until: dict[str, float] = {}

    def headers(self, credential: Credential) -> Mapping[str, str]:
        """What makes a request the person's."""
        return {"Authorization": f"Bearer {credential.secret}"}

    def complaint(self, answer: Answer) -> str:
        """The part of a failed answer that tells the planner why."""
        return "" if "html" in answer.headers.get("content-type", "") else answer.text

    def failure(self, answer: Answer, message: str, *, writes: bool) -> BlastwallError:
        return sort_failure(answer, message, writes=writes)

    def check_signed_in(self, answer: Answer) -> None:
        """Raises Refused if the system has answered as it would to a stranger, whatever the status."""

    def without_secrets(self, session: "Session", text: str) -> str:
        return redact(text)

    def error(self, session: "Session", answer: Answer, *, writes: bool) -> BlastwallError:
        said = self.without_secrets(session, self.complaint(answer)).replace("\0", " ")
        said = shorten(" ".join(said.split()), _QUOTED_CHARS)
        message = f"{answer.host} answered HTTP {answer.status}{f': {said}' if said else ''}"
        return self.failure(answer, message, writes=writes)

    @contextmanager
    def session(self, ctx: Context, timeout: float) -> Iterator["Session"]:
        """For one call of a tool's method, which has `timeout` seconds. It blocks."""
        deadline = time.monotonic() + timeout * _SHARE_OF_TIMEOUT
        self._wait_out_retry_after(ctx.user, deadline)
        credential = ctx.credential(self.credential) if self.credential else None
        try:
            headers = self.headers(credential) if credential else {}
            client = new_client(httpx2.Client)
        except ConfigError as error:
            raise Refused(error.message) from None
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise Refused(f"The credential or id of {ctx.user} holds a character that HTTP cannot carry.")
        with client:
            session = Session(self, client, headers, deadline)
            session.credential = credential
            try:
                yield session
            except (Refused, RetryLater, Conflict) as error:
                if isinstance(error, RetryLater) and error.seconds:
                    self._quiet_until[ctx.user] = time.monotonic() + error.seconds
                if session.has_written:
                    raise InDoubt(f"A request was accepted, and then: {error.message}") from None
                raise

    def _wait_out_retry_after(self, user: str, deadline: float) -> None:
        """The engine tries a read or a preview again within seconds, whatever the receiver has asked."""
        now = time.monotonic()
        pause = self._quiet_until.get(user, now) - now
        if pause > (deadline - now) / 2:
            host = httpx2.URL(self.url).host
            raise RetryLater(f"{host} has asked for no request for another {pause:.0f} s", seconds=pause)
        time.sleep(max(pause, 0))


class Session:
    def __init__(self, api: Api, client: httpx2.Client, headers: Mapping[str, str], deadline: float) -> None:
        self._api, self._client, self._headers, self._deadline = api, client, headers, deadline
        self.credential: Credential | None = None
        self.has_written = False
        """Set it back if what was written has certainly been taken back."""

    def get(self, path: str, params: Mapping[str, Any] | None = None) -> Json:
        return self.request("GET", path, params=params).json()

    def get_or_none(self, path: str, params: Mapping[str, Any] | None = None) -> Json:
        """None for a 404."""
        answer = self.request("GET", path, params=params, accept=[httpx2.codes.NOT_FOUND])
        return answer.json() if answer.is_success else None

    def get_if_allowed(self, path: str, params: Mapping[str, Any] | None = None) -> Json:
        """None for a 403 or a 404."""
        answer = self.request(
            "GET", path, params=params, accept=[httpx2.codes.FORBIDDEN, httpx2.codes.NOT_FOUND]
        )
        return answer.json() if answer.is_success else None

    def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, Any] | None = None,
        json: Json = None,
        content: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        accept: Collection[int] = (),
        reads: bool = False,
    ) -> Answer:
        """A success, or an answer whose status is in `accept`. `reads` marks a POST that only searches."""
        if not path.startswith("/"):  # Anything else, such as a link from an answer, could change the host.
            raise Refused(f"{shorten(path, _QUOTED_CHARS)!r} is not a path")
        writes = method != "GET" and not reads
        url = httpx2.URL(self._api.url + path)
        body = content if json is None else request_body(json)
        request = httpx2.Request(method, url.copy_merge_params(params) if params else url, content=body)
        for more in ({"Content-Type": "application/json"} if body else {}, headers or {}, self._headers):
            request.headers.update(more)
        answer = self.exchange(request, writes=writes)
        self.has_written |= writes and answer.is_success
        self._api.check_signed_in(answer)
        if answer.is_success or answer.status in accept:
            return answer
        raise self._api.error(self, answer, writes=writes)

    def exchange(
        self, request: httpx2.Request, *, writes: bool, max_bytes: int = limits.RESULT_BYTES
    ) -> Answer:
        """Sends just this request: with no credential or cookie added, and following no redirect."""
        host, left = request.url.host, self._deadline - time.monotonic()
        if left <= 0:
            raise TimedOut(f"The time was up before a request to {host} could leave.")
        for name, value in _HEADERS.items():
            request.headers.setdefault(name, value)
        request.extensions["timeout"] = httpx2.Timeout(left, connect=left / 3).as_dict()
        try:
            with closing(self._client.send(request, stream=True)) as response:
                return Answer(host, response.status_code, response.headers, self._read(response, max_bytes))
        except (httpx2.RequestError, httpx2.InvalidURL, ssl.SSLError) as error:
            kind, message = _explain(error, host)
            message = self._api.without_secrets(self, message)
            raise (InDoubt if writes and not isinstance(error, _NEVER_LEFT) else kind)(message) from None

    def _read(self, response: httpx2.Response, max_bytes: int) -> bytes:
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if not response.is_success and len(body) > _ERROR_BYTES:
                break
            if response.is_success and len(body) > max_bytes:
                raise httpx2.DecodingError(f"it is over the limit of {max_bytes:,} bytes")
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("the deadline has passed")
        return bytes(body)


def _explain(error: Exception, host: str) -> tuple[type[Refused | RetryLater], str]:
    """What the failure means for a request that has changed nothing."""
    cause = str(error) or type(error).__name__
    if isinstance(error, httpx2.ReadTimeout):
        return TimedOut, f"{host} gave no whole answer in time"
    if isinstance(error, httpx2.DecodingError | httpx2.InvalidURL):
        return Refused, f"the answer of {host} cannot be read ({cause})"
    if isinstance(error, httpx2.ProxyError):
        return RetryLater, f"the proxy did not connect to {host} ({cause})"
    kind = Refused if "CERTIFICATE_VERIFY_FAILED" in cause else RetryLater
    return kind, f"the connection to {host} failed ({cause})"
