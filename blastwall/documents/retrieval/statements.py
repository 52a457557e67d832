"""What code can tell of a claim and its cited passages, before any model judges their meaning."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from blastwall.documents.retrieval import figures, table_figures
from blastwall.documents.retrieval.evidence import Source
from blastwall.documents.retrieval.judges import Statement
from blastwall.documents.retrieval.words import sentences, terms
from blastwall.documents.table_text import TableText

_PASSAGE_CHARS = 2_000
"""About what a classifier reads. The passages of one claim share it."""
_MOST_ROWS = 3
_MARKUP = re.compile(r"^(?:[-*\u2022#]+|\d{1,2}[.)]) +|\*\*|`")
_TOKEN = re.compile(r"\w+|[^\w\s\"'\u2018\u2019\u201c\u201d]")


@dataclass(frozen=True)
class Evidence:
    """What one cited passage has on a claim."""

    source: Source
    quote: str
    """As the citation shows it."""
    near: str
    """The quote's whole sentences, or its rows written out."""
    wide: str
    fault: str | None = None
    """Why a figure is not this table's."""
    has_figures: bool = False
    """Whether this table has them in the right rows."""


def plain(claim: str) -> str:
    """Without a list's bullet or number, which is no figure."""
    return _MARKUP.sub("", claim)


def evidence_of(claim: str, source: Source, quote: str, share: int = 1) -> Evidence:
    """`share` is the number of passages that the claim cites."""
    text = source.passage.text
    if table := TableText.parse(text):
        checked, wanted = table_figures.check_rows(claim, table), terms(claim)
        most = max(len(wanted & terms(row)) for row in table.rows)
        rows = checked.rows or [row for row in table.rows if len(wanted & terms(row)) == most][:_MOST_ROWS]
        written = table_figures.written_out(table, rows)
        is_right = bool(checked.rows) and not checked.fault
        return Evidence(source, table.quote(rows), written, written, checked.fault, is_right)
    # A model may quote "liable" out of "not liable", so whole sentences are judged.
    spans, start = sentences(text), text.find(quote)
    quoted = [(a, b) for a, b in spans if a < start + len(quote) and b > start]
    if start < 0 or not quoted:
        return Evidence(source, quote, quote, text[:_PASSAGE_CHARS])
    first, last = quoted[0][0], quoted[-1][1]
    room = max(_PASSAGE_CHARS // share - (last - first), 0)
    if not room:  # One endless sentence: keep the quote in view.
        first, last = max(first, start - 200), min(last, start + len(quote) + 200)
    before = min(first, max(room // 2, room - (len(text) - last)))
    around = [(a, b) for a, b in spans if a >= first - before and b <= last + room - before] or [
        (first, last)
    ]
    wide = text[min(first, around[0][0]) : max(last, around[-1][1])]
    return Evidence(source, quote, text[first:last], wide)


def wrong_figure(claim: str, cited: Sequence[Evidence], computed: str) -> str | None:
    """Why one of the claim's figures is not its sources'. `computed` has the run's counts and sums."""
    fault = next((each.fault for each in cited if each.fault), None)
    if fault and not any(each.has_figures for each in cited):
        return fault
    if absent := figures.lacking(claim, f"{all_of(cited)}\n{computed}"):
        return f"has the figure {absent[0].text}, which is not in what it cites"
    return None


def labels_of(cited: Sequence[Evidence]) -> str:
    """The names, pages and sections, which a claim may mention."""
    passages = (each.source.passage for each in cited)
    return "\n".join(str(part) for p in passages for part in (p.document, p.title, p.section, p.page) if part)


def all_of(cited: Sequence[Evidence]) -> str:
    return "\n".join([labels_of(cited), *(each.source.passage.text for each in cited)])


def is_verbatim(claim: str, cited: Sequence[Evidence]) -> bool:
    """Whether it is a whole sentence of a passage. A part of one may say the opposite."""
    texts = (each.source.passage.text for each in cited if not TableText.parse(each.source.passage.text))
    return any(_tokens(claim) == _tokens(text[a:b]) for text in texts for a, b in sentences(text))


def statement_of(claim: str, cited: Sequence[Evidence]) -> Statement:
    near, wide = (
        "\n\n".join(dict.fromkeys(f"{each.source.title}\n{getattr(each, part)}" for each in cited))
        for part in ("near", "wide")
    )
    return Statement(claim, near, wide)


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.casefold().rstrip(".\"'\u2019\u201d "))
