"""What Blastwall says of itself to a host, alike over HTTP and stdio."""

from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

Context = ServerRequestContext[Any]
WAIT = "blastwall_wait"
RUN_HEADER, RUN_META = "Blastwall-Run", "blastwall/run"
TASKS_EXTENSION = "io.modelcontextprotocol/tasks"
_VERSION = version("blastwall")
_INSTRUCTIONS = (
    "These tools act for the user, through Blastwall's gate. A write may be denied, or wait for a person. "
    f"One that waits is not done: show the user its link, and use {WAIT} for the outcome. "
    "Never work around a denial."
)


class GateServer(Server[Any]):
    def __init__(self, **handlers: Any) -> None:
        super().__init__(
            "blastwall",
            version=_VERSION,
            instructions=_INSTRUCTIONS,
            # No argument travels in a header, so a call needs no listing.
            get_tool_input_schema=lambda _: None,
            **handlers,
        )

    def get_capabilities(
        self, *_: Any, protocol_version: str | None = None, **__: Any
    ) -> types.ServerCapabilities:
        """Tasks in the form of the host's revision."""
        tasks: dict[str, Any] = {"tasks": {"cancel": {}, "requests": {"tools": {"call": {}}}}}
        if protocol_version in MODERN_PROTOCOL_VERSIONS:
            tasks = {"extensions": {TASKS_EXTENSION: {}}}
        return types.ServerCapabilities.model_validate({"tools": {"listChanged": False}, **tasks})
