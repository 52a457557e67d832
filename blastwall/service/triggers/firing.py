"""From one event of a trigger to at most one run."""

from collections.abc import Callable
from datetime import timedelta
from typing import Literal

import structlog
from pydantic import BaseModel

from blastwall.domain.durations import Rate
from blastwall.domain.values import Json, fingerprint
from blastwall.engine.engine import Engine
from blastwall.ledger import outbox, people, triggers
from blastwall.ledger.locked_run import LockedRun, new_run
from blastwall.ledger.transaction import Transaction
from blastwall.policies.conditions import Condition, ConditionError
from blastwall.service.runs.lifecycle import planner_for
from blastwall.service.triggers import first_turn
from blastwall.service.triggers.settings import Trigger, Webhook
from blastwall.workflows.starter import WorkflowStarter
from blastwall_client.states import RunKind

_OVER_RATE, _QUIET = "trigger_over_rate", timedelta(hours=1)
_log = structlog.get_logger()


class Firing(BaseModel):
    """What came of one delivery, or of one time of a schedule."""

    outcome: Literal["started", "repeat", "filtered", "own_change", "over_rate"]
    run: str | None = None
    """For a repeat, the run that the first delivery started."""
    reason: str | None = None
    retry_after: float | None = None


async def fire(
    engine: Engine,
    starter: WorkflowStarter,
    name: str,
    trigger: Trigger,
    *,
    delivery: Json,
    payload: Json,
    is_own: Callable[[Transaction], bool] = lambda _: False,
) -> Firing:
    """`delivery` is equal for an event and its repeats, and for no other event."""
    key = fingerprint(delivery)

    def work(tx: Transaction) -> Firing:
        triggers.lock(tx, name)
        if run_id := triggers.run_of(tx, name, key):
            return Firing(outcome="repeat", run=run_id)
        if is_own(tx):
            return Firing(outcome="own_change", reason=f"{trigger.user} made this change.")
        if objection := _objection(trigger, payload):
            return Firing(outcome="filtered", reason=objection)
        if seconds := triggers.seconds_until_free(tx, name, Rate.parse(trigger.rate)):
            reason = f"the trigger {name} has reached its rate of {trigger.rate}"
            _tell_of_rate(tx, name, trigger)
            return Firing(outcome="over_rate", reason=reason, retry_after=seconds)
        run_id = _start(engine, tx, name, trigger, payload)
        triggers.add(tx, name, key, run_id)
        return Firing(outcome="started", run=run_id)

    firing = await engine.ledger.transact(work)
    log = _log.warning if firing.outcome == "over_rate" else _log.info
    log("trigger_fired", trigger=name, outcome=firing.outcome, run_id=firing.run, reason=firing.reason)
    if firing.run and firing.outcome == "started":
        await starter.start(firing.run)
    return firing


def _tell_of_rate(tx: Transaction, name: str, trigger: Trigger) -> None:
    """Not for each event, or a flood of them would be one of messages. It is filed with the last run."""
    if triggers.has_told(tx, name, _OVER_RATE, tx.now - _QUIET):
        return
    fate = "Its sender is asked to try again later" if isinstance(trigger, Webhook) else "It is skipped"
    text = (
        f"An event came after the trigger had started {trigger.rate}, so it started no run. {fate}. "
        "Check that nothing is lost, and raise the rate if it is too low. "
        "You hear of this at most once an hour."
    )
    locked = LockedRun.lock(tx, triggers.last_run(tx, name))
    subject = f"The trigger {name} is past its rate"
    outbox.post(locked, _OVER_RATE, [trigger.user, *trigger.hand_off_to], subject, text)


def _objection(trigger: Trigger, payload: Json) -> str | None:
    """It quotes the filter, and nothing of the payload."""
    try:
        return None if Condition.parse(trigger.filter).holds({"payload": payload}) else "The filter is false."
    except ConditionError as error:
        return f"The filter cannot be decided: {error}."


def _start(engine: Engine, tx: Transaction, name: str, trigger: Trigger, payload: Json) -> str:
    agent = engine.agents[trigger.agent]
    run = new_run(
        tx,
        {"task": trigger.task},
        kind=RunKind.AGENT,
        requester=people.person(tx, trigger.user).name,
        agent=agent.name,
        planner=planner_for(agent, None),
        terms=agent.terms | {"trigger": name, "hand_off_to": trigger.hand_off_to},
    )
    locked = LockedRun.start(tx, run, trigger=name, terms=run.terms, thread=None, **run.nature)
    first_turn.give(locked, {"trigger": name, "payload": payload})
    return run.id
