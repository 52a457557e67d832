"""An HTTP answer, and what a failed one proves about the write."""

import json
from dataclasses import dataclass

import httpx2

from blastwall.connectors.rest.numbers import parse_number
from blastwall.domain import limits
from blastwall.domain.values import Json, check_json
from blastwall.tools import Conflict, Refused, RetryLater
from blastwall_client.errors import BlastwallError, InvalidInput
from blastwall_client.http import parse_retry_after

_NOT_TAKEN_UP = {408, 425, 429}
_CONFLICT = {409, 412}
_MAY_FOLLOW_SUCCESS = {302, 303}


class InDoubt(BlastwallError):
    """The write may have been done."""

    code = "in_doubt"


class TimedOut(RetryLater):
    """No whole answer came in time, to a request that changes nothing."""


@dataclass(frozen=True)
class Answer:
    host: str
    status: int
    headers: httpx2.Headers
    body: bytes

    @property
    def is_success(self) -> bool:
        return httpx2.codes.is_success(self.status)

    @property
    def text(self) -> str:
        """For people and the planner. Bytes that are not of the declared charset show as U+FFFD."""
        kind = [(name, value) for name, value in self.headers.raw if name.lower() == b"content-type"]
        return httpx2.Response(self.status, headers=kind, content=self.body).text.removeprefix("\ufeff")

    def json(self) -> Json:
        """None for an empty body. It loses nothing, since an undo may write these values back."""
        what = f"the answer of {self.host}"
        try:
            value = json.loads(self.body, parse_float=parse_number) if self.body.strip() else None
            check_json(value, what, limits.RESULT_BYTES)
        except (ValueError, RecursionError) as error:
            raise Refused(f"{what}: not valid JSON ({error})") from None
        except InvalidInput as error:
            raise Refused(error.message) from None
        return value

    @property
    def retry_after(self) -> float | None:
        return parse_retry_after(self.headers.get("retry-after"))


def sort_failure(answer: Answer, message: str, *, writes: bool) -> BlastwallError:
    status = answer.status
    # Some servers say 403 for too many requests, but then they name a time.
    if status in _NOT_TAKEN_UP or (status == httpx2.codes.FORBIDDEN and answer.retry_after is not None):
        return RetryLater(message, seconds=answer.retry_after)
    if httpx2.codes.is_server_error(status):
        # Even a 503 may come from a proxy that gave up on a request which it had passed on.
        return InDoubt(message) if writes else RetryLater(message, seconds=answer.retry_after)
    if writes and status in _MAY_FOLLOW_SUCCESS:
        return InDoubt(message)
    return Conflict(message) if writes and status in _CONFLICT else Refused(message)
