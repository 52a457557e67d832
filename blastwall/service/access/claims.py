"""Who somebody is, by the claims of the sign-in provider."""

import re
from dataclasses import dataclass
from datetime import datetime

from blastwall.domain.attributes import is_attribute_value
from blastwall.domain.values import Json, JsonObject
from blastwall.domain.visible import is_hidden
from blastwall.infra.settings import OidcSettings
from blastwall_client.errors import Forbidden

_GOOGLE = ("https://accounts.google.com", "accounts.google.com")
_JOINED = re.compile(r"^\s*\[|[;|\n]|,(?!\s*\w+=)")  # Several names in one text. An LDAP name has commas too.


@dataclass(frozen=True)
class Identity:
    subject: str
    name: str
    fields: JsonObject
    groups: list[str]
    carried_until: datetime | None = None
    """Set if groups or fields are those of an earlier sign-in: when that becomes too old."""


def lacking_in(claims: JsonObject, oidc: OidcSettings) -> list[str]:
    """Of the claims that the config reads."""
    wanted = oidc.name_claim, oidc.groups_claim, *oidc.attributes.values()
    return [name for name in wanted if _claim(claims, name) is None]


def subject_of(claims: JsonObject) -> str:
    return f"{claims['iss']} {claims['sub']}"


def identity_of(claims: JsonObject, oidc: OidcSettings, known_as: str | None = None) -> Identity:
    # Policy conditions and notifications rely on the address, so one that anybody could type is no use.
    if not _owns_address(claims):
        claims = {name: value for name, value in claims.items() if name != "email"}
    name, email = _claim(claims, oidc.name_claim) or known_as, claims.get("email")
    if not isinstance(name, str):
        advice = "see oidc.name_claim"
        if claims["iss"] in _GOOGLE:
            advice = 'with Google, set oidc.name_claim = "email", and use a Workspace or Gmail account'
        raise Forbidden(f"the sign-in provider gave no verified {oidc.name_claim}; {advice}")
    address = {"email": email} if isinstance(email, str) and email.isprintable() else {}
    return Identity(
        subject=subject_of(claims),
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
