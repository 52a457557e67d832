"""Passages, citations, collections, and what came of a file."""

from collections.abc import Mapping, Sequence

from blastwall.cli.rendering.lines import Part, dim, say, state
from blastwall.documents.fields import FieldSpec
from blastwall.documents.results import CollectionInfo, Found
from blastwall.domain.values import JsonObject, count, shorten
from blastwall_client.citations import Citation, Passage

_PROBLEMS_SHOWN = 20
_QUOTE_CHARS = 240


def print_found(found: Found) -> None:
    for passage in found.items:
        say((_place(passage), "bold"), dim(f"  {passage.collection}, score {passage.score or 0:.3f}"))
        say(" ".join(passage.text.split()), indent=2)
    for note in found.notes if found.items or found.notes else ["Nothing that you may read matches."]:
        say(dim(note))


def print_citations(citations: Sequence[Citation]) -> None:
    for number, cited in enumerate(citations, start=1):
        quote = shorten(" ".join(cited.quote.split()), _QUOTE_CHARS)
        verdict = f" ({cited.verdict.label})" if cited.verdict else ""
        say(f"[{number}] {_place(cited)}{verdict}", dim(f': "{quote}"'), indent=2)


def print_collections(collections: Sequence[CollectionInfo]) -> None:
    for collection in collections:
        count = collection.documents
        say(
            (collection.name, "bold"),
            f"  {count:,} {'document or record' if count == 1 else 'documents and records'}",
        )
        if collection.fields:
            say(dim(_typed(collection.fields)), indent=2)
        for table, columns in collection.tables.items():
            say(f"{table}: ", dim(_typed(columns)), indent=2)
    if not collections:
        say("There is no document that you may read. `blastwall ingest` adds some.")


def print_names(names: Sequence[str]) -> None:
    for name in names:
        say(name, indent=2)


def print_ingested(file: JsonObject, *before: Part) -> None:
    rows = f", {count(file['rows'], 'row')}" if "rows" in file else ""
    if tables := file.get("tables"):
        rows += f" in {count(tables, 'table')}"
    elif rows:
        rows += f", of which {file.get('matched') or 0:,} name a file"
    cause = f": {file['cause']['message']}" if file.get("cause") else ""
    encoding = f", read as {file['encoding']} (--encoding sets another)" if file.get("encoding") else ""
    say(*before, state(file["outcome"]), f" {file.get('name', '')}{encoding}{rows}{cause}")
    for problem in file.get("problems", [])[:_PROBLEMS_SHOWN]:
        place = "".join(f"{key} {problem[key]}: " for key in ("row", "field") if problem.get(key))
        say(place, problem["message"], indent=4)
    if (more := file.get("problem_count", 0) - _PROBLEMS_SHOWN) > 0:
        say(dim(f"and {more:,} more; --json lists them"), indent=4)


def _typed(fields: Mapping[str, FieldSpec]) -> str:
    return ", ".join(f"{name} ({spec.type})" for name, spec in fields.items())


def _place(source: Passage | Citation) -> str:
    page, section = source.page and f"page {source.page}", source.section and f"section {source.section}"
    return ", ".join(part for part in (source.document, page, section) if part)
