"""A table's cells before they have types, and where its header and its end are."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest
from typing import Any

from blastwall.documents.files import limits
from blastwall.documents.files.text import one_line
from blastwall.documents.sheets.asides import asides_in
from blastwall.documents.sheets.lines import Line, filled, is_caption, is_value
from blastwall.documents.sheets.numbers import number_readings
from blastwall.documents.sheets.sheet import CellProblem
from blastwall.documents.sheets.totals import doubtful_totals
from blastwall.domain.limits import NAME_CHARS
from blastwall.domain.values import shorten

_SAMPLE_ROWS = 100
_QUOTED_CHARS = 80


@dataclass
class Grid:
    columns: dict[str, dict[int, Any]] = field(default_factory=dict)
    """The cells that are not empty, by column and row number."""
    problems: list[CellProblem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """They name the rows that are no records."""
    cautions: list[str] = field(default_factory=list)
    """What was assumed of its records, and would make a count or a sum wrong if it is not so."""
    above: list[Line] = field(default_factory=list)
    header: list[Any] = field(default_factory=list)
    """As it is written."""
    body: list[Line] = field(default_factory=list)
    """The records, totals and headings, with a cell for each of `columns`."""
    below: list[Line] = field(default_factory=list)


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
    asides = asides_in(
        body, len(filled(header or body[0][1])), [written, *(cells for _, cells in grid.above)]
    )
    grid.notes += [_skipped(line, "is above the header") for line in grid.above]
    grid.notes += [_skipped(line, asides[line[0]]) for line in body if line[0] in asides]
    while body and body[-1][0] in asides and is_caption(body[-1][1]):
        grid.below.insert(0, body.pop())
    records = [line for line in body if line[0] not in asides]
    grid.cautions += doubtful_totals(records)
    if header and _fill_outline([cells for _, cells in records], filled(header)[0]):
        grid.cautions.append("an empty cell in the first column is taken to repeat the one above it")
    _fill(grid, header, body, asides)
    return grid


def _fill_outline(rows: list[list[Any]], first: int) -> bool:
    """A pivot table names each group once, and so does a sheet with merged cells that is saved as CSV."""
    labels = [cells[first] for cells in rows if filled(cells)[0] == first]
    is_outline = 1 < len(labels) == len(set(map(str, labels))) and 3 * len(labels) <= 2 * len(rows)
    if not is_outline or filled(rows[0])[0] != first or any(number_readings(str(each)) for each in labels):
        return False
    if any(filled(cells)[0] not in (first, first + 1) or len(filled(cells)) < 2 for cells in rows):
        return False
    for above, cells in pairwise(rows):
        cells[first] = cells[first] or above[first]
    return True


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


def unused_name(title: str, taken: Iterable[str]) -> str:
    base = name = shorten(one_line(title), NAME_CHARS - 10) or "column"
    copies = 1
    while name in taken:
        copies += 1
        name = f"{base} ({copies})"
    return name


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


def _skipped(line: Line, why: str) -> str:
    text = " | ".join(str(cell) for cell in line[1] if cell != "")
    return f"row {line[0]} {why}, and is no record: {one_line(shorten(text, _QUOTED_CHARS))!r}"
