"""A description's operations, alike for all versions."""

import re
from dataclasses import dataclass
from functools import cached_property

from blastwall.connectors.http.settings import FORM, JSON
from blastwall.connectors.openapi.description import Description, Unsupported, prose
from blastwall.connectors.openapi.schemas import Schema
from blastwall.domain.values import Json, JsonObject
from blastwall_client.errors import InvalidInput

PATH_SLOT = re.compile(r"\{([^{}]+)\}")
_METHODS = ("get", "post", "put", "patch", "delete", "head", "options", "trace")
_SEPARATORS = {"csv": ",", "ssv": " ", "tsv": "\t", "pipes": "|", "spaceDelimited": " ", "pipeDelimited": "|"}


@dataclass(frozen=True)
class Parameter:
    name: str
    place: str
    required: bool
    schema: Schema
    style: str | None
    separator: str | None
    """Between a list's items. None if the parameter is repeated."""


@dataclass(frozen=True)
class Body:
    content_type: str
    schema: Schema


@dataclass(frozen=True, eq=False)
class Operation:
    api: Description
    method: str
    path: str
    node: JsonObject
    path_item: JsonObject

    @property
    def label(self) -> str:
        return prose(f"{self.method} {self.path}", 500)

    @property
    def id(self) -> str:
        return prose(self.node.get("operationId"), 200)

    @property
    def summary(self) -> str:
        return prose(self.node.get("summary") or self.node.get("description"), 200)

    @property
    def tags(self) -> list[str]:
        tags = self.node.get("tags")
        return [prose(tag, 100) for tag in tags] if isinstance(tags, list) else []

    @property
    def security(self) -> Json:
        """None if the description says nothing of it."""
        return self.node.get("security", self.api.root.get("security"))

    @property
    def signs_in(self) -> bool:
        """An empty requirement stands for nobody."""
        return isinstance(self.security, list) and any(self.security)

    @property
    def shape(self) -> str:
        """The path without the names of its slots."""
        return PATH_SLOT.sub("{}", self.path).rstrip("/")

    @cached_property
    def parameters(self) -> list[Parameter]:
        nodes = map(
            self.api.follow, [*(self.path_item.get("parameters") or ()), *(self.node.get("parameters") or ())]
        )
        return list({(node["in"], node["name"]): self._parameter(node) for node in nodes}.values())

    @property
    def body(self) -> Body | None:
        if not self.api.is_swagger:
            content = self.api.follow(self.node.get("requestBody")).get("content") or {}
            return self._body({kind: (each or {}).get("schema") for kind, each in content.items()})
        kinds = self.node.get("consumes") or self.api.root.get("consumes") or []
        if whole := next((one for one in self.parameters if one.place == "body"), None):
            return self._body(dict.fromkeys(kinds or [JSON], whole.schema.node))
        if not (fields := [one for one in self.parameters if one.place == "formData"]):
            return None
        if "multipart/form-data" in kinds and FORM not in kinds:
            return self._body({"multipart/form-data": None})
        properties = {
            one.name: {"type": "string", "description": f"Values, with {one.separator!r} between them."}
            if one.separator
            else one.schema.node
            for one in fields
        }
        required = [one.name for one in fields if one.required]
        return Body(FORM, Schema(self.api, {"properties": properties, "required": required}))

    @property
    def statuses(self) -> list[str]:
        """Those of success, in order."""
        return sorted(status for status in self.node.get("responses") or {} if status.startswith("2"))

    @property
    def answer_types(self) -> list[str]:
        if self.api.is_swagger:
            return list(self.node.get("produces") or self.api.root.get("produces") or [])
        return list(self._response.get("content") or {})

    @cached_property
    def answer(self) -> Schema:
        """Of its JSON. One that is described badly counts as not described, since a call does not need it."""
        try:
            content = (self._response.get("content") or {}).items()
            described = [each or {} for kind, each in content if "json" in kind or "*" in kind]
            schema = Schema(self.api, next(iter(described), self._response).get("schema"))
            _ = schema.type
        except Unsupported:
            return Schema(self.api, None)
        return schema

    @property
    def _response(self) -> JsonObject:
        return self.api.follow(self.node["responses"][self.statuses[0]]) if self.statuses else {}

    def _parameter(self, node: JsonObject) -> Parameter:
        described = node if self.api.is_swagger and node["in"] != "body" else node.get("schema")
        if node["in"] != "body" and node.get("description"):
            described = {"allOf": [described], "description": node["description"]}
        schema, style = Schema(self.api, described), node.get("style")
        if self.api.is_swagger:
            separator = _SEPARATORS.get(node.get("collectionFormat", "csv"))
        else:
            separator = (
                None if node.get("explode", style in (None, "form")) else _SEPARATORS.get(style or "", ",")
            )
        is_list = node["in"] in ("query", "formData") and schema.type == "array"
        required = node["in"] == "path" or node.get("required") is True
        return Parameter(
            str(node["name"]), node["in"], required, schema, style, separator if is_list else None
        )

    def _body(self, schemas: JsonObject) -> Body | None:
        by_type = {kind.partition(";")[0].strip().lower(): schema for kind, schema in schemas.items()}
        special = [kind for kind in by_type if re.fullmatch(r"application/[\w.-]+\+json", kind)]
        special.sort(key=lambda kind: "json-patch" in kind)  # A list of edits is the hardest to review.
        for kind in (JSON, *special, "application/*+json", "text/json", FORM, "application/*", "*/*"):
            if kind in by_type:
                return Body(kind if kind in (*special, FORM) else JSON, Schema(self.api, by_type[kind]))
        if by_type:
            raise Unsupported(f"its body is {prose(' or '.join(by_type), 100)}, and not JSON or a form")
        return None


def operations_of(api: Description) -> list[Operation]:
    found, paths = [], api.root.get("paths")
    for path, node in paths.items() if isinstance(paths, dict) else ():
        try:
            item = api.follow(node) if not path.startswith("x-") else {}
        except Unsupported as why:
            raise InvalidInput(
                f"{api.path.name}: the path {prose(path, 200)} cannot be read: {why}"
            ) from None
        found += [
            Operation(api, method.upper(), path, operation, item)
            for method, operation in item.items()
            if method in _METHODS and isinstance(operation, dict)
        ]
    if not found:
        raise InvalidInput(f"{api.path.name} describes no operation under `paths`")
    return found
