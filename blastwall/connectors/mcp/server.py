"""Calling a server's tools, and what a failed call proves."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from mcp import Client, MCPError, types

from blastwall.connectors.mcp import accepted
from blastwall.connectors.mcp.accepted import Definition
from blastwall.connectors.mcp.links import Link, Links, cause_of
from blastwall.connectors.mcp.replies import Reply
from blastwall.connectors.mcp.settings import SUBJECT, Config
from blastwall.connectors.mcp.templates import fill_text, slots
from blastwall.connectors.rest.answers import Answer, InDoubt, sort_failure
from blastwall.domain.values import JsonObject
from blastwall.tools import Context, Refused, RetryLater
from blastwall_client.errors import BlastwallError

_HEADER_VALUE = re.compile(r"[ -~]*")


@dataclass(frozen=True)
class Session:
    name: str
    ctx: Context
    link: Link
    client: Client

    async def call(self, tool: str, args: JsonObject, *, writes: bool) -> Reply:
        ctx, self.link.last_answer = self.ctx, None
        meta = {"blastwall/user": ctx.user, "blastwall/run": ctx.run_id, "blastwall/key": ctx.key}
        try:
            # Not `client.call_tool`, which may send a call again by itself.
            result = await self.client.session.call_tool(tool, args, meta=meta)  # type: ignore[call-overload]
        except MCPError as error:
            # Servers say "invalid params" for a fault halfway too, so it proves no more than a tool's error.
            if error.code == types.INVALID_PARAMS:
                return Reply(is_error=True, text=error.message)
            message = f"{tool} of {self.name} failed: {error.message}"
            otherwise = InDoubt(message) if writes else RetryLater(message)
            raise _by_status(self.link, message, writes=writes) or otherwise from None
        return Reply.of(result)


class Server:
    def __init__(self, config: Config, definitions: dict[str, Definition], folder: Path) -> None:
        self._config, self._definitions = config, definitions
        self._links = Links(config.server, folder)

    @asynccontextmanager
    async def session(self, ctx: Context, tools: Sequence[str]) -> AsyncIterator[Session]:
        """As the person, and only while `tools` are as they were accepted. Entering it changes nothing."""
        name, link = self._config.name, self._links.get(await self._passed(ctx))
        with link.in_use():
            try:
                client = await link.client()
                offered = await accepted.offered_by(client)
            except BaseException as error:
                link.reusable = False  # Also after a timeout: the command may hang.
                if not isinstance(error, Exception):
                    raise
                message = f"The MCP server {name} cannot be reached: {cause_of(error)}"
                raise _by_status(link, message, writes=False) or RetryLater(message) from None
            for tool in tools:
                if tool not in offered or Definition.of(offered[tool]) != self._definitions[tool]:
                    raise Refused(
                        f"The MCP server {name} has changed or dropped its tool {tool}, so it is disabled "
                        f"until an admin has run `blastwall mcp accept {name}`.",
                        code="schema_changed",
                    )
            yield Session(name, ctx, link, client)

    async def _passed(self, ctx: Context) -> dict[str, str]:
        settings, scope = self._config.server, {}
        if settings.credential:
            credential = await asyncio.to_thread(ctx.credential, settings.credential)
            if credential.kind == "impersonate" and SUBJECT not in slots(settings.passed):
                raise Refused(
                    f"{self._config.place} must pass {{{SUBJECT}}} on, or it acts as the key's owner."
                )
            subject = {"subject": credential.subject} if credential.subject else {}
            scope = {"credential": {"secret": credential.secret, **subject}}
        passed = {name: fill_text(template, scope) for name, template in settings.passed.items()}
        if settings.url and not all(map(_HEADER_VALUE.fullmatch, passed.values())):
            raise Refused(f"A header for {self._config.name} holds a character that a header cannot have.")
        return passed


def _by_status(link: Link, message: str, *, writes: bool) -> BlastwallError | None:
    if (last := link.last_answer) is None or not last.is_error:
        return None
    answer = Answer(last.url.host, last.status_code, last.headers, b"")
    return sort_failure(answer, f"{message} (HTTP {last.status_code})", writes=writes)
