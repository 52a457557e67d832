"""The toolkit, whose decorators register tools and refuse incomplete ones."""

import inspect
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model

from blastwall.domain.decimals import MarkingDecimals
from blastwall.domain.phrasings import Phrasing
from blastwall.domain.planning import ToolCard
from blastwall.domain.validation import describe_errors
from blastwall.tools.definitions import ReadTool, WriteTool
from blastwall.tools.options import ReadOptions, ToolOptions, WriteOptions
from blastwall.tools.write import Write
from blastwall_client.errors import ConfigError

_Function = TypeVar("_Function", bound=Callable[..., Any])
_WriteClass = TypeVar("_WriteClass", bound=type[Write])

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")  # What model servers accept.
_METHOD_ARGUMENTS = {
    "preview": ("self", "ctx"),
    "apply": ("self", "ctx"),
    "undo": ("self", "ctx", "receipt"),
    "current": ("self", "ctx", "receipt"),
    "find": ("self", "ctx"),
    "find_undo": ("self", "ctx", "receipt"),
}


class Toolkit:
    """A set of tools. Name it in `toolkits` in blastwall.toml."""

    def __init__(self, *, system: str | None = None) -> None:
        """Toolkits that write to the same records name one `system`. Otherwise each is its own."""
        self.system = system
        self.never_blocks = False
        """Set for a connector, whose async code is ours and may share the worker's event loop."""
        self.reads: dict[str, ReadTool] = {}
        self.writes: dict[str, WriteTool] = {}

    @overload
    def read(self, function: _Function, /) -> _Function: ...
    @overload
    def read(self, /, *, name: str | None = None, **options: Any) -> Callable[[_Function], _Function]: ...
    def read(self, function: Any = None, /, *, name: str | None = None, **options: Any) -> Any:
        """Register `function(ctx, ...)` as a read. The options are the fields of `ReadOptions`."""

        def register(function: _Function) -> _Function:
            tool = name or function.__name__
            with _defining(tool, function):
                declared = ReadOptions(**options)
                arguments = _arguments_of(function, tool)
                card = self._card(tool, function.__doc__, arguments, declared)
            self.reads[tool] = ReadTool(card, declared, function, arguments)
            return function

        return register if function is None else register(function)

    def write(
        self,
        bare: None = None,
        /,
        *,
        name: str | None = None,
        attributes: Collection[str] | None = None,
        **options: Any,
    ) -> Callable[[_WriteClass], _WriteClass]:
        """Register a subclass of `Write`. The options are the fields of `WriteOptions`.

        `attributes` names those of its preview, so that `policy check` can find a misspelt one.
        """

        def register(model: _WriteClass) -> _WriteClass:
            tool = name or _snake_case(model.__name__)
            with _defining(tool, model):
                declared = WriteOptions(**options)
                _check_methods(model, declared)
                card = self._card(tool, model.__doc__, model, declared)
                if declared.amount and declared.amount not in card.schema.get("properties", {}):
                    raise ValueError(f"amount names {declared.amount!r}, which is not a field")
                names = None if attributes is None else _names_of(attributes)
            self.writes[tool] = WriteTool(card, declared, model, names)
            return model

        if bare is not None:  # Used with no parentheses: fail for the missing declaration.
            register(bare)
        return register

    def _card(self, name: str, doc: str | None, model: type[BaseModel], options: ToolOptions) -> ToolCard:
        if not TOOL_NAME.fullmatch(name):
            raise ValueError("a tool's name has 1 to 64 letters, digits, '_' or '-'")
        if name in self.reads or name in self.writes:
            raise ValueError("the toolkit already has a tool of this name")
        schema = model.model_json_schema(schema_generator=MarkingDecimals)
        _check_phrasings(options, schema)
        return ToolCard(
            name=name,
            description=options.description or inspect.cleandoc(doc or "") or name.replace("_", " "),
            schema={key: value for key, value in schema.items() if key not in ("title", "description")},
            writes=isinstance(options, WriteOptions),
            phrasings=options.phrasings,
            links=options.links,
        )


@contextmanager
def _defining(name: str, code: Any) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise ConfigError(f"tool {name} ({code.__module__}): {describe_errors(error.errors())}") from None
    except (ValueError, NameError, PydanticUserError) as error:
        raise ConfigError(f"tool {name} ({code.__module__}): {str(error).splitlines()[0]}") from None


def _names_of(attributes: object) -> tuple[str, ...]:
    if isinstance(attributes, str) or not (
        isinstance(attributes, Collection) and all(isinstance(name, str) for name in attributes)
    ):
        raise ValueError('attributes is a list of names, such as ["owner"]')
    return tuple(dict.fromkeys(attributes))


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def _arguments_of(function: Callable[..., Any], name: str) -> type[BaseModel]:
    if inspect.isclass(function):
        raise ValueError("a read is a function; register a class with `write`")
    parameters = list(inspect.signature(function).parameters.values())
    hints = get_type_hints(function, include_extras=True)
    if not parameters or getattr(hints.get(parameters[0].name), "__module__", "") == "builtins":
        raise ValueError("the first parameter of a read is `ctx: Context`")
    fields: dict[str, Any] = {}
    for index, parameter in enumerate(parameters[1:]):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise ValueError(f"parameter {parameter} cannot be passed by name")
        default = ... if parameter.default is parameter.empty else parameter.default
        # Aliased, so that a parameter may be called `json` or `schema` without shadowing pydantic's own.
        aliased = Annotated[hints.get(parameter.name, Any), Field(alias=parameter.name)]  # type: ignore[valid-type]
        fields[f"field_{index}"] = (aliased, default)
    return create_model(name, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **fields)


def _check_methods(model: type[Write], options: WriteOptions) -> None:
    if not (inspect.isclass(model) and issubclass(model, Write)):
        raise ValueError("a write is a subclass of blastwall.Write")
    required = ["preview", "apply", "undo"] if options.tier == 2 else ["preview", "apply"]
    for name, arguments in _METHOD_ARGUMENTS.items():
        method = getattr(model, name, None)
        if method is None and name not in required:
            continue
        try:
            inspect.signature(method).bind(*arguments)  # type: ignore[arg-type]
        except TypeError:
            raise ValueError(
                f"a tier-{options.tier} write must define {name}({', '.join(arguments)})"
            ) from None
    if options.mergeable and not (hasattr(model, "undo") and hasattr(model, "current")):
        raise ValueError("a mergeable write must define undo and current")


def _check_phrasings(options: ToolOptions, schema: dict[str, Any]) -> None:
    fields = schema.get("properties", {})
    for slot, link in options.links.items():
        if link.into not in fields:
            raise ValueError(f"link {slot!r} fills {link.into!r}, which is not a field")
    for text in options.phrasings:
        slots = Phrasing.parse(text).slots
        filled = {options.links[slot].into if slot in options.links else slot for slot in slots}
        if unknown := sorted(filled - set(fields)):
            raise ValueError(f"phrasing {text!r} has the slot {unknown[0]!r}, which is no field and no link")
        if missing := sorted(set(schema.get("required", ())) - filled):
            raise ValueError(f"phrasing {text!r} leaves the required field {missing[0]!r} empty")
