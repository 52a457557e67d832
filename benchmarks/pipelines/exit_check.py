"""How many true and false claims pass the exit check.

The pairs are SciFact's (Wadden et al., CC BY 4.0 and ODC-By), and the model-labelled samples in claims.toml.

uv run python -m benchmarks.pipelines.exit_check DATA [--half tuning] [--name MODEL]
"""

import argparse
import asyncio
import time
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import psutil
from rich.console import Console
from rich.table import Table

from benchmarks.intervals import wilson
from benchmarks.stand_in import lines_of
from blastwall.documents.models.local import Entailment
from blastwall.documents.retrieval import exit_check
from blastwall.documents.retrieval.evidence import Source
from blastwall.documents.retrieval.judges import Judge, LocalJudge
from blastwall.documents.settings import EntailmentSettings
from blastwall_client.citations import Passage

_Pair = tuple[str, str, str, str]
"""The label, the claim, and the passage's title and text."""


def scifact(data: Path, half: str) -> Iterator[_Pair]:
    """Every second claim is for tuning. A claim's pairs stay together."""
    papers = {paper["_id"]: paper for paper in lines_of(data / "scifact/corpus.jsonl.gz")}
    rows = {(row["claim"], row["doc_id"]): row for row in lines_of(data / "scifact/claim_evidence.jsonl")}
    chosen = sorted({int(row["claim_id"]) for row in rows.values()})[half != "tuning" :: 2]
    for (claim, paper), row in rows.items():
        if int(row["claim_id"]) in chosen:
            yield row["label"], claim, papers[paper]["title"], papers[paper]["text"]


def samples() -> Iterator[_Pair]:
    for passage in tomllib.loads(Path(__file__).with_name("claims.toml").read_text())["passages"]:
        for label in ("true", "false", "unstated"):
            yield from (
                (f"sample: {label}", claim, passage["title"], passage["text"]) for claim in passage[label]
            )


async def outcome(judge: Judge, claim: str, title: str, text: str) -> str:
    """As in a run that gives no quote, the check picks its own from the cited passage."""
    source = Source(Passage(id="1:0-1", collection="papers", document="paper", title=title, text=text))
    checked = await exit_check.check(f"{claim} [1:0-1]", {source.id: source}, judge)
    return "fault" if checked.faults else "unchecked" if checked.problems else "verified"


async def main(pairs: list[_Pair], settings: EntailmentSettings) -> None:
    unloaded, model = psutil.Process().memory_info().rss, Entailment(settings)

    async def loaded() -> Entailment:
        return model

    await model.chances("It is loaded.", "It is ready.")
    exit_check.JUDGE_SECONDS = 600  # A busy machine must not change a verdict.
    judged: dict[str, Counter[str]] = defaultdict(Counter)
    by_words: dict[str, Counter[str]] = defaultdict(Counter)
    began = time.process_time()
    for label, *pair in pairs:
        judged[label][await outcome(LocalJudge(loaded), *pair)] += 1
        by_words[label][await outcome(Judge(), *pair)] += 1
    table = Table("Label", "Pairs", "Verified", "95% interval", "No model: verified", "No model: faults")
    for label, found in judged.items():
        low, high = wilson(found["verified"], total := found.total())
        without = (f"{by_words[label][kind] / total:.0%}" for kind in ("verified", "fault"))
        verified = f"{found['verified']} ({found['verified'] / total:.0%})"
        table.add_row(label, str(total), verified, f"{low:.0%} to {high:.0%}", *without)
    seconds, grown = (time.process_time() - began) / len(pairs), psutil.Process().memory_info().rss - unloaded
    Console(width=120).print(table, f"{seconds:.2f} s of CPU a claim, and {grown / 1e6:.0f} MB for the model")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--name", default=EntailmentSettings().name, help="another entailment model")
    given = parser.parse_args()
    asyncio.run(
        main([*scifact(given.data, given.half), *samples()], EntailmentSettings(name=given.name, threads=1))
    )
