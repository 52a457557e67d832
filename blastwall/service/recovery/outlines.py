"""Who can settle what is open, and how much of it is told to those who answer for it and may not see it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import islice

from blastwall.domain.people import Person
from blastwall.ledger import people, runs
from blastwall.ledger.rows import ActionRow, RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.rights import Rights, may_administer, reaches_others
from blastwall.policies.rules import Verb
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.notifications.listing import mailbox_of
from blastwall_client.states import TOUCHED, ActionState
from blastwall_client.views import Outline

_MOST_NAMED = 5


async def outline(caller: Caller, which: str) -> Outline | None:
    """Of a write or a run that the caller was told about, or that is open and concerns them."""

    def find(tx: Transaction) -> Outline | None:
        access = Access(caller, tx)
        outliner, mailbox = Outliner(access), mailbox_of(access)
        if action := runs.action(tx, which):
            is_due = action.is_unresolved and outliner.concerns(action)
            return outliner.outline(action) if is_due or mailbox.mentions(action.run_id, action.id) else None
        if run := runs.run(tx, which):
            is_due = run.is_unresolved and outliner.concerns(run)
            return outliner.outline(run) if is_due or mailbox.mentions(run.id) else None
        return None

    return await caller.ledger.transact(find) if which.isprintable() else None


class Outliner:
    def __init__(self, access: Access) -> None:
        self._access, self._tx = access, access.tx
        self._names = {access.user.name.lower(), *access.policy.roles_of(access.user)}

    @property
    def answers_for_anything(self) -> bool:
        """False spares a search the runs of other people."""
        engine, policy = self._access.engine, self._access.policy
        owners = {tool.options.owner.lower() for tool in engine.catalog.writes.values()}
        is_admin = policy.may_ever(self._access.user, Verb.ADMIN)
        return is_admin or bool(engine.settings.triggers) or not self._names.isdisjoint(owners)

    def concerns(self, row: ActionRow | RunRow) -> bool:
        """Whether the person owns or administers one of its tools, or takes its trigger's hand-offs."""
        policy, user = self._access.policy, self._access.user
        if isinstance(row, ActionRow):
            if self._owns(row) or may_administer(policy, user, row.tool):
                return True
            return self._stands_in(self._access.run_of(row))
        if self._stands_in(row) or may_administer(policy, user):
            return True
        return any(map(self.concerns, runs.actions_of(self._tx, row.id)))

    def outline(self, row: ActionRow | RunRow) -> Outline:
        action = row if isinstance(row, ActionRow) else None
        return Outline(
            id=row.id,
            tool=action.tool if action else None,
            target=action.target if action and action.state in TOUCHED and self._owns(action) else None,
            user=row.requester,
            state=row.state if isinstance(row, ActionRow) else row.status,
            needs_attention=row.is_unresolved,
            at=row.created_at,
            who_can=self.who_can(row),
        )

    def may_settle(self, row: ActionRow | RunRow) -> bool:
        return self._rule(row)(self._access.rights(row))

    def who_can(self, row: ActionRow | RunRow) -> list[str]:
        rule, rights = self._rule(row), self._access.rights(row)
        candidates = {user.name: user for user in (rights.requester, *self._deciders)}
        able = (name for name, user in candidates.items() if rule(replace(rights, user=user)))
        return list(islice(able, _MOST_NAMED))

    def _rule(self, row: ActionRow | RunRow) -> Callable[[Rights], bool]:
        if isinstance(row, RunRow):
            proposals = runs.proposals_of(self._tx, runs.concerned_by(self._tx, row))
            return lambda rights: rights.may_undo(proposals)
        proposal = runs.proposal_of(self._tx, row)
        if row.state is ActionState.UNKNOWN:
            return lambda rights: rights.may_resolve(proposal)
        if row.state in TOUCHED and not row.needs_attention:
            return lambda rights: rights.may_take_back(proposal)
        if row.asked_at or row.again_of:
            return lambda rights: rights.may_follow_up(proposal)
        return lambda rights: rights.may_undo([proposal])  # An approver has never been shown it.

    def _owns(self, action: ActionRow) -> bool:
        return action.owner.lower() in self._names

    def _stands_in(self, run: RunRow) -> bool:
        return not self._names.isdisjoint(map(str.lower, run.hand_off_to))

    @cached_property
    def _deciders(self) -> list[Person]:
        policy = self._access.policy
        return [user for user in policy.everybody(people.everybody(self._tx)) if reaches_others(policy, user)]
