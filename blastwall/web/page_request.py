"""One request to a page: who makes it, what they sent, and the ways to answer."""

import re
from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from typing import TypeVar
from urllib.parse import unquote, urlsplit
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from blastwall.api.routing import signing_in
from blastwall.domain.durations import end_of
from blastwall.domain.validation import BadFields, describe_errors, plain_errors
from blastwall.domain.values import shorten
from blastwall.ledger.rows import TokenKind
from blastwall.service.access import drafts
from blastwall.service.access.caller import Caller, sign_in
from blastwall.service.controls import admin
from blastwall.service.notifications import listing
from blastwall.web.cookies import Cookie, Jar, derive
from blastwall.web.drafts import Draft, refill
from blastwall.web.rendering import render
from blastwall.web.spelling import unspell
from blastwall.wiring import Installation
from blastwall_client.errors import InvalidInput
from blastwall_client.views import Halt

_Model = TypeVar("_Model", bound=BaseModel)
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]{0,2000}")
_DRAFT_IN_QUERY = re.compile(r"(^|&)draft=[^&]*")
_SECRET_FIELDS = {"csrf", "token", "link", "draft"}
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
        self.draft: Draft | None = None
        """The form that led to this page, if it was refused or the page shows its result."""
        self.halts: dict[str, Halt] = {}
        self.unread = 0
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
        self.halts = await admin.halts(self._caller)  # Every page shows them.
        if not self.is_refresh:
            self.unread = await listing.count_unread(self._caller)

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
    def session_id(self) -> str:
        """A form carries it, so that its text can be kept for its sender after the session has ended."""
        return self._caller.token.id if self._caller and self._caller.token else ""

    @property
    def path(self) -> str:
        return str(self.http.scope["raw_path"].decode(errors="replace"))

    @property
    def here(self) -> str:
        """The page to come back to after a form."""
        if self.http.method == "POST":
            return self.back("/")
        query = self.http.scope["query_string"].decode(errors="replace")
        # Somebody who has yet to sign in comes back to their draft.
        return _address(self.path, query) if self.user else f"{self.path}?{query}".removesuffix("?")

    @property
    def referrer(self) -> str:
        """The page of this site that the request came from, or nothing."""
        with suppress(ValueError):
            came = urlsplit(self.http.headers.get("referer", ""))
            if self.is_own_host(came.netloc):
                return local(_address(came.path, came.query), "")
        return ""

    @property
    def way_back(self) -> str:
        """Where an error page leads: to where the person was, and never to itself."""
        sent = self.draft.fields if self.draft else self.form
        failed = None if self.http.method == "POST" else self.here
        places = (sent.get("page"), sent.get("back"), self.query.get("back"), self.referrer)
        return next((place for place in places if local(place, "") and place != failed), None) or "/"

    @property
    def is_refresh(self) -> bool:
        """Whether the page's script is asking, and no person."""
        return "x-refresh" in self.http.headers

    def is_own_host(self, host: str) -> bool:
        return host in (self.http.headers.get("host"), urlsplit(self.settings.link("")).netloc)

    def ticked(self, kind: str) -> list[str]:
        """The ids of the form's fields that are named `kind:ID`."""
        return [name.removeprefix(f"{kind}:") for name in self.form if name.startswith(f"{kind}:")]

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
        given = {name: value for name, value in filled.items() if value} | values
        try:
            return model.model_validate(given)
        except ValidationError as error:
            raise BadFields(describe_errors(error.errors()), plain_errors(error.errors(), given)) from None

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        flash = "" if self.is_refresh else self.cookies.take(Cookie.FLASH)
        html = render(f"{template}.html", request=self, flash=flash, **values)
        if self.draft and self.draft.refusal:
            return HTMLResponse(
                refill(html, self.draft, self.query.get("draft")), max(status, self.draft.status)
            )
        return HTMLResponse(html, status)

    def as_draft(self) -> Draft:
        sent = self.form if self.http.method == "POST" else self.query
        return Draft(
            path=self.path,
            fields={name: value for name, value in sent.items() if name not in _SECRET_FIELDS},
            typed=self.form.get("typed", "").split(),
            files=[name for name, _ in self.files],
        )

    async def keep(self, draft: Draft, page: str) -> str | None:
        """The address that opens `page` with the draft. None if it has no known sender."""
        session = self.form.get("session", "") if self.bearer is None else ""
        session = session if session.isprintable() and session else self.session_id
        key = await drafts.keep(
            self.installation.engine, session, self.user, draft.model_dump_json().encode()
        )
        page = local(page, "/").partition("#")[0]
        return key and f"{page}{'&' if '?' in page else '?'}draft={key}"

    async def load_draft(self) -> None:
        if (key := self.query.get("draft")) and (kept := await drafts.fetch(self.caller, key)):
            self.draft = Draft.model_validate_json(kept)

    async def go_with_form(self, to: str) -> Response:
        """For a form too long for an address, whose result is a page. That finds it in `draft`."""
        return self.go(await self.keep(self.as_draft(), to) or to)

    def go(self, to: str, saying: str | None = None) -> Response:
        if saying:
            self.cookies.set(Cookie.FLASH, shorten(saying, _FLASH_CHARS), _FLASH_SECONDS)
        return RedirectResponse(to, 303)

    def _time(self, name: str, text: str) -> datetime:
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            raise InvalidInput(f"{name}: not a time such as 2026-03-01 14:00") from None
        time = end_of(text, time) if name == "until" else time
        return time if time.tzinfo else time.replace(tzinfo=self.zone)


def local(path: str | None, otherwise: str) -> str:
    """Only a page of this site: an address from a link or a form could lead anywhere."""
    return path if path and _LOCAL_PATH.fullmatch(path) else otherwise


def _address(path: str, query: str) -> str:
    """Without a draft, which is only for the first view of a page."""
    rest = _DRAFT_IN_QUERY.sub("", query).lstrip("&")
    return f"{path}?{rest}" if rest else path
