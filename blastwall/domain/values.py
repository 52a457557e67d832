"""JSON values: checking what comes in, and the one spelling that gets hashed."""

import hashlib
import json
import math
import re
from collections.abc import Iterable
from typing import Any

from pydantic_core import to_json

from blastwall.domain import limits
from blastwall_client.errors import InvalidInput, TooLarge

Json = Any
JsonObject = dict[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")


def canonical(value: Json) -> bytes:
    """Equal values give equal bytes, whatever the order of their keys."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def fingerprint(value: Json) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def parse_json(text: str | bytes, what: str, max_bytes: int = limits.PAYLOAD_BYTES) -> Json:
    """Parse JSON from outside, within the limits. `what` names it in errors."""
    _check_size(len(text), what, max_bytes)
    try:
        value = json.loads(text)
    except RecursionError:
        raise _too_deep(what) from None
    except ValueError as error:
        raise InvalidInput(f"{what}: not valid JSON ({error})") from None
    _check_shape(value, what)
    return value


def check_json(value: Json, what: str, max_bytes: int = limits.PAYLOAD_BYTES) -> None:
    """Refuse a value that is too large or too deep, or that JSON cannot carry."""
    _check_shape(value, what)
    _check_size(len(to_json(value)), what, max_bytes)


def as_json(value: object, what: str, max_bytes: int = limits.PAYLOAD_BYTES) -> Json:
    """Turn what a tool returned into plain JSON. Dates, decimals and models convert; NaN becomes null."""
    try:
        text = to_json(value, inf_nan_mode="null", bytes_mode="base64")
    except ValueError as error:
        raise InvalidInput(f"{what}: cannot be written as JSON ({well_formed(str(error))})") from None
    return parse_json(text, what, max_bytes)


def overlay(record: JsonObject, changes: JsonObject) -> JsonObject:
    """The record's own fields, with their values from `changes` where it has them."""
    return {name: changes.get(name, value) for name, value in record.items()}


def pick(record: JsonObject, names: Iterable[str]) -> JsonObject:
    return {name: record[name] for name in names if name in record}


def same_field(name: str, one: JsonObject, other: JsonObject) -> bool:
    """Whether both have the field, with one value. To Python alone, true would equal 1."""
    if name not in one or name not in other:
        return False
    return one[name] == other[name] and isinstance(one[name], bool) == isinstance(other[name], bool)


def agree(one: Json, other: Json) -> bool | None:
    """Whether two views of a record agree on the fields that they share. None if they share none."""
    shared = one.keys() & other.keys() if isinstance(one, dict) and isinstance(other, dict) else set()
    return all(one[name] == other[name] for name in shared) if shared else None


def well_formed(text: str) -> str:
    """Replace halves of surrogate pairs, which UTF-8 cannot encode."""
    return _SURROGATE.sub("\ufffd", text)


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _check_size(size: int, what: str, max_bytes: int) -> None:
    if size > max_bytes:
        raise TooLarge(f"{what}: {size:,} bytes is over the limit of {max_bytes:,}")


def _too_deep(what: str) -> InvalidInput:
    return InvalidInput(f"{what}: nested deeper than the limit of {limits.NESTING} levels")


def _check_shape(value: Json, what: str, depth: int = 0) -> None:
    if isinstance(value, dict | list):
        if depth >= limits.NESTING:
            raise _too_deep(what)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_shape(item, what, depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise InvalidInput(f"{what}: {value} is not a JSON number")
    elif isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
        raise InvalidInput(f"{what}: holds half of a surrogate pair, which is not text")
