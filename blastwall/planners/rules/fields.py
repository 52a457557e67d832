"""Turning a slot's words into a value of its field, by the field's JSON Schema."""

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal

from blastwall.domain.letters import fold
from blastwall.domain.values import Json, JsonObject
from blastwall.planners.rules.tokens import Span
from blastwall.planners.rules.unsure import Unsure, quote

_INTEGER = re.compile(r"(?:#|[+-]?)[0-9]{1,30}")
_NUMBER = re.compile(r"[+-]?[0-9]{1,30}(?:\.[0-9]{1,30})?")  # No comma: "1,500" has two readings.
_KEY_NAME = re.compile(r"(?:.*_)?id")
_TRUTHS = {"yes": True, "true": True, "on": True, "no": False, "false": False, "off": False}
_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"[0-9]{2}:[0-9]{2}\S{0,20}"
_FORMATS: dict[str, tuple[str, str, Callable[[str], str]]] = {
    "date": ("a date such as 2030-01-31", _DAY, lambda text: date.fromisoformat(text).isoformat()),
    "time": ("a time such as 09:30", _CLOCK, lambda text: time.fromisoformat(text).isoformat()),
    "date-time": (
        "a date and time such as 2030-01-31 09:30",
        f"{_DAY}[T ]{_CLOCK}",
        lambda text: datetime.fromisoformat(text).isoformat(),
    ),
    "email": ("a mail address", r"[^\s@<>]+@[^\s@<>]+", str),
}
_KINDS = {"integer": "a whole number", "number": "a number", "boolean": "yes or no", "string": "text"}
_BOUNDS = {
    "minimum": ("at least", operator.ge),
    "maximum": ("at most", operator.le),
    "exclusiveMinimum": ("above", operator.gt),
    "exclusiveMaximum": ("below", operator.lt),
    "minLength": ("of length at least", lambda value, bound: len(value) >= bound),
    "maxLength": ("of length at most", lambda value, bound: len(value) <= bound),
    "minItems": ("of length at least", lambda value, bound: len(value) >= bound),
    "maxItems": ("of length at most", lambda value, bound: len(value) <= bound),
}
_PATTERN_CHARS = 200  # A tool's own regex may be slow on more. The engine checks every call anyway.
_DEEPEST = 8  # Schemas can refer to themselves.


@dataclass(frozen=True)
class Field:
    name: str
    schema: JsonObject
    root: JsonObject
    """The tool's whole schema, which holds the definitions."""

    @classmethod
    def of(cls, root: JsonObject, name: str) -> "Field":
        return cls(name, root.get("properties", {}).get(name, {}), root)

    @property
    def is_list(self) -> bool:
        return any(option.get("type") == "array" for option in self._options())

    @property
    def is_free_text(self) -> bool:
        """Whether it would take words that were meant as something else."""
        return any(_is_text(option) for option in self._options() + self._item_options())

    def from_span(self, span: Span) -> Json:
        if _KEY_NAME.fullmatch(self.name) and not (span.is_quoted or self.is_list) and " " in span.text:
            raise Unsure(
                f"{quote(span.text)} does not fit {self.name}, which must be one word, or in quotes."
            )
        if not self.is_list:
            return self.from_text(span.value)
        items = [self._convert(item.value, self._item_options()) for item in _items(span)]
        lists = [option for option in self._options() if option.get("type") == "array"]
        if not items or not any(_within_bounds(items, option) for option in lists):
            raise self._misfit(span.value, lists)
        return items

    def from_text(self, text: str) -> Json:
        if self.is_list:
            return [self._convert(text, self._item_options())]
        return self._convert(text, self._options())

    def _convert(self, text: str, options: list[JsonObject]) -> Json:
        for option in sorted(options, key=_is_text):  # Text last, because anything is text.
            with suppress(ValueError):
                value = _read(text, option)
                if _within_bounds(value, option):
                    return value
        raise self._misfit(text, options)

    def _misfit(self, text: str, options: list[JsonObject]) -> Unsure:
        expected = " or ".join(dict.fromkeys(map(_expectation, options))) or "something that I cannot read"
        return Unsure(f"{quote(text)} does not fit {self.name}, which must be {expected}.")

    def _options(self) -> list[JsonObject]:
        options = list(_alternatives(self.schema, self.root))
        # A Decimal is "number or string", and its string is no place for "ten" or "1,500".
        is_decimal = any(option.get("type") == "number" for option in options)
        return [option for option in options if not (is_decimal and _is_text(option))]

    def _item_options(self) -> list[JsonObject]:
        lists = [option for option in self._options() if option.get("type") == "array"]
        return [item for option in lists for item in _alternatives(option.get("items", {}), self.root)]


def _alternatives(schema: Json, root: JsonObject, depth: int = 0) -> Iterator[JsonObject]:
    """The plain schemas that a value may fit, with references and unions resolved."""
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return
    if "$ref" in schema:
        branches = [root.get("$defs", {}).get(schema["$ref"].rpartition("/")[2])]
    elif isinstance(schema.get("type"), list):
        branches = [schema | {"type": kind} for kind in schema["type"]]
    else:
        branches = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf") or []
    for branch in branches:
        yield from _alternatives(branch, root, depth + 1)
    if not branches and schema.get("type") != "null":
        yield schema | {"enum": [schema["const"]]} if "const" in schema else schema


def _is_text(option: JsonObject) -> bool:
    return "enum" not in option and option.get("type", "string") == "string"


def _read(text: str, option: JsonObject) -> Json:
    if "enum" in option:
        return _choice(text, option["enum"])
    if _is_text(option):
        return _string(text, option)
    kind, text = option["type"], text.strip()
    if kind in ("integer", "number") and _INTEGER.fullmatch(text):
        return int(text.removeprefix("#"))
    if kind == "number" and _NUMBER.fullmatch(text) and Decimal(repr(float(text))) == Decimal(text):
        return float(text)
    if kind == "boolean" and fold(text) in _TRUTHS:
        return _TRUTHS[fold(text)]
    raise ValueError(text)


def _choice(text: str, choices: list[Json]) -> Json:
    wanted = _loosely(text)
    [choice] = [c for c in choices if c == text] or [c for c in choices if _loosely(str(c)) == wanted]
    return choice


def _loosely(text: str) -> list[str]:
    """So that "In Progress" finds `in_progress`, while "1" does not find -1."""
    return re.sub(r"_|(?<=\w)-(?=\w)", " ", fold(text)).split()


def _string(text: str, option: JsonObject) -> str:
    if option.get("format") in _FORMATS:
        _, shape, normalise = _FORMATS[option["format"]]
        if not re.fullmatch(shape, text):
            raise ValueError(text)
        return normalise(text)
    with suppress(re.error):  # Pydantic's regex dialect has more than Python's.
        if len(text) <= _PATTERN_CHARS and not re.search(option.get("pattern", ""), text):
            raise ValueError(text)
    return text


def _within_bounds(value: Json, option: JsonObject) -> bool:
    try:
        return all(holds(value, option[key]) for key, (_, holds) in _BOUNDS.items() if key in option)
    except TypeError:  # A bound for another type of a union.
        return True


def _expectation(option: JsonObject) -> str:
    if "enum" in option:
        return "one of " + ", ".join(map(str, option["enum"]))
    if option.get("format") in _FORMATS:
        return _FORMATS[option["format"]][0]
    kind = option.get("type", "string")
    bounds = [f"{words} {option[key]}" for key, (words, _) in _BOUNDS.items() if key in option]
    if "pattern" in option:
        bounds.append("in the tool's own format")
    return ", ".join([_KINDS.get(kind, f"an {kind}"), *bounds])


def _items(span: Span) -> Iterator[Span]:
    """The parts of "a, b and c"."""
    breaks = [index for index, token in enumerate(span.tokens) if token.word in (",", "and")]
    for before, end in zip([-1, *breaks], [*breaks, len(span.tokens)], strict=True):
        if end > before + 1:
            yield span.part(before + 1, end)
