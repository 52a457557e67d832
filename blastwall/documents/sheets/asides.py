"""The rows below a header that are no records: totals, headings, units and remarks."""

import re
from typing import Any

from blastwall.documents.sheets.columns import is_blank
from blastwall.documents.sheets.lines import FOOTNOTE, Line, filled, is_caption, is_value
from blastwall.documents.sheets.totals import TOTAL, summaries_in, totals_in

_SAMPLE_ROWS = 100
_UNIT_CHARS = 12
_BRACKETED = re.compile(r"[(\[].*[)\]]")


def asides_in(body: list[Line], width: int, head: list[list[Any]]) -> dict[int, str]:
    """By number: why a row below the header is no record."""
    asides = {number: "repeats the header" for number, cells in body if cells in head[:_SAMPLE_ROWS]}
    if width > 1:
        asides |= _captions(body, width)
        asides |= {body[0][0]: "holds units"} if _holds_units(body[:_SAMPLE_ROWS]) else {}
        asides |= totals_in(body, asides)
        asides |= summaries_in([line for line in body if line[0] not in asides])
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
        if " " in text and (is_apart(at) or FOOTNOTE.match(text) or TOTAL.match(before.strip())):
            return found | {number: "is a remark below the table" for number, _ in body[at:]}
    return found
