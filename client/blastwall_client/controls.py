"""The client's calls about tools, the kill switch, the policy and credentials."""

from datetime import datetime

from blastwall_client.connection import operation
from blastwall_client.exchanges import Exchange, get, items, path_of, post
from blastwall_client.views import (
    Connection,
    Explanation,
    Halt,
    Holders,
    JsonObject,
    Page,
    Simulation,
    Tool,
)


class ControlCalls:
    @operation
    def tools(self, *, agent: str | None = None) -> Exchange[list[Tool]]:
        """With `agent`, only that agent's."""
        offered = yield from items(get(Page[Tool], "/tools"))
        return [tool for tool in offered if agent is None or agent in tool.agents]

    @operation
    def promote(self, tool: str, *, agent: str | None = None, reason: str | None = None) -> Exchange[Tool]:
        return post(Tool, path_of("tools", tool, "promote"), agent=agent, reason=reason)

    @operation
    def demote(self, tool: str, *, agent: str | None = None, reason: str | None = None) -> Exchange[Tool]:
        return post(Tool, path_of("tools", tool, "demote"), agent=agent, reason=reason)

    @operation
    def halt(self, tool: str | None = None, *, reason: str | None = None) -> Exchange[list[Halt]]:
        """Stop one tool, or all writes. Returns every halt in force."""
        return items(post(Page[Halt], "/halt", tool=tool, reason=reason))

    @operation
    def resume(self, tool: str | None = None, *, reason: str | None = None) -> Exchange[list[Halt]]:
        return items(post(Page[Halt], "/resume", tool=tool, reason=reason))

    @operation
    def explain(self, /, **subject: str | JsonObject | None) -> Exchange[Explanation]:
        """A past `action`; or a `tool` with `args`, or with `target` and `attributes`, for a `user`."""
        return post(Explanation, "/policy/explain", **subject)

    @operation
    def simulate(
        self, policy: str, *, since: datetime | None = None, until: datetime | None = None
    ) -> Exchange[Simulation]:
        """What the text of a new policy would have made of past writes."""
        return post(Simulation, "/policy/simulate", policy=policy, since=since, until=until)

    @operation
    def who_can(self, tool: str, target: str, *, at: datetime | None = None) -> Exchange[Holders]:
        return get(Holders, "/policy/who-can", tool=tool, target=target, at=at)

    @operation
    def connect(self, name: str, token: str) -> Exchange[list[Connection]]:
        """Store your personal token for an outside system."""
        return items(post(Page[Connection], path_of("connections", name), token=token))
