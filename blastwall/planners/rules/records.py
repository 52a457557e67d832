"""Which of the records that look-ups returned a name can mean."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from blastwall.domain.letters import fold
from blastwall.domain.planning import Link
from blastwall.domain.values import Json, JsonObject, shorten
from blastwall.planners.rules.rows import rows_in
from blastwall.planners.rules.tokens import word_set

_SEPARATORS = re.compile(r"[\s,.;:!?()\"-]+")
_NAMELESS = word_set(
    "a an the and or & of for in on at to it me us him her them this that one "
    "inc ltd llc corp co gmbh company mr mrs ms dr"
)
"""Alone, these name no record, even if only one label holds them."""
_MOST_LISTED = 10
_MOST_COMPARED = 2_000


@dataclass(frozen=True)
class Record:
    key: Json
    label: str
    words: str
    """The label as `spaced` spells it."""


def records_in(results: Iterable[Json], link: Link) -> list[Record]:
    """Each record once."""
    labels = {
        row[link.key]: str(row.get(link.label) or "")
        for result in results
        for row in _rows(result, link)
        if isinstance(row.get(link.key), str | int)
    }
    return [Record(key, label, spaced(label)) for key, label in labels.items()]


def spaced(text: str) -> str:
    """Folded words with a space on both sides of each, so that `in` finds whole words only."""
    return f" {_SEPARATORS.sub(' ', fold(text)).strip()} "


def called(name: str, records: Sequence[Record]) -> list[Record]:
    """Those whose label or key is the name."""
    words, key = spaced(name), fold(name).removeprefix("#")
    return [record for record in records if record.words == words or fold(str(record.key)) == key]


def partly_called(name: str, records: Sequence[Record]) -> list[Record]:
    words = spaced(name)
    # A number is a key. As a part of a label ("Studio 54") it would find some other record.
    if words.strip().removeprefix("#").isdigit() or _NAMELESS.issuperset(words.split()):
        return []
    return [record for record in records if words in record.words]


def resembling(name: str, records: Sequence[Record]) -> list[Record]:
    """To suggest, never to act on."""
    by_words = {record.words: record for record in records[:_MOST_COMPARED]}
    close = difflib.get_close_matches(spaced(name), by_words, n=3, cutoff=0.8)
    return partly_called(name, records) or [by_words[words] for words in close]


def listing(records: Sequence[Record]) -> str:
    listed = [shorten(" ".join(f"{r.label} ({r.key})".split()), 100) for r in records[:_MOST_LISTED]]
    more = [f"{len(records) - _MOST_LISTED:,} more"] if len(records) > _MOST_LISTED else []
    return " or ".join(listed + more)


def _rows(result: Json, link: Link) -> list[JsonObject]:
    is_one_row = isinstance(result, dict) and link.key in result and link.label in result
    return [result] if is_one_row else rows_in(result) or []
