"""Earlier versions, which are kept so that a citation opens the words that were cited."""

from collections.abc import Iterable

from sqlalchemy import (
    ColumnElement,
    Connection,
    and_,
    delete,
    exists,
    func,
    insert,
    literal_column,
    or_,
    select,
    update,
)

from blastwall.documents.readers import is_unexpired, may_read
from blastwall.documents.store.sql import among
from blastwall.documents.tables import document_versions as versions
from blastwall.documents.tables import documents, sheet_rows, sheets
from blastwall.domain.readers import Reader

KEPT = tuple(name for name in versions.c.keys() if name not in ("document", "sheet"))  # noqa: SIM118 (no dict)
"""The columns that a version has of its document."""


def may_read_version(reader: Reader) -> ColumnElement[bool]:
    """It has the readers that its file or its table has now."""
    return and_(
        is_unexpired(versions),
        or_(
            exists().where(documents.c.id == versions.c.document, may_read(reader)),
            exists().where(sheets.c.id == versions.c.sheet, may_read(reader, sheets)),
        ),
    )


def supersede_file(connection: Connection, document: int, text: str) -> None:
    """If the file is about to get another text, keep the present one under its id, and give it a new id."""
    changes = and_(documents.c.id == document, documents.c.text != text)
    present = select(*documents.c[KEPT], documents.c.id.label("document")).where(changes)
    if connection.scalar(insert(versions).from_select([*KEPT, "document"], present).returning(versions.c.id)):
        renewed = {"id": literal_column("DEFAULT"), "stored_at": func.now()}
        connection.execute(update(documents).where(documents.c.id == document).values(renewed))


def latest(connection: Connection, ids: Iterable[int]) -> dict[str, str]:
    of_files = select(*versions.c["id", "document"]).where(versions.c.document.is_not(None))
    return {str(old): str(new) for old, new in connection.execute(of_files.where(among(versions.c.id, ids)))}


def keep_records(connection: Connection, row_ids: Iterable[int]) -> None:
    """Of rows that are about to change, or to go from a table that stays."""
    records = (
        select(*documents.c[KEPT], sheet_rows.c.sheet)
        .join_from(sheet_rows, documents)
        .where(among(sheet_rows.c.id, row_ids), documents.c.hash.is_(None))
    )
    connection.execute(insert(versions).from_select([*KEPT, "sheet"], records))


def remove_records(connection: Connection, collection: str, names: Iterable[str]) -> set[str]:
    """Gives the names that had versions."""
    named = delete(versions).where(
        versions.c.collection == collection, versions.c.sheet.is_not(None), among(versions.c.name, names)
    )
    return set(connection.scalars(named.returning(versions.c.name)))


def purge(connection: Connection) -> None:
    connection.execute(delete(versions).where(versions.c.expires_at < func.now()))
