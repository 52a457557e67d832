"""The requests of one declared tool: all to one origin, as the person."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlencode

import httpx2

from blastwall.connectors.http.answers import selected
from blastwall.connectors.http.credentials import Credentials
from blastwall.connectors.http.settings import FORM, JSON, RequestSettings, Source
from blastwall.connectors.http.template import Template, form_pairs
from blastwall.connectors.rest import Answer, Api, People, Session, differing
from blastwall.connectors.rest.numbers import request_body
from blastwall.domain.values import Json, JsonObject, shorten
from blastwall.tools import Credential, Refused, RetryLater
from blastwall_client.errors import BlastwallError, InvalidInput

_LONGEST_WAIT_SECONDS = 10  # The engine pauses a read no longer, and to ask again sooner would be rude.


@dataclass(frozen=True)
class Reading:
    data: Json
    etag: str | None
    """Only a strong one, since a weak one never satisfies If-Match."""


class Endpoint(Api):
    def __init__(
        self,
        settings: RequestSettings,
        templates: Mapping[str, Template],
        credentials: Credentials,
        people: People,
    ) -> None:
        """`templates` are by their key in the config: url, record, made, find and undo."""
        super().__init__(str(templates["url"].origin), credentials.settings.credential)
        self.templates, self.people, self._success = templates, people, settings.success
        self._credentials = replace(credentials, headers=settings.headers | credentials.headers)

    def headers(self, credential: Credential) -> Mapping[str, str]:
        return self._credentials.with_personal(credential).headers

    def without_secrets(self, session: Session, text: str) -> str:
        return str(self.credentials_of(session).hide(super().without_secrets(session, text)))

    def credentials_of(self, session: Session) -> Credentials:
        return (
            self._credentials.with_personal(session.credential) if session.credential else self._credentials
        )

    def read_error(self, session: Session, answer: Answer) -> BlastwallError:
        error = self.error(session, answer, writes=False)
        if isinstance(error, RetryLater) and (error.seconds or 0) > _LONGEST_WAIT_SECONDS:
            asked = shorten(answer.headers["retry-after"], 40)
            return Refused(f"{error.message} (it asks for no request until Retry-After: {asked})")
        return error

    def refusal(self, session: Session, answer: Answer) -> BlastwallError | None:
        """What an answer with a good status says against the tool's `success`."""
        data = None
        with suppress(Refused):
            data = answer.json() if self._success else None
        if isinstance(data, dict) and data.keys() & differing(data, self._success):
            return self.error(session, answer, writes=False)
        return None

    def path(self, which: str, values: JsonObject) -> str:
        template = self.templates[which]
        if "_id" in template.args and "_id" not in values:
            raise Refused("The receipt does not say which record was made.")
        try:
            return template.fill(values).raw_path.decode("ascii")
        except InvalidInput as error:
            raise Refused(error.message) from None

    def send(
        self,
        session: Session,
        method: str,
        path: str,
        body: Json = None,
        headers: Mapping[str, str] | None = None,
        accept: Collection[int] = (),
        content_type: str = JSON,
    ) -> Answer:
        headers, content = {**self._credentials.headers, **(headers or {})}, None
        if body is not None:
            content = _form(body) if content_type == FORM else request_body(body)
            headers = headers if content_type == JSON else headers | {"Content-Type": content_type}
        query, had_written = self._credentials.query, session.has_written
        answer = session.request(method, path, params=query, content=content, headers=headers, accept=accept)
        if answer.is_success and (refusal := self.refusal(session, answer)):
            session.has_written = had_written
            raise refusal
        return answer

    def read(self, session: Session, which: str, source: Source, values: JsonObject) -> Reading | None:
        """None if there is no such record."""
        gone = (httpx2.codes.NOT_FOUND, httpx2.codes.GONE)
        answer = self.send(session, "GET", self.path(which, values), accept=gone)
        if not answer.is_success:
            return None
        etag = answer.headers.get("etag", "")
        data = selected(self.credentials_of(session).hide(answer.json()), source.select, answer.host)
        return Reading(data, etag if etag.startswith('"') and etag.isascii() else None)

    def read_record(self, session: Session, which: str, source: Source, values: JsonObject) -> Reading | None:
        reading = self.read(session, which, source, values)
        if reading and not isinstance(reading.data, dict):
            raise Refused(f"The answer to `{which}` is no JSON object. Does it need `select`?")
        return reading


def _form(body: JsonObject) -> bytes:
    return urlencode([pair for name, value in body.items() for pair in form_pairs(name, value)]).encode()
