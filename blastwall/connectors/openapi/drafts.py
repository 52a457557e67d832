"""An operation as a tool's table in the config, with what its reviewer should know."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, count
from urllib.parse import quote

from blastwall.connectors.http.arguments import is_argument_name
from blastwall.connectors.http.settings import JSON
from blastwall.connectors.openapi.access import token_names
from blastwall.connectors.openapi.description import Unsupported, prose, words_of
from blastwall.connectors.openapi.operations import PATH_SLOT, Body, Operation, Parameter
from blastwall.connectors.openapi.schemas import Schema
from blastwall.connectors.openapi.undoing import (
    NoUndo,
    Restoring,
    Routes,
    deleting,
    kept_whole,
    read_only,
    restoring,
)
from blastwall.domain.values import JsonObject

_NAME_CHARS = 60
_CAP, _RATE = 5, "60/hour"
_TEXTUAL = re.compile(r"text/|json|xml|yaml|csv|\*/\*")
_OWN_HEADERS = ("accept", "content-type", "content-length", "user-agent")
_STATES = ("state", "status")
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


@dataclass
class Draft:
    operation: Operation
    name: str
    """Of the tool."""
    table: JsonObject = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unsupported: str | None = None
    is_public: bool = False
    """The API does not ask who calls it, so a person's token would limit nothing."""

    @property
    def is_read(self) -> bool:
        return self.table.get("do") == "read"

    @property
    def has_undo(self) -> bool:
        return self.table.get("do") == "update" or "undo" in self.table

    @property
    def kind(self) -> str:
        if self.unsupported or self.is_read:
            return "unsupported" if self.unsupported else "read"
        return f"tier {self.table['tier']}{', undo' if self.has_undo else ''}"


def drafts_of(operations: Sequence[Operation], prefix: str) -> list[Draft]:
    """Named, and not yet filled, which takes long for all of a large API."""
    drafts: dict[str, Draft] = {}
    some_sign_in = any(one.signs_in for one in operations)
    for operation in operations:
        words = words_of(operation.id) or words_of(f"{operation.method.lower()} {operation.path}")
        name = _unused("_".join([prefix, *words])[:_NAME_CHARS], drafts)
        is_public = not operation.signs_in and (some_sign_in or operation.security is not None)
        drafts[name] = Draft(operation, name, is_public=is_public)
    return list(drafts.values())


def filled(drafts: list[Draft], operations: Sequence[Operation], base: str, owner: str) -> list[Draft]:
    routes = {(one.method, one.shape): one for one in operations}
    for draft in drafts:
        try:
            _Drafting(draft, base, routes).fill(owner)
        except Unsupported as why:
            draft.unsupported = prose(str(why), 300)
        except _MALFORMED as error:
            draft.unsupported = f"its description is malformed ({prose(repr(error), 100)})"
    return drafts


class _Drafting:
    def __init__(self, draft: Draft, base: str, routes: Routes) -> None:
        self.draft, self.operation, self.base, self.routes = draft, draft.operation, base, routes
        self.tokens = token_names(self.operation.api)
        self.args: dict[str, JsonObject] = {}
        self.query: dict[str, list[str]] = {}
        """The URL's pairs, by the name of their parameter."""
        self.keys: JsonObject = {}

    def fill(self, owner: str) -> None:
        operation = self.operation
        self._check_supported()
        path = self._path()
        update = self._restoring()
        left_out = [one.name for one in operation.parameters if not self._take(one, update)]
        if left_out:
            self.draft.notes.append(f"Parameters left out: {', '.join(left_out)}.")
        if operation.node.get("deprecated"):
            self.draft.notes.append("The API calls it deprecated.")
        url, said = self._url(path, self.query), self._description(is_update=update is not None)
        head: JsonObject = {"do": "read", "description": said, "url": url}
        if operation.method != "GET":
            head |= (
                {"method": operation.method}
                | self._write(path, update)
                | {"owner": owner, "cap": _CAP, "rate": _RATE}
            )
        self.draft.table = head | self.keys | {"success": _success(operation.answer), "args": self.args}

    def _check_supported(self) -> None:
        operation = self.operation
        if operation.method not in ("GET", "POST", "PUT", "PATCH", "DELETE"):
            raise Unsupported(f"the connector sends no {operation.method} request")
        if not operation.path.startswith("/") or set("?#") & set(operation.path):
            raise Unsupported("its path does not begin with /, or holds ? or #")
        if (own := operation.node.get("servers") or operation.path_item.get("servers")) and (
            own[0]["url"] != (operation.api.root.get("servers") or [{}])[0].get("url")
        ):
            raise Unsupported("it has a server of its own, which must not get this API's tokens unreviewed")
        if operation.method != "GET":
            return
        kinds = operation.answer_types
        if operation.answer.type == "file" or (kinds and not any(map(_TEXTUAL.search, kinds))):
            raise Unsupported("it answers with a file, and not with JSON or text")
        in_body = [one.required for one in operation.parameters if one.place in ("body", "formData")]
        if any(in_body) or operation.api.follow(operation.node.get("requestBody")).get("required"):
            raise Unsupported("it is a GET that needs a body")

    def _description(self, *, is_update: bool) -> str:
        node = self.operation.node
        said = dict.fromkeys(prose(node.get(key), 400).rstrip(".") for key in ("summary", "description"))
        text = ". ".join(filter(None, said)) or self.operation.label
        text = text if text.endswith("…") else f"{text}."
        if self.operation.method == "PUT" and not is_update and self.operation.body:
            return f"{text} It may replace the whole record, so give every field that should stay."
        return text

    def _path(self) -> str:
        known = {one.name: one for one in self.operation.parameters if one.place == "path"}
        names = {}
        for slot in dict.fromkeys(PATH_SLOT.findall(self.operation.path)):
            one = known.get(slot)
            if one and (one.schema.type == "object" or one.style not in (None, "simple")):
                raise Unsupported(f"{slot} in its path is an object, or has a style other than simple")
            names[slot] = self._add(slot, one.schema.argument(in_url=True) if one else {"type": "text"})
        parts = enumerate(PATH_SLOT.split(self.operation.path))
        return "".join(
            f"{{{names[part]}}}" if at % 2 else quote(part, safe="/%:@$()',;=+") for at, part in parts
        )

    def _url(self, path: str, parameters: Collection[str]) -> str:
        pairs = [pair for name, own in self.query.items() if name in parameters for pair in own]
        return self.base + path + (f"?{'&'.join(pairs)}" if pairs else "")

    def _take(self, one: Parameter, update: Restoring | None) -> bool:
        """False if the tool does without it."""
        if one.place in ("path", "body", "formData") or one.name.lower() in self.tokens:
            return one.place != "query" or one.required  # An optional `token` may be a cursor, so say so.
        if one.place == "header":
            # An update sends that one by itself.
            return (update is not None and one.name.lower() == "if-match") or self._take_header(one)
        if update and one.place == "query" and one.name in update.shared and not one.required:
            return False  # It may pick another record or hide fields, so the old values would be wrong.
        if one.place == "query" and (one.schema.type != "object" or one.style == "deepObject"):
            self.query[one.name] = [self._pair(one.name, one.schema, one.required, one.separator)]
        elif one.place == "query" and one.schema.properties:
            self.query[one.name] = [
                self._pair(name, schema, one.required and name in one.schema.required, None)
                for name, schema in one.schema.properties.items()
            ]
        elif one.required:
            raise Unsupported(
                f"it needs the {one.place} parameter {one.name}, which the connector cannot send"
            )
        else:
            return False
        return True

    def _take_header(self, one: Parameter) -> bool:
        values = one.schema.get("enum") or []
        fixed = values[0] if len(values) == 1 else one.schema.get("default")
        if "idempotency" in one.name.lower() and self.operation.method != "GET":
            self.keys["key_header"] = one.name
            self.draft.notes.append(
                f"If the API drops a repeat of {one.name}, say for how long in honours_key."
            )
        elif one.name.lower() in _OWN_HEADERS:
            pass
        elif one.required and fixed is not None:
            self.keys.setdefault("headers", {})[one.name] = str(fixed)
        elif one.required:
            raise Unsupported(f"it needs the header {one.name}, and an argument cannot set a header")
        else:
            return False
        return True

    def _pair(self, name: str, schema: Schema, required: bool, separator: str | None) -> str:
        table = schema.argument(in_url=True) | {"separator": separator, "optional": not required}
        return f"{quote(name, safe='$:')}={{{self._add(name, table)}}}"

    def _add(self, name: str, table: JsonObject) -> str:
        """Returns the argument's name."""
        word = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")[:_NAME_CHARS]
        word = next(each for each in (word, f"{word}_", f"arg_{word}") if is_argument_name(each))
        self.args[word := _unused(word, self.args)] = table
        return word

    def _add_fields(self, body: Schema, record: Schema | None = None, *, all_optional: bool = False) -> None:
        is_form = self.keys.get("content_type", JSON).endswith("urlencoded")
        for name, schema in body.writable.items():
            if not (is_form and name.lower() in self.tokens):
                table = schema.argument() | {"optional": all_optional or name not in body.required}
                if record:
                    table = kept_whole(table, schema, record.properties.get(name, schema))
                table["sent_as"] = None if self._add(name, table) == name else name

    def _restoring(self) -> Restoring | None:
        if self.operation.method in ("PUT", "PATCH"):
            try:
                return restoring(self.operation, self.routes)
            except NoUndo as why:
                self.draft.notes.append(f"It has no undo: {why}.")
        return None

    def _write(self, path: str, update: Restoring | None) -> JsonObject:
        body, target = self.operation.body, path.strip("/") or "root"
        if body and body.content_type != JSON:
            self.keys["content_type"] = body.content_type
        return self._update(update, path, target) if update else self._create(body, path, target)

    def _update(self, found: Restoring, path: str, target: str) -> JsonObject:
        replaces, notes = self.operation.method == "PUT", self.draft.notes
        self._add_fields(found.body, found.record, all_optional=replaces)
        if found.paths:
            notes.append(
                "Check record.fields: from there an undo takes the old value of each of those fields."
            )
        if lost := [name for name in found.body.writable if name not in found.restores]:
            notes.append(f"A call that sets {', '.join(lost)} cannot be undone, and is tier 3.")
        attributes = [
            name
            for name, one in found.record.readable.items()
            if name.isidentifier() and (name in _STATES or one.type == "boolean" or one.get("enum"))
        ]
        record = {
            "url": self._url(path, found.shared),
            "select": found.select,
            "attributes": attributes,
            "fields": found.paths,
        }
        return {
            "do": "update",
            "tier": 2,
            "target": target.rpartition("/")[0] if found.is_part and "/" in target else target,
            "wrap": found.wrap,
            "replaces": replaces,
            "read_only": read_only(found.body, found.record) if replaces else None,
            "record": record,
            "restores": found.restores,
            "on_misfire": "Undo restores the old values.",
        }

    def _create(self, body: Body | None, path: str, target: str) -> JsonObject:
        operation, schema = self.operation, body.schema if body else None
        if schema and schema.writable:
            self._add_fields(schema)
        elif body and schema and not schema.properties and body.content_type.endswith("json"):
            self.keys["whole_body"] = self._add("body", schema.argument())
        undo: JsonObject = {}
        with suppress(Unsupported):  # A fault in another operation costs this one only its undo.
            undo = deleting(operation, schema, path, target, self.routes, self._url)
        if undo:
            self.draft.notes.append("Its undo deletes what it made, which takes the right to delete there.")
        # Each such call makes a record of its own, so none has to wait for another.
        is_new = operation.method == "POST" and not target.endswith("}")
        misfire = "Undo deletes what was made." if undo else "There is no undo. Put it right by hand."
        return {
            "do": "create",
            "tier": 3,
            "target": f"{target}/new" if is_new else target,
            **undo,
            "on_misfire": misfire,
        }


def _success(answer: Schema) -> JsonObject:
    """As in {"ok": true}, where an API refuses with status 200."""
    with suppress(Unsupported):
        known = answer.properties
        return {
            name: True
            for name in answer.required
            if name in known and known[name].get("enum") == [True] and known[name].type == "boolean"
        }
    return {}


def _unused(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}_{number}" for number in count(2))
    return next(each for each in chain([name], numbered) if each not in taken)
