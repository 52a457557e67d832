"""The facts that the gate judges a write by, from the ledger."""

from collections.abc import Iterator
from typing import Literal

from blastwall.domain.durations import Rate
from blastwall.domain.verdicts import Facts, RateUse
from blastwall.engine.engine import Engine
from blastwall.ledger import controls, rates
from blastwall.ledger.history import history_before
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.snapshots import GateInputs
from blastwall.ledger.transaction import Transaction
from blastwall.policies.policy import Policy
from blastwall.tools.definitions import WriteTool


def facts_of(engine: Engine, tx: Transaction, present: GateInputs, tool: WriteTool) -> Facts:
    """The facts that do not depend on a run."""
    used = [
        RateUse(code=code, text=rate.text, limit=rate.count, used=rates.used(tx, tool.name, user, rate))
        for code, rate, user in _rates(tool, present.user.name)
    ]
    return Facts(
        requester=present.user,
        agent=present.agent,
        halted=controls.halt_on(tx, present.controls, tool.name),
        supervised=tool.name in present.supervised,
        cap=tool.options.run_cap,
        rates=used,
        now=engine.now(tx),
    )


def past_facts(tx: Transaction, action: ActionRow, *policies: Policy) -> Facts | None:
    """As they were at the write's last check, with all that these policies ask for. None once erased."""
    stored, when = tx.read_content(action.verdict).get("facts"), action.sent_at or action.created_at
    if not stored:
        return None
    facts, wanted = Facts(**stored), {name for policy in policies for name in policy.reads}
    past = history_before(tx, action, wanted)
    if past is None and "run" in wanted:  # A run that it continues has been erased.
        return None
    return facts.model_copy(update={"now": facts.now or when, "history": past})


def hold_facts(tx: Transaction, tool: WriteTool, requester: str) -> None:
    """Keep the policy, the kill switch and the rates as they are until this transaction ends."""
    controls.hold(tx)
    if tool.options.amount:  # Its totals span users, so its intents are committed one by one.
        rates.lock(tx, tool.name, None)
    for _, _, user in _rates(tool, requester):
        rates.lock(tx, tool.name, user)


def _rates(tool: WriteTool, user: str) -> Iterator[tuple[Literal["rate", "total_rate"], Rate, str | None]]:
    if tool.options.rate:
        yield "rate", Rate.parse(tool.options.rate), user
    if tool.options.total_rate:
        yield "total_rate", Rate.parse(tool.options.total_rate), None
