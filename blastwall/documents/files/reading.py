"""What a file yields, or why it yields nothing."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from blastwall.documents.table_text import TableSpan
from blastwall_client.errors import InvalidInput

if TYPE_CHECKING:
    from blastwall.documents.sheets.grid import Grid

Cause = Literal["scan", "locked", "broken", "unsupported", "too_large", "too_slow", "crashed", "empty"]


class Unreadable(InvalidInput):
    """The file cannot be read. The message gives the cause; whoever reports it adds the file's name."""

    def __init__(self, message: str, *, code: Cause = "broken") -> None:
        super().__init__(message, code=code)


@dataclass(frozen=True)
class Section:
    number: str | None
    """"4.3" (also for "Section 4.3"), "IV" (for "ARTICLE IV") or "Exhibit A"; None for a bare heading."""
    heading: str
    """Empty for a clause that has none."""
    start: int
    end: int
    """Sections nest: 4 ends where 5 starts, and so holds 4.3."""


@dataclass(frozen=True)
class SheetTable:
    """A table of a CSV file or a workbook, whose rows become records."""

    place: str
    """What tells it from the file's other tables, such as "Sales, table 2". Empty if it is the only one."""
    title: str
    grid: "Grid"
    span: TableSpan
    rows: dict[int, tuple[int, int]]
    """By number: where each row starts and ends, counted from the start of `span`."""

    @property
    def asides(self) -> list[int]:
        """The rows that are no records, such as totals and headings."""
        records = {problem.row for problem in self.grid.problems}.union(*self.grid.columns.values())
        return [number for number in self.rows if number not in records]


@dataclass(frozen=True, kw_only=True)
class Reading:
    title: str | None = None
    text: str
    pages: tuple[int, ...] = ()
    """The offset at which each page starts; empty if the file has no pages."""
    sections: tuple[Section, ...] = ()
    """In the order of their starts."""
    table_spans: tuple[TableSpan, ...] = ()
    """Of all its tables, in order."""
    tables: tuple[SheetTable, ...] = ()
    notes: tuple[str, ...] = ()
    """What was left out, such as scanned pages or an unreadable attachment."""
    encoding: str | None = None
    """What its text was read as, unless that is ASCII or Unicode."""
