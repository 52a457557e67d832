"""A declared update. Its undo is the same request with the old values."""

from collections.abc import Iterable
from contextlib import suppress
from typing import ClassVar

from blastwall.connectors.http.arguments import undeclared
from blastwall.connectors.http.credentials import HIDDEN
from blastwall.connectors.http.endpoint import Reading
from blastwall.connectors.http.json_paths import ABSENT, field_at
from blastwall.connectors.http.settings import UpdateSettings
from blastwall.connectors.http.writes import DeclaredWrite, as_written, not_stored
from blastwall.connectors.rest import Session, with_undo_obstacle
from blastwall.connectors.stored_values import is_as_stored, note_stored
from blastwall.domain.values import Json, JsonObject, canonical, fingerprint
from blastwall.tools import Conflict, Context, Preview, Refused
from blastwall_client.errors import BlastwallError


class Update(DeclaredWrite):
    settings: ClassVar[UpdateSettings]

    def preview(self, ctx: Context) -> Preview:
        if not (after := self._body()):
            raise Refused("Give at least one field to change.")
        record, attributes = self._previewed_record(ctx)
        before = self._shown(record, filter(self._is_restored, after))
        self._check_no_secret(before | self._carried(record))
        preview = Preview(target=self._target(), attributes=attributes, before=before, after=after)
        lost = [name for name in after if name not in before]
        if self.settings.restores is not None:
            fields = self.body_fields()
            lost += [name for name, old in before.items() if not fields[name].can_restore(old, after[name])]
            return with_undo_obstacle(preview, _cannot_restore(lost) if lost else None)
        if lost:
            raise Refused(f"{self._target()} shows no field {lost[0]!r}, so an undo could not restore it.")
        return preview

    def apply(self, ctx: Context) -> JsonObject:
        before, after = ctx.before or {}, ctx.after or {}
        receipt: JsonObject = {"no_undo": lost} if (lost := sorted(after.keys() - before.keys())) else {}
        with self._session(ctx) as session:
            reading = self._existing(session)
            # An earlier attempt may have landed, and then the receiver will know its key.
            has_landed = self.settings.honours_key and not self._dropped(reading.data, before, after)
            if self._state(reading.data, before) != before and not has_landed:
                raise Conflict(f"Someone has changed {self._target()}.")
            self._set(ctx, session, after, reading)
            with suppress(BlastwallError):  # The write stands, whether or not it can be read back.
                record = self._existing(session).data
                state = self._state(record, before)
                receipt |= as_written(state, self._dropped(record, before, after)) | note_stored(state, after)
                if cleared := self._cleared(reading.data, record, after):
                    receipt["cleared"] = cleared
        return receipt

    def current(self, ctx: Context, receipt: JsonObject) -> JsonObject | None:
        self._check_undoable(receipt)
        with self._session(ctx) as session:
            reading = self._record(session)
        return self._state(reading.data, self._body()) if reading else None

    def undo(self, ctx: Context, receipt: JsonObject) -> None:
        self._check_undoable(receipt)
        before = ctx.before or {}
        with self._session(ctx) as session:
            reading = self._existing(session)
            if not self._differing(reading.data, before):
                return
            now = self._state(reading.data, before)
            ctx.check_as_seen(now)
            is_ours = is_as_stored(now, ctx.after or {}, receipt) or fingerprint(now) == receipt.get(
                "written"
            )
            if not (ctx.force or is_ours):
                raise Conflict(f"Someone has changed {self._target()} since it was written.")
            self._set(ctx, session, before, reading)
            record = self._existing(session).data
        kept = self._differing(record, before)
        kept += [name for name in receipt.get("cleared", ()) if not record.get(name)]
        if kept:
            raise Refused(f"The receiver accepted the undo, but did not restore {', '.join(kept)}.")

    def _is_restored(self, name: str) -> bool:
        settings = self.settings
        return settings.restores is None or name in settings.restores or name in settings.body

    def _check_undoable(self, receipt: JsonObject) -> None:
        """Otherwise an undo of the other fields would count as an undo of the write."""
        if lost := receipt.get("no_undo") or [name for name in self._body() if not self._is_restored(name)]:
            raise Refused(_cannot_restore(lost))

    def _check_no_secret(self, fields: JsonObject) -> None:
        if masked := [name for name, value in fields.items() if HIDDEN in str(value)]:
            raise Refused(f"{masked[0]} of {self._target()} holds a secret, so it could not be sent back.")

    def _shown(self, record: Json, names: Iterable[str]) -> JsonObject:
        """Those of the fields that the record shows, in the form in which they are sent."""
        paths, fields = self.settings.record.fields, self.body_fields()
        own = record if isinstance(record, dict) else {}
        values = {
            name: field_at(record, paths[name]) if name in paths else own.get(name, ABSENT) for name in names
        }
        return {name: fields[name].as_sent(value) for name, value in values.items() if value is not ABSENT}

    def _state(self, record: Json, names: JsonObject) -> JsonObject:
        return dict.fromkeys(names) | self._shown(record, names)

    def _differing(self, record: Json, expected: JsonObject) -> list[str]:
        def spelled(name: str, value: Json) -> Json:
            """A list of other records, such as labels, comes in the server's order."""
            is_set = isinstance(value, list) and "*" in self.settings.record.fields.get(name, "")
            return sorted(map(canonical, value)) if is_set else value

        now = self._state(record, expected)
        return [name for name in expected if spelled(name, now[name]) != spelled(name, expected[name])]

    def _dropped(self, record: Json, before: JsonObject, after: JsonObject) -> list[str]:
        """An API may take a label by its name or by its id, so the whole label is compared too."""
        paths = self.settings.record.fields
        whole = {name: field_at(record, path.rpartition(".")[0] or path) for name, path in paths.items()}
        dropped = not_stored(self._state(record, before), after, after.keys() - before.keys())
        return [name for name in dropped if name not in whole or not_stored(whole, {name: after[name]})]

    def _carried(self, record: Json) -> JsonObject:
        if not self.settings.replaces:
            return {}
        fields = self.body_fields()
        return undeclared(record, fields, self.settings.read_only) | self._shown(record, fields)

    def _cleared(self, old: Json, new: Json, after: JsonObject) -> list[str]:
        """The fields that were not asked for, and that replacing the record has emptied all the same."""
        if not (self.settings.replaces and isinstance(old, dict) and isinstance(new, dict)):
            return []
        asked = {self.settings.record.fields.get(name, name).partition(".")[0] for name in after} | {*after}
        return [name for name, value in old.items() if value and not new.get(name) and name not in asked]

    def _existing(self, session: Session) -> Reading:
        if (reading := self._record(session)) is None:
            raise Conflict(f"There is no longer a {self._target()}.")
        return reading

    def _set(self, ctx: Context, session: Session, values: JsonObject, reading: Reading) -> None:
        if self.settings.replaces:
            self._check_no_secret(carried := self._carried(reading.data))
            fields, whole = self.body_fields(), carried | values
            values = {
                name: value for name, value in whole.items() if value is not None or fields[name].nullable
            }
        self._send(ctx, session, self._wrapped(ctx, values), reading.etag)


def _cannot_restore(names: Iterable[str]) -> str:
    return f"An undo cannot restore {', '.join(names)}."
