"""Insert, update and delete. Each locks its row, compares it and writes it in one transaction.

The table's filters guard every step. A row that they hide from an undo must not look deleted.
"""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, Self

import sqlalchemy as sa
from pydantic import model_validator

from blastwall.connectors.rest import PartialWrite
from blastwall.connectors.sql import keys
from blastwall.connectors.sql.cascades import Cascades
from blastwall.connectors.sql.columns import Column
from blastwall.connectors.sql.row_filter import Filter, conditions, filled
from blastwall.connectors.sql.table import Conditions, Table, segment, within_limit
from blastwall.connectors.sql.unreadable import Unreadable
from blastwall.connectors.stored_values import is_as_stored, note_stored
from blastwall.domain.values import JsonObject, fingerprint, pick
from blastwall.tools import Conflict, Context, Preview, Refused

SLOT = re.compile(r"\{(\w+)\}")


class RowWrite(PartialWrite):
    """Its fields are made from the table's columns, under neutral names that no method shares."""

    table: ClassVar[Table]
    timeout: ClassVar[float]
    columns: ClassVar[Mapping[str, Column]]
    """By field name."""

    def apply(self, ctx: Context) -> JsonObject:
        return keys.write_once(self.table.database, ctx, self.timeout, lambda db: self._apply(db, ctx))

    def find(self, ctx: Context) -> JsonObject | None:
        return keys.find_receipt(self.table.database, ctx.key, self.timeout)

    def undo(self, ctx: Context, receipt: JsonObject) -> None:
        key = self._key(receipt)

        def take_back(connection: sa.Connection) -> JsonObject:
            self._undo_within_filter(connection, ctx, key, receipt)
            return {"target": self.table.target(key), "undoes": receipt.get("write_key")}

        keys.write_once(self.table.database, ctx, self.timeout, take_back)

    def current(self, ctx: Context, receipt: JsonObject) -> JsonObject | None:
        table, names, key = self.table, self._watched(), self._key(receipt)
        with table.database.reading(self.timeout) as connection:
            row = table.read(connection, key, self._written())
            self._undo_filters(connection, ctx, row, receipt)
        return None if row is None else pick(row, names)

    def _undo_within_filter(
        self, connection: sa.Connection, ctx: Context, key: JsonObject, receipt: JsonObject
    ) -> None:
        """The row must be within the filter, or be brought back into it. Raising rolls back."""
        row = self.table.read(connection, key, self._written(), lock=True)
        filters = self._undo_filters(connection, ctx, row, receipt)
        was_within = row is not None and self._is_within(connection, ctx, key, filters)
        self._undo(connection, ctx, key, receipt)
        if was_within or self.table.read(connection, key, []) is None:
            return
        if not self._is_within(connection, ctx, key, filters):
            raise self._out_of_reach(ctx, key)

    def _undo_filters(
        self, connection: sa.Connection, ctx: Context, row: JsonObject | None, receipt: JsonObject
    ) -> Sequence[Filter]:
        """Those that hold for this undo. A conflict if the row fails one, unless this write made it fail."""
        filters = self.table.undo_filter
        is_untouched = (
            row is None
            or _is_as_written(ctx, row, self._written(), receipt)
            or (ctx.before and not _differing(row, ctx.before, ctx.before))
        )
        if is_untouched and not ctx.force:  # Nobody's later change is shown or lost, so the policy decides.
            filters = [one for one in filters if one.join or not one.source]
        if row is not None:
            moved = self._moved(ctx, row, receipt)
            others = [one for one in filters if not one.depends_on & moved]
            if not self._is_within(connection, ctx, row, others):
                raise self._out_of_reach(ctx, row)
        return filters

    def _moved(self, ctx: Context, row: JsonObject, receipt: JsonObject) -> set[str]:
        """The columns by which this write may have taken the row out of a filter."""
        return set()

    def _is_within(
        self, connection: sa.Connection, ctx: Context, key: JsonObject, filters: Sequence[Filter]
    ) -> bool:
        return not filters or self.table.read(connection, key, [], conditions(filters, ctx)) is not None

    def _out_of_reach(self, ctx: Context, key: JsonObject) -> Conflict:
        return Conflict(f"The table's filters keep {self.table.label(key)} from {ctx.user}.")

    def _check_admitted(
        self, connection: sa.Connection, ctx: Context, values: JsonObject, filters: Iterable[Filter]
    ) -> None:
        for one in (one for one in filters if not one.admits(connection, ctx, values)):
            names = ", ".join(sorted(one.depends_on))
            raise Refused(f"The table's filters do not let {ctx.user} write this value in {names}.")

    def _own_conditions(self, ctx: Context) -> Conditions:
        """For changing a row that is locked and checked. MySQL cannot also select from its table there."""
        return conditions((one for one in self.table.write_filter if one.join is None), ctx)

    @abstractmethod
    def _apply(self, connection: sa.Connection, ctx: Context) -> JsonObject: ...

    @abstractmethod
    def _undo(
        self, connection: sa.Connection, ctx: Context, key: JsonObject, receipt: JsonObject
    ) -> None: ...

    @abstractmethod
    def _watched(self) -> list[str]:
        """The columns of `current`."""

    def _written(self) -> list[str]:
        """The columns that the write has set or deleted."""
        return self._watched()

    def _given(self) -> JsonObject:
        return {
            column.name: column.spell_argument(getattr(self, field))
            for field, column in self.columns.items()
            if field in self.model_fields_set
        }

    def _key(self, receipt: JsonObject) -> JsonObject:
        # A write that a person resolved as applied has no receipt of ours.
        known = self._given() | receipt.get("row", {})
        if any(name not in known for name in self.table.key):
            raise Refused(f"The receipt does not say which {self.table.record} was made.")
        return self.table.key_of(known)

    def _receipt(self, ctx: Context, row: JsonObject, written: Iterable[str] = ()) -> JsonObject:
        receipt = {"target": self.table.target(row), "row": self.table.key_of(row), "write_key": ctx.key}
        after = ctx.after or {}
        if changed := [name for name in written if name in after and row[name] != after[name]]:
            receipt["warning"] = (
                f"It is written, but the database does not hold {', '.join(changed)} as sent."
            )
        return receipt | ({"written": fingerprint(state)} if (state := pick(row, written)) else {})

    def _read_back(self, connection: sa.Connection, key: JsonObject, names: Iterable[str]) -> JsonObject:
        """What was really stored: defaults and triggers have their say."""
        row = self.table.read(connection, key, names)
        if row is None:
            raise Refused(f"The database did not keep {self.table.label(key)} under that key.")
        return row

    def _visible_row(self, connection: sa.Connection, ctx: Context, names: Iterable[str]) -> JsonObject:
        key = self._key({})
        row = self.table.read(connection, key, names, conditions(self.table.write_filter, ctx))
        if row is not None:
            return row
        # Someone else's row is told from a missing one only to a user who can read it anyway.
        if self.table.read(connection, key, [], conditions(self.table.read_filter, ctx)):
            raise Refused(f"{ctx.user} may not change {self.table.label(key)}.")
        raise Refused(f"There is no {self.table.label(key)}.")

    def _lock_as_previewed(
        self, connection: sa.Connection, ctx: Context, before: JsonObject | None, names: list[str]
    ) -> JsonObject:
        key = self._key({})
        row = self.table.read(connection, key, names, conditions(self.table.write_filter, ctx), lock=True)
        if row is None:
            raise Conflict(f"There is no longer a {self.table.label(key)} that {ctx.user} may change.")
        if changed := _differing(row, before, names):
            raise Conflict(f"Someone has changed {', '.join(changed)} of {self.table.label(key)}.")
        return row

    def _check_untouched(self, ctx: Context, row: JsonObject, names: list[str], receipt: JsonObject) -> None:
        if not _is_as_written(ctx, row, names, receipt):
            raise Conflict(f"Someone has changed {self.table.label(row)} since it was written.")

    def _check_restored(self, connection: sa.Connection, key: JsonObject, before: JsonObject) -> None:
        """A trigger, or a column that has been altered since, may store another value. Raising rolls back."""
        names = [name for name in self.table.steady(before) if not self.table.columns[name].generated]
        if changed := _differing(self._read_back(connection, key, names), before, names):
            raise Conflict(
                f"The database would not hold {', '.join(changed)} of {self.table.label(key)} as it was."
            )


class Insert(RowWrite):
    target_template: ClassVar[str | None]

    def preview(self, ctx: Context) -> Preview:
        table = self.table
        with table.database.reading(self.timeout) as connection:
            after = table.as_stored(connection, self._given() | filled(table.fill, ctx))
            self._check_admitted(connection, ctx, after, table.write_filter)
            attributes = table.attributes(connection, after, after)
        return Preview(target=self._target(after), attributes=attributes, after=after)

    def _target(self, after: JsonObject) -> str:
        """For the policy and its totals. Once the row is made, the receipt names the row itself."""
        table, template = self.table, self.target_template
        if template is None:
            return table.target(after) if all(name in after for name in table.key) else f"{table.record}/new"
        values = {table.columns[name].argument: value for name, value in after.items()}
        if missing := [slot for slot in SLOT.findall(template) if values.get(slot) in (None, "")]:
            raise Refused(f"Give {missing[0]}, since the target is {template}.")
        return within_limit(SLOT.sub(lambda slot: segment(values[slot[1]]), template))

    def _watched(self) -> list[str]:
        shown = {*self.table.readable, *(one.column.name for one in self.table.fill)}
        return self.table.steady(name for name in self.table.columns if name in shown)

    def _written(self) -> list[str]:
        return self.table.steady(self.table.columns)

    def _apply(self, connection: sa.Connection, ctx: Context) -> JsonObject:
        table = self.table
        values = self._given() | filled(table.fill, ctx)
        if _differing(values, ctx.after, [one.column.name for one in table.fill if one.source]):
            raise Conflict(f"The directory fields of {ctx.user} have changed since the preview.")
        names = self._written()
        row = self._read_back(connection, table.insert(connection, values), names)
        if not self._is_within(connection, ctx, row, table.write_filter):
            raise Refused(f"The new {table.record} would be outside the table's filters for {ctx.user}.")
        keys.set_holder(connection, self._identity(row), ctx.key)
        return self._receipt(ctx, row, names)

    def _undo(self, connection: sa.Connection, ctx: Context, key: JsonObject, receipt: JsonObject) -> None:
        table, names = self.table, self._written()
        row = table.read(connection, key, names, lock=True)
        if row is None:
            return
        ctx.check_as_seen(pick(row, self._watched()))
        if not ctx.force:
            self._check_untouched(ctx, row, names, receipt)
            if keys.holder(connection, self._identity(row)) not in (None, receipt.get("write_key")):
                raise Conflict(f"{table.label(key)} is now another row, which a later write made.")
        try:
            table.delete(connection, key, cascade=ctx.force)
        except Cascades as other:
            raise Conflict(f"Rows of {other} now refer to {table.label(key)}.") from None
        keys.set_holder(connection, self._identity(row), None)

    def _identity(self, row: JsonObject) -> str:
        return fingerprint([self.table.sql.fullname, self.table.key_of(row)])


class Update(RowWrite):
    @model_validator(mode="after")
    def _check_changes(self) -> Self:
        if not self._watched():
            offered = [
                column.argument for column in self.columns.values() if column.name not in self.table.key
            ]
            raise ValueError(f"give at least one of {', '.join(offered)}")
        return self

    def preview(self, ctx: Context) -> Preview:
        table = self.table
        with table.database.reading(self.timeout) as connection:
            row = self._visible_row(connection, ctx, [*table.readable, *table.referring])
            table.check_restorable(connection, row, self._watched())
            after = table.as_stored(connection, pick(self._given(), self._watched()))
            self._check_admitted(connection, ctx, row | after, self._rejoined())
            attributes = table.attributes(connection, row, table.readable)
        return Preview(target=table.target(row), attributes=attributes, before=pick(row, after), after=after)

    def _rejoined(self) -> list[Filter]:
        """A row cannot be attached to one that the filters keep from the user."""
        return [one for one in self.table.write_filter if one.join and one.depends_on & {*self._watched()}]

    def _watched(self) -> list[str]:
        return [name for name in self._given() if name not in self.table.key]

    def _moved(self, ctx: Context, row: JsonObject, receipt: JsonObject) -> set[str]:
        """Not a column that somebody else has set since, or force could unlock a row that they locked."""
        names = self._watched()
        theirs = [] if _is_as_written(ctx, row, names, receipt) else _differing(row, ctx.after, names)
        return {*_differing(row, ctx.before, names)} - {*theirs}

    def _apply(self, connection: sa.Connection, ctx: Context) -> JsonObject:
        names = self._watched()
        row = self._lock_as_previewed(connection, ctx, ctx.before, names)
        self.table.update(connection, row, pick(self._given(), names), self._own_conditions(ctx))
        if not self._is_within(connection, ctx, row, self._rejoined()):
            raise Conflict(f"The row that {self.table.label(row)} was to refer to has left the filters.")
        row = self._read_back(connection, row, names)
        return self._receipt(ctx, row, names) | note_stored(pick(row, names), ctx.after or {})

    def _undo(self, connection: sa.Connection, ctx: Context, key: JsonObject, receipt: JsonObject) -> None:
        assert ctx.before is not None
        names = [name for name in self._watched() if name in ctx.before]
        row = self.table.read(connection, key, names, lock=True)
        if row is None:
            raise Conflict(f"Someone has deleted {self.table.label(key)}.")
        if not _differing(row, ctx.before, names):
            return
        ctx.check_as_seen(row)
        # The receipt's `written` is of all the columns, and a merge restores only some.
        if not (ctx.force or is_as_stored(pick(row, names), ctx.after or {}, receipt)):
            self._check_untouched(ctx, row, names, receipt)
        self.table.update(connection, key, pick(ctx.before, names))
        if not ctx.force:
            self._check_restored(connection, key, pick(ctx.before, names))


class Delete(RowWrite):
    cascade: ClassVar[bool]
    unreadable: ClassVar[Unreadable]

    def preview(self, ctx: Context) -> Preview:
        table = self.table
        with table.database.reading(self.timeout) as connection:
            row = self._visible_row(connection, ctx, table.columns)
            table.check_restorable(connection, row, table.columns)
            try:
                if not self.cascade:
                    table.check_no_cascade(connection, row)
            except Cascades as other:
                raise self._would_cascade(row, other) from None
            attributes = table.attributes(connection, row, table.readable)
        return Preview(
            target=table.target(row),
            attributes=attributes,
            before=self.unreadable.hide(row),
            tier=3 if self.cascade else None,
        )

    def current(self, ctx: Context, receipt: JsonObject) -> JsonObject | None:
        row = super().current(ctx, receipt)
        return row and self.unreadable.hide(row)

    def _watched(self) -> list[str]:
        return list(self.table.columns)

    def _apply(self, connection: sa.Connection, ctx: Context) -> JsonObject:
        table, before = self.table, self.unreadable.reveal(ctx.before or {})
        row = self._lock_as_previewed(connection, ctx, before, table.steady(table.columns))
        try:
            table.delete(connection, row, self._own_conditions(ctx), cascade=self.cascade)
        except Cascades as other:
            raise self._would_cascade(row, other) from None
        return self._receipt(ctx, row)

    def _undo(self, connection: sa.Connection, ctx: Context, key: JsonObject, receipt: JsonObject) -> None:
        table, before = self.table, self.unreadable.reveal(ctx.before or {})
        names = table.steady(table.columns)
        row = table.read(connection, key, self._watched(), lock=True)
        if row is None:
            table.restore(connection, before)
            if not ctx.force:
                self._check_restored(connection, key, before)
        elif _differing(row, before, [name for name in names if name in before]):
            if not ctx.force:
                raise Conflict(f"Another row is now {table.label(key)}.")
            ctx.check_as_seen(self.unreadable.hide(pick(row, self._watched())))
            table.update(connection, key, {k: v for k, v in before.items() if k not in table.key})

    def _would_cascade(self, row: JsonObject, other: Cascades) -> Refused:
        return Refused(
            f"Rows of {other} refer to {self.table.label(row)}, and no undo would restore them. "
            "Delete them first. An admin can allow this with `cascade = true` on the tool."
        )


def _is_as_written(ctx: Context, row: JsonObject, names: list[str], receipt: JsonObject) -> bool:
    written = receipt.get("written") or fingerprint(pick(ctx.after or {}, names))
    return fingerprint(pick(row, names)) == written


def _differing(row: JsonObject, expected: JsonObject | None, names: Iterable[str]) -> list[str]:
    """By spelling, since to Python a JSON true equals 1."""
    return [
        name for name in names if fingerprint(pick(row, [name])) != fingerprint(pick(expected or {}, [name]))
    ]
