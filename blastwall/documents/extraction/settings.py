"""A field's keys in blastwall.toml."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from blastwall.documents.extraction.cues import check_cue, compile_pattern
from blastwall.documents.fields import TEXTS, FieldSpec, FieldType
from blastwall.documents.sheets.dates import DateOrder
from blastwall.documents.sheets.numbers import DecimalMark
from blastwall.domain.validation import switched


def _spelt_as_they_are(choices: object) -> object:
    if isinstance(choices, list | tuple):
        if not all(isinstance(choice, str) for choice in choices):
            raise ValueError("must be a list of texts, or a table of them with their other spellings")
        return {choice: [] for choice in choices}
    return choices


def _check_pattern(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


_Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]


class Term(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    of: tuple[_Phrase, ...] = ()
    """What the documents call themselves, besides "agreement", "contract" and the like."""
    last_day: Literal["anniversary", "day_before"] = "anniversary"
    """Whether a year from 1 March ends on 1 March, or on the last day of February."""


class ExtractedField(FieldSpec):
    """With no cue, pattern, choice or term, and not `by` the model, it is filled from tables alone."""

    by: Literal["rules", "model"] = "rules"
    """With "model", the model is asked only for what the rules, if there are any, do not find."""
    cues: tuple[Annotated[_Phrase, AfterValidator(check_cue)], ...] = ()
    """Phrases to try in order. "..." skips words of one sentence, and "{}" is the value, or else it
    follows.
    """
    pattern: Annotated[str, Field(min_length=1, max_length=2_000), AfterValidator(_check_pattern)] | None = (
        None
    )
    """A regular expression to try after the cues. The value is its first group, or else all of it."""
    choices: Annotated[dict[_Phrase, tuple[_Phrase, ...]], BeforeValidator(_spelt_as_they_are)] = Field(
        default_factory=dict
    )
    """The values allowed: a list, or a table that gives each one's other spellings."""
    unless: tuple[_Phrase, ...] = ()
    """A sentence with one of these phrases is passed over."""
    within: Annotated[int, Field(ge=1, le=1_000)] = 120
    """The most characters that one "..." skips."""
    first: Annotated[int, Field(ge=1)] | None = None
    """Rules look only at this many characters from the start."""
    term: Annotated[Term | None, BeforeValidator(switched)] = None
    """With `true` or a table, the date is the end of the document's term: as written, or start plus length.
    """
    computed: bool = False
    """The model may give a value that follows from its quote without standing in it."""
    date_order: DateOrder | None = None
    """Whether the day or the month comes first in a date. What the file proves, if not set."""
    decimal: DecimalMark | None = None
    """The decimal mark of numbers. What the file proves, if not set."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.choices and self.type not in TEXTS:
            raise ValueError(f"a {self.type} field cannot have choices")
        if self.term and self.type is not FieldType.DATE:
            raise ValueError(f"a {self.type} field cannot have a term; only a date can")
        if self.computed and self.by != "model":
            raise ValueError('computed needs by = "model"')
        return self
