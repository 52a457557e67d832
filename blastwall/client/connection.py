"""Requests to the API, and its answers as views or errors."""

import os
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel
from pydantic_core import to_json, to_jsonable_python

from blastwall.domain import limits
from blastwall_client.errors import (
    HTTP_STATUS,
    BlastwallError,
    ConfigError,
    InvalidInput,
    TooManyRequests,
    Unavailable,
)
from blastwall_client.http import new_client, parse_retry_after
from blastwall_client.places import ENV_HEADER, URL_FILE, chosen_env, state_folder
from blastwall_client.views import (
    Page,
)

_View = TypeVar("_View", bound=BaseModel)
_ERRORS = {status: kind for kind, status in HTTP_STATUS.items()}


class Connected:
    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        env = None if url else chosen_env()
        self.url = (url or os.environ.get("BLASTWALL_URL") or _local_url(env)).rstrip("/")
        token = (token or os.environ.get("BLASTWALL_TOKEN", "")).strip()
        if not token or not (token.isascii() and token.isprintable()):
            raise ConfigError("set BLASTWALL_TOKEN to a token; `blastwall token USER` makes one")
        try:
            self._http = new_client(
                httpx2.Client,
                base_url=f"{self.url}/v1",
                headers={"Authorization": f"Bearer {token}"} | ({ENV_HEADER: env} if env else {}),
                timeout=httpx2.Timeout(limits.WAIT_SECONDS + 30, connect=10),
            )
        except httpx2.InvalidURL:
            raise ConfigError(f"{self.url!r} is not a URL") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _list(
        self,
        page: type[Page[_View]],
        path: str,
        limit: int | None = None,
        cursor: object = None,
        **query: object,
    ) -> list[_View]:
        items: list[_View] = []
        while limit is None or len(items) < limit:
            most = None if limit is None else min(limit - len(items), limits.PAGE_ITEMS)
            found = self._get(page, path, cursor=cursor, limit=most, **query)
            items, cursor = items + found.items, found.next
            if cursor is None:
                break
        return items

    def _get(self, view: type[_View], path: str, /, **query: object) -> _View:
        return self._send(view, "GET", path, params=to_jsonable_python(given(query)))

    def _post(self, view: type[_View], path: str, /, **body: object) -> _View:
        try:
            content = to_json(given(body))
        except ValueError as error:
            raise InvalidInput(f"the request cannot be written as JSON: {error}") from None
        return self._send(view, "POST", path, content=content, headers={"Content-Type": "application/json"})

    def _send(self, view: type[_View], method: str, path: str, **options: Any) -> _View:
        try:
            answer = self._http.request(method, path, **options)
        except httpx2.HTTPError as error:
            raise Unavailable(f"Blastwall at {self.url} cannot be reached ({error}). Is it up?") from None
        return self._parse(view, answer)

    def _parse(self, view: type[_View], answer: httpx2.Response) -> _View:
        try:
            if answer.is_success:
                return view.model_validate_json(answer.content)
            problem = answer.json()
            error = _ERRORS.get(answer.status_code, BlastwallError)(problem["detail"], code=problem["code"])
            if isinstance(error, TooManyRequests):
                error.retry_after = parse_retry_after(answer.headers.get("retry-after")) or error.retry_after
            raise error
        except (ValueError, KeyError, TypeError):
            raise Unavailable(
                f"{self.url} answered {answer.status_code}, and not as Blastwall does"
            ) from None


def _local_url(env: str | None) -> str:
    try:
        return (state_folder(Path(), env) / URL_FILE).read_text().strip()
    except OSError:
        command = f"blastwall --env {env} up" if env else "blastwall up"
        raise ConfigError(f"set BLASTWALL_URL, or go to the folder in which `{command}` runs") from None


def path_of(*parts: str) -> str:
    return "".join(f"/{quote(part, safe='', errors='replace')}" for part in parts)


def given(fields: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
