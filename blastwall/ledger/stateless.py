"""Queries about the runs that Blastwall opens by itself for an outside agent's calls."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import exists, func, select

from blastwall.ledger.rows import RunRow, StepKind, StepRow
from blastwall.ledger.tables import actions, events, runs, steps
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import NEVER_HAPPENED, ActionState

MARK = "stateless"
"""In the terms of such a run. No caller can set terms, so none can pass a run off as one."""


def lock_latest(tx: Transaction, user: str, agent: str, thread: str | None) -> str | None:
    """Their newest such run of this agent and thread. Nobody else opens one until the transaction ends."""
    tx.lock_name(f"{MARK} {user}")
    in_thread = runs.c.thread.in_(tx.with_pseudonyms(thread)) if thread else runs.c.thread.is_(None)
    theirs = select(runs.c.id).where(
        runs.c.requester == user, runs.c.agent == agent, in_thread, runs.c.terms.has_key(MARK)
    )
    return tx.connection.execute(theirs.order_by(runs.c.id.desc()).limit(1)).scalar()


def times_of(tx: Transaction, step: StepRow) -> tuple[datetime, datetime]:
    """Of the first and the last event of a call."""
    span = select(func.min(events.c.at), func.max(events.c.at))
    first, last = tx.connection.execute(
        span.where(events.c.chain == step.run_id, events.c.step == step.step)
    ).one()
    return first, last


def still_binding(tx: Transaction, run_ids: Sequence[str], since: datetime) -> list[str]:
    """The runs whose writes a call can repeat: changed after `since`, or with an unknown outcome."""
    unknown = exists().where(actions.c.run_id == runs.c.id, actions.c.state == ActionState.UNKNOWN)
    binds = (runs.c.updated_at > since) | unknown
    query = select(runs.c.id).where(runs.c.id.in_(run_ids), binds).order_by(runs.c.id.desc())
    return list(tx.connection.execute(query).scalars()) if run_ids else []


def caps_used(tx: Transaction, run: RunRow) -> dict[str, int]:
    """By tool, with what the run itself took over."""
    reads = select(steps.c.tool).where(steps.c.run_id == run.id, steps.c.kind == StepKind.READ)
    writes = select(actions.c.tool).where(
        actions.c.run_id == run.id, actions.c.state.not_in(sorted(NEVER_HAPPENED))
    )
    own = Counter(tx.connection.execute(reads.union_all(writes)).scalars())
    return dict(own + Counter(run.terms.get("carried", {})))
