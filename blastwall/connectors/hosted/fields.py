"""A record's fields: how they are declared, what a call may give, and the one spelling of each value."""

import keyword
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

import pydantic
from pydantic import AfterValidator, AwareDatetime, BeforeValidator, StringConstraints

from blastwall.connectors.rest.numbers import digits_of, parse_number
from blastwall.domain.values import Json
from blastwall.infra.config_tables import Place
from blastwall.infra.settings import Section

Kind = Literal[
    "text", "long_text", "choice", "list", "integer", "number", "boolean", "date", "datetime", "user"
]

Text = Annotated[
    str, StringConstraints(strip_whitespace=True), AfterValidator(lambda text: re.sub(r"\r\n?", "\n", text))
]
Name = Annotated[str, pydantic.Field(pattern=r"^[A-Za-z0-9_]+$", coerce_numbers_to_str=True)]
"""As the service spells it. It is safe in a path and in a query."""

_RESERVED = {"id", "url", "text", "page", "ctx", "comments"}
_TYPES: dict[Kind, Any] = {
    "integer": int,
    "number": int | float,
    "boolean": bool,
    "date": date,
    "datetime": AwareDatetime,
}


@dataclass(frozen=True)
class Field:
    label: str
    """In arguments, results and policy conditions."""
    name: str
    """In the service."""
    kind: Kind = "text"
    choices: tuple[str, ...] = ()
    required: bool = False
    """A create must have it, and an update cannot clear it."""
    default: Json = None
    filters: bool = False
    hint: str | None = None

    @property
    def item_type(self) -> Any:
        """Of the value, or of one item of a list."""
        return Literal[self.choices] if self.choices else _TYPES.get(self.kind, Text)

    @property
    def value_type(self) -> Any:
        item = self.item_type
        return list[item] if self.kind == "list" else item  # type: ignore[valid-type]

    @property
    def description(self) -> str | None:
        usual = {"user": "A Blastwall user's name.", "list": "The whole list: it replaces the old one."}
        return self.hint or usual.get(self.kind)

    def spell(self, value: Json) -> Json:
        """So that equal values compare equal. ValueError or TypeError if it is of another kind."""
        if value is None or value == "":
            return [] if self.kind == "list" else None
        match self.kind, value:
            case "list", list():
                return sorted({str(item) for item in value})
            case "integer" | "number", int() | float() | str() | dict():
                return _spell_number(digits_of(value) or str(value))
            case "boolean", True | False | "true" | "false":
                return value in (True, "true")
            case "date", str():
                return date.fromisoformat(value).isoformat()
            case "datetime", str():
                return datetime.fromisoformat(value).astimezone(UTC).isoformat().replace("+00:00", "Z")
            case ("user", str() | int()) | ("text" | "long_text" | "choice", str()):
                return str(value)
        raise TypeError(value)


def plain(value: Json) -> Json:
    """Of a formatted text only the words, and of a very long number its digits."""
    return digits_of(value) or value["text"] if isinstance(value, dict) else value


def _spell_number(text: str) -> Json:
    if not math.isfinite(float(text)):
        raise ValueError(text)
    number = Decimal(text)
    return int(number) if number == int(number) else parse_number(f"{number:f}".rstrip("0"))


class FieldSettings(Section):
    name: Name | None = None
    """The service's name for the field. The label, if not given."""
    type: Kind = "text"
    """The kind of value. A "user" holds the name of a Blastwall user."""
    choices: list[str] = pydantic.Field(default_factory=list)
    """The values that a call may give. Any, if not given."""
    required: bool = False
    """A create must have it, and an update cannot clear it."""
    description: str | None = None
    """Tells the planner what the field means."""


FieldTable = dict[
    str,
    Annotated[
        FieldSettings, BeforeValidator(lambda given: {"type": given} if isinstance(given, str) else given)
    ],
]


def declared_fields(place: Place, table: FieldTable, beside: Mapping[str, Field]) -> dict[str, Field]:
    """The config's fields, after those that the connector has of its own."""
    fields = dict(beside)
    for label, given in table.items():
        here, name = place / label, given.name or label
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", label) or keyword.iskeyword(label):
            raise here.error("must be an identifier; put the service's own spelling in `name`")
        if label in _RESERVED or label in fields:
            raise here.error("this label is taken; choose another, and put the service's own in `name`")
        if twin := next((other for other in fields.values() if other.name.lower() == name.lower()), None):
            raise here.error(f"{name} is declared already, as {twin.label}")
        if given.choices and given.type not in ("text", "choice", "list"):
            raise (here / "choices").error(f"a field of type {given.type} has none")
        kind = "choice" if given.choices and given.type == "text" else given.type
        fields[label] = Field(label, name, kind, tuple(given.choices), given.required, hint=given.description)
    return fields
