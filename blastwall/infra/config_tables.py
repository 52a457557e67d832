"""What all connectors do with their table of blastwall.toml: check it, and say where it is wrong."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from inspect import Parameter, Signature
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from blastwall.domain.validation import describe_errors, suggest
from blastwall.tools import Context
from blastwall.tools.options import ReadOptions, ToolOptions, WriteOptions
from blastwall_client.errors import ConfigError
from blastwall_client.places import CONFIG_FILE

CONTEXT = "ctx"
"""The first parameter of a read, which no argument may be called."""
_Model = TypeVar("_Model", bound=BaseModel)
_Choice = TypeVar("_Choice")


@dataclass(frozen=True)
class Place:
    """A key of the config, such as connectors.crm.tools."""

    path: str

    def __truediv__(self, key: str) -> "Place":
        return Place(f"{self.path}.{key}")

    def __str__(self) -> str:
        return f"{CONFIG_FILE}: {self.path}"

    def error(self, cause: str) -> ConfigError:
        return ConfigError(f"{self}: {cause}")

    def parse(self, model: type[_Model], table: object) -> _Model:
        try:
            return model.model_validate(table)
        except ValidationError as error:
            raise ConfigError(f"{CONFIG_FILE}: {describe_errors(error.errors(), self.path)}") from None

    def choose(self, name: object, choices: Mapping[str, _Choice]) -> _Choice:
        """The choice that this key names."""
        known = ", ".join(choices) or "(none)"
        if name is None:
            raise self.error(f"missing; one of: {known}")
        if not isinstance(name, str) or name not in choices:
            raise self.error(f"{name!r} is not one of: {known}{suggest(str(name), choices)}")
        return choices[name]

    def each_tool(
        self, tools: Mapping[str, dict[str, Any]], kinds: Mapping[str, type[_Model]]
    ) -> Iterator[tuple["Place", str, _Model]]:
        """Of a connector: each tool's place, its name, and its table as the settings that its `do` picks."""
        for name, tool in tools.items():
            here = self / "tools" / name
            yield here, name, here.parse((here / "do").choose(tool.get("do"), kinds), tool)

    @contextmanager
    def registering(self) -> Iterator[None]:
        """Point the toolkit's complaints at the config, since the user wrote no module."""
        try:
            yield
        except ConfigError as error:
            raise self.error(error.message.partition("): ")[2] or error.message) from None


def tool_options(settings: ToolOptions, description: str) -> dict[str, Any]:
    """The part of a tool's settings that the toolkit takes, with `description` unless they have one."""
    declared = WriteOptions if isinstance(settings, WriteOptions) else ReadOptions
    options = {name: getattr(settings, name) for name in declared.model_fields}
    return options | {"description": settings.description or description}


def declare_parameters(function: Any, annotations: dict[str, Any]) -> None:
    """Give a read these optional parameters, from which the toolkit makes its schema."""
    optional = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in annotations]
    function.__signature__ = Signature([Parameter(CONTEXT, Parameter.POSITIONAL_ONLY), *optional])
    function.__annotations__ = {CONTEXT: Context, **annotations}
