"""The version of a document that an id names, or why it cannot be opened."""

from typing import Any

from sqlalchemy import Connection, Row, exists, func, select

from blastwall.documents.readers import is_unexpired, may_read
from blastwall.documents.results import Version
from blastwall.documents.store.versions import KEPT, may_read_version
from blastwall.documents.tables import document_versions as versions
from blastwall.documents.tables import documents, sheet_rows
from blastwall.domain.readers import Reader
from blastwall_client.errors import NotFound

GONE = "gone"
_LAST_ID = func.pg_sequence_last_value(func.pg_get_serial_sequence("documents", "id"))


def open_version(connection: Connection, reader: Reader, number: int, given: str) -> tuple[Row[Any], Version]:
    present = select(*documents.c[KEPT]).where(documents.c.id == number, may_read(reader))
    if row := connection.execute(present).first():
        return row, Version(id=str(number), stored_at=row.stored_at, expires_at=row.expires_at)
    earlier = select(versions).where(versions.c.id == number, may_read_version(reader))
    if row := connection.execute(earlier).first():
        latest = row.document or _successor(connection, reader, row)
        return row, Version(
            id=str(number),
            stored_at=row.stored_at,
            expires_at=row.expires_at,
            is_latest=False,
            latest=str(latest) if latest else None,
        )
    kept = (exists().where(table.c.id == number, is_unexpired(table)) for table in (documents, versions))
    last, *is_kept = connection.execute(select(_LAST_ID, *kept)).one()
    if any(is_kept) or not 0 < number <= (last or 0):
        raise NotFound(f"there is no passage {given!r}")
    raise NotFound("this document has been removed, or it was an attachment and has expired", code=GONE)


def _successor(connection: Connection, reader: Reader, record: Row[Any]) -> int | None:
    """What the table's one row of that name is now."""
    rows = select(documents.c.id).join_from(sheet_rows, documents).where(may_read(reader))
    named = rows.where(sheet_rows.c.sheet == record.sheet, sheet_rows.c.name == record.name)
    found = connection.scalars(named.limit(2)).all()
    return found[0] if len(found) == 1 else None
