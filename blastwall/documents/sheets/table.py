"""From a file to its typed rows."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from types import MappingProxyType
from typing import Any

from blastwall.documents.fields import FieldType
from blastwall.documents.files.cells import Amount
from blastwall.documents.files.decoding import Decoder
from blastwall.documents.files.delimited import delimited_rows
from blastwall.documents.files.packing import unpack
from blastwall.documents.files.reading import Unreadable
from blastwall.documents.files.workbook import Workbook
from blastwall.documents.sheets.blocks import tables_in
from blastwall.documents.sheets.columns import QUESTIONS, Column, spelling
from blastwall.documents.sheets.conventions import Unclear, proven
from blastwall.documents.sheets.dates import DateOrder
from blastwall.documents.sheets.grid import Grid, lay_out
from blastwall.documents.sheets.json_lines import json_grid
from blastwall.documents.sheets.lines import are_values
from blastwall.documents.sheets.nested import nested_values
from blastwall.documents.sheets.numbers import DecimalMark
from blastwall.documents.sheets.sheet import CellProblem, Row, Sheet
from blastwall.domain.validation import suggest
from blastwall.domain.values import shorten
from blastwall_client.errors import InvalidInput

_ALL_TABLES = "ingest the file without --table to query all of its tables"


def read_table(
    name: str, data: bytes, *, sheet: str | None = None, encoding: str | None = None, **options: Any
) -> Sheet:
    """The rows of a CSV, XLSX or JSON Lines file, or Unreadable. The options are those of `typed`.

    `sheet` defaults to a workbook's first that has rows.
    """
    decoder = Decoder(encoding)
    return replace(typed(_grid(*unpack(name, data), sheet, decoder), **options), encoding=decoder.taken)


def typed(
    grid: Grid,
    *,
    types: Mapping[str, FieldType] = MappingProxyType({}),
    conventions: Mapping[str, str | None] = MappingProxyType({}),
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
) -> Sheet:
    """`types` overrides what would be inferred, and `conventions` gives single columns a date order or a
    decimal mark. Both may name columns that the grid lacks.
    """
    rows = {number: Row(number, {}) for number in sorted(set(chain(*grid.columns.values())))}
    if not rows and not grid.problems:
        raise Unreadable("it has no rows below its header", code="empty")
    columns = []
    for title, cells in grid.columns.items():
        nested = nested_values(cells)
        for number, value in nested.items():
            rows[number].extras[title] = value
            del cells[number]
        if cells or not nested:
            columns.append(Column(title, cells, types.get(title)))
    given = {FieldType.DATE: date_order, FieldType.NUMBER: decimal}
    for column in columns:
        stated = given.get(column.type) or conventions.get(column.name)
        convention = stated or _convention(column, columns, grid.notes)
        grid.notes += column.notes()
        for number, cell in column.cells.items():
            try:
                value = column.read(cell, convention)
                if isinstance(cell, Amount) and cell.merged_at and column.type is FieldType.NUMBER:
                    rows[number].merged[column.name] = (cell.merged_at, value)
                    value = None if cell.is_repeat else value
                if value is not None:
                    rows[number].values[column.name] = value
            except Unclear as unclear:
                grid.problems.append(CellProblem(number, column.name, spelling(cell), str(unclear)))
    merged = dict.fromkeys(name for row in rows.values() for name in row.merged)
    grid.notes += [f"{name}: a number in a merged cell counts once in a sum" for name in merged]
    problems = sorted(grid.problems, key=lambda problem: problem.row)
    fields = {column.name: column.type for column in columns}
    return Sheet(fields, list(rows.values()), problems, grid.notes)


def _convention(column: Column, columns: list[Column], notes: list[str]) -> str | None:
    """What the column's own values prove, or else what the file's other columns agree on."""
    if not column.is_ambiguous:
        return None
    if column.votes:
        return proven(column.votes)
    votes: Counter[str] = sum((other.votes for other in columns if other.type is column.type), Counter())
    if len(votes) != 1:
        return None
    [convention] = votes
    notes.append(f"{column.name}: read with {QUESTIONS[column.type].answers[convention]}, like other columns")
    return convention


def _grid(suffix: str, data: bytes, sheet: str | None, decoder: Decoder) -> Grid:
    if suffix in (".xlsx", ".xlsm"):
        return _workbook_grid(Workbook(data), sheet)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return json_grid(decoder.decode(data))
    if suffix in (".csv", ".tsv", ".txt"):
        return _one_table(delimited_rows(decoder.decode(data)))
    raise Unreadable(
        f"{shorten(suffix, 20)!r} files are not read as tables; save it as CSV, XLSX or JSON Lines",
        code="unsupported",
    )


def _workbook_grid(workbook: Workbook, sheet: str | None) -> Grid:
    if sheet is not None:
        names = workbook.sheets + workbook.hidden
        if sheet not in names:
            raise InvalidInput(f"it has no sheet {sheet!r}{suggest(sheet, names)}, only {', '.join(names)}")
        grid = _one_table(workbook.rows(sheet))
        grid.notes += workbook.notes([sheet])
        return grid
    used = [name for name in workbook.sheets if any(workbook.rows(name))]
    # A cover sheet has a single column of remarks.
    tabular = (name for name in used if any(sum(c != "" for c in row) > 1 for _, row in workbook.rows(name)))
    chosen = next(chain(tabular, used), None)
    grid = _one_table(workbook.rows(chosen) if chosen else ())
    grid.notes += [f"the sheet {name!r} was not read; {_ALL_TABLES}" for name in used if name != chosen]
    grid.notes += workbook.notes(filter(None, [chosen]))
    return grid


def _one_table(rows: Iterable[tuple[int, Sequence[Any]]]) -> Grid:
    """The longest, since the rows of several would not fit one set of fields."""
    blocks = tables_in(rows)
    if not blocks:
        raise Unreadable("it has no rows", code="empty")
    longest = max(blocks, key=lambda block: len(block.lines))
    grid = lay_out(longest.lines, longest.above)
    grid.notes += grid.cautions
    if are_values(grid.header):
        number = longest.lines[len(grid.above) - len(longest.above)][0]
        raise Unreadable(f"row {number} holds values where a header should be; add the columns' names")
    grid.notes += [
        f"rows {block.lines[0][0]} to {block.lines[-1][0]} hold another table, and were not read; "
        + _ALL_TABLES
        for block in blocks
        if block is not longest
    ]
    return grid
