"""What the ledger says of the installation's health. Every query reads an index, and not the whole past."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, func, select

from blastwall.ledger import controls
from blastwall.ledger.tables import actions, notifications, runs
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import UNDO_STUCK, UNSETTLED, ActionState, RunKind, RunStatus

OPEN_STATES = UNSETTLED | UNDO_STUCK | {ActionState.UNKNOWN, ActionState.UNDOING}
RECENT = timedelta(minutes=15)

Tally = dict[tuple[str, ActionState], int]
"""By tool and state."""


@dataclass(frozen=True)
class Gauges:
    open_writes: Tally
    recent_writes: Tally
    runs: dict[RunStatus, int]
    """The open ones, and the hand-offs that nobody has settled."""
    halts: list[str]
    oldest_approval: float
    most_overdue_run: float
    oldest_notification: float
    """These three are in seconds, and 0 if there is none."""


def read(tx: Transaction) -> Gauges:
    # An id begins with its time, and `created_at` has no index.
    first_recent = f"act_{int((tx.now - RECENT).timestamp() * 1e6):013x}"
    return Gauges(
        open_writes=_tally(tx, actions.c.state.in_(sorted(OPEN_STATES))),
        recent_writes=_tally(tx, actions.c.id >= first_recent),
        runs={
            RunStatus.RUNNING: _runs(tx, RunStatus.RUNNING),
            RunStatus.WAITING: _runs(tx, RunStatus.WAITING),
            RunStatus.HANDED_OFF: _runs(
                tx, RunStatus.HANDED_OFF, runs.c.kind == RunKind.AGENT, ~runs.c.settled, ~runs.c.dry_run
            ),
        },
        halts=sorted(controls.read(tx).halts),
        oldest_approval=_age(tx, actions.c.asked_at, actions.c.state == ActionState.AWAITING),
        most_overdue_run=_age(tx, runs.c.due_at, runs.c.due_at.is_not(None)),
        oldest_notification=_age(tx, notifications.c.created_at, notifications.c.due_at.is_not(None)),
    )


def _tally(tx: Transaction, chosen: ColumnElement[bool]) -> Tally:
    query = select(actions.c.tool, actions.c.state, func.count()).where(chosen)
    rows = tx.connection.execute(query.group_by(actions.c.tool, actions.c.state))
    return {(tool, state): count for tool, state, count in rows}


def _runs(tx: Transaction, status: RunStatus, *chosen: ColumnElement[bool]) -> int:
    return tx.connection.execute(select(func.count()).where(runs.c.status == status, *chosen)).scalar_one()


def _age(tx: Transaction, time: ColumnElement[Any], chosen: ColumnElement[bool]) -> float:
    oldest = tx.connection.execute(select(func.min(time)).where(chosen)).scalar()
    return max((tx.now - oldest).total_seconds(), 0.0) if oldest else 0.0
