"""Precision and recall of extraction by rules on CUAD (The Atticus Project, CC BY 4.0).

uv run python -m benchmarks.extraction DATA [--half tuning] [--errors]

The contracts are ingested with no labels, and the `rules` planner is then asked one question on two fields.
"""

import argparse
import asyncio
import json
import logging
import re
import tarfile
import tomllib
import zlib
from collections import Counter
from collections.abc import Iterator
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any

from rich.console import Console
from rich.table import Table

from benchmarks.intervals import wilson
from benchmarks.scratch_library import scratch_database
from benchmarks.stand_in import Reads, ingest, run
from blastwall.documents.library import Library
from blastwall.documents.queries import FieldSource
from blastwall.documents.retrieval.planner import RetrievalPlanner
from blastwall.documents.settings import KnowledgeSettings
from blastwall.domain.readers import Reader
from blastwall.infra.logs import configure_logs
from blastwall.planners import RulesPlanner

HALVES = ("tuning", "held-out")
QUESTION = "Which contracts with uncapped liability expire before June 2021?"
_EXPIRY = "expiration_date"

Labels = dict[str, Any]


def contracts(data: Path, half: str) -> Iterator[tuple[str, bytes, Labels]]:
    """One half of the contracts, split by a hash of their names, with their labels."""
    with (data / "cuad/labels.jsonl").open(encoding="utf-8") as lines:
        labels = {label["file"]: label for label in map(json.loads, lines)}
    with tarfile.open(data / "cuad/contracts.tar.xz") as archive:
        for member in archive:
            name = PurePosixPath(member.name).name
            if HALVES[zlib.crc32(name.encode()) % 2] == half and (file := archive.extractfile(member)):
                yield name, file.read(), labels[name]


def agrees(value: str | bool, label: str | bool | None) -> bool:
    """A label may say more: "Ontario, Canada" for Ontario, or "England and Wales" for England."""
    if isinstance(value, bool):
        return value == label
    return re.search(rf"(?<!West )\b{re.escape(value)}\b", str(label or ""), re.IGNORECASE) is not None


async def measure(data: Path, half: str, console: Console, errors: bool) -> None:
    config = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    settings = KnowledgeSettings(embeddings=None, collections={"contracts": {"fields": config}})
    labels: dict[str, Labels] = {}
    async with scratch_database() as (database, folder):
        library, reader = Library(database, settings, folder), Reader("reader")
        try:
            for name, content, label in contracts(data, half):
                labels[name] = label
                await ingest(library, "contracts", name, content)
            found = {
                name: {each.field: each for each in (await library.fetch(reader, document=name)).fields}
                for name in labels
            }
            reads = Reads(library)
            answer = (await run(RetrievalPlanner(RulesPlanner(), None), QUESTION, reads.cards, reads)).last
        finally:
            await library.aclose()
    counts: dict[str, Counter[str]] = {field: Counter() for field in config}
    for name, values in found.items():
        for field in config:
            one, label = values.get(field), labels[name][field]
            right = one is not None and agrees(one.value, label)
            counts[field].update(labelled=bool(label), found=bool(one), right=right)
            if errors and not right and (one or label):
                quotes = [passage.text for passage in one.passages] if one else []
                console.print(f"{name}: {field} is {label}, not {one and one.value} {quotes}", markup=False)
    counts |= _expiry_in_detail([(found[name].get(_EXPIRY), labels[name][_EXPIRY]) for name in labels])
    listed = set(answer.value or ())
    expected = {
        n for n, row in labels.items() if row["uncapped_liability"] and (row[_EXPIRY] or "9") < "2021-06"
    }
    counts["the question"] = Counter(labelled=len(expected), found=len(listed), right=len(listed & expected))
    console.print(_table(f"The {half} half: {len(labels)} contracts", counts))
    console.print((answer.answer or "").rpartition("\n\n")[2], markup=False)


def _expiry_in_detail(pairs: list[tuple[FieldSource | None, str | None]]) -> dict[str, Counter[str]]:
    near = Counter(labelled=sum(bool(label) for _, label in pairs))
    written, derived = Counter[str](), Counter[str]()
    for one, label in pairs:
        if one:
            apart = abs(date.fromisoformat(one.value) - date.fromisoformat(label)).days if label else None
            near.update(found=1, right=apart in (0, 1))
            (derived if one.how else written).update(found=1, right=apart == 0)
    return {"expiry, a day's tolerance": near, "expiry, written": written, "expiry, derived": derived}


def _table(title: str, counts: dict[str, Counter[str]]) -> Table:
    table = Table("Field", "Labelled", "Found", "Right", "Precision (95%)", "Recall (95%)", title=title)
    for name, count in counts.items():
        shares = (
            "{:.3f} ({:.2f}-{:.2f})".format(count["right"] / total, *wilson(count["right"], total))
            if total
            else ""
            for total in (count["found"], count["labelled"])
        )
        table.add_row(name, *(str(count[key] or "") for key in ("labelled", "found", "right")), *shares)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds cuad/")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--errors", action="store_true", help="list every wrong or missed value")
    options = parser.parse_args()
    configure_logs(logging.ERROR)
    asyncio.run(measure(options.data, options.half, Console(width=120, soft_wrap=True), options.errors))


if __name__ == "__main__":
    main()
