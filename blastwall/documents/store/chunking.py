"""Cutting a text into chunks, each within one page and, where it has them, one section."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from blastwall.documents.files import Section
from blastwall.documents.table_text import TableSpan
from blastwall.domain.values import shorten

if TYPE_CHECKING:
    from semantic_text_splitter import TextSplitter

CHUNK_CHARS = 1_600
SHORT_CHARS = 300
"""A piece no longer than this, such as a heading before a long paragraph, joins the next."""
_HEADING_CHARS = 200
_LEAD_IN_CHARS = 120
_ROW_CHARS = 8_000  # A longer row is cut like prose.
_WINDOW_CHARS = 100_000  # The splitter's time grows faster than its input.
_WORD = re.compile(r"\w")


@dataclass(frozen=True, slots=True)
class Chunk:
    start: int
    text: str
    heading: str = ""
    page: int | None = None
    section: str | None = None
    lead: int = 0
    """How much of `text` is a table's title and header, repeated in front of what stands at `start`."""

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(indexed_text(self.heading, self.text).encode()).digest()


def indexed_text(heading: str, text: str) -> str:
    return f"{heading}\n{text}" if heading else text


def label_of(section: Section) -> str | None:
    return section.number or shorten(section.heading, _HEADING_CHARS) or None


def cut(
    text: str,
    title: str | None = None,
    pages: Sequence[int] = (),
    sections: Sequence[Section] = (),
    tables: Sequence[TableSpan] = (),
) -> list[Chunk]:
    chunks = []
    for start, end, section in _stretches(len(text), pages, sections, tables):
        headings = dict.fromkeys(part for part in (title, section and section.heading) if part)
        page, label = bisect_right(pages, start) or None, label_of(section) if section else None
        table = table_at(tables, end - 1)
        for offset, piece in _rows(text, start, end, table) if table else _pieces(text, start, end):
            head = table.head_for(text, offset) if table else ""
            unsaid = (shorten(part, _HEADING_CHARS) for part in headings if part not in head + piece)
            chunks.append(Chunk(offset, head + piece, "\n".join(unsaid), page, label, len(head)))
    return chunks


def table_at(tables: Sequence[TableSpan], offset: int) -> TableSpan | None:
    at = bisect_right(tables, offset, key=lambda table: table.start) - 1
    return tables[at] if at >= 0 and offset < tables[at].end else None


def _rows(text: str, start: int, end: int, table: TableSpan) -> Iterator[tuple[int, str]]:
    """Whole rows, with room left for the title and the header."""
    room = max(CHUNK_CHARS - (table.body - table.start), CHUNK_CHARS // 2)
    while start < end:
        first = max(start, table.body)
        stop = end if end - first <= room else text.rfind("\n", first, first + room)
        if stop < 0 and (stop := text.find("\n", first, end)) < 0:
            stop = end
        if stop - first > _ROW_CHARS:
            yield from _pieces(text, start, stop)
        elif _WORD.search(text, start, stop):
            yield start, text[start:stop].rstrip()
        start = stop + 1


def _stretches(
    length: int, pages: Sequence[int], sections: Sequence[Section], tables: Sequence[TableSpan]
) -> Iterator[tuple[int, int, Section | None]]:
    """The text between one boundary and the next, with the innermost section there."""
    page_starts = set(pages)
    bounds = {0, length, *pages, *(section.start for section in sections), *(part.end for part in sections)}
    bounds |= {bound for table in tables for bound in (table.start, table.end)}
    upcoming = sorted(sections, key=lambda section: (-section.start, section.end))
    around: list[Section] = []
    held = None
    for start, end in pairwise(sorted(bound for bound in bounds if 0 <= bound <= length)):
        while upcoming and upcoming[-1].start <= start:
            around.append(upcoming.pop())
        while around and around[-1].end <= start:
            around.pop()
        section = around[-1] if around else None
        begin = start if held is None else held
        # A heading alone answers nothing, so it goes with the first clause beneath it.
        heads = section is not None and section.start == start and end < min(section.end, length)
        if heads and end - begin <= _LEAD_IN_CHARS and end not in page_starts and not table_at(tables, start):
            held = begin
        else:
            held = None
            yield begin, end, section


def _pieces(text: str, start: int, end: int) -> Iterator[tuple[int, str]]:
    held: tuple[int, str] | None = None
    for offset, piece in _split(text, start, end):
        if held and offset - held[0] <= SHORT_CHARS:
            held = held[0], text[held[0] : offset + len(piece)]
            continue
        if held:
            yield held
        held = offset, piece
    if held:
        yield held


def _split(text: str, start: int, end: int) -> Iterator[tuple[int, str]]:
    while start < end:
        stop = min(start + _WINDOW_CHARS, end)
        pieces = _splitter().chunk_indices(text[start:stop])
        if stop < end and len(pieces) > 1:  # The last one may be cut short.
            stop = start + pieces.pop()[0]
        yield from ((start + offset, piece) for offset, piece in pieces if _WORD.search(piece))
        start = stop


@cache
def _splitter() -> "TextSplitter":
    from semantic_text_splitter import TextSplitter

    return TextSplitter(CHUNK_CHARS)
