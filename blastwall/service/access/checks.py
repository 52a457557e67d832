"""Finding what the caller asks for. What they may not see does not exist for them."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from blastwall.domain.requests import Paging
from blastwall.ledger import runs
from blastwall.ledger.rows import ActionRow, RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.policy import Policy
from blastwall.policies.rights import may_oversee, reaches_others
from blastwall.service.access.caller import Caller
from blastwall.service.access.visibility import Viewer
from blastwall_client.errors import Forbidden, NotFound
from blastwall_client.states import TOUCHED

_MOST_SCANNED = 5_000


class _Identified(Protocol):
    @property
    def id(self) -> str: ...


_Row = TypeVar("_Row", bound=_Identified)


class Access(Viewer):
    def __init__(self, caller: Caller, tx: Transaction) -> None:
        super().__init__(caller.engine, caller.user, tx, caller.bound_agent)
        self.caller = caller

    def run(self, run_id: str) -> RunRow:
        """By its id, or by the id that the caller gave it."""
        run = runs.run(self.tx, run_id) or runs.run_by_client_id(self.tx, self.caller.user.name, run_id)
        if run is None or not self.sees_run(run):
            raise NotFound(f"there is no run {run_id} that you may see")
        return run

    def action(self, action_id: str) -> ActionRow:
        action = runs.action(self.tx, action_id)
        if action is None or not self.sees_action(action):
            raise no_such_action(action_id)
        return action

    def whole_run(self, run_id: str, *, with_attributes: bool = False) -> RunRow:
        """The run, if the caller may see all of it, as an export or a replay needs."""
        run = self.run(run_id)
        is_whole = self.sees_everything(run) and not self.masked_writes(run)
        if not is_whole or (with_attributes and (self.forbidden_steps(run) or self.misses_later_values(run))):
            raise Forbidden(f"{run.id} holds what {self.user.name} may not see; all of it takes `audit`")
        return run

    def may_review(self, action: ActionRow) -> bool:
        return self.rights(action).may_review(runs.proposal_of(self.tx, action))

    def may_approve(self, action: ActionRow) -> bool:
        return self.rights(action).may_approve(runs.proposal_of(self.tx, action))

    def may_resolve(self, action: ActionRow) -> bool:
        return self.rights(action).may_resolve(runs.proposal_of(self.tx, action))

    def may_undo(self, action: ActionRow) -> bool:
        """The right to force is checked later, on the record as it then is."""
        rights, proposal = self.rights(action), runs.proposal_of(self.tx, action)
        would_write = action.state in TOUCHED and self.tx.read_content(action.proposal)
        return rights.may_take_back(proposal) if would_write else rights.may_undo([proposal])

    def may_undo_run(self, run: RunRow) -> bool:
        """The same right lets the caller cancel, continue and dismiss the run."""
        return self.rights(run).may_undo(runs.proposals_of(self.tx, runs.concerned_by(self.tx, run)))

    def searched_user(self, asked_for: str | None) -> str | None:
        """The user to filter a search by, so that one who sees only their own runs scans no others."""
        if asked_for is not None:
            return str(self.person(asked_for).name)
        return None if reaches_others(self.policy, self.caller.user) else self.caller.user.name


def no_such_action(action_id: str) -> NotFound:
    return NotFound(f"there is no action {action_id} that you may see")


def scan(
    paging: Paging, fetch: Callable[[str | None, int], list[_Row]], keep: Callable[[_Row], bool]
) -> tuple[list[_Row], str | None]:
    """One page of the rows that `keep` lets through, and the cursor of the next."""
    kept: list[_Row] = []
    cursor, batch = paging.cursor, max(paging.limit + 1, 50)
    for _ in range(0, _MOST_SCANNED, batch):
        rows = fetch(cursor, batch)
        for row in rows:
            if keep(row):
                if len(kept) == paging.limit:
                    return kept, cursor
                kept.append(row)
            cursor = row.id
        if len(rows) < batch:
            return kept, None
    return kept, cursor


def overseen_policy(caller: Caller, tx: Transaction) -> Policy:
    """The present policy, for an admin or an auditor."""
    if not may_oversee(policy := caller.engine.policy(tx), caller.user):
        raise Forbidden("this is about everybody's rights, so it takes `audit` or `admin`")
    return policy
