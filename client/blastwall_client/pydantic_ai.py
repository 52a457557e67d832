"""Blastwall's tools for Pydantic AI. A write that waits is a deferred call."""

from typing import Any

from pydantic_ai import (
    AbstractToolset,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ModelResponse,
    RunContext,
    ToolDefinition,
    ToolFailed,
    ToolsetTool,
)
from pydantic_core import SchemaValidator, core_schema

from blastwall_client.clients import AsyncClient
from blastwall_client.errors import BlastwallError
from blastwall_client.replies import call_id, reply_to, reply_to_refusal, waiting
from blastwall_client.views import JsonObject, Tool

_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())  # The server checks the arguments.
_TASK_KEYS = ("blastwall_task", "blastwall_text")


class BlastwallToolset(AbstractToolset[Any]):
    """Each `conversation_id` is one task, unless the run's `metadata` names another as `blastwall_task`.

    `blastwall_text`, beside it, is what the person asked for.
    """

    def __init__(self, client: AsyncClient | None = None, *, agent: str | None = None) -> None:
        self.client, self._agent = client or AsyncClient(), agent
        self._tools: list[Tool] | None = None

    @property
    def id(self) -> str:
        return "blastwall"

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        if self._tools is None:
            self._tools = await self.client.tools(agent=self._agent)
        return {
            tool.name: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=tool.name, description=tool.description, parameters_json_schema=tool.arguments
                ),
                max_retries=ctx.max_retries,
                args_validator=_ANY_OBJECT,
            )
            for tool in self._tools
        }

    async def call_tool(
        self, name: str, tool_args: JsonObject, ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str:
        turns = [each for each in ctx.messages if isinstance(each, ModelResponse)]
        chosen, turn = _task_of(ctx, turns), turns[-1].timestamp if turns else None
        try:
            outcome = await self.client.call_for(
                str(chosen.get("blastwall_task", ctx.conversation_id)),
                name,
                tool_args,
                id=call_id([turn, ctx.tool_call_id], name, tool_args),
                text=chosen.get("blastwall_text"),
                agent=self._agent,
            )
            if not outcome.done:
                raise CallDeferred({"blastwall": waiting(self.client.url, outcome)})
            reply = reply_to(outcome)
        except BlastwallError as error:
            reply = reply_to_refusal(error)
        if reply.is_error:
            raise ToolFailed(reply.text)
        return reply.text

    async def results(
        self, requests: DeferredToolRequests, *, wait: float | None = 0
    ) -> DeferredToolResults | None:
        """For `deferred_tool_results`. None if a write still waits after `wait` seconds.

        The requests of other toolsets are left for you to add.
        """
        results = DeferredToolResults()
        for call in requests.calls:
            if where := requests.metadata.get(call.tool_call_id, {}).get("blastwall"):
                outcome = await self.client.outcome(where["run"], where["step"], wait=wait)
                if not outcome.done:
                    return None
                reply = reply_to(outcome)
                results.calls[call.tool_call_id] = ToolFailed(reply.text) if reply.is_error else reply.text
        return results


def _task_of(ctx: RunContext[Any], turns: list[ModelResponse]) -> dict[str, Any]:
    """A resumed run lacks the first one's metadata, so the task's name and text are kept in the history."""
    given = {key: value for key, value in (ctx.metadata or {}).items() if key in _TASK_KEYS}
    if "blastwall_task" not in given:
        own = (each.metadata or {} for each in reversed(turns) if each.conversation_id == ctx.conversation_id)
        return next((dict(kept["blastwall"]) for kept in own if "blastwall" in kept), {}) | given
    if turns:
        turns[-1].metadata = (turns[-1].metadata or {}) | {"blastwall": given}
    return given
