"""What the caller may see. What they may not see does not exist for them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Protocol, TypeVar

from blastwall.domain.errors import NotFound
from blastwall.domain.requests import Paging
from blastwall.domain.states import ActionState, RunKind
from blastwall.ledger import controls, people, runs
from blastwall.ledger.rows import ActionRow, RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.rights import Rights, reaches_others
from blastwall.service.caller import Caller

_MOST_SCANNED = 5_000


class _Identified(Protocol):
    @property
    def id(self) -> str: ...


_Row = TypeVar("_Row", bound=_Identified)


class Access:
    """For one transaction, under the policy as it then is."""

    def __init__(self, caller: Caller, tx: Transaction) -> None:
        self.caller, self.tx = caller, tx
        self.policy_version = controls.read(tx).policy_version
        self.policy = caller.engine.policy(tx, self.policy_version)
        self.person = cache(lambda name: caller.user if name == caller.user.name else people.person(tx, name))
        self._sees: dict[str, bool] = {}

    def rights(self, over: RunRow | ActionRow) -> Rights:
        escalated = isinstance(over, ActionRow) and over.escalated
        return Rights(self.policy, self.caller.user, self.person(over.requester), over.agent, escalated)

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

    def sees_run(self, run: RunRow) -> bool:
        if run.id not in self._sees:
            actions = runs.concerned_by(self.tx, run)
            if run.kind is RunKind.UNDO and actions:
                own = run.requester == self.caller.user.name
                self._sees[run.id] = own or all(self.sees_action(action) for action in actions)
            else:
                self._sees[run.id] = self._sees_all(run, actions)
        return self._sees[run.id]

    def sees_action(self, action: ActionRow) -> bool:
        if self._sees.get(action.run_id) or self._sees_all(action, [action]):
            return True
        run = None if action.run_id in self._sees else runs.run(self.tx, action.run_id)
        return run is not None and self.sees_run(run)

    def may_approve(self, action: ActionRow) -> bool:
        return self.rights(action).may_approve(runs.proposal_of(self.tx, action))

    def may_undo(self, action: ActionRow) -> bool:
        return self.rights(action).may_undo([runs.proposal_of(self.tx, action)])

    def may_undo_run(self, run: RunRow) -> bool:
        """Which is also the right to cancel, continue and dismiss it."""
        return self.rights(run).may_undo(runs.proposals_of(self.tx, runs.concerned_by(self.tx, run)))

    def searched_user(self, asked_for: str | None) -> str | None:
        """The user to narrow a search to. It spares somebody who sees only their own runs all the rest."""
        if asked_for is not None:
            return str(self.person(asked_for).name)
        return None if reaches_others(self.policy, self.caller.user) else self.caller.user.name

    def _sees_all(self, owner: RunRow | ActionRow, actions: Sequence[ActionRow]) -> bool:
        proposals = runs.proposals_of(self.tx, actions)
        put_to_people = [
            proposal
            for action, proposal in zip(actions, proposals, strict=True)
            if action.asked_at or action.state is ActionState.UNKNOWN or action.doubtful
        ]
        rights = replace(self.rights(owner), escalated=any(action.escalated for action in actions))
        return rights.may_see(proposals, put_to_people)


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
