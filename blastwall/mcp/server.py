"""The MCP server for one signed-in caller. It has no tool that decides on a write."""

import time
from dataclasses import dataclass, replace
from typing import Annotated

import structlog
from mcp import MCPError, types
from mcp.server.context import CallNext, HandlerResult
from mcp.shared.inbound import decode_header_value
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from blastwall.domain import limits
from blastwall.domain.planning import ToolCard
from blastwall.domain.requests import Name
from blastwall.domain.validation import describe_errors
from blastwall.domain.values import JsonObject, well_formed
from blastwall.infra.logs import fault
from blastwall.infra.telemetry import traceparent
from blastwall.mcp import results, tasks
from blastwall.mcp.protocol import RUN_HEADER, RUN_META, WAIT, Context, GateServer
from blastwall.service.access.caller import Caller
from blastwall.service.runs import stateless
from blastwall_client.errors import BlastwallError, InvalidInput, NotFound
from blastwall_client.states import ActionState
from blastwall_client.views import CallOutcome

SILENT_SECONDS = 45
"""The longest that a call is left with no word. Many hosts give up after a minute."""
_BEFORE_TASK_SECONDS = 5
_PROGRESS_SECONDS = 10
_log = structlog.get_logger()


class _Wait(BaseModel):
    model_config = ConfigDict(extra="forbid")

    action: Annotated[Name, Field(description="The id of the write, as its answer gave it.")]
    seconds: Annotated[float, Field(ge=0, le=limits.WAIT_SECONDS)] = SILENT_SECONDS


_WAIT_TOOL = types.Tool(
    name=WAIT,
    description="Use to wait for the outcome of a call that is not done yet. It decides nothing.",
    input_schema=_Wait.model_json_schema(),
    annotations=types.ToolAnnotations(read_only_hint=True),
)


def server_for(caller: Caller, *, sends_progress: bool) -> GateServer:
    tools, task = _Tools(caller, sends_progress), tasks.Tasks(caller)
    server = GateServer(on_list_tools=tools.offered, on_call_tool=tools.call)
    methods = {"get": task.get, "result": task.result, "update": task.update, "cancel": task.cancel}
    for name, handler in methods.items():
        server.add_request_handler(f"tasks/{name}", types.GetTaskRequestParams, handler)
    server.middleware += [_as_protocol_errors, tools.call_as_older_task]
    return server


@dataclass(frozen=True)
class _Tools:
    caller: Caller
    sends_progress: bool

    async def offered(self, _: Context, __: object) -> types.ListToolsResult:
        cards = await stateless.tools(self.caller)
        return types.ListToolsResult(
            tools=[*(_tool(card) for card in cards if card.name != WAIT), _WAIT_TOOL]
        )

    async def call(self, ctx: Context, call: types.CallToolRequestParams) -> HandlerResult:
        try:
            if call.name == WAIT:
                wait = _parse_wait(call.arguments or {})
                outcome = await self._follow(ctx, wait.action, wait.seconds, past_waits=True)
            elif tasks.are_supported(ctx):
                outcome = await self._make(ctx, call, _BEFORE_TASK_SECONDS)
                if not outcome.done:
                    return await tasks.Tasks(self.caller).created(ctx, outcome)
            else:
                seconds = limits.WAIT_SECONDS if self.sends_progress else SILENT_SECONDS
                outcome = await self._make(ctx, call, seconds)
            return results.of_call(self.caller.engine.settings, outcome)
        except Exception as error:  # noqa: BLE001 (the model is told)
            told = _told(error)
            return results.of_error(told.code, told.message)

    async def call_as_older_task(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """A middleware, since the library lets no handler of revision 2025-11-25 answer with a task."""
        if ctx.method != "tools/call" or tasks.is_modern(ctx) or (ctx.params or {}).get("task") is None:
            return await call_next(ctx)
        call = types.CallToolRequestParams.model_validate(ctx.params)
        if call.name == WAIT:
            raise MCPError(types.METHOD_NOT_FOUND, f"{WAIT} does not run as a task")
        return await tasks.Tasks(self.caller).created(ctx, await self._make(ctx, call, _BEFORE_TASK_SECONDS))

    async def _make(self, ctx: Context, call: types.CallToolRequestParams, seconds: float) -> CallOutcome:
        parent = (ctx.meta or {}).get("traceparent") or (
            ctx.request and ctx.request.headers.get("traceparent")
        )
        caller = replace(self.caller, traceparent=traceparent(str(parent)))
        call_id = await stateless.call(caller, call.name, call.arguments or {}, _run_name(ctx))
        return await self._follow(ctx, call_id, seconds, past_waits=False)

    async def _follow(self, ctx: Context, which: str, seconds: float, *, past_waits: bool) -> CallOutcome:
        began, waited, engine = time.monotonic(), 0.0, self.caller.engine
        while True:
            pause = min(seconds - waited, waited + 1, _PROGRESS_SECONDS) if self.sends_progress else seconds
            outcome = await stateless.outcome(self.caller, which, pause, past_waits=past_waits)
            waited = time.monotonic() - began
            is_held = (action := outcome.action) and (action.state is ActionState.AWAITING or action.held_up)
            if outcome.done or (is_held and not past_waits) or waited >= seconds or engine.stopping:
                return outcome
            await ctx.session.report_progress(waited, message=results.progress_of(engine.settings, outcome))


def _run_name(ctx: Context) -> str | None:
    """From the places that only the host can write."""
    headers = ctx.request.headers.getlist(RUN_HEADER) if ctx.request else []
    names = [decode_header_value(each.encode("latin-1").decode(errors="surrogateescape")) for each in headers]
    if (given := (ctx.meta or {}).get(RUN_META)) is not None:
        names.append(str(given) if type(given) in (str, int) else None)
    if None in names:
        raise InvalidInput(f"a run's name, in {RUN_HEADER} or {RUN_META}, must be text")
    if len(set(names)) > 1:
        raise InvalidInput(f"{RUN_HEADER} and {RUN_META} name different runs; give one name")
    return names[0] if names else None


def _parse_wait(args: JsonObject) -> _Wait:
    try:
        return _Wait.model_validate(args)
    except ValidationError as error:
        cause = describe_errors(error.errors())
        raise InvalidInput(f"bad arguments for {WAIT}: {cause}", code="bad_arguments") from None


def _tool(card: ToolCard) -> types.Tool:
    # "Not destructive" promises that a tool only adds, which no tier does.
    hints = types.ToolAnnotations(read_only_hint=not card.writes, destructive_hint=card.writes)
    return types.Tool(
        name=card.name,
        description=card.description,
        input_schema=card.schema,
        annotations=hints,
        execution=types.ToolExecution(task_support="optional") if card.writes else None,
    )


async def _as_protocol_errors(ctx: Context, call_next: CallNext) -> HandlerResult:
    try:
        return await call_next(ctx)
    except (MCPError, ValidationError):
        raise
    except Exception as error:  # noqa: BLE001 (the host is told)
        told = _told(error)
        code = types.INVALID_PARAMS if isinstance(told, InvalidInput | NotFound) else types.INTERNAL_ERROR
        raise MCPError(code, well_formed(told.message), {"code": told.code}) from None


def _told(error: Exception) -> BlastwallError:
    """The library would log a fault's message, which may quote a payload."""
    if isinstance(error, BlastwallError):
        return error
    _log.error("request_failed", **fault(error))
    return BlastwallError("Blastwall failed. Its log says where.")
