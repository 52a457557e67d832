"""A JSON schema of any OpenAPI version, and the connector's argument that takes its values."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from blastwall.connectors.openapi.description import Description, Unsupported, prose
from blastwall.domain.values import Json, JsonObject

_DEEPEST = 5
_ARGUMENT_CHARS = 6_000  # A model is sent every tool's schema in each turn.
_MOST_PARTS = _ARGUMENT_CHARS // 20  # No part is shorter.
_DESCRIPTION_CHARS = 250
_TYPES = {"integer": "integer", "number": "number", "boolean": "flag", "array": "list", "object": "object"}
_TYPE_OF_VALUE = {str: "string", bool: "boolean", int: "integer", float: "number"}


class _TooLarge(Exception):
    pass


@dataclass(frozen=True)
class Schema:
    api: Description
    node: Json

    @cached_property
    def _flat(self) -> JsonObject:
        return self.api.once(("flat", self._identity), self.node, lambda: _flatten(self.api, self.node, {}))

    @property
    def _identity(self) -> object:
        """The same for all plain references to one schema."""
        node = self.node
        return str(node["$ref"]) if isinstance(node, dict) and node.keys() == {"$ref"} else id(node)

    @property
    def field_ids(self) -> tuple[object, ...]:
        """The same wherever one object's schema is used, also as nullable or with another description."""
        fields = self.get("properties") or {}
        return (*fields, *map(id, fields.values()))

    def get(self, key: str) -> Json:
        return self._flat.get(key)

    @property
    def type(self) -> str | None:
        """None if it allows several."""
        kind: str | None = self.get("type")
        return kind

    @cached_property
    def properties(self) -> dict[str, "Schema"]:
        return {name: Schema(self.api, node) for name, node in (self.get("properties") or {}).items()}

    @property
    def writable(self) -> dict[str, "Schema"]:
        return {name: one for name, one in self.properties.items() if not one.get("readOnly")}

    @property
    def readable(self) -> dict[str, "Schema"]:
        return {name: one for name, one in self.properties.items() if not one.get("writeOnly")}

    @property
    def required(self) -> Sequence[str]:
        return self.get("required") or ()

    @cached_property
    def items(self) -> "Schema":
        return Schema(self.api, self.get("items"))

    def argument(self, *, in_url: bool = False) -> JsonObject:
        """Beneath a cycle, or where it would grow too large, an object takes any fields."""
        return dict(
            self.api.once((in_url, self._identity), self.node, lambda: self._deepest_argument(in_url))
        )

    def _deepest_argument(self, in_url: bool) -> JsonObject:
        table = self._argument(in_url, 0, (), iter(range(1)))
        for depth in range(1, _DEEPEST + 1):
            try:
                deeper = self._argument(in_url, depth, (), iter(range(_MOST_PARTS)))
            except _TooLarge:
                break
            if deeper == table or len(json.dumps(deeper)) > _ARGUMENT_CHARS:
                break
            table = deeper
        return table

    def _argument(self, in_url: bool, depth: int, within: tuple[int, ...], room: Iterator[int]) -> JsonObject:
        if next(room, None) is None:
            raise _TooLarge
        if self.type == "file" or self.get("format") == "binary":
            raise Unsupported("it takes a file")
        table: JsonObject = {"type": _TYPES.get(self.type or "", "json")}
        if self.type == "string" or (in_url and self.type is None):
            table["type"] = "date" if self.get("format") == "date" else "text" if in_url else "long_text"
        choices = self.get("enum") or []
        if {type(choice) for choice in choices} == {{"string": str, "integer": int}.get(self.type or "")}:
            table = {"type": "text" if self.type == "string" else "integer", "choices": choices}
        if depth and id(self.node) not in within:
            table |= self._parts(in_url, depth - 1, (*within, id(self.node)), room)
        if self.get("nullable") and not in_url:
            table["nullable"] = True
        said = prose(self.get("description"), _DESCRIPTION_CHARS)
        if self.get("format") == "date-time":
            said = f"{said} (such as 2030-01-31T12:00:00Z)".strip()
        return table | ({"description": said} if said else {})

    def _parts(self, in_url: bool, depth: int, within: tuple[int, ...], room: Iterator[int]) -> JsonObject:
        if self.type == "array":
            return {"items": self.items._argument(in_url, depth, within, room)}
        fields = {
            name: one._argument(in_url, depth, within, room)
            | ({} if name in self.required else {"optional": True})
            for name, one in self.writable.items()
        }
        return {"fields": fields} if fields and self.type == "object" else {}


def _flatten(api: Description, node: Json, seen: dict[int, JsonObject]) -> JsonObject:
    """One level with no $ref, allOf, oneOf or anyOf, one `type` at most, and `nullable` in one spelling."""
    if not isinstance(node, dict):
        return {}
    if id(node) in seen:
        return seen[id(node)]
    seen[id(node)] = {}  # Where a cycle ends.
    referred = [api.target(node["$ref"])] if isinstance(node.get("$ref"), str) else []
    parts = [_flatten(api, part, seen) for part in (*referred, *node.get("allOf", ()))]
    if choices := node.get("oneOf") or node.get("anyOf"):
        parts.insert(0, _either([_flatten(api, choice, seen) for choice in choices]))
    flat: JsonObject = {}
    for part in (*parts, _own(node)):
        ours, theirs = flat.get("properties", {}), part.get("properties", {})
        both = {name: {"allOf": [ours[name], theirs[name]]} for name in ours.keys() & theirs.keys()}
        required = list(dict.fromkeys([*flat.get("required", ()), *part.get("required", ())]))
        flat |= part | {"properties": ours | theirs | both, "required": required}
    seen[id(node)] = flat
    return flat


def _own(node: JsonObject) -> JsonObject:
    own = {key: value for key, value in node.items() if key != "type"}
    if not isinstance(own.get("required"), list):  # A parameter's is a flag.
        own.pop("required", None)
    values = [node["const"]] if "const" in node else node.get("enum") or []
    if values:
        own["enum"] = [value for value in values if value is not None]
    if isinstance(kinds := node.get("type"), str):
        kinds = [kinds]
    if not kinds:
        kinds = [kind for kind, key in (("object", "properties"), ("array", "items")) if key in node]
        kinds = kinds or [
            _TYPE_OF_VALUE.get(type(value), "null" if value is None else "") for value in values
        ]
    kinds = {"null" if kind is None else kind for kind in kinds}  # YAML reads an unquoted null as None.
    if "null" in kinds or node.get("x-nullable"):
        own["nullable"] = True
    kind = "null" if kinds == {"null"} else _one_type(kinds - {"null"})
    return own | ({"type": kind} if kind else {})


def _either(choices: list[JsonObject]) -> JsonObject:
    """What takes the values of all the choices. The API itself checks that they are not mixed."""
    real = [choice for choice in choices if choice.get("type") != "null"]
    flags = {key: True for key in ("readOnly", "writeOnly") if real and all(one.get(key) for one in real)}
    flags |= {"nullable": True} if any(choice.get("nullable") for choice in choices) else {}
    if len(real) == 1:
        return real[0] | flags
    if (kind := _one_type({choice.get("type") for choice in real})) is None:
        return flags
    flat: JsonObject = {"type": kind}
    if all(choice.get("enum") for choice in real):
        flat["enum"] = list({id(value): value for choice in real for value in choice["enum"]}.values())
    if kind == "array":
        flat["items"] = {"anyOf": [choice.get("items") for choice in real]}
    if all(choice.get("properties") for choice in real):
        names = dict.fromkeys(name for choice in real for name in choice["properties"])
        flat["properties"] = {
            name: {"anyOf": [choice["properties"][name] for choice in real if name in choice["properties"]]}
            for name in names
        }
        flat["required"] = [name for name in names if all(name in choice["required"] for choice in real)]
    return flat | flags


def _one_type(kinds: set[str | None]) -> str | None:
    return "number" if kinds == {"integer", "number"} else next(iter(kinds)) if len(kinds) == 1 else None
