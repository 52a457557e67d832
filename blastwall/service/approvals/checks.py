"""What every decision about an action goes through: lock, right, state, digest, and the signal."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from blastwall.domain.values import JsonObject
from blastwall.engine.next_step import expire_if_due
from blastwall.engine.summaries import name_of
from blastwall.infra.database import urgently
from blastwall.ledger import runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access import refusals
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access, no_such_action
from blastwall_client.errors import BlastwallError, Forbidden, InvalidInput, Stale
from blastwall_client.states import ActionState, RunStatus
from blastwall_client.verdicts import Notice

_T = TypeVar("_T")


async def decide(
    caller: Caller,
    verb: str,
    digests: Mapping[str, str | None],
    work: Callable[[Access, LockedRun, list[ActionRow]], _T],
    *,
    state: ActionState = ActionState.AWAITING,
    wake: bool = True,
) -> _T:
    """Do `work` to actions of one run, all or none. It refuses by raising before it changes anything.

    A refusal is traced, so it is raised only after the transaction has committed.
    """

    def attempt(tx: Transaction) -> tuple[str, _T | BlastwallError]:
        locked = _lock_run_of(tx, list(digests))
        access, found = Access(caller, tx), runs.actions_by_id(tx, list(digests))
        actions = sorted(found.values(), key=lambda action: action.step)
        action = actions[0]
        try:
            for action in actions:
                _check(access, locked, verb, action, state, digests[action.id])
            outcome = work(access, locked, actions)
        except BlastwallError as error:
            refusals.note(locked, action, caller.user.name, verb, error)
            return locked.run.id, error
        if locked.run.status is RunStatus.WAITING and not runs.actions_of(
            tx, locked.run.id, [ActionState.AWAITING]
        ):
            locked.set(status=RunStatus.RUNNING)
        return locked.run.id, outcome

    with urgently():
        run_id, outcome = await caller.ledger.transact(attempt)
    if isinstance(outcome, BlastwallError):
        raise outcome
    if wake:
        await caller.starter.confirm(run_id)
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


def _lock_run_of(tx: Transaction, action_ids: list[str]) -> LockedRun:
    found = runs.actions_by_id(tx, action_ids)
    if missing := [action_id for action_id in action_ids if action_id not in found]:
        raise no_such_action(missing[0])
    run_ids = {action.run_id for action in found.values()}
    if len(run_ids) > 1:
        raise InvalidInput("digests: the actions must all be of one run")
    return LockedRun.lock(tx, run_ids.pop())


def _check(
    access: Access, locked: LockedRun, verb: str, action: ActionRow, state: ActionState, digest: str | None
) -> None:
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
        raise Stale(f"the write is {action.state}, not {state}", code="already_decided")
    if digest not in (None, action.digest) and digest != access.tx.keyed_digest(action.digest):
        raise Stale("the write has changed since you saw it; look at it again", code="stale_digest")
    # Approving twice is no mistake: it counts once, and shows the progress.
    if (
        verb == "approve"
        and (why_not := access.tally(action).why_not_asked(access.user))
        and why_not.code != "counted"
    ):
        raise Forbidden(
            f"{name_of(action)}: {why_not.message} {access.user.name} may still reject it", code=why_not.code
        )
