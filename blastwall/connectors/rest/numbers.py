"""Numbers with more digits than a float holds. They travel as {"exact_number": "DIGITS"}."""

import json
import re
from decimal import Decimal

from blastwall.domain.values import Json

_KEY = "exact_number"
# Within a JSON string the quotes would be escaped, so this matches only the object.
_WRAPPED = re.compile(rf'\{{"{_KEY}":"(-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)"\}}')


def parse_number(text: str) -> Json:
    """A float, unless it would lose digits. ValueError if the text is no number."""
    number = float(text)
    return number if Decimal(repr(number)) == Decimal(text) else {_KEY: text}


def digits_of(value: Json) -> str | None:
    """None for any other value."""
    return value[_KEY] if isinstance(value, dict) and value.keys() == {_KEY} else None


def comparable(value: Json) -> Json:
    """For a policy's conditions."""
    if digits := digits_of(value):
        return Decimal(digits)
    if isinstance(value, dict):
        return {name: comparable(item) for name, item in value.items()}
    return [comparable(item) for item in value] if isinstance(value, list) else value


def request_body(value: Json) -> bytes:
    """JSON in which such a number is a number again."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return _WRAPPED.sub(r"\1", text).encode()
