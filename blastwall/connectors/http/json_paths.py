"""Dotted paths into a JSON answer."""

from collections.abc import Iterable
from typing import Any

from blastwall.domain.values import Json

ABSENT: Any = object()


def value_at(data: Json, path: str | None) -> Json:
    """ABSENT if there is no such part. A number picks from a list, and `*` takes each of its items."""
    if not path:
        return data
    step, _, rest = path.partition(".")
    if isinstance(data, dict) and step in data:
        return value_at(data[step], rest)
    if isinstance(data, list) and step == "*":
        values = [value_at(item, rest) for item in data]
        return ABSENT if ABSENT in values else values
    if isinstance(data, list) and step.isdecimal() and int(step) < len(data):
        return value_at(data[int(step)], rest)
    return ABSENT


def value_or_none(data: Json, path: str) -> Json:
    return None if (value := value_at(data, path)) is ABSENT else value


def field_at(data: Json, path: str) -> Json:
    """As `value_at`, but what lies beneath a null is null too: no milestone has no `milestone.id`."""
    steps = path.split(".")
    is_empty = any(value_at(data, ".".join(steps[:count])) is None for count in range(1, len(steps)))
    return None if is_empty else value_at(data, path)


def only(data: Json, paths: Iterable[str]) -> Json:
    """The named parts, in their places. A path goes on into each item of a list."""
    if isinstance(data, list):
        inner = [path.removeprefix("*.") for path in paths]
        return [only(item, inner) for item in data]
    if not isinstance(data, dict):
        return data
    wanted: dict[str, list[str]] = {}
    for path in paths:
        name, _, rest = (path, "", "") if path in data else path.partition(".")
        if name in data:
            wanted.setdefault(name, []).append(rest)
    return {name: data[name] if "" in rest else only(data[name], rest) for name, rest in wanted.items()}
