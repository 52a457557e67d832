"""Requests to the API and the reading of their answers, with no input or output.

An exchange is a generator that yields requests and is sent their responses. So each call is written once,
and both clients run it.
"""

import math
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel
from pydantic_core import to_json, to_jsonable_python

from blastwall_client.errors import HTTP_STATUS, BlastwallError, InvalidInput, TooManyRequests, Unavailable
from blastwall_client.http import parse_retry_after
from blastwall_client.limits import PAGE_ITEMS
from blastwall_client.views import Page

_T = TypeVar("_T")
_View = TypeVar("_View", bound=BaseModel)
_POLL_SECONDS = 30
_ERRORS = {status: kind for kind, status in HTTP_STATUS.items()}


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    options: dict[str, Any] = field(default_factory=dict)


Exchange: TypeAlias = Generator[Request, httpx2.Response, _T]


def send(view: type[_View], method: str, path: str, **options: Any) -> Exchange[_View]:
    return parse(view, (yield Request(method, path, options)))


def get(view: type[_View], path: str, /, **query: object) -> Exchange[_View]:
    return send(view, "GET", path, params=to_jsonable_python(given(query)))


def post(view: type[_View], path: str, /, **body: object) -> Exchange[_View]:
    try:
        content = to_json(given(body))
    except ValueError as error:
        raise InvalidInput(f"the request cannot be written as JSON: {error}") from None
    return send(view, "POST", path, content=content, headers={"Content-Type": "application/json"})


def items(page: Exchange[Page[_View]]) -> Exchange[list[_View]]:
    """Of a list that has only one page."""
    return (yield from page).items


def pages(
    page: type[Page[_View]], path: str, limit: int | None = None, cursor: object = None, **query: object
) -> Exchange[list[_View]]:
    found: list[_View] = []
    while limit is None or len(found) < limit:
        most = None if limit is None else min(limit - len(found), PAGE_ITEMS)
        more = yield from get(page, path, cursor=cursor, limit=most, **query)
        found, cursor = found + more.items, more.next
        if cursor is None:
            break
    return found


def patiently(
    ask: Callable[[float], Exchange[_T]], is_final: Callable[[_T], bool], seconds: float | None
) -> Exchange[_T]:
    """Long polls, each short enough for a proxy, until the answer is final. None waits for ever."""
    until = time.monotonic() + (math.inf if seconds is None else seconds)
    while True:
        left = max(until - time.monotonic(), 0)
        seen = yield from ask(min(left, _POLL_SECONDS))
        if is_final(seen) or not left:
            return seen


def parse(view: type[_View], answer: httpx2.Response) -> _View:
    """A refusal raises the error that the server raised."""
    try:
        if answer.is_success:
            return view.model_validate_json(answer.content)
        problem = answer.json()
        error = _ERRORS.get(answer.status_code, BlastwallError)(problem["detail"], code=problem["code"])
        if isinstance(error, TooManyRequests):
            error.retry_after = parse_retry_after(answer.headers.get("retry-after")) or error.retry_after
        raise error
    except (ValueError, KeyError, TypeError):
        server = f"{answer.url.scheme}://{answer.url.netloc.decode()}"
        raise Unavailable(f"{server} answered {answer.status_code}, and not as Blastwall does") from None


def path_of(*parts: str) -> str:
    return "".join(f"/{quote(part, safe='', errors='replace')}" for part in parts)


def given(fields: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
