"""Search time and ingest memory as a library of short documents grows, with the embedded index.

Each document is two sentences of SciFact (Wadden et al., CC BY 4.0 and ODC-By), and its vector is made up.
At each size, the last thousand go through the real ingest. The rest are written straight to PostgreSQL,
which is far quicker. The index follows them all as it always does.

uv run python -m benchmarks.search_scale DATA
"""

import argparse
import asyncio
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
from sqlalchemy import Connection, func, select, text

from benchmarks.embedding_server import made_up_vector
from benchmarks.scratch_library import scratch_database
from benchmarks.stand_in import lines_of
from blastwall.documents.destinations import Destination
from blastwall.documents.index.embedded import EmbeddedIndex, request_for
from blastwall.documents.index.keywords import Keywords
from blastwall.documents.index.points import Probe
from blastwall.documents.library import Library
from blastwall.documents.search.hybrid import DEPTH, scope_of
from blastwall.documents.settings import EmbeddingSettings, KnowledgeSettings
from blastwall.documents.store.chunking import Chunk
from blastwall.documents.store.editing import editing
from blastwall.domain.readers import Reader
from blastwall.infra.database import Database

MOST_RATIO = 3.0
MOST_GROWTH = 1.25
"""Of the ingest's peak memory from the first size to the last, for it to count as flat."""
_INGESTED = 1_000
_BATCH = 2_000
_READER = Reader("ana", ["role:legal"])
_READERS = (["*"], ["role:legal"], ["ana", "bo"], ["role:sales"])  # She may read three quarters.
_MB = 1 << 20
_LOAD = text("""
    WITH given AS (
        SELECT * FROM unnest(CAST(:names AS text[]), CAST(:texts AS text[]), CAST(:digests AS bytea[]),
            CAST(:vectors AS bytea[])) AS given (name, text, digest, vector)
    ), made AS (
        INSERT INTO documents (collection, name, readers, text, fields, spans, hash, keys)
        SELECT 'papers', name, :readers, text, '{}', '{}', name, ARRAY[name] FROM given RETURNING id, name
    ), embedded AS (
        INSERT INTO vectors SELECT :model, digest, vector FROM given ON CONFLICT DO NOTHING
    )
    INSERT INTO chunks (document, start, heading, text, digest, embedded_by)
    SELECT id, 0, '', text, digest, :model FROM made JOIN given USING (name) RETURNING id
""")


def own_memory(process: int | None = None) -> int:
    """In MB, without mapped files, whose pages the system may drop."""
    memory = psutil.Process(process).memory_info()
    return int(memory.rss - getattr(memory, "shared", 0)) // _MB


async def peaks_during(work: Awaitable[None]) -> tuple[int, int]:
    """The most memory of this process, and of a child that optimizes the index."""
    task, own, child = asyncio.ensure_future(work), 0, 0
    while not (await asyncio.wait([task], timeout=0.5))[0]:
        own = max(own, own_memory())
        with suppress(psutil.Error):  # It has just ended.
            optimizers = (each for each in psutil.Process().children() if "optimize" in str(each.cmdline()))
            child = max([child, *(own_memory(each.pid) for each in optimizers)])
    await task
    return max(own, own_memory()), child


def load(model: str, first: int, texts: Sequence[str], connection: Connection) -> None:
    counts = (made_up_vector(each) for each in texts)
    rows: dict[str, Sequence[object]] = {
        "names": [f"{first + at}.txt" for at in range(len(texts))],
        "texts": list(texts),
        "digests": [Chunk(0, each).digest for each in texts],
        "vectors": [(each / (np.linalg.norm(each) or 1)).astype("<f2").tobytes() for each in counts],
    }
    with editing(connection, Destination.shared("papers")) as edit:
        for part, readers in enumerate(_READERS):
            own = {name: values[part :: len(_READERS)] for name, values in rows.items()}
            edit.changed += connection.scalars(_LOAD, own | {"readers": readers, "model": model})


def ingest(
    url: str, settings: KnowledgeSettings, folder: Path, first: int, texts: list[str]
) -> tuple[int, float]:
    """In one process for all sizes, with no index. Gives its peak memory, and its CPU for a document."""

    async def work() -> None:
        database = Database(url)
        library = Library(database, settings, folder)
        for number, each in enumerate(texts, first):
            to = Destination.shared("papers", _READERS[number % len(_READERS)])
            result = await library.ingest(to, f"{number}.txt", await library.stage(each.encode()))
            assert result.outcome == "added", result
        await library._maintenance.fill()
        await library.aclose()
        database.close()

    began = time.process_time()
    peak, _ = asyncio.run(peaks_during(work()))
    return peak, (time.process_time() - began) * 1000 / len(texts)


async def follow(library: Library) -> None:
    """Until the index has nothing left to do."""
    await library.catch_up()
    follower, index = await library._parts.follower(), await _index_of(library)
    await follower.tidy()
    while index._optimizer:
        await asyncio.sleep(1)
        await follower.tidy()
    await library.catch_up()


async def race(library: Library, queries: list[str]) -> tuple[list[float], list[float], float]:
    """Milliseconds of each search, of its embedding and Qdrant query alone, and of CPU for a search."""
    embedder, shard = await library._parts.embedder(), (await _index_of(library))._opened()
    keywords, scope = Keywords("english"), scope_of(_READER, None, time.time())

    async def ours(query: str) -> None:
        found = await library.search(_READER, query)
        assert (len(found.items), found.notes) == (8, []), found.notes

    async def raw(query: str) -> None:
        probe = Probe(keywords.of_query(query), await embedder.query(query), scope, DEPTH)
        assert shard.query(request_for(probe))

    times: dict[object, list[float]] = {ours: [], raw: []}
    cpu = []
    for at, query in enumerate(queries):
        # Whichever is second finds the pages warm, so they take turns to be first.
        for way in (ours, raw) if at % 2 else (raw, ours):
            began, used = time.perf_counter(), time.process_time()
            await way(query)
            times[way].append((time.perf_counter() - began) * 1000)
            cpu += [(time.process_time() - used) * 1000] if way is ours else []
    return times[ours], times[raw], statistics.median(cpu)


async def main(data: Path, sizes: list[int], url: str) -> bool:
    queries = [query["text"] for query in lines_of(data / "scifact/queries.jsonl")]
    papers = (paper["text"] for paper in lines_of(data / "scifact/corpus.jsonl.gz"))
    sentences = [each for paper in papers for each in paper.split(". ") if 60 <= len(each) <= 240]
    chance = random.Random(0)  # noqa: S311

    def texts(count: int) -> list[str]:
        return [". ".join(chance.sample(sentences, 2)) for _ in range(count)]

    settings = KnowledgeSettings(embeddings=EmbeddingSettings(name="stand-in", base_url=url))
    ratios, peaks, done = [], [], 0
    async with scratch_database() as (database, folder):
        library, address = Library(database, settings, folder), database._url.render_as_string(False)
        with ProcessPoolExecutor(1, get_context("spawn")) as worker:
            for size in sizes:
                last = size - _INGESTED
                for first in range(done, last, _BATCH):
                    batch = texts(min(_BATCH, last - first))
                    await database.transact(partial(load, library._parts.model_key, first, batch))
                ingesting = worker.submit(ingest, address, settings, folder, last, texts(_INGESTED))
                peak, ingest_cpu = await asyncio.wrap_future(ingesting)
                began = sum(os.times()[:4])
                following, optimizing = await peaks_during(follow(library))
                index_cpu = sum(os.times()[:4]) - began
                ours, raw, search_cpu = await race(library, queries)
                ratios.append(statistics.median(ours) / statistics.median(raw))
                peaks.append(peak)
                stored = await database.transact(
                    lambda tx: tx.scalar(select(func.pg_database_size(func.current_database())))
                )
                indexed = sum(file.stat().st_blocks * 512 for file in (folder / "index").rglob("*"))
                sys.stdout.write(
                    f"{size:,} documents (load average {os.getloadavg()[0]:.1f})\n"
                    f"  search  {search_cpu:.1f} ms of CPU; {_spread(ours)}\n"
                    f"  raw     {_spread(raw)}; ratio {ratios[-1]:.2f}\n"
                    f"  ingest  {peak} MB at its peak, {ingest_cpu:.1f} ms of CPU a document\n"
                    f"  index   {index_cpu:.0f} s of CPU for {size - done:,} more; peak {following} MB, "
                    f"{own_memory()} MB after, {optimizing} MB in the optimizer\n"
                    f"  disk    PostgreSQL {(stored or 0) // _MB:,} MB, index {indexed // _MB:,} MB\n"
                )
                sys.stdout.flush()
                done = size
        await library.aclose()
    fast, flat = max(ratios) <= MOST_RATIO, peaks[-1] <= MOST_GROWTH * peaks[0]
    sys.stdout.write(
        f"search within {MOST_RATIO:g} times raw: {'met' if fast else 'missed'}\n"
        f"ingest memory flat ({peaks[-1] / peaks[0]:.2f} times): {'met' if flat else 'missed'}\n"
    )
    return fast and flat


async def _index_of(library: Library) -> EmbeddedIndex:
    index = (await library._parts.follower())._index
    assert isinstance(index, EmbeddedIndex)
    return index


def _spread(times: list[float]) -> str:
    return f"median {statistics.median(times):.1f} ms, p95 {statistics.quantiles(times, n=20)[-1]:.1f} ms"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--documents", type=int, nargs="+", default=[4_000, 40_000, 400_000])
    given = parser.parse_args()
    command = [sys.executable, "-m", "benchmarks.embedding_server"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        met = asyncio.run(main(given.data, sorted(given.documents), server.stdout.readline().strip()))
    sys.exit(not met)
