"""Putting a file or a table in place of the one that had its name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, Row, Table, delete, func, insert, or_, select, update

from blastwall.documents.destinations import Destination
from blastwall.documents.fields import FieldSpec
from blastwall.documents.results import IngestProblem
from blastwall.documents.store import rows as prepared
from blastwall.documents.store import versions
from blastwall.documents.store.catalog import refresh_fields
from blastwall.documents.store.chunking import Chunk
from blastwall.documents.store.editing import Edit, editing
from blastwall.documents.store.file_names import keys_of_file
from blastwall.documents.store.records import settle
from blastwall.documents.store.sql import among, batches
from blastwall.documents.tables import documents, file_rows, file_tables, sheet_rows, sheets
from blastwall.domain.values import JsonObject


@dataclass(frozen=True)
class Arrival:
    """A file or a table on its way in."""

    to: Destination
    name: str
    hash: str
    recipe: str
    configured: Mapping[str, FieldSpec]
    lifetime: float

    def columns(self, present: Row[Any] | None) -> JsonObject:
        expiry = func.now() + timedelta(seconds=self.lifetime) if self.to.thread else None
        readers = self.to.readers_after(present.readers if present else None)
        identity = {
            "collection": self.to.collection,
            "name": self.name,
            "hash": self.hash,
            "recipe": self.recipe,
        }
        return identity | {"readers": readers, "thread": self.to.thread, "expires_at": expiry}


@dataclass(frozen=True)
class Saved:
    replaced: bool
    problems: Sequence[IngestProblem] = ()
    matched: int | None = None


def stored(
    connection: Connection, table: Table, collection: str, names: Sequence[str]
) -> dict[str, Row[Any]]:
    """The files, or with `sheets` the tables, of these names."""
    query = select(*table.c["id", "name", "hash", "recipe", "readers"]).where(
        table.c.collection == collection, table.c.hash.is_not(None), among(table.c.name, names)
    )
    return {row.name: row for row in connection.execute(query)}


def save_file(
    arrival: Arrival,
    content: JsonObject,
    chunks: Sequence[Chunk],
    tables: Sequence[prepared.FileTable],
    connection: Connection,
) -> Saved:
    """`content` has the document's columns that come from reading it."""
    with editing(connection, arrival.to) as edit:
        keys = keys_of_file(arrival.name)
        values = content | {key: content["extracted"][key] for key in ("fields", "spans")} | {"keys": keys}
        if present := stored(connection, documents, edit.collection, [arrival.name]).get(arrival.name):
            edit.drop_chunks([present.id])
            connection.execute(delete(file_tables).where(file_tables.c.document == present.id))
            versions.supersede_file(connection, present.id, content["text"])
        else:
            values["stored_at"] = func.now()
        document, replaced = _put(edit, documents, arrival, values)
        for table in tables:
            made = insert(file_tables).values(table.values | {"document": document})
            owner = {"table": connection.scalar(made.returning(file_tables.c.id))}
            for batch in batches(table.rows):
                connection.execute(insert(file_rows), [row | owner for row in batch])
        edit.add_chunks([(document, chunk) for chunk in chunks])
        refresh_fields(edit, arrival.configured)
        return Saved(replaced, settle(edit, keys=keys, stale=[document] if replaced else []))


def save_table(arrival: Arrival, table: prepared.Table, connection: Connection) -> Saved:
    with editing(connection, arrival.to) as edit:
        sheet, replaced = _put(edit, sheets, arrival, {"profile": table.profile})
        own = sheet_rows.c.sheet == sheet
        before = {
            row.digest: row.id for row in connection.execute(select(*sheet_rows.c["digest", "id"]).where(own))
        }
        added = [row | {"sheet": sheet} for row in table.rows if before.pop(row["digest"], None) is None]
        versions.keep_records(connection, before.values())
        keys, stale = drop_rows(edit, list(before.values()))
        connection.execute(update(sheet_rows).where(own, sheet_rows.c.removed).values(removed=False))
        for batch in batches(added):
            connection.execute(insert(sheet_rows), batch)
        pass_access_on(edit, sheet)
        refresh_fields(edit, arrival.configured)
        problems = settle(edit, keys=keys, sheet=sheet, stale=stale)
        on_files = (
            select(func.count()).select_from(sheet_rows.join(documents)).where(documents.c.hash.is_not(None))
        )
        return Saved(replaced, problems, connection.scalar(on_files.where(own)))


def save_access(arrival: Arrival, table: Table, connection: Connection) -> Saved | None:
    """Give what is there the arrival's readers and expiry. None if it has gone."""
    with editing(connection, arrival.to) as edit:
        present = stored(connection, table, edit.collection, [arrival.name]).get(arrival.name)
        if present is None:
            return None
        _put(edit, table, arrival, {"hash": present.hash, "recipe": present.recipe})
        if table is sheets:
            pass_access_on(edit, present.id)
            return Saved(True, settle(edit, sheet=present.id))
        edit.touch([present.id])
        notes = connection.scalar(select(documents.c.notes).where(documents.c.id == present.id)) or []
        problems = settle(edit, keys=keys_of_file(arrival.name))
        return Saved(True, [*problems, *(IngestProblem(**note) for note in notes)])


def drop_rows(edit: Edit, row_ids: Sequence[int]) -> tuple[set[str], list[int]]:
    """Delete rows and their records. Gives the keys and the files to settle."""
    dropped = delete(sheet_rows).where(among(sheet_rows.c.id, row_ids)).returning(sheet_rows.c.document)
    theirs = among(documents.c.id, [document for document in edit.connection.scalars(dropped) if document])
    found = edit.connection.execute(select(*documents.c["id", "keys"]).where(theirs)).all()
    edit.drop_documents([document for document, keys in found if keys is None])
    files = {document: keys for document, keys in found if keys is not None}
    return {key for keys in files.values() for key in keys}, list(files)


def pass_access_on(edit: Edit, sheet: int) -> None:
    """A table's records have its readers and its expiry. The files that its rows describe keep their own."""
    differs = or_(documents.c.readers != sheets.c.readers, documents.c.expires_at != sheets.c.expires_at)
    records = update(documents).where(
        sheets.c.id == sheet,
        sheet_rows.c.sheet == sheets.c.id,
        sheet_rows.c.document == documents.c.id,
        documents.c.hash.is_(None),
        differs,
    )
    changed = records.values(readers=sheets.c.readers, expires_at=sheets.c.expires_at).returning(
        documents.c.id
    )
    edit.touch(edit.connection.scalars(changed).all())


def _put(edit: Edit, table: Table, arrival: Arrival, content: JsonObject) -> tuple[int, bool]:
    present = stored(edit.connection, table, edit.collection, [arrival.name]).get(arrival.name)
    values = arrival.columns(present) | content
    if present is None:
        return edit.connection.execute(insert(table).values(values).returning(table.c.id)).scalar_one(), False
    edit.connection.execute(update(table).where(table.c.id == present.id).values(values))
    return present.id, True
