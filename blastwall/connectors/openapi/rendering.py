"""Drafts as text for blastwall.toml and the policy, laid out for a person to review."""

import re
from collections.abc import Iterable, Iterator

import tomli_w

from blastwall.connectors.openapi.description import prose
from blastwall.connectors.openapi.drafts import Draft
from blastwall.domain.values import Json, JsonObject

_ONE_A_LINE = ("args", "record", "made")


def table_text(header: str, table: JsonObject, comments: Iterable[str] = ()) -> str:
    """Keys that are empty or false are left out."""
    lines = [*(f"# {prose(comment, 1_000)}" for comment in comments), f"[{header}]"]
    for key, value in _stated(table).items():
        if key not in _ONE_A_LINE:
            lines.append(f"{key} = {_value(value)}")
            continue
        parts = {name: _shortest(one) for name, one in value.items()} if key == "args" else _stated(value)
        lines += [f"{key}.{name} = {_value(part)}" for name, part in parts.items()]
    return "\n".join(lines)


def tool_text(connector: str, draft: Draft) -> str:
    return table_text(
        f"connectors.{connector}.tools.{draft.name}", draft.table, [draft.operation.label, *draft.notes]
    )


def policy_lines(draft: Draft, role: str, approver: str, *, is_closed: bool) -> Iterator[str]:
    tool = draft.name
    if draft.is_read:
        if is_closed:
            yield f"p, *, read, {tool}, *, true, deny, Closed until an admin says who may use it"
        return
    yield f"p, {role}, use, {tool}, *, true, allow"
    if draft.table["tier"] == 2:
        yield f"# p, {role}, unasked, {tool}, *, true, allow"
    yield f"p, {approver}, approve, {tool}, *, requester != user, allow"
    if draft.has_undo:
        yield f"p, {approver}, undo, {tool}, *, true, allow"


def _stated(table: JsonObject) -> JsonObject:
    return {key: value for key, value in table.items() if value or (key, value) == ("read_only", [])}


def _shortest(argument: JsonObject) -> Json:
    table = _stated(argument)
    if "items" in table:
        table["items"] = _shortest(table["items"])
    if "fields" in table:
        table["fields"] = {name: _shortest(one) for name, one in table["fields"].items()}
    # What is long goes last, so that the rest can be read at a glance.
    ordered = sorted(table, key=lambda key: (key in ("items", "fields"), key == "description"))
    return table["type"] if table.keys() == {"type"} else {key: table[key] for key in ordered}


def _value(value: Json) -> str:
    """On one line, which tomli-w does not do for tables and lists."""
    if isinstance(value, dict):
        pairs = (
            f"{k if re.fullmatch(r'[A-Za-z0-9_-]+', k) else _value(k)} = {_value(v)}"
            for k, v in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").removesuffix("\n")
