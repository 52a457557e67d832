"""A table as text: lines of its title, a header, and then a line for each row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from blastwall.domain.values import shorten

SEPARATOR = " | "
TITLE_LINES = 6
TITLE_CHARS = 200
_HEAD_CHARS = 4_000
_FEWEST_LINES = 3


@dataclass(frozen=True)
class TableSpan:
    """Where a table stands in a document's text."""

    start: int
    body: int
    """Where its first row starts, after the title and the header."""
    end: int

    def moved(self, offset: int) -> "TableSpan":
        return TableSpan(self.start + offset, self.body + offset, self.end + offset)

    def head_for(self, text: str, offset: int) -> str:
        """The title and the header, which a passage needs in front of it if it starts among the rows."""
        if not self.body <= offset < self.end:
            return ""
        lines = filter(None, text[self.start : self.body].split("\n"))
        return shorten("\n".join(lines), _HEAD_CHARS) + "\n"


@dataclass(frozen=True)
class TableText:
    title: Sequence[str]
    header: str
    rows: Sequence[str]

    @classmethod
    def parse(cls, passage: str) -> "TableText | None":
        """None for a passage that is not one table."""
        if SEPARATOR not in passage:
            return None
        lines = [line for line in passage.split("\n") if line.strip() and not _is_rule(line)]
        at = next((at for at, line in enumerate(lines) if SEPARATOR in line), len(lines))
        title, rows = lines[:at], lines[at + 1 :]
        is_titled = at <= TITLE_LINES + 1 and all(len(line) <= TITLE_CHARS for line in title)
        if is_titled and rows and 2 * sum(SEPARATOR in row for row in rows) >= len(rows):
            return cls(title, lines[at], rows)
        return None

    def quote(self, rows: Iterable[str]) -> str:
        return "\n".join([*self.title, self.header, *rows])


def line_of(cells: Iterable[object]) -> str:
    """A bar within a cell is written as a broken one, so that the columns stay apart."""
    texts = [" ".join(str(cell).split()).replace("|", "\xa6") for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return SEPARATOR.join(texts)


def find_tables(text: str) -> list[TableSpan]:
    """The tables in running text. A short paragraph right above one is its title."""
    if SEPARATOR not in text:
        return []
    spans, at = [], 0
    above: list[str] = []
    for is_table, group in groupby(text.split("\n"), lambda line: SEPARATOR in line or _is_rule(line)):
        lines = list(group)
        size = sum(map(len, lines)) + len(lines)
        if is_table and len(lines) >= _FEWEST_LINES:
            head = lines[: 1 + _is_rule(lines[1])]
            title = "\n".join([*above, ""]).rstrip("\n").rpartition("\n\n")[2].lstrip("\n")
            is_titled = title and len(title) <= TITLE_CHARS and "\n" not in title
            start = text.rindex(title, 0, at) if is_titled else at
            spans.append(TableSpan(start, at + sum(map(len, head)) + len(head), at + size - 1))
        above, at = lines, at + size
    return spans


def _is_rule(line: str) -> bool:
    """The line that Markdown has below a header."""
    return "|" in line and "--" in line and not line.strip("|-: ")
