"""From a staged file to stored documents. Each ingest is one transaction, so it may be killed or repeated."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any, Literal

from sqlalchemy import Row, Table

from blastwall.documents.destinations import Destination, check_file_name, storable, storable_json
from blastwall.documents.extraction import extract_fields
from blastwall.documents.fields import FieldType
from blastwall.documents.files.decoding import codec_named
from blastwall.documents.parsing.jobs import parse_document, parse_table, problems_of
from blastwall.documents.parsing.pool import ParserPool
from blastwall.documents.results import Ingested, IngestProblem
from blastwall.documents.settings import KnowledgeSettings
from blastwall.documents.store import catalog, saving, staging
from blastwall.documents.store.saving import Arrival, Saved
from blastwall.documents.tables import documents, sheets
from blastwall.domain.values import JsonObject, fingerprint, shorten
from blastwall.infra.database import Database
from blastwall.infra.model.client import ModelClient
from blastwall_client.errors import InvalidInput, PlannerError
from blastwall_client.verdicts import Notice

MOST_PROBLEMS = 1_000
_KEPT_PROBLEMS = 50
_READING_VERSION = 3  # Raise it when files read or cut differently, and the next ingest reads them again.


@dataclass(frozen=True)
class TableOptions:
    """What a table's own values may leave open."""

    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    """Of a workbook. The first that has rows, if not set."""
    into_collection: bool = True
    """The rows become the collection's own records. Otherwise the file is a document that holds tables."""


def is_loaded(table: TableOptions | None) -> bool:
    return table is not None and table.into_collection


class Ingester:
    def __init__(self, database: Database, settings: KnowledgeSettings, model: ModelClient | None) -> None:
        self._database = database
        self._settings = settings
        self._model = model
        self._parsers = ParserPool(settings.parsing)

    async def unchanged(
        self,
        to: Destination,
        files: Sequence[tuple[str, str]],
        table: TableOptions | None,
        encoding: str | None,
    ) -> set[str]:
        names = [storable(name) for name, _ in files]
        kind = sheets if is_loaded(table) else documents
        present = await self._database.transact(lambda tx: saving.stored(tx, kind, to.collection, names))
        recipe = self._recipe(to, table, encoding)
        return {
            name
            for name, digest in files
            if (row := present.get(name))
            and (row.hash, row.recipe) == (digest, recipe)
            and _same_access(to, row)
        }

    async def file(
        self, to: Destination, name: str, digest: str, options: TableOptions | None, encoding: str | None
    ) -> Ingested:
        arrival = self._arrival(to, name, digest, self._recipe(to, options, encoding))
        read = partial(self._read_file, options or TableOptions(), encoding)
        return await self._ingest(arrival, documents, read)

    async def table(
        self, to: Destination, name: str, digest: str, options: TableOptions, encoding: str | None
    ) -> Ingested:
        arrival = self._arrival(to, name, digest, self._recipe(to, options, encoding))
        result = await self._ingest(arrival, sheets, partial(self._read_table, options, encoding))
        if result.outcome != "failed" and to.thread is None:
            await self.infer_links()  # Also if unchanged: the last try may have been killed before this.
        return result

    async def infer_links(self) -> None:
        configured = {name: collection.fields for name, collection in self._settings.collections.items()}
        await self._database.transact(partial(catalog.infer_links, configured))

    async def _ingest(
        self, arrival: Arrival, table: Table, read: Callable[[Arrival, bytes], Awaitable[Ingested]]
    ) -> Ingested:
        to, name, transact = arrival.to, arrival.name, self._database.transact
        try:
            check_file_name(name)
            row = (await transact(lambda tx: saving.stored(tx, table, to.collection, [name]))).get(name)
            if row and (row.hash, row.recipe) == (arrival.hash, arrival.recipe):
                if _same_access(to, row):
                    return Ingested(name=name, outcome="unchanged")
                if saved := await transact(partial(saving.save_access, arrival, table)):
                    return _result(name, saved, [])
            elif row and to.thread is None and not _same_access(to, row):
                # First, so that a right is revoked even if the new bytes prove unreadable.
                await transact(partial(saving.save_access, arrival, table))
            return await read(arrival, await transact(partial(staging.take, arrival.hash)))
        except (InvalidInput, PlannerError) as error:
            cause = Notice(code=error.code, message=storable(error.message))
            return Ingested(name=storable(name), outcome="failed", cause=cause)

    async def _read_file(
        self, options: TableOptions, encoding: str | None, arrival: Arrival, data: bytes
    ) -> Ingested:
        typing = self._typing(arrival, options, {})
        parsed = await self._parsers.run(partial(parse_document, arrival.name, data, encoding, **typing))
        reading, problems = parsed.reading, list(parsed.problems)
        extracted: JsonObject = {"fields": {}, "spans": {}}
        if fields := self._settings.fields_of(arrival.to.collection):
            extraction = await extract_fields(reading, fields, self._model)
            extracted = storable_json(extraction.stored())
            problems += [
                IngestProblem(message=each.message, field=each.field, raw=shorten(each.raw, 200) or None)
                for each in extraction.problems
            ]
        content = {
            "title": reading.title,
            "text": reading.text,
            "pages": list(reading.pages),
            "sections": [[each.number, each.heading, each.start, each.end] for each in reading.sections],
            "table_spans": [list(astuple(span)) for span in reading.table_spans],
            "notes": _kept(parsed.problems),
            "extracted": extracted,
        }
        saved = await self._database.transact(
            partial(saving.save_file, arrival, content, parsed.chunks, parsed.tables)
        )
        rows = sum(len(table.rows) for table in parsed.tables) or None
        more = {"encoding": reading.encoding, "rows": rows, "tables": len(parsed.tables) or None}
        return _result(arrival.name, saved, problems).model_copy(update=more)

    async def _read_table(
        self, options: TableOptions, encoding: str | None, arrival: Arrival, data: bytes
    ) -> Ingested:
        name, collection = arrival.name, arrival.to.collection
        types = await self._database.transact(lambda tx: catalog.declared_types(tx, collection, name))
        if arrival.to.thread:
            types = {}  # Two uploads need have nothing in common.
        typing = self._typing(arrival, options, types)
        sheet, table = await self._parsers.run(
            partial(parse_table, name, data, sheet=options.sheet, encoding=encoding, **typing)
        )
        saved = await self._database.transact(partial(saving.save_table, arrival, table))
        return _result(name, saved, problems_of(sheet)).model_copy(
            update={"rows": len(table.rows), "encoding": sheet.encoding}
        )

    def _typing(self, arrival: Arrival, options: TableOptions, known: dict[str, FieldType]) -> dict[str, Any]:
        """How a table's values are to be read. The config's types stand above the `known` ones."""
        types = known | {field: spec.type for field, spec in arrival.configured.items()}
        return {
            "types": {
                field: FieldType.TEXT if kind is FieldType.LINK else kind for field, kind in types.items()
            },
            "conventions": {
                field: spec.date_order if spec.type is FieldType.DATE else spec.decimal
                for field, spec in self._settings.fields_of(arrival.to.collection).items()
            },
            "date_order": options.date_order,
            "decimal": options.decimal,
        }

    def _arrival(self, to: Destination, name: str, digest: str, recipe: str) -> Arrival:
        fields = self._settings.fields_of(to.collection)
        return Arrival(to, name, storable(digest), recipe, fields, self._settings.upload_lifetime)

    def _recipe(self, to: Destination, table: TableOptions | None, encoding: str | None) -> str:
        fields = self._settings.fields_of(to.collection)
        config = {
            name: field.model_dump(mode="json", exclude_defaults=True) for name, field in fields.items()
        }
        model = self._model.settings.name if self._model and fields and not is_loaded(table) else None
        options = [vars(table) if table else None, None if encoding is None else codec_named(encoding)]
        return fingerprint([_READING_VERSION, config, model, *options])[:16]


def _same_access(to: Destination, row: Row[Any]) -> bool:
    """An upload never has: sending it again renews it."""
    return to.thread is None and to.readers_after(row.readers) == row.readers


def _kept(problems: list[IngestProblem]) -> list[JsonObject]:
    """For the document's page."""
    kept = problems[:_KEPT_PROBLEMS]
    if more := len(problems) - len(kept):
        kept.append(IngestProblem(message=f"and {more:,} more"))
    return [storable_json(each.model_dump(exclude_none=True)) for each in kept]


def _result(name: str, saved: Saved, problems: list[IngestProblem]) -> Ingested:
    problems = [*saved.problems, *problems]
    return Ingested(
        name=name,
        outcome="replaced" if saved.replaced else "added",
        problems=[IngestProblem(**storable_json(each.model_dump())) for each in problems[:MOST_PROBLEMS]],
        problem_count=len(problems),
        matched=saved.matched,
    )
