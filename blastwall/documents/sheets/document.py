"""A CSV file or a workbook as a document: each table under its title and header, and all else as it is."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from blastwall.documents.files.cells import Amount
from blastwall.documents.files.draft import Draft
from blastwall.documents.files.reading import SheetTable, Unreadable
from blastwall.documents.files.sections import Heading
from blastwall.documents.files.text import one_line
from blastwall.documents.sheets.blocks import Block, kind_of, tables_in
from blastwall.documents.sheets.grid import Grid, lay_out
from blastwall.documents.sheets.lines import Line, filled, is_value
from blastwall.documents.sheets.numbers import number_readings
from blastwall.documents.table_text import TITLE_CHARS, TITLE_LINES, TableSpan, line_of
from blastwall.domain.values import shorten

_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_LIST_ENTRY_CHARS = 60
_SAMPLE_ROWS = 100
_LISTED_CHARS = 200


def add_sheets(draft: Draft, sheets: Mapping[str, Iterable[tuple[int, Sequence[Any]]]]) -> None:
    """A CSV file is one sheet with no name."""
    for name, rows in sheets.items():
        _add_sheet(draft, one_line(name), tables_in(rows))
    if len(draft.tables) == 1:
        draft.tables[0] = replace(draft.tables[0], place="")
    # These rows are in the text, so nothing is left out, but a count should not surprise anybody.
    if asides := [f"{table.place} {aside}".strip() for table in draft.tables if (aside := _asides(table))]:
        listed = shorten("; ".join(asides), _LISTED_CHARS)
        draft.notes.append(f"totals and headings within a table count in no sum: {listed}")


def _asides(table: SheetTable) -> str:
    numbers = list(map(str, table.asides))
    return f"row{'s' * (len(numbers) > 1)} {', '.join(numbers)}" if numbers else ""


def _add_sheet(draft: Draft, sheet: str, blocks: list[Block]) -> None:
    grids = [_grid(draft, sheet, block) for block in blocks]
    if blocks and sheet:
        draft.headings.append(Heading(draft.length, sheet, 1))
        draft.add("" if grids[0] else sheet)  # A table has the sheet's name in its own title.
    first: list[list[str]] | None = None
    count = 0
    for block, grid in zip(blocks, grids, strict=True):
        if grid is None:
            _add_lines(draft, [*block.above, *block.lines])
            continue
        count += 1
        cut = max([len(grid.above) - TITLE_LINES, 0, *_after_prose(grid.above)])
        _add_lines(draft, grid.above[:cut])
        own = _paragraphs(grid.above[cut:])
        # What stands apart above the first table is the title of the whole sheet.
        shared = [line for lines in (first or [])[: -max(len(own), 1)] for line in lines]
        first = own if first is None else first
        title = _title([sheet, *shared], [line for lines in own for line in lines], grid)
        place = [sheet, f"table {count}" if sum(map(bool, grids)) > 1 else ""]
        _add_table(draft, ", ".join(filter(None, place)), title, grid)
        _add_lines(draft, grid.below)


def _grid(draft: Draft, sheet: str, block: Block) -> Grid | None:
    """None for rows that are no table."""
    where = f"the rows from {block.lines[0][0]} on{f' of the sheet {sheet!r}' if sheet else ''}"
    try:
        grid = lay_out(block.lines, block.above)
        if grid.body and _is_a_record(grid.header, grid.body[0][1]):
            grid = lay_out(block.lines, block.above, has_header=False)
            draft.notes.append(f"{where} have no header, so their columns are numbered")
    except Unreadable as error:
        draft.notes.append(f"{where} can be searched, but not counted: {error.message}")
        return None
    if len(grid.columns) == 1:  # A cover sheet has a single column too.
        numbers = [number for number, _ in block.lines]
        is_short = sum(len(line_of(cells)) for _, cells in grid.body) <= _LIST_ENTRY_CHARS * len(grid.body)
        return grid if is_short and 2 < len(numbers) == numbers[-1] - numbers[0] + 1 else None
    return grid if any(grid.columns.values()) and not _is_a_form(grid) else None


def _is_a_form(grid: Grid) -> bool:
    """Labels, each with a value of its own kind beside it, as on an invoice."""
    if len(grid.columns) != 2:
        return False
    labels, values = (list(column.values())[:_SAMPLE_ROWS] for column in grid.columns.values())
    kinds = [kind.replace("year", "number") for kind in map(kind_of, values) if kind]
    is_mixed = len(set(kinds)) > 1 and 3 * max(map(kinds.count, kinds)) < 2 * len(kinds)
    return is_mixed or (bool(labels) and all(str(label).endswith(":") for label in labels))


def _is_a_record(header: list[Any], below: list[Any]) -> bool:
    """Numbers that rise, such as sizes or weeks, may head columns. Others do not."""
    columns = [at for at in filled(header) if is_value(header[at])]
    numbers = [min(readings.values()) for at in columns if (readings := number_readings(str(header[at])))]
    rises = len(numbers) > 2 and all(one < other for one, other in pairwise(numbers))
    is_alike = all(at < len(below) and is_value(below[at]) for at in columns)
    return bool(numbers) and is_alike and not rises


def _after_prose(lines: list[Line]) -> list[int]:
    return [at for at, line in enumerate(lines, 1) if len(_caption(line)) > TITLE_CHARS]


def _caption(line: Line) -> str:
    return line_of([", ".join(dict.fromkeys(str(cell) for cell in line[1] if cell != "")).replace(":,", ":")])


def _paragraphs(lines: list[Line]) -> list[list[str]]:
    """The lines that no blank row parts."""
    paragraphs: list[list[str]] = []
    for before, line in zip([None, *lines], lines, strict=False):
        paragraphs += [[]] if before is None or line[0] > before[0] + 1 else []
        paragraphs[-1].append(_caption(line))
    return paragraphs


def _title(shared: list[str], own: list[str], grid: Grid) -> list[str]:
    """The sheet "Results 2023" may hold a table for 2022, which must not get both years."""
    if _YEAR.search(" ".join([*own, *grid.columns])):
        shared = [line for line in shared if not _YEAR.search(line)]
    return list(dict.fromkeys(filter(None, [*shared, *own])))[-TITLE_LINES - 1 :]


def _add_table(draft: Draft, place: str, title: list[str], grid: Grid) -> None:
    start = draft.length
    draft.add_lines("\n".join([*title, line_of(grid.columns)]))
    body, rows = draft.length, {}
    for number, cells in grid.body:
        begin = draft.length
        draft.add_lines(line_of(map(_shown, cells)))
        rows[number] = (begin - start, draft.length - 1 - start)
    span = TableSpan(start, body, draft.length - 1)
    draft.end_rows()
    kept = Grid(grid.columns, grid.problems, notes=list(grid.cautions), cautions=grid.cautions)
    draft.tables.append(SheetTable(place, " / ".join(title), kept, span, rows))


def _shown(cell: Any) -> Any:
    """So that nobody who reads the rows adds one amount up several times."""
    return f"{cell} (merged with the cell above)" if isinstance(cell, Amount) and cell.is_repeat else cell


def _add_lines(draft: Draft, lines: Sequence[Line]) -> None:
    for _, cells in lines:
        draft.add_lines(line_of(cells[filled(cells)[0] :]))
    draft.end_rows()
