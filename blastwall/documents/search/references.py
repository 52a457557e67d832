"""From "subject to Section 4.3" to the section that it means."""

import re
from collections.abc import Sequence

from blastwall.documents.files import Section
from blastwall.domain.letters import fold

_MOST_REFERENCES = 8
_ANNEX = r"(?:exhibit|schedule|annex|appendix|attachment|addendum)"
_NUMBER = r"(?:\d+[a-z]?(?:\.\d+)*|[ivxlc]+)(?!\w)(?:\s?\([a-z0-9]{1,4}\))*"
_KEYWORD = (
    r"(?:§+|\b(?:(?:sub-?)?(?:section|clause|paragraph)s?|articles?|chapters?|parts?|items?|secs?\.|art\.))"
)
_CITED = re.compile(
    rf"{_KEYWORD}\s*(?P<numbers>{_NUMBER}(?:\s*(?:,|&|and/or|and|or|through|to|,\s*and|,\s*or)\s*{_NUMBER}){{0,20}})"
    rf"(?:\s+(?:of|in)\s+(?P<within>{_ANNEX}\s+\w{{1,4}}\b))?"
    rf"|\b(?P<annex>{_ANNEX}\s+(?:\d+(?:\.\d+)*|[ivx]+|[a-z])(?:-\d+)?\b)"
)
_PLAIN_NUMBER = re.compile(rf"(?<!\w){_NUMBER}")
_RANGE = re.compile(rf"(?<!\w)({_NUMBER})\s*(?:through|to)\s*({_NUMBER})")
_ROMAN = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100}


def resolve(reference: str, sections: Sequence[Section], origin: int = 0) -> tuple[list[Section], list[str]]:
    """The sections that the words point to, and notes on those that are not there.

    `origin` is where the words stand: an exhibit may number its clauses anew.
    """
    words = " ".join(fold(reference).split())
    cited = _cited(words, sections)
    if not cited:
        found = _numbered(words, sections, origin) or _headed(words, sections)
        if found or not _PLAIN_NUMBER.fullmatch(words):
            return [found] if found else [], []
        cited = [(words, None)]
    found_all, notes = [], []
    for number, within in cited[:_MOST_REFERENCES]:
        annex = _numbered(within, sections, 0) if within else None
        inside = [
            each for each in sections if not within or (annex and annex.start <= each.start < annex.end)
        ]
        found = _numbered(number, inside, origin)
        if found is None and "(" in number and (found := _numbered(number.partition("(")[0], inside, origin)):
            notes.append(f"{number} is not set apart in the document; this is all of {found.number}.")
        if found is None:
            notes.append(f"The document has no section {number}{f' of {within}' if within else ''}.")
        elif found not in found_all:
            found_all.append(found)
    if len(cited) > _MOST_REFERENCES:
        notes.append(f"Only the first {_MOST_REFERENCES} of {len(cited)} references were followed.")
    return found_all, notes


def _cited(words: str, sections: Sequence[Section]) -> list[tuple[str, str | None]]:
    cited: list[tuple[str, str | None]] = []
    for match in _CITED.finditer(words):
        numbers = [match["annex"]] if match["annex"] else _spelt_out(match["numbers"], sections)
        cited += [(number, match["within"]) for number in numbers]
    return list(dict.fromkeys(cited))


def _spelt_out(numbers: str, sections: Sequence[Section]) -> list[str]:
    """With those that "4.1 through 4.4" has in between."""
    own = [_canonical(fold(section.number)) for section in sections if section.number]

    def between(span: re.Match[str]) -> str:
        first, last = _canonical(span[1]), _canonical(span[2])
        inner = own[own.index(first) + 1 : own.index(last)] if first in own and last in own else []
        return " ".join([span[1], *(one for one in inner if one.count(".") == first.count(".")), span[2]])

    return _PLAIN_NUMBER.findall(_RANGE.sub(between, numbers))


def _numbered(number: str, sections: Sequence[Section], origin: int) -> Section | None:
    numbered = [(section, fold(section.number)) for section in sections if section.number]
    matches = [section for section, own in numbered if own == number]
    matches = matches or [section for section, own in numbered if _canonical(own) == _canonical(number)]
    annexes = [section for section, own in numbered if re.match(_ANNEX, own)]

    def annex_at(offset: int) -> Section | None:
        return next((annex for annex in annexes if annex.start <= offset < annex.end), None)

    # The longest, since a table of contents repeats each number.
    home = annex_at(origin)
    return max(
        matches, key=lambda each: (annex_at(each.start) in (home, each), each.end - each.start), default=None
    )


def _headed(words: str, sections: Sequence[Section]) -> Section | None:
    """By its heading: the same words, a heading that the words hold, or one that holds the words."""
    wanted = _padded(words)
    headed = [(section, own) for section in sections if (own := _padded(fold(section.heading))).strip()]
    for matches in (
        [(0, section) for section, own in headed if own == wanted],
        [(0, section) for section, own in headed if wanted.strip() and wanted in own],
        [(len(own), section) for section, own in headed if own in wanted],
    ):
        if matches:
            return max(matches, key=lambda match: (match[0], match[1].end - match[1].start))[1]
    return None


def _padded(words: str) -> str:
    return " " + " ".join(re.findall(r"\w+", words)) + " "


def _canonical(number: str) -> str:
    """So that 4.03 is 4.3, and Article IV is 4."""
    number = number.replace(" (", "(").strip(" .")
    if number and all(letter in _ROMAN for letter in number):
        values = [_ROMAN[letter] for letter in number]
        return str(
            sum(
                -value if value < after else value
                for value, after in zip(values, [*values[1:], 0], strict=True)
            )
        )
    return re.sub(r"(?<!\d)0+(?=\d)", "", number).removesuffix(".0")
