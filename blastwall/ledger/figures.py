"""Counts over time: each approver's load, and what becomes of each tool's writes."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Date, Float, bindparam, cast, func, select

from blastwall.infra.statements import Prepared
from blastwall.ledger.tables import actions, confirmations
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import ActionState
from blastwall_client.views import ApproverLoad, ToolDay

_DAY = timedelta(days=1)
_THEIRS = Prepared(
    select(confirmations)
    .where(confirmations.c.approver == bindparam("approver"), confirmations.c.at > bindparam("since"))
    .order_by(confirmations.c.at.desc())
    .limit(1_000)
)


@dataclass(frozen=True, kw_only=True)
class ConfirmationRow:
    """One time that a person decided, about however many writes."""

    id: str
    approver: str
    tool: str
    at: datetime
    waited: float
    hasty: bool
    alert: str | None = None
    """What the tool's owner was told on account of it."""


def last_day_of(tx: Transaction, approver: str) -> list[ConfirmationRow]:
    """Newest first."""
    return tx.rows(ConfirmationRow, _THEIRS, approver=approver, since=tx.now - _DAY)


def add(tx: Transaction, row: ConfirmationRow) -> None:
    tx.insert(confirmations, [row])


def loads(tx: Transaction, days: int, approver: str | None) -> list[ApproverLoad]:
    columns = confirmations.c
    query = select(
        columns.approver,
        func.count().filter(columns.at > tx.now - _DAY).label("last_day"),
        (cast(func.count(), Float) / func.count(cast(columns.at, Date).distinct())).label("per_day"),
        func.percentile_cont(0.5).within_group(columns.waited).label("median_seconds"),
        func.count().filter(columns.hasty).label("hasty"),
        func.mode().within_group(columns.tool).label("busiest_tool"),
    ).where(columns.at > tx.now - days * _DAY, *([columns.approver == approver] if approver else []))
    return tx.rows(ApproverLoad, query.group_by(columns.approver).order_by(columns.approver))


def days_of(tx: Transaction, tool: str, days: int) -> list[ToolDay]:
    columns, day = actions.c, cast(actions.c.created_at, Date).label("day")
    counted = {
        "asked": columns.asked_at.is_not(None),
        "approved": columns.approver.is_not(None),
        "rejected": columns.state == ActionState.REJECTED,
        "edited": columns.edited,
        "sent": columns.sent_at.is_not(None),
        "undone": columns.state == ActionState.UNDONE,
    }
    counts = (func.count().filter(condition).label(name) for name, condition in counted.items())
    query = select(day, func.count().label("proposed"), *counts).where(
        columns.tool == tool,
        columns.created_at > tx.now - days * _DAY,
        columns.state != ActionState.SIMULATED,
    )
    return tx.rows(ToolDay, query.group_by(day).order_by(day))
