"""Typed requests over the records of a collection, their results, and the description of collections."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from blastwall.documents.fields import FieldSpec
from blastwall.domain import limits
from blastwall.domain.values import Json, JsonObject
from blastwall_client.citations import Passage

NAME = "_name"
"""Stands for a record's name wherever a field is expected. A collection may have a field "name" too."""
MOST_CONDITIONS = 40
MOST_VALUES = 200
MOST_LINK_STEPS = 3
QUESTION_CHARS = 1_000
"""`describe` looks for stored values in this much of a question."""

_SPELLINGS = {
    **dict.fromkeys(["==", "eq", "is", "equals", "in"], "="),
    **dict.fromkeys(["<>", "ne", "not", "is_not", "not_in"], "!="),
    "lt": "<",
    "before": "<",
    "lte": "<=",
    "le": "<=",
    "gt": ">",
    "after": ">",
    "gte": ">=",
    "ge": ">=",
    "like": "contains",
    "is_null": "missing",
    "exists": "present",
    "avg": "average",
    "mean": "average",
}


def _respell(word: Any) -> Any:
    """Models have their own words for operators, and a refusal would cost a turn."""
    if not isinstance(word, str):
        return word
    word = word.strip().lower().replace(" ", "_")
    return _SPELLINGS.get(word, word)


Comparison = Literal["=", "!=", "<", "<=", ">", ">=", "between"]
Op = Literal[Comparison, "contains", "not_contains", "starts_with", "missing", "present"]
Measure = Literal["list", "count", "sum", "average", "min", "max"]
Scalar = bool | int | float | Annotated[str, StringConstraints(max_length=limits.CONDITION_CHARS)]
_Path = Annotated[str, StringConstraints(min_length=1, max_length=limits.TARGET_CHARS)]


class _Request(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Condition(_Request):
    field: _Path = Field(
        description='A field. Follow links with dots, forwards ("customer.country") or backwards by the '
        'other collection\'s name ("orders.total"; "orders" alone is their number).'
    )
    op: Annotated[Op, BeforeValidator(_respell)] = "="
    value: Scalar | Annotated[list[Scalar], Field(max_length=MOST_VALUES)] | None = Field(
        None,
        description='A list means any of them, or [low, high] for "between". A date is "2021-06-15", '
        'a whole month "2021-06" or a whole year "2021".',
    )
    either: int | None = Field(None, description="Conditions with the same number are joined by OR.")


class Bound(_Request):
    op: Annotated[Comparison, BeforeValidator(_respell)]
    value: float | Annotated[list[float], Field(max_length=2)]


class Query(_Request):
    collection: _Path
    where: list[Condition] = Field([], max_length=MOST_CONDITIONS, description="All must hold.")
    without: list[Condition] = Field(
        [], max_length=MOST_CONDITIONS, description="Leave out the records for which all of these hold."
    )
    measure: Annotated[Measure, BeforeValidator(_respell)] = "list"
    field: _Path | None = Field(
        None,
        description="What to sum, average, or take the min or max of. With list or count: that field's "
        "distinct values in place of the records.",
    )
    group_by: _Path | None = Field(
        None, description='Measure once for each value of this field. A date takes ".year" or ".month".'
    )
    having: Bound | None = Field(None, description="Keep the groups whose measure meets this.")
    order_by: _Path | None = Field(None, description="A field. Groups are ordered by their measure.")
    order: Literal["asc", "desc"] | None = Field(
        None, description="If not set: largest first for groups and with top, otherwise smallest first."
    )
    top: int | None = Field(
        None, ge=1, le=limits.PAGE_ITEMS, description="Keep the first so many, and all that tie with them."
    )
    limit: int = Field(100, ge=1, le=limits.PAGE_ITEMS, description="The most records or groups to show.")

    def arguments(self) -> JsonObject:
        """For a call of the `query` tool."""
        return self.model_dump(mode="json", exclude_defaults=True)


class _Reply(BaseModel):
    model_config = ConfigDict(frozen=True)


class FieldSource(_Reply):
    """An extracted value, and the words that it comes from."""

    field: str
    value: Json
    how: str | None = None
    """Set if the value is derived: the document does not state it."""
    passages: list[Passage] = []
    """Those that state it, or for a derived one its start and its term."""
    is_used: bool = False
    """The query used this field."""


class Record(_Reply):
    id: str
    """A pointer that `fetch` takes."""
    collection: str
    document: str
    """The record's name."""
    fields: JsonObject
    """Its own, and by their paths those of linked records that the query used. Long text is cut."""
    quote: str
    """The document's words for a field that the query used, or else the record's own values."""
    page: int | None = None
    section: str | None = None
    file: str | None = None
    """For a row of a table within a file. Its quote is the row under the table's title and header."""
    derived: list[FieldSource] = []
    """Those of its fields that were worked out. Only the first 100 records have their passages."""


class Group(_Reply):
    key: Json
    value: Json
    records: int


class Linked(_Reply):
    """Something in the request that was read as a stored thing spelt otherwise."""

    kind: Literal["collection", "field", "value"]
    field: str | None = None
    given: str
    stored: list[str]
    typo: bool = False


class Unmatched(_Reply):
    """A value that no readable record has, or that could mean several."""

    field: str
    value: str
    suggestions: list[str] = []


class Gap(_Reply):
    """How many readable records lack a field that the query used."""

    collection: str
    field: str
    lacking: int
    of: int
    undecided: int
    """Those of `lacking` that meet the conditions on other fields, and so could change the answer."""


class QueryResult(_Reply):
    collection: str
    value: Json
    """The number; the list of names or values; {key: measure} for groups, or their keys with `top` or
    `having`. None if there is nothing to measure, or a value that had to match is in `unmatched`."""
    total: int
    """The records that matched, however many are shown."""
    length: int | None = None
    """Where `value` is a list or groups: how many there are, before `limit` cuts them short."""
    notes: list[str] = []
    """`linked`, `unmatched`, `gaps` and any cut, as sentences."""
    linked: list[Linked] = []
    unmatched: list[Unmatched] = []
    gaps: list[Gap] = []
    groups: list[Group] = []
    items: list[Record] = []


class FieldSummary(FieldSpec):
    """`to` is also set for a link that nobody declared, but that the stored values bear out."""

    values: list[str] = Field(default=[])
    """All the values of a text field that has few, or else the commonest."""
    distinct: int | None = None
    """How many values a text field has."""


class TableSummary(_Reply):
    file: str
    title: str = ""
    attached: bool = False
    cautions: list[str] = []
    """On the rows that are no records, or may be none."""


class CollectionSummary(_Reply):
    name: str
    records: int
    has_text: bool = False
    """Some records are documents, which may say what no field does."""
    fields: dict[str, FieldSummary] = {}
    linked_from: dict[str, str] = {}
    """The steps that follow a link backwards, such as {"orders": "orders.customer"}."""
    table: TableSummary | None = None
    """Set for a table within a CSV file or a workbook, which is queried as a collection is."""


class Mention(_Reply):
    """Words of the question that are, or are part of, a stored value or a record's name."""

    text: str
    start: int
    """In characters of the question."""
    collection: str
    field: str
    """NAME for a record's name."""
    values: list[str]
    """As stored: the first few of `count`."""
    count: int = 1
    match: Literal["exact", "form", "typo"] = "exact"
    """"exact" forgives case and accents; "form" is a plural, a tense or a nationality."""
    whole: bool = True


SHEET_NAME = re.compile(r"\.(csv|tsv|xls[xm])(\.gz)?$", re.IGNORECASE)


def on_unread_sheets(names: Sequence[str]) -> str:
    return (
        f"Stored by an earlier release as text alone: {', '.join(names)}. "
        "A spreadsheet's rows can be looked up, counted and added up once it is ingested or attached again."
    )


class Description(_Reply):
    collections: list[CollectionSummary] = []
    mentions: list[Mention] = []
    today: date | None = None
    """In UTC: what "last month" counts from."""
    more_tables: int = 0
    """Those that are not described, since the others have more of the question's words."""
    unread_sheets: list[str] = []
    """Some of the spreadsheets that release 0.1.0 stored, as text alone."""
    notes: list[str] = []
