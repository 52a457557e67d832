"""The text of a document while a reader puts it together."""

import re
from collections import Counter
from dataclasses import replace

from blastwall.documents.files import limits
from blastwall.documents.files.decoding import Decoder
from blastwall.documents.files.reading import Reading, SheetTable, Unreadable
from blastwall.documents.files.sections import Heading, find_sections
from blastwall.documents.files.text import clean, one_line
from blastwall.documents.table_text import find_tables, line_of
from blastwall.domain.values import shorten

_TITLE_CHARS = 200
_BLANK_LINES = re.compile(r"\n{3,}")


class Draft:
    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self.title: str | None = None
        self.notes: list[str] = []
        self.left_out: Counter[str] = Counter()
        """By a noun whose plural ends in "s"."""
        self.tables: list[SheetTable] = []
        self.pages: list[int] = []
        self.headings: list[Heading] = []
        self.length = 0
        self._parts: list[str] = []

    def new_page(self) -> None:
        limits.check(len(self.pages) + 1, limits.PAGES, "pages")
        self.pages.append(self.length)

    def add(self, text: str, *, end: str = "\n\n") -> None:
        """A paragraph, or several."""
        limits.check(self.length + len(text), limits.TEXT_CHARS, "characters of text")
        lines = "\n".join(line.rstrip() for line in clean(text).split("\n"))
        if text := _BLANK_LINES.sub("\n\n", lines).strip():
            self._parts.append(text + end)
            self.length += len(text) + len(end)

    def add_heading(self, text: str, level: int) -> None:
        if text := one_line(text):
            self.headings.append(Heading(self.length, text, level))
            self.add(text)

    def add_row(self, cells: list[str]) -> None:
        self.add_lines(line_of(map(clean, cells)))

    def add_lines(self, text: str) -> None:
        """Text that is clean already. Its spaces stay, since they keep a row's empty cells."""
        limits.check(self.length + len(text), limits.TEXT_CHARS, "characters of text")
        if text:
            self._parts.append(text + "\n")
            self.length += len(text) + 1

    def end_rows(self) -> None:
        """So that what follows is no part of the table."""
        if self._parts and not self._parts[-1].endswith("\n\n"):
            self._parts[-1] += "\n"
            self.length += 1

    def attach(self, name: str, other: "Draft") -> None:
        """Add a mail's attachment, with its tables and its notes."""
        self.add_heading(f"Attachment: {name}", 1)
        for table in other.tables:
            place = ", ".join(filter(None, [name, table.place]))
            self.tables.append(replace(table, place=place, span=table.span.moved(self.length)))
        self.add_lines(other.text())
        self.end_rows()
        self.notes += [f"in the attachment {name}, {note}" for note in other.all_notes()]

    def all_notes(self) -> list[str]:
        return [*self.notes, *notes_on(self.left_out)]

    def text(self) -> str:
        return "".join(self._parts).rstrip()

    def finish(self, *, numbered: bool = True) -> Reading:
        """`numbered` is false for a sheet, where no line is a clause and no heading a title."""
        text = self.text()
        if not text:
            raise Unreadable("it holds no text", code="empty")
        if lost := text.count("\ufffd"):
            self.notes.append(f"characters that could not be read, and stand as \ufffd: {lost:,}")
        opening = self.headings[0].text if numbered and self.headings and self.headings[0].start == 0 else ""
        spans = [table.span for table in self.tables]
        spans += [
            found
            for found in (find_tables(text) if numbered else ())
            if not any(found.start < own.span.end and own.span.start < found.end for own in self.tables)
        ]
        return Reading(
            title=shorten(one_line(self.title or "") or opening, _TITLE_CHARS) or None,
            text=text,
            pages=tuple(min(start, len(text)) for start in self.pages),
            sections=find_sections(text, self.headings, numbered=numbered),
            table_spans=tuple(sorted(spans, key=lambda span: span.start)),
            tables=tuple(self.tables),
            notes=tuple(self.all_notes()),
            encoding=self.decoder.taken,
        )


def notes_on(left_out: Counter[str]) -> list[str]:
    return [
        f"{count:,} {what}{' was' if count == 1 else 's were'} left out"
        for what, count in left_out.items()
        if count
    ]
