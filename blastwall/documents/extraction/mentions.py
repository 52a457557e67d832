"""The values of a field's type that a stretch of text holds."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import regex

from blastwall.documents.extraction.cues import literal
from blastwall.documents.extraction.settings import ExtractedField
from blastwall.documents.fields import FieldType
from blastwall.documents.sheets.conventions import DATE_ORDER, DECIMAL, Readings, proof, proven
from blastwall.documents.sheets.dates import find_dates, is_dotted
from blastwall.documents.sheets.numbers import SCALES, UNIT, number_readings
from blastwall.domain.values import Json

_NUMBER = regex.compile(
    rf"(?<![\w.,/-])(?P<number>-?(?:{UNIT} ?)?-?\d++(?:[.,'\u2019]\d++| \d{{3}}\b)*+)"
    rf"(?: ?(?P<scale>(?i:{'|'.join(SCALES)}))\b|(?![\w/]|-\d))"
)
_MONEY = regex.compile(rf"-?{UNIT}")
_CLAUSE = regex.compile(r"(?ri)(?:\b(?:sections?|clauses?|articles?|paragraphs?)|§)\s*$")
_WORD = r"[\p{Lu}\d](?:[\w&'\u2019/-]|\.(?=\w))*+"
_NAME = regex.compile(
    rf"\b{_WORD}(?:(?: (?:of|de|van|von|&))?(?: +|\n(?=\p{{Lu}}\p{{Ll}}+[ ,.])){_WORD}){{0,7}}"
)


class Mention(NamedTuple):
    start: int
    end: int
    readings: Readings
    """A text has the single reading "text"."""


def mentions(text: str, field: ExtractedField) -> list[Mention]:
    """In order. Text with no choices to go by is taken to be a name: a run of capitalised words."""
    if field.type is FieldType.DATE:
        return [Mention(*found) for found in find_dates(text)]
    if field.type is FieldType.NUMBER:
        return list(_numbers(text))
    if field.choices:
        expression, values = _choices(tuple(field.choices.items()))
        return [
            Mention(*match.span(), {"text": values[(match.lastindex or 1) - 1]})
            for match in expression.finditer(text)
        ]
    return [Mention(*match.span(), {"text": " ".join(match[0].split())}) for match in _NAME.finditer(text)]


class Conventions:
    """Settles 01/02/2024 and 1.234 by the config, or by what the rest of the document proves."""

    def __init__(self, text: str) -> None:
        self._text = text

    def value(self, raw: str, readings: Readings, field: ExtractedField) -> Json:
        """The one meaning, or Unclear."""
        is_open = len(set(readings.values())) > 1
        if field.type is FieldType.DATE:
            order = (field.date_order or ("dmy" if is_dotted(raw) else self._order)) if is_open else None
            return DATE_ORDER.read(raw, readings, order)
        if field.type is FieldType.NUMBER:
            return DECIMAL.read(raw, readings, (field.decimal or self._mark) if is_open else None)
        return readings["text"]

    @cached_property
    def _order(self) -> str | None:
        return proven(proof(readings for _, _, readings in find_dates(self._text)))

    @cached_property
    def _mark(self) -> str | None:
        # Clauses are numbered 4.3 whatever the decimal mark, so only amounts prove anything.
        amounts = (
            one.readings
            for one in _numbers(self._text)
            if _MONEY.match(self._text, one.start)
            or _MONEY.match(self._text[one.end : one.end + 5].lstrip())
            or "," in self._text[one.start : one.end]
        )
        return proven(proof(amounts))


def _numbers(text: str) -> Iterator[Mention]:
    dated = {at for start, end, _ in find_dates(text) for at in range(start, end)}
    for match in _NUMBER.finditer(text):
        if match.start() in dated or _CLAUSE.search(text[max(match.start() - 20, 0) : match.start()]):
            continue
        word = (match["scale"] or "").lower()
        # "$5m" is millions, and "5 m" is metres.
        scale = 1 if word == "m" and not _MONEY.match(match[0]) else SCALES.get(word, 1)
        if readings := number_readings(match["number"]):
            yield Mention(*match.span(), {mark: _scaled(one, scale) for mark, one in readings.items()})


def _scaled(value: float, scale: int) -> float:
    return value if scale == 1 else round(value * scale)


@lru_cache(maxsize=256)
def _choices(choices: tuple[tuple[str, tuple[str, ...]], ...]) -> tuple[regex.Pattern[str], list[str]]:
    # The longest first, so that "New York City" is not taken for "New York".
    spellings = [(spelling, value) for value, others in choices for spelling in (value, *others)]
    spellings.sort(key=lambda pair: -len(pair[0]))
    # Capitals alone keep their case, or "US" would be found in "between us".
    forms = (f"((?-i:{literal(one)}))" if one.isupper() else f"({literal(one)})" for one, _ in spellings)
    expression = regex.compile(rf"(?<!\w)(?:{'|'.join(forms)})(?!\w)", regex.IGNORECASE)
    return expression, [value for _, value in spellings]
