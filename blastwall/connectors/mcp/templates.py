"""Values of the config with slots, such as "ticket/{args.id}". A slot is a path, and nothing is evaluated."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from blastwall.domain.values import Json, JsonObject
from blastwall.tools import Refused

_SLOT = re.compile(r"\{\{|\}\}|\{([A-Za-z_][\w-]*(?:\.[^.{}\s]+)*)\}")
_MAY_BE_ABSENT = ("args.", "before.", "after.")
_RESERVED_IN_A_TARGET = str.maketrans({"%": "%25", "/": "%2F", "*": "%2A"})


class Missing(Refused):
    code = "unmapped"


def slots(template: Json) -> Iterator[str]:
    if isinstance(template, str):
        yield from (path for path in _SLOT.findall(template) if path)
    elif isinstance(template, dict | list):
        for part in template.values() if isinstance(template, dict) else template:
            yield from slots(part)


def droppable_slots(template: Json) -> Iterator[str]:
    """Those that are the whole value of a key, which `fill` can leave out."""
    for part in template.values() if isinstance(template, dict) else ():
        if path := _sole_slot(part):
            yield path
        yield from droppable_slots(part)


def fill(template: Json, scope: JsonObject) -> Json:
    """Text that is one slot keeps its value's type. A key whose slot is an argument not given is left out."""
    if isinstance(template, dict):
        return {key: fill(part, scope) for key, part in template.items() if not _is_left_out(part, scope)}
    if isinstance(template, list):
        return [fill(part, scope) for part in template]
    if path := _sole_slot(template):
        return look_up(path, scope)
    return fill_text(template, scope) if isinstance(template, str) else template


def fill_text(template: str, scope: JsonObject, *, target: bool = False) -> str:
    """In a target, a value cannot add a level or a wildcard."""

    def value(slot: re.Match[str]) -> str:
        if not slot[1]:
            return slot[0][0]
        found = look_up(slot[1], scope)
        text = found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)
        return text.translate(_RESERVED_IN_A_TARGET) if target else text

    return _SLOT.sub(value, template)


def look_up(path: str, value: Json) -> Json:
    for key in path.split("."):
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            raise Missing(f"The config maps {{{path}}}, which has no value here.")
    return value


def _sole_slot(template: Json) -> str | None:
    return slot[1] if isinstance(template, str) and (slot := _SLOT.fullmatch(template)) else None


def _is_left_out(template: Json, scope: JsonObject) -> bool:
    if not (path := _sole_slot(template)) or not path.startswith(_MAY_BE_ABSENT):
        return False
    with suppress(Missing):
        look_up(path, scope)
        return False
    return True
