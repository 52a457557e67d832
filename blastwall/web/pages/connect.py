"""Connecting one's own accounts in outside systems."""

import secrets
from urllib.parse import urlsplit

from starlette.responses import Response

from blastwall.domain.requests import PersonalToken
from blastwall.service.access import connections
from blastwall.web.cookies import Cookie, derive, proves
from blastwall.web.page_request import PageRequest
from blastwall.web.pages.sign_in import FLOW_SECONDS, code_of
from blastwall.web.routing import Pages
from blastwall_client.errors import Forbidden, NotFound

pages = Pages()


@pages.get("/connect")
async def show_all(request: PageRequest) -> Response:
    return request.page("connections", connections=(await connections.connections(request.caller)).items)


@pages.get("/connect/{name}")
async def show(request: PageRequest, name: str) -> Response:
    known = {each.name: each for each in (await connections.connections(request.caller)).items}
    if name not in known:
        raise NotFound(f"there is no credential {name!r}")
    address = ""
    if known[name].kind == "oauth":
        seed = request.cookies.get(Cookie.CONNECT) or secrets.token_urlsafe(32)
        request.cookies.set(Cookie.CONNECT, seed, FLOW_SECONDS)
        state, verifier = (derive(seed, use, name, request.credential) for use in ("state", "verifier"))
        address = connections.begin_oauth(request.caller, name, state, verifier)
    return request.page("connection", connection=known[name], address=address, host=urlsplit(address).netloc)


@pages.get("/connect/{name}/callback")
async def from_provider(request: PageRequest, name: str) -> Response:
    seed = request.cookies.take(Cookie.CONNECT)
    if not proves(request.query.get("state"), seed, "state", name, request.credential):
        raise Forbidden(f"this session did not begin to connect {name}, or it took too long; begin again")
    verifier = derive(seed, "verifier", name, request.credential)
    await connections.finish_oauth(request.caller, name, code_of(request), verifier)
    return request.go("/connect", f"{name} is connected.")


@pages.post("/connect/{name}")
async def with_token(request: PageRequest, name: str) -> Response:
    await connections.set_token(request.caller, name, request.parse(PersonalToken, "token"))
    return request.go("/connect", f"{name} is connected.")


@pages.post("/connect/{name}/disconnect")
async def disconnect(request: PageRequest, name: str) -> Response:
    await connections.disconnect(request.caller, name)
    return request.go("/connect", f"{name} is disconnected.")
