"""Delivering the outbox. A notification may arrive twice, with the same id; an outage delays it."""

import asyncio
import hashlib
import hmac
from collections.abc import Awaitable, Callable
from functools import partial

import httpx2
import structlog

from blastwall.engine.engine import Engine
from blastwall.infra.mail import check_settings, compose, send_mail
from blastwall.infra.settings import NotificationSettings, secret
from blastwall.ledger import outbox, people
from blastwall.ledger.rows import NotificationRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.notifications.delivery import deliver_all, pause_before_retry, post
from blastwall.service.runs.showing import show_notification
from blastwall.tools import Refused
from blastwall_client.views import Notification

_TIMEOUT_SECONDS = 10
_log = structlog.get_logger()

_Parcel = tuple[NotificationRow, Notification, list[str]]
"""With the mail addresses of its recipient."""


class OutboxSender:
    def __init__(self, engine: Engine, settings: NotificationSettings) -> None:
        self._engine, self._settings = engine, settings
        variable = settings.webhook_secret_env
        self._secret = secret(variable, "notifications.webhook_secret_env").encode() if variable else None
        if settings.mail:
            check_settings(settings.mail, "notifications.mail")

    async def deliver_due(self) -> bool:
        """Whether more may be due."""
        if not (self._settings.webhook or self._settings.mail):
            await self._engine.ledger.transact(outbox.clear)
            return False
        return await deliver_all(await self._engine.ledger.transact(self._claim), self._deliver)

    def _claim(self, tx: Transaction) -> list[_Parcel]:
        rows = outbox.claim(tx)
        reachable = [user for user in people.everybody(tx) if user.fields.get("email")] if rows else []
        roles_of = self._engine.policy(tx).roles_of

        def addresses(recipient: str) -> list[str]:
            return [
                u.fields["email"] for u in reachable if recipient.lower() in (u.name.lower(), *roles_of(u))
            ]

        return [
            (row, show_notification(tx, row, self._engine.settings), addresses(row.recipient)) for row in rows
        ]

    async def _deliver(self, http: httpx2.AsyncClient, parcel: _Parcel) -> None:
        row, message, addresses = parcel
        channels: dict[str, Callable[[], Awaitable[None]]] = {}
        if self._settings.webhook:
            channels["webhook"] = lambda: self._post(http, message)
        for address in addresses if self._settings.mail else ():
            channels[f"mail {_digest(address)}"] = partial(asyncio.to_thread, self._mail, message, address)
        delivered = list(row.delivered)
        for channel in channels.keys() - set(delivered):
            try:
                await channels[channel]()
            except Exception as error:  # noqa: BLE001 (it stays in the outbox)
                _log.warning(
                    "notification_deferred", run_id=row.run_id, channel=channel, error=type(error).__name__
                )
            else:
                delivered.append(channel)
        retry_in = pause_before_retry(row.attempts) if channels.keys() - set(delivered) else None
        await self._engine.ledger.transact(lambda tx: outbox.report(tx, row, delivered, retry_in))

    async def _post(self, http: httpx2.AsyncClient, message: Notification) -> None:
        body, headers = message.model_dump_json(), {"Idempotency-Key": message.id}
        if self._secret:
            signature = hmac.new(self._secret, body.encode(), "sha256").hexdigest()
            headers["X-Blastwall-Signature"] = f"sha256={signature}"
        await post(http, str(self._settings.webhook), body, headers, _TIMEOUT_SECONDS)

    def _mail(self, message: Notification, address: str) -> None:
        server = self._settings.mail
        assert server is not None
        try:
            text = f"{message.text}\n\n{message.link}"
            mail = compose(server.sender, [address], message.subject, text, f"{message.id} {address}")
            send_mail(server, mail, [address], _TIMEOUT_SECONDS)
        except Refused:  # Asking again would not help. It is still in the recipient's list.
            _log.error("notification_refused", run_id=message.run, notification=message.id)


def _digest(address: str) -> str:
    """The ledger's rows hold no personal data."""
    return hashlib.sha256(address.encode()).hexdigest()[:12]
