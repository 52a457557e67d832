"""Rates and totals are counted from the actions themselves, so no counter can drift from them."""

from datetime import timedelta
from decimal import Decimal

from sqlalchemy import ColumnElement, bindparam, func, or_, select

from blastwall.domain.durations import Rate
from blastwall.domain.targets import canonical_name
from blastwall.infra.statements import Prepared
from blastwall.ledger.rows import RunRow
from blastwall.ledger.tables import actions
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import UNSENT, ActionState

_SENT = select(func.count()).where(
    actions.c.tool == bindparam("tool"),
    actions.c.sent_at > bindparam("since"),
    actions.c.state != ActionState.FAILED,
)
_SENT_BY_ALL, _SENT_BY = Prepared(_SENT), Prepared(_SENT.where(actions.c.requester == bindparam("user")))


def lock(tx: Transaction, tool: str, user: str | None) -> None:
    """Keep others from charging this rate until the transaction ends. With no user, the total rate."""
    tx.lock_name(f"rate {tool} {user or '*'}")


def used(tx: Transaction, tool: str, user: str | None, rate: Rate) -> int:
    parameters = {"tool": tool, "since": tx.now - timedelta(seconds=rate.seconds), "user": user}
    return int((_SENT_BY if user else _SENT_BY_ALL).value(tx.connection, **parameters))


def is_on(tx: Transaction, target: str | None) -> ColumnElement[bool]:
    """Whether a write's amount counts towards this record's total."""
    names = tx.with_pseudonyms(canonical_name(target or ""))
    return actions.c.record.in_(names) | actions.c.receipt_record.in_(names)


def spent(tx: Transaction, run: RunRow, step: int, tool: str, target: str | None) -> dict[str, Decimal]:
    """The amounts that have gone out or may have, and those of the run's earlier steps that still may."""
    columns = actions.c
    in_run, is_own = columns.run_id.in_(run.lineage), (columns.run_id == run.id) & (columns.step == step)
    ahead = (
        (columns.run_id == run.id)
        & (columns.step < step)
        & columns.state.in_([*UNSENT, ActionState.SIMULATED])
    )
    counts = (columns.sent_at.is_not(None) & (columns.state != ActionState.FAILED)) | ahead
    today = (columns.requester == run.requester) & (ahead | (columns.sent_at > tx.now - timedelta(days=1)))
    groups = {"run": in_run, "target": is_on(tx, target), "day": today}
    sums = (
        func.coalesce(func.sum(columns.amount).filter(group), 0).label(name) for name, group in groups.items()
    )
    query = select(*sums).where(columns.tool == tool, counts, ~is_own, or_(*groups.values()))
    return dict(tx.connection.execute(query).mappings().one())
