"""What a child process does with a file: all the work that needs neither the database nor a model."""

from dataclasses import dataclass, replace
from typing import Any

from blastwall.documents.destinations import storable
from blastwall.documents.files import Reading, Section, read_document
from blastwall.documents.results import IngestProblem
from blastwall.documents.sheets import Sheet, read_table
from blastwall.documents.sheets.table import typed
from blastwall.documents.store import rows
from blastwall.documents.store.chunking import Chunk, cut
from blastwall.domain.values import shorten


@dataclass(frozen=True)
class Parsed:
    reading: Reading
    chunks: list[Chunk]
    tables: list[rows.FileTable]
    problems: list[IngestProblem]


def parse_document(name: str, data: bytes, encoding: str | None, **options: Any) -> Parsed:
    """The options say how the values of its tables are read."""
    reading = read_document(name, data, encoding)
    reading = replace(
        reading,
        title=reading.title and storable(reading.title),
        text=storable(reading.text),
        sections=tuple(
            Section(each.number, storable(each.heading), each.start, each.end) for each in reading.sections
        ),
    )
    tables, problems = [], [IngestProblem(message=note) for note in reading.notes]
    for table in reading.tables:
        sheet = typed(table.grid, **options)
        tables.append(rows.prepare_within(reading.text, table, sheet))
        problems += problems_of(sheet, table.place)
    chunks = cut(reading.text, reading.title, reading.pages, reading.sections, reading.table_spans)
    return Parsed(replace(reading, tables=()), chunks, tables, problems)


def parse_table(name: str, data: bytes, **options: Any) -> tuple[Sheet, rows.Table]:
    """The sheet comes back without its rows, since the table has them."""
    sheet = read_table(name, data, **options)
    return replace(sheet, rows=[]), rows.prepare(name, sheet)


def problems_of(sheet: Sheet, table: str = "") -> list[IngestProblem]:
    where = f" (in {table})" if table else ""
    return [IngestProblem(message=note + where) for note in sheet.notes] + [
        IngestProblem(
            message=each.message + where, row=each.row, field=each.column, raw=shorten(each.raw, 200)
        )
        for each in sheet.problems
    ]
