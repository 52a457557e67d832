"""The mcp connector's keys in blastwall.toml."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from blastwall.connectors.mcp.templates import slots
from blastwall.domain.values import JsonObject, check_json
from blastwall.infra.config_tables import Place
from blastwall.infra.private_routes import is_private_route
from blastwall.infra.settings import Section
from blastwall.tools.options import ReadOptions, WriteOptions

SECRET, SUBJECT = "credential.secret", "credential.subject"


def _check_values(table: JsonObject) -> JsonObject:
    def check(value: object) -> None:
        if isinstance(value, dict | list):
            for part in value.values() if isinstance(value, dict) else value:
                check(part)
        elif not isinstance(value, str | int | float):
            raise ValueError("write a date or a time in quotes")

    check(table)
    check_json(table, "the table")
    return table


_Table = Annotated[JsonObject, AfterValidator(_check_values), Field(default_factory=dict)]


class Reading(BaseModel):
    """How a value is taken from a tool's answer."""

    pattern: re.Pattern[str] | None = None
    """A regular expression for an answer in prose. Its named groups become the fields."""
    select: str | None = None
    """The dotted path to the part of the answer that matters."""


class ServerCall(Section, Reading):
    """A call that the config makes, and never the model."""

    tool: str
    """The server's tool to call."""
    args: _Table
    """Its arguments, which may have slots."""
    gone: re.Pattern[str] | None = None
    """An error that matches this regular expression means that there is no such record."""


class _Listed(Reading):
    tool: str | None = None
    """The server's name for the tool, if that differs."""
    fixed: _Table
    """Arguments that the config sets, and the model does not see."""


class ReadSettings(ReadOptions, _Listed):
    do: Literal["read"]


class WriteSettings(WriteOptions, _Listed):
    do: Literal["write"]
    target: str
    """Names the record for the policy, with slots such as `{args.id}`."""
    record: ServerCall | None = None
    """A call that reads the record before the write."""
    attributes: _Table
    """What policy conditions see of the record, with slots."""
    before: _Table
    """The state before the write, with slots. The same fields are read again before an undo."""
    after: _Table
    """The state after the write, with slots."""
    receipt: dict[Literal["target", "url"], str] = Field(default_factory=dict)
    """The `target` and the `url` of a record that the write has made, with slots."""
    undo: ServerCall | None = None
    """A call that takes the write back. Tier 2 needs one."""
    current: ServerCall | None = None
    """A call that reads a created record, so that an undo notices a later edit."""
    find: ServerCall | None = None
    """A call that looks for the write after a timeout. Only a hit that shows the write's key counts."""
    refusals: list[re.Pattern[str]] = Field(default_factory=list)
    """Regular expressions for the errors that mean "certainly not done". Any other leaves it in doubt."""

    @property
    def calls(self) -> dict[str, ServerCall]:
        named = {"record": self.record, "undo": self.undo, "current": self.current, "find": self.find}
        return {name: call for name, call in named.items() if call}

    @model_validator(mode="after")
    def _check_mapping(self) -> Self:
        if self.tier == 2 and not self.undo:
            raise ValueError("a tier-2 write must declare undo; one that cannot be undone is tier 3")
        if self.before and not self.record:
            raise ValueError("before needs record, the read that it is taken from")
        if (self.find or self.honours_key) and "key" not in slots(self.fixed):
            raise ValueError('find and honours_key need the key sent, as in fixed = { ref = "{key}" }')
        if self.find and "key" not in slots(self.find.args):
            raise ValueError("find.args must hold {key}, or it could take another record for this write")
        return self


TOOL_SETTINGS: dict[str, type[ReadSettings | WriteSettings]] = {"read": ReadSettings, "write": WriteSettings}


class ServerSettings(Section):
    command: Annotated[list[str], Field(min_length=1)] | None = None
    """The program that serves MCP on stdio, with its arguments. Give this or `url`."""
    url: Annotated[str, Field(pattern=r"^https?://[^/@\s]+(/\S*)?$")] | None = None
    """The address of a server that speaks MCP over HTTP."""
    credential: str | None = None
    """A name in `[credentials]`. Every call is then the person's."""
    env: dict[str, str] = Field(default_factory=dict)
    """Environment variables for `command`. A value may hold `{credential.secret}`."""
    headers: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")], str] = Field(default_factory=dict)
    """Headers for `url`. A value may hold `{credential.secret}`."""
    tools: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """The tools, by name. No other tool of the server is offered."""

    @property
    def passed(self) -> dict[str, str]:
        """The command's environment, or the requests' headers."""
        if self.url and self.credential and SECRET not in slots(self.headers):
            return {"Authorization": f"Bearer {{{SECRET}}}"} | self.headers
        return self.headers if self.url else self.env

    @model_validator(mode="after")
    def _check_route(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give one of command and url")
        if self.env if self.url else self.headers:
            raise ValueError("env is for a command, and headers are for a url")
        used = set(slots(self.passed))
        if strays := sorted(used - ({SECRET, SUBJECT} if self.credential else set())):
            raise ValueError(
                f"{{{strays[0]}}} has no value; with credential, {{{SECRET}}} and {{{SUBJECT}}} do"
            )
        if self.credential and SECRET not in used:
            raise ValueError(f'pass the credential on, as in env = {{ TOKEN = "{{{SECRET}}}" }}')
        if self.credential and self.url and not is_private_route(self.url):
            raise ValueError("a credential is sent only over https, or to this machine")
        return self


@dataclass(frozen=True)
class Config:
    name: str
    place: Place
    server: ServerSettings
    tools: dict[str, ReadSettings | WriteSettings]

    @classmethod
    def parse(cls, place: Place, table: dict[str, Any]) -> "Config":
        server = place.parse(ServerSettings, table)
        tools = {name: tool for _, name, tool in place.each_tool(server.tools, TOOL_SETTINGS)}
        return cls(place.path.partition(".")[2], place, server, tools)

    def needed_by(self, name: str) -> list[str]:
        """The server's tools that one of ours calls, its own first."""
        tool = self.tools[name]
        calls = tool.calls.values() if isinstance(tool, WriteSettings) else ()
        return list(dict.fromkeys([tool.tool or name, *(call.tool for call in calls)]))

    @property
    def needed(self) -> list[str]:
        return sorted({remote for name in self.tools for remote in self.needed_by(name)})
