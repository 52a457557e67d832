"""One change of a collection: its lock, and the chunks of which the index must hear."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import Connection, delete, exists, literal, select
from sqlalchemy.dialects.postgresql import insert

from blastwall.documents.destinations import Destination
from blastwall.documents.index.changes import announce
from blastwall.documents.store.chunking import Chunk
from blastwall.documents.store.sql import among, batches
from blastwall.documents.tables import chunks, collections, documents, index_state
from blastwall_client.errors import NotFound


@dataclass
class Edit:
    connection: Connection
    collection: str
    changed: list[int] = field(default_factory=list)

    def add_chunks(self, added: Sequence[tuple[int, Chunk]]) -> None:
        """Each with its document's id."""
        for batch in batches(added):
            rows = [
                {"document": document, "start": chunk.start, "page": chunk.page, "section": chunk.section}
                | {"heading": chunk.heading, "text": chunk.text, "lead": chunk.lead, "digest": chunk.digest}
                for document, chunk in batch
            ]
            self.changed += self.connection.scalars(insert(chunks).returning(chunks.c.id), rows)

    def drop_chunks(self, document_ids: Iterable[int]) -> None:
        dropped = delete(chunks).where(among(chunks.c.document, document_ids))
        self.changed += self.connection.scalars(dropped.returning(chunks.c.id))

    def drop_documents(self, document_ids: Sequence[int]) -> None:
        if document_ids:
            self.drop_chunks(document_ids)
            self.connection.execute(delete(documents).where(among(documents.c.id, document_ids)))

    def touch(self, document_ids: Iterable[int]) -> None:
        """Their readers or their expiry changed."""
        theirs = select(chunks.c.id).where(among(chunks.c.document, document_ids))
        self.changed += self.connection.scalars(theirs)


@contextmanager
def editing(connection: Connection, collection: str | Destination) -> Iterator[Edit]:
    """Changes of one collection take turns. A destination's collection is made if there is none."""
    name = collection if isinstance(collection, str) else collection.collection
    lock = select(collections.c.name).where(collections.c.name == name).with_for_update(key_share=True)
    while connection.scalar(lock) is None:
        if isinstance(collection, str):
            raise NotFound(f"there is no collection {name!r}")
        first = select(literal(1), literal(uuid.uuid4().hex[:12])).where(~exists(index_state.select()))
        connection.execute(
            insert(index_state).from_select(["id", "installation"], first).on_conflict_do_nothing()
        )
        made = insert(collections).values(name=name, fields={}, thread=collection.thread)
        connection.execute(made.on_conflict_do_nothing())
    edit = Edit(connection, name)
    yield edit
    announce(connection, edit.changed)
