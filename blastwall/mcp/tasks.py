"""A call as one of the protocol's tasks. The ledger has its state, so any process can answer for it.

Tasks are an extension of revision 2026-07-28, and have another form within revision 2025-11-25.
"""

from datetime import UTC

from mcp import MCPError, types
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from blastwall.domain.ids import call_key
from blastwall.domain.values import JsonObject, shorten
from blastwall.mcp import results
from blastwall.mcp.protocol import TASKS_EXTENSION, Context
from blastwall.service.access.caller import Caller
from blastwall.service.runs import stateless
from blastwall_client.errors import Unauthenticated, Unavailable
from blastwall_client.states import ActionState
from blastwall_client.views import CallOutcome

_POLL_MS = 2_000
_SIGN_IN_CHECK_SECONDS = 30
_MESSAGE_CHARS = 1_000


def is_modern(ctx: Context) -> bool:
    return ctx.protocol_version in MODERN_PROTOCOL_VERSIONS


def are_supported(ctx: Context) -> bool:
    """Whether the host takes a task that it has not asked for."""
    offered = ctx.session.client_capabilities
    return is_modern(ctx) and TASKS_EXTENSION in ((offered and offered.extensions) or {})


class Tasks:
    def __init__(self, caller: Caller) -> None:
        self._caller, self._settings = caller, caller.engine.settings

    async def created(self, ctx: Context, outcome: CallOutcome) -> JsonObject:
        task = await self._task(ctx, outcome) | {"status": "working"}
        return task | {"resultType": "task"} if is_modern(ctx) else {"task": task}

    async def get(self, ctx: Context, asked: types.GetTaskRequestParams) -> JsonObject:
        outcome = await stateless.outcome(self._caller, asked.task_id)
        task = await self._task(ctx, outcome)
        if is_modern(ctx) and task["status"] == "completed":
            task["result"] = self._result(outcome) | {"resultType": "complete"}
        return task

    async def result(self, _: Context, asked: types.GetTaskRequestParams) -> JsonObject:
        """The older form's way to wait."""
        caller = self._caller
        while not (outcome := await stateless.outcome(caller, asked.task_id, _SIGN_IN_CHECK_SECONDS)).done:
            if caller.engine.stopping:
                raise Unavailable("this process is stopping; ask for the result again")
            if not await caller.is_signed_in():
                raise Unauthenticated("the token has expired or has been revoked")
        related = {"io.modelcontextprotocol/related-task": {"taskId": asked.task_id}}
        return self._result(outcome) | {"_meta": related}

    async def update(self, _: Context, asked: types.GetTaskRequestParams) -> JsonObject:
        """No task asks the host for input, as a host cannot approve."""
        await stateless.outcome(self._caller, asked.task_id)
        return {}

    async def cancel(self, ctx: Context, asked: types.GetTaskRequestParams) -> JsonObject:
        was_withdrawn = await stateless.withdraw(self._caller, asked.task_id)
        if is_modern(ctx):
            return {}
        if not was_withdrawn:
            raise MCPError(types.INVALID_PARAMS, "only a call that waits for a person can be cancelled")
        return await self.get(ctx, asked)

    async def _task(self, ctx: Context, outcome: CallOutcome) -> JsonObject:
        task_id, result = call_key(outcome.run, outcome.step), results.of_call(self._settings, outcome)
        state, message = "completed", "Done."
        if not outcome.done:
            state, message = "working", results.progress_of(self._settings, outcome)
        elif result.is_error:
            message = shorten(results.text_of(result), _MESSAGE_CHARS)
            if outcome.action and outcome.action.state is ActionState.CANCELLED:
                state = "cancelled"
            elif not is_modern(ctx):  # The extension keeps "failed" for faults of the protocol.
                state = "failed"
        taken_at, changed_at = await stateless.times(self._caller, task_id)
        ttl, interval = ("ttlMs", "pollIntervalMs") if is_modern(ctx) else ("ttl", "pollInterval")
        return {
            "taskId": task_id,
            "status": state,
            "statusMessage": message,
            "createdAt": taken_at.astimezone(UTC).isoformat(),
            "lastUpdatedAt": changed_at.astimezone(UTC).isoformat(),
            ttl: None,
            interval: _POLL_MS,
        }

    def _result(self, outcome: CallOutcome) -> JsonObject:
        result = results.of_call(self._settings, outcome)
        return result.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"result_type"})
