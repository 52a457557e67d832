"""Taking a webhook's delivery. Its signature stands in for a caller."""

import re
from collections.abc import Mapping
from datetime import timedelta
from functools import partial

from blastwall.domain.values import Json, canonical, parse_json
from blastwall.engine.engine import Engine
from blastwall.infra.settings import SharedAccountSettings
from blastwall.ledger import people, triggers
from blastwall.ledger.transaction import Transaction
from blastwall.service.triggers.firing import Firing, fire
from blastwall.service.triggers.settings import Webhook, load_triggers
from blastwall.service.triggers.signatures import Verifier
from blastwall.workflows.starter import WorkflowStarter
from blastwall_client.errors import InvalidInput, NotFound

_RUN_ID = re.compile(r"run_[0-9a-f]{29}")
_MOST_RUN_IDS = 1_000
# A run's id stays in the record for good, so later on it no longer says who made a change.
_ECHO_WINDOW = timedelta(minutes=15)


class Webhooks:
    def __init__(self, engine: Engine, starter: WorkflowStarter) -> None:
        """Raises ConfigError."""
        self._engine, self._starter = engine, starter
        self._webhooks = load_triggers(engine.settings, Webhook)
        self._verifiers = {name: Verifier(name, webhook) for name, webhook in self._webhooks.items()}

    async def receive(self, name: str, headers: Mapping[str, str], body: bytes) -> Firing:
        if name not in self._webhooks:
            raise NotFound("there is no webhook of this name")
        webhook, signed_id = self._webhooks[name], self._verifiers[name].verify(headers, body)
        payload = parse_json(body, "the delivery")
        # Never a header outside the signature: whoever replays a delivery could change it.
        delivery = signed_id or payload
        if webhook.delivery_id and (delivery := _at(webhook.delivery_id, payload)) is None:
            raise InvalidInput(f"the delivery has no {webhook.delivery_id}")
        is_own = partial(self._is_own, webhook, payload)
        return await fire(
            self._engine, self._starter, name, webhook, delivery=delivery, payload=payload, is_own=is_own
        )

    def _is_own(self, webhook: Webhook, payload: Json, tx: Transaction) -> bool:
        user = people.person(tx, webhook.user)
        actor = _at(webhook.actor, payload) if webhook.actor else None
        if actor is None:
            named = list(dict.fromkeys(_RUN_ID.findall(canonical(payload).decode())))[-_MOST_RUN_IDS:]
            return triggers.active_run_among(tx, named, user.name, tx.now - _ECHO_WINDOW) is not None
        credentials = self._engine.settings.credentials.values()
        own = [user.name, user.fields.get("email"), *user.fields.get("ids", {}).values()]
        own += [shared.account for shared in credentials if isinstance(shared, SharedAccountSettings)]
        return str(actor).lower() in {str(each).lower() for each in own if each}


def _at(path: str, payload: Json) -> Json:
    for key in path.split(".")[1:]:
        payload = payload.get(key) if isinstance(payload, dict) else None
    return payload
