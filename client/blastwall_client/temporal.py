"""Blastwall's tools for a Temporal workflow of your own. A call is an activity that ends with its outcome."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError

with workflow.unsafe.imports_passed_through():
    from blastwall_client.clients import AsyncClient
    from blastwall_client.errors import BlastwallError, TooManyRequests, Unavailable
    from blastwall_client.replies import call_id, reply_to, reply_to_refusal
    from blastwall_client.states import UNSETTLED
    from blastwall_client.views import CallOutcome

_LONGEST_WAIT = timedelta(days=365)  # The write's own expiry ends the wait, long before this.
_QUICK = timedelta(minutes=2)
_SETTLING_SECONDS = 30
_RETRY = RetryPolicy(maximum_interval=timedelta(seconds=30))


@dataclass(frozen=True)
class ToolCall:
    task: str
    tool: str
    args: dict[str, Any]
    text: str | None = None


@dataclass(frozen=True)
class ToolResult:
    text: str
    """For a model."""
    is_error: bool
    result: Any = None
    """A read's result, or a write's receipt."""
    state: str | None = None
    """Of a write: "applied", "rejected", "expired" and so on."""
    args: dict[str, Any] = field(default_factory=dict)
    """Of a write, after any edit."""
    edited: bool = False


async def list_tools() -> list[dict[str, Any]]:
    """In a workflow: each tool's `name`, `description` and `arguments`, which is a JSON Schema."""
    tools: list[dict[str, Any]] = await workflow.execute_activity(
        "blastwall_list_tools", start_to_close_timeout=_QUICK, retry_policy=_RETRY
    )
    return tools


async def call_tool(
    tool: str,
    args: dict[str, Any],
    *,
    task: str | None = None,
    text: str | None = None,
    heartbeat_timeout: timedelta = timedelta(seconds=30),
) -> ToolResult:
    """In a workflow. The task is the workflow's id, unless you name another.

    If the worker dies, another takes the wait up after `heartbeat_timeout`.
    """
    result: ToolResult = await workflow.execute_activity(
        "blastwall_call_tool",
        ToolCall(task or workflow.info().workflow_id, tool, args, text),
        result_type=ToolResult,
        summary=tool,
        start_to_close_timeout=_LONGEST_WAIT,
        heartbeat_timeout=heartbeat_timeout,
        retry_policy=_RETRY,
    )
    return result


async def finish(answer: str | None = None, *, task: str | None = None) -> None:
    """In a workflow: close the task's run."""
    await workflow.execute_activity(
        "blastwall_finish",
        args=[task or workflow.info().workflow_id, answer],
        start_to_close_timeout=_QUICK,
        retry_policy=_RETRY,
    )


def activities(client: AsyncClient | None = None, *, agent: str | None = None) -> list[Callable[..., Any]]:
    """For the worker that runs those workflows."""
    blastwall = client or AsyncClient()

    @activity.defn(name="blastwall_list_tools")
    async def listing() -> list[dict[str, Any]]:
        async with _attempt():
            offered = await blastwall.tools(agent=agent)
        return [tool.model_dump(include={"name", "description", "arguments"}) for tool in offered]

    @activity.defn(name="blastwall_call_tool")
    async def calling(call: ToolCall) -> ToolResult:
        info = activity.info()
        named = call_id([info.workflow_run_id, info.activity_id], call.tool, call.args)
        async with _attempt():
            try:
                outcome = await blastwall.call_for(
                    call.task, call.tool, call.args, id=named, text=call.text, agent=agent
                )
            except BlastwallError as error:
                return ToolResult(reply_to_refusal(error).text, is_error=True)
            return _result(await _settled(blastwall, outcome))

    @activity.defn(name="blastwall_finish")
    async def finishing(task: str, answer: str | None) -> None:
        async with _attempt():
            await blastwall.finish_task(task, answer)

    return [listing, calling, finishing]


async def _settled(blastwall: AsyncClient, outcome: CallOutcome) -> CallOutcome:
    """It asks again only when the event stream says that the write is settled."""
    while not outcome.done:
        # A write that a person has proposed again is in another run than its call.
        if action := outcome.action:
            async for event in blastwall.follow(action.run, past_waits=True):
                state = event.data.get("state") if event.data.get("action") == action.id else None
                if state and state not in UNSETTLED:
                    break
        outcome = await blastwall.outcome(outcome.run, outcome.step, wait=_SETTLING_SECONDS)
    return outcome


def _result(outcome: CallOutcome) -> ToolResult:
    reply, action = reply_to(outcome), outcome.action
    of_write: dict[str, Any] = (
        action.model_dump(mode="json", include={"state", "args", "edited"}) if action else {}
    )
    return ToolResult(reply.text, reply.is_error, outcome.result, **of_write)


@asynccontextmanager
async def _attempt() -> AsyncIterator[None]:
    """Sends heartbeats, and stops the retries at a refusal that would only come again."""

    async def beat(timeout: timedelta) -> None:
        while True:
            activity.heartbeat()
            await asyncio.sleep(timeout.total_seconds() / 3)

    beating = asyncio.create_task(beat(activity.info().heartbeat_timeout or _QUICK))
    try:
        yield
    except BlastwallError as error:
        may_pass = isinstance(error, Unavailable | TooManyRequests) or type(error) is BlastwallError
        raise ApplicationError(error.message, type=error.code, non_retryable=not may_pass) from None
    finally:
        beating.cancel()
