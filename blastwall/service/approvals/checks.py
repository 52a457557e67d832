"""What every decision about an action goes through: lock, right, state, digest, and the signal."""

import asyncio
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from blastwall.domain.values import JsonObject
from blastwall.engine.next_step import expire_if_due
from blastwall.infra.database import urgently
from blastwall.ledger import controls, runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access import refusals
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access, no_such_action
from blastwall.service.approvals import versions
from blastwall.service.approvals.repeats import is_repeat
from blastwall_client.errors import BlastwallError, Forbidden, InvalidInput, Stale
from blastwall_client.states import ActionState, RunStatus
from blastwall_client.verdicts import Notice

_T = TypeVar("_T")
_MOST_NAMED = 10
_BY_PEOPLE = ("approved", "rejected", "resolved")


class Asked(NamedTuple):
    verb: str
    digest: str | None


async def decide(
    caller: Caller,
    verb: str,
    digests: Mapping[str, str | None],
    work: Callable[[Access, LockedRun, list[ActionRow]], _T],
    *,
    state: ActionState = ActionState.AWAITING,
    wake: bool = True,
) -> _T:
    """Like `decide_across`, for one verb and the actions of one run."""

    def in_one_run(access: Access, actions: list[ActionRow]) -> _T:
        if len({action.run_id for action in actions}) > 1:
            raise InvalidInput("digests: the actions must all be of one run")
        return work(access, LockedRun.lock(access.tx, actions[0].run_id), actions)

    asked = {action_id: Asked(verb, digest) for action_id, digest in digests.items()}
    return await decide_across(caller, asked, in_one_run, state=state, wake=wake)


async def decide_across(
    caller: Caller,
    asked: Mapping[str, Asked],
    work: Callable[[Access, list[ActionRow]], _T],
    *,
    state: ActionState = ActionState.AWAITING,
    wake: bool = True,
) -> _T:
    """Do `work` to actions of any runs, all or none. It refuses by raising before it changes anything.

    `work` also gets those that the caller has decided in this way before, which are no longer in `state`.
    A refusal is traced, so it is raised only after the transaction has committed.
    """

    def attempt(tx: Transaction) -> tuple[list[str], _T | BlastwallError]:
        locks = _lock_runs_of(tx, list(asked))
        access, found = Access(caller, tx), runs.actions_by_id(tx, list(asked))
        actions = sorted(found.values(), key=lambda action: (action.run_id, action.step))
        tx.preload(action.proposal for action in actions)
        if refusal := _check_all(access, actions, asked, state):
            return [], refusal
        try:
            outcome = work(access, actions)
        except BlastwallError as error:
            _trace(access, actions[0], asked, error)
            return [], error
        run_ids = sorted({action.run_id for action in actions if action.state is state})
        for locked in locks:
            is_due = locked.run.id in run_ids and locked.run.status is RunStatus.WAITING
            if is_due and not runs.actions_of(tx, locked.run.id, [ActionState.AWAITING]):
                locked.set(status=RunStatus.RUNNING)
        return run_ids, outcome

    with urgently():
        run_ids, outcome = await caller.ledger.transact(attempt)
    if isinstance(outcome, BlastwallError):
        raise outcome
    if wake:
        await asyncio.gather(*map(caller.starter.confirm, run_ids))
    return outcome


def standing_of(access: Access) -> JsonObject:
    """The decider's roles and the policy's version, so that the decision explains itself later."""
    return {
        "roles": access.policy.roles_of(access.caller.user),
        "policy": access.policy_version,
    }


def check_cannot_land(locked: LockedRun, action: ActionRow, what: str) -> None:
    """Nobody can say that a request was not done while it may still land."""
    if action.lands_by and locked.now < action.lands_by:
        until = f"{action.lands_by:%Y-%m-%d %H:%M:%S} UTC"
        raise Stale(f"the {what} may still land until {until}; look again after that", code="may_still_land")


def said(code: str, deed: str, name: str, note: str | None) -> Notice:
    return Notice(code=code, message=f"{deed} by {name}: {note}" if note else f"{deed} by {name}.")


def _lock_runs_of(tx: Transaction, action_ids: list[str]) -> list[LockedRun]:
    """In the order of their ids, so that two tables which share runs cannot deadlock."""
    found = runs.actions_by_id(tx, action_ids)
    if missing := [action_id for action_id in action_ids if action_id not in found]:
        raise no_such_action(missing[0])
    return [LockedRun.lock(tx, run_id) for run_id in sorted({action.run_id for action in found.values()})]


def _check_all(
    access: Access, actions: list[ActionRow], asked: Mapping[str, Asked], state: ActionState
) -> BlastwallError | None:
    """The first refusal of a right, or else one that names each write which is not as it was seen."""
    stale: list[tuple[ActionRow, Stale]] = []
    for action in actions:
        verb, digest = asked[action.id]
        try:
            _check(access, LockedRun.lock(access.tx, action.run_id), verb, action, state, digest)
        except Stale as error:
            stale.append((action, error))
        except BlastwallError as error:
            _trace(access, action, asked, error)
            return error
    for action, refusal in stale:
        _trace(access, action, asked, refusal)
    if len(actions) == 1 or not stale:
        return stale[0][1] if stale else None
    causes = [f"{action.title} ({action.id}): {why.message.rstrip('.')}." for action, why in stale]
    more = f" And {len(stale) - _MOST_NAMED:,} more." if len(stale) > _MOST_NAMED else ""
    return Stale(
        f"nothing was decided, because of {len(stale):,} of these {len(actions):,} writes. "
        + " ".join(causes[:_MOST_NAMED])
        + more,
        code=stale[0][1].code,
    )


def _trace(access: Access, action: ActionRow, asked: Mapping[str, Asked], error: BlastwallError) -> None:
    if error.code == "stale_digest":  # Its message quotes values that may be masked for the trace's readers.
        error = Stale("the write had changed since it was seen", code=error.code)
    locked = LockedRun.lock(access.tx, action.run_id)
    refusals.note(locked, action, access.user.name, asked[action.id].verb, error)


def _check(
    access: Access, locked: LockedRun, verb: str, action: ActionRow, state: ActionState, digest: str | None
) -> None:
    is_as_seen = versions.is_present(access, action, digest)
    if (
        action.state is not state
        and is_as_seen
        and is_repeat(access, action, verb)
        and access.sees_action(action)
    ):
        return
    if verb == "approve" and access.may_review(action) and not access.may_approve(action):
        why = "it keeps whoever edits a write from approving it"
        if editors := " and ".join(runs.proposal_of(access.tx, action).co_requesters):
            why = (
                f"an edit raised its amount or sent it elsewhere, so {editors} now counts as a requester too"
            )
        raise Forbidden(f"the policy does not let {access.user.name} approve this write: {why}")
    if not (access.may_resolve(action) if verb == "resolve" else access.may_review(action)):
        if not access.sees_action(action):
            raise no_such_action(action.id)
        raise Forbidden(f"the policy does not let {access.caller.user.name} {verb} this write")
    action = expire_if_due(locked, action)
    if action.state is ActionState.EXPIRED:
        raise Stale("the request has expired, and nothing was sent", code="expired")
    if action.state is not state:
        reasons = runs.reasons_of(access.tx, action)
        how = "".join(f". {each.message}" for each in reasons if each.code in _BY_PEOPLE)
        how = how or (f". Approved by {', '.join(action.approvals)}." if action.approver else "")
        raise Stale(f"the write is {action.state}, not {state}{how}", code="already_decided")
    if not is_as_seen:
        raise versions.changed_since(access, action, str(digest))
    if verb == "approve" and (halt := controls.halt_on(access.tx, access.controls, action.tool)):
        message = f"nothing can be approved now, and it goes on waiting. Writes are halted by {halt}"
        raise Stale(message, code="halted")
    # Approving twice is no mistake: it counts once, and shows the progress.
    if (
        verb == "approve"
        and (why_not := access.tally(action).why_not_asked(access.user))
        and why_not.code != "counted"
    ):
        raise Forbidden(
            f"{action.title}: {why_not.message} {access.user.name} may still reject it", code=why_not.code
        )
