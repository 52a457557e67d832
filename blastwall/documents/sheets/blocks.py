"""Telling apart the tables that share a sheet, one below the other or side by side."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from blastwall.documents.files import limits
from blastwall.documents.sheets.columns import is_blank
from blastwall.documents.sheets.dates import date_readings
from blastwall.documents.sheets.lines import FOOTNOTE, Line, filled, is_caption, is_value, tidy
from blastwall.documents.sheets.numbers import number_readings

_SAMPLE_ROWS = 20
_PREAMBLE_ROWS = 8
_NO_FIGURE_YET = frozenset(["pending", "tbd", "tba", "tbc", "unknown", "?", "on request", "not available"])


@dataclass(frozen=True)
class Block:
    lines: list[Line]
    above: Sequence[Line] = ()
    """Rows that are known to be no part of the table, such as "Author, Ana"."""


def tables_in(rows: Iterable[tuple[int, Sequence[Any]]]) -> list[Block]:
    blocks = []
    for side in _sides(tidy(rows)):
        first, *rest = _stacked(side)
        if rest and _is_preamble(first, rest[0]):
            blocks += [Block(rest[0], first), *map(Block, rest[1:])]
        else:
            blocks += map(Block, [first, *rest])
    return [block for block in blocks if block.lines]


def _sides(lines: list[Line]) -> Iterator[list[Line]]:
    """An empty column parts two tables if names follow it, and the two have rows or a header of their own."""
    used = sorted({at for _, cells in lines if not is_caption(cells) for at in filled(cells)})
    start = 0
    for index, (before, at) in enumerate(pairwise(used[: limits.COLUMNS]), 1):
        if at == before + 1 or sum(start <= each for each in used[:index]) < 2 or len(used) - index < 2:
            continue
        left, right = tidy((n, c[start:at]) for n, c in lines), tidy((n, c[at:]) for n, c in lines)
        one, other = ([line for line in side if not is_caption(line[1])] for side in (left, right))
        has_names = 2 * sum(kind_of(cells[0]) == "word" for _, cells in other[1:]) > len(other) - 1 > 0
        if has_names and one and (len(one) != len(other) or list(filter(None, one[0][1])) == other[0][1]):
            yield left
            start = at
    yield tidy((number, cells[start:]) for number, cells in lines) if start else lines


def _stacked(lines: list[Line]) -> list[list[Line]]:
    starts, last = [0], -1
    rows: list[int] = []  # The first few of the present table, with its header.
    for at, (number, cells) in enumerate(lines):
        if is_caption(cells):
            continue
        is_apart = len(rows) > 1 and (at > last + 1 or number > lines[last][0] + 1)
        if is_apart and _opens(lines, starts[-1], rows, last, at):
            start = last + 1
            while start < at and _is_footnote(lines[start], lines[start - 1], lines[start + 1]):
                start += 1
            starts.append(start)
            rows = []
        elif is_apart and at == last + 1 and len(filled(cells)) == 2 and not any(map(is_value, cells)):
            continue  # It may be the next table's title, with a unit or a period beside it.
        if len(rows) < _SAMPLE_ROWS:
            rows.append(at)
        last = at
    return [lines[start:end] for start, end in pairwise([*starts, len(lines)])]


def _opens(lines: list[Line], start: int, rows: list[int], last: int, at: int) -> bool:
    """Whether the row at `at` heads a new table. The present one has `rows`, and runs on to `last`."""
    cells = lines[at][1]
    kinds = {column: kind_of(cells[column]) for column in filled(cells)}
    if "number" in kinds.values() or at + 1 == len(lines):
        return False
    if any(str(cell).lower() in _NO_FIGURE_YET for cell in cells[1:]) and len(kinds) <= len(lines[last][1]):
        return False
    titles = [own for _, own in lines[last + 1 : at] if is_caption(own)]
    header, *above = (lines[row][1] for row in rows)
    if cells in (header, above[0]):  # Under the same title, or none, it is the top of a new page.
        return bool(titles) and titles[-1] not in [own for _, own in lines[start : rows[0]]]
    below = [own for _, own in lines[at + 1 : at + 6] if not is_caption(own)]
    has_years = sum(kind == "year" for kind in kinds.values()) > 1 or bool(
        titles and "word" in kinds.values()
    )
    verdicts = [
        kind == "word" or (kind != usual and (kind != "year" or (has_years and _is_near_now(cells[column]))))
        for column, kind in kinds.items()
        if kind and (usual := _usual(above, column) or _usual(below, column))
    ]
    if verdicts:
        return all(verdicts)
    # Among words alone there is only the layout to go by.
    has_headings = rows[1] > rows[0] + 1
    is_new = not any(cells[column] in row[column : column + 1] for row in above for column in kinds)
    is_wider = len(cells) > max(map(len, [header, *above]))
    return is_new and set(kinds.values()) == {"word"} and (is_wider or (bool(titles) and not has_headings))


def _is_near_now(year: Any) -> bool:
    """2000 is more often an amount than the name of a column."""
    return 2000 < int(year) < 2050


def kind_of(cell: Any) -> str:
    text = str(cell)
    if not text or is_blank(text):
        return ""
    if text.startswith("=") or number_readings(text):
        return "year" if text.isdecimal() and not is_value(text) else "number"
    return "date" if date_readings(text) else "word"


def _usual(rows: list[list[Any]], column: int) -> str:
    """The kind of value that most of the rows have in this column. Empty if that is words."""
    kinds = [kind for row in rows if column < len(row) and (kind := kind_of(row[column]))]
    usual = max(kinds, key=kinds.count, default="word")
    return "" if usual == "word" else usual


def _is_footnote(line: Line, before: Line, after: Line) -> bool:
    clings = line[0] == before[0] + 1 and after[0] > line[0] + 1
    return clings or bool(FOOTNOTE.match(str(line[1][filled(line[1])[0]])))


def _is_preamble(first: list[Line], second: list[Line]) -> bool:
    """A few labels with their values, as an export has above its table."""
    pairs = [cells for _, cells in first if not is_caption(cells)]
    if len(pairs) > _PREAMBLE_ROWS or any(len(filled(cells)) > 2 for cells in pairs):
        return False
    is_table = kind_of(pairs[0][-1]) in ("word", "year") and all(is_value(cells[-1]) for cells in pairs[1:])
    return not (is_table and len(pairs) > 2) and any(len(filled(cells)) > 2 for _, cells in second)
