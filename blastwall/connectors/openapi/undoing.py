"""What the other operations of an API say about taking a write back."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

from blastwall.connectors.openapi.description import Unsupported, words_of
from blastwall.connectors.openapi.operations import PATH_SLOT, Operation
from blastwall.connectors.openapi.schemas import Schema
from blastwall.domain.values import JsonObject

Routes = Mapping[tuple[str, str], Operation]
"""By method and the shape of the path."""
_NAMING = ("login", "username", "name", "key", "slug")
_VOLATILE = re.compile(
    r"updated|modified|changed|version|revision|etag|last|^closed_?(at|on)$", re.IGNORECASE
)
_PICKING_FIELDS = {"fields", "select", "$select"}
_DEEPEST = 4


class NoUndo(Exception):
    """Why a write is not an update that can be undone."""


@dataclass(frozen=True)
class Restoring:
    """How the matching GET shows the fields of an update."""

    body: Schema
    record: Schema
    wrap: str | None
    select: str | None
    paths: dict[str, str]
    restores: list[str]
    is_part: bool
    """Its path names a field of the record above it, as an issue's labels do."""
    shared: set[str]
    """The query parameters that the GET takes too."""


def restoring(write: Operation, routes: Routes) -> Restoring:
    read = _callable_after(write, routes.get(("GET", write.shape)))
    if read is None:
        raise NoUndo("no GET of the same path shows the old values")
    shared = _query(write) & _query(read)
    if shared & _query(write, only_required=True) & _PICKING_FIELDS:
        raise NoUndo("the call would choose which of the old values the GET shows")
    body = write.body.schema if write.body else Schema(write.api, None)
    if not body.writable:
        raise NoUndo("its body has no described fields")
    select: str | None
    record, wrap = read.answer, _envelope(body) if len(body.writable) == 1 else None
    if wrap and wrap in record.readable and not _has_id(record):
        body, select = body.writable[wrap], wrap
    else:
        wrap, select = None, _around(body, record, write.path)
    record, fields = record.readable[select] if select else record, body.writable
    paths = {name: _path_to(name, one, record, is_alone=len(fields) == 1) for name, one in fields.items()}
    needed = fields if write.method == "PUT" else [name for name in body.required if name in fields]
    if hidden := [name for name in needed if paths[name] is None]:
        raise NoUndo(f"the GET does not show {', '.join(hidden)} in the form that is sent")
    restores = [name for name, path in paths.items() if path and not _renames(write, name)]
    if not restores:
        raise NoUndo("the GET shows none of its fields in a form that could be sent back")
    elsewhere = {name: path for name, path in paths.items() if path and path != name}
    above, _, last = write.shape.rpartition("/")
    whole = routes.get(("GET", above))
    is_part = whole is not None and list(fields) == [last] and last in whole.answer.readable
    return Restoring(body, record, wrap, select, elsewhere, restores, is_part, shared)


def read_only(sent: Schema, shown: Schema) -> list[str] | None:
    """An object's described fields that must not be sent back. None if it takes no undescribed ones."""
    if False in (sent.get("additionalProperties"), sent.get("unevaluatedProperties")):
        return None
    return sorted((sent.properties | shown.properties).keys() - sent.writable.keys())


def kept_whole(table: JsonObject, sent: Schema, shown: Schema) -> JsonObject:
    """An argument whose objects go back with the fields that the description does not name."""
    if "items" in table:
        return table | {"items": kept_whole(table["items"], sent.items, shown.items)}
    if "fields" not in table:
        return table
    fields = {
        name: kept_whole(one, sent.properties[name], shown.properties.get(name, sent.properties[name]))
        for name, one in table["fields"].items()
    }
    return table | {"fields": fields, "read_only": read_only(sent, shown)}


def deleting(
    write: Operation,
    body: Schema | None,
    path: str,
    target: str,
    routes: Routes,
    url: Callable[[str, Collection[str]], str],
) -> JsonObject:
    """The keys with which a create is undone. Empty unless the new record can be read and deleted."""
    read, delete = (
        _callable_after(write, routes.get((method, f"{write.shape}/{{}}"))) for method in ("GET", "DELETE")
    )
    creates = "201" in write.statuses or "create" in words_of(f"{write.id} {write.summary}")
    if write.method != "POST" or not (read and delete and creates):
        return {}
    slot = PATH_SLOT.findall(delete.path)[-1]
    select, made = _holding(write.answer, slot)
    made_select, shown = _holding(read.answer, slot)
    if (key := _id_field(made, slot)) is None:
        return {}
    given = body.writable if body else {}
    # An embedded record, such as the author, changes by itself and looks different to each reader.
    # One beside a list, as `assignee` is beside `assignees`, changes with that list.
    volatile = [
        name
        for name, one in shown.readable.items()
        if (name not in given or f"{name}s" in shown.readable)
        and (_VOLATILE.search(name) or one.type == "object")
    ]
    path = f"{path.rstrip('/')}/{{_id}}{'/' if delete.path.endswith('/') else ''}"
    # Without a parameter such as the project, the same id may name somebody else's record.
    shared = _query(delete) | _query(read, only_required=True)
    return {
        "select": select,
        "id": key,
        "made": {
            "url": url(path, shared & _query(read)),
            "select": made_select,
            "target": f"{target}/{{_id}}",
            "volatile": volatile,
            "fields": _paths_of_updates(read.shape, routes),
        },
        "undo": {"method": "DELETE", "url": url(path, _query(delete))},
    }


def _paths_of_updates(shape: str, routes: Routes) -> dict[str, str]:
    """Where the updates of a record, and of its parts, find their fields in it."""
    paths: dict[str, str] = {}
    for (method, other), write in routes.items():
        if method in ("PUT", "PATCH") and shape in (other, other.rpartition("/")[0]):
            with suppress(NoUndo, Unsupported):
                found = restoring(write, routes)
                if other == shape:
                    paths |= found.paths
                elif found.is_part:
                    paths |= {
                        name: f"{name}.{path}" if path[0] == "*" else path
                        for name, path in found.paths.items()
                    }
    return paths


def _query(operation: Operation, *, only_required: bool = False) -> set[str]:
    given = (one for one in operation.parameters if one.required or not only_required)
    return {one.name for one in given if one.place == "query"}


def _callable_after(write: Operation, other: Operation | None) -> Operation | None:
    """Only if every call of the write gives all that it needs, apart from a header such as the token."""
    needs_more = other and _query(other, only_required=True) - _query(write, only_required=True)
    return None if needs_more else other


def _around(body: Schema, answer: Schema, path: str) -> str | None:
    """The answer's envelope. An embedded record, such as the owner, is none, whatever its fields' names."""
    key = None if _has_id(answer) else _envelope(answer)
    if key is None:
        return None
    is_about_it = key in ("data", "result") or len(answer.properties) == 1 or key.lower()[:-1] in path.lower()
    inner, outer = (len(body.writable.keys() & one.readable) for one in (answer.properties[key], answer))
    # Both may have a `status` or a `code`.
    return key if is_about_it and (inner > outer or not outer or (inner == outer and key == "data")) else None


def _envelope(schema: Schema) -> str | None:
    """The key beneath which the record lies, as in {"data": {...}}."""
    objects = [name for name, one in schema.properties.items() if one.type == "object" and one.properties]
    return "data" if "data" in objects else objects[0] if len(objects) == 1 else None


def _has_id(schema: Schema) -> bool:
    return "id" in schema.properties


def _holding(answer: Schema, slot: str) -> tuple[str | None, Schema]:
    select = None if _id_field(answer, slot) or _has_id(answer) else _envelope(answer)
    return select, answer.properties[select] if select else answer


def _id_field(record: Schema, slot: str) -> str | None:
    """An issue's `id` is not its number, so `id` is taken only for a slot that says so."""
    words = words_of(slot)
    names = [slot, "_".join(words), *words[-1:], *(["id"] if "id" in words else [])]
    names += ["number"] if words[-1:] == ["index"] else []
    known = record.readable
    return next((name for name in names if name in known and known[name].type in ("string", "integer")), None)


def _renames(write: Operation, field: str) -> bool:
    """Then the record's URL changes, and an undo would not find it."""
    last = PATH_SLOT.match(write.path.rstrip("/").rpartition("/")[2])
    if last is None:
        return False
    words = words_of(last[1])
    is_number = any(one.name == last[1] and one.schema.type == "integer" for one in write.parameters)
    goes_by_name = not is_number and not {"id", "uuid", "guid"} & set(words)
    return words_of(field) in (words, words[-1:]) or (
        goes_by_name and field in (*_NAMING, "new_name", "title")
    )


def _path_to(name: str, sent: Schema, record: Schema, *, is_alone: bool) -> str | None:
    """Where the record shows a field's value. None if it does not."""
    if sent.get("writeOnly"):
        return None
    if record.type == "array":
        steps = _steps(sent, record) if is_alone else None
        return None if steps is None else ".".join(steps or ["*"])
    if name in record.readable:
        steps = _steps(sent, record.readable[name])
        return None if steps is None or (steps and "." in name) else ".".join([name, *steps])
    referred = record.readable.get(holder := re.sub(r"(_id|Id)$", "", name))
    return f"{holder}.id" if referred and "id" in referred.readable and "." not in holder else None


def _steps(sent: Schema, shown: Schema) -> list[str] | None:
    """An API often takes a reference, such as a label's name, and shows the whole label."""
    if sent.type == shown.type == "array" and (key := _reference(sent.items, shown.items, sent)):
        return ["*", key]
    if _is_same_form(sent, shown, _DEEPEST):
        return []
    return [key] if (key := _reference(sent, shown, sent)) else None


def _reference(sent: Schema, shown: Schema, field: Schema) -> str | None:
    if shown.type != "object" or sent.type not in ("string", "integer", None):
        return None
    said = words_of(str(field.get("description") or ""))
    if sent.type is None and not {"id", "ids", "name", "names"} & set(said):
        return None  # It takes the object itself, of which an id would lose the rest.
    by_name = {"name", "names"} & set(said) or (sent.type == "string" and not {"id", "ids"} & set(said))
    keys = (*_NAMING, "id") if by_name else ("id",)
    return next(
        (key for key in keys if key in shown.readable and sent.type in (shown.readable[key].type, None)), None
    )


def _is_same_form(sent: Schema, shown: Schema, depth: int) -> bool:
    if sent.type != shown.type:
        return sent.type is None or {sent.type, shown.type} == {"integer", "number"}
    if not depth or sent.type not in ("array", "object", None):
        return True
    if sent.type == "array":
        return _is_same_form(sent.items, shown.items, depth - 1)

    def shows_each_field() -> bool:
        known, fields = shown.readable, sent.writable.items()
        return all(name in known and _is_same_form(one, known[name], depth - 1) for name, one in fields)

    return sent.api.once((sent.field_ids, shown.field_ids, depth), (sent, shown), shows_each_field)
