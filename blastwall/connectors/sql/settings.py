"""The sql connector's keys in blastwall.toml."""

import re
from datetime import date, time
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from blastwall.domain.attributes import check_attribute_name
from blastwall.infra.settings import Section
from blastwall.tools.options import ReadOptions, WriteOptions


def _check_source(source: str) -> str:
    if not re.fullmatch(r"user(\.(ids\..+|(?!ids$)\w+))?", source):
        raise ValueError("must be user, user.ids.SYSTEM, or an attribute such as user.email or user.region")
    if source.count(".") == 1:
        check_attribute_name(source.removeprefix("user."))
    return source


def _constants(given: Any) -> list[Any]:
    values = given if isinstance(given, list) else [given]
    if not values or not all(isinstance(one, str | int | float | date | time) for one in values):
        raise ValueError("must be a value, a list of values, { not = ... } or { null = true }")
    return [one.isoformat() if isinstance(one, date | time) else one for one in values]


class Test(Section):
    """A constant filter on one column. None stands for NULL."""

    values: list[Any]
    negated: bool = False


def _parse_test(given: Any) -> Test:
    match given:
        case {"null": bool(is_null), **rest} if not rest:
            return Test(values=[None], negated=not is_null)
        case {"not": values, **rest} if not rest:
            return Test(values=_constants(values), negated=True)
    return Test(values=_constants(given))


_FromUser = dict[str, Annotated[str, AfterValidator(_check_source)]]
"""For each column, the fact about the user that it holds."""
_Tests = dict[str, Annotated[Test, BeforeValidator(_parse_test)]]
_Columns = Annotated[list[str], Field(min_length=1)]
_OneOrMore = Annotated[_Columns, BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
FILTERS = ("where", "write_where", "rows", "write_rows")


class JoinSettings(Section):
    table: str
    """The other table's name in the database."""
    database_schema: str | None = Field(default=None, alias="schema")
    """The other table's schema."""
    by: _OneOrMore
    """The column, or the list of columns, that refers to the other table."""
    key: _OneOrMore | None = None
    """The columns there that `by` refers to. The primary key, if not given."""
    columns: list[str] = Field(default_factory=list)
    """The other table's columns that `find` returns and policy conditions see."""


class TableSettings(Section):
    name: str | None = None
    """The table's or view's name in the database, if it differs from the name in the config."""
    database_schema: str | None = Field(default=None, alias="schema")
    """The table's schema."""
    record: Annotated[str, Field(pattern=r"^[^*\x00]{1,100}$")] | None = None
    """Targets are RECORD/KEY. The table's name in the config, if not given."""
    key: _Columns | None = None
    """The columns that identify a row, which are never updated. The primary key, if not given."""
    readable: _Columns | None = None
    """The columns that `find` returns and policy conditions see. All, if not given."""
    writable: list[str] = Field(default_factory=list)
    """The columns that an insert or an update may set. They must be readable."""
    volatile: list[str] = Field(default_factory=list)
    """Columns that change by themselves, and so are no sign of someone's edit."""
    choices: dict[str, Annotated[list[str | int], Field(min_length=1)]] = Field(default_factory=dict)
    """The values allowed in a text or integer column, by column."""
    joins: dict[str, JoinSettings] = Field(default_factory=dict)
    """The rows of other tables that a row refers to, by a name of your choice."""
    where: _Tests = Field(default_factory=dict)
    """Keeps other rows from reads and writes. For each column: a value, a list, `{ not = ... }` or `{ null
    = true }`.
    """
    write_where: _Tests = Field(default_factory=dict)
    """The same as `where`, for writes only."""
    rows: _FromUser = Field(default_factory=dict)
    """Keeps other people's rows from reads and writes. For each column: "user", or such as "user.region"."""
    write_rows: _FromUser = Field(default_factory=dict)
    """The same as `rows`, for writes only."""
    fill: _FromUser = Field(default_factory=dict)
    """Columns that an insert sets from the user, written as in `rows`. It limits nothing."""
    undo_any_row: StrictBool = False
    """No undo is limited by the attributes of whoever asks for it, not even a forced one."""

    @model_validator(mode="before")
    @classmethod
    def _flatten_joined(cls, given: Any) -> Any:
        """TOML reads `customer.region = ...` as a table within a table."""
        if not (isinstance(given, dict) and isinstance(given.get("joins"), dict)):
            return given
        given = dict(given)
        for key in (key for key in FILTERS if isinstance(given.get(key), dict)):
            flat: dict[str, Any] = {}
            for name, value in given[key].items():
                is_join = name in given["joins"] and isinstance(value, dict)
                flat |= {f"{name}.{one}": test for one, test in value.items()} if is_join else {name: value}
            given[key] = flat
        return given


class FindSettings(ReadOptions):
    do: Literal["find"]
    table: str
    """One of the connector's `tables`."""
    columns: list[str] | None = None
    """The columns to filter by. If not given, the readable ones, except JSON and binary."""
    limit: Annotated[int, Field(strict=True, ge=1, le=100_000)] = 200
    """If more rows match, the planner must narrow the search or ask by page."""


class WriteSettings(WriteOptions):
    do: Literal["insert", "update", "delete"]
    table: str
    """One of the connector's `tables`."""
    columns: _Columns | None = None
    """The columns that a call can set. The writable ones, if not given."""
    tier: Literal[1, 2, 3] = 2
    honours_key: Literal[True] = True
    settle: None = None


class InsertSettings(WriteSettings):
    target: Annotated[str, Field(pattern=r"^([^{}*\x00]|\{\w+\})+$")] | None = None
    """The target that the policy sees, with columns in slots, as in "order/{order_id}"."""


class DeleteSettings(WriteSettings):
    cascade: StrictBool = False
    """It may delete or change the rows that refer to the row, which no undo restores."""
    columns: None = None
    tier: Literal[1, 2, 3] = 3


TOOL_SETTINGS: dict[str, type[FindSettings | WriteSettings]] = {
    "find": FindSettings,
    "insert": InsertSettings,
    "update": WriteSettings,
    "delete": DeleteSettings,
}


class SqlSettings(Section):
    url: str | None = None
    """The database's SQLAlchemy URL, such as "sqlite:///crm.db". Give this or `url_env`."""
    url_env: str | None = None
    """The environment variable that holds the URL."""
    tables: dict[str, TableSettings] = Field(default_factory=dict)
    """The tables that tools may use, by name."""
    tools: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """The tools, by name."""

    @model_validator(mode="after")
    def _check_url(self) -> Self:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("give either url or url_env")
        return self
