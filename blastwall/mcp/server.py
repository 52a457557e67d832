"""The MCP server for one signed-in caller. It has no tool that decides on a write."""

from importlib.metadata import version
from typing import Annotated, Any

import structlog
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from blastwall.domain import limits
from blastwall.domain.planning import ToolCard
from blastwall.domain.requests import Name
from blastwall.domain.validation import describe_errors
from blastwall.domain.values import JsonObject
from blastwall.domain.verdicts import IRREVERSIBLE
from blastwall.infra.logs import fault
from blastwall.mcp import results
from blastwall.mcp.results import INSTRUCTIONS, WAIT
from blastwall.service.access.caller import Caller
from blastwall.service.runs import stateless
from blastwall_client.errors import BlastwallError, InvalidInput

_VERSION = version("blastwall")
_FAILED = "Blastwall failed. Its log says where."
_log = structlog.get_logger()


class _Wait(BaseModel):
    model_config = ConfigDict(extra="forbid")

    action: Annotated[Name, Field(description="The id of the write, as its answer gave it.")]
    # Many clients give up on a call after a minute.
    seconds: Annotated[float, Field(ge=0, le=limits.WAIT_SECONDS)] = 45


_WAIT_TOOL = types.Tool(
    name=WAIT,
    description="Use to wait for the outcome of a write that needs a person's approval. It decides nothing.",
    input_schema=_Wait.model_json_schema(),
    annotations=types.ToolAnnotations(read_only_hint=True),
)


def server_for(caller: Caller) -> Server[Any]:
    async def list_tools(_: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        cards = await stateless.tools(caller)
        return types.ListToolsResult(tools=[*(_tool(caller, c) for c in cards if c.name != WAIT), _WAIT_TOOL])

    async def call_tool(
        _: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            return await _answer(caller, call.name, call.arguments or {})
        except BlastwallError as error:
            return results.of_error(error.code, error.message)
        except Exception as error:  # noqa: BLE001 (the library would log its message, which may quote a payload)
            _log.error("request_failed", **fault(error))
            return results.of_error("error", _FAILED)

    return Server(
        "blastwall",
        version=_VERSION,
        instructions=INSTRUCTIONS,
        get_tool_input_schema=lambda _: None,  # No argument travels in a header, so a call needs no listing.
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def _answer(caller: Caller, tool: str, args: JsonObject) -> types.CallToolResult:
    settings = caller.engine.settings
    if tool != WAIT:
        return results.of_call(settings, *await stateless.call(caller, tool, args))
    try:
        wait = _Wait.model_validate(args)
    except ValidationError as error:
        cause = describe_errors(error.errors())
        raise InvalidInput(f"bad arguments for {WAIT}: {cause}", code="bad_arguments") from None
    return results.of_call(settings, *await stateless.outcome(caller, wait.action, wait.seconds))


def _tool(caller: Caller, card: ToolCard) -> types.Tool:
    tier = caller.write_tool(card.name).options.tier if card.writes else None
    hints = types.ToolAnnotations(read_only_hint=not card.writes, destructive_hint=tier == IRREVERSIBLE)
    return types.Tool(
        name=card.name, description=card.description, input_schema=card.schema, annotations=hints
    )
