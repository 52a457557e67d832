"""Settling rows: each gives its fields to the file that it names, or else is a record of its own."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Row, bindparam, insert, select, update

from blastwall.documents.results import IngestProblem
from blastwall.documents.store.chunking import cut
from blastwall.documents.store.editing import Edit
from blastwall.documents.store.evidence import find_evidence
from blastwall.documents.store.pairing import Candidate, File, pair
from blastwall.documents.store.rows import record_text
from blastwall.documents.store.sql import among, batches
from blastwall.documents.store.versions import keep_records
from blastwall.documents.tables import documents, sheet_rows, sheets
from blastwall.domain.values import JsonObject

_POINT = (
    update(sheet_rows)
    .where(sheet_rows.c.id == bindparam("row"))
    .values(document=bindparam("target"), removed=False)
)


def settle(
    edit: Edit, *, keys: Iterable[str] = (), sheet: int | None = None, stale: Iterable[int] = ()
) -> list[IngestProblem]:
    """Call after the rows of `sheet`, or the files or rows with these `keys`, came, went or changed readers.

    `stale` are files whose fields must be put together anew even if they keep their rows.
    """
    rows, files = _neighbourhood(edit, set(keys), sheet)
    pairing = pair(
        [Candidate(row.id, row.sheet, row.name, row.file_names, row.readers) for row in rows], files
    )
    moved = [row for row in rows if pairing.files.get(row.id) != (row.document if row.on_file else None)]
    if moved:
        keep_records(edit.connection, (row.id for row in moved))
        edit.drop_documents([row.document for row in moved if row.document and not row.on_file])
        edit.connection.execute(
            _POINT, [{"row": row.id, "target": pairing.files.get(row.id)} for row in moved]
        )
    homeless = (row for row in rows if row.on_file or not (row.document or row.removed))
    _make_records(edit, [row.id for row in homeless if row.id not in pairing.files])
    left = {row.document for row in moved if row.on_file}
    _merge_fields(edit, {*stale, *left, *(pairing.files[row.id] for row in moved if row.id in pairing.files)})
    return [
        IngestProblem(message=f"the row {row.name!r} is a record of its own: {pairing.refusals[row.id]}")
        for row in rows
        if row.id in pairing.refusals and sheet in (None, row.sheet)
    ]


def _neighbourhood(edit: Edit, keys: set[str], sheet: int | None) -> tuple[list[Row[Any]], list[File]]:
    """The rows and files that may bear on one another, from the given ones outwards."""
    rows: dict[int, Row[Any]] = {}
    files: dict[int, File] = {}
    asked: set[str] = set()
    found = _rows(edit, sheet_rows.c.sheet == sheet) if sheet else []
    while True:
        for batch in batches(sorted(keys - asked), 50):
            found += _rows(edit, sheet_rows.c["keys"].overlap(batch))
        asked |= keys
        fresh = {row.id: row for row in found if row.id not in rows}
        rows |= fresh
        named = _files(edit, {key for row in fresh.values() for key in row.row_keys})
        keys, found = {key for file in named if file.id not in files for key in file.keys}, []
        files |= {file.id: file for file in named}
        if not keys - asked:
            return list(rows.values()), list(files.values())


def _rows(edit: Edit, condition: ColumnElement[bool]) -> list[Row[Any]]:
    query = select(
        *sheet_rows.c["id", "sheet", "name", "file_names"],
        sheets.c.readers,
        *sheet_rows.c["document", "removed"],
        sheet_rows.c["keys"].label("row_keys"),
        documents.c.hash.is_not(None).label("on_file"),
    ).select_from(sheet_rows.join(sheets).outerjoin(documents, documents.c.id == sheet_rows.c.document))
    return list(edit.connection.execute(query.where(sheets.c.collection == edit.collection, condition)))


def _files(edit: Edit, keys: set[str]) -> list[File]:
    query = select(*documents.c["id", "name", "keys", "readers"]).where(
        documents.c.collection == edit.collection, documents.c.hash.is_not(None)
    )
    if len(keys) <= 200:  # An overlap compares every key with every other, so many are looked up here.
        query = query.where(documents.c["keys"].overlap(sorted(keys)))
    found = edit.connection.execute(query) if keys else ()
    return [File(*row) for row in found if not keys.isdisjoint(row[2])]


def _make_records(edit: Edit, row_ids: Sequence[int]) -> None:
    sources: dict[int, Row[Any]] = {}
    for batch in batches(sorted(row_ids)):
        query = select(*sheet_rows.c["id", "sheet", "name", "cells", "raw"]).where(
            among(sheet_rows.c.id, batch)
        )
        rows = edit.connection.execute(query.order_by(sheet_rows.c.id)).all()
        for sheet in {row.sheet for row in rows} - sources.keys():
            sources[sheet] = edit.connection.execute(select(sheets).where(sheets.c.id == sheet)).one()
        records = [_record(row, sources[row.sheet]) for row in rows]
        made = insert(documents).returning(documents.c.id, sort_by_parameter_order=True)
        ids = edit.connection.scalars(made, records).all()
        edit.connection.execute(_POINT, [{"row": row.id, "target": ids[at]} for at, row in enumerate(rows)])
        edit.add_chunks(
            [
                (ids[at], chunk)
                for at, record in enumerate(records)
                for chunk in cut(record["text"], record["name"])
            ]
        )


def _record(row: Row[Any], sheet: Row[Any]) -> JsonObject:
    text, spans = record_text(row.cells, row.raw, (column["name"] for column in sheet.profile))
    access = {"readers": sheet.readers, "thread": sheet.thread, "expires_at": sheet.expires_at}
    content = {"text": text, "fields": row.cells["values"], "spans": spans, "raw": row.raw}
    return {"collection": sheet.collection, "name": row.name} | access | content


def _merge_fields(edit: Edit, file_ids: Collection[int]) -> None:
    """A row's value stands above the extracted one, and among tables that of the last name."""
    for batch in batches(sorted(file_ids)):
        described = defaultdict(list)
        query = select(*sheet_rows.c["document", "cells", "raw"]).join(sheets).order_by(sheets.c.name)
        for row in edit.connection.execute(query.where(among(sheet_rows.c.document, batch))):
            described[row.document].append(row)
        own = select(*documents.c["id", "extracted"]).where(among(documents.c.id, batch))
        for file in edit.connection.execute(own.where(documents.c.hash.is_not(None))).all():
            merged = _merged(edit, file, described[file.id])
            edit.connection.execute(update(documents).where(documents.c.id == file.id).values(merged))


def _merged(edit: Edit, file: Row[Any], rows: Sequence[Row[Any]]) -> JsonObject:
    extracted = file.extracted["fields"]
    fields = dict(extracted)
    raw: JsonObject = {}
    evidence: JsonObject = {}
    for row in rows:
        fields |= row.cells["values"]
        raw |= row.raw
        if row.cells["extras"]:
            text = edit.connection.scalar(select(documents.c.text).where(documents.c.id == file.id))
            evidence |= find_evidence(row.cells["extras"], text or "")
    # A span would otherwise cite words that say something else than the field.
    spans = {
        name: span
        for name, span in file.extracted["spans"].items()
        if fields.get(name) == extracted.get(name)
    }
    return {"fields": fields, "spans": spans, "raw": raw, "evidence": evidence}
