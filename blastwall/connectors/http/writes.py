"""Declared writes. A value is a slot of a URL or a field of a JSON body, and nothing else."""

from contextlib import AbstractContextManager, suppress
from typing import ClassVar
from urllib.parse import quote

import httpx2

from blastwall.connectors.http.answers import selected
from blastwall.connectors.http.credentials import HIDDEN
from blastwall.connectors.http.endpoint import Endpoint, Reading
from blastwall.connectors.http.settings import CreateSettings, UpdateSettings
from blastwall.connectors.http.template import SLOT, spell
from blastwall.connectors.rest import Session, gone_or_hidden
from blastwall.connectors.rest.numbers import comparable
from blastwall.domain.values import Json, JsonObject, fingerprint
from blastwall.tools import Conflict, Context, Preview, Refused, Write
from blastwall_client.errors import BlastwallError


class DeclaredWrite(Write):
    endpoint: ClassVar[Endpoint]
    settings: ClassVar[CreateSettings | UpdateSettings]

    def look_up(self, ctx: Context) -> JsonObject | None:
        """The tool's `find`, if it declares one."""
        source = self.settings.find
        assert source is not None
        with self._session(ctx) as session:
            found = self.endpoint.read(session, "find", source, self._values() | {"_key": ctx.key})
        hits = [] if found is None else found.data if isinstance(found.data, list) else [found.data]
        return next((self._identity(hit) for hit in hits if _at(hit, source.match) == ctx.key), None)

    def _identity(self, record: Json) -> JsonObject:
        return {}

    def _session(self, ctx: Context) -> AbstractContextManager[Session]:
        return self.endpoint.session(ctx, self.settings.timeout)

    def _values(self) -> JsonObject:
        given = self.model_dump(mode="json", by_alias=True)
        defaults = {name: one.default for name, one in self.settings.args.items()}
        values = {name: defaults[name] if value is None else value for name, value in given.items()}
        return {name: value for name, value in values.items() if value is not None}

    def _body(self) -> JsonObject:
        slots = self.endpoint.templates["url"].args
        return {
            name: value for name, value in self._values().items() if name not in slots
        } | self.settings.body

    def _target(self) -> str:
        values = self._values()
        return SLOT.sub(lambda slot: quote(spell(values[slot[1]]), safe="@"), self.settings.target)

    def _record(self, session: Session) -> Reading | None:
        assert self.settings.record is not None
        return self.endpoint.read_record(session, "record", self.settings.record, self._values())

    def _previewed_record(self, ctx: Context) -> tuple[JsonObject, JsonObject]:
        """The record, and its attributes."""
        self.endpoint.path(
            "url", self._values()
        )  # A value that fits no path is refused before anyone is asked.
        with self._session(ctx) as session:  # So is a person with no credential.
            if (source := self.settings.record) is None:
                return {}, {}
            if (reading := self._record(session)) is None:
                raise Refused(f"There is no {self._target()}.")
        attributes = {
            name: comparable(value) for name, value in reading.data.items() if name in source.attributes
        }
        if source.owner:
            owner = _at(reading.data, source.owner)
            owner = None if owner is None else str(owner)
            email = owner if owner and "@" in owner else None
            attributes["owner"] = self.endpoint.people.user(self.endpoint.credential or "", owner, email)
        return reading.data, attributes

    def _request(
        self, ctx: Context, body: JsonObject, etag: str | None
    ) -> tuple[JsonObject | None, dict[str, str]]:
        """Its body and its headers."""
        settings = self.settings
        headers = {"X-Blastwall-Run": ctx.run_id, "X-Blastwall-User": quote(ctx.user, safe="@")}
        headers |= {settings.key_header: ctx.key} if settings.key_header else {}
        headers |= {"If-Match": etag} if etag else {}
        body = body | ({settings.key_field: ctx.key} if settings.key_field else {})
        return ({settings.wrap: body} if settings.wrap else body) if body else None, headers


class Update(DeclaredWrite):
    settings: ClassVar[UpdateSettings]

    def preview(self, ctx: Context) -> Preview:
        if not (after := self._body()):
            raise Refused("Give at least one field to change.")
        record, attributes = self._previewed_record(ctx)
        if absent := [name for name in after if name not in record]:
            raise Refused(f"{self._target()} shows no field {absent[0]!r}, so an undo could not restore it.")
        if masked := [name for name in after if HIDDEN in str(record[name])]:
            raise Refused(f"{masked[0]} of {self._target()} holds a secret, so an undo could not restore it.")
        return Preview(target=self._target(), attributes=attributes, before=_pick(record, after), after=after)

    def apply(self, ctx: Context) -> JsonObject:
        after = ctx.after or {}
        with self._session(ctx) as session:
            reading = self._existing(session)
            now = _pick(reading.data, after)
            # An earlier attempt may have landed, and then the receiver will know its key.
            if now != ctx.before and not (self.settings.honours_key and now == after):
                raise Conflict(f"Someone has changed {self._target()}.")
            self._set(ctx, session, after, reading.etag)
            with suppress(BlastwallError):  # The write stands, whether or not it can be read back.
                return _as_written(_pick(self._existing(session).data, after), after)
        return {}

    def current(self, ctx: Context, receipt: JsonObject) -> JsonObject | None:
        with self._session(ctx) as session:
            reading = self._record(session)
        return _pick(reading.data, self._body()) if reading else None

    def undo(self, ctx: Context, receipt: JsonObject) -> None:
        before = ctx.before or {}
        with self._session(ctx) as session:
            reading = self._existing(session)
            now = _pick(reading.data, before)
            if now == before:
                return
            if not (ctx.force or now == ctx.after or fingerprint(now) == receipt.get("written")):
                raise Conflict(f"Someone has changed {self._target()} since it was written.")
            self._set(ctx, session, before, reading.etag)
            now = _pick(self._existing(session).data, before)
        if kept := [name for name in before if now[name] != before[name]]:
            raise Refused(f"The receiver accepted the undo, but did not restore {', '.join(kept)}.")

    def _existing(self, session: Session) -> Reading:
        if (reading := self._record(session)) is None:
            raise Conflict(f"There is no longer a {self._target()}.")
        return reading

    def _set(self, ctx: Context, session: Session, fields: JsonObject, etag: str | None) -> None:
        path = self.endpoint.path("url", self._values())
        self.endpoint.send(session, self.settings.method, path, *self._request(ctx, fields, etag))


class Create(DeclaredWrite):
    settings: ClassVar[CreateSettings]

    def preview(self, ctx: Context) -> Preview:
        return Preview(target=self._target(), attributes=self._previewed_record(ctx)[1], after=self._body())

    def apply(self, ctx: Context) -> JsonObject:
        after, receipt = ctx.after or {}, {}
        with self._session(ctx) as session:
            path = self.endpoint.path("url", self._values())
            answer = self.endpoint.send(session, self.settings.method, path, *self._request(ctx, after, None))
            with suppress(BlastwallError):  # The write stands, whatever its answer lacks.
                receipt = self._identity(selected(answer.json(), self.settings.select, answer.host))
            with suppress(BlastwallError):
                if self.settings.made and (made := self._made(session, receipt)):
                    receipt |= _as_written(made.data, after)
        return receipt

    def read_made(self, ctx: Context, receipt: JsonObject) -> JsonObject | None:
        """The tool's `current`, if it declares `made`."""
        with self._session(ctx) as session:
            made = self._made(session, receipt)
        return dict(made.data) if made else None

    def take_back(self, ctx: Context, receipt: JsonObject) -> None:
        """The tool's `undo`, if it declares one."""
        request, etag = self.settings.undo, None
        assert request is not None
        with self._session(ctx) as session:
            if self.settings.made:
                if (made := self._made(session, receipt)) is None:
                    if ctx.force:
                        raise gone_or_hidden(ctx, "What was made")
                    return
                if not ctx.force and receipt.get("written") not in (None, fingerprint(made.data)):
                    raise Conflict(f"Someone has changed what was made for {self._target()}.")
                # A validator belongs to one URL.
                same = self.endpoint.path("made", self._slots(receipt)) == self._undo_path(receipt)
                etag = made.etag if same else None
            body, headers = self._request(ctx, request.body, etag)
            deletes = request.method == "DELETE"
            body = None if deletes and not request.body else body
            gone = [httpx2.codes.GONE] if deletes else []
            self.endpoint.send(session, request.method, self._undo_path(receipt), body, headers, gone)

    def _undo_path(self, receipt: JsonObject) -> str:
        return self.endpoint.path("undo", self._slots(receipt))

    def _identity(self, record: Json) -> JsonObject:
        found = _at(record, self.settings.id)
        return {"id": found} if isinstance(found, str | int) else {}

    def _slots(self, receipt: JsonObject) -> JsonObject:
        return self._values() | ({"_id": receipt["id"]} if receipt.get("id") is not None else {})

    def _made(self, session: Session, receipt: JsonObject) -> Reading | None:
        source = self.settings.made
        assert source is not None
        made = self.endpoint.read_record(session, "made", source, self._slots(receipt))
        if made is None or (source.gone and _pick(made.data, source.gone) == source.gone):
            return None
        return Reading(
            {name: value for name, value in made.data.items() if name not in source.volatile}, made.etag
        )


def _at(data: Json, path: str) -> Json:
    with suppress(Refused):
        return selected(data, path, "")
    return None


def _pick(record: JsonObject, fields: JsonObject) -> JsonObject:
    return {name: record.get(name) for name in fields}


def _as_written(state: JsonObject, asked: JsonObject) -> JsonObject:
    """For the receipt: what an undo must still find, and the fields that were not stored as asked."""
    dropped = [name for name in asked if state.get(name) != asked[name]]
    return {"written": fingerprint(state)} | ({"dropped": dropped} if dropped else {})
