"""A write's payload as a form made from its tool's schema, and the way back.

A control that comes back as it was sent keeps its very value, so an edit changes only what was touched.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from blastwall.domain.validation import BadFields
from blastwall.domain.values import Json, JsonObject, canonical, parse_json
from blastwall.domain.visible import reveal
from blastwall.web.drafts import Draft
from blastwall.web.payloads import in_order
from blastwall.web.spelling import spell, unspell
from blastwall_client.errors import InvalidInput

_ONE_LINE_CHARS = 70
_PROSE = {"body", "text", "description", "comment", "message", "note", "content"}

Kind = Literal["line", "text", "lines", "number", "choice", "json", "group"]


@dataclass(frozen=True)
class Control:
    id: str
    """By position, since an argument's name can be any text."""
    name: str
    kind: Kind
    value: Json
    hint: str = ""
    nullable: bool = False
    choices: list[Json] = field(default_factory=list)
    members: list["Control"] = field(default_factory=list)

    @property
    def text(self) -> str:
        """What the control holds before anybody types."""
        if self.value is None or self.kind == "group":
            return ""
        if self.kind == "choice":
            return str([canonical(choice) for choice in self.choices].index(canonical(self.value)))
        if self.kind == "lines":
            return "\n".join(map(spell, self.value))
        return spell(self.value) if self.kind in ("line", "text") else _as_json(self.value)

    def read(self, form: Mapping[str, str], place: str) -> Json:
        typed, is_null = form.get(self.id, self.text), f"{self.id}-null" in form
        # Typing into a field that was null says more than the box that is still ticked.
        if self.nullable and is_null and (self.value is not None or not typed):
            return None
        if self.kind == "group":
            return payload_of(self.members, form, f"{place}.")
        unticked = self.value is None and self.id in form
        return self._parse(typed, place) if typed != self.text or unticked else self.value

    def _parse(self, typed: str, place: str) -> Json:
        if self.kind in ("line", "text"):
            return unspell(typed)
        if self.kind == "lines":
            return [unspell(line) for line in typed.split("\n") if line]
        if self.kind == "choice":
            if typed not in map(str, range(len(self.choices))):
                raise _mistake(place, "pick one of the choices")
            return self.choices[int(typed)]
        try:
            return parse_json(typed, place)
        except InvalidInput as error:
            cause = "not a number" if self.kind == "number" else error.message.removeprefix(f"{place}: ")
            raise _mistake(place, cause) from None


def controls_of(args: JsonObject, schema: JsonObject) -> list[Control]:
    return _members("f", args, schema, schema)


def payload_of(controls: list[Control], form: Mapping[str, str], prefix: str = "") -> JsonObject:
    return {control.name: control.read(form, prefix + control.name) for control in controls}


def carried_over(draft: Draft, seen: list[Control], present: list[Control]) -> Draft:
    """A refused form for the payload as it now is. It keeps only what was touched, so it reverts nothing."""
    form, before, now = draft.fields, dict(_by_place(seen)), dict(_by_place(present))
    fields, errors = {"note": form.get("note", "")}, {}
    for place, control in now.items():
        old, is_null = before.get(place), control.value is None
        if old and (f"{old.id}-null" in form) != (old.value is None):
            is_null = old.value is not None
        if is_null:
            fields[f"{control.id}-null"] = "on"
        if old and (typed := form.get(old.id, old.text)) != old.text:
            fields[control.id] = typed
            if control.text not in (old.text, typed):
                theirs = canonical(control.value).decode() if control.kind == "choice" else control.text
                errors[control.id] = f"another edit has made this “{theirs}”. Saving again replaces that"
    for place, error in draft.errors.items():
        fitting = [each for each in now if f"{place}.".startswith(f"{each}.")]
        errors[now[max(fitting, key=len)].id if fitting else place] = error
    typed_in = [name for name in fields if not name.endswith("-null")]
    return draft.model_copy(update={"fields": fields, "errors": errors, "typed": typed_in})


def _by_place(controls: list[Control], prefix: str = "") -> Iterator[tuple[str, Control]]:
    for control in controls:
        yield prefix + control.name, control
        yield from _by_place(control.members, f"{prefix}{control.name}.")


def _mistake(place: str, cause: str) -> BadFields:
    return BadFields(f"{place}: {cause}", {place: cause})


def _members(prefix: str, record: JsonObject, schema: JsonObject, root: JsonObject) -> list[Control]:
    known = schema.get("properties", {})
    return [
        _control(f"{prefix}-{index}", name, value, known.get(name), root)
        for index, (name, value) in enumerate(in_order(record, known).items())
    ]


def _control(position: str, name: str, value: Json, declared: Json, root: JsonObject) -> Control:
    whole = _resolved(declared, root)
    branches = [_resolved(each, root) for each in whole.get("anyOf") or whole.get("oneOf") or [whole]]
    others = [branch for branch in branches if branch.get("type") != "null"]
    schema = others[0] if len(others) == 1 else {}
    choices = [True, False] if schema.get("type") == "boolean" else schema.get("enum", [])
    kind = _kind_of(name, value, schema, choices, root)
    return Control(
        position,
        name,
        kind,
        value,
        hint=whole.get("description", ""),
        nullable=value is None or len(others) < len(branches),
        choices=choices,
        members=_members(position, value, schema, root) if kind == "group" else [],
    )


def _kind_of(name: str, value: Json, schema: JsonObject, choices: list[Json], root: JsonObject) -> Kind:
    declared = schema.get("type")
    if choices and (value is None or canonical(value) in map(canonical, choices)):
        return "choice"
    if isinstance(value, str) or (value is None and declared == "string"):
        is_long = "\n" in (value or "") or len(value or "") > _ONE_LINE_CHARS
        return "text" if is_long or name in _PROSE else "line"
    if declared in ("integer", "number") and (value is None or isinstance(value, int | float)):
        return "number"
    if isinstance(value, dict) and value and value.keys() == schema.get("properties", {}).keys():
        return "group"
    of_strings = _resolved(schema.get("items"), root).get("type") == "string"
    if of_strings and isinstance(value, list | None) and all(map(_is_one_line, value or [])):
        return "lines"
    return "json"


def _is_one_line(item: Json) -> bool:
    return isinstance(item, str) and item != "" and "\n" not in item


def _resolved(schema: Json, root: JsonObject) -> JsonObject:
    if not isinstance(schema, dict):
        return {}
    named: JsonObject = root.get("$defs", {}).get(str(schema.get("$ref")).removeprefix("#/$defs/"), {})
    return named | schema


def _as_json(value: Json) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=2)
    return "".join(char if reveal(char) == char else json.dumps(char)[1:-1] for char in text)
