"""Declared writes. A value is a slot of a URL or a field of the body, and nothing else."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import Any, ClassVar
from urllib.parse import quote

from pydantic import SerializerFunctionWrapHandler, model_serializer

from blastwall.connectors.http.arguments import ANY_VALUE, Argument
from blastwall.connectors.http.endpoint import Endpoint, Reading
from blastwall.connectors.http.json_paths import only, value_or_none
from blastwall.connectors.http.settings import CreateSettings, UpdateSettings
from blastwall.connectors.http.template import SLOT, spell
from blastwall.connectors.rest import Answer, Session
from blastwall.connectors.rest.numbers import comparable
from blastwall.domain.values import Json, JsonObject, fingerprint
from blastwall.tools import Context, Refused, Write


class DeclaredWrite(Write):
    endpoint: ClassVar[Endpoint]
    settings: ClassVar[CreateSettings | UpdateSettings]

    @classmethod
    def body_fields(cls) -> dict[str, Argument]:
        """By their names in the body."""
        slots = cls.endpoint.templates["url"].args
        given = {one.sent_as or name: one for name, one in cls.settings.args.items() if name not in slots}
        return given | dict.fromkeys(cls.settings.body, ANY_VALUE)

    @model_serializer(mode="wrap")
    def _only_given_nulls(self, dump: SerializerFunctionWrapHandler) -> Any:
        """A null in the payload clears a nullable field, so one that was left out must stay out."""
        left_out = {
            name
            for name, one in self.settings.args.items()
            if one.nullable and f"field {name}" not in self.model_fields_set
        }
        return {
            name: value for name, value in dump(self).items() if value is not None or name not in left_out
        }

    def look_up(self, ctx: Context) -> JsonObject | None:
        """The tool's `find`, if it declares one."""
        source = self.settings.find
        assert source is not None
        with self._session(ctx) as session:
            found = self.endpoint.read(session, "find", source, self._values() | {"_key": ctx.key})
        hits = [] if found is None else found.data if isinstance(found.data, list) else [found.data]
        return next(
            (self._identity(hit) for hit in hits if value_or_none(hit, source.match) == ctx.key), None
        )

    def _identity(self, record: Json) -> JsonObject:
        return {}

    def _session(self, ctx: Context) -> AbstractContextManager[Session]:
        return self.endpoint.session(ctx, self.settings.timeout)

    def _values(self) -> JsonObject:
        given = self.model_dump(mode="json", by_alias=True)
        args = self.settings.args
        values = {
            name: args[name].default if value is None and not args[name].nullable else value
            for name, value in given.items()
        }
        return {name: value for name, value in values.items() if value is not None or args[name].nullable}

    def _body(self) -> JsonObject:
        args, slots = self.settings.args, self.endpoint.templates["url"].args
        given = {
            args[name].sent_as or name: value for name, value in self._values().items() if name not in slots
        }
        return given | self.settings.body

    def _target(self) -> str:
        return filled_target(self.settings.target, self._values())

    def _record(self, session: Session) -> Reading | None:
        source = self.settings.record
        assert source is not None
        read = self.endpoint.read if source.fields else self.endpoint.read_record
        return read(session, "record", source, self._values())

    def _previewed_record(self, ctx: Context) -> tuple[Json, JsonObject]:
        """The record, and its attributes."""
        # A value that fits no path is refused before anyone is asked.
        self.endpoint.path("url", self._values())
        with self._session(ctx) as session:  # So is a person with no credential.
            if (source := self.settings.record) is None:
                return {}, {}
            if (reading := self._record(session)) is None:
                raise Refused(f"There is no {self._target()}.")
        is_object = isinstance(reading.data, dict)
        attributes: JsonObject = comparable(only(reading.data, source.attributes)) if is_object else {}
        if source.owner:
            owner = value_or_none(reading.data, source.owner)
            owner = None if owner is None else str(owner)
            email = owner if owner and "@" in owner else None
            attributes["owner"] = self.endpoint.people.user(self.endpoint.credential or "", owner, email)
        return reading.data, attributes

    def _headers(self, ctx: Context, etag: str | None) -> dict[str, str]:
        headers = {"X-Blastwall-Run": ctx.run_id, "X-Blastwall-User": quote(ctx.user, safe="@")}
        headers |= {self.settings.key_header: ctx.key} if self.settings.key_header else {}
        return headers | ({"If-Match": etag} if etag else {})

    def _wrapped(self, ctx: Context, fields: JsonObject) -> JsonObject | None:
        settings = self.settings
        body = fields | ({settings.key_field: ctx.key} if settings.key_field else {})
        return ({settings.wrap: body} if settings.wrap else body) if body else None

    def _send(self, ctx: Context, session: Session, body: Json, etag: str | None = None) -> Answer:
        settings, path = self.settings, self.endpoint.path("url", self._values())
        headers = self._headers(ctx, etag)
        return self.endpoint.send(session, settings.method, path, body, headers, (), settings.content_type)


def filled_target(target: str, values: JsonObject) -> str:
    return SLOT.sub(lambda slot: quote(spell(values[slot[1]]), safe="@"), target)


def as_written(state: JsonObject, dropped: list[str]) -> JsonObject:
    """For the receipt: what an undo must still find, and the fields that were not stored as asked."""
    return {"written": fingerprint(state)} | ({"dropped": dropped} if dropped else {})


def not_stored(record: JsonObject, asked: JsonObject, unknown: Collection[str] = ()) -> list[str]:
    return [name for name in asked if name not in unknown and not _shows(record.get(name), asked[name])]


def _shows(shown: Json, asked: Json) -> bool:
    """A record may show more than was sent: an object's other fields, or a whole label for its id."""
    if isinstance(shown, dict) and shown != asked:
        return (
            not not_stored(shown, asked) if isinstance(asked, dict) else asked in filter(None, shown.values())
        )
    if isinstance(asked, list) and isinstance(items := shown or [], list):
        return len(items) == len(asked) and all(any(_shows(item, one) for item in items) for one in asked)
    return bool(shown == asked)
