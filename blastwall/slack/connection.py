"""The two ways in for clicks, Socket Mode and signed HTTP, and starting the whole."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from urllib.parse import parse_qs

import structlog
from fastapi import FastAPI, Request, Response
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.adapter.starlette.async_handler import to_async_bolt_request, to_starlette_response
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.signature import SignatureVerifier
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_exponential

from blastwall.api.intake import read_body
from blastwall.api.routing import signing_in
from blastwall.domain import limits
from blastwall.domain.values import Json, parse_json
from blastwall.engine.engine import Engine
from blastwall.infra.background import running
from blastwall.service.approvals import chat_decisions
from blastwall.slack.clicks import Clicks
from blastwall.slack.directory import Directory
from blastwall.slack.payloads import VERBS, click_of
from blastwall.slack.sender import Sender
from blastwall.slack.settings import SlackSettings
from blastwall.slack.workspace import SDK_LOG, SlackError, Workspace
from blastwall.wiring import Installation
from blastwall_client.errors import InvalidInput, Unauthenticated

PATH = "/slack/interactions"

_PING_SECONDS = 5  # Also the SDK's pause between attempts to connect.
_LONGEST_PAUSE_SECONDS = 60
_log = structlog.get_logger()


@asynccontextmanager
async def connected(app: FastAPI, installation: Installation, settings: SlackSettings) -> AsyncIterator[None]:
    """It waits for nothing from Slack, so an outage there does not hold up a start."""
    engine, workspace = installation.engine, Workspace(settings)
    directory = Directory(engine.ledger, workspace, match_email=settings.match_email)
    clicks = Clicks(installation, workspace, directory)
    bolt = _bolt_app(workspace, clicks)
    async with AsyncExitStack() as parts:
        parts.push_async_callback(clicks.finish)
        if settings.mode == "socket":
            handler = AsyncSocketModeHandler(
                bolt, settings.inbound_secret, logger=SDK_LOG, ping_interval=_PING_SECONDS
            )
            handler.client.proxy = workspace.client.proxy
            parts.push_async_callback(handler.client.close)
            await parts.enter_async_context(running(_connect(handler, workspace)))
        else:
            _add_route(app, engine, bolt, SignatureVerifier(settings.inbound_secret))
        await parts.enter_async_context(running(Sender(engine, settings, workspace, directory).run()))
        yield


def _bolt_app(workspace: Workspace, clicks: Clicks) -> AsyncApp:
    async def authorize() -> AuthorizeResult:
        """Bolt's own would ask Slack, and lose the click if the Web API were down."""
        return AuthorizeResult(enterprise_id=None, team_id=None, bot_token=workspace.client.token)

    async def link_followed(ack: AsyncAck) -> None:
        await ack()

    bolt = AsyncApp(
        name="blastwall",
        logger=SDK_LOG,
        client=workspace.client,
        authorize=authorize,
        process_before_response=True,
        request_verification_enabled=False,  # The route checks the signature, before Bolt parses anything.
    )
    ours = re.compile(f"^({'|'.join(VERBS)})$")
    bolt.action(ours)(clicks.receive)
    bolt.view(ours)(clicks.receive)
    bolt.action("open")(link_followed)
    return bolt


async def _connect(handler: AsyncSocketModeHandler, workspace: Workspace) -> None:
    """The SDK reconnects by itself. The first address is fetched here, so that a wrong token is named."""
    # After any error: if this job died of an odd reply, the API would exit with it.
    retrying = AsyncRetrying(retry=retry_if_exception_type(Exception), wait=_pause_after_failure)
    handler.client.wss_uri = await retrying(workspace.socket_address, handler.app_token)
    async with running(handler.client.connect()):  # type: ignore[no-untyped-call]
        # An address is good for one attempt, but after a failed one the SDK would try it again for ever.
        while True:
            await asyncio.sleep(_PING_SECONDS / 2)
            if not await handler.client.is_connected():
                handler.client.wss_uri = None


def _pause_after_failure(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    if not isinstance(error, SlackError):
        error = SlackError("unreadable_reply")
    _log.warning("slack_not_connected", error=error.code)
    return error.retry_after or wait_exponential(max=_LONGEST_PAUSE_SECONDS)(state)


def _add_route(app: FastAPI, engine: Engine, bolt: AsyncApp, verifier: SignatureVerifier) -> None:
    @app.post(PATH, include_in_schema=False)
    async def interactions(request: Request) -> Response:
        body = await read_body(request, limits.REQUEST_BYTES)
        if not verifier.is_valid_request(body, request.headers):
            error = Unauthenticated(
                "the request's signature is not Slack's, or is too old", code="bad_signature"
            )
            _log.warning("slack_click_refused", error=error.code)
            with suppress(InvalidInput):
                click = click_of(_payload_of(body))
                await chat_decisions.refuse_forged(
                    engine, click.message_id, click.verb, "slack:unsigned", error
                )
            with signing_in(request):
                raise error
        if not isinstance(_payload_of(body), dict):
            raise InvalidInput("payload: must be a JSON object")
        return to_starlette_response(await bolt.async_dispatch(to_async_bolt_request(request, body)))


def _payload_of(body: bytes) -> Json:
    form = parse_qs(body.decode(errors="replace"))
    return parse_json(form.get("payload", [""])[0], "payload", limits.REQUEST_BYTES)
