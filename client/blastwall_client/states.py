"""The states of runs and actions, and the moves that an action may make between them."""

from enum import StrEnum


class RunKind(StrEnum):
    AGENT = "agent"
    UNDO = "undo"
    INGEST = "ingest"


class PlannerKind(StrEnum):
    MODEL = "model"
    RULES = "rules"
    EXTERNAL = "external"


class RunStatus(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"
    COMPLETED = "completed"
    HANDED_OFF = "handed_off"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def is_open(self) -> bool:
        return self in (RunStatus.RUNNING, RunStatus.WAITING)


class StopReason(StrEnum):
    ANSWERED = "answered"
    TURNS = "turns"
    TOKENS = "tokens"
    SECONDS = "seconds"
    REPEAT = "repeat"
    IDLE = "idle"
    EXPIRED = "expired"
    NO_APPROVER = "no_approver"
    BLOCKED = "blocked"
    UNKNOWN = "unknown"
    CANCELLED = "cancelled"
    ERROR = "error"
    STALE_PREVIEW = "stale_preview"


class OnFailure(StrEnum):
    HAND_OFF = "hand_off"
    ROLL_BACK = "roll_back"


class ActionState(StrEnum):
    PROPOSED = "proposed"
    DENIED = "denied"
    AWAITING = "awaiting"
    APPROVED = "approved"
    REJECTED = "rejected"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    SIMULATED = "simulated"
    SENDING = "sending"
    APPLIED = "applied"
    FAILED = "failed"
    UNKNOWN = "unknown"
    UNDOING = "undoing"
    UNDONE = "undone"
    CONFLICT = "conflict"
    UNDO_FAILED = "undo_failed"
    DISMISSED = "dismissed"


class UndoOutcome(StrEnum):
    """What an undo did, or in a dry run would do, about one action."""

    PENDING = "pending"
    WOULD_UNDO = "would_undo"
    UNDONE = "undone"
    CONFLICT = "conflict"
    FAILED = "failed"
    HELD_BACK = "held_back"
    STAYS = "stays"


_S = ActionState
_AT_THE_GATE = {_S.DENIED, _S.AWAITING, _S.CANCELLED, _S.FAILED, _S.SENDING}

TRANSITIONS: dict[ActionState, set[ActionState]] = {
    _S.PROPOSED: _AT_THE_GATE | {_S.SIMULATED},
    _S.AWAITING: {_S.AWAITING, _S.APPROVED, _S.REJECTED, _S.EXPIRED, _S.CANCELLED},
    _S.APPROVED: _AT_THE_GATE | {_S.APPROVED, _S.EXPIRED},
    # Back to the gate only after RetryLater, which means "certainly not done".
    _S.SENDING: {_S.SENDING, _S.APPLIED, _S.FAILED, _S.UNKNOWN, _S.PROPOSED, _S.APPROVED},
    _S.UNKNOWN: {_S.APPLIED, _S.FAILED},
    # A late answer outranks a person's belief that the write, or its undo, was not done.
    _S.FAILED: {_S.APPLIED},
    _S.APPLIED: {_S.UNDOING, _S.UNDONE},
    _S.DISMISSED: {_S.UNDONE},
    _S.UNDOING: {_S.UNDONE, _S.CONFLICT, _S.UNDO_FAILED},
    # An undo in doubt may turn out to have been done, or not.
    _S.CONFLICT: {_S.UNDOING, _S.DISMISSED, _S.UNDONE, _S.APPLIED},
    _S.UNDO_FAILED: {_S.UNDOING, _S.DISMISSED, _S.UNDONE, _S.APPLIED},
}

UNSENT = frozenset({_S.PROPOSED, _S.AWAITING, _S.APPROVED})
"""May still be sent, and nothing has left yet."""

UNSETTLED = UNSENT | {_S.SENDING}
"""The run has yet to learn the outcome."""

NEVER_HAPPENED = frozenset({_S.DENIED, _S.REJECTED, _S.EXPIRED, _S.CANCELLED, _S.FAILED})
"""Certainly not done. Only these give their share of the caps back."""

UNDO_STUCK = frozenset({_S.CONFLICT, _S.UNDO_FAILED})
"""An undo did not go through: a person forces it or dismisses it."""

NOT_UNDONE = frozenset({UndoOutcome.CONFLICT, UndoOutcome.FAILED, UndoOutcome.HELD_BACK})
"""An undo was to take the write back, and did not."""

TOUCHED = UNDO_STUCK | {_S.APPLIED, _S.UNKNOWN, _S.UNDOING, _S.UNDONE, _S.DISMISSED}
"""Changed the outside system, or may have."""


def is_settling(old: ActionState, new: ActionState) -> bool:
    """Whether a write's outcome becomes known with this move, or is corrected. An undo is another matter."""
    return new not in UNSETTLED and old in UNSETTLED | {_S.UNKNOWN, _S.FAILED}
