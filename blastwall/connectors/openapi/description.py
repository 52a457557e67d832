"""An OpenAPI description in JSON or YAML, and its references."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

import yaml

from blastwall.domain.values import Json, JsonObject, shorten
from blastwall.infra.text_files import read_text
from blastwall_client.errors import BlastwallError, InvalidInput

_Made = TypeVar("_Made")
_MOST_BYTES = 100_000_000
_MOST_HOPS = 50
# YAML 1.2, as OpenAPI asks. To PyYAML's 1.1, `on` and `no` are flags, and 12:30 is a number.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?[0-9]+\.[0-9]+",
    "merge": r"<<",
}


class Unsupported(Exception):
    """Why an operation cannot become a tool."""


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    yaml_implicit_resolvers: Any = {  # noqa: RUF012 (the base class's own attribute)
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{text})$")) for tag, text in _SCALARS.items()]
    }

    def construct_mapping(self, node: Any, deep: bool = False) -> JsonObject:
        """A status such as 200 is often written without quotes."""
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


class Description:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.root: JsonObject = _parse(path)
        self._files = {self.path: self.root}
        self._made: dict[object, tuple[object, Any]] = {}
        version = self.root.get("openapi", self.root.get("swagger")) if isinstance(self.root, dict) else None
        if version is None:
            raise InvalidInput(f"{path} is no OpenAPI description: it has neither `openapi` nor `swagger`")
        if not re.match(r"2(\.0)?$|3\.[01](\.|$)", str(version)):
            raise InvalidInput(
                f"{path} is of version {shorten(str(version), 20)}; 2, 3.0 and 3.1 can be read"
            )
        self.is_swagger = str(version).startswith("2")

    def once(self, key: object, source: object, make: Callable[[], _Made]) -> _Made:
        """For work on a schema that many share. `source` is kept, so that no id in `key` is reused."""
        if key not in self._made:
            self._made[key] = source, make()
        made: _Made = self._made[key][1]
        return made

    def follow(self, node: Json) -> JsonObject:
        """What a node stands for, such as a parameter. Keys beside a `$ref` win."""
        for _ in range(_MOST_HOPS):
            if not isinstance(node, dict):
                return {}
            if not isinstance(node.get("$ref"), str):
                return node
            target = self.target(node["$ref"])
            own = {key: value for key, value in node.items() if key != "$ref"}
            node = target | own if isinstance(target, dict) else own
        raise Unsupported("its references lead in a circle")

    def target(self, reference: str) -> Json:
        file, _, pointer = reference.partition("#")
        node: Json = self._file(file) if file else self.root
        try:
            if pointer and not pointer.startswith("/"):
                raise LookupError
            for part in unquote(pointer).split("/")[1:]:
                node = node[
                    int(part) if isinstance(node, list) else part.replace("~1", "/").replace("~0", "~")
                ]
        except (LookupError, TypeError, ValueError):
            raise Unsupported(f"the reference {shorten(reference, 200)} leads nowhere") from None
        return node

    def _file(self, name: str) -> Json:
        path = (self.path.parent / unquote(name)).resolve()
        # A description comes from outside, so it makes Blastwall fetch nothing and read no other folder.
        if "://" in name or not path.is_relative_to(self.path.parent):
            raise Unsupported(f"it refers to {shorten(name, 200)}, which is not in the description's folder")
        if path not in self._files:
            try:
                self._files[path] = _parse(path)
            except BlastwallError as error:
                raise Unsupported(error.message) from None
            _anchor_references(self._files[path], path)
        return self._files[path]


def _parse(path: Path) -> Json:
    text = read_text(path, _MOST_BYTES)
    is_json = path.suffix.lower() == ".json" or (
        path.suffix.lower() not in (".yaml", ".yml") and text[:1] == "{"
    )
    try:
        return json.loads(text) if is_json else yaml.load(text, _Loader)  # noqa: S506 (it is a safe loader)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        cause = shorten(" ".join(str(error).replace('in "<unicode string>", ', "at ").split()), 300)
        raise InvalidInput(f"{path} is not valid {'JSON' if is_json else 'YAML'}: {cause}") from None


def _anchor_references(document: Json, path: Path) -> None:
    """A reference is relative to the file that holds it."""
    nodes, seen = [document], set()
    while nodes:
        node = nodes.pop()
        if not isinstance(node, dict | list) or id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, dict) and isinstance(node.get("$ref"), str) and "://" not in node["$ref"]:
            file, _, pointer = node["$ref"].partition("#")
            node["$ref"] = f"{path.parent / file if file else path}#{pointer}"
        nodes += node.values() if isinstance(node, dict) else node


def prose(text: Json, most: int) -> str:
    """A description's words on one line, fit for a comment, a terminal and a model."""
    words = "".join(c if c.isprintable() else " " for c in text[: most * 4]) if isinstance(text, str) else ""
    return shorten(" ".join(words.split()), most)


def words_of(name: str) -> list[str]:
    """Of `issueIdOrKey` or `issue-id`, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z0-9]+|[A-Z]", name)]
