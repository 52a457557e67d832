"""Search: keywords and vectors fused in the index, then the passages from PostgreSQL."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection, func, select

from blastwall.documents.destinations import reaches, storable, uploads_of
from blastwall.documents.index.changes import Head, read_head
from blastwall.documents.index.points import Scope
from blastwall.documents.parts import Parts
from blastwall.documents.queries import Condition
from blastwall.documents.query import Filtered, filter_documents
from blastwall.documents.readers import may_read
from blastwall.documents.results import Found
from blastwall.documents.settings import UPLOADS_PREFIX
from blastwall.documents.store.chunking import indexed_text
from blastwall.documents.store.listing import collection_names
from blastwall.documents.store.sql import among
from blastwall.documents.tables import chunks, documents
from blastwall.domain.readers import Reader
from blastwall.domain.validation import suggest
from blastwall.domain.values import shorten
from blastwall_client.citations import Passage
from blastwall_client.errors import InvalidInput, NotFound, TooLarge, Unavailable

QUERY_CHARS = 2_000
MOST_PASSAGES = 100
DEPTH = 50
"""The fewest chunks that keywords and vectors each bring to the fusion."""
EMBEDDED_SHARE = 0.8
"""While fewer of a query's keyword hits have a vector, those with one would crowd out better ones."""
CATCH_UP_SECONDS = 10.0
RERANK_SECONDS = 10.0

_Hit = tuple[Passage, str]
"""With the text that was indexed."""


async def search(
    parts: Parts, reader: Reader, query: str, collection: str | None, where: Sequence[Condition], limit: int
) -> Found:
    query = _checked(query, limit)
    collection = None if collection is None else storable(collection)
    head, filtered = await parts.database.transact(
        partial(_begin, parts.model_key, reader, collection, where)
    )
    notes = list(filtered.notes) if filtered else []
    hits: list[_Hit] = []
    if head and (filtered is None or filtered.ids) and (collection is None or reaches(reader, collection)):
        scope = replace(scope_of(reader, collection, head.now), documents=filtered.ids if filtered else None)
        hits = await _retrieve(parts, reader, query, head, scope, limit, notes)
    if not hits and collection is not None:
        return await _in_other_spelling(parts, reader, query, collection, where, limit) or Found(notes=notes)
    return Found(items=[passage for passage, _ in hits[:limit]], notes=notes)


async def search_uploads(parts: Parts, reader: Reader, query: str, limit: int) -> Found:
    if reader.thread is None:
        _checked(query, limit)
        return Found()
    return await search(parts, reader, query, uploads_of(reader.thread), (), limit)


def scope_of(reader: Reader, collection: str | None, now: float) -> Scope:
    if collection is None:
        return Scope(reader.subjects, reader.collections, reader.thread, now)
    if collection.startswith(UPLOADS_PREFIX):
        return Scope(reader.subjects, [], reader.thread, now)
    return Scope(reader.subjects, [collection], None, now)


def _checked(query: str, limit: int) -> str:
    if len(query) > QUERY_CHARS:
        raise TooLarge(f"a query of {len(query):,} characters is over the limit of {QUERY_CHARS:,}")
    if not 1 <= limit <= MOST_PASSAGES:
        raise InvalidInput(f"limit must be from 1 to {MOST_PASSAGES}")
    if not storable(query).strip():
        raise InvalidInput("the query is empty")
    return storable(query)


def _begin(
    model: str, reader: Reader, collection: str | None, where: Sequence[Condition], connection: Connection
) -> tuple[Head | None, Filtered | None]:
    head = read_head(model, connection)
    return head, filter_documents(connection, reader, collection, where) if where and head else None


async def _retrieve(
    parts: Parts, reader: Reader, query: str, head: Head, scope: Scope, limit: int, notes: list[str]
) -> list[_Hit]:
    follower = await parts.follower()
    if follower.is_level(head):
        meaning, level = await _meaning(parts, query, head, notes), True
    else:
        meaning, level = await asyncio.gather(
            _meaning(parts, query, head, notes), follower.catch_up(head, CATCH_UP_SECONDS)
        )
    wanted = max(limit, parts.settings.reranker.candidates) if parts.settings.reranker else limit
    depth = max(DEPTH, 2 * wanted)

    async def rank() -> list[tuple[int, float]]:
        if meaning and head.filling:
            by_words = await follower.search(query, None, scope, depth)
            embedded = await parts.database.read(partial(_with_vectors, parts.model_key, by_words))
            if embedded < EMBEDDED_SHARE * len(by_words):
                return by_words
        return await follower.search(query, meaning, scope, depth)

    try:
        ranked = await rank()
    except Unavailable:  # A server that has lost its points is filled again.
        if not await follower.catch_up(head, CATCH_UP_SECONDS):
            raise
        ranked = await rank()
    if not level:
        notes.append("The search index is still catching up, so some documents were not searched.")
    ranked.sort(key=lambda hit: (-hit[1], hit[0]))
    hits: list[_Hit] = []
    while ranked and len(hits) < wanted:  # More than once only if the index was behind.
        batch, ranked = ranked[: wanted - len(hits)], ranked[wanted - len(hits) :]
        hits += await parts.database.transact(partial(_load, reader, batch))
    return await _reranked(parts, query, hits, notes) if parts.settings.reranker and hits else hits


async def _meaning(parts: Parts, query: str, head: Head, notes: list[str]) -> list[float] | None:
    if parts.settings.embeddings is None:
        return None
    if head.dimensions is None:
        if head.filling:
            notes.append(f"Searched by keywords alone: {head.trouble or 'no passage has its vector yet'}.")
        return None
    try:
        meaning = await (await parts.embedder()).query(query)
    except Unavailable as error:
        notes.append(f"Searched by keywords alone: {error.message}.")
        return None
    if len(meaning) != head.dimensions:
        notes.append("Searched by keywords alone: the embedding model's vectors do not fit the stored ones.")
        return None
    if head.filling:
        notes.append("Some passages have no vector yet, so this search went partly or wholly by keywords.")
    return meaning


def _with_vectors(model: str, ranked: Sequence[tuple[int, float]], connection: Connection) -> int:
    theirs = among(chunks.c.id, (chunk for chunk, _ in ranked))
    return connection.scalar(select(func.count()).where(theirs, chunks.c.embedded_by == model)) or 0


_PASSAGES = select(
    *chunks.c["id", "document", "start", "page", "section", "heading", "text", "lead"],
    *documents.c["collection", "name", "title"],
).join(documents)


def _load(reader: Reader, ranked: Sequence[tuple[int, float]], connection: Connection) -> list[_Hit]:
    """The index may be a moment behind, so the reader's rights are checked again here."""
    query = _PASSAGES.where(among(chunks.c.id, (chunk for chunk, _ in ranked)), may_read(reader))
    rows = {row.id: row for row in connection.execute(query)}
    hits = []
    for chunk, score in ranked:
        if row := rows.get(chunk):
            passage = Passage(
                id=f"{row.document}:{row.start}-{row.start + len(row.text) - row.lead}",
                collection=row.collection,
                document=row.name,
                title=row.title,
                page=row.page,
                section=row.section,
                text=row.text,
                score=round(score, 6),
            )
            hits.append((passage, indexed_text(row.heading, row.text)))
    return hits


async def _reranked(parts: Parts, query: str, hits: list[_Hit], notes: list[str]) -> list[_Hit]:
    try:
        async with asyncio.timeout(RERANK_SECONDS):
            scores = await (await parts.reranker()).scores(query, [text for _, text in hits])
    except (Unavailable, TimeoutError) as error:
        notes.append(f"Not reranked: {str(error) or f'no answer within {RERANK_SECONDS:g} s'}.")
        return hits
    ranked = sorted(zip(scores, hits, strict=True), key=lambda scored: -scored[0])
    return [
        (passage.model_copy(update={"score": round(score, 6)}), text) for score, (passage, text) in ranked
    ]


async def _in_other_spelling(
    parts: Parts, reader: Reader, query: str, collection: str, where: Sequence[Condition], limit: int
) -> Found | None:
    """After a search that found nothing: forgive the collection's case, or say that there is none such."""
    names = await parts.database.transact(partial(collection_names, reader))
    if collection in names or collection.startswith(UPLOADS_PREFIX):
        return None
    alike = [name for name in names if name.casefold() == collection.casefold()]
    if len(alike) != 1:
        raise NotFound(f"there is no collection {shorten(collection, 80)!r}{suggest(collection, names)}")
    return await search(parts, reader, query, alike[0], where, limit)
