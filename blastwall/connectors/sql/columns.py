"""A column's values in their two forms: as the driver has them, and as JSON.

Each value has one JSON spelling, so that `before`, `after` and `current` compare equal, and an undo can
write the old value back from that spelling alone. Where the usual spelling would lose something, such as a
JSON column's spacing, the value is wrapped as in {"exact_text": "..."}.
"""

import json
import math
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy.dialects.mysql import BIT, FLOAT

from blastwall.connectors.sql import mysql
from blastwall.connectors.sql.kinds import Kind, SqlType, as_number
from blastwall.domain import limits
from blastwall.domain.values import Json, parse_json
from blastwall.tools import Refused
from blastwall_client.errors import InvalidInput

_CLOCKS: dict[Kind, type[date | time]] = {Kind.DATETIME: datetime, Kind.DATE: date, Kind.TIME: time}
_NATIVE_IN_POSTGRESQL = (Kind.BOOLEAN, Kind.INTEGER, Kind.FLOAT, Kind.BINARY)
_NATIVE_IN_MYSQL = (Kind.FLOAT, Kind.BINARY, Kind.TEXT, Kind.ENUM)
_RESPELLED_BY_POSTGRESQL = (Kind.FLOAT, Kind.DATETIME, Kind.TIME, Kind.JSON, Kind.OTHER)
_VERBATIM_DIALECTS = ("sqlite", "postgresql", *mysql.DIALECTS)
_UNWRAP: dict[str, Callable[[str], Any]] = {"exact_text": str, "exact_real": float, "exact_base64": b64decode}


class _Verbatim(sa.types.UserDefinedType[Any]):
    """Passes values by SQLAlchemy's conversions, which round, reformat, or fail on what SQLite tolerates."""

    cache_ok = True


class _AsText(_Verbatim):
    """A database reads a value back from its own text for it, such as 'infinity' or '37:30:00'."""

    cache_ok = True

    def column_expression(self, colexpr: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
        return sa.cast(colexpr, sa.Text)


class _AsNumber(_Verbatim):
    """MySQL sends a BIT as bytes, and only six digits of a FLOAT."""

    cache_ok = True

    def __init__(self, zero: str) -> None:
        self.zero = zero

    def column_expression(self, colexpr: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
        return colexpr.op("+")(sa.literal_column(self.zero))


def transport_type(kind: Kind, declared: SqlType, dialect: str) -> SqlType:
    """The type through which statements reach the column."""
    if dialect not in _VERBATIM_DIALECTS:
        return sa.JSON(none_as_null=True) if kind is Kind.JSON else declared
    if dialect in mysql.DIALECTS:
        if isinstance(declared, BIT | FLOAT):
            return _AsNumber("0" if isinstance(declared, BIT) else "0e0")
        if kind is Kind.INTEGER:  # SQLAlchemy reports a new row's id only for its own integer types.
            return declared
        return (
            _Verbatim() if kind in _NATIVE_IN_MYSQL or isinstance(declared, sa.types.NullType) else _AsText()
        )
    return _AsText() if dialect == "postgresql" and kind not in _NATIVE_IN_POSTGRESQL else _Verbatim()


@dataclass(frozen=True, kw_only=True, eq=False)
class Column:
    sql: sa.Column[Any]
    declared: SqlType
    kind: Kind
    dialect: str
    argument: str
    """Its name as an argument and as a policy attribute, which must be an identifier."""
    annotation: Any
    has_choices: bool
    has_default: bool

    @property
    def name(self) -> str:
        return self.sql.name

    @property
    def required(self) -> bool:
        """Whether an insert must give it."""
        return not self.has_default and (self.sql.primary_key or not self.sql.nullable)

    @property
    def generated(self) -> bool:
        return self.sql.computed is not None

    @property
    def makes_round_trip(self) -> bool:
        """Whether its values are known to come back as they were read."""
        if self.dialect in mysql.DIALECTS:
            return not isinstance(self.declared, sa.types.NullType)
        return self.dialect in _VERBATIM_DIALECTS or self.kind is not Kind.OTHER

    @property
    def respelling_type(self) -> Any:
        """The type to cast to, if the database may respell a value: round a `real`, or tidy an array."""
        if self.dialect != "postgresql":
            return mysql.respelling_type(self.declared)
        known = not isinstance(self.declared, sa.types.NullType)
        return self.declared if known and self.kind in _RESPELLED_BY_POSTGRESQL else None

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.annotation)

    def accept(self, value: str | float) -> Json:
        """Spell a value from the config or the directory. ValueError if the column cannot hold it."""
        if self.kind is Kind.OTHER and self.dialect == "sqlite":
            return value  # With no declared type, 7 and "7" differ.
        textual = self.kind in (Kind.TEXT, Kind.ENUM, Kind.OTHER)
        return self.spell_argument(self._adapter.validate_python(str(value) if textual else value))

    def spell_argument(self, value: Any) -> Json:
        """A validated argument, as it would read once stored."""
        if self.kind is Kind.JSON:
            return {"exact_text": json.dumps(value, ensure_ascii=False)} if _is_wrapped(value) else value
        spelled = self.spell(self.store(value if isinstance(value, dict) else self.spell(value)))
        if isinstance(value, Decimal) and Decimal(spelled) != value:
            raise Refused(f"The column {self.name} would round {value} to {spelled}.")
        return spelled

    def spell_exactly(self, value: Any) -> Json:
        """As `spell`, but so that `store` gives the very same value back."""
        if self.kind is Kind.DECIMAL and self.dialect == "postgresql":
            return value  # With no declared scale, 1.50 is not 1.5.
        spelled = self.spell(value)
        if value is None or not (self.kind is Kind.JSON or self.dialect == "sqlite"):
            return spelled
        if isinstance(value, bytes):
            return {"exact_base64": spelled["base64"]} if self.kind is Kind.JSON else spelled
        if isinstance(value, float) and math.isinf(value) and self.store(spelled) != value:
            return {"exact_real": str(value)}
        is_text = isinstance(value, str) and self.dialect in _VERBATIM_DIALECTS
        return (
            {"exact_text": value}
            if is_text and (_is_wrapped(spelled) or self.store(spelled) != value)
            else spelled
        )

    def spell(self, value: Any) -> Json:
        """From the driver's form to JSON."""
        if isinstance(value, bytes | memoryview):
            return {"base64": b64encode(value).decode()}
        if value is None:
            return None
        if self.kind is Kind.JSON:
            return self._spell_json(value)
        if self.kind is Kind.DECIMAL:
            return self._spell_decimal(value)
        if isinstance(self.declared, FLOAT):
            return mysql.shortest_single(value)
        if self.kind is Kind.BOOLEAN and value in (0, 1):
            return bool(value)
        if isinstance(value, str) and isinstance(self.declared, sa.CHAR) and self.dialect != "sqlite":
            return value.rstrip(" ")  # Padding.
        if isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
            return value
        return str(value)

    def store(self, value: Json) -> Any:
        """From JSON to the driver's form."""
        if _is_wrapped(value):
            [(form, text)] = value.items()
            return _UNWRAP[form](text)
        if self.kind is Kind.JSON:
            # Null means SQL's, except where the column can only hold JSON's.
            if self.dialect not in _VERBATIM_DIALECTS or (value is None and self.sql.nullable):
                return value
            return json.dumps(value, ensure_ascii=False)
        if isinstance(value, dict):
            return b64decode(value["base64"])
        if isinstance(self.declared, FLOAT) and value is not None:
            return mysql.single(value)
        if isinstance(value, str) and self.dialect != "postgresql":
            with suppress(ValueError, InvalidOperation):  # SQLite keeps any text in any column.
                return self._store_text(value)
        return value

    def equals(self, value: Json) -> sa.ColumnElement[bool]:
        stored = self.store(value)
        if self.kind is Kind.FLOAT and self.dialect == "postgresql":
            stored = str(stored)  # As a double, 0.1 is not the 0.1 of a `real` column.
        return self.sql == sa.literal(stored, self.sql.type)

    def attribute(self, value: Json) -> Json:
        """For policy conditions, in which `amount <= 100` needs a number."""
        value = self.spell(self.store(value)) if _is_wrapped(value) else value
        if self.kind is Kind.DECIMAL and isinstance(value, str):
            with suppress(InvalidOperation):
                number = as_number(Decimal(value))
                return Decimal(value) if isinstance(number, str) and Decimal(value).is_finite() else number
        return value

    def _store_text(self, text: str) -> Any:
        if self.kind is Kind.FLOAT:
            return float(text)
        if self.kind is Kind.DECIMAL and self.dialect == "sqlite":
            number = Decimal(text)
            whole = number.is_finite() and abs(number) < 2**63 and number == int(number)
            return int(number) if whole else float(number)
        if self.kind is Kind.DECIMAL:
            return Decimal(text)
        if self.kind in _CLOCKS and self.dialect not in _VERBATIM_DIALECTS:
            return _CLOCKS[self.kind].fromisoformat(text)
        return text

    def _spell_decimal(self, value: Any) -> str:
        """Text, with the column's decimal places unless the value has more."""
        try:
            number = Decimal(str(value))
        except InvalidOperation:
            return str(value)
        if not number.is_finite():
            return str(value)
        whole, _, fraction = f"{number or Decimal(0):f}".partition(".")
        fraction = fraction.rstrip("0").ljust(getattr(self.declared, "scale", None) or 0, "0")
        return f"{whole}.{fraction}" if fraction else whole

    def _spell_json(self, value: Any) -> Json:
        if isinstance(value, str) and self.dialect in _VERBATIM_DIALECTS:
            with suppress(InvalidInput):
                return parse_json(value, self.name, limits.RESULT_BYTES)
        return str(value) if isinstance(value, float) and math.isinf(value) else value


def _is_wrapped(value: Json) -> bool:
    return isinstance(value, dict) and len(value) == 1 and value.keys() <= _UNWRAP.keys()
