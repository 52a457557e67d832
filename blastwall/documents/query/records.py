"""Matching records, each with words that can be cited."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from sqlalchemy import BigInteger, Integer, Row, column, func, select, values

from blastwall.documents import field_sources
from blastwall.documents.field_sources import QUOTE_CHARS, Span
from blastwall.documents.queries import NAME, Record
from blastwall.documents.query.paths import Path
from blastwall.documents.query.scope import Scope
from blastwall.documents.spelling import words_of
from blastwall.documents.table_text import SEPARATOR
from blastwall.documents.tables import documents, file_rows
from blastwall.domain.values import Json, shorten

_MOST_EXPLAINED = 100
_VALUE_CHARS = 300
_MOST_FIELDS = 40
_ROW_CHARS = 1_200


def plain(value: Any) -> Json:
    """A whole number as an int, so that no digit of it is lost."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value


def load_records(scope: Scope, used: Sequence[Path], order: Sequence[Any], limit: int) -> list[Record]:
    """The first matching records. The quote is for the first field in `used` that the text bears out."""
    linked = {
        str(path): scope.column(path)
        for path in used
        if path.steps and (path.turn is None or (path.field is None and path.turn == len(path.steps) - 1))
    }
    connection, table = scope.holdings.connection, scope.table.c
    first = scope.select(table.id, *linked.values()).order_by(*order, table.id).limit(limit)
    shown = {row[0]: dict(zip(linked, map(plain, row[1:]), strict=True)) for row in connection.execute(first)}
    if scope.collection in scope.holdings.tables:
        return _rows_within(scope, list(shown), [path.field or NAME for path in used])
    details = select(*documents.c[(*field_sources.COLUMNS, "evidence", "hash")])
    readable = scope.holdings.readable(scope.collection)
    rows = {row.id: row for row in connection.execute(details.where(documents.c.id.in_(shown), readable))}
    own = list(
        dict.fromkeys(path.steps[0].source_field if path.steps else path.field or NAME for path in used)
    )
    spans = {row.id: span for row in rows.values() if (span := _span(row, own))}
    listed = [rows[id_] for id_ in shown if id_ in rows]
    behind = [
        (row.id, span)
        for row in listed[:_MOST_EXPLAINED]
        for field in field_sources.derived_in(row)
        for span in field_sources.spans_of(row, field)
    ]
    texts = _cut(scope, {*spans.items(), *behind})
    records = []
    for at, row in enumerate(listed):
        span, cut = spans.get(row.id), texts.get(row.id, {})
        record = _record(scope.collection, row, own, shown[row.id], cut.get(span) if span else None, span)
        derived = [
            field_sources.source_of(row, field, cut if at < _MOST_EXPLAINED else {}).model_copy(
                update={"is_used": field in own}
            )
            for field in field_sources.derived_in(row)
        ]
        records.append(record.model_copy(update={"derived": derived}) if derived else record)
    return records


def _rows_within(scope: Scope, ids: Sequence[int], used: Sequence[str]) -> list[Record]:
    """Of a table in a file. Each points to its line in the file's text."""
    table = scope.holdings.tables[scope.collection]
    rows = scope.holdings.connection.execute(select(file_rows).where(file_rows.c.id.in_(ids)))
    records = {
        row.id: _record(table.collection, row, used, {}, _under_head(table.head, row, used), None).model_copy(
            update={
                "id": f"{table.document}:{row.start}-{row.start + len(row.text)}",
                "file": table.name,
                "section": table.place or None,
            }
        )
        for row in rows
    }
    return [records[id_] for id_ in ids if id_ in records]


def _under_head(head: str, row: Row[Any], used: Sequence[str]) -> str:
    """Of a wide table, only the columns that name the row or that the query used."""
    if len(head) + len(row.text) <= _ROW_CHARS:
        return f"{head}{row.text}"
    *title, header = head.rstrip("\n").split("\n")
    pairs = zip(header.split(SEPARATOR), row.text.split(SEPARATOR), strict=False)
    kept = [pair for at, pair in enumerate(pairs) if at < 2 or pair[0] in used or pair[1] == row.name]
    lines = (
        SEPARATOR.join(shorten(cell, _VALUE_CHARS) for cell in cells) for cells in zip(*kept, strict=True)
    )
    return "\n".join([*title, *lines])


def _span(row: Row[Any], fields: Sequence[str]) -> tuple[int, int] | None:
    if row.hash is None:  # A table's row has no words but its values, and those are quoted together.
        return None
    for field in fields:
        evidence = row.evidence.get(field) or row.evidence.get("_".join(words_of(field))) or [None]
        if span := row.spans.get(field) or evidence[0]:
            return span[0], min(span[1], span[0] + QUOTE_CHARS)
    return None


def _cut(scope: Scope, spans: set[tuple[int, Span]]) -> dict[int, dict[Span, str]]:
    """By document. In the database, since a document's text may be megabytes."""
    if not spans:
        return {}
    wanted = values(column("id", BigInteger), column("start", Integer), column("end", Integer), name="wanted")
    wanted = wanted.data([(id_, start, end) for id_, (start, end) in spans])
    size = func.greatest(wanted.c.end - wanted.c.start, 0)
    quote = select(func.substr(documents.c.text, wanted.c.start + 1, size)).where(
        documents.c.id == wanted.c.id, scope.holdings.readable(scope.collection)
    )
    texts: dict[int, dict[Span, str]] = {}
    for id_, start, end, text in scope.holdings.connection.execute(select(wanted, quote.scalar_subquery())):
        if text:
            texts.setdefault(id_, {})[start, end] = text
    return texts


def _record(
    collection: str,
    row: Row[Any],
    used: Sequence[str],
    linked: dict[str, Json],
    quote: str | None,
    span: tuple[int, int] | None,
) -> Record:
    names = [name for name in dict.fromkeys([*used, *row.fields]) if name in row.fields][:_MOST_FIELDS]
    fields = {name: row.fields[name] for name in names} | linked
    fields = {
        name: shorten(value, _VALUE_CHARS) if isinstance(value, str) else value
        for name, value in fields.items()
        if value is not None
    }
    place = {}
    if quote and span:
        place = field_sources.place_of(row, span[0])
    elif not quote:
        cells = [f"{name}: {_spelt(fields[name])}" for name in names if name in fields]
        quote = "; ".join(cells)[:QUOTE_CHARS] or row.name
    return Record(
        id=str(row.id), collection=collection, document=row.name, fields=fields, quote=quote, **place
    )


def _spelt(value: Json) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
