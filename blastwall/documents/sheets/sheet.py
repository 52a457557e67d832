"""A table with typed values, and what in it could not be read."""

from dataclasses import dataclass, field

from blastwall.documents.fields import FieldType
from blastwall.domain.values import Json, JsonObject


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """As a spreadsheet shows it, or the line in JSON Lines."""
    values: JsonObject
    """An empty cell has no key, and nor has one with a problem."""
    extras: JsonObject = field(default_factory=dict)
    """Lists and objects, by column. They are no fields."""
    merged: dict[str, tuple[int, Json]] = field(default_factory=dict)
    """By column: the first row of a merged cell, and its number, which only that row's `values` has."""


@dataclass(frozen=True, slots=True)
class CellProblem:
    row: int
    column: str | None
    """None if the whole row was left out."""
    raw: str
    message: str
    """The cause and the fix. It quotes the value, but names neither row nor column."""

    def __str__(self) -> str:
        return f"row {self.row}{f', {self.column}' if self.column else ''}: {self.message}"


@dataclass(frozen=True)
class Sheet:
    fields: dict[str, FieldType]
    """In the order of the columns, and named as they are."""
    rows: list[Row]
    problems: list[CellProblem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was skipped or assumed, such as title rows and other sheets."""
    encoding: str | None = None
    """What its text was read as, unless that is ASCII or Unicode."""
