"""Running a query: its measure, its groups and its records."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    Numeric,
    Text,
    case,
    cast,
    func,
    literal_column,
    select,
)

from blastwall.documents.fields import TEXTS, FieldType
from blastwall.documents.queries import Group, Query, QueryResult, Record
from blastwall.documents.query.conditions import compare_numbers
from blastwall.documents.query.findings import Findings
from blastwall.documents.query.holdings import Holdings, text_of
from blastwall.documents.query.paths import Path
from blastwall.documents.query.records import load_records, plain
from blastwall.documents.query.request import Request, resolve
from blastwall.documents.query.scope import Scope
from blastwall.documents.spelling import words_of
from blastwall.documents.tables import file_rows
from blastwall.domain.readers import Reader
from blastwall.domain.values import Json

_AGGREGATES: dict[str, Any] = {"sum": func.sum, "average": func.avg, "min": func.min, "max": func.max}
_NO_MONEY = frozenset(["quantity", "qty", "count", "units", "hours", "days", "usd", "eur", "gbp"])


@dataclass(frozen=True)
class _Outcome:
    value: Json
    total: int
    items: list[Record]
    length: int | None = None
    groups: list[Group] = field(default_factory=list)


def run_query(connection: Connection, reader: Reader, query: Query) -> QueryResult:
    findings = Findings()
    with Holdings.open(connection, reader) as holdings:
        request = resolve(holdings.schemas, query, findings)
        scope = Scope(holdings, request.collection, findings)
        scope.require(request.where, counted=request.outputs)
        scope.exclude(request.without)
        if scope.unmatched:
            outcome = _Outcome(None, 0, [])
        elif request.group_by:
            outcome = _grouped(scope, request, request.group_by)
        else:
            outcome = _ungrouped(scope, request)
        if (table := holdings.tables.get(request.collection)) and not scope.unmatched:
            is_one_cell = query.measure == "list" and outcome.total == 1 and not query.top
            findings.remarks += [] if is_one_cell else table.cautions
    if outcome.length is not None and outcome.length > query.limit:
        findings.remarks.append(f"Only the first {query.limit:,} of {outcome.length:,} are shown.")
    return QueryResult(
        collection=request.collection,
        notes=findings.notes(),
        linked=findings.linked,
        unmatched=findings.unmatched,
        gaps=findings.gaps,
        **vars(outcome),
    )


def _ungrouped(scope: Scope, request: Request) -> _Outcome:
    query, path = request.query, request.field
    order = _order(scope, request)
    if query.measure == "list" and path is None:
        total, _ = scope.measure()
        items = load_records(scope, request.used, order, query.limit)
        return _Outcome([item.document for item in items], total, items, total)
    aggregate = _aggregate(scope, request)
    total, (measured,) = scope.measure(aggregate)
    if path and query.measure == "list":
        values = _distinct(scope, request, path)
        items = load_records(scope, request.used, order, query.limit)
        return _Outcome(values if values or not total else None, total, items, measured)
    if path and query.measure in ("min", "max"):
        scope.narrow(scope.column(path) == measured, path)
    value = 0 if query.measure == "sum" and not total else _exact(scope, request, measured)
    return _Outcome(value, total, load_records(scope, request.used, order, query.limit))


def _order(scope: Scope, request: Request) -> list[Any]:
    """Also keeps the top records, if the query asks for them."""
    query, path = request.query, request.order_by
    if path is None:
        return []
    column = _comparable(path, scope.need(path))
    descending = _descending(request)
    order = (column.desc() if descending else column.asc()).nulls_last()
    if query.top:
        first = scope.select(column.label("value")).order_by(order).limit(query.top).subquery().c.value
        last = scope.holdings.connection.scalar(select(func.min(first) if descending else func.max(first)))
        within = column.is_not(None) if last is None else column >= last if descending else column <= last
        scope.narrow(within, path)
    return [order]


def _distinct(scope: Scope, request: Request, path: Path) -> list[Json]:
    column = scope.need(path)
    label = _label(scope, path)
    ordered_by = request.order_by or path
    rank = _comparable(ordered_by, scope.label(ordered_by))
    order = func.max(rank).desc() if _descending(request) else func.min(rank).asc()
    statement = scope.select(label).where(column.is_not(None)).group_by(_comparable(path, column))
    rows = scope.holdings.connection.scalars(
        statement.order_by(order.nulls_last(), label).limit(request.query.limit)
    )
    return [_shown(path, value) for value in rows]


def _grouped(scope: Scope, request: Request, path: Path) -> _Outcome:
    query = request.query
    key, label = _comparable(path, scope.need(path)), _label(scope, path)
    measured = _aggregate(scope, request)
    total, _ = scope.measure()
    # With no order given, a series over time is in the order of time.
    by_key = request.order_by or (path.type is FieldType.DATE and not (query.top or query.order))
    rank = key if by_key else measured
    descending = _descending(request) if by_key else query.order != "asc"
    statement = scope.select(
        key.label("key"),
        label.label("label"),
        measured.label("value"),
        func.count().label("records"),
        func.rank().over(order_by=(rank.desc() if descending else rank.asc()).nulls_last()).label("rank"),
    )
    statement = statement.where(key.is_not(None)).group_by(key)
    if query.having:
        bound = query.having.value
        bounds = bound if isinstance(bound, list) else [bound]
        statement = statement.having(compare_numbers("having", measured, query.having.op, bounds))
    ranked = statement.subquery().c
    kept = select(ranked.key, ranked.label, ranked.value, ranked.records, func.count().over().label("length"))
    if query.top:
        kept = kept.where(ranked.rank <= query.top, ranked.value.is_not(None))
    rows = scope.holdings.connection.execute(
        kept.order_by(ranked.rank, ranked.label).limit(query.limit)
    ).all()
    groups = [
        Group(key=_shown(path, row.label), value=_exact(scope, request, row.value), records=row.records)
        for row in rows
    ]
    scope.narrow(key.in_([row.key for row in rows]), path)
    items = load_records(scope, request.used, [], query.limit)
    value = [group.key for group in groups] if query.top or query.having else _by_key(groups, rows)
    return _Outcome(value, total, items, rows[0].length if rows else 0, groups)


def _by_key(groups: list[Group], rows: Any) -> dict[str, Json]:
    values: dict[str, Json] = {}
    for group, row in zip(groups, rows, strict=True):
        name = str(group.key).lower() if isinstance(group.key, bool) else str(group.key)
        values[f"{name} ({row.key})" if name in values else name] = group.value  # Two may share a name.
    return values


def _aggregate(scope: Scope, request: Request) -> Any:
    path = request.field
    if path is None:
        return func.count()
    column, measure = scope.need(path), request.query.measure
    if measure in _AGGREGATES and path.type is FieldType.NUMBER:
        _check_units(scope, request, path)
    if measure in ("sum", "average") and _has_merged_cells(scope, path):
        return _each_cell_once(scope, path, average=measure == "average")
    if aggregate := _AGGREGATES.get(measure):
        return aggregate(column)
    return func.count(_comparable(path, column).distinct())


def _check_units(scope: Scope, request: Request, path: Path) -> None:
    """Amounts may have their currency in a column of its own."""
    grouped = request.group_by.field if request.group_by else None
    for name in scope.holdings.schemas[scope.collection]:
        if "currency" in words_of(name) and name != grouped and _NO_MONEY.isdisjoint(words_of(str(path))):
            count = func.count(func.lower(text_of(scope.table, name)).distinct())
            if scope.holdings.connection.scalar(scope.select(count)) > 1:
                said = f"These records differ in {name}, and their amounts were not converted."
                scope.findings.remarks.append(f"{said} Ask for each {name} apart.")


def _has_merged_cells(scope: Scope, path: Path) -> bool:
    holdings, name = scope.holdings, scope.collection
    return name in holdings.tables and holdings.holds(name, file_rows.c.merged.has_key(path.field))


def _each_cell_once(scope: Scope, path: Path, *, average: bool) -> Any:
    """Each value is moved by a multiple of its cell's key, so DISTINCT drops only the repeats of one cell."""
    scope.findings.remarks.append(f"A {path} in a merged cell counts once, however many rows it covers.")
    column, rows = scope.column(path), scope.table.c
    first = cast(rows.merged.op("->>", return_type=Text)(cast(path.field, Text)), Numeric)
    key = case((column.is_not(None), func.coalesce(-first, rows.id) * literal_column("1e310")))
    parts = (func.sum((key + column).distinct()), func.sum(key.distinct()), func.count(key.distinct()))
    moved, keys, cells = (part.filter(scope.matches()) for part in parts)
    return (moved - keys) / func.nullif(cells, 0) if average else moved - keys


def _descending(request: Request) -> bool:
    return request.query.order == "desc" or (request.query.order is None and bool(request.query.top))


def _comparable(path: Path, column: ColumnElement[Any]) -> ColumnElement[Any]:
    """Text without its case, and a flag as a number, which has a min and a max."""
    if path.type is FieldType.FLAG:
        return column.cast(Integer)
    return func.lower(column) if path.type in TEXTS else column


def _label(scope: Scope, path: Path) -> ColumnElement[Any]:
    column = scope.label(path)
    return func.bool_or(column) if path.type is FieldType.FLAG else func.min(column)


def _shown(path: Path, value: Any) -> Json:
    return int(value) if path.part == "year" else plain(value)


def _exact(scope: Scope, request: Request, measured: Any) -> Json:
    value = plain(measured)
    if request.query.measure == "sum" and isinstance(value, float) and Decimal(repr(value)) != measured:
        scope.findings.remarks.append(f"The sum has more digits than a JSON number keeps: {measured:f}.")
    return value
