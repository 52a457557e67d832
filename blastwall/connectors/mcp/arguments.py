"""A tool's arguments, checked against the JSON Schema that was accepted for it."""

from collections.abc import Iterator
from urllib.parse import unquote

from jsonschema.exceptions import best_match

from blastwall.connectors.mcp.schemas import Checker, rewritten
from blastwall.domain.values import Json, JsonObject, shorten

_OPENING = ("additionalProperties", "unevaluatedProperties", "patternProperties")


class Arguments:
    def __init__(self, schema: JsonObject, fixed: JsonObject) -> None:
        """Raises ValueError for a broken schema. `fixed` are the config's, so nobody else may give them."""
        self._checker, self._fixed = Checker(schema), fixed
        shown = rewritten(schema, _without_booleans)
        parts = list(_parts(shown, shown, always=True, seen=set()))
        declared = _declared(parts)
        self.required = [name for part, always in parts if always for name in part.get("required", ())]
        self.names = [*declared]
        """With the fixed ones."""
        # An argument that is not listed is refused, unless the schema lists none or says that it takes more.
        self.is_open = all(
            "properties" not in part and "additionalProperties" not in part for part, _ in parts
        ) or any(part.get(key, False) is not False for part, _ in parts for key in _OPENING)
        for part, _ in parts:
            _hide(part, fixed)
        self.fields = {name: one for name, one in declared.items() if name not in fixed}
        root = {key: value for key, value in shown.items() if key not in ("title", "description")} | {
            "type": "object",
            "properties": self.fields,
            "required": [name for name in dict.fromkeys(self.required) if name not in fixed],
            "additionalProperties": shown.get("additionalProperties", True) if self.is_open else False,
        }
        self.schema = _keeping_references(root, {name: declared[name] for name in fixed if name in declared})

    def check(self, given: JsonObject) -> JsonObject:
        """With the defaults filled in, so that an approver sees them. Raises ValueError."""
        # Some servers ignore letter case, so another spelling would get past a fixed argument or a rule.
        taken = {name.casefold() for name in (*self.names, *self._fixed)}
        for name in sorted(given.keys() - self.fields.keys()):
            if not self.is_open or name.casefold() in taken:
                raise ValueError(f"{shorten(name, 100)}: unknown key")
        if flaw := self._flaw_in(given):
            raise ValueError(flaw)
        while more := next((each for each in self._with_a_default(given) if not self._flaw_in(each)), None):
            given = more
        return given

    def _with_a_default(self, given: JsonObject) -> Iterator[JsonObject]:
        for name, one in self.fields.items():
            if name not in given and one.get("default") is not None:
                yield given | {name: one["default"]}

    def _flaw_in(self, given: JsonObject) -> str | None:
        # A fixed argument is still a template here, so only its presence counts.
        errors = self._checker.errors_in(given | self._fixed)
        error = best_match(each for each in errors if not (each.path and each.path[0] in self._fixed))
        if error is None:
            return None
        place = ".".join(map(str, error.absolute_path))
        # At the top, a message may quote all the arguments, and so the fixed ones.
        message = error.message.replace(repr(given | self._fixed), "the call")
        return shorten(f"{place}: {message}" if place else message, 300)


def _parts(
    part: Json, root: JsonObject, *, always: bool, seen: set[int]
) -> Iterator[tuple[JsonObject, bool]]:
    """Each schema that describes the arguments as a whole, and whether it applies to every call."""
    if not isinstance(part, dict) or id(part) in seen:
        return
    seen.add(id(part))
    yield part, always
    for each in (_referred(part.get("$ref"), root), *part.get("allOf", ())):
        yield from _parts(each, root, always=always, seen=seen)
    dependent = (each for key in ("dependentSchemas", "dependencies") for each in part.get(key, {}).values())
    for each in (
        *part.get("anyOf", ()),
        *part.get("oneOf", ()),
        part.get("then"),
        part.get("else"),
        *dependent,
    ):
        yield from _parts(each, root, always=False, seen=seen)


def _referred(reference: Json, root: JsonObject) -> Json:
    if not (isinstance(reference, str) and reference.startswith("#")):
        return None
    if not reference.startswith("#/"):
        named = (each for each in root.get("$defs", {}).values() if each.get("$anchor") == reference[1:])
        return next(named, None)
    found: Json = root
    for key in unquote(reference).split("/")[1:]:
        found = found.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
    return found


def _declared(parts: list[tuple[JsonObject, bool]]) -> JsonObject:
    """Each argument's schema. Policies, forms and templates look for them in one place."""
    certain: JsonObject = {}
    possible: dict[str, list[Json]] = {}
    for part, always in parts:
        for name, one in part.get("properties", {}).items():
            if always:
                certain[name] = one | certain.get(name, {})
            else:
                possible.setdefault(name, []).append(one)
    choices = {name: {"anyOf": ones} for name, ones in possible.items() if name not in certain}
    only_required: dict[str, dict[str, object]] = {
        name: {} for part, _ in parts for name in part.get("required", ())
    }
    declared = certain | choices
    return declared | {name: one for name, one in only_required.items() if name not in declared}


def _hide(part: JsonObject, fixed: JsonObject) -> None:
    if "properties" in part:
        part["properties"] = {name: one for name, one in part["properties"].items() if name not in fixed}
    if "required" in part:
        part["required"] = [name for name in part["required"] if name not in fixed]


def _keeping_references(schema: JsonObject, hidden: JsonObject) -> JsonObject:
    """An argument may be described by a reference to a fixed one, which then moves to `$defs`."""
    moved: JsonObject = {}

    def redirected(part: JsonObject) -> JsonObject:
        path = str(part.get("$ref")).split("/")
        if path[:2] != ["#", "properties"] or len(path) < 3 or path[2] not in hidden:
            return part
        moved[f"fixed_{path[2]}"] = hidden[path[2]]
        return part | {"$ref": "/".join(["#", "$defs", f"fixed_{path[2]}", *path[3:]])}

    whole = dict(rewritten(schema, redirected))
    return whole | {"$defs": whole.get("$defs", {}) | moved} if moved else whole


def _without_booleans(part: JsonObject) -> JsonObject:
    """`true` and `false` are schemas too, which few readers of a schema expect."""

    def spelt_out(one: Json) -> Json:
        return ({} if one else {"not": {}}) if isinstance(one, bool) else one

    named = {key: part[key] for key in ("properties", "$defs", "definitions") if key in part}
    listed = {key: part[key] for key in ("allOf", "anyOf", "oneOf") if key in part}
    return (
        part
        | {key: {name: spelt_out(one) for name, one in ones.items()} for key, ones in named.items()}
        | {key: [*map(spelt_out, ones)] for key, ones in listed.items()}
        | ({"items": spelt_out(part["items"])} if "items" in part else {})
    )
