"""Taking documents away."""

from collections.abc import Mapping, Sequence

from sqlalchemy import ColumnElement, Connection, delete, exists, func, select, true, union, update

from blastwall.documents.fields import FieldSpec
from blastwall.documents.store import staging, versions
from blastwall.documents.store.catalog import refresh_fields
from blastwall.documents.store.editing import Edit, editing
from blastwall.documents.store.records import settle
from blastwall.documents.store.saving import drop_rows
from blastwall.documents.store.sql import among
from blastwall.documents.tables import collections, document_versions, documents, sheet_rows, sheets


def remove(
    collection: str, names: Sequence[str], configured: Mapping[str, FieldSpec], connection: Connection
) -> list[str]:
    with editing(connection, collection) as edit:
        removed = _remove(edit, among(documents.c.name, names), among(sheets.c.name, names))
        refresh_fields(edit, configured)
        return sorted({*removed, *versions.remove_records(connection, collection, names)})


def remove_collection(collection: str, connection: Connection) -> int:
    with editing(connection, collection) as edit:
        _forget_bytes(edit, true(), true())
        connection.execute(delete(sheets).where(sheets.c.collection == collection))
        ids = connection.scalars(select(documents.c.id).where(documents.c.collection == collection)).all()
        edit.drop_documents(ids)
        connection.execute(delete(collections).where(collections.c.name == collection))
        return len(ids)


def with_expired_uploads(connection: Connection) -> Sequence[str]:
    expired = (
        select(table.c.collection).where(table.c.thread.is_not(None), table.c.expires_at < func.now())
        for table in (documents, sheets)
    )
    return connection.scalars(union(*expired)).all()


def purge_uploads(collection: str, connection: Connection) -> None:
    with editing(connection, collection) as edit:
        _remove(edit, documents.c.expires_at < func.now(), sheets.c.expires_at < func.now())
        refresh_fields(edit, {})
        used = (exists().where(table.c.collection == collection) for table in (documents, sheets))
        connection.execute(
            delete(collections).where(collections.c.name == collection, *(~use for use in used))
        )


def _forget_bytes(edit: Edit, of_documents: ColumnElement[bool], of_sheets: ColumnElement[bool]) -> None:
    digests = (
        select(table.c.hash).where(table.c.collection == edit.collection, chosen)
        for table, chosen in ((documents, of_documents), (sheets, of_sheets))
    )
    earlier = select(document_versions.c.hash).join_from(document_versions, documents)
    earlier = earlier.where(documents.c.collection == edit.collection, of_documents)
    staging.forget(union(*digests, earlier), edit.connection)


def _remove(edit: Edit, of_documents: ColumnElement[bool], of_sheets: ColumnElement[bool]) -> list[str]:
    connection = edit.connection
    _forget_bytes(edit, of_documents, of_sheets)
    chosen = select(sheets.c.id).where(sheets.c.collection == edit.collection, of_sheets)
    keys, stale = drop_rows(
        edit, connection.scalars(select(sheet_rows.c.id).where(sheet_rows.c.sheet.in_(chosen))).all()
    )
    names = set(connection.scalars(delete(sheets).where(sheets.c.id.in_(chosen)).returning(sheets.c.name)))
    query = select(*documents.c["id", "name", "keys"]).where(
        documents.c.collection == edit.collection, of_documents
    )
    found = connection.execute(query).all()
    ids = [document.id for document in found]
    # Their rows do not become records, or the document would seem to be there still.
    connection.execute(update(sheet_rows).where(among(sheet_rows.c.document, ids)).values(removed=True))
    edit.drop_documents(ids)
    settle(edit, keys=keys | {key for _, _, own in found for key in own or ()}, stale=stale)
    return sorted(names | {document.name for document in found})
