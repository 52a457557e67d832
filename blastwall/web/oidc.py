"""Signing in at an OpenID Connect provider: the code flow, with PKCE and a nonce, through Authlib."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth

from blastwall.infra.oauth import TIMEOUT_SECONDS
from blastwall.infra.settings import OidcSettings, Settings, secret
from blastwall.service.access.claims import Identity, identity_of, lacking_in
from blastwall.web.cookies import derive
from blastwall_client.errors import Forbidden, Unavailable
from blastwall_client.http import client_options


class Provider:
    """`seed` is the secret of one sign-in, from which its state, nonce and PKCE verifier are derived."""

    def __init__(self, settings: Settings, oidc: OidcSettings) -> None:
        self._settings, self._oidc = settings, oidc
        self._client: Any = OAuth().register(
            "provider",
            client_id=oidc.client_id,
            client_secret=secret(oidc.client_secret_env, "oidc.client_secret_env"),
            server_metadata_url=f"{oidc.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *oidc.scopes])),
                "code_challenge_method": "S256",
                "timeout": TIMEOUT_SECONDS,
                **client_options(),
            },
        )

    async def address(self, seed: str) -> str:
        secrets = {name: derive(seed, name) for name in ("state", "nonce", "code_verifier")}
        with _translated():
            return str((await self._client.create_authorization_url(self._callback, **secrets))["url"])

    async def identify(self, seed: str, code: str) -> Identity:
        with _translated():
            verifier = derive(seed, "code_verifier")
            tokens = await self._client.fetch_access_token(self._callback, code=code, code_verifier=verifier)
            claims = await self._client.parse_id_token(tokens, derive(seed, "nonce"))
            if claims is None:
                raise Forbidden("the sign-in provider gave no ID token")
            # Some providers keep the ID token thin, and tell the rest only when asked. If that fails, so does
            # the sign-in: without their groups a person would escape each deny on a role.
            if lacking_in(claims, self._oidc) and "userinfo_endpoint" in self._client.server_metadata:
                told = await self._client.userinfo(token={**tokens, "userinfo": claims})
                claims = told | {name: value for name, value in claims.items() if value is not None}
        return identity_of(claims, self._oidc)

    @property
    def _callback(self) -> str:
        return self._settings.link("/signin/callback")


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except AuthlibBaseError as error:
        raise Forbidden(f"the sign-in was not accepted ({error.error})") from None
    except (httpx2.HTTPError, ValueError, RuntimeError) as error:
        raise Unavailable(f"the sign-in provider gave no usable answer ({type(error).__name__})") from None
