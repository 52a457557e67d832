"""Giving chunks their vectors. Equal text is embedded once, and one process embeds at a time."""

import uuid
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row, and_, delete, exists, func, or_, select, update
from sqlalchemy.dialects.postgresql import insert

from blastwall.documents.index.changes import announce, dimensions_of
from blastwall.documents.results import Backlog
from blastwall.documents.settings import EmbeddingSettings
from blastwall.documents.store.chunking import indexed_text
from blastwall.documents.store.sql import among
from blastwall.documents.tables import chunks, index_state, vectors
from blastwall.domain.values import fingerprint
from blastwall.infra.database import Database
from blastwall_client.errors import Unavailable

if TYPE_CHECKING:
    from blastwall.documents.models.embedder import Embedder

_BATCH = 64
_LEASE = timedelta(seconds=20)
"""How long the others wait for a process that was killed. A batch that takes longer may be embedded twice."""


def model_key(settings: EmbeddingSettings) -> str:
    """Changes when stored vectors would no longer fit. A server may move without that."""
    return fingerprint([settings.name, settings.prefix("passage"), settings.base_url is None])[:12]


def backlog(model: str, connection: Connection) -> Backlog:
    waiting = or_(chunks.c.embedded_by < model, chunks.c.embedded_by > model)  # Unlike <>, it has an index.
    count = connection.scalar(select(func.count()).select_from(chunks).where(waiting)) or 0
    return Backlog(chunks=count, trouble=connection.scalar(select(index_state.c.trouble)) if count else None)


class Filler:
    def __init__(self, database: Database, model: str, embedder: Callable[[], Awaitable["Embedder"]]) -> None:
        self._database = database
        self._model = model
        self._embedder = embedder
        self._name = uuid.uuid4().hex

    async def fill(self) -> int:
        """Embed one batch, and say how many chunks it held: none if another process is at it."""
        batch = await self._database.transact(self._claim)
        if not batch:
            return 0
        texts = {row.digest: indexed_text(row.heading, row.text) for row in batch if not row.known}
        try:
            packed = {}
            if texts:
                made = await (await self._embedder()).passages(list(texts.values()))
                packed = {key: row.astype("<f2").tobytes() for key, row in zip(texts, made, strict=True)}
            await self._database.transact(partial(self._store, [row.id for row in batch], packed))
        except Unavailable as error:
            await self._database.transact(partial(self._release, error.message))
            raise
        return len(batch)

    def purge(self, connection: Connection) -> None:
        """Forget the vectors of text that is gone. Under the lease, so that no batch counts on one."""
        if self._lease(connection):
            needed = exists().where(
                chunks.c.digest == vectors.c.digest,
                or_(vectors.c.model == self._model, vectors.c.model == chunks.c.embedded_by),
            )
            connection.execute(delete(vectors).where(~needed))
            connection.execute(update(index_state).values(embedder=None))

    def _claim(self, connection: Connection) -> Sequence[Row[*tuple[Any, ...]]]:
        known = and_(vectors.c.model == self._model, vectors.c.digest == chunks.c.digest)
        newest = (  # So that an upload does not wait behind a large ingest.
            select(*chunks.c["id", "heading", "text", "digest"], exists().where(known).label("known"))
            .order_by(chunks.c.embedded_by.desc(), chunks.c.id.desc())
            .limit(_BATCH)
        )
        for waiting in (chunks.c.embedded_by < self._model, chunks.c.embedded_by > self._model):
            if connection.scalar(newest.with_only_columns(chunks.c.id).where(waiting).limit(1)):
                return connection.execute(newest.where(waiting)).all() if self._lease(connection) else []
        return []

    def _lease(self, connection: Connection) -> bool:
        free = or_(index_state.c.embedder.is_(None), index_state.c.lease < func.now())
        taken = update(index_state).where(free).values(embedder=self._name, lease=func.now() + _LEASE)
        return connection.execute(taken).rowcount > 0

    def _release(self, trouble: str | None, connection: Connection) -> None:
        mine = index_state.c.embedder == self._name
        connection.execute(update(index_state).where(mine).values(embedder=None, trouble=trouble))

    def _store(self, ids: list[int], packed: dict[bytes, bytes], connection: Connection) -> None:
        if packed:
            stored, given = (
                connection.scalar(dimensions_of(self._model)),
                len(next(iter(packed.values()))) // 2,
            )
            if stored not in (None, given):
                raise Unavailable(
                    f"the embedding model gives {given} dimensions, but its stored vectors have {stored}; "
                    "give a new model a new name"
                )
            rows = [{"model": self._model, "digest": key, "vector": value} for key, value in packed.items()]
            connection.execute(insert(vectors).on_conflict_do_nothing(), rows)
        # A locked chunk is being removed or changed. If it stays, the next batch has it again.
        free = select(chunks.c.id).where(among(chunks.c.id, ids)).with_for_update(skip_locked=True)
        done = update(chunks).where(chunks.c.id.in_(free)).values(embedded_by=self._model)
        changed = connection.scalars(done.returning(chunks.c.id)).all()
        self._release(None, connection)
        announce(connection, changed)
