"""What one reader can see, for the length of one request: collections, and the values of their fields."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Engine,
    FromClause,
    Row,
    Table,
    Text,
    and_,
    cast,
    exists,
    func,
    literal,
    literal_column,
    select,
)
from sqlalchemy.dialects.postgresql import aggregate_order_by

from blastwall.documents.fields import FieldSpec
from blastwall.documents.queries import NAME
from blastwall.documents.query.vocabulary import Vocabulary
from blastwall.documents.readers import may_read
from blastwall.documents.store.restricted import secret_fields
from blastwall.documents.tables import collections, documents, file_rows, file_tables
from blastwall.domain.readers import Reader
from blastwall.domain.values import shorten

LONG_VALUE = 300
"""Longer text is prose: `contains` finds it, but it is not linked."""
_CACHED_VALUES = 1_000_000
_CACHED_FIELDS = 5_000
# PostgreSQL has no statistics on fields or rights, so it takes 100,000 rows for a few. It would then join
# them in a nested loop, in quadratic time.
_SETTINGS = {"enable_nestloop": "off", "jit": "off", "work_mem": "64MB", "statement_timeout": "25s"}

_Version = tuple[int, int]
"""Of the rows that a reader sees: their number, and a sum of hashes that any write to one of them changes."""
_NAME_CHARS = 200

_lock = threading.Lock()
_caches: WeakKeyDictionary[Engine, OrderedDict[tuple[str, str, _Version], Vocabulary]] = WeakKeyDictionary()


def text_of(table: FromClause, field: str) -> ColumnElement[Any]:
    return table.c.name if field == NAME else table.c.fields.op("->>", return_type=Text)(cast(field, Text))


class Holdings:
    def __init__(self, connection: Connection, reader: Reader, *, with_tables: bool) -> None:
        self.connection = connection
        self._reader = reader
        self._versions: dict[str, _Version] = {}
        visible = select(documents.c.id).where(documents.c.collection == collections.c.name, may_read(reader))
        rows = connection.execute(
            select(collections.c.name, collections.c.fields)
            .where(visible.limit(1).scalar_subquery().is_not(None))
            .order_by(collections.c.name)
        ).all()
        secret = secret_fields(reader, [name for name, _ in rows], connection)
        self.schemas: dict[str, dict[str, FieldSpec]] = {
            name: {field: _spec(spec) for field, spec in fields.items() if (name, field) not in secret}
            for name, fields in rows
        }
        """The fields of each collection in which the reader may read something, and of each of `tables`."""
        self.tables = _tables(connection, reader) if with_tables else {}
        """The tables within the files that the reader may read, by the names that they are queried under."""
        for name, table in self.tables.items():
            self.schemas[name] = {field: FieldSpec(type=kind) for field, kind in table.columns}

    @classmethod
    @contextmanager
    def open(
        cls, connection: Connection, reader: Reader, *, with_tables: bool = True
    ) -> Iterator["Holdings"]:
        """The caller's transaction gets its own settings back afterwards."""
        savepoint = connection.begin_nested()
        try:
            connection.execute(select(*(func.set_config(*setting, True) for setting in _SETTINGS.items())))
            yield cls(connection, reader, with_tables=with_tables)
        finally:
            if not connection.invalidated:
                savepoint.rollback()

    def source(self, collection: str) -> Table:
        """Where its records are. Either has their `id`, `name` and `fields`."""
        return file_rows if collection in self.tables else documents

    def readable(self, collection: str, table: FromClause | None = None) -> ColumnElement[bool]:
        table = self.source(collection) if table is None else table
        if collection in self.tables:
            return table.c.table == literal(self.tables[collection].id, BigInteger)
        return and_(table.c.collection == collection, may_read(self._reader, table))

    def holds(self, collection: str, *conditions: ColumnElement[bool]) -> bool:
        return bool(self.connection.scalar(select(exists().where(self.readable(collection), *conditions))))

    def count(self, collection: str) -> int:
        return self._version(collection)[0]

    def vocabulary(self, collection: str, field: str) -> Vocabulary:
        """Cached by the very rows that the reader sees now, so a revoked right holds at once."""
        key = (collection, field, self._version(collection))
        with _lock:
            cache = _caches.setdefault(self.connection.engine, OrderedDict())
            if key in cache:
                cache.move_to_end(key)
                return cache[key]
        version, vocabulary = self._load(collection, field)
        with _lock:
            cache[collection, field, version] = vocabulary
            size = sum(len(each.values) for each in cache.values())
            while len(cache) > _CACHED_FIELDS or (size > _CACHED_VALUES and len(cache) > 1):
                size -= len(cache.popitem(last=False)[1].values)
        return vocabulary

    def _row_hash(self, collection: str) -> ColumnElement[Any]:
        table = self.source(collection)
        return func.hashint8extended(
            table.c.id, cast(cast(literal_column(f"{table.name}.xmin"), Text), BigInteger)
        )

    def _version(self, collection: str) -> _Version:
        if collection not in self._versions:
            statement = select(func.count(), func.sum(self._row_hash(collection))).where(
                self.readable(collection)
            )
            count, hashes = self.connection.execute(statement).one()
            self._versions[collection] = (count, int(hashes or 0))
        return self._versions[collection]

    def _load(self, collection: str, field: str) -> tuple[_Version, Vocabulary]:
        # The version comes from the same statement as the values, so a write cannot fall between them.
        value = func.left(text_of(self.source(collection), field), LONG_VALUE + 1).label("value")
        groups = (
            select(value, func.count().label("records"), func.sum(self._row_hash(collection)).label("hashes"))
            .where(self.readable(collection))
            .group_by(value)
            .subquery()
        ).c
        short = func.length(groups.value) <= LONG_VALUE
        commonest_first = aggregate_order_by(groups.value, groups.records.desc(), groups.value)
        count, hashes, values, has_long = self.connection.execute(
            select(
                func.sum(groups.records),
                func.sum(groups.hashes),
                func.json_agg(commonest_first).filter(short),
                func.bool_or(~short),
            )
        ).one()
        return (int(count or 0), int(hashes or 0)), Vocabulary(values or [], has_long=bool(has_long))


def _tables(connection: Connection, reader: Reader) -> dict[str, Row[Any]]:
    """A file's name has a dot, which no collection's has."""
    found = select(file_tables, *documents.c["name", "collection", "thread"]).join(documents)
    named: dict[str, list[Row[Any]]] = {}
    for row in connection.execute(found.where(may_read(reader)).order_by(file_tables.c.id)):
        parts = (row.name[-_NAME_CHARS:], shorten(row.place, _NAME_CHARS))
        named.setdefault(", ".join(filter(None, parts)), []).append(row)
    tables = {}
    for name, rows in named.items():
        for row in rows:
            own = f"{name} ({'attached' if row.thread else row.collection})" if len(rows) > 1 else name
            tables[f"{own} {row.id}" if own in tables else own] = row
    return tables


def _spec(stored: dict[str, Any]) -> FieldSpec:
    return FieldSpec.model_validate({key: stored[key] for key in FieldSpec.model_fields if key in stored})
