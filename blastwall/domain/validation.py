"""Messages for failed validation that name the place and the cause."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from blastwall.domain.values import shorten, well_formed
from blastwall_client.errors import InvalidInput

_MOST_PROBLEMS = 5
_PLAIN = {
    "missing": "this is needed",
    "extra_forbidden": "there is no such field",
    "string_pattern_mismatch": "this is not in the form that the field takes",
    "string_type": "this must be text",
    "list_type": "this must be a list",
    **dict.fromkeys(("int_parsing", "int_type", "int_from_float"), "this must be a whole number"),
    **dict.fromkeys(
        ("decimal_parsing", "decimal_type", "float_parsing", "float_type"), "this must be a number"
    ),
}
_JARGON = re.compile(r"^(?:Input|String|List|Decimal input|Value) should\b|^(?=must\b)")


class BadFields(InvalidInput):
    """Invalid input, with what a form says under each field."""

    def __init__(self, message: str, fields: dict[str, str], *, code: str | None = None) -> None:
        super().__init__(message, code=code)
        self.fields = fields
        """By name. Those of nested fields are joined by dots."""


def describe_errors(errors: Iterable[Mapping[str, Any]], prefix: str = "") -> str:
    """One line from pydantic's `errors()`. It leaves out the values, which may be secret."""
    problems = [_describe(error, prefix) for error in errors]
    more = len(problems) - _MOST_PROBLEMS
    return "; ".join(problems[:_MOST_PROBLEMS]) + (f"; and {more} more" if more > 0 else "")


def plain_errors(errors: Iterable[Mapping[str, Any]], given: Any) -> dict[str, str]:
    """One sentence for each field of `given` that is wrong, in words for people who do not program."""
    found: dict[str, str] = {}
    # Of a union's branches, the one that got furthest is the one that was meant.
    for error in sorted(errors, key=lambda each: (each["type"].endswith("_type"), -len(each["loc"]))):
        names, items, value = list[str](), list[str](), given
        for part in error["loc"]:
            if isinstance(value, list) and isinstance(part, int) and part < len(value):
                items.append(f"item {part + 1}" if len(value) > 1 else "")
                value = value[part]
            elif isinstance(value, dict) and (part in value or part == error["loc"][-1]):
                (items or names).append(str(part))
                value = value.get(part)
        found.setdefault(".".join(names), ": ".join(filter(None, [*items, _plain(error, value)])))
    return {well_formed(name): well_formed(text) for name, text in found.items()}


def _plain(error: Mapping[str, Any], value: Any) -> str:
    said = error["msg"].removeprefix("Value error, ").replace(" after validation", "")
    said = _JARGON.sub(lambda match: "this must" if match[0] else "this ", shorten(said, 300))
    said = _PLAIN.get(error["type"], said)
    if isinstance(value, str) and value.strip() and value != value.strip():
        return f"{said.rstrip('.')}. It {'ends' if value != value.rstrip() else 'begins'} with a space"
    return str(said)


def suggest(name: str, known: Iterable[str]) -> str:
    """A hint to append to "unknown X", or nothing."""
    close = difflib.get_close_matches(name[:100], list(known), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def _describe(error: Mapping[str, Any], prefix: str) -> str:
    place = ".".join(shorten(str(part), 80) for part in (prefix, *error["loc"]) if part not in ("", "[key]"))
    cause = {"extra_forbidden": "unknown key", "missing": "missing"}.get(error["type"])
    cause = cause or shorten(error["msg"].removeprefix("Value error, "), 300)
    return well_formed(f"{place}: {cause}" if place else cause)


def switched(table: object) -> object:
    """For a table of the config: `true` takes its defaults, and `false` turns it off."""
    return ({} if table else None) if isinstance(table, bool) else table
