"""Statements that every step runs, compiled once and sent straight through psycopg.

A run makes dozens of them, and SQLAlchemy's work around each one took longer than PostgreSQL's.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import psycopg
from psycopg.types.json import Jsonb
from sqlalchemy import ClauseElement, Connection, Enum
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.dialects.postgresql.psycopg import dialect
from sqlalchemy.types import TypeEngine

_REQUIRED = object()
_DIALECT = dialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]
_Convert = Callable[[Any], Any]


class Prepared:
    """It knows text, numbers, times, arrays, JSONB and enums. Write `IN` over constants as `= ANY`."""

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement

    def rows(self, connection: Connection, parameters: Mapping[str, Any]) -> list[dict[str, Any]]:
        sql, binds, names, enums = self._compiled
        values = []
        for name, default, convert in binds:
            value = parameters[name] if default is _REQUIRED else default
            values.append(value if convert is None or value is None else convert(value))
        cursor = _cursor_of(connection).execute(sql, values)
        rows = [dict(zip(names, row, strict=True)) for row in cursor.fetchall()] if names else []
        for row in rows:
            for name, kind in enums:
                row[name] = row[name] and kind(row[name])
        return rows

    def value(self, connection: Connection, **parameters: Any) -> Any:
        """The first column of the first row, if there is one."""
        return next((next(iter(row.values())) for row in self.rows(connection, parameters)), None)

    @cached_property
    def _compiled(
        self,
    ) -> tuple[bytes, list[tuple[str, Any, _Convert | None]], list[str], list[tuple[str, Any]]]:
        compiled: Any = self._statement.compile(dialect=_DIALECT)
        binds = [compiled.binds[name] for name in compiled.positiontup]
        assert not any(bind.expanding for bind in binds)
        columns = dict(getattr(self._statement, "exported_columns", {}).items())
        return (
            str(compiled).encode(),
            [(bind.key, _REQUIRED if bind.required else bind.value, _converter(bind.type)) for bind in binds],
            list(columns),
            [
                (name, column.type.enum_class)
                for name, column in columns.items()
                if isinstance(column.type, Enum)
            ],
        )


def _converter(kind: TypeEngine[Any]) -> _Convert | None:
    """As text, since psycopg would send a member of an enum by its name."""
    return (
        Jsonb
        if isinstance(kind, JSONB)
        else _text
        if kind.__visit_name__ in ("enum", "text", "string")
        else None
    )


def _text(value: str) -> str:
    return f"{value}"


def _cursor_of(connection: Connection) -> psycopg.RawCursor[Any]:
    """One for the life of the connection, as a new one would look its adapters up again."""
    if (cursor := connection.info.get("cursor")) is None:
        driver: Any = connection.connection.driver_connection
        cursor = connection.info["cursor"] = psycopg.RawCursor(driver)
    assert isinstance(cursor, psycopg.RawCursor)
    return cursor
