"""A table's cells before they have types, and where its header and its end are."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from blastwall.documents.files import limits
from blastwall.documents.files.text import clean, one_line
from blastwall.documents.sheets.columns import is_blank
from blastwall.documents.sheets.dates import date_readings
from blastwall.documents.sheets.numbers import number_readings
from blastwall.documents.sheets.sheet import CellProblem
from blastwall.domain.limits import NAME_CHARS
from blastwall.domain.values import shorten

Line = tuple[int, list[Any]]

_SAMPLE_ROWS = 100
_QUOTED_CHARS = 80
_MOST_FALSE_TOTALS = 20
_UNIT_CHARS = 12
_BRACKETED = re.compile(r"[(\[].*[)\]]")
_YEAR = re.compile(r"(?:19|20)\d\d")
_TOTAL = re.compile(
    r"\b(?:(?:grand |sub-?)?total[se]?|sum|(?:zwischen)?summe|gesamt(?:summe)?|totaal)\b:?", re.IGNORECASE
)
FOOTNOTE = re.compile(r"[#*\u2020]|\(\w\) |\d\) |(?:source|notes?):", re.IGNORECASE)
_FENCE = re.compile(r"```\w*\s*")
_AS_TEXT = re.compile(r'="([^"]*)"|\'(\d+)')  # How exports keep Excel from dropping leading zeros.


@dataclass
class Grid:
    columns: dict[str, dict[int, Any]] = field(default_factory=dict)
    """The cells that are not empty, by column and row number."""
    problems: list[CellProblem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """They name the rows that are no records."""
    above: list[Line] = field(default_factory=list)
    header: list[Any] = field(default_factory=list)
    """As it is written."""
    body: list[Line] = field(default_factory=list)
    """The records, totals and headings, with a cell for each of `columns`."""
    below: list[Line] = field(default_factory=list)


def tidy(rows: Iterable[tuple[int, Sequence[Any]]]) -> list[Line]:
    return [
        (number, tidied) for number, cells in rows if (tidied := _tidy(cells)) and not is_fence(tidied[0])
    ]


def lay_out(lines: list[Line], above: Sequence[Line] = (), *, has_header: bool = True) -> Grid:
    """Find the header among the lines of one table, and put the cells below it into columns."""
    start = _header_index(lines[:_SAMPLE_ROWS])
    header, body = (lines[start][1], lines[start + 1 :]) if has_header else ([], lines[start:])
    written = header
    if start and header and _heads_groups(lines[start - 1], lines[start]):
        start -= 1
        header = _merged(lines[start][1], header)
    elif body and header and _continues(header, body):
        header, body = _merged(header, body[0][1]), body[1:]
    grid = Grid(above=[*above, *lines[:start]], header=written)
    asides = _asides(body, len(filled(header or body[0][1])), [written, *(cells for _, cells in grid.above)])
    grid.notes += [_skipped(line, "is above the header") for line in grid.above]
    grid.notes += [_skipped(line, asides[line[0]]) for line in body if line[0] in asides]
    while body and body[-1][0] in asides and is_caption(body[-1][1]):
        grid.below.insert(0, body.pop())
    _fill(grid, header, body, asides)
    return grid


def _fill(grid: Grid, header: list[Any], body: list[Line], asides: dict[int, str]) -> None:
    # Cells past the header's end are a column without a name if many rows have them, and else a slip.
    lengths = sorted(len(cells) for number, cells in body if number not in asides)
    width = max(len(header), lengths[(len(lengths) - 1) // 2 if header else -1] if lengths else 0)
    limits.check(width, limits.COLUMNS, "columns")
    columns: list[dict[int, Any]] = [{} for _ in range(width)]
    for number, cells in (line for line in body if line[0] not in asides):
        if len(cells) > width:
            fix = f"it has {len(cells)} cells for {width} columns; quote any value that holds the separator"
            grid.problems.append(CellProblem(number, None, " | ".join(map(str, cells)), fix))
        else:
            for index in filled(cells):
                columns[index][number] = cells[index]
    unused = set()
    for index, column in enumerate(columns):
        title = header[index] if index < len(header) else ""
        if title != "" or column:
            grid.columns[unused_name(str(title) or f"column {index + 1}", grid.columns)] = column
        else:
            unused.add(index)
    grid.body = [
        (
            number,
            [cell for at, cell in enumerate(cells) if at not in unused or cell != ""] if unused else cells,
        )
        for number, cells in body
    ]


def is_fence(cell: Any) -> bool:
    """A table copied from a chat or a README comes between two of these."""
    return isinstance(cell, str) and _FENCE.fullmatch(cell) is not None


def unused_name(title: str, taken: Iterable[str]) -> str:
    base = name = shorten(one_line(title), NAME_CHARS - 10) or "column"
    copies = 1
    while name in taken:
        copies += 1
        name = f"{base} ({copies})"
    return name


def _tidy(cells: Sequence[Any]) -> list[Any]:
    tidied = [_unwrapped(clean(cell).strip()) if isinstance(cell, str) else cell for cell in cells]
    while tidied and tidied[-1] == "":
        tidied.pop()
    return tidied


def _unwrapped(text: str) -> str:
    match = _AS_TEXT.fullmatch(text)
    return text if match is None else match[1] or match[2] or ""


def filled(cells: list[Any]) -> list[int]:
    return [index for index, cell in enumerate(cells) if cell != ""]


def is_value(cell: Any) -> bool:
    """A number or a date, other than a year, which may well head a column."""
    text = str(cell)
    return not _YEAR.fullmatch(text) and bool(number_readings(text) or date_readings(text))


def are_values(cells: list[Any]) -> bool:
    return all(is_value(cells[index]) for index in filled(cells))


def _header_index(lines: list[Line]) -> int:
    """The first row that spans the table, unless it reads as a remark such as "Exported:, 2024-01-31"."""
    counts = Counter(len(filled(cells)) for _, cells in lines)
    width = max(counts, key=lambda count: (counts[count] * count * count, count))
    for index, (number, cells) in enumerate(lines[:-1]):
        texts = [cells[at] for at in filled(cells)]
        if 2 * len(texts) <= width:
            continue
        next_number, below = lines[index + 1]
        labelled = str(texts[0]).endswith(":") or (len(texts) == 2 and is_value(texts[1]))
        apart = next_number > number + 1 and not any(map(is_value, below))
        narrow = len(cells) < width
        if not ((narrow and (labelled or apart or len(texts) == 1)) or (labelled and apart)):
            return index
    return len(lines) - 1 if width > 1 and len(filled(lines[0][1])) == 1 else 0


def is_caption(cells: list[Any]) -> bool:
    """Whether a row may be a title or a remark: one text alone, or a label like "Source:" and a value."""
    first, *rest = (cells[at] for at in filled(cells))
    return isinstance(first, str) and (
        not is_value(first) if not rest else len(rest) == 1 and first[-1] == ":"
    )


def _heads_groups(upper: Line, lower: Line) -> bool:
    """Whether the row above the header names groups of its columns, which alone tell them apart."""
    names = [lower[1][at] for at in filled(lower[1])]
    return len(set(names)) < len(names) and upper[0] + 1 == lower[0] and len(filled(upper[1][1:])) > 1


def _continues(header: list[Any], body: list[Line]) -> bool:
    """Whether the row below is the header's second line: words alone, which name the columns left open."""
    below, first = body[0][1], filled(header)[0]
    used = {at for _, cells in body[:_SAMPLE_ROWS] for at in filled(cells)}
    gaps = {at for at in used if at > first and (at >= len(header) or header[at] in ("", header[at - 1]))}
    starts_apart = (below[first : first + 1] in ([""], [header[first]])) or (first and below[0] != "")
    has_words = not any(map(is_value, below)) and below != header
    return bool(gaps and starts_apart and has_words) and gaps <= set(filled(below))


def _merged(header: list[Any], below: list[Any]) -> list[Any]:
    pairs = list(zip_longest(header, below, fillvalue=""))
    groups = _groups_of_repeats(pairs)
    names, group = [], ""
    for at, (upper, lower) in enumerate(pairs):
        group = group if upper == "" else "" if lower in ("", upper) else upper
        names.append(upper if lower in ("", upper) else f"{groups.get(at, group)} {lower}".strip())
    return names


def _groups_of_repeats(pairs: list[tuple[Any, Any]]) -> dict[int, Any]:
    """By column. Where the lower names repeat, a group's name may stand above any of its columns."""
    counts = Counter(lower for _, lower in pairs if lower != "")
    runs: list[dict[Any, int]] = [{}]
    for at, (_, lower) in enumerate(pairs):
        if counts[lower] > 1:
            runs += [{}] if lower in runs[-1] else []
            runs[-1][lower] = at
    named = [({pairs[at][0] for at in run.values()} - {""}, run) for run in runs]
    if any(len(uppers) != 1 for uppers, _ in named):
        return {}
    return {at: upper for uppers, run in named for upper in uppers for at in run.values()}


def _asides(body: list[Line], width: int, head: list[list[Any]]) -> dict[int, str]:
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


def _skipped(line: Line, why: str) -> str:
    text = " | ".join(str(cell) for cell in line[1] if cell != "")
    return f"row {line[0]} {why}, and is no record: {one_line(shorten(text, _QUOTED_CHARS))!r}"
