"""Posting messages and keeping them up to date. Any number of processes may do it at once."""

import asyncio
import time
from dataclasses import asdict
from datetime import timedelta
from functools import partial
from typing import Any

import structlog

from blastwall.domain.people import is_role
from blastwall.domain.values import fingerprint
from blastwall.engine.engine import Engine
from blastwall.infra.backoff import pause_after
from blastwall.infra.logs import fault
from blastwall.ledger import chat, controls, runs
from blastwall.ledger.chat import MessageRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.notifications.chat import Router
from blastwall.service.notifications.chat_context import MessageContext, context_of
from blastwall.slack.cards import Card, card_of
from blastwall.slack.directory import Directory
from blastwall.slack.settings import SlackSettings
from blastwall.slack.workspace import SlackError, Workspace
from blastwall_client.errors import Unavailable
from blastwall_client.states import ActionState

_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 300
_DELIVERY_SECONDS = 45
_LEASE = timedelta(seconds=60)  # Longer than a delivery may take, or two processes would both make it.
# A post that is not in the channel this long after it was sent is taken as lost. Too short makes duplicates.
_SETTLE = timedelta(seconds=60)
_REVIEW_SECONDS = 300  # Rights also change with the time of day, and with the roles that a sign-in gives.
_SHUT_OUT = ("not_in_channel", "channel_not_found", "is_archived", "restricted_action", "missing_scope")
_TOO_LONG = ("msg_blocks_too_long", "msg_too_long", "invalid_blocks")
_NO_ACCOUNT = ("user_not_found", "user_disabled", "cannot_dm_bot")
_HOPELESS = (*_NO_ACCOUNT, "message_not_found", "edit_window_closed", "cant_update_message", "is_inactive")
_log = structlog.get_logger()


class Sender:
    def __init__(
        self, engine: Engine, settings: SlackSettings, workspace: Workspace, directory: Directory
    ) -> None:
        self._engine, self._ledger, self._channels = engine, engine.ledger, settings.channels
        self._workspace, self._directory = workspace, directory
        self._to_review: list[str] = []
        self._published: object = None
        self._review_at = self._notice_at = self._update_at = 0.0

    async def run(self) -> None:
        while True:
            try:
                if await self._round():
                    continue
            except Unavailable:
                pass
            except Exception as error:  # noqa: BLE001 (the message is due again when its lease ends)
                _log.error("background_job_failed", job="slack", **fault(error))
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _round(self) -> bool:
        """Whether more may be due."""

        def look(tx: Transaction) -> tuple[bool, MessageRow | None]:
            more = Router(self._engine, self._channels, tx).take_outbox()
            if time.monotonic() >= self._notice_at:
                chat.notice_changes(tx)
                self._list_reviews(tx)
                self._notice_at = time.monotonic() + _PAUSE_SECONDS
            return more, chat.claim(tx, _LEASE, updates=time.monotonic() >= self._update_at)

        if self._to_review:
            run_id = self._to_review.pop()
            await self._ledger.transact(lambda tx: Router(self._engine, self._channels, tx).review(run_id))
        more, message = await self._ledger.transact(look)
        if message is None:
            return more or bool(self._to_review)
        try:
            async with asyncio.timeout(_DELIVERY_SECONDS):
                await self._deliver(message)
        except TimeoutError:
            await self._defer(message, SlackError("no_reply", doubtful=True))
        except SlackError as error:
            await self._defer(message, error)
        return True

    def _list_reviews(self, tx: Transaction) -> None:
        """Somebody may have become an approver of what already waits."""
        published = controls.read(tx).published
        if published != self._published or time.monotonic() >= self._review_at:
            self._to_review = list(runs.with_writes_in(tx, [ActionState.AWAITING]))
            self._published, self._review_at = published, time.monotonic() + _REVIEW_SECONDS

    async def _deliver(self, message: MessageRow) -> None:
        subject = await self._ledger.transact(partial(context_of, self._engine, self._channels, message))
        card, channel, ts = card_of(subject, self._engine.settings.link), message.channel, message.ts
        if channel and not ts and message.posting_since:
            ts = await self._workspace.find(channel, message.id, message.posting_since)
            if ts:  # The next round brings it up to date.
                await self._report(message, ts=ts, posting_since=None, due_at=subject.at)
                return
            if subject.at < message.posting_since + _SETTLE:
                raise SlackError("may_still_land", doubtful=True)
        shown = fingerprint(asdict(card))
        if not (channel and ts):
            ts = await self._post(subject, card)
        elif shown != message.shown:
            await self._workspace.update(channel, ts, card)
        await self._ledger.transact(lambda tx: chat.rest(tx, message, ts=ts, shown=shown))

    async def _post(self, subject: MessageContext, card: Card) -> str | None:
        """None if there is nowhere to post it, or another process has taken it over."""
        message, channel = subject.message, await self._channel_for(subject)
        if channel is None:
            _log.info("slack_recipient_unknown", run_id=message.run_id, message=message.id)
            return None
        # Posting has no idempotency key. Committed first, this makes whoever comes next look before posting.
        if not await self._ledger.transact(
            lambda tx: chat.report(tx, message, channel=channel, posting_since=tx.now)
        ):
            return None
        try:
            return await self._workspace.post(channel, card, message.id)
        except SlackError as error:
            if not error.doubtful:
                await self._report(message, posting_since=None)
            raise

    async def _channel_for(self, subject: MessageContext) -> str | None:
        if is_role(role := subject.message.recipient):
            return self._channels[role].id if role in self._channels else None
        user = await self._directory.slack_id_of(subject.recipient)
        return await self._workspace.direct_channel(user) if user else None

    async def _defer(self, message: MessageRow, error: SlackError) -> None:
        about = {"run_id": message.run_id, "message": message.id, "error": error.code}
        is_wanted = error.code not in _HOPELESS
        if error.code in _SHUT_OUT and is_role(message.recipient):
            _log.warning("slack_channel_bypassed", role=message.recipient, **about)
            is_wanted = await self._ledger.transact(
                lambda tx: Router(self._engine, self._channels, tx).bypass(message)
            )
            is_wanted |= message.ts is not None and not message.notification_id  # It may show a payload.
        if not is_wanted:
            _log.warning("slack_message_dropped", **about)
            await self._ledger.transact(lambda tx: chat.rest(tx, message))
            return
        _log.warning("slack_message_deferred", **about)
        pause = error.retry_after or pause_after(message.setbacks + 1, _LONGEST_PAUSE_SECONDS)
        changes = {
            "setbacks": message.setbacks + (not error.retry_after),
            "too_long": message.too_long or error.code in _TOO_LONG,
            "shown": None,  # An update may have landed.
        }
        await self._ledger.transact(
            lambda tx: chat.report(tx, message, due_at=tx.now + timedelta(seconds=pause), **changes)
        )
        # A rate limit holds for the other messages too, but one on updates must not delay a new request.
        if message.ts and error.retry_after:
            self._update_at = time.monotonic() + error.retry_after
        else:
            await asyncio.sleep(min(error.retry_after, _LONGEST_PAUSE_SECONDS))

    async def _report(self, message: MessageRow, **changes: Any) -> None:
        await self._ledger.transact(lambda tx: chat.report(tx, message, **changes))
