"""One condition on one column, as SQL. Values are always bound parameters."""

import calendar
import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from sqlalchemy import ColumnElement, Integer, Numeric, Text, and_, any_, cast, false, func, literal, or_
from sqlalchemy.dialects.postgresql import ARRAY

from blastwall.documents.fields import TEXTS, FieldType
from blastwall.documents.queries import Condition, Linked, Scalar, Unmatched
from blastwall.documents.query.findings import Findings
from blastwall.documents.query.holdings import Holdings, text_of
from blastwall.documents.query.linking import link_value, values_with
from blastwall.documents.query.paths import Path
from blastwall.domain.letters import fold
from blastwall.domain.values import shorten
from blastwall_client.errors import InvalidInput

Clause = ColumnElement[bool]

_NUMBER = re.compile(r"[-+]?(?:\d{1,40}|[1-9]\d{0,2}(?:,\d{3}){1,12})(?:\.\d{1,40})?")
_DATE = re.compile(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[T ]00:00\S*)?)?)?")
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TEXT_OPS = ("contains", "not_contains", "starts_with")


@dataclass(frozen=True)
class Test:
    clause: Clause
    unmatched: bool = False
    """Every value that it looks for matched nothing."""


def compile_test(
    holdings: Holdings, path: Path, column: ColumnElement[Any], condition: Condition, findings: Findings
) -> Test:
    op, value = condition.op, condition.value
    if op in ("missing", "present") or (value is None and op in ("=", "!=")):
        lacks = column == 0 if path.field is None else column.is_(None)
        return Test(lacks if (op in ("missing", "=")) != (value is False) else ~lacks)
    values = value if isinstance(value, list) else [] if value is None else [value]
    if not values:
        raise InvalidInput(f"{path} {op} needs a value")
    if path.type in TEXTS:
        return _on_text(holdings, path, column, op, [_text(path, each) for each in values], findings)
    if op in _TEXT_OPS or (path.type is FieldType.FLAG and op not in ("=", "!=")):
        raise InvalidInput(f"{path} is a {path.type}, so {op!r} does not apply to it")
    if path.type is FieldType.FLAG:
        same = column.in_([_flag(path, each) for each in values])
        return Test(same if op == "=" else ~same)
    if path.type is FieldType.NUMBER:
        return Test(compare_numbers(str(path), column, op, values))
    if path.part == "month" and all(str(each).isdecimal() and 1 <= int(each) <= 12 for each in values):
        return Test(compare_numbers(str(path), cast(func.substr(column, 6, 2), Integer), op, values))
    return Test(_compare(str(path), column, op, [_period(path, each) for each in values]))


def compare_numbers(what: str, column: ColumnElement[Any], op: str, values: list[Any]) -> Clause:
    numbers = [_number(what, each) for each in values]
    return _compare(what, cast(column, Numeric), op, [(number, number) for number in numbers])


def _compare(what: str, column: ColumnElement[Any], op: str, spans: list[tuple[Any, Any]]) -> Clause:
    """Each value is a span from its first to its last: "after 2020" starts with 2021."""
    if op in ("=", "!="):
        within = or_(*(column == low if low == high else _within(column, low, high) for low, high in spans))
        return within if op == "=" else ~within
    if len(spans) != (2 if op == "between" else 1):
        raise InvalidInput(f"{what} {op} needs {'[low, high]' if op == 'between' else 'one value'}")
    low, high = min(span[0] for span in spans), max(span[1] for span in spans)
    clauses: dict[str, Clause] = {
        "<": column < low,
        "<=": column <= high,
        ">": column > high,
        ">=": column >= low,
    }
    return clauses.get(op, _within(column, low, high))


def _within(column: ColumnElement[Any], low: Any, high: Any) -> Clause:
    """PostgreSQL's BETWEEN takes no COLLATE, which a date's bounds have."""
    return and_(column >= low, column <= high)


def _on_text(
    holdings: Holdings, path: Path, column: ColumnElement[Any], op: str, texts: list[str], findings: Findings
) -> Test:
    if op in ("=", "!="):
        stored = [value for text in texts for value in link_value(holdings, path, text, findings)]
        # A link matches its key in any case.
        spellings = [*stored, *map(str.lower, stored)]
        same = _among(func.lower(column), spellings) if path.link else _among(column, stored)
        return Test(same, not stored) if op == "=" else Test(and_(column.is_not(None), ~same))
    if op not in _TEXT_OPS:
        raise InvalidInput(f"{path} is text, so {op!r} does not apply to it")
    tests = [_containing(holdings, path, column, text, op == "starts_with", findings) for text in texts]
    holds = or_(*(test.clause for test in tests))
    return Test(~holds) if op == "not_contains" else Test(holds, all(test.unmatched for test in tests))


def _containing(
    holdings: Holdings, path: Path, column: ColumnElement[Any], text: str, at_start: bool, findings: Findings
) -> Test:
    def like(target: ColumnElement[Any]) -> Clause:
        return (target.istartswith if at_start else target.icontains)(text, autoescape=True)

    assert path.field is not None
    vocabulary = holdings.vocabulary(path.collection, path.field)
    if stored := values_with(vocabulary, text, at_start=at_start):
        accented = [value for value in stored if not (value.isascii() and text.isascii())]
        return Test(or_(like(column), _among(column, accented)))
    whole = text_of(holdings.source(path.collection), path.field)
    if vocabulary.has_long and holdings.holds(path.collection, like(whole)):
        return Test(like(column))
    if not at_start and (close := vocabulary.corrected(text)):
        findings.link(
            Linked(kind="value", field=str(path), given=text, stored=[close.key], typo=close.match == "typo")
        )
        return Test(_among(column, [*vocabulary.stored(close.key), *vocabulary.holding(close.key)]))
    findings.unmatched.append(Unmatched(field=str(path), value=text, suggestions=vocabulary.nearest(text)))
    return Test(like(column), unmatched=True)


def _among(column: ColumnElement[Any], values: list[str]) -> Clause:
    return column == any_(literal(values, ARRAY(Text))) if values else false()


def _text(path: Path, value: Scalar) -> str:
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if "\0" in text or not fold(text).strip():
        raise InvalidInput(f'a value for {path} is blank or holds NUL; to find no value, use "missing"')
    return text


def _flag(path: Path, value: Scalar) -> bool:
    if (flag := _FLAGS.get(str(value).strip().lower())) is None:
        raise _unreadable(str(path), "a flag", value, "true or false")
    return flag


def _number(what: str, value: Scalar) -> Decimal:
    if isinstance(value, bool) or (isinstance(value, str) and not _NUMBER.fullmatch(value.strip())):
        raise _unreadable(what, "a number", value, "1234.5")
    return Decimal(str(value).replace(",", ""))


def _period(path: Path, value: Scalar) -> tuple[str, str]:
    try:
        if not (parts := _DATE.fullmatch(str(value).strip())):
            raise ValueError
        year, month, day = (int(part) if part else None for part in parts.groups())
        first = date(year or 0, 1 if month is None else month, 1 if day is None else day)
    except ValueError:
        raise _unreadable(str(path), "a date", value, '"2021-06-15", "2021-06" or "2021"') from None
    last = date(first.year, month or 12, day or calendar.monthrange(first.year, month or 12)[1])
    width = {"year": 4, "month": 7}.get(path.part or "")
    return first.isoformat()[:width], last.isoformat()[:width]


def _unreadable(what: str, kind: str, value: Scalar, example: str) -> InvalidInput:
    return InvalidInput(f"{what} is {kind}, and {shorten(str(value), 80)!r} is not; write it as {example}")
