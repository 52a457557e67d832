"""Whether a write may be undone: by what the ledger knows, and by how its record looks now."""

from collections.abc import Collection, Sequence
from functools import partial

from blastwall.domain.values import Json, JsonObject, agree, same_field
from blastwall.domain.verdicts import Proposal
from blastwall.engine.engine import Engine
from blastwall.engine.receipts import STANDING
from blastwall.ledger import people, records, runs
from blastwall.ledger.history import history_before
from blastwall.ledger.rows import ActionRow, UndoRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.rights import Rights
from blastwall.tools.definitions import WriteTool
from blastwall_client.states import NOT_UNDONE, UNDO_STUCK, ActionState, UndoOutcome
from blastwall_client.verdicts import Notice

Obstacle = tuple[UndoOutcome, Notice]
Ending = tuple[UndoOutcome, Notice | None]

_S, _O = ActionState, UndoOutcome
_BY_STATE = {
    _S.UNKNOWN: (_O.HELD_BACK, "Its outcome is unknown, and it may yet land. Resolve it first."),
    _S.SENDING: (_O.HELD_BACK, "It is being sent."),
    _S.UNDOING: (_O.HELD_BACK, "Another undo is at work on it."),
    _S.UNDONE: (_O.STAYS, "It is undone already."),
    _S.DISMISSED: (_O.STAYS, "A person has decided that it stays."),
}
STAYING = (_S.APPLIED, _S.DISMISSED)


def obstacle(tx: Transaction, tool: WriteTool | None, action: ActionRow, *, force: bool) -> Obstacle | None:
    """Why the action cannot be undone, judged by the action alone."""
    if action.state not in STANDING:
        outcome, message = _BY_STATE.get(action.state, (_O.STAYS, "It never happened."))
        return outcome, Notice(code=action.state, message=message)
    if tool is None or not tool.has("undo"):
        why = "has no undo" if tool else "is no longer set up"
        return _O.STAYS, Notice(code="no_undo", message=f"{action.tool} {why}.")
    if not tx.read_content(action.proposal):
        message = "Its payload and the record's earlier state have been erased, so it cannot be undone."
        return _O.STAYS, Notice(code="erased", message=message)
    if action.state is _S.CONFLICT and not (force or action.undo_in_doubt or tool.has("current")):
        message = "An earlier undo met a conflict, and its record cannot be checked. Force or dismiss it."
        return _O.HELD_BACK, Notice(code=action.state, message=message)
    if action.undo_in_doubt and action.lands_by and tx.now < action.lands_by:
        message = (
            f"An earlier undo may still land until {action.lands_by:%Y-%m-%d %H:%M:%S} UTC. Ask again then."
        )
        return _O.HELD_BACK, Notice(code="may_still_land", message=message)
    return None


def lost_right(engine: Engine, tx: Transaction, undo: UndoRow, action: ActionRow) -> Obstacle | None:
    """Check the right to undo again, as it may have been revoked since the undo was asked for."""
    if _rights(engine, tx, undo, action).may_take_back(runs.proposal_of(tx, action)):
        return None
    message = f"{undo.undoer} asked for this, and has since lost the right to."
    return _O.HELD_BACK, Notice(code="undoer_revoked", message=message)


def no_right_to_force(
    engine: Engine, tx: Transaction, undo: UndoRow, action: ActionRow, fresh: Proposal | None
) -> Obstacle | None:
    """`fresh` is a new preview of the write, if there is one: the record may have a new owner by now."""
    if _rights(engine, tx, undo, action).may_force(runs.proposal_of(tx, action), fresh):
        return None
    message = f"Force takes a present right to the record, and {undo.undoer} has none."
    return _O.HELD_BACK, Notice(code="force_forbidden", message=message)


def _rights(engine: Engine, tx: Transaction, undo: UndoRow, action: ActionRow) -> Rights:
    undoer, requester = people.person(tx, undo.undoer), people.person(tx, action.requester)
    policy = engine.policy(tx)
    history = partial(history_before, tx, action, policy.reads)
    return Rights(policy, undoer, requester, action.agent, action.escalated, history=history)


def doubt_in_the_way(use: records.Use, *, force: bool) -> Obstacle | None:
    if not use.in_doubt or (force and not use.may_still_land):
        return None
    message = (
        f"The outcome of another write or undo to this record is unknown. Resolve {use.in_doubt[0]} first."
    )
    return _O.HELD_BACK, Notice(code="held_back", message=message)


def newer_write_in_the_way(
    tx: Transaction, undo: UndoRow, action: ActionRow, *, by_field: bool
) -> Obstacle | None:
    """Undoing beneath a newer write that stays would leave the record in a state that it never had.

    A merge accepts that, so `by_field` it waits only for the writes to its own fields.
    """
    newer = runs.newer_on_undo_list(tx, undo, action, NOT_UNDONE)
    if not undo.force:
        newer += _newer_writes_left(tx, undo, action, UNDO_STUCK)
    own = runs.proposal_of(tx, action).before or {}
    for other in newer:
        # Creates can share a target without sharing a record. An erased write may be a create or not.
        theirs = tx.read_content(other.proposal).get("before", {})
        if theirs is not None and not (by_field and theirs and own.keys().isdisjoint(theirs)):
            message = f"A newer write to this record is not undone ({other.id})."
            return _O.HELD_BACK, Notice(code="held_back", message=message)
    return None


def written_over(tx: Transaction, undo: UndoRow, action: ActionRow) -> list[ActionRow]:
    """The newer writes that stay, and that undoing this one whole would overwrite."""
    return overwritten_by_undo(tx, action, _newer_writes_left(tx, undo, action, STAYING))


def overwritten_by_undo(tx: Transaction, action: ActionRow, later: Sequence[ActionRow]) -> list[ActionRow]:
    """Those of the later writes that changed a field which the undo puts back. Undoing a create takes all."""
    own = runs.proposal_of(tx, action)
    fields = (own.after or {}).keys() & (own.after or {} if own.before is None else own.before).keys()
    takes_all = own.before is None and own.receipt_target is not None
    pairs = zip(later, runs.proposals_of(tx, later), strict=True)
    return [row for row, theirs in pairs if takes_all or fields & changed_fields(theirs)]


def changed_fields(proposal: Proposal) -> set[str]:
    before, after = proposal.before or {}, proposal.after or {}
    return {name for name in before.keys() & after.keys() if before[name] != after[name]}


def _newer_writes_left(
    tx: Transaction, undo: UndoRow, action: ActionRow, states: Collection[ActionState]
) -> list[ActionRow]:
    """The newer writes to the record, but for those that this dry run would have undone by now."""
    newer = records.sent_after(tx, action, states)
    cleared = {row.id for row in runs.newer_on_undo_list(tx, undo, action, [_O.WOULD_UNDO])} if newer else ()
    return [row for row in newer if row.id not in cleared]


def as_written(proposal: Proposal, outcome: JsonObject) -> JsonObject | None:
    """The record as the write left it: as it was read back, or else as previewed."""
    return _as_fields(outcome.get("written", proposal.after))


def differences(proposal: Proposal, outcome: JsonObject, now: Json) -> JsonObject:
    """The fields that are no longer as written, with their present values."""
    written, present = as_written(proposal, outcome) or {}, _as_fields(now)
    if present is None:
        return {}
    if "written" in outcome:
        present = dict.fromkeys(written) | present
    elif proposal.before is not None and written:  # Nothing is known of its other fields.
        present = {name: value for name, value in present.items() if name in written}
    return {name: value for name, value in present.items() if not same_field(name, present, written)}


def _as_fields(state: Json) -> JsonObject | None:
    return state if state is None or isinstance(state, dict) else {"value": state}


def conflict(proposal: Proposal, outcome: JsonObject, now: Json) -> Notice | None:
    """Why the record is no longer as the write left it."""
    written: Json = outcome.get("written", proposal.after)
    same = now == written if "written" in outcome else _agrees_with_after(proposal, now)
    if same:
        return None
    if now is None:
        return Notice(code="conflict", message="The record has been deleted since.")
    if same is None:
        return Notice(code="conflict", message="There is no telling whether the record has changed since.")
    both = isinstance(now, dict) and isinstance(written, dict)
    fields = [name for name in written if now.get(name) != written[name]] if both else []
    which = f" ({', '.join(fields[:10])})" if fields else ""
    return Notice(
        code="conflict", message=f"Someone has changed the record since{which}. Their change stays."
    )


def _agrees_with_after(proposal: Proposal, now: Json) -> bool | None:
    """For a write that was not read back. Undoing a create takes all its fields, so `after` must have all."""
    same = agree(now, proposal.after)
    if same and proposal.before is None and not now.keys() <= (proposal.after or {}).keys():
        return None
    return same


def looks_undone(proposal: Proposal, outcome: JsonObject, now: Json) -> bool:
    """Whether the record shows that an undo has landed. It can only if it showed the write."""
    written = outcome.get("written", proposal.after or {})
    if proposal.before is None:
        return now is None and written is not None
    if written is None or (proposal.after is None and "written" not in outcome):  # It deleted the record.
        return bool(agree(now, proposal.before))
    return bool(agree(now, proposal.before)) and agree(written, proposal.before) is False
