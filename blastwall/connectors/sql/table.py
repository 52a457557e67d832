"""A configured table, and every statement that touches one of its rows. Values come and go as JSON."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

from blastwall.connectors.sql import cascades, mysql
from blastwall.connectors.sql.columns import Column
from blastwall.connectors.sql.database import Database
from blastwall.connectors.sql.joins import Join
from blastwall.connectors.sql.row_filter import Filter
from blastwall.domain import limits
from blastwall.domain.values import Json, JsonObject, fingerprint
from blastwall.tools import Refused

Conditions = Sequence[sa.ColumnElement[bool]]
_Statement = TypeVar("_Statement", sa.Insert, sa.Update)


class _Restore(sa.Insert):
    """An insert that may give an identity column its old value."""

    inherit_cache = True


@compiles(_Restore, "postgresql")
def _override_identity(statement: _Restore, compiler: Any, **options: Any) -> str:
    columns, _, values = compiler.visit_insert(statement, **options).rpartition(") VALUES (")
    return f"{columns}) OVERRIDING SYSTEM VALUE VALUES ({values}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    database: Database
    sql: sa.Table
    record: str
    columns: Mapping[str, Column]
    key: Sequence[str]
    readable: Sequence[str]
    writable: Sequence[str]
    volatile: Sequence[str]
    joins: Sequence[Join]
    read_filter: Sequence[Filter]
    write_filter: Sequence[Filter]
    undo_filter: Sequence[Filter]
    fill: Sequence[Filter]
    """All that an insert takes from the user or from a filter."""
    unfit_for_writes: str | None
    """Why it can have no write tool."""

    def key_of(self, row: JsonObject) -> JsonObject:
        return {name: row[name] for name in self.key}

    def target(self, row: JsonObject) -> str:
        return within_limit("/".join([self.record, *(segment(row[name]) for name in self.key)]))

    def label(self, row: JsonObject) -> str:
        """For messages: "customer 7"."""
        return f"{self.record} {self.target(row).removeprefix(self.record + '/')}"

    @property
    def shown_joins(self) -> list[Join]:
        return [join for join in self.joins if join.shown]

    @property
    def referring(self) -> list[str]:
        """The columns by which rows are joined."""
        return [column.name for join in self.joins for column in join.by]

    def attributes(self, connection: sa.Connection, row: JsonObject, names: Iterable[str]) -> JsonObject:
        """The named columns, and the joined rows."""
        columns = [self.columns[name] for name in names]
        own = {column.argument: column.attribute(row[column.name]) for column in columns}
        return own | {join.name: join.attributes(connection, row) for join in self.shown_joins}

    def steady(self, names: Iterable[str]) -> list[str]:
        """Those of the columns in which a change means that someone has edited the row."""
        return [name for name in names if name not in self.volatile]

    def spell(self, names: Iterable[str], values: Iterable[Any]) -> JsonObject:
        columns = [self.columns[name] for name in names]
        return {
            column.name: column.spell_exactly(value) for column, value in zip(columns, values, strict=True)
        }

    def as_stored(self, connection: sa.Connection, values: JsonObject) -> JsonObject:
        """The values as they would read after a write, so that `after` equals a later `current`."""
        stored = dict(values)
        for name, value in values.items():
            column = self.columns[name]
            if column.respelling_type is not None and value is not None:
                cast = sa.cast(sa.literal(column.store(value), column.sql.type), column.respelling_type)
                stored[name] = column.spell_exactly(
                    connection.scalar(sa.select(sa.type_coerce(cast, column.sql.type)))
                )
        return stored

    def check_restorable(self, connection: sa.Connection, key: JsonObject, names: Iterable[str]) -> None:
        for column in (self.columns[name] for name in self.steady(names)):
            is_lost = None if column.generated else mysql.is_lost_as_text(column.sql, column.declared)
            if is_lost is not None and connection.scalar(sa.select(is_lost).where(*self._is(key))):
                raise Refused(
                    f"An undo could not restore the value in {column.name} of {self.label(key)} exactly."
                )

    def read(
        self,
        connection: sa.Connection,
        key: JsonObject,
        names: Iterable[str],
        only: Conditions = (),
        *,
        lock: bool = False,
    ) -> JsonObject | None:
        """The row's key and the named columns. With `lock`, nobody can change it until the commit."""
        names = list(dict.fromkeys([*self.key, *names]))
        query = sa.select(*(self.columns[name].sql for name in names)).where(*self._is(key), *only)
        if lock:
            query = query.with_for_update().with_hint(self.sql, "WITH (UPDLOCK)", "mssql")
        with connection.execute(query) as result:
            rows = result.fetchmany(2)
        if len(rows) > 1:
            raise Refused(f"More than one row is {self.label(key)}: the table's key is not unique.")
        return self.spell(names, rows[0]) if rows else None

    def insert(self, connection: sa.Connection, values: JsonObject) -> JsonObject:
        """Returns the new row's key."""
        statement = _never_replacing(sa.insert(self.sql)).values(self._stored(values))
        if connection.dialect.insert_returning:
            returning = statement.returning(*(self.columns[name].sql for name in self.key))
            made = connection.execute(returning).one_or_none()
            key = self.spell(self.key, made) if made else {}
        else:
            generated = connection.execute(statement).inserted_primary_key
            key = self.spell(self.sql.primary_key.columns.keys(), generated) if generated else {}
            key |= values
        if any(key.get(name) is None for name in self.key):
            raise Refused(f"The database made no {self.record} with a key ({', '.join(self.key)}).")
        return self.key_of(key)

    def restore(self, connection: sa.Connection, row: JsonObject) -> None:
        connection.execute(_never_replacing(_Restore(self.sql)).values(self._stored(row)))

    def update(
        self, connection: sa.Connection, key: JsonObject, values: JsonObject, only: Conditions = ()
    ) -> None:
        statement = _never_replacing(sa.update(self.sql))
        self._change_one(connection, key, statement.values(self._stored(values)).where(*self._is(key), *only))

    def delete(
        self, connection: sa.Connection, key: JsonObject, only: Conditions = (), *, cascade: bool
    ) -> None:
        """Without `cascade`, it raises Cascades if other rows are affected, and must be rolled back."""
        if not cascade:
            self.check_no_cascade(connection, key)
        with nullcontext() if cascade else cascades.no_hidden_cascade(connection, self.sql):
            self._change_one(connection, key, sa.delete(self.sql).where(*self._is(key), *only))

    def check_no_cascade(self, connection: sa.Connection, key: JsonObject) -> None:
        cascades.check_no_cascade(connection, self.sql, self._is(key))

    def _is(self, key: JsonObject) -> Conditions:
        return [self.columns[name].equals(key[name]) for name in self.key]

    def _stored(self, values: JsonObject) -> dict[sa.Column[Any], Any]:
        if gone := sorted(set(values) - set(self.columns)):
            raise Refused(f"The table {self.sql.name} no longer has the column {gone[0]}.")
        columns = [self.columns[name] for name in values]
        return {column.sql: column.store(values[column.name]) for column in columns if not column.generated}

    def _change_one(
        self, connection: sa.Connection, key: JsonObject, statement: sa.Update | sa.Delete
    ) -> None:
        # A trigger or a row policy can drop a write without an error. Some drivers count nothing: -1.
        if connection.execute(statement).rowcount not in (1, -1):
            raise Refused(f"The database did not accept the change to {self.label(key)}.")


def _never_replacing(statement: _Statement) -> _Statement:
    """A SQLite table may declare ON CONFLICT REPLACE, which would delete someone else's row."""
    return statement.prefix_with("OR ABORT", dialect="sqlite")


def within_limit(target: str) -> str:
    if len(target) <= limits.TARGET_CHARS:
        return target
    return f"{target[: limits.TARGET_CHARS - 17]}~{fingerprint(target)[:16]}"


def segment(value: Json) -> str:
    """Part of a target. Escaped, so that two keys never share a target and none reads as a pattern."""
    text = value["base64"] if isinstance(value, dict) and "base64" in value else str(value)
    return "".join(quote(c, safe="") if c in "%/*" or not c.isprintable() else c for c in text)
