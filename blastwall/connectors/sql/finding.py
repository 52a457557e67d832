"""The read tool: the user's rows that match the given columns."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from blastwall.connectors.sql import mysql
from blastwall.connectors.sql.columns import Column
from blastwall.connectors.sql.kinds import Kind
from blastwall.connectors.sql.reflection import unused_name
from blastwall.connectors.sql.row_filter import conditions
from blastwall.connectors.sql.settings import FindSettings
from blastwall.connectors.sql.table import Conditions, Table
from blastwall.domain.values import JsonObject
from blastwall.infra.config_tables import Place, declare_parameters, tool_options
from blastwall.tools import Context, Refused, Toolkit

_MOST_PAGES = 1_000_000


def add_find(toolkit: Toolkit, place: Place, name: str, table: Table, settings: FindSettings) -> None:
    # Only readable columns: filtering by a hidden one would reveal it, letter by letter.
    readable = {name: table.columns[name] for name in table.readable}
    offered = {
        name: column for name, column in readable.items() if column.kind not in (Kind.JSON, Kind.BINARY)
    }
    names = offered if settings.columns is None else dict.fromkeys(settings.columns)
    filters = [(place / "columns").choose(name, offered) for name in names]
    page = unused_name("page", [column.argument for column in filters])

    def find(ctx: Context, /, **arguments: Any) -> list[JsonObject]:
        given = [(column, arguments.get(column.argument)) for column in filters]
        matches = [_match(table, column, value) for column, value in given if value not in (None, "")]
        where = [*conditions(table.read_filter, ctx), *matches]
        return _select(table, settings, where, arguments.get(page), page)

    paging = Field(ge=1, le=_MOST_PAGES, description=f"Only once told that over {settings.limit} rows match.")
    annotations = {column.argument: _annotation(column) for column in filters}
    declare_parameters(find, annotations | {page: Annotated[int | None, paging]})
    description = (
        f"Use to look up {table.record} records. Give no argument to list all. "
        f"Text matches any part, ignoring case. A page of {settings.limit} rows may be followed by more."
    )
    with place.registering():
        toolkit.read(name=name, **tool_options(settings, description))(find)


def _is_searched(column: Column) -> bool:
    untyped = column.kind is Kind.OTHER and column.dialect in ("sqlite", "postgresql", *mysql.DIALECTS)
    return (column.kind is Kind.TEXT or untyped) and not column.has_choices


def _annotation(column: Column) -> Any:
    return (str if _is_searched(column) else column.annotation) | None


def _match(table: Table, column: Column, value: Any) -> sa.ColumnElement[bool]:
    if _is_searched(column):
        return table.database.contains(column.sql, value)
    if column.dialect == "sqlite" and column.kind in (Kind.DATETIME, Kind.TIME):
        return sa.func.julianday(column.sql) == sa.func.julianday(
            str(value)
        )  # Programs spell them variously.
    return column.equals(column.spell_argument(value))


def _select(
    table: Table, settings: FindSettings, where: Conditions, page: int | None, page_argument: str
) -> list[JsonObject]:
    limit = settings.limit
    columns = [table.columns[name] for name in table.readable]
    query = sa.select(*(column.sql for column in columns)).select_from(table.sql).where(*where)
    for join in table.shown_joins:
        query = query.outerjoin(join.sql, join.on).add_columns(*(one.label(None) for one in join.selected))
    query = query.order_by(*_order(table)).limit(limit + 1).offset(((page or 1) - 1) * limit)
    with table.database.reading(settings.timeout) as connection:
        rows = connection.execute(query).all()
        if page is None and len(rows) > limit:
            # A cut list would be counted, or acted on, as if it were whole.
            total = connection.scalar(sa.select(sa.func.count()).select_from(table.sql).where(*where))
            raise Refused(
                f"{total} rows match, and one call returns at most {limit}. "
                f"Narrow the search, or ask for {page_argument} 1, 2 and so on."
            )
    return [_spell(table, columns, iter(row)) for row in rows[:limit]]


def _spell(table: Table, columns: Sequence[Column], values: Iterator[Any]) -> JsonObject:
    own = {column.name: column.spell(next(values)) for column in columns}
    return own | {join.name: join.spell([next(values) for _ in join.selected]) for join in table.shown_joins}


def _order(table: Table) -> Sequence[sa.Column[Any]]:
    """Pages need a fixed order, also in a view that has no key."""
    sortable = [name for name in table.readable if table.columns[name].kind not in (Kind.JSON, Kind.OTHER)]
    return [table.columns[name].sql for name in table.key or sortable]
