"""Inserts and updates that wait for the transaction's next query or its end, then go as one statement."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from sqlalchemy import BindParameter, Connection, Table, bindparam, select

from blastwall.infra.statements import Prepared

_Values = dict[str, Any]
_FEW_ROWS = 16  # More would make a statement too rare to be worth compiling.


class _Part(NamedTuple):
    table: Table
    columns: tuple[str, ...]
    inserted: int
    """How many rows; 0 for an update of one."""


class Writes:
    def __init__(self) -> None:
        self._inserts: dict[Table, list[_Values]] = {}
        self._updates: dict[tuple[Table, tuple[Any, ...]], _Values] = {}

    def __bool__(self) -> bool:
        return bool(self._inserts or self._updates)

    def insert(self, table: Table, rows: Sequence[_Values]) -> None:
        if rows:
            self._inserts.setdefault(table, []).extend(rows)

    def update(self, table: Table, row: _Values, changes: _Values) -> None:
        """One statement cannot touch a row twice, so the changes join whatever waits for that row."""
        key, new = _key_of(table, row), self._inserts.get(table, [])
        for position, values in enumerate(new):
            if _key_of(table, values) == key:
                new[position] = values | changes
                return
        self._updates.setdefault((table, key), {}).update(changes)

    def send(self, connection: Connection) -> None:
        inserts, updates, self._inserts, self._updates = self._inserts, self._updates, {}, {}
        edits = [
            (_Part(table, tuple(changes), 0), [*changes.values(), *key])
            for (table, key), changes in updates.items()
        ]
        if sum(map(len, inserts.values())) + len(edits) <= _FEW_ROWS:
            _send(connection, [*(_insertion(table, rows) for table, rows in inserts.items()), *edits])
            return
        for table, rows in inserts.items():
            connection.execute(table.insert(), rows)
        for edit in edits:
            _send(connection, [edit])


def _key_of(table: Table, row: _Values) -> tuple[Any, ...]:
    return tuple(row[column.name] for column in table.primary_key)


def _insertion(table: Table, rows: Sequence[_Values]) -> tuple[_Part, list[Any]]:
    columns = tuple(name for name in rows[0] if name in table.c)
    return _Part(table, columns, len(rows)), [row[name] for row in rows for name in columns]


def _send(connection: Connection, parts: Sequence[tuple[_Part, list[Any]]]) -> None:
    values = (value for _, of_part in parts for value in of_part)
    statement = _statement(tuple(part for part, _ in parts))
    statement.rows(connection, {f"v{number}": value for number, value in enumerate(values)})


@lru_cache(maxsize=1_000)
def _statement(parts: tuple[_Part, ...]) -> Prepared:
    numbers = count()

    def slots(table: Table, columns: Sequence[str]) -> Iterator[tuple[str, BindParameter[Any]]]:
        return ((name, bindparam(f"v{next(numbers)}", type_=table.c[name].type)) for name in columns)

    def statement_of(table: Table, columns: tuple[str, ...], inserted: int) -> Any:
        if inserted:
            return table.insert().values([dict(slots(table, columns)) for _ in range(inserted)])
        update = table.update().values(dict(slots(table, columns)))
        return update.where(
            *(table.c[name] == slot for name, slot in slots(table, table.primary_key.c.keys()))
        )

    return Prepared(select().add_cte(*(statement_of(*part).cte() for part in parts)))
