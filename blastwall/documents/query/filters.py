"""Typed filters for `search`."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from blastwall.documents.queries import MOST_CONDITIONS, Condition
from blastwall.documents.query.findings import Findings
from blastwall.documents.query.holdings import Holdings
from blastwall.documents.query.paths import find_collection, find_path
from blastwall.documents.query.scope import Scope
from blastwall.domain.readers import Reader
from blastwall_client.errors import InvalidInput, TooLarge


@dataclass(frozen=True)
class Filtered:
    ids: list[int]
    """Of the documents that the reader may read and that meet the conditions."""
    notes: list[str]
    """What was linked, what matched nothing, and how many records lacked a field."""


def filter_documents(
    connection: Connection, reader: Reader, collection: str | None, where: Sequence[Condition]
) -> Filtered:
    """With no collection, every one that has the fields. Raises InvalidInput for an unknown field."""
    if len(where) > MOST_CONDITIONS:
        raise TooLarge(f"{len(where):,} conditions are over the limit of {MOST_CONDITIONS}")
    ids: list[int] = []
    notes: list[str] = []
    refusals: list[InvalidInput] = []
    with Holdings.open(connection, reader, with_tables=False) as holdings:
        schemas, named = holdings.schemas, Findings()
        names = list(schemas) if collection is None else [find_collection(schemas, collection, named)]
        for name in names:
            scope = Scope(holdings, name, Findings())
            try:
                scope.require(
                    [(find_path(schemas, name, each.field, scope.findings), each) for each in where]
                )
            except InvalidInput as error:
                refusals.append(error)
                continue
            if not scope.unmatched:
                scope.measure()
                ids += connection.scalars(scope.select(scope.table.c.id))
            notes += scope.findings.notes()
    if refusals and len(refusals) == len(names):
        raise next((error for error in refusals if error.code != "unknown_field"), refusals[0])
    return Filtered(ids, list(dict.fromkeys([*named.notes(), *notes])))
