"""Creating and updating a record. Each reads back, since a success can hide a dropped field."""

from abc import abstractmethod
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import ClassVar

from blastwall.connectors.hosted.fields import plain
from blastwall.connectors.hosted.records import OUTSIDE_CHANGES, Record, Records
from blastwall.connectors.rest import PartialWrite, Session, differing, gone_or_hidden, with_undo_obstacle
from blastwall.domain.values import JsonObject, overlay
from blastwall.tools import Conflict, Context, Preview, Refused, RetryLater

NOT_AS_SENT = "not_as_sent"
"""In a receipt: the fields that the service holds otherwise, with what it holds."""


class RecordWrite(PartialWrite):
    records: ClassVar[Records]
    timeout: ClassVar[float]

    def _session(self, ctx: Context) -> AbstractContextManager[Session]:
        return self.records.api.session(ctx, self.timeout)

    def _receipt(self, record_id: str, held: JsonObject | None, sent: JsonObject | None) -> JsonObject:
        receipt: JsonObject = {"id": record_id, "target": self.records.target(record_id)}
        if url := self.records.url(record_id):
            receipt["url"] = url
        if held is None:
            receipt["warning"] = "It was accepted, and could not be read back."
        elif names := differing(held, sent):
            receipt[NOT_AS_SENT] = {name: held.get(name) for name in names}
            receipt["warning"] = f"It was accepted, but the service does not hold {', '.join(names)} as sent."
        return receipt

    def _read_back(self, session: Session, record_id: str) -> JsonObject | None:
        """The write stands, so a failure here must not lose its receipt."""
        try:
            return self.records.require(session, record_id).values
        except (Refused, RetryLater):
            return None


class Addition(RecordWrite):
    """A write that makes something new, which its marker can find."""

    @abstractmethod
    def _find(self, session: Session, ctx: Context) -> JsonObject | None: ...

    def find(self, ctx: Context) -> JsonObject | None:
        with self._session(ctx) as session:
            return self._find(session, ctx)

    def _own(self, session: Session, ctx: Context, receipt: JsonObject) -> JsonObject:
        """A write that a person resolved as applied has no receipt of ours, but may be found by now."""
        found = (
            receipt
            if "id" in receipt
            else self._find(session, replace(ctx, key=ctx.key.removesuffix("-undo")))
        )
        if found is None:
            raise Refused("The write has no receipt, and cannot be found by its marker.")
        return found


class Create(Addition):
    shares_target: ClassVar[bool] = True
    defaults: ClassVar[JsonObject]

    def preview(self, ctx: Context) -> Preview:
        given = {
            label: value
            for label, value in self.model_dump(mode="json", by_alias=True).items()
            if value is not None
        }
        after = self.records.spell(self.defaults | given)
        with self._session(ctx) as session:
            obstacle = self.records.create_undo_obstacle(session, after)
        preview = Preview(
            target=self.records.new_target(after),
            attributes=self.records.attributes(after),
            after=after,
            tier=3 if self.records.is_final(after) else None,
        )
        return with_undo_obstacle(preview, obstacle)

    def apply(self, ctx: Context) -> JsonObject:
        with self._session(ctx) as session:
            record_id = self.records.create(session, ctx, ctx.after or {})
            return self._receipt(record_id, self._read_back(session, record_id), ctx.after)

    def current(self, ctx: Context, receipt: JsonObject) -> JsonObject | None:
        with self._session(ctx) as session:
            record = self.records.read(session, self._own(session, ctx, receipt)["id"])
            return None if record is None else self.records.watch(session, record)

    def undo(self, ctx: Context, receipt: JsonObject) -> None:
        with self._session(ctx) as session:
            record = self.records.read(session, self._own(session, ctx, receipt)["id"])
            if record is None and ctx.force:
                raise gone_or_hidden(ctx, f"The {self.records.noun}")
            if record is None:
                return
            # `current` takes for ours what others did before a lost reply was found. The history does not.
            if not ctx.force and self.records.watch(session, record).get(OUTSIDE_CHANGES):
                raise Conflict(f"Someone has worked on {self.records.noun} {record.id}, so it stays.")
            if not ctx.force and (added := self.records.additions(session, record)):
                raise Conflict(f"{self.records.noun} {record.id} has gained {', '.join(added)}, so it stays.")
            self.records.delete(session, record)

    def _find(self, session: Session, ctx: Context) -> JsonObject | None:
        record_id = self.records.find_created(session, ctx) if self.records.is_marked else None
        return self._receipt(record_id, self._read_back(session, record_id), ctx.after) if record_id else None


class Update(RecordWrite):
    id: str

    def preview(self, ctx: Context) -> Preview:
        given = self.model_dump(mode="json", by_alias=True)
        del given["id"]
        if not given:
            raise Refused("Give at least one field to change.")
        with self._session(ctx) as session:
            record = self.records.require(session, self.id)
            if hidden := [label for label in given if label not in record.values]:
                raise Refused(f"{self.records.noun} {record.id} shows no {', '.join(hidden)} to change.")
            after = self.records.vet(session, record, self.records.spell(given))
            obstacle = self.records.update_undo_obstacle(session, record, after)
        preview = Preview(
            target=self.records.target(record.id),
            attributes=self.records.attributes(record.values),
            before=_pick(record.values, after),
            after=after,
            tier=3 if self.records.is_final(after) else None,
        )
        return with_undo_obstacle(preview, obstacle)

    def apply(self, ctx: Context) -> JsonObject:
        with self._session(ctx) as session:
            record = self.records.require(session, self.id)
            if changed := differing(record.values, ctx.before):
                raise Conflict(f"Someone has changed {', '.join(changed)} since the preview.")
            if not (changes := _changes(record, ctx.after)):
                return self._receipt(record.id, record.values, ctx.after)
            self.records.update(session, ctx, record, changes)
            held = self._read_back(session, record.id)
            if held is not None and not differing(held, record.values):
                session.has_written = False
                raise Refused(f"The service answered with success, and did not change {', '.join(changes)}.")
            return self._receipt(record.id, held, ctx.after)

    def find(self, ctx: Context) -> JsonObject | None:
        with self._session(ctx) as session:
            record = self.records.require(session, self.id)
            if self.records.is_marked and self.records.was_updated(session, ctx, record.id):
                return self._receipt(record.id, self._read_back(session, record.id), ctx.after)
        return None

    def current(self, ctx: Context, receipt: JsonObject) -> JsonObject | None:
        with self._session(ctx) as session:
            record = self.records.read(session, self.id)
        return None if record is None else _pick(record.values, ctx.after or {})

    def undo(self, ctx: Context, receipt: JsonObject) -> None:
        with self._session(ctx) as session:
            record = self.records.require(session, self.id)
            if not (changes := _changes(record, ctx.before)):
                return
            ctx.check_as_seen(_pick(record.values, changes))
            written = overlay(ctx.after or {}, receipt.get(NOT_AS_SENT, {}))
            if not ctx.force and (changed := differing(record.values, written)):
                raise Conflict(f"Someone has changed {', '.join(changed)} since. Their change stays.")
            try:
                wanted = self.records.restore(session, ctx, record, changes)
            except Conflict as collision:  # Perhaps over another field, which the next attempt will see.
                raise RetryLater(collision.message) from None
            held = self.records.require(session, record.id).values
        if stuck := [label for label in wanted if plain(held.get(label)) != plain(wanted[label])]:
            raise Refused(f"The service answered with success, and did not restore {', '.join(stuck)}.")


def _pick(values: JsonObject, labels: JsonObject) -> JsonObject:
    return {label: values.get(label) for label in labels}


def _changes(record: Record, wanted: JsonObject | None) -> JsonObject:
    return {label: (wanted or {})[label] for label in differing(record.values, wanted)}
