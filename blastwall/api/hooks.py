"""The route of webhooks. It lies outside /v1, because a signature covers the body byte for byte."""

from fastapi import APIRouter, Request

from blastwall.api.intake import read_body
from blastwall.api.routing import signing_in
from blastwall.domain import limits
from blastwall.service.triggers.firing import Firing
from blastwall.service.triggers.webhooks import Webhooks
from blastwall_client.errors import TooManyRequests

router = APIRouter()


@router.post("/hooks/{name}", operation_id="deliver_webhook", response_model_exclude_none=True)
async def deliver(name: str, request: Request) -> Firing:
    """Take one signed JSON delivery for `[triggers.NAME]`. Over its rate, it gets 429 and may come again."""
    webhooks: Webhooks = request.app.state.webhooks
    body = await read_body(request, limits.PAYLOAD_BYTES)
    with signing_in(request):
        firing = await webhooks.receive(name, request.headers, body)
    if firing.retry_after is not None:
        raise TooManyRequests(str(firing.reason), retry_after=firing.retry_after)
    return firing
