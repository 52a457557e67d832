"""A stranger's JSON Schema, in any draft: walking it, and checking a value against it."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import regex
from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, SchemaError, ValidationError
from jsonschema.validators import extend, validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from blastwall.domain.values import Json, JsonObject, shorten

_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_NESTED = (
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "contains"),
    *(
        "additionalItems",
        "unevaluatedItems",
        "additionalProperties",
        "unevaluatedProperties",
        "propertyNames",
    ),
)
_MATCH_SECONDS = 1
# What JavaScript spells otherwise. The last choice skips any other escape.
_JAVASCRIPT = regex.compile(
    r"\\u\{(?P<point>[0-9a-fA-F]+)\}|\\k<(?P<group>\w+)>|\\c(?P<control>[A-Za-z])"
    r"|\\u(?P<high>[dD][89abAB]\w\w)\\u(?P<low>[dD][c-fC-F]\w\w)|(?P<any>\[\^\])|\\."
)


def rewritten(schema: Json, change: Callable[[JsonObject], JsonObject]) -> Json:
    """A copy, with `change` applied to the schema and to each one within it."""
    if isinstance(schema, list):
        return [rewritten(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    named = {
        key: {name: rewritten(each, change) for name, each in schema[key].items()}
        for key in _BY_NAME
        if isinstance(schema.get(key), dict)
    }
    return change(schema | named | {key: rewritten(schema[key], change) for key in _NESTED if key in schema})


class Checker:
    """jsonschema matches with `re`, which lacks such patterns as `\\p{L}` and has no time limit."""

    def __init__(self, schema: JsonObject) -> None:
        """Raises ValueError for a broken schema."""
        self._kind = extend(_draft_of(schema), {"pattern": _check_pattern})  # type: ignore[no-untyped-call]
        self._schema = rewritten(schema, _prepared)

    def errors_in(self, value: JsonObject) -> list[ValidationError]:
        """Raises ValueError if that cannot be told."""
        names = sorted(set(_names_in(value)))

        def with_names(part: JsonObject) -> JsonObject:
            """Three keywords read `patternProperties`, so each pattern gives way to the names it matches."""
            patterns = enumerate(part.get("patternProperties", {}).items())
            listed = {f"(?#{number}){_matching(pattern, names)}": one for number, (pattern, one) in patterns}
            return part | {"patternProperties": listed} if listed else part

        try:
            # With an empty registry, a `$ref` in a stranger's schema is never fetched.
            validator = self._kind(rewritten(self._schema, with_names), registry=Registry())
            return list(validator.iter_errors(value))
        except TimeoutError:
            raise ValueError("a pattern of the tool's schema takes too long on this value") from None
        except Unresolvable as error:
            raise ValueError(f"the tool's schema refers to {error.ref}, which is not part of it") from None


def _draft_of(schema: JsonObject) -> Any:
    """A server that names no draft may still write an older one."""
    named = validator_for(schema, default=Draft202012Validator)
    errors = []
    for draft in (named, Draft7Validator, Draft4Validator):
        try:
            draft.check_schema(schema, format_checker=None)  # type: ignore[call-arg]
        except SchemaError as error:
            errors.append(error.message)
        else:
            return draft
    raise ValueError(f"its schema is not valid: {shorten(errors[0], 200)}")


def _prepared(part: JsonObject) -> JsonObject:
    """Without `$schema`, on which jsonschema would go back to its own validator."""
    for pattern in [part.get("pattern", ""), *part.get("patternProperties", ())]:
        try:
            _compiled(pattern)
        except (regex.error, ValueError, OverflowError) as error:
            raise ValueError(f"its pattern {shorten(pattern, 100)!r} is not valid: {error}") from None
    return {key: value for key, value in part.items() if key != "$schema"}


def _check_pattern(_: object, pattern: str, value: Json, __: object) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{shorten(value, 100)!r} does not match {pattern!r}")


def _matching(pattern: str, names: list[str]) -> str:
    found = [regex.escape(name) for name in names if _matches(pattern, name)]
    return rf"\A(?:{'|'.join(found)})\Z" if found else "(?!)"


def _matches(pattern: str, text: str) -> bool:
    return _compiled(pattern).search(text, timeout=_MATCH_SECONDS) is not None


@lru_cache(maxsize=1_000)
def _compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(_JAVASCRIPT.sub(_respelt, pattern))


def _respelt(found: regex.Match[str]) -> str:
    if found["point"]:
        return regex.escape(chr(int(found["point"], 16)))
    if found["high"]:
        return bytes.fromhex(found["high"] + found["low"]).decode("utf-16-be")
    if found["control"]:
        return rf"\x{ord(found['control']) % 32:02x}"
    if found["group"]:
        return f"(?P={found['group']})"
    return r"[\s\S]" if found["any"] else found[0]


def _names_in(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _names_in(member)
