"""Blastwall as an MCP server. `blastwall mcp` imports this package too, so it loads little by itself."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI

    from blastwall.wiring import Installation


@asynccontextmanager
async def mounted(app: "FastAPI", installation: "Installation") -> AsyncIterator[None]:
    from blastwall.mcp.endpoint import METADATA_PATH, Endpoint

    endpoint = Endpoint(installation)
    app.add_route("/mcp", endpoint, methods=["POST"], include_in_schema=False)  # type: ignore[arg-type]
    if installation.settings.oidc:
        for path in (f"{METADATA_PATH}/mcp", METADATA_PATH):
            app.add_route(path, endpoint.metadata, methods=["GET"], include_in_schema=False)
    yield
