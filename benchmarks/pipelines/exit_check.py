"""How well the exit check's support score tells SciFact's labels apart (Wadden et al., CC BY 4.0 and ODC-By).

uv run python -m benchmarks.pipelines.exit_check DATA
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import mean

from rich.console import Console
from rich.table import Table

from benchmarks.stand_in import lines_of
from blastwall.documents.retrieval.evidence import Source
from blastwall.documents.retrieval.support import SUPPORTED, support
from blastwall.documents.retrieval.words import terms
from blastwall_client.citations import Passage


def scores(data: Path) -> dict[str, list[float]]:
    """By label. As in a run that gives no quote, the check picks its own from the cited abstract."""
    papers = {paper["_id"]: paper for paper in lines_of(data / "scifact/corpus.jsonl.gz")}
    pairs = {
        (row["claim"], row["doc_id"]): row["label"] for row in lines_of(data / "scifact/claim_evidence.jsonl")
    }
    found = defaultdict(list)
    for (claim, paper), label in pairs.items():
        title, text = papers[paper]["title"], papers[paper]["text"]
        source = Source(Passage(id=paper, collection="scifact", document=paper, title=title, text=text))
        found[label].append(support(claim, source.best_quote(terms(claim)), title))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    found = scores(parser.parse_args().data)
    table = Table("Label", "Pairs", "Mean score", "Passed", "AUC of SUPPORT against it")
    for label, own in found.items():
        area = mean((good > other) + (good == other) / 2 for good in found["SUPPORT"] for other in own)
        passed = mean(score >= SUPPORTED for score in own)
        table.add_row(label, str(len(own)), f"{mean(own):.2f}", f"{passed:.0%}", f"{area:.2f}")
    Console().print(table)


if __name__ == "__main__":
    main()
