"""Undoing a write field by field."""

from collections.abc import Collection
from dataclasses import dataclass

from blastwall.domain.values import JsonObject, same_field


@dataclass(frozen=True)
class Split:
    restore: list[str]
    """Nobody has touched these since the write, so they go back."""
    keep: list[str]
    """Somebody has changed these since. Any field in neither list is right already."""


def split_fields(
    before: JsonObject, written: JsonObject, now: JsonObject, touched: Collection[str], original: JsonObject
) -> Split:
    """Sort the fields of `before` by what has become of them.

    `touched` names fields that somebody is known to have set since, even if to the written value.
    `original` has the values that undoing the older writes too will lead to.
    """
    split = Split([], [])
    for name in before:
        if same_field(name, now, before):
            continue
        if same_field(name, now, written) and name not in touched:
            split.restore.append(name)
        elif not same_field(name, now, original):
            split.keep.append(name)
    return split


def original_values(before: JsonObject, older: list[tuple[JsonObject, JsonObject]]) -> JsonObject:
    """Follow each field back through older writes, given newest first as (before, written).

    It stops at a value that none of them wrote, as that is somebody's edit between two writes.
    """
    original, edited = dict(before), set[str]()
    for earlier, written in older:
        for name in (original.keys() & earlier.keys()) - edited:
            if same_field(name, original, written):
                original[name] = earlier[name]
            else:
                edited.add(name)
    return original
