"""Slack's Web API, with every failure turned into one error that says whether the call may have been done."""

import logging
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import TypeVar

import aiohttp
import structlog
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_before_delay, wait_exponential

from blastwall.domain.values import JsonObject
from blastwall.slack import blocks
from blastwall.slack.cards import Card
from blastwall.slack.settings import SlackSettings
from blastwall_client.errors import Unavailable
from blastwall_client.http import parse_retry_after, proxy_for

_TIMEOUT_SECONDS = 10
_CLOCK_SKEW = timedelta(minutes=5)
_MAY_HAVE_BEEN_DONE = ("fatal_error", "internal_error", "request_timeout", "service_unavailable")
_EVENT = "blastwall_message"
_SECTIONS_IN_A_MESSAGE = 3
_T = TypeVar("_T")


class SlackError(Unavailable):
    """Its code is Slack's own, where Slack gave one."""

    def __init__(self, code: str, *, doubtful: bool = False, retry_after: float = 0) -> None:
        super().__init__(f"a call to Slack failed: {code}", code=code)
        self.doubtful, self.retry_after = doubtful, retry_after

    @property
    def may_pass(self) -> bool:
        """It is a rate limit or an outage, and no refusal of the call itself."""
        return bool(self.doubtful or self.retry_after) or self.code == "unreachable"


class _PlaceOnly(logging.Handler):
    """The SDK's own lines may quote a payload."""

    def emit(self, record: logging.LogRecord) -> None:
        structlog.get_logger().warning("slack_sdk_complained", at=f"{record.module}.{record.funcName}")


SDK_LOG = logging.getLogger(__name__)
SDK_LOG.setLevel(logging.ERROR)
SDK_LOG.addHandler(_PlaceOnly())
SDK_LOG.propagate = False


class Workspace:
    def __init__(self, settings: SlackSettings) -> None:
        self.client = AsyncWebClient(
            token=settings.bot_token,
            base_url=settings.base_url,
            timeout=_TIMEOUT_SECONDS,
            retry_handlers=[],  # The default sends again after a lost reply, which posts twice.
            logger=SDK_LOG,
        )
        self.client.proxy = proxy_for(settings.base_url)  # The SDK's own choice ignores NO_PROXY.
        self._direct_channels: dict[str, str] = {}

    async def post(self, channel: str, card: Card, message_id: str) -> str:
        """Returns its `ts`."""
        posting = self.client.chat_postMessage(
            channel=channel,
            text=card.text,
            blocks=card.blocks,
            metadata={"event_type": _EVENT, "event_payload": {"id": message_id}},
            mrkdwn=False,
            parse="none",
            unfurl_links=False,
            unfurl_media=False,
        )
        return str((await _call(posting))["ts"])

    async def update(self, channel: str, ts: str, card: Card) -> None:
        await _call(
            self.client.chat_update(channel=channel, ts=ts, text=card.text, blocks=card.blocks, parse="none")
        )

    async def find(self, channel: str, message_id: str, since: datetime) -> str | None:
        """The `ts` of a post whose reply was lost."""
        oldest, cursor = f"{(since - _CLOCK_SKEW).timestamp():.6f}", None
        while True:
            page = await _call(
                self.client.conversations_history(
                    channel=channel, oldest=oldest, include_all_metadata=True, limit=200, cursor=cursor
                )
            )
            for message in page["messages"]:
                if _is_marked(message, message_id):
                    return str(message["ts"])
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return None

    async def whisper(self, channel: str, user: str, text: str) -> None:
        """Only that user sees it."""
        sections = blocks.whole(text)
        for start in range(0, len(sections), _SECTIONS_IN_A_MESSAGE):
            part = sections[start : start + _SECTIONS_IN_A_MESSAGE]
            await _call(
                self.client.chat_postEphemeral(
                    channel=channel, user=user, text="About your click", blocks=part
                )
            )

    async def open_dialog(self, trigger: str, view: JsonObject) -> str:
        return str((await _call(self.client.views_open(trigger_id=trigger, view=view)))["view"]["id"])

    async def replace_dialog(self, view_id: str, view: JsonObject) -> bool:
        """False if it has been closed."""
        try:
            await _call(self.client.views_update(view_id=view_id, view=view))
        except SlackError as error:
            if error.code == "not_found":
                return False
            raise
        return True

    async def direct_channel(self, user: str) -> str:
        """It never changes, so Slack is asked once."""
        if user not in self._direct_channels:
            opened = await _call(self.client.conversations_open(users=user))
            self._direct_channels[user] = str(opened["channel"]["id"])
        return self._direct_channels[user]

    async def scopes(self) -> set[str] | None:
        """Those of the bot token, if Slack names them."""
        headers = {
            name.lower(): value for name, value in (await _send(self.client.auth_test())).headers.items()
        }
        named = headers.get("x-oauth-scopes")
        return None if named is None else {scope.strip() for scope in named.split(",")}

    async def check_channel(self, channel: str) -> None:
        """Slack shows a bot the history of only those channels that it is in."""
        await _call(self.client.conversations_history(channel=channel, limit=1))

    async def profile(self, user: str) -> JsonObject:
        return dict((await _call(self.client.users_info(user=user)))["user"])

    async def member_with(self, email: str) -> str | None:
        """The id of the workspace's own member who has this address, and has not left it unconfirmed."""
        try:
            member = (await _call(self.client.users_lookupByEmail(email=email)))["user"]
        except SlackError as error:
            if error.code == "users_not_found":
                return None
            raise
        return (
            None if member.get("deleted") or member.get("is_email_confirmed") is False else str(member["id"])
        )

    async def socket_address(self, app_token: str) -> str:
        return str((await _call(self.client.apps_connections_open(app_token=app_token)))["url"])


async def patiently(
    call: Callable[[], Awaitable[_T]], seconds: float, on_delay: Callable[[], None] = lambda: None
) -> _T:
    """Make a call that bears repeating until a rate limit or an outage has passed, or that time has."""

    def pause(state: RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        return getattr(error, "retry_after", 0) or wait_exponential(max=30)(state)

    def before_pause(state: RetryCallState) -> None:
        if state.attempt_number == 1:
            on_delay()

    async def attempt() -> _T:  # tenacity awaits only what it can tell is a coroutine function.
        return await call()

    retrying = AsyncRetrying(
        retry=retry_if_exception(lambda error: isinstance(error, SlackError) and error.may_pass),
        wait=pause,
        stop=stop_before_delay(seconds),
        before_sleep=before_pause,
        reraise=True,
    )
    return await retrying(attempt)


def _is_marked(message: JsonObject, message_id: str) -> bool:
    """It is marked twice, as Slack may drop metadata with only a warning."""
    in_metadata = message.get("metadata", {}).get("event_payload", {}).get("id")
    return message_id in (in_metadata, *(block.get("block_id") for block in message.get("blocks", [])))


async def _call(request: Awaitable[AsyncSlackResponse]) -> JsonObject:
    if not isinstance(answer := (await _send(request)).data, dict):
        raise SlackError("unreadable_reply", doubtful=True)
    return answer


async def _send(request: Awaitable[AsyncSlackResponse]) -> AsyncSlackResponse:
    try:
        return await request
    except SlackApiError as error:
        raise _error_of(error.response) from None
    except aiohttp.ClientConnectorError:
        raise SlackError("unreachable") from None
    except (aiohttp.ClientError, OSError):
        raise SlackError("no_reply", doubtful=True) from None


def _error_of(response: object) -> SlackError:
    if not isinstance(response, AsyncSlackResponse):
        return SlackError("unreadable_reply", doubtful=True)
    code = response.data.get("error") if isinstance(response.data, dict) else None
    if response.status_code == 429 or code in ("ratelimited", "rate_limited"):
        seconds = max(parse_retry_after(response.headers.get("Retry-After")) or 0, 1)
        return SlackError("ratelimited", retry_after=seconds)
    doubtful = code is None or code in _MAY_HAVE_BEEN_DONE or response.status_code >= 500
    return SlackError(code or f"http_{response.status_code}", doubtful=doubtful)
