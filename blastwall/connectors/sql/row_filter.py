"""Which rows a user may reach, by constants and by facts about the user, and what their inserts carry."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from blastwall.connectors.sql import mysql
from blastwall.connectors.sql.columns import Column
from blastwall.connectors.sql.joins import Join
from blastwall.connectors.sql.kinds import Kind
from blastwall.domain.values import Json, JsonObject
from blastwall.tools import Context, Refused


@dataclass(frozen=True)
class Filter:
    """A column must hold one of some values."""

    column: Column
    join: Join | None = None
    """Set if the column is the joined row's."""
    source: str | None = None
    """`user`, or a directory field such as `user.ids.crm`. Without one, the values are `constants`."""
    constants: Sequence[Json] = ()
    negated: bool = False

    @property
    def depends_on(self) -> set[str]:
        """The columns of the table itself."""
        return {column.name for column in (self.join.by if self.join else [self.column])}

    @property
    def names_the_person(self) -> bool:
        return self.source in ("user", "user.email") or (self.source or "").startswith("user.ids.")

    @property
    def can_fill(self) -> bool:
        is_one_value = self.source is not None or (len(self.constants) == 1 and not self.negated)
        return is_one_value and self.join is None and not self.column.generated

    def values(self, ctx: Context) -> Sequence[Json]:
        """None of the user's if they lack the field, or the column could not hold it."""
        if self.source is None:
            return self.constants
        path = self.source.split(".", 2)[1:]
        field: Json = ctx.directory if path else ctx.user
        for part in path:
            field = field.get(part) if isinstance(field, dict) else None
        values = []
        for value in field if isinstance(field, list) else [field]:
            with suppress(ValueError, Refused):
                if isinstance(value, str | int | float) and value != "":
                    values.append(self.column.accept(value))
        return values

    def on_column(self, ctx: Context) -> sa.ColumnElement[bool]:
        """A missing field matches nothing, and in particular not the rows where the column is NULL."""
        column, values = self.column, self.values(ctx)
        equals = (column.sql.is_(None) if value is None else _holds(column, value) for value in values)
        is_one_of = sa.or_(sa.false(), *equals)
        if not self.negated:
            return is_one_of
        return ~is_one_of if None in values else ~is_one_of | column.sql.is_(None)

    def admits(self, connection: sa.Connection, ctx: Context, values: JsonObject) -> bool:
        """For values that are not stored yet. A column that is left to its default passes."""
        if self.join:
            return self.join.read(connection, values, self.on_column(ctx)) is not None
        name = self.column.name
        return name not in values or (values[name] in self.values(ctx)) != self.negated


def conditions(filters: Iterable[Filter], ctx: Context) -> list[sa.ColumnElement[bool]]:
    return [one.join.has(one.on_column(ctx)) if one.join else one.on_column(ctx) for one in filters]


def _holds(column: Column, value: Json) -> sa.ColumnElement[bool]:
    if column.dialect not in mysql.DIALECTS or column.kind is not Kind.TEXT:
        return column.equals(value)
    # MySQL's usual collations take "rené" for "rene", who is somebody else.
    theirs, ours = (
        sa.cast(sa.func.lower(sa.cast(side, sa.Text)), sa.LargeBinary) for side in (column.sql, value)
    )
    return column.equals(value) & (theirs == ours)


def filled(filters: Iterable[Filter], ctx: Context) -> JsonObject:
    row = {}
    for one in filters:
        name, values = one.column.name, one.values(ctx)
        if not values:
            raise Refused(f"{ctx.user} has no {one.source} that fits the column {name}.")
        if len(values) > 1:
            raise Refused(f"{ctx.user} has several values in {one.source}, and the column {name} takes one.")
        row[name] = values[0]
    return row
