"""A declared create. Its undo, if it has one, is a request of its own."""

from contextlib import suppress
from typing import ClassVar

import httpx2

from blastwall.connectors.http.answers import selected
from blastwall.connectors.http.endpoint import Reading
from blastwall.connectors.http.json_paths import ABSENT, field_at, value_or_none
from blastwall.connectors.http.settings import CreateSettings
from blastwall.connectors.http.writes import DeclaredWrite, as_written, filled_target, not_stored
from blastwall.connectors.rest import Session, gone_or_hidden
from blastwall.domain.values import Json, JsonObject, fingerprint
from blastwall.tools import Conflict, Context, Preview, Refused
from blastwall_client.errors import BlastwallError


class Create(DeclaredWrite):
    settings: ClassVar[CreateSettings]

    def preview(self, ctx: Context) -> Preview:
        return Preview(target=self._target(), attributes=self._previewed_record(ctx)[1], after=self._body())

    def apply(self, ctx: Context) -> JsonObject:
        settings, after, receipt = self.settings, ctx.after or {}, {}
        body = next(iter(after.values()), None) if settings.whole_body else self._wrapped(ctx, after)
        if body is None and self.body_fields():  # Many servers refuse a request that lacks its body.
            body = {settings.wrap: {}} if settings.wrap else {}
        with self._session(ctx) as session:
            answer = self._send(ctx, session, body)
            with suppress(BlastwallError):  # The write stands, whatever its answer lacks.
                receipt = self._identity(selected(answer.json(), settings.select, answer.host))
            with suppress(BlastwallError):
                if settings.made and (made := self._made(session, receipt)):
                    dropped = not_stored(made.data, {} if settings.whole_body else after)
                    receipt |= as_written(self._watched(made.data), dropped)
                elif settings.made:
                    receipt["never_seen"] = True
        return receipt

    def read_made(self, ctx: Context, receipt: JsonObject) -> JsonObject | None:
        """The tool's `current`, if it declares `made`."""
        with self._session(ctx) as session:
            made = self._made(session, receipt)
        return self._watched(made.data) if made else None

    def take_back(self, ctx: Context, receipt: JsonObject) -> None:
        """The tool's `undo`, if it declares one."""
        request, etag = self.settings.undo, None
        assert request is not None
        with self._session(ctx) as session:
            if self.settings.made:
                if (made := self._made(session, receipt)) is None:
                    if receipt.get("never_seen"):
                        raise Refused("`made` has never shown what was made. Is `id` what its URL takes?")
                    if ctx.force:
                        raise gone_or_hidden(ctx, "What was made")
                    return
                if not ctx.force and receipt.get("written") not in (
                    None,
                    fingerprint(self._watched(made.data)),
                ):
                    raise Conflict(f"Someone has changed what was made for {self._target()}.")
                # A validator belongs to one URL.
                same = self.endpoint.path("made", self._slots(receipt)) == self._undo_path(receipt)
                etag = made.etag if same else None
            deletes = request.method == "DELETE"
            body = None if deletes and not request.body else self._wrapped(ctx, request.body)
            path, headers = self._undo_path(receipt), self._headers(ctx, etag)
            gone = [httpx2.codes.GONE] if deletes else []
            self.endpoint.send(session, request.method, path, body, headers, gone, self.settings.content_type)

    def _undo_path(self, receipt: JsonObject) -> str:
        return self.endpoint.path("undo", self._slots(receipt))

    def _identity(self, record: Json) -> JsonObject:
        found = value_or_none(record, self.settings.id)
        if not isinstance(found, str | int):
            return {}
        target = self.settings.made and self.settings.made.target
        return {"id": found} | (
            {"target": filled_target(target, self._slots({"id": found}))} if target else {}
        )

    def _slots(self, receipt: JsonObject) -> JsonObject:
        return self._values() | ({"_id": receipt["id"]} if receipt.get("id") is not None else {})

    def _made(self, session: Session, receipt: JsonObject) -> Reading | None:
        source = self.settings.made
        assert source is not None
        made = self.endpoint.read_record(session, "made", source, self._slots(receipt))
        if made is None or (source.gone and all(made.data.get(k) == v for k, v in source.gone.items())):
            return None
        # With the wrong `id`, such as a global one where the URL takes a number, this is somebody else's.
        found = value_or_none(made.data, self.settings.id)
        if "id" in receipt and found is not None and str(found) != str(receipt["id"]):
            raise Refused(
                "`made` gave another record than the one that was made. Is `id` what its URL takes?"
            )
        return made

    def _watched(self, record: JsonObject) -> JsonObject:
        """In the form of an update's `before`, so that an undo's preview can lay one over the other."""
        source = self.settings.made
        assert source is not None
        values = {name: field_at(record, path) for name, path in source.fields.items()}
        values = {
            name: value or [] if "*" in source.fields[name] else value for name, value in values.items()
        }
        shown = record | {name: value for name, value in values.items() if value is not ABSENT}
        return {name: value for name, value in shown.items() if name not in source.volatile}
