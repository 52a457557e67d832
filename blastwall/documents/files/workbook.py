"""XLSX, as rows of what each cell shows."""

import io
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from blastwall.documents.files import limits
from blastwall.documents.files.cells import Amount, Cell, Uncomputed, shown
from blastwall.documents.files.draft import notes_on
from blastwall.documents.files.office import Package
from blastwall.documents.files.packing import check_office_zip, parsing
from blastwall.documents.files.sheet_layout import Layout, Merge, layout_of, sheet_parts

_YEARS = range(1900, 2100)

# It warns of styles and extensions that it would lose on saving, and nothing is saved here.
warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")


class Workbook:
    def __init__(self, data: bytes) -> None:
        check_office_zip(data, "XLSX")
        self._data = data
        self._cells = 0
        self._layouts: dict[str, Layout] = {}
        self._notes: dict[tuple[str, str], None] = {}
        with parsing("XLSX"):
            self._written = self._load(results=False)
            self._package = Package(data)
            self._parts = sheet_parts(self._package)
            states = {sheet.title: sheet.sheet_state for sheet in self._written.worksheets}
        self.sheets: list[str] = [name for name, state in states.items() if state == "visible"]
        self.hidden: list[str] = [name for name, state in states.items() if state != "visible"]

    def rows(self, sheet: str) -> Iterator[tuple[int, list[Cell]]]:
        """Each row that is not blank, with its number. A merged cell stands in all that it covers."""
        with parsing("XLSX"):
            merges, widths = self._layout(sheet).merges, [0, 0]
            covering: list[tuple[Merge, Cell]] = []
            for number, cells in self._own_rows(sheet):
                filled = sum(bool(str(cell).strip()) for cell in cells)
                covering = [(merge, value) for merge, value in covering if number <= merge.bottom]
                covering += [
                    (one, cells[one.left]) for one in merges.get(number, ()) if one.left < len(cells)
                ]
                if filled:
                    # A title or a header's group spans columns too, and has no fuller rows above it.
                    is_record = 1 < filled <= min(widths)
                    for merge, value in covering:
                        self._spread(merge, value, number, cells, across=is_record)
                    widths = [widths[1], filled]
                    yield number, cells

    def notes(self, sheets: Iterable[str]) -> list[str]:
        """What was left out of the workbook and of these sheets. Call it once their rows are read."""
        read = list(sheets)
        notes = [f"the hidden sheet {name!r} was left out" for name in self.hidden if name not in read]
        charts = (name for name, (kind, _) in self._parts.items() if kind == "chartsheet")
        notes += [f"the chart sheet {name!r} was left out" for name in charts]
        notes += notes_on(sum((self._layout(name).left_out for name in read), Counter[str]()))
        for name in read:
            layout = self._layout(name)
            notes += [f"the sheet {name!r} has hidden rows or columns, which were read"] * layout.hides
            notes += [f"the sheet {name!r} {note}" for sheet, note in self._notes if sheet == name]
        return notes

    def _spread(self, merge: Merge, value: Cell, row: int, cells: list[Cell], *, across: bool) -> None:
        is_first = not any(str(cell).strip() for cell in cells[: merge.left])
        is_number = type(value) in (int, float) or isinstance(value, Amount | Uncomputed)
        is_id = type(value) is int and (is_first or value in _YEARS)
        if isinstance(value, Uncomputed) and not is_first:
            return
        if isinstance(value, int | float | Amount) and is_number and not is_id and merge.bottom > merge.top:
            amount = value if isinstance(value, Amount) else Amount(value)
            value = replace(amount, merged_at=merge.top, is_repeat=row > merge.top)
        end = merge.right + 1 if across and not is_number else merge.left + 1
        self._cells += end - merge.left
        cells += [""] * (end - len(cells))
        cells[merge.left : end] = [value] * (end - merge.left)

    def _layout(self, sheet: str) -> Layout:
        if sheet not in self._layouts:
            self._layouts[sheet] = layout_of(self._package, self._parts[sheet][1])
        return self._layouts[sheet]

    def _own_rows(self, sheet: str) -> Iterator[tuple[int, list[Cell]]]:
        # openpyxl gives either formulas or results. The second pass is made only as far as formulas go.
        results: Iterator[tuple[int, Any]] | None = None
        for number, row in self._numbered(self._written, sheet):
            self._cells += len(row) or 1
            limits.check(self._cells, limits.CELLS, "cells")
            computed = row
            if any(cell.data_type == "f" for cell in row):
                results = results or self._numbered(self._computed, sheet)
                computed = next(cells for at, cells in results if at == number)
            cells = [shown(*pair) for pair in zip(row, computed, strict=True)]
            if any(isinstance(cell, Uncomputed) for cell in cells):
                note = "has formulas with no saved result; open the file and save it again"
                self._notes[sheet, note] = None
            yield number, cells

    @cached_property
    def _computed(self) -> Any:
        return self._load(results=True)

    def _load(self, *, results: bool) -> Any:
        import openpyxl

        return openpyxl.load_workbook(
            io.BytesIO(self._data), read_only=True, data_only=results, keep_links=False
        )

    @staticmethod
    def _numbered(book: Any, sheet: str) -> Iterator[tuple[int, Any]]:
        book[sheet].reset_dimensions()  # Many programs state them wrongly.
        return enumerate(book[sheet].iter_rows(), 1)
