"""XLSX, as rows of what each cell shows."""

import io
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

from blastwall.documents.files import limits
from blastwall.documents.files.draft import notes_on
from blastwall.documents.files.office import Package
from blastwall.documents.files.packing import check_office_zip, parsing
from blastwall.documents.files.sheet_layout import Layout, Merge, layout_of, sheet_parts

_PADDED = re.compile(r"0{2,20}")
_YEARS = range(1900, 2100)
_QUOTED = re.compile(r'"[^"]*"|\\.')
_CURRENCY = re.compile(r"\[\$([^\]-]*)[^\]]*\]|\b(USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)\b|([$€£¥₹₩])")

# It warns of styles and extensions that it would lose on saving, and nothing is saved here.
warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")


@dataclass(frozen=True)
class Uncomputed:
    """A formula that was saved without its result, as libraries write them."""

    formula: str

    def __str__(self) -> str:
        return self.formula


@dataclass(frozen=True, slots=True)
class Amount:
    """A number that is shown with a currency, or in a cell that covers several rows."""

    value: int | float
    currency: str = ""
    merged_at: int | None = None
    """The first of those rows."""
    is_repeat: bool = False
    """This is one of the others."""

    def __str__(self) -> str:
        if len(self.currency) == 1:
            return f"{'-' * (self.value < 0)}{self.currency}{abs(self.value)}"
        return f"{self.value} {self.currency}".strip()


Cell: TypeAlias = str | int | float | bool | Amount | Uncomputed
"""A date is ISO text, and an empty cell is empty text."""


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
            cells = [_shown(*pair) for pair in zip(row, computed, strict=True)]
            if any(isinstance(cell, Uncomputed) for cell in cells):
                self._notes[sheet, "has formulas with no saved result; open the file and save it again"] = (
                    None
                )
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


def _shown(written: Any, computed: Any) -> Cell:
    value = computed.value
    if value is None:
        pending = written.data_type == "f" and computed.data_type not in ("s", "str")
        return Uncomputed(str(getattr(written.value, "text", written.value))) if pending else ""
    if isinstance(value, str | bool):
        return value
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ", "seconds")
    if not isinstance(value, int | float) or not math.isfinite(value):
        return str(value)
    form = computed.number_format or ""
    if _PADDED.fullmatch(form) and isinstance(value, int):
        return f"{value:0{len(form)}}"
    if "%" in _QUOTED.sub("", form):
        percent = f"{value * 100:.15g}"
        # With three decimals it could be taken for thousands.
        return f"{percent}0%" if percent[-4:-3] == "." else f"{percent}%"
    # Excel shows 15 digits, so that 0.1 + 0.2 is 0.3.
    rounded = float(f"{value:.15g}") if isinstance(value, float) else value
    number = int(rounded) if isinstance(rounded, float) and rounded.is_integer() else rounded
    return Amount(number, currency) if (currency := _currency_in(form)) else number


@lru_cache(maxsize=256)
def _currency_in(form: str) -> str:
    """Of a number format. "[$-409]" names only a language."""
    signs = ("".join(found).strip() for found in _CURRENCY.findall(form))
    return next(filter(None, signs), "")
