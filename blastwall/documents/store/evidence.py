"""Finding a row's quotes in the document that it describes."""

import re
from collections.abc import Iterator

from blastwall.documents.squeezed import Squeezed
from blastwall.domain.values import Json, JsonObject

_SHORTEST_QUOTE = 12  # Anything shorter is a tag or a code, and would be found by chance.
_MOST_QUOTES = 1_000
_QUOTE_KEYS = {"text", "quote", "quotes", "span", "spans", "value", "values", "evidence"}
_LABEL_KEYS = ("field", "label", "type", "category", "name")


def find_evidence(extras: JsonObject, text: str) -> dict[str, list[list[int]]]:
    """Spans by label. Line breaks and runs of spaces may differ between the quote and the text."""
    evidence: dict[str, list[list[int]]] = {}
    squeezed = None
    for label, quote in list(_quotes(extras, ""))[:_MOST_QUOTES]:
        span = [start, start + len(quote)] if (start := text.find(quote)) >= 0 else None
        if span is None:
            squeezed = squeezed or Squeezed(text)
            span = squeezed.find(" ".join(quote.split()))
        if span and span not in evidence.setdefault(label, []):
            evidence[label].append(span)
    return evidence


def _quotes(value: Json, label: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and len(value.strip()) >= _SHORTEST_QUOTE:
        yield "_".join(re.findall(r"[^\W_]+", label.lower())), value.strip()
    elif isinstance(value, list):
        for item in value:
            yield from _quotes(item, label)
    elif isinstance(value, dict):
        # As in {"label": "Payment Terms", "text": "..."}, where "text" says nothing of what is quoted.
        naming = next((key for key in _LABEL_KEYS if label and isinstance(value.get(key), str)), None)
        for key, item in value.items():
            if label and key.lower() in _QUOTE_KEYS:
                yield from _quotes(item, value[naming] if naming else label)
            elif key != naming:
                yield from _quotes(item, key)
