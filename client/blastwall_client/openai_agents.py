"""Blastwall's tools for the OpenAI Agents SDK. A write that waits is an interruption for approval."""

import json
from typing import Any

from agents import FunctionTool, RunContextWrapper, RunState, Tool
from agents.tool_context import ToolContext

from blastwall_client import views
from blastwall_client.clients import AsyncClient
from blastwall_client.errors import BlastwallError, InvalidInput
from blastwall_client.replies import call_id, reply_to, reply_to_refusal


class BlastwallTask:
    """The tools of one task, such as "ticket-4711". `text` is what the person asked for."""

    def __init__(
        self,
        task: str,
        client: AsyncClient | None = None,
        *,
        text: str | None = None,
        agent: str | None = None,
    ) -> None:
        self.client = client or AsyncClient()
        self._task, self._text, self._agent = task, text, agent
        self._names: set[str] = set()

    async def tools(self) -> list[Tool]:
        offered = await self.client.tools(agent=self._agent)
        self._names = {tool.name for tool in offered}
        return [self._function_tool(tool) for tool in offered]

    async def release(self, state: RunState[Any, Any], *, wait: float | None = 0) -> bool:
        """Let the settled writes go on to their outcome. False if one still waits after `wait` seconds.

        A person decides in Blastwall. To approve a call here only lets the model hear what they decided.
        """
        is_free = True
        for item in state.get_interruptions():
            if item.name in self._names:
                if await self._waits(item.name, item.arguments or "", str(item.call_id), wait):
                    is_free = False
                else:
                    state.approve(item)
        return is_free

    def _function_tool(self, tool: views.Tool) -> FunctionTool:
        # Only the gate knows whether a person is needed, so the call is made here. `invoke` repeats it.
        async def needs_approval(
            _: RunContextWrapper[Any], args: views.JsonObject, tool_call_id: str
        ) -> bool:
            return await self._waits(tool.name, json.dumps(args), tool_call_id, 0)

        async def invoke(context: ToolContext[Any], arguments: str) -> str:
            try:
                return reply_to(await self._call(tool.name, arguments, context.tool_call_id)).text
            except BlastwallError as error:
                return reply_to_refusal(error).text

        return FunctionTool(
            name=tool.name,
            description=tool.description,
            params_json_schema=tool.arguments,
            on_invoke_tool=invoke,
            strict_json_schema=False,  # Strict mode would make the optional arguments required.
            needs_approval=needs_approval,
        )

    async def _waits(self, tool: str, arguments: str, tool_call_id: str, wait: float | None) -> bool:
        try:
            outcome = await self._call(tool, arguments, tool_call_id)
            if not outcome.done and wait != 0:
                outcome = await self.client.outcome(outcome.run, outcome.step, wait=wait)
        except BlastwallError as error:
            reply_to_refusal(error)
            return False
        return not outcome.done

    async def _call(self, tool: str, arguments: str, tool_call_id: str) -> views.CallOutcome:
        try:
            args = json.loads(arguments or "{}")
        except ValueError as error:
            raise InvalidInput(f"args: not valid JSON ({error})") from None
        return await self.client.call_for(
            self._task, tool, args, id=call_id(tool_call_id, tool, args), text=self._text, agent=self._agent
        )
