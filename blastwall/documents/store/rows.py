"""A sheet's rows as they are stored: each with a name, and the cells that may name a file."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from blastwall.documents.destinations import FILE_NAME_CHARS, storable_json
from blastwall.documents.fields import TEXTS, FieldType
from blastwall.documents.files.reading import SheetTable
from blastwall.documents.sheets import Row, Sheet
from blastwall.documents.store.file_names import keys_of_cell, looks_like_file
from blastwall.domain.values import Json, JsonObject, fingerprint, shorten

_SAMPLE = 200
_NAME_CHARS = 200
_LISTED_ROWS = 10
_NAME_WORDS = {"name", "title", "subject", "label", "summary", "nom", "nombre", "titel", "titre"}
_FILE_WORDS = {"file", "filename", "path", "document", "doc", "attachment"}
_ID_WORDS = {"id", "key", "code", "no", "nr", "number", "ref", "reference", "sku"}


@dataclass(frozen=True)
class Table:
    profile: list[JsonObject]
    """For each column: `name`, `type`, whether it is `unique`, whether it `names` the records, a `sample`."""
    rows: list[JsonObject]
    """Values of `sheet_rows`."""


@dataclass(frozen=True)
class FileTable:
    values: JsonObject
    """Of `file_tables`."""
    rows: list[JsonObject]
    """Values of `file_rows`."""


def words_of(column: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower())


def prepare(sheet_name: str, sheet: Sheet) -> Table:
    columns = [_Column.of(name, kind, sheet) for name, kind in sheet.fields.items()]
    naming = _naming_columns(columns, len(sheet.rows))
    file_columns = sorted(
        (column for column in columns if column.kind in TEXTS or column.unique),
        key=lambda column: (not column.holds_files, not column.words & _FILE_WORDS, column not in naming),
    )
    raw: dict[int, JsonObject] = {}
    for problem in sheet.problems:
        if problem.column is not None:
            raw.setdefault(problem.row, {})[problem.column] = problem.raw
    rows, seen = [], Counter[str]()
    for row in sheet.rows:
        # A value that several rows share names no file: folding them into one document would lose rows.
        cells = ((column, _key(row.values.get(column.name))) for column in file_columns)
        file_names = [cell for column, cell in cells if cell and column.counts[cell] == 1]
        stored = storable_json(
            {
                "name": _name_of(row, naming) or f"{sheet_name} row {row.number}",
                "cells": {"values": row.values, "extras": row.extras},
                "raw": raw.get(row.number, {}),
                "file_names": file_names,
                "keys": [key for cell in file_names for key in keys_of_cell(cell)],
            }
        )
        digest = fingerprint(stored)[:32]
        seen[digest] += 1
        rows.append(stored | {"digest": f"{digest}/{seen[digest]}"})
    profile = [column.profile(naming == [column]) for column in columns]
    return Table(storable_json(profile), rows)


def prepare_within(text: str, table: SheetTable, sheet: Sheet) -> FileTable:
    """A table that stands in a document's text."""
    columns = [_Column.of(name, kind, sheet) for name, kind in sheet.fields.items()]
    naming, origin = _naming_columns(columns, len(sheet.rows)), table.span.start
    rows = [
        {"name": _name_of(row, naming) or f"row {row.number}"}
        | {"fields": row.values | {name: value for name, (_, value) in row.merged.items()}}
        | {"merged": {name: first for name, (first, _) in row.merged.items()}}
        | {"start": origin + start, "text": text[origin + start : origin + end]}
        for row in sheet.rows
        for start, end in [table.rows[row.number]]
    ]
    about = {"place": table.place, "title": table.title, "columns": list(sheet.fields.items())}
    more = {"head": text[origin : table.span.body], "cautions": _cautions(table, sheet)}
    return FileTable(storable_json(about | more), rows)


def _cautions(table: SheetTable, sheet: Sheet) -> list[str]:
    """What whoever is given a count or a sum must know, though they never saw the ingest's notes."""
    cautions = list(table.grid.cautions)
    unread = [problem.row for problem in sheet.problems if problem.column is None]
    # One total at the end is what anybody expects.
    asides = table.asides if table.asides != [max(table.rows, default=0)] else []
    for what, numbers in (("it could not be read", unread), ("it is a total, a heading or the like", asides)):
        if numbers:
            listed = ", ".join(map(str, numbers[:_LISTED_ROWS])) + ", …" * (len(numbers) > _LISTED_ROWS)
            cautions.append(f"a row is not counted if {what}: row {listed}")
    return [f"In this table, {caution}." for caution in cautions]


def record_text(cells: JsonObject, raw: JsonObject, order: Iterable[str]) -> tuple[str, dict[str, list[int]]]:
    """A line for each cell, and where each field's line stands."""
    everything = raw | cells["extras"] | cells["values"]
    lines, spans, at = [], {}, 0
    for name in dict.fromkeys([*(name for name in order if name in everything), *everything]):
        lines.append(f"{name}: {_spelt(everything[name])}")
        if name in cells["values"]:
            spans[name] = [at, at + len(lines[-1])]
        at += len(lines[-1]) + 1
    return "\n".join(lines), spans


@dataclass(frozen=True, eq=False)
class _Column:
    name: str
    kind: FieldType
    words: set[str]
    counts: Counter[str]
    unique: bool
    holds_files: bool

    @classmethod
    def of(cls, name: str, kind: FieldType, sheet: Sheet) -> "_Column":
        keys = (_key(row.values.get(name)) for row in sheet.rows if kind is not FieldType.DATE)
        counts = Counter(key for key in keys if key)
        files = sum(map(looks_like_file, list(counts)[:_SAMPLE])) * 2 > min(len(counts), _SAMPLE)
        return cls(name, kind, set(words_of(name)), counts, len(counts) == len(sheet.rows) > 0, files)

    def profile(self, names: bool) -> JsonObject:
        sample = list(self.counts)[:: len(self.counts) // _SAMPLE + 1]
        return {"name": self.name, "type": self.kind, "unique": self.unique, "names": names, "sample": sample}


def _name_of(row: Row, naming: list[_Column]) -> str:
    name = " ".join(_key(row.values.get(column.name)) or "" for column in naming)
    return shorten(" ".join(name.split()), FILE_NAME_CHARS)


def _naming_columns(columns: list[_Column], rows: int) -> list[_Column]:
    """The column that best tells the rows apart for a person, or first and last name."""
    filled = [column for column in columns if column.counts.total() >= 0.8 * rows > 0]
    texts = [
        column
        for column in filled
        if column.kind in TEXTS and sum(map(len, column.counts)) <= _NAME_CHARS * len(column.counts)
    ]
    varied = [column for column in texts if len(column.counts) >= 0.8 * column.counts.total()]
    first = [column for column in texts if "".join(words_of(column.name)) in ("firstname", "givenname")]
    last = [column for column in texts if "".join(words_of(column.name)) in ("lastname", "surname")]
    ids = [column for column in filled if column.unique and column.words & _ID_WORDS]
    choices = (
        [column for column in varied if column.words and column.words <= _NAME_WORDS | {"full"}][:1],
        [column for column in varied if column.holds_files][:1],
        first[:1] + last[:1] if first and last else [],
        [column for column in varied if column.words & _NAME_WORDS and (column.unique or not ids)][:1],
        [column for column in ids if column in texts or column is columns[0] or len(column.words) == 1][:1]
        if any(column.words & _ID_WORDS for column in columns[:1])
        else [],
        [column for column in texts if column.unique][:1],
        ids[:1],
        [column for column in texts if column.words and column.words <= _NAME_WORDS][:1],
        varied[:1],
    )
    return next((choice for choice in choices if choice), [])


def _key(value: Json) -> str | None:
    """A value that could identify something, as text."""
    if isinstance(value, str):
        return value if len(value) <= FILE_NAME_CHARS else None
    return str(value) if isinstance(value, int) and not isinstance(value, bool) else None


def _spelt(value: Json) -> str:
    if isinstance(value, dict):
        return "; ".join(
            f"{key}: {_spelt(item)}" for key, item in value.items() if item not in (None, [], "")
        )
    if isinstance(value, list):
        return ", ".join(map(_spelt, value))
    return value if isinstance(value, str) else json.dumps(value)
