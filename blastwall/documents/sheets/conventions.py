"""Day or month first, decimal point or comma: what values prove, and what stays open."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from blastwall.domain.values import Json, shorten

Readings = Mapping[str, Json]
"""What one text means under each convention that can read it."""

_STRAYS = 0.05  # Up to this share of the proof may disagree, and is reported as mistyped.


class Unclear(ValueError):
    """A value cannot be read, or can be read in two ways. The message has the cause and the fix."""


@dataclass(frozen=True)
class Question:
    """One way in which writers differ."""

    option: str
    answers: Mapping[str, str]
    example: str
    noun: str

    def read(self, text: str, readings: Readings, convention: str | None) -> Json:
        quoted = repr(shorten(text, 60))
        if not readings:
            raise Unclear(
                f"{quoted} is not a {self.noun}; write it like {self.example}, or make the field text"
            )
        if convention is not None and convention in readings:
            return readings[convention]
        if convention is not None:
            raise Unclear(f"{quoted} is not written with {self.answers[convention]}; write it that way")
        first, *others = dict.fromkeys(readings.values())
        if others:
            choices = " or ".join(f'"{answer}"' for answer in self.answers)
            fix = f"set {self.option} to {choices}, or write it like {self.example}"
            raise Unclear(f"{quoted} may be {first} or {others[0]}; {fix}")
        return first


DATE_ORDER = Question(
    "date_order", {"dmy": "the day first", "mdy": "the month first"}, "2021-06-30", "whole date"
)
DECIMAL = Question("decimal", {".": "a decimal point", ",": "a decimal comma"}, "1234.5", "number")


def proof(readings: Iterable[Readings]) -> Counter[str]:
    """How many values each convention alone can read."""
    return Counter(next(iter(one)) for one in readings if len(one) == 1)


def proven(votes: Counter[str]) -> str | None:
    for convention, count in votes.items():
        if count >= (1 - _STRAYS) * votes.total():
            return convention
    return None
