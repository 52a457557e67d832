"""Blastwall's tools for LangGraph. A write that waits interrupts the graph, and `invoke(None)` resumes it."""

import uuid
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, ToolException
from langgraph.types import interrupt

from blastwall_client.clients import Client
from blastwall_client.errors import BlastwallError, ConfigError
from blastwall_client.replies import call_id, reply_to, reply_to_refusal, waiting
from blastwall_client.views import CallOutcome, JsonObject


def blastwall_tools(client: Client | None = None, *, agent: str | None = None) -> list[BaseTool]:
    """Each thread is one task, unless `configurable` names another as `blastwall_task`.

    `blastwall_text`, beside it, is what the person asked for.
    """
    client = client or Client()
    return [
        _Tool(
            name=t.name,
            description=t.description,
            args_schema=t.arguments,
            client=client,
            agent=agent,
            writes=t.kind == "write",
        )
        for t in client.tools(agent=agent)
    ]


class _Tool(BaseTool):
    client: Client
    agent: str | None
    writes: bool
    handle_tool_error: bool = True

    def _to_args_and_kwargs(
        self, tool_input: str | dict[str, Any], tool_call_id: str | None
    ) -> tuple[tuple[str, ...], dict[str, Any]]:
        # This is the only hook that sees the call's id. It also keeps an argument named `config` apart.
        return (), {"args": self._parse_input(tool_input, tool_call_id), "tool_call_id": tool_call_id}

    def _run(self, args: JsonObject, tool_call_id: str | None, config: RunnableConfig) -> str:
        try:
            outcome = self._call(args, tool_call_id, config)
            # The value that resumes the graph decides nothing: only Blastwall knows the outcome.
            while not outcome.done:
                interrupt({"blastwall": waiting(self.client.url, outcome)})
                outcome = self._call(args, tool_call_id, config)
            reply = reply_to(outcome)
        except BlastwallError as error:
            reply = reply_to_refusal(error)
        if reply.is_error:
            raise ToolException(reply.text)
        return reply.text

    def _call(self, args: JsonObject, tool_call_id: str | None, config: RunnableConfig) -> CallOutcome:
        chosen = config.get("configurable", {})
        if (task := chosen.get("blastwall_task", chosen.get("thread_id"))) is None:
            raise ConfigError("Blastwall's tools need a checkpointer, and a `thread_id` in `configurable`")
        # A node's own call has no id. Its reads are made afresh, and its writes are known by their payload.
        named = tool_call_id or (None if self.writes else uuid.uuid4())
        node = config.get("metadata", {})
        # A subgraph counts its steps from the start each time, so the node that called it counts too.
        parents = node.get("langgraph_checkpoint_ns", "").rpartition("|")[0]
        place = chosen.get("thread_id"), parents, node.get("langgraph_step"), named
        return self.client.call_for(
            str(task),
            self.name,
            args,
            id=call_id(place, self.name, args),
            text=chosen.get("blastwall_text"),
            agent=self.agent,
        )
