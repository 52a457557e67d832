"""The client's calls about tools, the kill switch, the policy and credentials."""

from datetime import datetime

from blastwall.client.connection import Connected, path_of
from blastwall.domain.values import JsonObject
from blastwall_client.views import (
    Connection,
    Explanation,
    Halt,
    Holders,
    Page,
    Simulation,
    Tool,
)


class ControlCalls(Connected):
    def tools(self) -> list[Tool]:
        return self._get(Page[Tool], "/tools").items

    def promote(self, tool: str, *, agent: str | None = None, reason: str | None = None) -> Tool:
        return self._post(Tool, path_of("tools", tool, "promote"), agent=agent, reason=reason)

    def demote(self, tool: str, *, agent: str | None = None, reason: str | None = None) -> Tool:
        return self._post(Tool, path_of("tools", tool, "demote"), agent=agent, reason=reason)

    def halt(self, tool: str | None = None, *, reason: str | None = None) -> list[Halt]:
        """Stop one tool, or all writes. Returns every halt in force."""
        return self._post(Page[Halt], "/halt", tool=tool, reason=reason).items

    def resume(self, tool: str | None = None, *, reason: str | None = None) -> list[Halt]:
        return self._post(Page[Halt], "/resume", tool=tool, reason=reason).items

    def explain(self, **subject: str | JsonObject | None) -> Explanation:
        """A past `action`; or a `tool` with `args`, or with `target` and `attributes`, for a `user`."""
        return self._post(Explanation, "/policy/explain", **subject)

    def simulate(
        self, policy: str, *, since: datetime | None = None, until: datetime | None = None
    ) -> Simulation:
        """What the text of a new policy would have made of past writes."""
        return self._post(Simulation, "/policy/simulate", policy=policy, since=since, until=until)

    def who_can(self, tool: str, target: str, *, at: datetime | None = None) -> Holders:
        return self._get(Holders, "/policy/who-can", tool=tool, target=target, at=at)

    def connect(self, name: str, token: str) -> list[Connection]:
        """Store your personal token for an outside system."""
        return self._post(Page[Connection], path_of("connections", name), token=token).items
