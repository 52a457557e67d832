"""Reading a table's shape from the database at start-up, and checking the config against it."""

import keyword
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import DOMAIN

from blastwall.connectors.sql import mysql
from blastwall.connectors.sql.columns import Column, transport_type
from blastwall.connectors.sql.database import START_SECONDS, Database
from blastwall.connectors.sql.joins import Join
from blastwall.connectors.sql.kinds import Kind, annotation_of, kind_of
from blastwall.connectors.sql.row_filter import Filter
from blastwall.connectors.sql.settings import FILTERS, JoinSettings, TableSettings, Test
from blastwall.connectors.sql.table import Table
from blastwall.domain.validation import suggest
from blastwall.infra.config_tables import CONTEXT, Place
from blastwall.tools import Refused, RetryLater


def reflect(place: Place, database: Database, name: str, settings: TableSettings) -> Table:
    try:
        with database.reading(START_SECONDS) as connection, warnings.catch_warnings():
            warnings.simplefilter("ignore", sa.exc.SAWarning)  # A type that it does not know travels as text.
            sql = _load(place, connection, settings.name or name, settings.database_schema)
            unfit = mysql.unfit_for_writes(connection, sql) if database.dialect in mysql.DIALECTS else None
            columns = _columns(sql, database.dialect)
            joins = {
                called: _join(place / "joins" / called, connection, called, declared, columns)
                for called, declared in settings.joins.items()
            }
    except (Refused, RetryLater) as error:
        raise place.error(error.message) from None
    _check_names(place, settings, columns)
    # Before `choices` narrow the columns, since a filter may name a value that the agent cannot set.
    filters = {key: _filters(place / key, getattr(settings, key), columns, joins) for key in FILTERS}
    for column, choices in settings.choices.items():
        columns[column] = _with_choices(place / "choices" / column, columns[column], choices)
    key = settings.key or [column.name for column in sql.primary_key]
    readable = [name for name in columns if name in key or name in (settings.readable or columns)]
    _check_writable(place / "writable", settings, columns, readable)
    write_filter = [one for key in FILTERS for one in filters[key]]
    fill = _filters(place / "fill", settings.fill, columns, {})
    return Table(
        database=database,
        sql=sql,
        record=settings.record or name,
        columns=columns,
        key=key,
        readable=readable,
        writable=settings.writable,
        volatile=settings.volatile,
        joins=list(joins.values()),
        read_filter=[*filters["where"], *filters["rows"]],
        write_filter=write_filter,
        # Whose rows a person may undo is for the policy to say, or only the writer ever could.
        undo_filter=[
            one
            for one in write_filter
            if not (one.source and (one.names_the_person or settings.undo_any_row))
        ],
        fill=[one for one in (*write_filter, *fill) if one.can_fill],
        unfit_for_writes=unfit,
    )


def unused_name(name: str, taken: Collection[str]) -> str:
    while name in taken or name == CONTEXT or keyword.iskeyword(name):
        name += "_"
    return name


def _load(place: Place, connection: sa.Connection, name: str, schema: str | None) -> sa.Table:
    inspector = sa.inspect(connection)
    if not inspector.has_table(name, schema):
        known = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
        raise place.error(f"the database has no table {name!r}{suggest(name, known)}")
    metadata = sa.MetaData()

    @sa.event.listens_for(metadata, "column_reflect")
    def retype(_inspector: object, _table: object, column: dict[str, Any]) -> None:
        declared = column["type"]
        while isinstance(declared, DOMAIN):
            declared = declared.data_type
        counts = column.get("autoincrement") is True or "identity" in column
        column["info"] = {"declared": declared, "counts": counts}
        column["type"] = transport_type(kind_of(declared), declared, connection.dialect.name)
        if column["type"] is not declared:
            # SQLAlchemy allows these only for its own integer types. The database counts regardless.
            column["autoincrement"] = False
            column.pop("identity", None)

    table = sa.Table(name, metadata, schema=schema, autoload_with=connection, resolve_fks=False)
    for column in table.columns:
        if _has_default(column, connection.dialect.name) and column.server_default is None:
            column.server_default = sa.FetchedValue()
    return table


def _join(
    place: Place, connection: sa.Connection, name: str, settings: JoinSettings, own: Mapping[str, Column]
) -> Join:
    taken = [*own, *(column.argument for column in own.values())]
    if not name.isidentifier() or unused_name(name, taken) != name:
        raise place.error("a join needs a name of letters, digits and _ that no column of the table has")
    table = _load(place / "table", connection, settings.table, settings.database_schema)
    alias = table.alias()
    columns = {
        called: replace(column, sql=alias.c[called])
        for called, column in _columns(table, connection.dialect.name).items()
    }
    key = settings.key or [column.name for column in table.primary_key]
    if len(key) != len(settings.by):
        has = f"the key of {settings.table} is ({', '.join(key)})" if key else "there is no primary key"
        raise place.error(f"`by` needs one column for each of `key`, and {has}")
    return Join(
        name=name,
        sql=alias,
        columns=columns,
        by=[(place / "by").choose(column, own) for column in settings.by],
        key=[(place / "key").choose(column, columns) for column in key],
        shown=[(place / "columns").choose(column, columns) for column in dict.fromkeys(settings.columns)],
    )


def _filters(
    place: Place, tests: Mapping[str, str | Test], own: Mapping[str, Column], joins: Mapping[str, Join]
) -> list[Filter]:
    known = {name: Filter(column) for name, column in own.items()}
    for join in joins.values():
        known |= {f"{join.name}.{name}": Filter(column, join) for name, column in join.columns.items()}
    filters = []
    for name, test in tests.items():
        if name not in known:
            raise place.error(f"the table has no column {name!r}{suggest(name, known)}")
        if isinstance(test, str):
            filters.append(replace(known[name], source=test))
            continue
        try:
            values = [None if value is None else known[name].column.accept(value) for value in test.values]
        except (ValueError, Refused):
            raise (place / name).error("the column cannot hold such a value") from None
        filters.append(replace(known[name], constants=values, negated=test.negated))
    return filters


def _has_default(column: sa.Column[Any], dialect: str) -> bool:
    if dialect == "sqlite" and column.primary_key and len(column.table.primary_key) == 1:
        return (
            isinstance(column.info["declared"], sa.INTEGER) or column.server_default is not None
        )  # A rowid.
    return column.server_default is not None or column.info["counts"]


def _columns(sql: sa.Table, dialect: str) -> dict[str, Column]:
    arguments = _argument_names([column.name for column in sql.columns])
    columns = {}
    for column in sql.columns:
        declared = column.info["declared"]
        kind = kind_of(declared)
        columns[str(column.name)] = Column(
            sql=column,
            declared=declared,
            kind=kind,
            dialect=dialect,
            argument=arguments[column.name],
            annotation=annotation_of(kind, declared, dialect),
            has_choices=kind is Kind.ENUM,
            has_default=column.server_default is not None,
        )
    return columns


def _argument_names(names: Iterable[str]) -> dict[str, str]:
    """Identifiers, since model servers and policy conditions take no others. Plain names keep theirs."""
    arguments: dict[str, str] = {}
    for name in sorted(names, key=lambda name: not name.isidentifier() or unused_name(name, ()) != name):
        word = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", name))
        word = word if word.isidentifier() else f"column_{word.encode('ascii', 'ignore').decode()}"
        arguments[name] = unused_name(word, arguments.values())
    return arguments


def _check_names(place: Place, settings: TableSettings, columns: Mapping[str, Column]) -> None:
    for setting in ("key", "readable", "writable", "volatile", "choices"):
        for name in getattr(settings, setting) or ():
            if name not in columns:
                raise (place / setting).error(f"the table has no column {name!r}{suggest(name, columns)}")
    tied = [*settings.rows, *settings.write_rows, *settings.fill]
    if twice := [name for name in tied if tied.count(name) > 1]:
        raise place.error(f"the column {twice[0]!r} may be in only one of rows, write_rows and fill")


def _check_writable(
    place: Place, settings: TableSettings, columns: Mapping[str, Column], readable: Collection[str]
) -> None:
    for name in settings.writable:
        if name not in readable:
            raise place.error(f"{name!r} must be readable too, since a preview shows its old value")
        if name in settings.volatile:
            raise place.error(f"{name!r} is volatile, so an undo could not tell if someone had edited it")
        if columns[name].generated:
            raise place.error(f"{name!r} is computed by the database")


def _with_choices(place: Place, column: Column, choices: list[str | int]) -> Column:
    if column.kind not in (Kind.TEXT, Kind.ENUM, Kind.INTEGER, Kind.OTHER):
        raise place.error("only text and integer columns can have choices")
    try:
        accepted = tuple(column.accept(choice) for choice in choices)
    except ValueError:
        raise place.error("the column cannot hold all of these") from None
    return replace(column, annotation=Literal[accepted], has_choices=True)
