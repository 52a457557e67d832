"""The file of cases. An unknown key is refused, as a misspelt expectation would otherwise pass."""

import tomllib
from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, ValidationError

from blastwall.domain.validation import describe_errors, suggest
from blastwall.domain.values import parse_json
from blastwall.infra.setting_types import Count
from blastwall.infra.settings import DEFAULT_AGENT, Section
from blastwall_client.errors import InvalidInput
from blastwall_client.verdicts import Decision


def _from_json(given: object) -> object:
    """TOML has no null, so a table may also be given as a text of JSON."""
    try:
        return parse_json(given, "the text") if isinstance(given, str) else given
    except InvalidInput as error:
        raise ValueError(error.message) from None


_Table = Annotated[dict[str, Any], BeforeValidator(_from_json), Field(default_factory=dict)]
_Text = Annotated[str, Field(min_length=1)]
_Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]
_Sum = Annotated[Decimal, Field(ge=0, lt=10**30)]
Right = Literal["approve", "undo", "audit", "admin"]


class PastRead(Section):
    tool: str
    args: _Table


class PastWrite(PastRead):
    target: _Text
    applied: StrictBool = True


class RunSoFar(Section):
    reads: list[PastRead] = Field(default_factory=list)
    writes: list[PastWrite] = Field(default_factory=list)


class CallCase(Section):
    name: _Text
    user: _Text
    roles: list[_Text] | None = None
    """From signing in. With them, the user may be somebody whom neither the config nor the policy names."""
    fields: _Table
    """Of the user, on top of the config's."""
    agent: str = DEFAULT_AGENT
    tool: str
    args: _Table
    now: _Time | None = None
    env: _Text | None = None
    expect: Decision
    reason: _Text | None = None
    """A part of what the agent or the approver is told."""


class ReadCase(CallCase):
    row: _Table
    masked: list[str] | None = None
    """All the fields of the row that are masked, in whole or in part."""


class WriteCase(CallCase):
    target: _Text | None = None
    attributes: _Table
    also_reaches: list[_Text] = Field(default_factory=list)
    tier: Literal[1, 2, 3] | None = None
    totals: dict[Literal["run", "target", "day"], _Sum] = Field(default_factory=dict)
    """Each includes this write."""
    origins: dict[str, Literal["request", "field", "prose", "model", "unseen"]] = Field(default_factory=dict)
    run: RunSoFar = RunSoFar()
    supervised: StrictBool | None = None
    editors: list[_Text] = Field(default_factory=list)
    escalated: StrictBool = False
    quorums: dict[str, Count] | None = None
    may: dict[Right, list[_Text]] = Field(default_factory=dict)
    may_not: dict[Right, list[_Text]] = Field(default_factory=dict)


class _File(Section):
    case: list[dict[str, Any]] = Field(default_factory=list)


def parse_cases(text: str, reads: Collection[str]) -> list[ReadCase | WriteCase]:
    """`reads` has the names of the read tools, whose cases have other keys."""
    try:
        tables = _File.model_validate(tomllib.loads(text)).case
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(str(error)) from None
    except RecursionError:
        raise InvalidInput("it is nested too deeply") from None
    except ValidationError as error:
        raise InvalidInput(f"{describe_errors(error.errors())}; each case begins with [[case]]") from None
    if not tables:
        raise InvalidInput("it has no case; each begins with [[case]]")
    cases = [_parse(number, table, reads) for number, table in enumerate(tables, start=1)]
    [(name, times)] = Counter(case.name for case in cases).most_common(1)
    if times > 1:
        raise InvalidInput(f"{times} cases have the name {name!r}")
    return cases


def _parse(number: int, table: dict[str, Any], reads: Collection[str]) -> ReadCase | WriteCase:
    kind: type[ReadCase | WriteCase] = ReadCase if str(table.get("tool")) in reads else WriteCase
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        unknown = next((key for key in table if key not in kind.model_fields), None)
        hint = suggest(unknown, kind.model_fields) if unknown else ""
        place = f"case {table['name']!r}" if table.get("name") else f"case {number}"
        raise InvalidInput(f"{place}: {describe_errors(error.errors())}{hint}") from None
