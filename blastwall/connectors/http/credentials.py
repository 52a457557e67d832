"""What a connector adds to its requests, and keeps out of their results."""

import json
from base64 import b64encode
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import quote, quote_plus

import httpx2

from blastwall.connectors.http.settings import HttpSettings
from blastwall.connectors.rest import People
from blastwall.domain.values import Json
from blastwall.infra.config_tables import Place
from blastwall.infra.private_routes import is_private_route
from blastwall.infra.settings import secret
from blastwall.tools import Credential, Refused

HIDDEN = "[secret]"
_SHORTEST_SECRET = 4  # Anything shorter is a placeholder, and hiding it would garble answers.


@dataclass(frozen=True)
class Credentials:
    headers: dict[str, str] = field(repr=False)
    query: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    settings: HttpSettings

    @classmethod
    def of(cls, place: Place, settings: HttpSettings, people: People) -> Self:
        secrets: list[str] = []

        def read(variable: str, here: Place) -> str:
            value = secret(variable, str(here)).strip()
            if not (value and value.isascii() and value.isprintable()):
                raise here.error(f"{variable} holds a character that HTTP cannot carry")
            secrets.extend((value, value.rpartition(" ")[2]))  # "Token abc" may come back as "abc".
            return value

        headers = {
            name: read(one, place / "headers_env" / name) for name, one in settings.headers_env.items()
        }
        if settings.token_env:
            headers["Authorization"] = f"Bearer {read(settings.token_env, place / 'token_env')}"
        query = {name: read(one, place / "query_env" / name) for name, one in settings.query_env.items()}
        headers = settings.headers | headers
        _check_personal(place, settings, people, headers)
        return cls(headers, query, tuple(secrets), settings)

    def with_personal(self, credential: Credential) -> Self:
        name, scheme = self.settings.credential_header, self.settings.credential_scheme
        if scheme is None:
            scheme = "Bearer" if name.lower() == "authorization" else ""
        sent = b64encode(credential.secret.encode()).decode() if scheme == "Basic" else credential.secret
        own = {name: f"{scheme} {sent}" if scheme else sent}
        if self.settings.subject_header and credential.subject:
            own[self.settings.subject_header] = credential.subject
        if not all(value.isascii() and value.isprintable() for value in own.values()):
            raise Refused("The person's credential or id holds a character that HTTP cannot carry.")
        return replace(self, headers=self.headers | own, secrets=(*self.secrets, credential.secret, sent))

    def check_route(self, place: Place, origin: httpx2.URL) -> None:
        if (self.secrets or self.settings.credential) and not is_private_route(origin):
            raise place.error("must be https, since a secret goes with it")

    def signed(self, url: httpx2.URL) -> httpx2.URL:
        return url.copy_merge_params(self.query) if self.query else url

    def hide(self, value: Json) -> Json:
        """Servers quote keys in errors and in links to the next page. It takes text, or parsed JSON."""
        if isinstance(value, dict):
            return {self.hide(name): self.hide(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.hide(item) for item in value]
        secrets = [one for one in self.secrets if len(one) >= _SHORTEST_SECRET]
        if not isinstance(value, str):
            return HIDDEN if str(value) in secrets else value
        for one in secrets:
            for spelling in (
                one,
                quote(one),
                quote_plus(one),
                json.dumps(one)[1:-1],
                one.replace("/", "\\/"),
            ):
                value = value.replace(spelling, HIDDEN)
        return value


def _check_personal(place: Place, settings: HttpSettings, people: People, headers: dict[str, str]) -> None:
    kind = None
    if settings.credential is not None:
        kinds = ["oauth", "token", "impersonate", "shared"]
        kind = people.check_credential(place / "credential", settings.credential, kinds).type
        names = [name.lower() for name in (*headers, settings.subject_header or "")]
        if settings.credential_header.lower() in names or names[-1] in names[:-1]:
            raise (place / "credential").error("one of its headers is set by another key too")
    if (kind == "impersonate") != (settings.subject_header is not None):
        raise (place / "subject_header").error(
            "goes with a credential of the type impersonate, which needs it"
        )
