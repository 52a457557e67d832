"""What FastAPI leaves out of the OpenAPI document: the docstrings of fields, and where an agent may call."""

from collections.abc import Iterator
from typing import Any, get_args, get_type_hints

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel

from blastwall.api.routing import PersonOrAgent
from blastwall.infra.field_docs import field_docs

AGENT_TOKEN = "x-agent-token"  # noqa: S105 (a key's name)
"""True of each operation that an agent's token opens."""


class DescribedApp(FastAPI):
    def openapi(self) -> dict[str, Any]:
        described, document = self.openapi_schema, super().openapi()
        if document is described:
            return document
        models: set[type[BaseModel]] = set()
        for route in iter_route_contexts(self.routes):
            for method in route.methods or ():
                if operation := document["paths"].get(route.path, {}).get(method.lower()):
                    hints = get_type_hints(route.endpoint, include_extras=True)
                    _describe_operation(operation, hints)
                    _collect(list(hints.values()), models)
        # Two models can have one name, so their fields tell them apart.
        by_shape = {(model.__name__, frozenset(model.model_fields)): model for model in models}
        for schema in document["components"]["schemas"].values():
            fields = schema.get("properties", {})
            if model := by_shape.get((schema.get("title"), frozenset(fields))):
                _describe(fields, model)
        return document


def _describe_operation(operation: dict[str, Any], hints: dict[str, Any]) -> None:
    if hints.get("caller") == PersonOrAgent:
        operation[AGENT_TOKEN] = True
    query = {each["name"]: each for each in operation.get("parameters", ()) if each["in"] == "query"}
    for name in hints.keys() - {"return"}:
        for model in _models_in(hints[name]):
            _describe(query, model)


def _describe(fields: dict[str, Any], model: type[BaseModel]) -> None:
    for name, text in field_docs(model).items():
        if name in fields:
            fields[name].setdefault("description", text)


def _collect(hints: list[Any], found: set[type[BaseModel]]) -> None:
    """Add the models that the hints name, with those in their fields."""
    for model in {model for hint in hints for model in _models_in(hint)} - found:
        found.add(model)
        _collect([field.annotation for field in model.model_fields.values()], found)


def _models_in(hint: Any) -> Iterator[type[BaseModel]]:
    if inner := get_args(hint):
        for each in inner:
            yield from _models_in(each)
    elif isinstance(hint, type) and issubclass(hint, BaseModel):
        yield hint
