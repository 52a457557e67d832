"""The routes that a load balancer or an orchestrator probes. They need no token."""

from fastapi import APIRouter, Request

from blastwall.ledger import controls
from blastwall.wiring import Installation
from blastwall_client.errors import Unavailable

router = APIRouter()


async def check_ready(installation: Installation) -> None:
    """Raises Unavailable unless runs can start."""
    if installation.engine.stopping:
        raise Unavailable("this process is stopping")
    await installation.engine.ledger.transact(controls.read)
    if not await installation.starter.is_reachable():
        raise Unavailable("Temporal cannot be reached")


@router.get("/healthz")
async def health(request: Request) -> dict[str, str]:
    """Answer with 200 once runs can start."""
    await check_ready(request.app.state.installation)
    return {"status": "ok"}


@router.get("/livez")
async def liveness() -> dict[str, str]:
    """Answer with 200 while requests are served at all. Deciding and halting do not need Temporal."""
    return {"status": "ok"}
