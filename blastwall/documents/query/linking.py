"""From the text in a condition to the stored values that it means."""

import re
from itertools import islice

from sqlalchemy import select

from blastwall.documents.queries import NAME, Linked, Unmatched
from blastwall.documents.query.findings import Findings, quoted
from blastwall.documents.query.holdings import LONG_VALUE, Holdings, text_of
from blastwall.documents.query.paths import Path
from blastwall.documents.query.vocabulary import MATCHES, Vocabulary
from blastwall.documents.spelling import words_of
from blastwall.documents.tables import documents
from blastwall.domain.letters import fold

_SUGGESTIONS = 5
_SEPARATOR = re.compile(r"[;,|/]")


def link_value(holdings: Holdings, path: Path, given: str, findings: Findings) -> list[str]:
    """The stored values of the path's field. With none, `findings` names the value as unmatched."""
    assert path.field is not None
    if len(given) > LONG_VALUE:
        column = text_of(holdings.source(path.collection), path.field)
        stored = [given] if holdings.holds(path.collection, column == given) else []
        if not stored:
            findings.unmatched.append(Unmatched(field=str(path), value=given))
        return stored
    # A record that nothing links to is still a true value of the link, with a count of zero.
    places = [(path.collection, path.field)]
    if path.link:
        places += dict.fromkeys([(path.link.target, path.link.target_field), (path.link.target, NAME)])
    vocabularies = [holdings.vocabulary(*place) for place in places]
    index, stored, typo = _best(vocabularies, given)
    if not stored:
        findings.unmatched.append(
            Unmatched(field=str(path), value=given, suggestions=_suggestions(vocabularies, given))
        )
        return []
    if stored != [given]:
        findings.link(Linked(kind="value", field=str(path), given=given, stored=stored, typo=typo))
    if index == 0:
        _remark_on_lists(vocabularies[0], path, stored[0], findings)
    elif path.link and places[index][1] != path.link.target_field:
        keys = select(text_of(documents, path.link.target_field)).where(
            holdings.readable(path.link.target), documents.c.name.in_(stored)
        )
        return [key or "" for key in holdings.connection.scalars(keys)]
    return stored


def values_with(vocabulary: Vocabulary, given: str, *, at_start: bool) -> list[str]:
    """The values that hold the text, whatever its case and accents."""
    needle = fold(given)
    if at_start:
        return [value for value in vocabulary.values if fold(value).startswith(needle)]
    return [value for value in vocabulary.values if needle in fold(value)]


def _best(vocabularies: list[Vocabulary], given: str) -> tuple[int, list[str], bool]:
    """Which vocabulary, its values, and whether by a typo. What could mean two things means none."""
    for index, vocabulary in enumerate(vocabularies):
        if stored := vocabulary.spelt_as(given):
            return index, stored, False
    words = words_of(given)
    ranked: dict[int, dict[str, tuple[int, list[str]]]] = {}
    for index, vocabulary in enumerate(vocabularies):
        for found in vocabulary.find(words):
            if found.end - found.start < len(words) or (not found.whole and found.key.isdigit()):
                continue
            rank = MATCHES.index(found.match) * 2 + (not found.whole)
            values = vocabulary.stored(found.key)[:1] or islice(vocabulary.holding(found.key), _SUGGESTIONS)
            for value in values:
                meanings = ranked.setdefault(max(rank, 2 + (not found.whole)), {})
                meanings.setdefault(" ".join(words_of(value)), (index, vocabulary.spelt_as(value)))
    if not ranked or len(ranked[min(ranked)]) > 1:
        return 0, [], False
    ((index, stored),) = ranked[min(ranked)].values()
    return index, stored, min(ranked) >= 2 * MATCHES.index("typo")


def _suggestions(vocabularies: list[Vocabulary], given: str) -> list[str]:
    key = " ".join(words_of(given))
    close = [
        value
        for vocabulary in vocabularies
        for value in (*islice(vocabulary.holding(key), _SUGGESTIONS), *vocabulary.nearest(given))
    ]
    return list(dict.fromkeys(close))[:_SUGGESTIONS]


def _remark_on_lists(vocabulary: Vocabulary, path: Path, value: str, findings: Findings) -> None:
    """A cell such as "Delaware; New York" is not equal to either, and the asker should know that."""
    words = words_of(value)
    lists = [
        other
        for other in islice(vocabulary.holding(" ".join(words)), 100)
        if words in map(words_of, _SEPARATOR.split(other))
    ]
    if lists:
        findings.remarks.append(
            f"{quoted([value])} was not matched where {path} lists more: {quoted(lists)}."
        )
