"""Signing in at an OpenID Connect provider: the code flow, with PKCE and a nonce, through Authlib."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth

from blastwall.domain.attributes import is_attribute_value
from blastwall.domain.values import Json, JsonObject
from blastwall.domain.visible import is_hidden
from blastwall.infra.oauth import TIMEOUT_SECONDS
from blastwall.infra.settings import OidcSettings, Settings, secret
from blastwall.web.cookies import derive
from blastwall_client.errors import Forbidden, Unavailable
from blastwall_client.http import client_options

_GOOGLE = ("https://accounts.google.com", "accounts.google.com")
_JOINED = re.compile(r"^\s*\[|[;|\n]|,(?!\s*\w+=)")  # Several names in one text. An LDAP name has commas too.


@dataclass(frozen=True)
class Identity:
    subject: str
    name: str
    fields: JsonObject
    groups: list[str]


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
            wanted = self._oidc.name_claim, self._oidc.groups_claim, *self._oidc.attributes.values()
            is_thin = any(_claim(claims, name) is None for name in wanted)
            if is_thin and "userinfo_endpoint" in self._client.server_metadata:
                told = await self._client.userinfo(token={**tokens, "userinfo": claims})
                claims = told | {name: value for name, value in claims.items() if value is not None}
        return identity_of(claims, self._oidc)

    @property
    def _callback(self) -> str:
        return self._settings.link("/signin/callback")


def identity_of(claims: JsonObject, oidc: OidcSettings) -> Identity:
    # Policy conditions and notifications rely on the address, so one that anybody could type is no use.
    if not _owns_address(claims):
        claims = {name: value for name, value in claims.items() if name != "email"}
    name, email = _claim(claims, oidc.name_claim), claims.get("email")
    if not isinstance(name, str):
        advice = "see oidc.name_claim"
        if claims["iss"] in _GOOGLE:
            advice = 'with Google, set oidc.name_claim = "email", and use a Workspace or Gmail account'
        raise Forbidden(f"the sign-in provider gave no verified {oidc.name_claim}; {advice}")
    address = {"email": email} if isinstance(email, str) and email.isprintable() else {}
    return Identity(
        subject=f"{claims['iss']} {claims['sub']}",
        name=name,
        fields=address | _attributes(claims, oidc),
        groups=_groups(claims, oidc.groups_claim),
    )


def _attributes(claims: JsonObject, oidc: OidcSettings) -> JsonObject:
    """One that cannot be read refuses the sign-in, as a deny that asks `has(...)` would miss it."""
    given = {name: _claim(claims, claim) for name, claim in oidc.attributes.items()}
    for name, value in given.items():
        if value is not None and not is_attribute_value(value):
            raise Forbidden(
                f"the sign-in provider's {oidc.attributes[name]} is not text, a number, true or false, "
                f"or a list of those; see oidc.attributes.{name}"
            )
    return {name: value for name, value in given.items() if value is not None}


def _owns_address(claims: JsonObject) -> bool:
    verified = str(claims.get("email_verified")).lower()
    if claims["iss"] in _GOOGLE:
        # A private Google account keeps a verified work address after its holder has left the company.
        return verified == "true" and bool(
            claims.get("hd") or str(claims.get("email")).endswith("@gmail.com")
        )
    return verified in ("true", "none")


def _groups(claims: JsonObject, claim: str) -> list[str]:
    """All of them, or a refusal. A group that is left out takes each deny on its role with it."""
    elsewhere = claims.get("_claim_names")
    if (isinstance(elsewhere, dict) and claim in elsewhere) or (
        claim == "groups" and claims.get("hasgroups")
    ):
        raise Forbidden(
            "the sign-in provider left your groups out, as Entra ID does for a person in over 200. Ask an "
            "admin to have it send only the groups that are assigned to this application"
        )
    given = _claim(claims, claim)
    groups = given if isinstance(given, list) else [] if given in (None, "", {}) else [given]
    is_joined = isinstance(given, str) and _JOINED.search(given)
    if is_joined or not all(type(group) in (str, int) for group in groups):
        raise Forbidden(f"the sign-in provider's {claim} is not a list of names; see oidc.groups_claim")
    return [_as_typed(str(group)) for group in groups]


def _as_typed(group: str) -> str:
    """As an admin would type it into the policy."""
    return "".join(
        " " if char.isspace() else char for char in group if char.isspace() or not is_hidden(char)
    ).strip()


def _claim(claims: JsonObject, name: str) -> Json:
    """By its whole name, or by a path such as Keycloak's "realm_access.roles"."""
    first, _, rest = name.partition(".")
    if name not in claims and isinstance(claims.get(first), dict):
        return _claim(claims[first], rest)
    return claims.get(name)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except AuthlibBaseError as error:
        raise Forbidden(f"the sign-in was not accepted ({error.error})") from None
    except (httpx2.HTTPError, ValueError, RuntimeError) as error:
        raise Unavailable(f"the sign-in provider gave no usable answer ({type(error).__name__})") from None
