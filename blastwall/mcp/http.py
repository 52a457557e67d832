"""One request to /mcp. Nothing is kept between requests, so any API process can take the next."""

import json
from contextlib import suppress
from urllib.parse import urlsplit

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from blastwall.api.intake import read_body, replaying
from blastwall.domain import limits
from blastwall.mcp.server import SILENT_SECONDS, server_for
from blastwall.service.access.caller import Caller


async def answer(caller: Caller, scope: Scope, receive: Receive, send: Send) -> None:
    request = Request(scope, receive)
    body = await read_body(request, limits.REQUEST_BYTES)
    streams = "text/event-stream" in request.headers.get("accept", "") and _needs_a_stream(caller, body)
    home = urlsplit(caller.engine.settings.link(""))
    # A proxy may pass any Host. A page that rebinds a name to this port has neither our origin nor a token.
    security = TransportSecuritySettings(
        validate_host=False, allowed_origins=[f"{home.scheme}://{home.netloc}"]
    )
    manager = StreamableHTTPSessionManager(
        server_for(caller, sends_progress=streams),
        json_response=not streams,
        stateless=True,
        security_settings=security,
        max_request_body_size=limits.REQUEST_BYTES,
    )
    async with manager.run():
        await manager.handle_request(scope, replaying(body, receive), send)


def _needs_a_stream(caller: Caller, body: bytes) -> bool:
    """Only what may take long. Clients limit the size of an event, so a quick read is answered as JSON."""
    with suppress(ValueError, RecursionError):  # The library answers these.
        match json.loads(body):
            case {"method": "tasks/result"}:
                return True
            case {"method": "tools/call", "params": {"name": str(tool), "_meta": {"progressToken": _}}}:
                read = caller.engine.catalog.reads.get(tool)
                return read is None or read.options.timeout > SILENT_SECONDS
    return False
