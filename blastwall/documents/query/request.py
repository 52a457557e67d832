"""A query with its names resolved, and its parts checked against one another."""

from dataclasses import dataclass, replace

from blastwall.documents.fields import FieldType
from blastwall.documents.queries import NAME, Condition, Query
from blastwall.documents.query.findings import Findings
from blastwall.documents.query.paths import Path, Schemas, Step, find_collection, find_path
from blastwall.documents.query.scope import Term
from blastwall_client.errors import InvalidInput

_TYPES = {
    "sum": [FieldType.NUMBER],
    "average": [FieldType.NUMBER],
    "min": [FieldType.NUMBER, FieldType.DATE],
    "max": [FieldType.NUMBER, FieldType.DATE],
}
_THE_MEASURE = ("value", "count", "records", *_TYPES)


@dataclass(frozen=True)
class Request:
    query: Query
    collection: str
    where: list[Term]
    without: list[Term]
    field: Path | None
    group_by: Path | None
    order_by: Path | None

    @property
    def outputs(self) -> list[Path]:
        return [path for path in (self.field, self.order_by, self.group_by) if path]

    @property
    def used(self) -> list[Path]:
        """In the order in which a quote for them is wanted."""
        return [*self.outputs, *(path for path, _ in (*self.where, *self.without))]


def resolve(schemas: Schemas, query: Query, findings: Findings) -> Request:
    collection = find_collection(schemas, query.collection, findings)

    def path(given: str | None) -> Path | None:
        return None if given in (None, "*") else find_path(schemas, collection, given or "", findings)

    by_measure = query.group_by and query.order_by in (*_THE_MEASURE, query.field)
    request = Request(
        query,
        collection,
        [(find_path(schemas, collection, each.field, findings), each) for each in query.where],
        [(find_path(schemas, collection, each.field, findings), each) for each in query.without],
        path(query.field),
        path(query.group_by),
        None if by_measure else path(query.order_by),
    )
    _check(request)
    # The sum of customers' "orders.total" is a sum over orders.
    while (field := request.field) and field.field and field.steps and not field.steps[0].forward:
        request = _moved(request, field.steps[0])
    return request


def _check(request: Request) -> None:
    query, field = request.query, request.field
    if (types := _TYPES.get(query.measure)) and (field is None or field.type not in types):
        found = f"; {field} is {field.type}" if field else ""
        raise InvalidInput(f"{query.measure} needs a `field` that is a {' or a '.join(types)}{found}")
    if request.group_by is None:
        if query.having:
            raise InvalidInput("`having` needs `group_by`")
        if query.top and request.order_by is None:
            raise InvalidInput("`top` needs `order_by` or `group_by`")
    elif request.order_by not in (None, request.group_by):
        raise InvalidInput("groups are ordered by their measure, or by the field in `group_by`")


def _moved(request: Request, step: Step) -> Request:
    def move(path: Path) -> Path:
        if path.steps[:1] != (step,):
            return replace(path, steps=(step.turned(), *path.steps))
        if path.field is None and len(path.steps) == 1:
            return replace(path, steps=(step.turned(), step))
        return path.after(1)

    back = Path((step.turned(),), step.source, NAME, FieldType.TEXT)
    linked = (back, Condition(field=str(back), op="present"))
    return Request(
        request.query,
        step.target,
        [linked, *((move(path), each) for path, each in request.where)],
        [(replace(path, steps=(step.turned(), *path.steps)), each) for path, each in request.without],
        *(path and move(path) for path in (request.field, request.group_by, request.order_by)),
    )
