"""The writes of all runs to one record. Blastwall sends them one at a time."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, any_, bindparam, func, select

from blastwall.domain.targets import canonical_name, names_a_record
from blastwall.domain.verdicts import Proposal
from blastwall.infra.statements import Prepared
from blastwall.ledger.rows import IN_USE, ActionRow
from blastwall.ledger.tables import actions
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import ActionState

_USES = Prepared(
    select(*actions.c["id", "state", "exclusive", "lands_by", "in_use_until"]).where(
        (actions.c.record == any_(bindparam("names")))
        | (actions.c.receipt_record == any_(bindparam("names"))),
        actions.c.in_use_until > bindparam("since"),
        actions.c.system == bindparam("system"),
        actions.c.id != bindparam("own"),
    )
)
_POLL = timedelta(seconds=0.25)
_LONGEST_POLL = timedelta(seconds=5)


@dataclass(frozen=True)
class Use:
    """What other writes and undos are doing to a record."""

    busy_until: datetime | None = None
    """One is in flight or may still land, so look again at this time."""
    changed: bool = False
    """One has ended since the time that was asked about."""
    in_doubt: tuple[str, ...] = ()
    """The ids of those whose outcome is unknown."""
    may_still_land: bool = False


def use_of(
    tx: Transaction, system: str, proposal: Proposal, own: str = "", since: datetime | None = None
) -> Use:
    if proposal.target is None or not names_a_record(proposal.target):
        return Use()
    return _use(
        tx, system, [canonical_name(proposal.target)], own, since, exclusive=proposal.depends_on_record
    )


def lock_for_write(tx: Transaction, action: ActionRow, fresh: Proposal, previewed_at: datetime) -> Use:
    """Nobody else can commit an intent for the record until this transaction ends."""
    if fresh.target and names_a_record(fresh.target):
        _lock(tx, action.system, [canonical_name(fresh.target)])
    return use_of(tx, action.system, fresh, action.id, previewed_at)


def lock_for_undo(tx: Transaction, action: ActionRow) -> Use:
    names = sorted(name for name in (action.record, action.receipt_record) if name and names_a_record(name))
    _lock(tx, action.system, names)
    return _use(tx, action.system, names, action.id, None, exclusive=True) if names else Use()


def same_as(tx: Transaction, action: ActionRow) -> ColumnElement[bool]:
    """By the exact target, as the receiver may tell apart ids that have one canonical name.

    A pseudonym keeps only the canonical name, so an erased write counts under any spelling.
    """
    columns, erased = actions.c, tx.pseudonym(canonical_name(action.target or ""))
    by_preview = (columns.record == erased) & columns.receipt_record.is_(None)
    same_name = (columns.target == action.target) | by_preview | (columns.receipt_record == erased)
    return same_name & (columns.system == action.system)


def sent_after(tx: Transaction, action: ActionRow, states: Collection[ActionState]) -> list[ActionRow]:
    """The writes of any run that went to the same record later, oldest first."""
    if action.target is None or not names_a_record(action.target):
        return []
    when = func.coalesce(actions.c.sent_at, actions.c.created_at)
    later = same_as(tx, action), when > (action.sent_at or action.created_at), actions.c.state.in_(states)
    return tx.rows(ActionRow, select(actions).where(*later).order_by(when))


def assign_system(tx: Transaction, tool: str, system: str) -> None:
    """A tool's earlier writes follow it when its system gets another name, as their undos go through it."""
    tx.connection.execute(
        actions.update().where(actions.c.tool == tool, actions.c.system != system).values(system=system)
    )


def _lock(tx: Transaction, system: str, names: list[str]) -> None:
    for name in names:
        tx.lock_name(f"record {system} {name}")


def _use(
    tx: Transaction, system: str, names: list[str], own: str, since: datetime | None, *, exclusive: bool
) -> Use:
    names = tx.with_pseudonyms(*names)
    found = _USES.rows(
        tx.connection, {"names": names, "system": system, "own": own, "since": since or tx.now}
    )
    found = [row for row in found if exclusive or row["exclusive"] or row["state"] is ActionState.UNDOING]
    unsettled = [row for row in found if row["in_use_until"] == IN_USE]
    doubted = [row for row in unsettled if row["state"] not in (ActionState.SENDING, ActionState.UNDOING)]
    landing = [row["lands_by"] for row in doubted if row["lands_by"] and row["lands_by"] > tx.now]
    waits = [min(time, tx.now + _LONGEST_POLL) for time in landing] + [tx.now + _POLL] * (
        unsettled != doubted
    )
    return Use(
        busy_until=max(waits, default=None),
        changed=found != unsettled,
        in_doubt=tuple(sorted(row["id"] for row in doubted)),
        may_still_land=bool(landing),
    )
