"""Placing and releasing legal holds."""

from blastwall.domain.audit import Hold, PlaceHold, ReleaseHold
from blastwall.ledger import people, runs, search
from blastwall.ledger.audit import holds
from blastwall.ledger.audit.holds import HoldRow
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.search import Selection
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.audit.rights import check_admin, check_overseer
from blastwall_client.errors import NotFound
from blastwall_client.views import Page


async def place(caller: Caller, request: PlaceHold) -> Hold:
    """Once this returns, nothing that it covers is erased, even by an erasure that is under way."""

    def work(tx: Transaction) -> Hold:
        check_admin(caller, tx, "place a legal hold")
        if request.run and runs.run(tx, request.run) is None:
            raise NotFound(f"there is no run {request.run}")
        person = known_name(tx, request.user) if request.user else None
        return _show(
            tx, holds.place(LockedControls.lock(tx), caller.user.name, request.reason, person, request.run)
        )

    return await caller.ledger.transact(work)


async def release(caller: Caller, hold_id: str, request: ReleaseHold) -> Hold:
    def work(tx: Transaction) -> Hold:
        check_admin(caller, tx, "release a legal hold")
        if (row := holds.release(LockedControls.lock(tx), caller.user.name, request.reason, hold_id)) is None:
            raise NotFound(f"no hold {hold_id} is in force")
        return _show(tx, row)

    return await caller.ledger.transact(work)


async def listed(caller: Caller) -> Page[Hold]:
    def find(tx: Transaction) -> Page[Hold]:
        check_overseer(caller, tx)
        return Page(items=[_show(tx, row) for row in holds.in_force(tx)])

    return await caller.ledger.transact(find)


def known_name(tx: Transaction, name: str) -> str:
    """In the ledger's spelling. A slip of the pen must not pass for a hold, or for an erasure, that took."""
    name = people.person(tx, name).name
    is_listed = any(person.name == name for person in people.everybody(tx))
    if not (is_listed or search.find_runs(tx, Selection(user=name), None, 1)):
        raise NotFound(f"there is no user {name}")
    return name


def _show(tx: Transaction, row: HoldRow) -> Hold:
    reason = tx.read_content(row.reason).get("reason", "")
    return Hold(id=row.id, user=row.person, run=row.run_id, by=row.placed_by, reason=reason, at=row.at)
