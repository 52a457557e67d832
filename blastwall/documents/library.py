"""The one way in to documents and records.

Every change is one transaction, so it is safe to repeat and to kill. A method raises Unavailable while
PostgreSQL is. A library belongs to one event loop.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from blastwall.documents.destinations import Destination, storable
from blastwall.documents.files import FILE_BYTES
from blastwall.documents.index.changes import start_epoch
from blastwall.documents.ingest import Ingester, TableOptions
from blastwall.documents.maintenance import Maintenance
from blastwall.documents.models.filling import backlog
from blastwall.documents.parts import Parts
from blastwall.documents.queries import Condition
from blastwall.documents.query.description import list_collections
from blastwall.documents.results import Backlog, CollectionInfo, Found, Ingested, Opened
from blastwall.documents.retrieval.judges import ChatJudge, Judge, LocalJudge
from blastwall.documents.search import fetch, hybrid
from blastwall.documents.settings import KnowledgeSettings
from blastwall.documents.store import removal, restricted, staging
from blastwall.domain.readers import Reader
from blastwall.infra.database import Database
from blastwall.infra.model.client import ModelClient
from blastwall_client.errors import NotFound, TooLarge

_POLL_SECONDS = 0.1


class Library:
    def __init__(
        self,
        database: Database,
        settings: KnowledgeSettings,
        state_folder: Path,
        model: ModelClient | None = None,
    ) -> None:
        """Touches nothing. `model` extracts the fields that the config leaves to it."""
        self.database = database
        self.settings = settings
        self._parts = Parts(database, settings, state_folder)
        self._ingester = Ingester(database, settings, model)
        self._maintenance = Maintenance(self._parts)

    def judge(self, model: ModelClient) -> Judge:
        """For the exit check of one turn of this model."""
        if (chosen := self.settings.judged_by) is None:
            return Judge()
        return ChatJudge(model) if chosen.by == "model" else LocalJudge(self._parts.entailment)

    async def stage(self, data: bytes) -> str:
        """Keep a file's bytes until it is ingested. Gives their hash: SHA-256 in hexadecimal."""
        if len(data) > FILE_BYTES:
            raise TooLarge(f"a file of {len(data):,} bytes is over the limit of {FILE_BYTES:,}")
        digest = await asyncio.to_thread(staging.hash_of, data)
        await self.database.transact(partial(staging.put, digest, data))
        return digest

    async def unchanged(
        self,
        to: Destination,
        files: Sequence[tuple[str, str]],
        table: TableOptions | None = None,
        encoding: str | None = None,
    ) -> set[str]:
        """The names, of these (name, hash), for which an ingest would do nothing. With `table`, as tables."""
        return await self._ingester.unchanged(to, files, table, encoding)

    async def new_among_restricted(self, collection: str, names: Sequence[str], as_tables: bool) -> list[str]:
        """Those that are new to a collection in which nothing is for everybody."""
        names = [storable(name) for name in names]
        return await self.database.transact(
            partial(restricted.new_among_restricted, collection, names, as_tables)
        )

    async def ingest(
        self,
        to: Destination,
        name: str,
        digest: str,
        table: TableOptions | None = None,
        encoding: str | None = None,
    ) -> Ingested:
        """Add or replace a staged file; with `table`, as rows. A file that cannot be read does not raise."""
        if table and table.into_collection:
            result = await self._ingester.table(to, name, digest, table, encoding)
        else:
            result = await self._ingester.file(to, name, digest, table, encoding)
        self._maintenance.wake()
        return result

    async def infer_links(self) -> None:
        """Call after ingesting files, which another collection's table may name. A table does it itself."""
        await self._ingester.infer_links()

    async def remove(self, collection: str, names: Sequence[str]) -> list[str]:
        """Remove files, records, or tables with their rows. Gives the names that were there."""
        names, collection = [storable(name) for name in names], storable(collection)
        with suppress(NotFound):
            configured = self.settings.fields_of(collection)
            return await self.database.transact(partial(removal.remove, collection, names, configured))
        return []

    async def remove_collection(self, collection: str) -> int:
        """Gives the number of documents that it held."""
        removed = 0
        with suppress(NotFound):
            removed = await self.database.transact(partial(removal.remove_collection, storable(collection)))
        await self.infer_links()
        return removed

    async def collections(self, reader: Reader) -> list[CollectionInfo]:
        """Those in which the reader may read anything."""
        return await self.database.transact(partial(list_collections, reader))

    async def search(
        self,
        reader: Reader,
        query: str,
        collection: str | None = None,
        where: Sequence[Condition] = (),
        limit: int = 8,
    ) -> Found:
        """With no collection: all that the reader has, the thread's uploads among them."""
        return await hybrid.search(self._parts, reader, query, collection or None, where, limit)

    async def search_uploads(self, reader: Reader, query: str, limit: int = 8) -> Found:
        return await hybrid.search_uploads(self._parts, reader, query, limit)

    async def fetch(
        self,
        reader: Reader,
        id: str | None = None,  # noqa: A002 (as the tool names it)
        document: str | None = None,
        section: str | None = None,
        reference: str | None = None,
        cited: Sequence[str] = (),
    ) -> Opened:
        """`id` or `document` says which document, and `section` or `reference` which part of it.

        `cited` are the quotes of the citations that have this id.
        """
        pointer = fetch.Pointer(id, document, section, reference)
        return await self.database.transact(partial(fetch.fetch, reader, pointer, cited))

    async def backlog(self) -> Backlog:
        """The chunks that are still without a vector. None are if embeddings are off."""
        if self.settings.embeddings is None:
            return Backlog(chunks=0)
        return await self.database.transact(partial(backlog, self._parts.model_key))

    async def rebuild(self) -> None:
        """Have every index built anew from PostgreSQL, and wait for this process's. It embeds nothing."""
        await self.database.transact(start_epoch)
        await self._maintenance.sync()

    async def catch_up(self) -> None:
        """Fill in every vector and bring the index level, for a program that does not run `maintain`."""
        while (await self.backlog()).chunks:
            if not await self._parts.filler.fill():
                await asyncio.sleep(_POLL_SECONDS)
        await self._maintenance.sync()

    async def purge(self) -> None:
        """Delete expired uploads, stale staged files and unused vectors now. `maintain` does so by itself."""
        await self._maintenance.purge()

    async def maintain(self) -> None:
        """Fill vectors in, keep the index level, and purge, until cancelled. It outlives outages."""
        await self._maintenance.run()

    async def aclose(self) -> None:
        """After cancelling `maintain`. Saves the index and frees its folder."""
        await self._parts.aclose()
