"""A few lines for people on what a run touched, or what an undo did."""

from collections import Counter
from collections.abc import Sequence

from blastwall.domain.values import JsonObject
from blastwall.ledger import runs
from blastwall.ledger.rows import ActionRow, RunRow
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import NEVER_HAPPENED, ActionState, StopReason, UndoOutcome

_MOST_LINES = 50
_MOST_NOT_DONE = 10
_OUTCOMES = {
    UndoOutcome.WOULD_UNDO: "would be undone",
    UndoOutcome.UNDONE: "undone",
    UndoOutcome.CONFLICT: "in conflict with a later change",
    UndoOutcome.FAILED: "could not be undone",
    UndoOutcome.HELD_BACK: "held back",
    UndoOutcome.STAYS: "left as they are",
}


def join(*parts: str | None) -> str:
    return "\n".join(part for part in parts if part)


def of_touched(touched: Sequence[ActionRow]) -> str:
    if not touched:
        return "Nothing was changed."
    return join("Touched:", listing([f"{action.title}: {action.state}" for action in touched]))


def of_not_done(actions: Sequence[ActionRow]) -> str | None:
    """A sentence to stand beside the agent's answer."""
    counts = Counter((action.title, action.state) for action in _not_done(actions))
    parts = [f"{name} ({state}{f' {n} times' if n > 1 else ''})" for (name, state), n in counts.items()]
    if more := sum(list(counts.values())[_MOST_NOT_DONE:]):
        parts[_MOST_NOT_DONE:] = [f"and {more} more"]
    return f"Not done: {', '.join(parts)}." if parts else None


def count_failed(run: RunRow, actions: Sequence[ActionRow]) -> int:
    """A refusal by the policy or by a person is no failure, unless the write had been approved.

    Nor is a write that a person called off, or a new try that was dropped as no longer needed.
    """
    is_called_off = run.ending is StopReason.CANCELLED
    failed = {
        each.payload_ids[-1]
        for each in _not_done(actions)
        if not (each.state is ActionState.CANCELLED and (is_called_off or each.earlier_tries))
        if each.state is ActionState.FAILED
        or (each.state is not ActionState.REJECTED and (each.approver or each.approved_at or each.again_of))
    }
    return len(failed)


def _not_done(actions: Sequence[ActionRow]) -> list[ActionRow]:
    """A call that went through on another try is left out."""
    tried_again = {each.payload_ids[-1] for each in actions if each.state not in NEVER_HAPPENED}
    return [each for each in actions if each.payload_ids[-1] not in tried_again]


def of_undo(tx: Transaction, run: RunRow) -> str:
    counts = Counter(undo.outcome for undo in runs.undos_of(tx, run.id))
    parts = [f"{counts[outcome]} {words}" for outcome, words in _OUTCOMES.items() if counts[outcome]]
    summary = f"Writes: {', '.join(parts)}." if parts else "There is nothing to undo."
    return " ".join([summary, *(warning["message"] for warning in warnings_of(tx, run))])


def warnings_of(tx: Transaction, run: RunRow) -> list[JsonObject]:
    """An undo that has not passed its check has put nothing under supervision."""
    warnings = tx.read_content(run.request).get("warnings", [])
    return [each for each in warnings if not (run.to_check and each["code"] == "supervision")]


def listing(lines: Sequence[str]) -> str:
    more = len(lines) - _MOST_LINES
    return join(*(f"- {line}" for line in lines[:_MOST_LINES]), f"- and {more} more" if more > 0 else None)
