"""A document, a section, or the clause that a cross-reference points to."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from sqlalchemy import Connection, Row, func, select

from blastwall.documents import field_sources
from blastwall.documents.destinations import storable
from blastwall.documents.files import Section
from blastwall.documents.queries import FieldSource
from blastwall.documents.readers import may_read
from blastwall.documents.results import IngestProblem, Opened
from blastwall.documents.search.opening import open_version
from blastwall.documents.search.references import resolve
from blastwall.documents.store.chunking import label_of, table_at
from blastwall.documents.store.file_names import distance, keys_of_cell
from blastwall.documents.store.listing import PASSAGE_ID
from blastwall.documents.table_text import TableSpan
from blastwall.documents.tables import documents
from blastwall.domain.readers import Reader
from blastwall.domain.values import shorten
from blastwall_client.citations import Passage
from blastwall_client.errors import InvalidInput, NotFound, TooLarge

FETCH_CHARS = 12_000
"""The most text in one answer. A note gives the id of the rest."""
ARGUMENT_CHARS = 2_000
_LISTED = 40
_MOST_NOTES = 5


@dataclass(frozen=True)
class Pointer:
    id: str | None = None
    document: str | None = None
    section: str | None = None
    reference: str | None = None


def fetch(reader: Reader, pointer: Pointer, cited: Sequence[str], connection: Connection) -> Opened:
    if any(len(value or "") > ARGUMENT_CHARS for value in vars(pointer).values()):
        raise TooLarge(f"an argument of fetch is over the limit of {ARGUMENT_CHARS:,} characters")
    document_id, span = _locate(connection, reader, pointer)
    document, version = open_version(connection, reader, document_id, pointer.id or "")
    if span and document.hash and version.stored_at is None:
        # Release 0.1.0 gave a new text the old id, so only the quote can tell.
        if not all(_words(quote) in _words(document.text[slice(*span)]) for quote in cited):
            raise NotFound(
                f"the words that were cited cannot be opened: {document.name} was replaced "
                "before Blastwall kept earlier versions",
                code="replaced",
            )
        version = version.model_copy(update={"is_certain": bool(cited)})
    elif not span and document.hash and cited and (at := document.text.find(cited[0])) >= 0:
        span = at, at + len(cited[0])  # A file that a query gave is cited by its id alone.
    opened = _open(document, pointer, span)
    left_out = [str(IngestProblem(**note)) for note in document.notes]
    notes = [*opened.notes, *(f"Of this file: {note}" for note in left_out[:_MOST_NOTES] if not span)]
    if not version.is_latest:
        newer = f' Fetch the id "{version.latest}" for the latest.' if version.latest else ""
        notes.append(f"This is an earlier version.{newer}")
    fields = _extracted(connection, document) if document.hash and version.is_latest else []
    return opened.model_copy(
        update={"notes": notes, "version": version, "left_out": left_out, "fields": fields}
    )


def _extracted(connection: Connection, document: Row[Any]) -> list[FieldSource]:
    query = select(*documents.c[field_sources.COLUMNS]).where(documents.c.id == document.id)
    return [
        field_sources.source_of(
            row, field, {span: document.text[slice(*span)] for span in field_sources.spans_of(row, field)}
        )
        for row in connection.execute(query)
        for field in sorted(row.spans)
    ]


def _words(text: str) -> str:
    return " ".join(text.split())


def _open(document: Row[Any], pointer: Pointer, span: tuple[int, int] | None) -> Opened:
    sections = [Section(*section) for section in document.sections]
    if words := pointer.reference or pointer.section:
        found, notes = resolve(words, sections, span[0] if span else 0)
        if not found:
            raise NotFound(f"{document.name} has no section {shorten(words, 80)!r}; {_contents(sections)}")
        return _excerpts(document, sections, [(section.start, section.end) for section in found], notes)
    start, end = span or (0, len(document.text))
    if start > min(end, len(document.text)):
        raise NotFound(
            f"there is no passage {pointer.id!r}: {document.name} has {len(document.text)} characters"
        )
    if span and 0 < end - start <= FETCH_CHARS and end <= len(document.text):
        return Opened(items=[_passage(document, sections, start, end)])
    return _excerpts(
        document, sections, [(start if end > start else 0, end if end > start else len(document.text))], []
    )


def _locate(connection: Connection, reader: Reader, pointer: Pointer) -> tuple[int, tuple[int, int] | None]:
    if pointer.id:
        match = PASSAGE_ID.fullmatch(pointer.id.strip())
        if match is None:
            raise InvalidInput(
                f'{shorten(pointer.id, 80)!r} is not an id like "12:0-800"; give a name as document'
            )
        return int(match[1]), (int(match[2]), int(match[3])) if match[2] else None
    if not pointer.document:
        raise InvalidInput("give the id of a passage, or the name of a document")
    name = storable(pointer.document)
    query = select(*documents.c["id", "collection", "name"]).where(may_read(reader)).order_by(documents.c.id)
    for condition in (
        documents.c.name == name,
        documents.c["keys"].overlap(keys_of_cell(name)),
        (func.lower(documents.c.name) == func.lower(name))
        | (func.lower(documents.c.title) == func.lower(name)),
    ):
        if found := connection.execute(query.where(condition).limit(_LISTED)).all():
            nearest = min(distance(name, row.name) for row in found)
            found = [row for row in found if distance(name, row.name) == nearest]
            if len(found) == 1:
                return found[0].id, None
            choices = "; ".join(f'id "{row.id}" is {row.name} in {row.collection}' for row in found[:8])
            raise InvalidInput(f"{shorten(name, 80)!r} names several documents: {choices}", code="ambiguous")
    raise NotFound(f"there is no document {shorten(name, 80)!r}")


def _excerpts(
    document: Row[Any], sections: Sequence[Section], spans: Sequence[tuple[int, int]], notes: list[str]
) -> Opened:
    """A passage for each page and each table, so that a citation has the right one."""
    text, items, rest = document.text, [], None
    marks = [*document.pages, *(bound for start, _, end in document.table_spans for bound in (start, end))]
    share = FETCH_CHARS // len(spans)
    for start, wanted in spans:
        end = min(wanted, len(text))
        if end - start > share:
            breaks = (text.rfind(gap, start + share // 2, start + share) + 1 for gap in ("\n", " "))
            stop = next((at for at in breaks if at), start + share)
            rest = f"{document.id}:{stop}-{end}"
            notes.append(f'It goes on for {end - stop:,} characters: fetch the id "{rest}".')
            end = stop
        bounds = sorted({start, end, *(mark for mark in marks if start < mark < end)})
        items += [_passage(document, sections, a, b) for a, b in pairwise(bounds) if text[a:b].strip()]
    return Opened(items=items, notes=notes, next=rest)


def _passage(document: Row[Any], sections: Sequence[Section], start: int, end: int) -> Passage:
    around = [section for section in sections if section.start <= start and end <= section.end]
    table = table_at([TableSpan(*span) for span in document.table_spans], start)
    return Passage(
        id=f"{document.id}:{start}-{end}",
        collection=document.collection,
        document=document.name,
        title=document.title,
        page=bisect_right(document.pages, start) or None,
        section=label_of(around[-1]) if around else None,
        text=(table.head_for(document.text, start) if table else "") + document.text[start:end],
    )


def _contents(sections: Sequence[Section]) -> str:
    if not sections:
        return "it has no sections"
    labels = [shorten(f"{section.number or ''} {section.heading}".strip(), 60) for section in sections]
    return f"it has {', '.join(labels[:_LISTED])}{', …' if len(labels) > _LISTED else ''}"
