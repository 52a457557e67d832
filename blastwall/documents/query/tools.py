"""The read tools `query` and `describe`."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from blastwall.documents.queries import Query
from blastwall.documents.query.description import describe_collections
from blastwall.documents.query.execution import run_query
from blastwall.documents.readers import reader_of
from blastwall.domain.values import JsonObject
from blastwall.infra.database import Database
from blastwall.tools import Context


def query_tools(database: Database) -> list[Callable[..., Awaitable[JsonObject]]]:
    async def query(ctx: Context, **arguments: Any) -> JsonObject:
        """Use to filter, count, sum, rank or group the records of a collection by their fields: for "how
        many", "which" and "the most". Never count search results instead. `describe` names the fields.
        The answer is in `value`; pass on what `notes` says."""
        request, reader = Query(**arguments), reader_of(ctx)
        result = await database.transact(lambda connection: run_query(connection, reader, request))
        dumped = result.model_dump(mode="json", exclude_defaults=True)
        return dumped | {"items": dumped.get("items", [])}

    async def describe(ctx: Context, question: str | None = None) -> JsonObject:
        """Use before `query`, to learn the collections, their fields, and how the values in a question
        are stored. Each table of a spreadsheet is a collection too."""
        reader = reader_of(ctx)
        found = await database.transact(lambda each: describe_collections(each, reader, question or ""))
        return found.model_dump(mode="json", exclude_defaults=True)

    _take_fields_of_query(query)
    return [query, describe]


def _take_fields_of_query(function: Any) -> None:
    """As its parameters, so that the tool's schema is flat and `Query` stays the one definition."""
    parameters = [inspect.Parameter("ctx", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
    for name, info in Query.model_fields.items():
        default = inspect.Parameter.empty if info.is_required() else info.default
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
        function.__annotations__[name] = Annotated[info.annotation, info]
    function.__signature__ = inspect.Signature(parameters)
