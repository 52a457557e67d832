"""MCP on stdio, for hosts that start their servers as commands. It passes each request on to /mcp."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any, TypeVar

import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from blastwall.domain import limits
from blastwall.mcp import results
from blastwall_client.errors import BlastwallError, Unauthenticated, Unavailable
from blastwall_client.http import new_client

_T = TypeVar("_T")
_PROTOCOL = "2026-07-28"  # It needs no handshake, so Blastwall may restart between two requests.


async def serve(url: str, token: str) -> None:
    """Until stdin closes."""
    headers, timeout = (
        {"Authorization": f"Bearer {token}"},
        httpx2.Timeout(limits.WAIT_SECONDS + 60, connect=10),
    )

    async def pass_on(request: Callable[[Client], Awaitable[_T]]) -> _T:
        statuses: list[int] = []

        async def note(response: httpx2.Response) -> None:
            statuses.append(response.status_code)

        hooks = {"response": [note]}
        async with new_client(
            httpx2.AsyncClient, headers=headers, timeout=timeout, event_hooks=hooks
        ) as http:
            transport = streamable_http_client(
                f"{url}/mcp", http_client=http, keep_open_on_network_error=True
            )
            async with Client(transport, mode=_PROTOCOL, cache=None, validate_tool_results=False) as client:
                try:
                    return await request(client)
                except MCPError as error:
                    cause = error.message
        # /mcp answers 429 only to a sign-in that has failed.
        if httpx2.codes.UNAUTHORIZED in statuses or httpx2.codes.TOO_MANY_REQUESTS in statuses:
            raise Unauthenticated("BLASTWALL_TOKEN is unknown, has expired or has been revoked")
        raise Unavailable(f"Blastwall at {url} gave no answer ({cause}). It is safe to send the call again.")

    async def list_tools(_: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        try:
            return types.ListToolsResult(tools=(await pass_on(lambda client: client.list_tools())).tools)
        except BlastwallError as error:
            raise MCPError(types.INTERNAL_ERROR, error.message) from None

    async def call_tool(
        _: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            return await pass_on(lambda client: client.call_tool(call.name, call.arguments))
        except BlastwallError as error:
            return results.of_error(error.code, error.message)

    server = Server(
        "blastwall",
        version=version("blastwall"),
        instructions=results.INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
