"""MCP on stdio, for hosts that start their servers as commands. It passes each request on to /mcp.

/mcp keeps nothing between requests, so Blastwall may restart while a host stays connected.
"""

import json
from contextlib import suppress
from functools import partial

import httpx2
from mcp import MCPError, types
from mcp.server.context import CallNext, HandlerResult
from mcp.server.stdio import stdio_server
from mcp.shared.inbound import encode_header_value

from blastwall.domain import limits
from blastwall.domain.values import JsonObject
from blastwall.mcp import results
from blastwall.mcp.protocol import RUN_HEADER, Context, GateServer
from blastwall_client.errors import BlastwallError, Unauthenticated, Unavailable
from blastwall_client.http import new_client

_TIMEOUT = httpx2.Timeout(limits.WAIT_SECONDS + 60, connect=10)


async def serve(url: str, token: str, run: str | None) -> None:
    """Until stdin closes."""
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    if run is not None:
        headers[RUN_HEADER] = encode_header_value(run)
    unlimited = httpx2.Limits(max_connections=None)  # Calls that wait must not hold up the others.
    server = GateServer()
    async with (
        new_client(httpx2.AsyncClient, headers=headers, timeout=_TIMEOUT, limits=unlimited) as http,
        stdio_server() as (incoming, outgoing),
    ):
        server.middleware.append(partial(_pass_on, http, url))
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _pass_on(http: httpx2.AsyncClient, url: str, ctx: Context, call_next: CallNext) -> HandlerResult:
    if ctx.request_id is None or not ctx.method.startswith(("tools/", "tasks/")):
        return await call_next(ctx)
    try:
        answer = await _ask(http, url, ctx)
    except BlastwallError as error:
        if ctx.method == "tools/call" and "task" not in (ctx.params or {}):
            return results.of_error(error.code, error.message)
        raise MCPError(types.INTERNAL_ERROR, error.message, {"code": error.code}) from None
    if "error" in answer:
        raise MCPError.from_error_data(types.ErrorData(**answer["error"]))
    return dict(answer["result"])


async def _ask(http: httpx2.AsyncClient, url: str, ctx: Context) -> JsonObject:
    params = dict(ctx.params or {})
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": ctx.method, "params": params})
    headers = {
        "Content-Type": "application/json",
        "MCP-Protocol-Version": ctx.protocol_version,
        "Mcp-Method": ctx.method,
    }
    if isinstance(name := params.get("name", params.get("taskId")), str):
        headers["Mcp-Name"] = encode_header_value(name)
    try:
        async with http.stream("POST", f"{url}/mcp", content=request, headers=headers) as response:
            if answer := await _read(response, ctx):
                return answer
            cause = f"HTTP {response.status_code}"
    except (httpx2.HTTPError, ValueError) as error:
        cause = type(error).__name__
    raise Unavailable(f"Blastwall at {url} gave no answer ({cause}). It is safe to send the call again.")


async def _read(response: httpx2.Response, ctx: Context) -> JsonObject | None:
    # /mcp answers 429 only to a sign-in that has failed.
    if response.status_code in (httpx2.codes.UNAUTHORIZED, httpx2.codes.TOO_MANY_REQUESTS):
        raise Unauthenticated("BLASTWALL_TOKEN is unknown, has expired or has been revoked")
    if response.headers.get("content-type", "").startswith("text/event-stream"):
        async for event in httpx2.EventSource(response, max_event_size=None):
            match json.loads(event.data or "{}"):
                case {"method": "notifications/progress", "params": told}:
                    await ctx.session.report_progress(told["progress"], message=told.get("message"))
                case {"id": _} as answer:
                    return dict(answer)
        return None
    with suppress(ValueError):
        match json.loads(await response.aread()):
            case {"jsonrpc": _} as answer:
                return dict(answer)
            case {"code": str(code), "message": str(message)}:
                raise BlastwallError(message, code=code)
    return None
