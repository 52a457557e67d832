"""What was found in one document."""

from dataclasses import dataclass, field
from typing import NamedTuple

from blastwall.domain.values import Json, JsonObject


class Span(NamedTuple):
    """In characters of the document's text."""

    start: int
    end: int


class Derivation(NamedTuple):
    """How a value was worked out that the document does not state."""

    how: str
    """Such as "3 years from 2018-03-01"."""
    spans: tuple[Span, ...]
    """The start and the term, or the model's one quote."""


class Stated(NamedTuple):
    value: Json
    span: Span
    derivation: Derivation | None = None


@dataclass(frozen=True)
class FieldProblem:
    field: str
    raw: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


@dataclass(frozen=True)
class Extraction:
    values: JsonObject = field(default_factory=dict)
    """A field that the document does not state has no key, and is no problem."""
    spans: dict[str, Span] = field(default_factory=dict)
    """For every value: the cue with the value, the clause with the term, or the model's quote."""
    derived: dict[str, Derivation] = field(default_factory=dict)
    problems: list[FieldProblem] = field(default_factory=list)

    def add(self, name: str, stated: Stated) -> None:
        self.values[name], self.spans[name] = stated.value, stated.span
        if stated.derivation:
            self.derived[name] = stated.derivation

    def stored(self) -> JsonObject:
        derived = {name: each._asdict() for name, each in self.derived.items()}
        return {"fields": self.values, "spans": self.spans, "derived": derived}
