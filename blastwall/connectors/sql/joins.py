"""A row of another table that a row refers to, such as an order's customer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from blastwall.connectors.sql.columns import Column
from blastwall.domain.values import JsonObject
from blastwall.tools import Refused


@dataclass(frozen=True, kw_only=True, eq=False)
class Join:
    name: str
    sql: sa.FromClause
    """An alias, so that a table can be joined to itself."""
    columns: Mapping[str, Column]
    by: Sequence[Column]
    """The referring table's columns, one for each of `key`."""
    key: Sequence[Column]
    shown: Sequence[Column]

    @property
    def on(self) -> sa.ColumnElement[bool]:
        return sa.and_(*(theirs.sql == ours.sql for theirs, ours in zip(self.key, self.by, strict=True)))

    @property
    def selected(self) -> list[sa.Column[Any]]:
        """The key comes first. After an outer join, it is NULL only if there is no such row."""
        return [column.sql for column in (self.key[0], *self.shown)]

    def has(self, condition: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
        """For a statement on the referring table. It is false for a row that refers to nothing."""
        query = sa.select(self.key[0].sql).where(self.on, condition)
        return query.correlate(self.by[0].sql.table).exists()

    def read(
        self, connection: sa.Connection, row: JsonObject, *only: sa.ColumnElement[bool]
    ) -> Sequence[Any] | None:
        """The `selected` values of the row that `row` refers to. `row` need not be stored yet."""
        values = [row.get(column.name) for column in self.by]
        if None in values:
            return None
        is_it = [column.equals(value) for column, value in zip(self.key, values, strict=True)]
        with connection.execute(sa.select(*self.selected).where(*is_it, *only)) as result:
            rows = result.fetchmany(2)
        if len(rows) > 1:
            raise Refused(f"More than one row is the {self.name}: the join's key is not unique.")
        return rows[0] if rows else None

    def spell(self, selected: Sequence[Any]) -> JsonObject | None:
        if selected[0] is None:
            return None
        return {one.name: one.spell(value) for one, value in zip(self.shown, selected[1:], strict=True)}

    def attributes(self, connection: sa.Connection, row: JsonObject) -> JsonObject | None:
        joined = self.spell(self.read(connection, row) or [None])
        return joined and {one.argument: one.attribute(joined[one.name]) for one in self.shown}
