"""One request to a page: who makes it, what they sent, and the ways to answer."""

import re
from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from typing import TypeVar
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from blastwall.api.routing import signing_in
from blastwall.domain.validation import describe_errors
from blastwall.domain.values import shorten
from blastwall.ledger.rows import TokenKind
from blastwall.service.access.caller import Caller, sign_in
from blastwall.web.cookies import Cookie, Jar, derive
from blastwall.web.rendering import render
from blastwall.web.spelling import unspell
from blastwall.wiring import Installation
from blastwall_client.errors import InvalidInput

_Model = TypeVar("_Model", bound=BaseModel)
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]{0,2000}")
_FLASH_SECONDS, _FLASH_CHARS = 60, 300
_ZONE_COOKIE = "blastwall_zone"  # The script sets it.


class PageRequest:
    def __init__(self, request: Request) -> None:
        self.http = request
        self.installation: Installation = request.app.state.installation
        self.settings = self.installation.settings
        is_https = request.url.scheme == "https" or (self.settings.web.url or "").startswith("https:")
        self.cookies = Jar(request, secure=is_https)
        self.query: Mapping[str, str] = request.query_params
        self.form: dict[str, str] = {}
        self.files: list[tuple[str, bytes]] = []
        self._caller: Caller | None = None

    @property
    def bearer(self) -> str | None:
        scheme, _, token = self.http.headers.get("authorization", "").partition(" ")
        return token.strip() if scheme.lower() == "bearer" else None

    @property
    def credential(self) -> str:
        """The bearer token if there is one, even a bad one, and otherwise the session."""
        return self.cookies.get(Cookie.SESSION) if self.bearer is None else self.bearer

    async def authenticate(self) -> None:
        kind = TokenKind.SESSION if self.bearer is None else TokenKind.API
        self._caller = await self.holder_of(self.credential, kind)

    async def holder_of(self, token: str, kind: TokenKind) -> Caller:
        # A session that has ended must lead to the sign-in page, whatever others at that address have done.
        with nullcontext() if kind is TokenKind.SESSION else signing_in(self.http):
            return await sign_in(self.installation.engine, self.installation.starter, token, kind)

    @property
    def caller(self) -> Caller:
        assert self._caller is not None
        return self._caller

    @property
    def user(self) -> str | None:
        return self._caller.user.name if self._caller else None

    @property
    def form_secret(self) -> str:
        return self.credential if self._caller else self.cookies.get(Cookie.VISITOR)

    @property
    def csrf(self) -> str:
        return derive(self.form_secret, "csrf")

    @property
    def here(self) -> str:
        """The page to come back to after a form."""
        if self.http.method == "POST":
            return self.back("/")
        path, query = self.http.scope["raw_path"], self.http.scope["query_string"]
        return str((path + b"?" + query if query else path).decode(errors="replace"))

    def back(self, otherwise: str) -> str:
        return local(self.form.get("back") or self.query.get("back"), otherwise)

    @cached_property
    def zone(self) -> tzinfo:
        """A form names the zone that it was shown in, which outranks a cookie that came later."""
        name = self.form.get("zone") or self.query.get("zone") or self.http.cookies.get(_ZONE_COOKIE, "")
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(unquote(name))
        return UTC

    def order_of(self, tool: str) -> Iterable[str]:
        """A tool's arguments as its author wrote them."""
        card = self.installation.engine.catalog.cards.get(tool)
        return list(card.schema.get("properties", {})) if card else []

    def parse(self, model: type[_Model], *names: str, **values: object) -> _Model:
        """A request from `values`, and those named fields of the form, or else the query, that are filled."""
        sent = self.form if self.http.method == "POST" else self.query
        filled: dict[str, object] = {name: unspell(sent[name].strip()) for name in names if sent.get(name)}
        for name in filled.keys() & {"since", "until"}:
            filled[name] = self._time(name, str(filled[name]))
        try:
            return model.model_validate({name: value for name, value in filled.items() if value} | values)
        except ValidationError as error:
            raise InvalidInput(describe_errors(error.errors())) from None

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        is_refresh = "x-refresh" in self.http.headers
        flash = "" if is_refresh else self.cookies.take(Cookie.FLASH)
        return HTMLResponse(render(f"{template}.html", request=self, flash=flash, **values), status)

    def go(self, to: str, saying: str | None = None) -> Response:
        if saying:
            self.cookies.set(Cookie.FLASH, shorten(saying, _FLASH_CHARS), _FLASH_SECONDS)
        return RedirectResponse(to, 303)

    def _time(self, name: str, text: str) -> datetime:
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            raise InvalidInput(f"{name}: not a time such as 2026-03-01 14:00") from None
        return time if time.tzinfo else time.replace(tzinfo=self.zone)


def local(path: str | None, otherwise: str) -> str:
    """Only a page of this site: an address from a link or a form could lead anywhere."""
    return path if path and _LOCAL_PATH.fullmatch(path) else otherwise
