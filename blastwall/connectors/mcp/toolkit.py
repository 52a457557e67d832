"""The toolkit of one server. It is built from the accepted definitions, so start-up needs no server."""

import keyword
from dataclasses import dataclass, replace
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

from blastwall.connectors.mcp import accepted
from blastwall.connectors.mcp.accepted import Definition
from blastwall.connectors.mcp.arguments import Arguments
from blastwall.connectors.mcp.server import Server
from blastwall.connectors.mcp.settings import Config, ReadSettings, WriteSettings
from blastwall.connectors.mcp.templates import droppable_slots, fill, slots
from blastwall.connectors.mcp.writes import MappedWrite, scope_of, write_class
from blastwall.domain.validation import suggest
from blastwall.domain.values import Json, JsonObject
from blastwall.infra.config_tables import Place, tool_options
from blastwall.tools import Context, Refused, Toolkit
from blastwall.tools.definitions import ReadTool
from blastwall_client.errors import InvalidInput

_WHO = ("user", "directory", "run", "key")


@dataclass(frozen=True)
class _SchemaRead(ReadTool):
    """Its arguments are checked by the server's schema, which a Python signature cannot express."""

    checked: Arguments

    def fields(self, args: JsonObject) -> JsonObject:
        return self.parse(args)

    def parse(self, args: JsonObject) -> dict[str, Any]:
        try:
            return self.checked.check(args)
        except Exception as error:  # noqa: BLE001 (a stranger's schema can fail in any way)
            raise InvalidInput(f"bad arguments for {self.card.name}: {error}", code="bad_arguments") from None


def build(place: Place, table: dict[str, Any], folder: Path) -> Toolkit:
    config = Config.parse(place, table)
    definitions = accepted.read(folder).get(config.name, {})
    if missing := [tool for tool in config.needed if tool not in definitions]:
        raise place.error(
            f"the server's tool {missing[0]} is not accepted yet: blastwall mcp accept {config.name}"
        )
    server, toolkit = Server(config, definitions, folder), Toolkit()
    for name, settings in config.tools.items():
        here, needed = place / "tools" / name, config.needed_by(name)
        own = definitions[needed[0]]
        arguments = _arguments(here, own, settings.fixed)
        _check_call(here / "fixed", settings.fixed, arguments, whole=False)
        _check_slots(here / "fixed", settings.fixed, _WHO, arguments)
        options = tool_options(settings, own.description.strip() or name)
        if isinstance(settings, WriteSettings):
            _check_mapping(here, settings, arguments, definitions)
            with here.registering():
                toolkit.write(name=name, attributes=[*settings.attributes], **options)(
                    write_class(MappedWrite(server, settings, needed), arguments)
                )
        else:
            with here.registering():
                toolkit.read(name=name, **options)(_read(server, needed[0], settings, arguments))
            plain = toolkit.reads[name]
            card = replace(plain.card, schema=arguments.schema)
            toolkit.reads[name] = _SchemaRead(card, plain.options, plain.function, plain.arguments, arguments)
    return toolkit


def _read(server: Server, tool: str, settings: ReadSettings, arguments: Arguments) -> Any:
    async def read(ctx: Context, /, **args: Any) -> Json:
        sent = args | fill(settings.fixed, scope_of(ctx, args))
        async with server.session(ctx, [tool]) as session:
            reply = await session.call(tool, sent, writes=False)
        if reply.is_error:
            raise Refused(f"{tool} answered: {reply.text}")
        return reply.value(settings)

    # The toolkit holds phrasings and links against these.
    required, declared = arguments.schema["required"], read
    parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=Parameter.empty if name in required else None)
        for name in arguments.fields
        if name.isidentifier() and not keyword.iskeyword(name) and name != "ctx"
    ]
    declared.__signature__ = Signature([Parameter("ctx", Parameter.POSITIONAL_ONLY), *parameters])  # type: ignore[attr-defined]
    return read


def _check_mapping(
    place: Place, settings: WriteSettings, arguments: Arguments, definitions: dict[str, Definition]
) -> None:
    # A preview must be the same each time that it is made, and an undo may be another person's.
    previewed = ("args", "user", "directory", *(["record"] if settings.record else []))
    for key in ("target", "attributes", "before", "after"):
        _check_slots(place / key, getattr(settings, key), previewed, arguments)
    _check_slots(place / "receipt", settings.receipt, ("args", "result"), arguments)
    for key, call in settings.calls.items():
        later = ("before", "after", "result") if key in ("undo", "current") else ()
        _check_slots(place / key / "args", call.args, ("args", *_WHO, *later), arguments)
        called = _arguments(place / key, definitions[call.tool], {})
        _check_call(place / key / "args", call.args, called, whole=True)
        for slot in slots(call.args):
            root, field, *_ = [*slot.split("."), None]
            if root in ("before", "after") and field and field not in getattr(settings, root):
                raise (place / key / "args").error(f"{{{slot}}}: {root} has no {field!r}")
        if key == "undo" and settings.mergeable:
            _check_mergeable(place / "mergeable", settings, call.args, called)


def _check_slots(place: Place, template: Json, roots: tuple[str, ...], arguments: Arguments) -> None:
    for slot in slots(template):
        root, field, *_ = [*slot.split("."), None]
        if root not in roots:
            raise place.error(f"{{{slot}}} has no value here; these have: {', '.join(roots)}")
        if root == "args" and field and field not in arguments.fields and not arguments.is_open:
            raise place.error(
                f"{{{slot}}}: the tool has no argument {field!r}{suggest(field, arguments.fields)}"
            )


def _check_call(place: Place, args: JsonObject, tool: Arguments, *, whole: bool) -> None:
    if not tool.is_open and (unknown := [name for name in args if name not in tool.names]):
        raise place.error(
            f"the server's tool has no argument {unknown[0]!r}{suggest(unknown[0], tool.names)}"
        )
    if whole and (missing := [name for name in tool.required if name not in args]):
        raise place.error(f"the server's tool needs the argument {missing[0]!r}")


def _check_mergeable(place: Place, settings: WriteSettings, undo: JsonObject, tool: Arguments) -> None:
    """A field that is to be kept is left out of `before`, and must thereby drop out of the undo's call."""
    if not settings.before or settings.current:
        raise place.error("it needs before, and no current, so that each field can be compared")
    everything, optional = list(slots(undo)), list(droppable_slots(undo))
    for name in settings.before:
        slot = f"before.{name}"
        if slot not in optional and "before" not in optional:
            raise place.error(f'undo.args must have "{{{slot}}}" as the whole value of a key')
        if len(settings.before) > 1 and any(undo.get(key) == f"{{{slot}}}" for key in tool.required):
            raise place.error(f"the server's tool needs {name} in every call, so an undo cannot leave it out")
    for slot in everything:
        if slot.partition(".")[0] in ("before", "after") and (
            slot.startswith("after") or everything.count(slot) > optional.count(slot)
        ):
            raise place.error(f"undo.args uses {{{slot}}} in a way that cannot be left out")


def _arguments(place: Place, tool: Definition, fixed: JsonObject) -> Arguments:
    try:
        return Arguments(tool.arguments, fixed)
    except ValueError as error:
        raise place.error(str(error)) from None
