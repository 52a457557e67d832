"""Signing in with a link, a token or the provider, and signing out."""

import secrets
from typing import TYPE_CHECKING

from starlette.responses import Response

from blastwall.domain.values import shorten
from blastwall.ledger.rows import TokenKind
from blastwall.service.access import sessions
from blastwall.web.cookies import Cookie, proves
from blastwall.web.forms import is_foreign
from blastwall.web.page_request import PageRequest, local
from blastwall.web.rendering import url
from blastwall.web.routing import Pages
from blastwall_client.errors import Forbidden, NotFound, Unauthenticated

if TYPE_CHECKING:
    from blastwall.web.oidc import Provider

public, pages = Pages(public=True), Pages()
FLOW_SECONDS = 900
"""For signing in or consenting at a provider."""
_VISITOR_SECONDS = 86400
_REFUSALS = {
    "token": "That token is unknown, has expired or has been revoked.",
    "link": "That link is unknown, has expired or has been revoked.",
    "ended": "Your session has ended, so nothing was done. Sign in, and you get back what you typed.",
}


@public.get("/signin")
async def show(request: PageRequest) -> Response:
    if not (link := request.query.get("link")):
        return _form(request, error=_REFUSALS.get(request.query.get("after", ""), ""))
    try:
        caller = await request.holder_of(link, TokenKind.LINK)
    except Unauthenticated:
        return _form(request, error="That link has expired, or is not one of ours.")
    if is_foreign(request):  # Another site must not slip its own account under somebody's hands.
        return _form(request, link=link, holder=caller.user.name)
    return await _enter(request, await sessions.open_for(caller), request.back("/"))


@public.post("/signin")
async def with_token(request: PageRequest) -> Response:
    field, kind = ("link", TokenKind.LINK) if "link" in request.form else ("token", TokenKind.API)
    try:
        caller = await request.holder_of(request.form.get(field, "").strip(), kind)
    except Unauthenticated:
        return request.go(url("/signin", back=request.back(""), after=field))
    return await _enter(request, await sessions.open_for(caller), request.back("/"))


@public.get("/signin/provider")
async def to_provider(request: PageRequest) -> Response:
    seed = secrets.token_urlsafe(32)
    address = await _provider(request).address(seed)
    request.cookies.set(Cookie.SIGN_IN, f"{seed} {request.back('/')}", FLOW_SECONDS)
    return request.go(address)


@public.get("/signin/callback")
async def from_provider(request: PageRequest) -> Response:
    provider = _provider(request)
    seed, _, back = request.cookies.take(Cookie.SIGN_IN).partition(" ")
    if not proves(request.query.get("state"), seed, "state"):
        raise Forbidden("this browser did not begin that sign-in, or it took too long; begin again")
    who = await provider.identify(seed, code_of(request))
    engine = request.installation.engine
    session = await sessions.open_from_provider(engine, who)
    return await _enter(request, session, local(back, "/"))


@pages.post("/signout")
async def sign_out(request: PageRequest) -> Response:
    await sessions.close(request.installation.engine, request.cookies.take(Cookie.SESSION))
    return request.go("/signin", "You are signed out.")


def code_of(request: PageRequest) -> str:
    """The authorization code with which a provider has sent the browser back."""
    if not (code := request.query.get("code")):
        raise Forbidden(f"the provider answered {shorten(request.query.get('error', 'with no code'), 80)}")
    return code


def _form(request: PageRequest, error: str = "", link: str = "", holder: str = "") -> Response:
    visitor = request.cookies.get(Cookie.VISITOR) or secrets.token_urlsafe(32)
    request.cookies.set(Cookie.VISITOR, visitor, _VISITOR_SECONDS)
    return request.page("sign_in", 401 if error else 200, error=error, link=link, holder=holder)


async def _enter(request: PageRequest, session: str, back: str) -> Response:
    if earlier := request.cookies.get(Cookie.SESSION):
        await sessions.close(request.installation.engine, earlier)
    request.cookies.set(Cookie.SESSION, session, request.settings.web.session)
    resumed = local(request.cookies.take(Cookie.RESUME), "/")
    to = resumed if back == "/" else back
    return request.go(f"{to}#refusal" if "draft=" in to else to)


def _provider(request: PageRequest) -> "Provider":
    if request.settings.oidc is None:
        raise NotFound("there is no sign-in provider; [oidc] in the config names one")
    provider: Provider = request.http.app.state.sign_in_provider
    return provider
