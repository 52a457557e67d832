"""Recording that a write has landed, whether its receiver or a person says so."""

from contextlib import suppress
from typing import Any

from blastwall.domain.people import SYSTEM
from blastwall.domain.redaction import redact_result
from blastwall.domain.targets import canonical_name
from blastwall.domain.values import JsonObject, as_json, overlay, pick
from blastwall.domain.verdicts import Proposal
from blastwall.engine import notices
from blastwall.engine.context import StepContext
from blastwall.engine.previews import read_current
from blastwall.ledger import runs, tries
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow, Content
from blastwall.ledger.transaction import Transaction
from blastwall.tools.definitions import WriteTool
from blastwall.tools.write import is_target
from blastwall_client.errors import InvalidInput
from blastwall_client.states import NEVER_HAPPENED, UNDO_STUCK, ActionState
from blastwall_client.verdicts import Notice

NO_RECEIPT = "no_receipt"
"""In the outcome of a write that a person resolved as applied, when no receipt was given or found."""
STANDING = UNDO_STUCK | {ActionState.APPLIED}
"""The states of a write that was done, and that an undo can still take back."""
_DUPLICATE = Notice(code="duplicate", message="Another try of this write was done too, so it was done twice.")


async def outcome_of(
    context: StepContext,
    tool: WriteTool,
    action: ActionRow,
    proposal: Proposal,
    answer: object,
    *,
    late: bool,
) -> JsonObject:
    """The receipt, and the state that a later undo must still find."""
    receipt = _as_receipt(answer)
    outcome: JsonObject = {"receipt": redact_result(receipt), **context.keyring.used()}
    if tool.has("current"):
        with suppress(Exception):  # The write stands all the same; its undo then compares with `after`.
            written = await read_current(tool, proposal.args, context.for_tool(action.key, proposal), receipt)
            if late and proposal.after and isinstance(written, dict):
                # Somebody may have edited it meanwhile, and their edit must not pass for ours.
                written = overlay(written, proposal.after)
            outcome["written"] = written
    return outcome


async def read_back(
    context: StepContext, tool: WriteTool, action: ActionRow, proposal: Proposal, receipt: object
) -> JsonObject:
    """For a write that a person has found. If they have no receipt, the tool may find it by now."""
    if not receipt and tool.has("find"):
        with suppress(Exception):  # The person's word stands without it.
            find = tool.call("find", proposal.args, context.for_tool(action.key, proposal))
            receipt = await find.result(tool.options.timeout) or {}
    return await outcome_of(context, tool, action, proposal, receipt, late=True)


def mark_applied(
    locked: LockedRun,
    action: ActionRow,
    outcome: JsonObject,
    *reasons: Notice,
    actor: str = SYSTEM,
    data: JsonObject | None = None,
) -> ActionRow:
    if actor != SYSTEM and not outcome["receipt"]:
        outcome = outcome | {NO_RECEIPT: True}
    content, twins = locked.store_content(outcome), _done_too(locked, action)
    action = locked.transition(
        action,
        ActionState.APPLIED,
        *reasons,
        *[_DUPLICATE] * bool(twins),
        actor=actor,
        contents=[content],
        data=data,
        attempt=None,
        not_before=None,
        **_columns(action, outcome, content),
    )
    if twins:
        locked.note(action, "write_duplicated", of=[twin.id for twin in twins])
        notices.duplicated(locked, action, twins)
        return locked.update_action(action, needs_attention=True)
    notices.applied(locked, action, warned="warning" in outcome["receipt"])
    return action


def _done_too(locked: LockedRun, action: ActionRow) -> list[ActionRow]:
    """The write's other tries that stand. A later one that was not done is no longer wanted."""
    tx, later = locked.tx, []
    for seen in runs.later_tries(tx, action) if action.state is ActionState.FAILED else ():
        # With its run locked, one of two answers that come together sees the other.
        held = LockedRun.lock(tx, seen.run_id)
        later.append(other := runs.action_at(tx, seen.run_id, seen.step))
        if other.needs_attention and other.state in NEVER_HAPPENED:
            held.update_action(other, needs_attention=False)
    others = [*tries.earlier(tx, action), *later]
    return [other for other in others if other.state in STANDING | {ActionState.DISMISSED}]


def lacks_receipt(tx: Transaction, action: ActionRow) -> bool:
    """Whether it was resolved with no receipt, and an undo could still use one."""
    return action.state in STANDING and NO_RECEIPT in tx.read_content(action.outcome)


def add_receipt(
    locked: LockedRun, action: ActionRow, outcome: JsonObject, kind: str, *said: Content, **data: Any
) -> ActionRow:
    """An earlier reading of the record stands, as it is nearer to the write."""
    earlier = pick(locked.tx.read_content(action.outcome), ["written"])
    outcome = outcome | {name: value for name, value in earlier.items() if value is not None}
    content = locked.store_content(outcome)
    locked.note(action, kind, content, *said, **data)
    return locked.update_action(action, **_columns(action, outcome, content))


def _columns(action: ActionRow, outcome: JsonObject, content: Content) -> JsonObject:
    named = outcome["receipt"].get("target")
    target = named if is_target(named) else action.target
    record = canonical_name(named) if target != action.target else None
    return {"outcome": content, "target": target, "receipt_record": record}


def _as_receipt(answer: object) -> JsonObject:
    try:
        receipt = as_json(answer, "the receipt")
    except InvalidInput as error:
        return {"unreadable": error.message}
    return receipt if isinstance(receipt, dict) else {} if receipt is None else {"result": receipt}
