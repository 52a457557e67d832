"""The route /mcp: it signs the caller in, and only then loads the protocol's library."""

import asyncio
from importlib import import_module

from fastapi.security.utils import get_authorization_scheme_param
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from blastwall.api.problems import problem_of
from blastwall.api.routing import signing_in
from blastwall.infra.access_tokens import AccessTokens
from blastwall.ledger.people import TOKEN_PREFIX
from blastwall.ledger.rows import TokenKind
from blastwall.service.access import hosts
from blastwall.service.access.caller import Caller, sign_in
from blastwall.wiring import Installation
from blastwall_client.errors import Unauthenticated

METADATA_PATH = "/.well-known/oauth-protected-resource"


class Endpoint:
    def __init__(self, installation: Installation) -> None:
        self._installation, self._settings = installation, installation.settings
        oidc = self._settings.oidc
        self._checker = AccessTokens(oidc) if oidc else None
        self._scopes = (oidc.scopes if oidc.mcp_scopes is None else oidc.mcp_scopes) if oidc else []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        scheme, token = get_authorization_scheme_param(request.headers.get("authorization"))
        token = token if scheme.lower() == "bearer" else ""
        try:
            caller = await self._sign_in(request, token)
        except Unauthenticated as error:
            refusal = problem_of(error)
            if self._checker:
                refusal.headers["WWW-Authenticate"] = self._challenge(token)
            return await refusal(scope, receive, send)
        # In a thread: the first import takes a second, and the other interfaces must not wait for it.
        http = await asyncio.to_thread(import_module, "blastwall.mcp.http")
        await http.answer(caller, scope, receive, send)
        return None

    async def metadata(self, _: Request) -> JSONResponse:
        """Tells a host where to sign in (RFC 9728)."""
        assert self._settings.oidc is not None
        return JSONResponse(
            {
                "resource": self._settings.link("/mcp"),
                "resource_name": "Blastwall",
                "authorization_servers": [self._settings.oidc.issuer],
                "bearer_methods_supported": ["header"],
                **({"scopes_supported": self._scopes} if self._scopes else {}),
            }
        )

    async def _sign_in(self, request: Request, token: str) -> Caller:
        engine, starter = self._installation.engine, self._installation.starter
        if self._checker and not token:  # Every OAuth sign-in begins so, and it counts as no failure.
            raise Unauthenticated(
                "a token is needed; sign in by OAuth, or use `blastwall token USER --for-agent`"
            )
        with signing_in(request):
            if self._checker and not token.startswith(TOKEN_PREFIX):
                return await hosts.sign_in(engine, starter, self._checker, token)
            return await sign_in(engine, starter, token, TokenKind.AGENT)

    def _challenge(self, token: str) -> str:
        said = {
            "error": "invalid_token" if token else "",
            "resource_metadata": self._settings.link(f"{METADATA_PATH}/mcp"),
            "scope": " ".join(self._scopes),
        }
        return "Bearer " + ", ".join(f'{name}="{value}"' for name, value in said.items() if value)
