"""Which tables may be quoted with no model. One for another year would read like an answer."""

import re
from collections.abc import Sequence

from blastwall.documents.retrieval.evidence import Source, only, sources_in
from blastwall.documents.retrieval.router import AGGREGATES
from blastwall.documents.retrieval.words import names, terms
from blastwall.documents.table_text import TableText
from blastwall.domain.planning import Exchange

_OTHER_YEARS = re.compile(r"\b(?:before|after|not in|except|other than) (?:19|20)\d\d\b", re.IGNORECASE)


def without_wrong_tables(searches: Sequence[Exchange], question: str) -> list[Exchange]:
    wanted = terms(question) - terms("total")
    found = {source.id: source for made in searches for source in sources_in(made.outcome.result)}
    rivals = [source.table for source in found.values() if source.table and source.best_rows(wanted)]
    return only(searches, lambda source: _may_quote(source, question, rivals))


def _may_quote(source: Source, question: str, rivals: Sequence[TableText]) -> bool:
    """`rivals` are the tables that have a row with some word of the question."""
    if source.table is None:
        return True
    wanted = terms(question) - terms("total")
    rows = source.best_rows(wanted)
    # A passage has only some of the rows, so it cannot give a count, a sum or a full list.
    if _OTHER_YEARS.search(question) or (AGGREGATES.search(question) and len(rows) != 1):
        return False
    # A file's name does not count here: "results-2023.xlsx" may hold the table for 2022.
    figures = {term for term in wanted if term[0].isdigit()}
    named = terms(" ".join(names(question.partition(" ")[2]))) - terms(source.title)
    columns = wanted & terms(" ".join(table.header for table in rivals))
    lacking = wanted - terms(source.table.quote(rows))
    if lacking & (figures | named | columns):
        return False
    is_a_guess = lacking and not columns - figures and len({table.header for table in rivals}) > 1
    return not is_a_guess and bool(rows or wanted & terms(" ".join(source.table.title)))
