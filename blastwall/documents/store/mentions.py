"""The files that name a data subject. The index finds words and not whole identifiers, so this reads them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select, union

from blastwall.documents.tables import document_versions, documents, sheet_rows, sheets, staged_files
from blastwall.domain.audit import StagedFile
from blastwall.domain.subjects import Subject
from blastwall.domain.values import Json
from blastwall.infra.text_files import encoding_of

_FILES_AT_ONCE = 4
_ROWS_AT_ONCE = 1_000
_WHERE = ("collection", "name", "thread", "readers")


def files_naming(
    subject: Subject, connection: Connection
) -> Iterator[tuple[Row[*tuple[Any, ...]], list[Json]]]:
    """Each has a collection, name, thread and readers, and comes with its lines or rows that match."""
    earlier = _in_versions(subject, connection, document_versions.c.document)
    files = select(*documents.c[(*_WHERE, "id", "title", "text", "notes")]).where(
        documents.c.hash.is_not(None)
    )
    for file in connection.execute(files.execution_options(yield_per=_FILES_AT_ONCE)):
        lines = [file.text] if subject.is_in(file.thread) else _lines(subject, file)
        if lines or file.id in earlier:
            yield file, [*lines, *earlier.get(file.id, [])]
    earlier = _in_versions(subject, connection, document_versions.c.sheet)
    for table in connection.execute(select(*sheets.c[(*_WHERE, "id")])).all():
        is_theirs = subject.is_in(table.name, table.thread)
        rows = select(*sheet_rows.c["cells", "raw"]).where(sheet_rows.c.sheet == table.id)
        read = connection.execute(rows.order_by(sheet_rows.c.id).execution_options(yield_per=_ROWS_AT_ONCE))
        found = [cells | raw for cells, raw in read if is_theirs or subject.is_in(cells, raw)]
        if found or is_theirs or table.id in earlier:
            yield table, [*found, *earlier.get(table.id, [])]


def _lines(subject: Subject, file: Row[*tuple[Any, ...]]) -> list[str]:
    if subject.is_in(file.name, file.title):
        return [file.text]
    if subject.is_in(file.text):
        return list(filter(subject.is_in, file.text.splitlines())) or [file.text]
    return [note["message"] for note in file.notes if subject.is_in(note)]


def _in_versions(
    subject: Subject, connection: Connection, owner: ColumnElement[int]
) -> dict[int, list[Json]]:
    """By the file or the table whose earlier versions they are."""
    found: dict[int, list[Json]] = {}
    versions = select(owner.label("owner"), *document_versions.c["name", "title", "text", "notes"])
    for version in connection.execute(
        versions.where(owner.is_not(None)).execution_options(yield_per=_FILES_AT_ONCE)
    ):
        if lines := _lines(subject, version):
            found.setdefault(version.owner, []).extend({"earlier_version": line} for line in lines)
    return found


def staged_naming(subject: Subject, connection: Connection) -> Iterator[StagedFile]:
    for digest in connection.scalars(select(staged_files.c.hash).order_by(staged_files.c.hash)).all():
        data = connection.scalar(select(staged_files.c.data).where(staged_files.c.hash == digest)) or b""
        with suppress(UnicodeDecodeError):  # Such as a PDF. It goes with its upload, or expires.
            if subject.is_in(data.decode(encoding_of(data[:2]))):
                names = (select(table.c.name).where(table.c.hash == digest) for table in (documents, sheets))
                yield StagedFile(hash=digest, size=len(data), name=connection.scalar(union(*names).limit(1)))
