"""Which tables may be quoted with no model. One for another year would read like an answer."""

import re
from collections.abc import Sequence
from dataclasses import replace

from blastwall.documents.retrieval.evidence import Source, sources_in
from blastwall.documents.retrieval.router import AGGREGATES
from blastwall.documents.retrieval.words import names, terms
from blastwall.domain.planning import Exchange

_OTHER_YEARS = re.compile(r"\b(?:before|after|not in|except|other than) (?:19|20)\d\d\b", re.IGNORECASE)


def without_wrong_tables(searches: Sequence[Exchange], question: str) -> list[Exchange]:
    kept = []
    for made in searches:
        result = made.outcome.result
        if isinstance(result, dict):
            pairs = zip(result.get("items", []), sources_in(result), strict=True)
            result = result | {"items": [item for item, source in pairs if _may_quote(source, question)]}
        kept.append(replace(made, outcome=replace(made.outcome, result=result)))
    return kept


def _may_quote(source: Source, question: str) -> bool:
    if source.table is None:
        return True
    if _OTHER_YEARS.search(question):
        return False
    wanted = terms(question) - terms("total")
    rows = source.best_rows(wanted)
    if AGGREGATES.search(question) and len(rows) != 1:  # Some of the rows are no count, sum or list.
        return False
    # A file's name does not count here: "results-2023.xlsx" may hold the table for 2022.
    required = {term for term in wanted if term[0].isdigit()}
    required |= terms(" ".join(names(question.partition(" ")[2]))) - terms(source.title)
    held = terms(source.table.quote(rows))
    return required <= held and bool(rows or wanted & terms(" ".join(source.table.title)))
