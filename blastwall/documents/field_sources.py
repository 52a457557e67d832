"""The words that a stored document's extracted values come from."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Row

from blastwall.documents.queries import FieldSource
from blastwall_client.citations import Passage

QUOTE_CHARS = 600
COLUMNS = ("id", "collection", "name", "fields", "spans", "extracted", "pages", "sections")
"""What a row needs here."""

Span = tuple[int, int]


def derived_in(row: Row[Any]) -> dict[str, Any]:
    """By field, its `how` and `spans`. A value that a table's row has replaced is left out."""
    derived = (row.extracted or {}).get("derived", {})
    return {name: each for name, each in derived.items() if name in row.spans}


def spans_of(row: Row[Any], field: str) -> list[Span]:
    derived = derived_in(row).get(field)
    spans = derived["spans"] if derived else [row.spans[field]]
    return [(start, min(end, start + QUOTE_CHARS)) for start, end in spans]


def source_of(row: Row[Any], field: str, texts: Mapping[Span, str]) -> FieldSource:
    passages = [
        Passage(
            id=f"{row.id}:{span[0]}-{span[1]}",
            collection=row.collection,
            document=row.name,
            text=texts[span],
            **place_of(row, span[0]),
        )
        for span in spans_of(row, field)
        if span in texts
    ]
    how = derived_in(row).get(field, {}).get("how")
    return FieldSource(field=field, value=row.fields[field], how=how, passages=passages)


def place_of(row: Row[Any], offset: int) -> dict[str, Any]:
    around = [each for each in row.sections if each[2] <= offset < each[3]]
    number, heading, *_ = min(around, key=lambda each: each[3] - each[2], default=(None, None))
    return {"page": bisect_right(row.pages, offset) or None, "section": number or heading}
