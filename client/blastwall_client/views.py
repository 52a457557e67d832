"""What Blastwall shows of its ledger. The API answers with these, and the client returns them."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from blastwall_client.citations import Citation
from blastwall_client.radius import RadiusChange
from blastwall_client.states import (
    NEVER_HAPPENED,
    ActionState,
    PlannerKind,
    RunKind,
    RunStatus,
    StopReason,
    UndoOutcome,
)
from blastwall_client.verdicts import Check, Decision, Notice, Origin, Progress, Quorum, Verdict

Json = Any
JsonObject = dict[str, Any]

_Item = TypeVar("_Item")


class Page(BaseModel, Generic[_Item]):
    items: list[_Item]
    next: str | None = None
    """Pass it as `cursor` for the next page. A page can be short, or empty, and still have one."""


class AccountEntry(BaseModel):
    """One thing that happened to a write."""

    seq: int
    """The number of its event, in the trace of the write's run."""
    at: datetime
    kind: str
    """Such as "requested", "edited", "approved", "applied", "resolved", "undone" or "forced"."""
    by: str | None
    """None for what no person did."""
    text: str
    """A sentence that says who did what."""
    why: str | None = None
    """The person's note, or else the cause."""
    run: str | None = None
    """Another run that belongs to it, such as the undo, if you may see that."""


class Action(BaseModel):
    """One write."""

    id: str
    run: str
    step: int
    user: str
    agent: str
    tool: str
    tier: int
    """1 can be undone without trace, and 2 with effort. 3 cannot be undone."""
    system: str
    target: str | None
    """The record that it is about, such as "customer/42"."""
    args: JsonObject
    """The payload: the arguments that the tool is called with."""
    amount: Decimal | None = None
    """The sum of money in `args`, without its sign, if the tool declares one."""
    before: JsonObject | None
    """The record's state before the write, from the preview."""
    after: JsonObject | None
    """The state that the write is to leave, from the preview."""
    digest: str
    """A hash of its tool, payload and preview. An approval names it, and so holds for just this write."""
    key: str
    """The idempotency key, which is the same for every attempt to send it."""
    state: ActionState
    reasons: list[Notice]
    """Why it is in this state."""
    warnings: list[Notice]
    origins: list[Origin]
    """Where its steering values were found."""
    checks: list[Check]
    reason: str | None
    """The planner's own reason for making the call."""
    receipt: JsonObject | None
    """What the tool returned once it had sent the write."""
    approver: str | None
    """Who gave the last approval that it needed. None while it needs more."""
    approvers: list[str] = []
    """All who have approved this payload, oldest first."""
    quorums: list[Progress] = []
    """While it waits: those that the present policy sets."""
    why_not_asked: Notice | None = None
    """While it waits for a quorum, if you may approve it: why an approval of yours would add nothing."""
    edited: bool
    co_requesters: list[str]
    """Those whose edit raised its amount or sent it elsewhere. For approving, each counts as a requester."""
    undo_in_doubt: bool
    """An undo of it may or may not have been done. A person resolves that as `undone` or `applied`."""
    held_up: Notice | None = None
    """What keeps it from going on now: `halted`, `no_approver`, `retrying` or `queued`."""
    needs_attention: bool = False
    """It was wanted and not done, or nobody can approve it, and no person has dealt with that."""
    follow_ups: list[Literal["propose_again", "dismiss"]] = []
    """What you may do about that."""
    again_of: str | None = None
    """The write that it proposes again."""
    proposed_again: str | None = None
    """The run that has proposed it again, which is its own if the agent did."""
    lacks_receipt: bool = False
    """A person resolved it as applied with no receipt. An undo can be tried, and fails if it needs one."""
    escalated: bool
    batch: bool
    undoable: bool
    """Whether the tool has an undo, and Blastwall has all that this takes."""
    mergeable: bool = False
    """Whether an undo can restore some of its fields and keep the rest."""
    created_at: datetime
    expires_at: datetime | None
    account: list[AccountEntry] | None = None
    """What has happened to it, oldest first. None in a call's outcome, and in a Run unless you ask for it."""

    @property
    def is_closed(self) -> bool:
        """Whether it was not done, was undone or was left in place, so that no undo can come."""
        return self.state in NEVER_HAPPENED | {ActionState.UNDONE, ActionState.DISMISSED}

    @property
    def is_halted(self) -> bool:
        """Whether a halt holds it up. It does not expire meanwhile."""
        return self.held_up is not None and self.held_up.code == "halted"

    @property
    def has_history(self) -> bool:
        """Whether more has happened to it than that it was requested and put to the approvers."""
        return len(self.account or ()) > 2 or self.again_of is not None


class UndoItem(BaseModel):
    """What an undo did, or in a dry run would do, about one write."""

    action: str
    tool: str
    target: str | None
    outcome: UndoOutcome
    reason: Notice | None
    restores: JsonObject | None
    """The write's `before`, or those of its fields that go back. Empty if nothing needs sending."""
    before: JsonObject | None = None
    written: JsonObject | None = None
    """The record as the write left it."""
    now: JsonObject | None = None
    """As the undo found it, or would after undoing the newer writes. None if it is gone or was not read."""
    gone: bool = False
    """The record has been deleted since the write."""
    keeps: list[str] = []
    """The fields whose later value a merge leaves."""
    overwrites: list[str] = []
    """The fields whose later value force destroys."""
    mergeable: bool = False
    previewed: JsonObject | None = None
    """If the write differs from its preview: `now` as that showed it."""


def title_of(write: Action | UndoItem) -> str:
    """Its tool and its record. It has no record before its preview, or after an erasure."""
    return f"{write.tool} on {write.target}" if write.target else write.tool


class UndoInfo(BaseModel):
    """How an undo was asked for, and how far it has got."""

    force: bool
    merge: bool
    preview: str | None
    """The preview that it confirms."""
    confirmed_as: str | None
    """Of a preview: the undo that has confirmed it."""
    checking: bool
    """It is still comparing its writes with the preview, and has changed nothing."""
    done: int
    """The writes that it has dealt with, or while `checking` has compared."""
    total: int
    reason: str | None = None
    """Why its requester asked for it."""


class Question(BaseModel):
    step: int
    text: str
    options: list[str]
    """Suggestions. Any text is an answer."""
    answer: str | None = None


class Run(BaseModel):
    id: str
    kind: RunKind
    user: str
    agent: str
    planner: PlannerKind | None
    thread: str | None
    continues: str | None
    """The handed-off run that this one takes up."""
    continued_as: str | None
    """The run that has taken this one up."""
    settled: bool
    """A person has dealt with its hand-off."""
    restored: bool
    """It was open or handed off in a backup that was restored, so it cannot be continued."""
    withheld: bool
    """It holds what you may not see, which is left out here and in its trace."""
    question: Question | None
    """What the requester is being asked."""
    asked: list[Question] = []
    """The questions that are no longer open, oldest first, each with its `answer` if one came."""
    task: str
    title: str = ""
    """The task, or for an undo the writes that it is about. For an erased task, it says so."""
    dry_run: bool
    status: RunStatus
    stop_reason: StopReason | None
    answer: str | None
    """The agent's own words, which may be untrue. If the run did not complete: why, and what it touched."""
    not_done: str | None = None
    """The writes that were asked for and did not happen. From the ledger, whatever `answer` says."""
    failed_writes: int = 0
    """Writes that failed, or were approved and never sent. Of an undo: those that it could not take back.

    A `completed` run can have some, so a program that wants to know whether all went well checks both.
    """
    value: Json
    citations: list[Citation]
    warnings: list[Notice]
    actions: list[Action]
    """Its writes. For an undo, the writes that it is about."""
    undo: list[UndoItem]
    """The list of an undo, or of the run's own roll-back, newest write first."""
    undo_info: UndoInfo | None = None
    turns: int
    tokens: int
    created_at: datetime
    updated_at: datetime

    @property
    def is_resolved_since(self) -> bool:
        """It stopped at a write's unknown outcome, which its `answer` still says, and that is known now."""
        is_known = all(action.state is not ActionState.UNKNOWN for action in self.actions)
        return self.stop_reason is StopReason.UNKNOWN and is_known and not self.withheld


class Event(BaseModel):
    seq: int
    at: datetime
    kind: str
    step: int | None
    actor: str
    data: JsonObject
    erased: bool = False
    """Its content is gone, and `data` has only what is never erased."""


class CallOutcome(BaseModel):
    """What came of one call of an external run. With no result, error or action, it is still being made."""

    run: str
    step: int
    done: bool
    """False while it is being made, or waits for a person."""
    result: Json
    """What a read returned."""
    error: Notice | None
    action: Action | None
    """The write, if the call is one."""
    repeat: bool
    """The call repeats an earlier write, and this is that write's outcome."""
    left_out: Notice | None = None
    """Set if the policy has dropped rows of the result, or masked fields."""


class Change(BaseModel):
    """One entry in a record's history."""

    at: datetime
    state: ActionState
    """What the write became: applied, unknown, undone, conflict and so on."""
    by: str
    why: str | None
    text: str = ""
    """As in the write's account, which also tells a forced undo and a person's resolution."""
    run: str
    """The write's run, or the undo's."""
    action: Action


class Standing(BaseModel):
    agent: str
    supervised: bool
    streak: int
    """Approvals in a row with no edit and no rejection."""
    eligible: bool
    """May be promoted without a reason."""
    corrections: dict[str, int]
    """How often people have edited each argument."""


class Tool(BaseModel):
    name: str
    kind: Literal["read", "write"]
    description: str
    arguments: JsonObject
    """JSON Schema."""
    phrasings: list[str]
    agents: list[str]
    cap: int | None
    tier: int | None = None
    owner: str | None = None
    on_misfire: str | None = None
    batch_cap: int | None = None
    rate: str | None = None
    total_rate: str | None = None
    undoable: bool = False
    halted: str | None = None
    """Who halted it, and why."""
    standings: list[Standing] = Field(default_factory=list)


class Halt(BaseModel):
    tool: str
    """A tool's name, or "*" for all writes."""
    by: str | None
    reason: str | None


class Notification(BaseModel):
    id: str
    kind: str
    recipient: str
    """A user or a role."""
    run: str
    action: str | None
    subject: str
    text: str
    at: datetime
    link: str = ""
    """The page of its write, or else of what it is about."""
    state: str | None = None
    """In your list: the present state of that write or run."""
    reasons: list[Notice] = []
    """In your list: why that write was not done, if you may see it."""
    is_open: bool = False
    """In your list: somebody has yet to decide or settle it."""
    unread: bool = False
    """In your list: you have not marked it as read, and it is not a request that has been decided."""


class Unread(BaseModel):
    count: int


class Explanation(BaseModel):
    user: str
    tool: str
    target: str | None
    verdict: Verdict
    """Under the present policy."""
    policy_version: int
    recorded: Verdict | None = None
    """For a past action: what the gate said then, from the same facts."""
    recorded_policy_version: int | None = None


class FileStaged(BaseModel):
    hash: str


class Outline(BaseModel):
    """What is told of a write or a run to somebody who answers for it, and may not see it."""

    id: str
    tool: str | None
    """None for a run."""
    target: str | None
    """Only for the tool's owner, and only if the record was touched."""
    user: str
    state: str
    needs_attention: bool
    at: datetime
    who_can: list[str]
    """Some of those who may settle it, or undo it."""


class Attention(BaseModel):
    actions: list[Action]
    """Unknown outcomes, conflicts, failed undos, and those whose `needs_attention` is set."""
    runs: list[Run]
    """Hand-offs that nobody has dealt with."""
    others: list[Outline] = []
    """What is open of the tools and triggers that you own or administer, and that you may not see."""
    who_can: dict[str, list[str]] = {}
    """By the id of each action and run that you may not settle: some of those who may."""
    more: bool
    """There are older ones."""


class Settlement(BaseModel):
    done: list[str]
    refused: dict[str, Notice]
    """By id. These are as they were."""
    runs: list[str] = []
    """Those that propose the writes again."""


class Thread(BaseModel):
    id: str
    title: str
    at: datetime
    """When its last run began, or its last file came."""


class Upload(BaseModel):
    """A file that a person has attached to a thread."""

    id: str
    """Opens it, as a citation's does."""
    name: str
    thread: str
    attached_at: datetime
    expires_at: datetime
    is_whole: bool = True
    """False if something in it was left out. Opening it says what."""


class Remembered(BaseModel):
    """One entry of a thread's memory."""

    id: str
    kind: Literal["subject", "answer", "list", "suggestion"]
    name: str
    """What a subject is, such as "customer". Of an answer or a suggestion: the agent's question."""
    value: str
    key: str | None
    """A record's key, or a document's id."""
    document: str | None
    current: bool
    """It is what the thread last spoke of, and so what "it" means."""
    doubtful: bool
    """It may have come from somebody else's prose."""
    run: str | None
    """The run that settled it. None if you did."""


class PartialAnswer(BaseModel):
    """A change to the text that a model is writing: keep the first `keep` characters, and add `text`."""

    keep: int
    text: str
    checked: Literal[False] = False
    """The exit check has not run on it. Only the run's `answer` has been through that."""


class Memory(BaseModel):
    """All that the next run of a thread is told of the earlier ones."""

    items: list[Remembered]
    last_run: str | None
    """Its request and its answer are passed on too."""


class Connection(BaseModel):
    name: str
    kind: Literal["oauth", "token", "impersonate", "shared"]
    connected: bool
    hint: str
    """Where to find a personal token, or the name of the shared account."""


class ToolDay(BaseModel):
    """What has become of the writes that were proposed on one day, in UTC."""

    day: date
    proposed: int
    asked: int
    approved: int
    rejected: int
    edited: int
    sent: int
    undone: int


class ApproverLoad(BaseModel):
    approver: str
    last_day: int
    """Confirmations in the last 24 hours. A batch is one."""
    per_day: float
    """On the days with any."""
    median_seconds: float
    """From the request to the decision."""
    hasty: int
    """Approvals that came too fast for reading."""
    busiest_tool: str


class Difference(BaseModel):
    action: str
    run: str
    user: str
    tool: str
    target: str | None
    at: datetime
    now: Decision
    then: Decision | None
    """Under the new policy. None if it would get as far as a preview, which was never made."""
    approvers: Literal["more", "fewer"] | None = None
    """How its quorums change, if it is asked under both policies."""
    why: str


class ReadDifference(BaseModel):
    run: str
    step: int
    user: str
    tool: str
    at: datetime
    now: Literal["open", "filtered", "closed"]
    then: Literal["open", "filtered", "closed"]
    """Under the new policy. Both are "filtered" where it would leave out something else."""
    why: str


class ReadSimulation(BaseModel):
    count: int = 0
    """0 if neither policy has a rule about reads."""
    left_out: int = 0
    """Reads that you may not see."""
    changes: dict[str, int] = {}
    differences: list[ReadDifference] = []
    """A thousand at most, from the newest runs."""


class DraftProblem(BaseModel):
    """What `policy check` finds in a line. A draft with a `broken` one could not be published."""

    line: int
    severity: str
    message: str


class Simulation(BaseModel):
    problems: list[DraftProblem] = []
    actions: int
    left_out: int
    """Writes that you may not see, where counting them under this draft could spell out what they hold."""
    days: float
    radius: list[RadiusChange] = []
    """Where the draft changes the blast radius, which does not depend on past writes."""
    changes: dict[str, int]
    """By "allow → confirm" and so on."""
    differences: list[Difference]
    """The newest thousand."""
    confirmations_a_day_now: float
    confirmations_a_day_then: float
    no_approver: int
    """Of those that would be asked, how many nobody could approve, or too few for a quorum."""
    reads: ReadSimulation = ReadSimulation()


class Holder(BaseModel):
    user: str
    verb: str
    lines: list[int]
    provided: str | None
    """What must also hold of the record or the payload."""


class QuorumLine(Quorum):
    provided: str | None
    """Its condition, unless it always applies."""


class Holders(BaseModel):
    policy_version: int
    published_at: datetime
    items: list[Holder]
    quorums: list[QuorumLine] = []


class Settled(BaseModel):
    """What an agent's webhook is told of a write. It has no payload: the agent's token fetches that."""

    task: str | None
    """The caller's own id for the run."""
    run: str
    step: int
    action: str
    tool: str
    state: ActionState
    edited: bool


class WebhookEvent(BaseModel):
    type: Literal["write.settled"]
    timestamp: datetime
    data: Settled
