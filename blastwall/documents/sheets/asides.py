"""The rows below a header that are no records: totals, headings, units and remarks."""

import re
from typing import Any

from blastwall.documents.sheets.columns import is_blank
from blastwall.documents.sheets.lines import FOOTNOTE, Line, filled, is_caption, is_value
from blastwall.documents.sheets.numbers import number_readings

_SAMPLE_ROWS = 100
_MOST_FALSE_TOTALS = 20
_UNIT_CHARS = 12
_BRACKETED = re.compile(r"[(\[].*[)\]]")
_TOTAL = re.compile(
    r"\b(?:(?:grand |sub-?)?total[se]?|sum|(?:zwischen)?summe|gesamt(?:summe)?|totaal)\b:?", re.IGNORECASE
)


def asides_in(body: list[Line], width: int, head: list[list[Any]]) -> dict[int, str]:
    """By number: why a row below the header is no record."""
    asides = {number: "repeats the header" for number, cells in body if cells in head[:_SAMPLE_ROWS]}
    if width > 1:
        asides |= _captions(body, width)
        asides |= {body[0][0]: "holds units"} if _holds_units(body[:_SAMPLE_ROWS]) else {}
        asides |= _totals(body, asides)
    return asides


def _holds_units(body: list[Line]) -> bool:
    """Whether the first row has short words such as "kg" above the numbers, and little else."""
    if len(body) < 2 or any(map(is_value, body[0][1])):
        return False
    (_, first), *rest = body
    units = [
        at
        for at in filled(first)
        if len(str(first[at])) <= _UNIT_CHARS and not is_blank(str(first[at]))
        if 2 * sum(at < len(cells) and is_value(cells[at]) for _, cells in rest) > len(rest)
    ]
    return bool(units) and (
        units == filled(first) or all(_BRACKETED.fullmatch(str(first[at])) for at in units)
    )


def _captions(body: list[Line], width: int) -> dict[int, str]:
    def is_apart(at: int) -> bool:
        return at > 0 and body[at][0] > body[at - 1][0] + 1

    lone = [at for at, (_, cells) in enumerate(body) if is_caption(cells) and len(filled(cells)) < width]
    end = len(body)
    while lone and lone[-1] == end - 1:
        end = lone.pop()
    # A row with one cell may be a record that has only its name, unless the layout sets such rows apart.
    are_headings = any(map(is_apart, lone)) or (width > 2 and len(lone) > 1 and lone[0] == 0)
    found = {body[at][0]: "is a heading within the table" for at in lone if are_headings}
    for at in range(max(end, 1), len(body)):
        text, before = " ".join(map(str, body[at][1])).strip(), " ".join(map(str, body[at - 1][1]))
        if " " in text and (is_apart(at) or FOOTNOTE.match(text) or _TOTAL.match(before.strip())):
            return found | {number: "is a remark below the table" for number, _ in body[at:]}
    return found


def _totals(body: list[Line], asides: dict[int, str]) -> dict[int, str]:
    """The rows that add up those since the last total, or all. A sum would otherwise count them twice."""
    totals: dict[int, str] = {}
    records: list[list[Any]] = []
    group = misses = 0
    last = next((number for number, _ in reversed(body) if number not in asides), None)
    for number, cells in (line for line in body if line[0] not in asides):
        texts = [cell for cell in cells[:3] if isinstance(cell, str) and cell]
        is_labelled = any(map(_TOTAL.search, texts)) and (misses < _MOST_FALSE_TOTALS or number == last)
        is_bare = number == last and len(records) > 1 and filled(cells)[0] > filled(records[-1])[0]
        if (is_labelled or is_bare) and (_sums_up(cells, records[group:]) or _sums_up(cells, records)):
            totals[number], group = "is a total", len(records)
        else:
            misses += is_labelled
            records.append(cells)
    return totals


def _sums_up(cells: list[Any], above: list[list[Any]]) -> bool:
    """A firm may be called Total, so the label alone proves nothing."""
    texts = [str(cell) for cell in cells]
    if any(text.upper().startswith(("=SUM(", "=SUBTOTAL(")) for text in texts):
        return bool(above)
    fits = [
        any(
            total and abs(sum(_amount(row, at, mark) for row in above) - total) <= abs(total) / 1000
            for mark, total in readings.items()
        )
        for at, text in enumerate(texts)
        if (readings := number_readings(text))
    ]
    if any(map(_TOTAL.fullmatch, texts)):
        return any(fits)
    words = [text for text in texts if text and not number_readings(text)]
    # With no label but "North total", or with none, there must be more to go by.
    return len(words) <= any(map(_TOTAL.search, words)) and 2 * sum(fits) > len(fits)


def _amount(row: list[Any], at: int, mark: str) -> float:
    return number_readings(str(row[at])).get(mark, 0) if at < len(row) else 0
