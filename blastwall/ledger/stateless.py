"""Queries about the runs that hold calls which name no run."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import exists, func, select

from blastwall.ledger.rows import RunRow, StepKind
from blastwall.ledger.tables import actions, runs, steps
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import NEVER_HAPPENED, ActionState

MARK = "stateless"
"""In the terms of such a run. No caller can set terms, so none can pass a run off as one."""


def lock_latest(tx: Transaction, user: str, agent: str) -> str | None:
    """The user's newest such run with this agent. Nobody else opens one until the transaction ends."""
    tx.connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(f"{MARK} {user}", 0))))
    theirs = select(runs.c.id).where(
        runs.c.requester == user, runs.c.agent == agent, runs.c.terms.has_key(MARK)
    )
    return tx.connection.execute(theirs.order_by(runs.c.id.desc()).limit(1)).scalar()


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
