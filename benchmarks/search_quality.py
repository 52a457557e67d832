"""Search quality, as nDCG@10, on the half of each set that the defaults were not tuned on.

The sets are SciFact (Wadden et al., CC BY 4.0 and ODC-By), and HotpotQA (Yang et al.) and MuSiQue (Trivedi
et al.) as sampled by HippoRAG.

uv run python -m benchmarks.search_quality DATA [--keep FOLDER]
"""

import argparse
import asyncio
import math
import sys
import time
from pathlib import Path
from statistics import fmean

from benchmarks.intervals import paired
from benchmarks.scratch_library import scratch_database
from benchmarks.stand_in import ingest_passages, lines_of
from blastwall.documents.library import Library
from blastwall.documents.models import embedder
from blastwall.documents.search import hybrid
from blastwall.documents.settings import (
    FAST_EMBEDDINGS,
    EmbeddingSettings,
    KnowledgeSettings,
    RerankerSettings,
)
from blastwall.domain.readers import Reader

TARGET = 0.75
"""For the default, on SciFact."""
SETS = {"scifact": "scifact/queries.jsonl"} | {
    name: f"multihop/{name}/questions.jsonl" for name in ("hotpotqa", "musique")
}
_DEFAULT = EmbeddingSettings(threads=1)
SEARCHES = {
    "keywords": KnowledgeSettings(embeddings=None),
    "fast model": KnowledgeSettings(embeddings=EmbeddingSettings(name=FAST_EMBEDDINGS, threads=1)),
    "default": KnowledgeSettings(embeddings=_DEFAULT),
    "reranked": KnowledgeSettings(embeddings=_DEFAULT, reranker=RerankerSettings(threads=1)),
}
_PASSAGES = 20  # A long document has several, and ten documents are scored.


def ndcg(ranked: list[str], relevant: set[str]) -> float:
    gain = sum(1 / math.log2(rank + 2) for rank, name in enumerate(ranked[:10]) if name in relevant)
    return gain / sum(1 / math.log2(rank + 2) for rank in range(min(len(relevant), 10)))


async def measure(library: Library, queries: list[tuple[str, set[str]]]) -> tuple[list[float], float]:
    """Each query's score, and the milliseconds of CPU for one."""
    assert not (await library.search(Reader("reader"), "load the models")).notes
    scores, began = [], time.process_time()
    for query, relevant in queries:
        found = await library.search(Reader("reader"), query, limit=_PASSAGES)
        assert not found.notes, found.notes  # A search that fell back would measure something else.
        documents = dict.fromkeys(item.document.removesuffix(".md") for item in found.items)
        scores.append(ndcg(list(documents), relevant))
    cpu = (time.process_time() - began) * 1000 / len(queries)
    await library.aclose()
    return scores, cpu


async def compare(file: Path, keep: Path | None, half: str) -> float:
    """Each set has a library of its own. Every second query, from the first, is for tuning."""
    rows = lines_of(file)[half != "tuning" :: 2]
    queries = [
        (row.get("text") or row["question"], set(row.get("relevant") or row["gold_ids"])) for row in rows
    ]
    scores: dict[str, list[float]] = {}
    async with scratch_database(keep and keep / file.parent.name) as (database, folder):
        await ingest_passages(Library(database, SEARCHES["keywords"], folder), file.parent)
        for label, settings in SEARCHES.items():
            library, began = Library(database, settings, folder), time.process_time()
            await library.catch_up()
            indexing = time.process_time() - began
            own, cpu = await measure(library, queries)
            sys.stdout.write(
                f"{file.parent.name}, {label}: {fmean(own):.3f}, {cpu:.0f} ms of CPU a search,"
                f" {indexing:.0f} s to index\n"
            )
            for other, theirs in scores.items():
                low, high = paired(own, theirs)
                sys.stdout.write(
                    f"    over {other}: {fmean(own) - fmean(theirs):+.3f} ({low:+.3f} to {high:+.3f})\n"
                )
            sys.stdout.flush()
            scores[label] = own
    return fmean(scores["default"])


async def main(data: Path, keep: Path | None, half: str) -> bool:
    hybrid.RERANK_SECONDS = 600  # A busy machine must not change the order.
    embedder.QUERY_SECONDS = 600
    means = {name: await compare(data / file, keep, half) for name, file in SETS.items()}
    met = means["scifact"] >= TARGET
    sys.stdout.write(f"target {TARGET} on SciFact: {'met' if met else 'missed'}\n")
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path, help="a state folder to use again")
    parser.add_argument("--half", choices=["tuning", "held-out"], default="held-out")
    given = parser.parse_args()
    sys.exit(not asyncio.run(main(given.data, given.keep, given.half)))
