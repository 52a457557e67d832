"""Telling an outside agent that a write is settled, signed as Standard Webhooks says."""

from datetime import UTC, datetime, timedelta

import httpx2
import structlog

from blastwall.engine.engine import Engine
from blastwall.infra.signing import standard_webhook
from blastwall.ledger import runs, webhooks
from blastwall.ledger.rows import WebhookRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.notifications.delivery import deliver_all, pause_before_retry, post
from blastwall_client.views import Settled, WebhookEvent

_TIMEOUT_SECONDS = 15
_GIVE_UP_AFTER = timedelta(days=7)
_log = structlog.get_logger()

_Parcel = tuple[WebhookRow, str, Settled]
"""With the name of its agent."""


class WebhookSender:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._hooks = {
            name: (hook.url, standard_webhook(hook.secret_env, f"agents.{name}.webhook.secret_env"))
            for name, agent in engine.settings.agents.items()
            if (hook := agent.webhook)
        }

    async def deliver_due(self) -> bool:
        """Whether more may be due."""
        due = await self._engine.ledger.transact(self._claim) if self._hooks else []
        return await deliver_all(due, self._deliver)

    def _claim(self, tx: Transaction) -> list[_Parcel]:
        claimed = []
        for row in webhooks.claim(tx):
            action = runs.action(tx, row.action_id)
            assert action is not None
            run = runs.run(tx, action.run_id)
            assert run is not None
            linked = runs.runs_by_id(tx, run.lineage).values()
            names = (each.client_id for each in linked if each.client_id and each.requester == run.requester)
            settled = Settled(
                task=next(names, None),
                run=action.run_id,
                step=action.step,
                action=action.id,
                tool=action.tool,
                state=row.state,
                edited=action.edited,
            )
            claimed.append((row, action.agent, settled))
        return claimed

    async def _deliver(self, http: httpx2.AsyncClient, parcel: _Parcel) -> None:
        (row, agent, settled), retry_in = parcel, None
        try:
            if agent in self._hooks:
                await self._post(http, row, agent, settled)
        except (httpx2.HTTPError, TimeoutError) as error:
            goes_on = datetime.now(UTC) < row.created_at + _GIVE_UP_AFTER
            retry_in = pause_before_retry(row.attempts) if goes_on else None
            event = "webhook_deferred" if goes_on else "webhook_given_up"
            _log.warning(event, run_id=settled.run, agent=agent, error=type(error).__name__)
        await self._engine.ledger.transact(lambda tx: webhooks.report(tx, row, retry_in))

    async def _post(self, http: httpx2.AsyncClient, row: WebhookRow, agent: str, settled: Settled) -> None:
        (url, signer), now = self._hooks[agent], datetime.now(UTC)
        body = WebhookEvent(type="write.settled", timestamp=row.created_at, data=settled).model_dump_json()
        headers = {
            "webhook-id": row.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signer.sign(row.id, now, body),
        }
        await post(http, url, body, headers, _TIMEOUT_SECONDS)
