"""The ledger's rows, as values. A field whose type is `Content` holds a hash; `read_content` reads it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any, TypeAlias, TypeVar

from blastwall.domain.attempts import Attempts
from blastwall.domain.ids import call_key
from blastwall.domain.steps import WORKFLOW_VERSION
from blastwall.domain.targets import canonical_name
from blastwall.domain.values import JsonObject
from blastwall.domain.verdicts import EGRESS, Proposal
from blastwall_client.states import (
    NEVER_HAPPENED,
    UNDO_STUCK,
    ActionState,
    PlannerKind,
    RunKind,
    RunStatus,
    StopReason,
    UndoOutcome,
)

Content: TypeAlias = str
_Row = TypeVar("_Row")
IN_USE = datetime(9999, 1, 1, tzinfo=UTC)
SALT_BYTES = 16
AWAY = "agent_away"
"""In an external run's terms once a write has had to wait, until its agent has come back."""
OVERWRITTEN = "overwritten"
"""In a forced undo's terms: the later writes that it has overwritten, to be told of when it ends."""
UNRESOLVED = UNDO_STUCK | {ActionState.UNKNOWN}
"""Only a person gets a write out of these states."""


def changed(row: _Row, **changes: Any) -> _Row:
    """`dataclasses.replace`, which is slow on rows this wide."""
    new = object.__new__(type(row))
    vars(new).update(vars(row), **changes)
    assert len(vars(new)) == len(vars(row)), "no such field"
    return new


class StepKind(StrEnum):
    READ = "read"
    WRITE = "write"
    INVALID = "invalid"
    FILE = "file"
    """One file of an ingest."""
    QUESTION = "question"


class TokenKind(StrEnum):
    API = "api"
    AGENT = "agent"
    """For a person's outside agent. It makes calls for them, and decides nothing."""
    LINK = "link"
    """Opens a session, until it expires."""
    SESSION = "session"


@dataclass(frozen=True, kw_only=True)
class RunRow:
    id: str
    kind: RunKind
    requester: str
    agent: str
    planner: PlannerKind | None = None
    thread: str | None = None
    client_id: str | None = None
    continues: str | None = None
    """The run that this one takes up: one that was handed off, or a task's that closed as idle."""
    dry_run: bool = False
    request: Content
    terms: JsonObject = field(default_factory=dict)
    """The agent's budget and `on_failure` when the run began, and what only some kinds of run have."""
    status: RunStatus = RunStatus.RUNNING
    ending: StopReason | None = None
    """Set as soon as the run must stop. It closes later, once nothing is in flight or left to roll back."""
    ended_by: str | None = None
    rolling_back: bool = False
    result: Content | None = None
    asking_until: datetime | None = None
    """Set while the requester has a question to answer."""
    settled: bool = False
    """A person has dealt with the hand-off."""
    turns: int = 0
    tokens: int = 0
    last_step: int = 0
    clock_spent: float = 0
    clock_since: datetime | None = None
    """None while the wall clock stands still."""
    event_seq: int = 0
    event_hash: str = ""
    created_at: datetime
    updated_at: datetime
    due_at: datetime | None = None
    """When the workflow should next look at the run. The sweeper wakes any that is overdue."""
    workflow_version: int = WORKFLOW_VERSION

    @property
    def is_live(self) -> bool:
        """Whether calls may still be made. A run with its answer still finishes those that it has taken."""
        return self.status.is_open and self.ending in (None, StopReason.ANSWERED)

    @property
    def is_unresolved(self) -> bool:
        """Whether it is on the list of what needs attention. Only an agent's run can be settled."""
        is_hand_off = self.kind is RunKind.AGENT and self.status is RunStatus.HANDED_OFF
        return is_hand_off and not (self.settled or self.dry_run)

    @property
    def nature(self) -> JsonObject:
        """For its first event. Without the thread: that may name a person, and event data is never erased."""
        return {"agent": self.agent, "planner": self.planner, "dry_run": self.dry_run}

    @property
    def to_check(self) -> int | None:
        """Of an undo that confirms a preview: the next place on its list to check. None once all passed."""
        return self.terms.get("to_check")

    @property
    def lineage(self) -> list[str]:
        """Its own id, those of the runs that share its caps, and those of the runs that it continues."""
        return list(dict.fromkeys([*self.sharing_caps, *self.terms.get("earlier", [])]))

    @property
    def sharing_caps(self) -> list[str]:
        """A run and those that propose its writes again count as one. Its own id is first."""
        return [self.id, *self.terms.get("shares_caps", [])]

    @property
    def again_of(self) -> list[str]:
        """If a person made it to propose writes again: their ids, in the order of its steps."""
        return list(self.terms.get("again_of", []))

    @property
    def stops_too(self) -> list[str]:
        """Once it is to roll back: the runs that have proposed its writes again, and go back with it."""
        return list(self.terms.get("stops_too", []))

    @property
    def stopped_with(self) -> str | None:
        """The run whose roll-back takes this one's writes too."""
        return self.terms.get("stopped_with")

    @property
    def memory(self) -> JsonObject:
        """What it was given of its thread's memory, by ids alone. See engine/memory.py."""
        return dict(self.terms.get("memory", {}))

    @property
    def hand_off_to(self) -> list[str]:
        """The people and roles who are told, beside its requester, when it needs a person."""
        return list(self.terms.get("hand_off_to", []))

    @property
    def continued_as(self) -> str | None:
        """The run that has taken this one up."""
        return self.terms.get("continued_as")

    @property
    def restored(self) -> bool:
        """It comes from a backup, and may have gone on after that was made."""
        return "restored" in self.terms

    @property
    def suspicion(self) -> JsonObject:
        """Terms for a run that goes on with its work. The prose that steered this one may steer that too."""
        return {"suspect": True} if "suspect" in self.terms else {}

    def carried(self, tool: str) -> int:
        """The share of the tool's cap that it took over from the run before."""
        return int(self.terms.get("carried", {}).get(tool, 0))

    def seconds_left(self, now: datetime) -> float | None:
        """None while no wall clock runs."""
        if self.clock_since is None:
            return None
        return float(self.terms["seconds"] - self.clock_spent - (now - self.clock_since).total_seconds())


@dataclass(frozen=True, kw_only=True)
class TurnRow:
    run_id: str
    turn: int
    plan: Content
    origin: JsonObject
    """The versions of instructions and model."""


@dataclass(frozen=True, kw_only=True)
class StepRow:
    run_id: str
    step: int
    turn: int
    kind: StepKind
    tool: str
    call: Content
    done: bool = False
    """A write's step is done once it has an action, which has a life of its own."""
    outcome: Content | None = None
    size: int = 0
    action_id: str | None = None
    """For a repeat, the action of an earlier step."""
    attempts: int = 0
    """Counted for a file, so that one which kills its worker is given up."""
    client_id: str | None = None
    """A keyed hash of the id that an outside agent gave the call."""


@dataclass(frozen=True, kw_only=True)
class ActionRow(Attempts):
    id: str
    run_id: str
    step: int
    turn: int
    requester: str
    agent: str
    tool: str
    tier: int
    owner: str
    target: str | None
    """The preview's target, until a receipt names the record."""
    system: str
    """Two writes are to one record only if they agree in this too."""
    record: str | None
    """The canonical name of the preview's target."""
    receipt_record: str | None = None
    """That of the receipt's, if it names another."""
    exclusive: bool = True
    """No other write may go to the record at the same time. Two that are not exclusive may."""
    in_use_until: datetime | None = None
    """When it, or its undo, was last in flight or in doubt. IN_USE while it still is."""
    state: ActionState = ActionState.PROPOSED
    digest: str
    payload_ids: list[str]
    """Of the payload as proposed and after each edit."""
    call: Content
    """As the planner made it, with its stated reason."""
    proposal: Content
    verdict: Content
    """The latest one, with its facts and the versions that it was reached under."""
    note: Content | None = None
    """Why the action came to its present state."""
    outcome: Content | None = None
    """The receipt, and the record as it was just after the write."""
    amount: Decimal | None = None
    batch: bool = False
    edited: bool = False
    asked_at: datetime | None = None
    expires_at: datetime | None = None
    remind_at: datetime | None = None
    escalate_at: datetime | None = None
    escalated: bool = False
    approver: str | None = None
    """Who gave the last approval that it needed. Cleared whenever the action is asked again."""
    approvals: list[str] = field(default_factory=list)
    """All who have approved the present digest, oldest first."""
    approved_at: datetime | None = None
    """When it last had all its approvals. It is kept when the action is asked again."""
    deferrals: int = 0
    """How often the receiver has certainly not taken it since then. These do not count as `attempts`."""
    held: bool = False
    """It is asked anew once the halt is lifted that kept it from being sent or decided."""
    needs_attention: bool = False
    """It was wanted and not done, was done twice, or has no approver, and nobody has dealt with that."""
    again_of: str | None = None
    """The write that it proposes again."""
    proposed_again: str | None = None
    """The run that has proposed it again."""
    earlier_tries: list[str] | None = None
    """The writes that counted as not done when a person or an agent made this one in their place."""
    undo_run: str | None = None
    undo_sent_at: datetime | None = None
    """Set while an undo of it may have been done: the first such attempt. `lands_by` is then the undo's."""
    created_at: datetime

    @property
    def key(self) -> str:
        return call_key(self.run_id, self.step)

    @property
    def title(self) -> str:
        return f"{self.tool} on {self.target}" if self.target else self.tool

    @property
    def was_approved(self) -> bool:
        """By anybody, even if that was not enough or is void by now."""
        return bool(self.approved_at or self.approvals)

    @property
    def can_be_proposed_again(self) -> bool:
        """Certainly not done, and refused neither by a person nor outright by the gate."""
        is_lost = self.state is ActionState.FAILED or bool(self.asked_at or self.again_of)
        is_over = self.state in NEVER_HAPPENED and self.state is not ActionState.REJECTED
        return is_lost and is_over and self.tier != EGRESS and self.proposed_again is None

    @property
    def is_unresolved(self) -> bool:
        """Whether it is on the list of what needs attention."""
        return self.needs_attention or self.state in UNRESOLVED

    @property
    def undo_in_doubt(self) -> bool:
        return self.state in UNDO_STUCK and self.undo_sent_at is not None

    @property
    def uses_record(self) -> bool:
        return self.undo_in_doubt or self.state in (
            ActionState.SENDING,
            ActionState.UNDOING,
            ActionState.UNKNOWN,
        )

    def can_be_decided(self, now: datetime) -> bool:
        """It waits for approval, and has not expired."""
        return self.state is ActionState.AWAITING and self.expires_at is not None and now < self.expires_at

    def after_failed_undo(self, undo: Attempts) -> JsonObject:
        """The columns that change. A refusal cannot clear the doubt that an earlier undo left."""
        if undo.doubtful or undo.attempt:
            return {"undo_sent_at": self.undo_sent_at or undo.sent_at, "lands_by": undo.lands_by}
        return {} if self.undo_sent_at else {"lands_by": None}

    def revised(self, proposal: Proposal, content: Content) -> JsonObject:
        """The columns that change when an edit or a fresh preview replaces the proposal."""
        return {
            "proposal": content,
            "digest": proposal.digest,
            "target": proposal.target,
            "record": proposal.target and canonical_name(proposal.target),
            "exclusive": proposal.depends_on_record,
            "tier": proposal.tier,
            "payload_ids": list(dict.fromkeys([*self.payload_ids, proposal.payload_id])),
        }


@dataclass(frozen=True, kw_only=True)
class UndoRow(Attempts):
    """One action on the list of an undo run, or of a run's own roll-back."""

    run_id: str
    position: int
    action_id: str
    undoer: str
    force: bool = False
    outcome: UndoOutcome = UndoOutcome.PENDING
    note: Content | None = None
    claimed: bool = False
    """It has put the write into the state `undoing`, and so must be carried to an end."""
    merge: bool = False
    finding: Content | None = None
    """The record as it was last seen, and what the undo makes of it."""
    checked: UndoOutcome | None = None
    """In an undo that confirms a preview: what its check of all writes expects of this one."""


@dataclass(frozen=True, kw_only=True)
class NotificationRow:
    id: str
    kind: str
    recipient: str
    run_id: str
    action_id: str | None = None
    message: Content
    created_at: datetime
    due_at: datetime | None
    """None once every channel has it."""
    attempts: int = 0
    delivered: list[str] = field(default_factory=list)
    read_by: list[str] = field(default_factory=list)
    """A role's notification is read by each of its holders. "*" stands for everybody."""


@dataclass(frozen=True, kw_only=True)
class WebhookRow:
    """A write's settling, until its agent's webhook has taken it."""

    id: str
    action_id: str
    state: ActionState
    created_at: datetime
    due_at: datetime
    attempts: int = 0


@dataclass(frozen=True, kw_only=True)
class EventRow:
    chain: str
    seq: int
    version: int
    at: datetime
    kind: str
    step: int | None
    actor: str
    data: JsonObject
    """Ids, states and counts. It is never erased."""
    contents: list[Content]
    hash: str
