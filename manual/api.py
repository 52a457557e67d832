"""Every route with its parameters, body and answer, and every object in those, from the OpenAPI document."""

import json
import re
from typing import Any

from blastwall.api.description import AGENT_TOKEN
from blastwall.api.server import routed_app
from manual.markdown import blocks, bounded, described, link, listed, paragraph, plain, table

_Schema = dict[str, Any]

_GROUPS = {
    "Runs": ("runs", "tasks", "threads", "memory"),
    "Writes and decisions": ("approvals", "actions", "undo", "history", "attention", "notifications"),
    "Controls": ("tools", "halt", "resume", "policy", "approvers", "connections"),
    "Documents": ("ingest", "files", "uploads", "search", "passages", "collections", "index"),
    "Audit and evaluation": ("audit", "rehearsals", "stats"),
}
"""By the word after /v1/."""
_OTHERS = "Other routes"
_SCALARS = {"string": "text", "boolean": "flag", "integer": "integer", "number": "number", "null": "null"}
_FORMATS = {"date-time": "time", "date": "date"}


def parts() -> dict[str, str]:
    document = routed_app().openapi()
    reference = _Reference(document["components"]["schemas"])
    groups: dict[str, list[str]] = {group: [] for group in (*_GROUPS, _OTHERS)}
    for_agents = []
    for path, methods in document["paths"].items():
        word = path.removeprefix("/v1/").partition("/")[0]
        group = next((group for group, words in _GROUPS.items() if word in words), _OTHERS)
        for method, operation in methods.items():
            name = f"{method.upper()} {path}"
            groups[group].append(reference.route(name, operation))
            if operation.get(AGENT_TOKEN):
                for_agents.append(f"- {link(f'`{name}`', name)}")
    index = listed(link(group.lower(), group) for group in groups)
    return {
        "for agents": "\n".join(for_agents),
        "routes": blocks(
            paragraph(f"The groups are {index}."),
            *(blocks(f"### {group}", *routes) for group, routes in groups.items()),
        ),
        "views": reference.views(),
    }


class _Reference:
    """Notes each object that it links to, so that just those are listed as views."""

    def __init__(self, schemas: dict[str, _Schema]) -> None:
        self._schemas = schemas
        self._linked: dict[str, _Schema] = {}

    def route(self, name: str, operation: _Schema) -> str:
        rows = [
            self._input(name, each["name"], each["in"], each["schema"] | each, each["required"])
            for each in operation.get("parameters", ())
            if each["in"] != "path"
        ]
        sent = operation.get("requestBody", {}).get("content", {})
        if "application/json" in sent:
            body = self._resolve(sent["application/json"]["schema"])
            rows += [
                self._input(name, key, "body", field, key in body.get("required", ()))
                for key, field in body["properties"].items()
            ]
        return blocks(
            f"#### `{name}`",
            paragraph(
                described(operation.get("description"), f"the route {name}"),
                "The body is the file's bytes." if "application/octet-stream" in sent else "",
                self._answer(operation["responses"]["200"].get("content", {})),
                "An agent's token opens it." if operation.get(AGENT_TOKEN) else "",
                "" if operation.get("security") else "It needs no token.",
            ),
            table(("Name", "In", "Type", "Default", "Meaning"), rows),
        )

    def views(self) -> str:
        sections: dict[str, str] = {}
        while waiting := sorted(self._linked.keys() - sections.keys()):
            sections |= {title: self._view(title, self._linked[title]) for title in waiting}
        return blocks(*(sections[title] for title in sorted(sections)))

    def _input(self, route: str, name: str, place: str, field: _Schema, required: bool) -> tuple[str, ...]:
        default = _value(field["default"]) if isinstance(field.get("default"), str | int | float) else ""
        kind = self._type(field).removesuffix(" or null")
        meaning = described(field.get("description"), f"{name} of the route {route}")
        return f"`{name}`", place, kind, "required" if required else default, meaning

    def _answer(self, content: _Schema) -> str:
        if "application/json" in content:
            kind = self._type(content["application/json"]["schema"])
            return f"It returns {kind}." if kind.startswith("[") else f"It returns a {kind}."
        return "" if content else "It returns a file."

    def _view(self, title: str, schema: _Schema) -> str:
        fields: dict[str, _Schema] = schema.get("properties", {})
        rows = [(f"`{key}`", self._type(field), _meaning(field)) for key, field in fields.items()]
        bare = [f"{key} ({kind})" for key, kind, meaning in rows if not meaning]
        return blocks(
            f"### {title} view",
            paragraph(
                _meaning(schema),
                f"It is {listed(map(_value, schema['enum']), 'or')}." if "enum" in schema else "",
                f"It has {listed(bare)}{', and these:' if len(bare) < len(rows) else '.'}" if bare else "",
            ),
            table(("Field", "Type", "Meaning"), [row for row in rows if row[2]]),
        )

    def _resolve(self, schema: _Schema) -> _Schema:
        return self._schemas[schema["$ref"].rpartition("/")[2]]

    def _type(self, schema: _Schema) -> str:
        if "$ref" in schema:
            return self._named(self._resolve(schema))
        if "anyOf" in schema:
            kinds = {self._type(each) for each in schema["anyOf"]}
            return " or ".join(sorted(kinds, key=lambda kind: (kind == "null", kind)))
        if "enum" in schema or "const" in schema:
            return listed(map(_value, schema.get("enum") or [schema["const"]]), "or")
        match schema.get("type"):
            case None:
                return "any"
            case "array":
                return f"list of {self._type(schema.get('items', {}))}"
            case "object":
                values = schema.get("additionalProperties")
                kind = self._type(values) if isinstance(values, dict) else "any"
                return "object" if kind == "any" else f"map of {kind}"
            case kind:
                name = _FORMATS.get(schema.get("format", ""), _SCALARS[kind])
                return bounded(name, schema.get("minimum"), schema.get("maximum"))

    def _named(self, schema: _Schema) -> str:
        title = schema.get("title", "")
        if title.startswith("Page["):
            return f"page of {self._type(schema['properties']['items']['items'])}"
        if not schema.keys() & {"properties", "enum"}:
            return self._type(schema)
        if (
            self._linked.setdefault(title, schema).get("properties", {}).keys()
            != schema.get("properties", {}).keys()
        ):
            raise ValueError(f"two of the API's models are called {title}; rename one")
        return link(title, f"{title} view")


def _meaning(schema: _Schema) -> str:
    """The docstrings of the views say None for what JSON calls null."""
    text = re.sub(r"(^|\. )None\b", r"\1Null", plain(schema.get("description", "")))
    return re.sub(r"\bNone\b", "null", text)


def _value(value: object) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"
