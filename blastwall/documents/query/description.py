"""A reader's collections, and the stored values that a question mentions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

from sqlalchemy import Connection, select

from blastwall.documents.fields import TEXTS, FieldSpec, FieldType
from blastwall.documents.queries import (
    NAME,
    QUESTION_CHARS,
    SHEET_NAME,
    CollectionSummary,
    Description,
    FieldSummary,
    Mention,
    TableSummary,
    on_unread_sheets,
)
from blastwall.documents.query.holdings import Holdings
from blastwall.documents.query.paths import steps_from
from blastwall.documents.query.vocabulary import MATCHES, Found
from blastwall.documents.readers import may_read
from blastwall.documents.results import CollectionInfo
from blastwall.documents.spelling import WORD, words_of
from blastwall.documents.tables import documents
from blastwall.domain.readers import Reader
from blastwall.domain.values import shorten

_MOST_COLLECTIONS = 50
_MOST_TABLES = 30
_MOST_FIELDS = 400
_MOST_MENTIONS = 80
_MOST_WORDS = 80
_FEW_VALUES = 12
_EXAMPLES = 3
_EXAMPLE_CHARS = 60
_MENTIONED_VALUES = 8
_FILLER = frozenset(
    [
        "a",
        "all",
        "an",
        "and",
        "any",
        "are",
        "as",
        "at",
        "be",
        "by",
        "did",
        "do",
        "does",
        "for",
        "from",
        "has",
        "have",
        "how",
        "i",
        "in",
        "is",
        "it",
        "many",
        "me",
        "much",
        "no",
        "not",
        "of",
        "on",
        "or",
        "our",
        "that",
        "the",
        "there",
        "to",
        "was",
        "we",
        "were",
        "what",
        "when",
        "where",
        "which",
        "who",
        "with",
    ]
)

_Word = tuple[str, int, int]
"""Folded, with its start and end in the question."""


def list_collections(reader: Reader, connection: Connection) -> list[CollectionInfo]:
    with Holdings.open(connection, reader) as holdings:
        schemas, tables = holdings.schemas, holdings.tables
        return [
            CollectionInfo(
                name=name,
                documents=holdings.count(name),
                fields=fields,
                tables={own: schemas[own] for own, table in tables.items() if table.collection == name},
            )
            for name, fields in schemas.items()
            if name not in tables
        ]


def describe_collections(connection: Connection, reader: Reader, question: str) -> Description:
    text = question[:QUESTION_CHARS]
    words = [
        (word, *match.span())
        for match in WORD.finditer(text.replace("_", " "))
        for word in words_of(match[0])
    ][:_MOST_WORDS]
    asked = {word for word, _, _ in words}
    summaries, notes = [], []
    mentions: list[Mention] = []
    with Holdings.open(connection, reader) as holdings:
        shared = _named_first([name for name in holdings.schemas if name not in holdings.tables], asked)
        tables = _likeliest_first(holdings, asked)
        # Each kind has room of its own, so that many files do not crowd the collections out.
        for names in (shared[:_MOST_COLLECTIONS], tables[:_MOST_TABLES]):
            room = _MOST_FIELDS
            found: list[Mention] = []
            for name in names:
                specs = holdings.schemas[name]
                fields = _named_first(list(specs), asked)[:room]
                room -= len(fields)
                if len(fields) < len(specs):
                    notes.append(f"{name} has {len(specs) - len(fields):,} more fields.")
                summaries.append(_summary(holdings, name, fields))
                for field in [NAME, *(field for field in fields if specs[field].type in TEXTS)]:
                    found += _mentions(holdings, name, field, text, words)
            found.sort(key=lambda each: (not each.whole, MATCHES.index(each.match), -len(each.text)))
            mentions += found[:_MOST_MENTIONS]
    if len(shared) > _MOST_COLLECTIONS:
        notes.append(f"There are {len(shared) - _MOST_COLLECTIONS:,} more collections.")
    unread = _unread_sheets(connection, reader, asked)
    notes += [on_unread_sheets(unread)] if unread else []
    return Description(
        unread_sheets=unread,
        collections=summaries,
        mentions=mentions,
        today=datetime.now(UTC).date(),
        more_tables=len(tables[_MOST_TABLES:]),
        notes=notes,
    )


def _unread_sheets(connection: Connection, reader: Reader, asked: set[str]) -> list[str]:
    names = select(documents.c.name).where(
        documents.c.stored_at.is_(None),
        documents.c.hash.is_not(None),
        documents.c.name.regexp_match(SHEET_NAME.pattern, flags="i"),
        documents.c.table_spans == [],
        may_read(reader),
    )
    return _named_first(list(connection.scalars(names.order_by(documents.c.name))), asked)[:_FEW_VALUES]


def _likeliest_first(holdings: Holdings, asked: set[str]) -> list[str]:
    def rank(name: str) -> tuple[bool, int]:
        table = holdings.tables[name]
        own = words_of(" ".join([name, table.title, *holdings.schemas[name]]))
        return not table.thread, -len((asked - _FILLER).intersection(own))

    return sorted(holdings.tables, key=rank)


def _named_first(names: list[str], asked: set[str]) -> list[str]:
    """So that what the question names is not what a limit cuts off."""
    return sorted(names, key=lambda name: asked.isdisjoint(words_of(name)))


def _summary(holdings: Holdings, name: str, fields: Sequence[str]) -> CollectionSummary:
    specs, table = holdings.schemas[name], holdings.tables.get(name)
    return CollectionSummary(
        name=name,
        records=holdings.count(name),
        has_text=not table and holdings.holds(name, documents.c.hash.is_not(None)),
        table=TableSummary(
            file=table.name, title=table.title, attached=bool(table.thread), cautions=table.cautions
        )
        if table
        else None,
        fields={field: _field(holdings, name, field, specs[field]) for field in specs if field in fields},
        linked_from={
            step.name: f"{step.target}.{step.target_field}"
            for step in steps_from(holdings.schemas, name).values()
            if not step.forward
        },
    )


def _field(holdings: Holdings, collection: str, field: str, spec: FieldSpec) -> FieldSummary:
    if spec.type is FieldType.LINK and spec.to not in holdings.schemas:
        spec = FieldSpec(type=FieldType.TEXT, description=spec.description)
    if spec.type not in TEXTS:
        return FieldSummary(**spec.model_dump())
    values = holdings.vocabulary(collection, field).values
    shown = values if len(values) <= _FEW_VALUES else values[:_EXAMPLES]
    examples = [shorten(value, _EXAMPLE_CHARS) for value in shown]
    return FieldSummary(**spec.model_dump(), values=examples, distinct=len(values))


def _mentions(
    holdings: Holdings, collection: str, field: str, text: str, words: Sequence[_Word]
) -> Iterator[Mention]:
    if not words:
        return
    vocabulary = holdings.vocabulary(collection, field)
    typed = [word for word, _, _ in words]
    for found in vocabulary.find(typed):
        if not (found.whole and found.match == "exact"):
            found = _trimmed(found, typed)
        if found.start == found.end:
            continue
        start, end = words[found.start][1], words[found.end - 1][2]
        holding = iter(vocabulary.stored(found.key)) if found.whole else vocabulary.holding(found.key)
        values = list(islice(holding, _MENTIONED_VALUES + 1))
        if values:
            many = len(values) > _MENTIONED_VALUES
            yield Mention(
                text=text[start:end],
                start=start,
                collection=collection,
                field=field,
                values=values[:_MENTIONED_VALUES],
                count=max(vocabulary.count_holding(found.key), len(values)) if many else len(values),
                match=found.match,
                whole=found.whole,
            )


def _trimmed(found: Found, typed: Sequence[str]) -> Found:
    """Without the small words at the ends of a part: "the" is part of many a title."""
    start, end, key = found.start, found.end, found.key.split()
    if found.whole:
        return found if not _FILLER.issuperset(typed[start:end]) else replace(found, end=start)
    while start < end and typed[start] in _FILLER:
        start, key = start + 1, key[1:]
    while start < end and typed[end - 1] in _FILLER:
        end, key = end - 1, key[:-1]
    return replace(found, start=start, end=end, key=" ".join(key))
