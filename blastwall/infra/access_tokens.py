"""Checking an access token of the sign-in provider: by its signature, or by asking the provider."""

import time
from typing import Any
from urllib.parse import quote

import httpx2
from cachetools import TTLCache
from joserfc import jwt
from joserfc.errors import InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from blastwall.domain.values import JsonObject
from blastwall.infra.oauth import TIMEOUT_SECONDS
from blastwall.infra.settings import OidcSettings, secret
from blastwall_client.errors import Unauthenticated, Unavailable
from blastwall_client.http import new_client

# None with a shared secret, as every holder of that could sign.
_ALGORITHMS = [
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
    "Ed25519",
]
_KEPT_SECONDS = 600
_NEW_KEYS_SECONDS = 30
"""The least time between two fetches of the keys, whatever key ids strangers send."""
_CLOCK_SKEW_SECONDS = 60
_LAST_SECOND = 2**33


def is_signed(token: str) -> bool:
    return token.startswith("eyJ") and token.count(".") == 2


class AccessTokens:
    def __init__(self, oidc: OidcSettings) -> None:
        self._oidc = oidc
        self._documents: TTLCache[str, tuple[JsonObject, float]] = TTLCache(4, _KEPT_SECONDS)

    async def claims_of(self, token: str, resource: str) -> JsonObject:
        """Unauthenticated unless the provider has issued it for `resource`, and it is in force."""
        provider = await self._document(f"{self._oidc.issuer.rstrip('/')}/.well-known/openid-configuration")
        issuer = str(provider.get("issuer"))
        if issuer.rstrip("/") != self._oidc.issuer.rstrip("/"):
            raise Unavailable("the sign-in provider gives another name for itself than oidc.issuer")
        if is_signed(token):
            claims = await self._verified(token, str(provider.get("jwks_uri")))
        else:
            claims = {"iss": issuer} | await self._introspected(token, provider)
        if flaw := self._flaw_in(claims, issuer, self._oidc.mcp_audience or resource):
            raise Unauthenticated(f"the access token {flaw}")
        return claims

    def _flaw_in(self, claims: JsonObject, issuer: str, audience: str) -> str | None:
        audiences, now = claims.get("aud"), time.time()
        begins, ends = claims.get("nbf", 0), claims.get("exp")
        if claims.get("iss") != issuer:
            return "is of another issuer"
        if audience not in (audiences if isinstance(audiences, list) else [audiences]):
            return f"is not for the audience {audience}"
        if not (isinstance(ends, int | float) and now < ends < _LAST_SECOND):
            return "has expired, or has no expiry"
        if not (isinstance(begins, int | float) and begins <= now + _CLOCK_SKEW_SECONDS):
            return "is not in force yet"
        if not (isinstance(claims.get("sub"), str) and claims["sub"].isprintable()):
            return "names no person"
        if "cnf" in claims:
            return "is bound to a key, which Blastwall cannot check"
        # An ID token has the client's id as its audience too, and no scope.
        if audience == self._oidc.client_id and not (claims.get("scope") or claims.get("scp")):
            return "is an ID token"
        return None

    async def _verified(self, token: str, keys_url: str) -> JsonObject:
        registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        for age in (_KEPT_SECONDS, _NEW_KEYS_SECONDS):  # The provider may have a new key.
            keys: Any = await self._document(keys_url, age)
            try:
                return dict(jwt.decode(token, KeySet.import_key_set(keys), registry=registry).claims)
            except InvalidKeyIdError:
                continue
            except (JoseError, ValueError, TypeError, KeyError):
                break
        raise Unauthenticated("the access token is not signed by the sign-in provider")

    async def _introspected(self, token: str, provider: JsonObject) -> JsonObject:
        if not (url := provider.get("introspection_endpoint")):
            raise Unauthenticated("the token is not signed, and the sign-in provider has no introspection")
        name, password = self._oidc.client_id, secret(self._oidc.client_secret_env, "oidc.client_secret_env")
        told = await _fetch(
            "POST",
            url,
            data={"token": token, "token_type_hint": "access_token"},
            auth=(quote(name, safe=""), quote(password, safe="")),
        )
        is_access_token = str(told.get("token_type", "bearer")).lower() in ("bearer", "access_token")
        if told.get("active") is not True or not is_access_token:
            raise Unauthenticated("the token is unknown, has expired or has been revoked")
        return told

    async def _document(self, url: str, most_age: float = _KEPT_SECONDS) -> JsonObject:
        kept = self._documents.get(url)
        if kept is None or time.monotonic() - kept[1] > most_age:
            kept = self._documents[url] = await _fetch("GET", url), time.monotonic()
        return kept[0]


async def _fetch(method: str, url: str, **options: Any) -> JsonObject:
    try:
        async with new_client(httpx2.AsyncClient, timeout=TIMEOUT_SECONDS) as http:
            return dict((await http.request(method, url, **options)).raise_for_status().json())
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, TypeError) as error:
        cause = (
            error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else type(error).__name__
        )
        raise Unavailable(f"the sign-in provider gave no usable answer ({cause})") from None
