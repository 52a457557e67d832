"""Keeps one index level with PostgreSQL."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from sqlalchemy import Row

from blastwall.documents.index import changes
from blastwall.documents.index.changes import Head
from blastwall.documents.index.keywords import Keywords
from blastwall.documents.index.points import NEVER, SHARED, Index, Layout, Mark, Point, Probe, Scope
from blastwall.documents.settings import KnowledgeSettings
from blastwall.documents.store.chunking import indexed_text
from blastwall.infra.database import Database
from blastwall_client.errors import Unavailable

_T = TypeVar("_T")

_BATCH = 256
_SECONDS_WITH_A_STAND_IN = 1.0


class Follower:
    def __init__(self, database: Database, settings: KnowledgeSettings, folder: Path, model: str) -> None:
        self._database = database
        self._settings = settings
        self._folder = folder
        self._model = model
        self._keywords = Keywords(settings.language)
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="index")
        self._turn = asyncio.Lock()
        self._index: Index | None = None
        self._layout: Layout | None = None
        self._mark = Mark()
        self._catching_up: asyncio.Task[None] | None = None

    def is_level(self, head: Head) -> bool:
        mark = self._mark
        return (
            self._layout == self._layout_for(head) and mark.revision == head.revision and mark.at >= head.at
        )

    async def catch_up(self, head: Head, seconds: float | None = None) -> bool:
        """Whether the index reached `head` in time. If not, it goes on in the background."""
        if seconds is not None and self._index is not None and self._index.has_stand_in:
            seconds = min(seconds, _SECONDS_WITH_A_STAND_IN)
        try:
            async with asyncio.timeout(seconds):
                under_way = self._catching_up
                if under_way and not under_way.done() and not self.is_level(head):
                    await asyncio.shield(under_way)  # It may have read its own head before this one.
                if not self.is_level(head):
                    await asyncio.shield(self._start())
        except TimeoutError:
            return False
        return True

    async def search(
        self, query: str, meaning: list[float] | None, scope: Scope, depth: int
    ) -> list[tuple[int, float]]:
        if self._index is None or self._layout is None:
            return []
        if meaning and len(meaning) != self._layout.dimensions:
            meaning = None
        probe = Probe(self._keywords.of_query(query), meaning, scope, depth)
        try:
            return await asyncio.to_thread(self._index.search, probe)
        except Unavailable:
            self._layout = None  # A server may come back empty.
            raise

    async def tidy(self) -> None:
        async with self._turn:
            if self._index is not None and self._layout is not None:
                try:
                    set_back = await self._write(self._index.tidy)
                    self._mark = set_back or self._mark
                except Unavailable:
                    self._layout = None
                    raise

    async def aclose(self) -> None:
        if self._catching_up is not None:
            self._catching_up.cancel()
            await asyncio.wait([self._catching_up])
        await self._write(lambda: self._index.close() if self._index else None)
        self._writer.shutdown()

    def _start(self) -> asyncio.Task[None]:
        if self._catching_up is None or self._catching_up.done():
            self._catching_up = asyncio.create_task(self._follow())
            self._catching_up.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._catching_up

    async def _follow(self) -> None:
        async with self._turn:
            head = await self._database.transact(partial(changes.read_head, self._model))
            if head is None:
                return
            layout = self._layout_for(head)
            mark = await self._write(partial(self._open, layout))
            assert self._index is not None
            if not await self._database.transact(partial(changes.continues, mark, head)):
                await self._write(partial(self._index.reset, layout))
                mark = Mark()
            self._layout, self._mark = layout, mark
            while self._mark.revision < head.revision:
                read = partial(changes.read_changes, self._model, self._mark.revision, _BATCH)
                rows = await self._database.transact(read)
                if not rows:  # The last changes were deletions that have been forgotten since.
                    self._mark = Mark(head.revision, self._mark.at, head.horizon)
                    break
                mark = Mark(rows[-1].revision, rows[-1].at, head.horizon)
                await self._write(partial(self._apply, self._index, layout, rows, mark))
                if mark.revision >= head.revision:  # Before a search can take this index for level.
                    await self._write(self._index.drop_stand_in)
                self._mark = mark
            await self._write(self._index.drop_stand_in)

    def _open(self, layout: Layout) -> Mark:
        if self._index is None and self._settings.qdrant_url:
            from blastwall.documents.index.server import ServerIndex

            self._index = ServerIndex(self._settings)
        elif self._index is None:
            from blastwall.documents.index.embedded import EmbeddedIndex

            self._index = EmbeddedIndex(self._folder)
        return self._index.open(layout)

    def _apply(self, index: Index, layout: Layout, rows: Sequence[Row[*tuple[Any, ...]]], mark: Mark) -> None:
        points = [self._point(layout, row) for row in rows if row.text is not None]
        index.apply(points, [row.chunk for row in rows if row.text is None], mark)

    def _point(self, layout: Layout, row: Row[*tuple[Any, ...]]) -> Point:
        meaning = np.frombuffer(row.vector, "<f2").tolist() if row.vector and layout.dimensions else None
        payload = {
            "readers": row.readers,
            "collection": row.collection,
            "thread": row.thread or SHARED,
            "document": row.document,
            "expires": row.expires_at.timestamp() if row.expires_at else NEVER,
            "seen": row.seen,
        }
        words = self._keywords.of_passage(row.name, indexed_text(row.heading, row.text))
        return Point(row.chunk, words, meaning, payload)

    def _layout_for(self, head: Head) -> Layout:
        return Layout(head.installation, head.epoch, self._settings.language, self._model, head.dimensions)

    async def _write(self, call: Callable[[], _T]) -> _T:
        """On one thread, so that a call whose waiter was cancelled still ends before the next begins."""
        return await asyncio.get_running_loop().run_in_executor(self._writer, call)
