"""What people ask of the audit, and what it answers."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    StrictBool,
    model_validator,
)

from blastwall.domain.people import UserName
from blastwall.domain.requests import Between, Name, Note, Paging, Target, Time, check_not_blank
from blastwall.domain.subjects import check_identifier
from blastwall.domain.values import JsonObject, fingerprint
from blastwall_client.states import ActionState, RunKind, RunStatus, UndoOutcome

_MOST_KEPT_LISTED = 1_000

FileFormat = Literal["jsonl", "csv"]
FlawCode = Literal[
    "edited", "dropped", "reordered", "cut_off", "removed", "backdated", "checkpoint", "signature", "file"
]
Control = Literal["unapproved", "digest", "cap", "approver", "quorum"]
WhyKept = Literal["legal_hold", "open", "in_use", "unknown_outcome", "not_previewed"]
Place = Literal[
    "task", "turn", "read", "write", "answer", "note", "notification",
    "target", "thread", "id", "undoes", "continues",
]  # fmt: skip
"""Where a run names a subject. With the last two, it only undoes or continues a run that does."""
PublicKey = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
"""Ed25519, in hexadecimal."""
Instant = Annotated[
    Time, PlainSerializer(lambda time: time.astimezone(UTC).isoformat(timespec="microseconds"), str)
]
"""A time with one spelling, so that it can be signed."""


_Reason = Annotated[Note, AfterValidator(check_not_blank)]
_Identifiers = Annotated[
    list[Annotated[Target, AfterValidator(check_identifier)]], Field(min_length=1, max_length=100)
]


class Exact(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Checkpoint(Exact):
    """A signed statement of the events that were committed since the checkpoint before."""

    type: Literal["checkpoint"] = "checkpoint"
    installation: str
    number: int
    at: Instant
    since: Instant | None
    """What had been committed by then is in earlier checkpoints."""
    complete: bool
    """False if it was full, and left events to the next."""
    previous: str
    """The digest of the checkpoint before."""
    size: int
    root: str
    """Of the Merkle tree over its `size` seals."""
    roster: str
    """The fingerprint of `chains`."""
    key: str
    signature: str
    chains: list[str] | None = None
    """Whose each seal is. An export of one run leaves it out."""

    @property
    def statement(self) -> JsonObject:
        return self.model_dump(exclude={"signature", "chains"})

    @property
    def digest(self) -> str:
        return fingerprint(self.statement)


class Export(Between):
    run: Name | None = None
    """One run. Every run of the time span, if not given."""
    format: FileFormat = "jsonl"
    """The file's format."""

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if self.run and (self.since or self.until):
            raise ValueError("name a run or a time span, not both")
        return self


class Verify(Exact):
    """What the verifier has from elsewhere."""

    keys: list[PublicKey] = []
    """The public keys that you trust."""
    checkpoints: list[Checkpoint] = []
    """Checkpoints that you have kept elsewhere."""


class Report(Export):
    format: FileFormat = "csv"


class Find(Exact):
    subjects: _Identifiers
    """Whole identifiers of one person, such as an address or a record's name."""


class Erase(Exact):
    user: UserName | None = None
    """Erase this user's content."""
    subjects: _Identifiers | None = None
    """Erase the runs that name any of these whole identifiers of one person, such as a customer."""
    before: Time | None = None
    """Erase the runs in which nothing has happened since then."""
    reason: _Reason
    """Why. It goes into the trace, and stays."""
    dry_run: StrictBool = False
    """Only show what would be erased."""
    previewed: list[Name] | None = None
    """With `subjects`: the runs that a preview has shown. No other run is erased."""

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if sum(each is not None for each in (self.user, self.subjects, self.before)) != 1:
            raise ValueError("name either a user, a subject or a time")
        if self.previewed is not None and self.subjects is None:
            raise ValueError("previewed goes only with subjects")
        return self


class PlaceHold(Exact):
    user: UserName | None = None
    """Hold this user's content, with every run in which they acted."""
    run: Name | None = None
    """Hold this run, with its undos."""
    everything: StrictBool = False
    """Hold everything."""
    reason: _Reason
    """Why. It goes into the trace, and stays."""

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if sum(map(bool, (self.user, self.run, self.everything))) != 1:
            raise ValueError("name one of a user, a run and everything")
        return self


class ReleaseHold(Exact):
    reason: _Reason
    """Why. It goes into the trace, and stays."""


class SigningKey(BaseModel):
    key: PublicKey


class Flaw(BaseModel):
    code: FlawCode
    message: str
    chain: str | None = None
    """A run's id, or "system"."""
    seq: int | None = None


class Verification(BaseModel):
    ok: bool
    flaws: list[Flaw]
    """The first of each chain, up to a thousand."""
    flaw_count: int
    covers: str
    chains: int
    events: int
    erased: int
    """Contents that are gone, by an erasure that their chain records."""
    checkpoints: int
    matched: int
    """Checkpoints from elsewhere that it agrees with."""
    key: str
    unproven: list[str]


class Breach(BaseModel):
    control: Control
    action: str
    run: str
    tool: str
    at: datetime
    message: str


class ControlReport(BaseModel):
    actions: int
    """Those that were sent or approved."""
    breaches: list[Breach]
    """The newest thousand."""
    counts: dict[str, int]
    """By control."""
    undecided: int
    """Approvals whose rule turns on content that has been erased, or that a restore may have lost."""


class Kept(BaseModel):
    run: str
    why: WhyKept


class FoundWrite(BaseModel):
    action: str
    tool: str
    target: str | None
    """None also if the caller may not see the write."""
    state: ActionState
    on_subject: bool
    """Its target names the subject."""
    undoable: bool
    """It can be undone now, and cannot once its run is erased whole."""


class FoundRun(BaseModel):
    run: str
    kind: RunKind
    user: str
    status: RunStatus
    created_at: datetime
    found_in: list[Place]
    in_passing: bool = False
    """A read only listed the subject among others, so an erasure leaves the run's task and writes."""
    writes: list[FoundWrite]
    """All of the run's, also those to other records."""


class FoundFile(BaseModel):
    """A shared document or table has a collection. An upload has a user and a thread."""

    name: str
    collection: str | None = None
    user: str | None = None
    thread: str | None = None


class Findings(BaseModel):
    pseudonyms: list[str]
    """By which the record names the identifiers."""
    runs: list[FoundRun]
    withheld: int
    """Further runs, which a deny rule hides from the caller."""
    files: list[FoundFile]
    remarks: int
    """Reasons given for halts, holds, erasures and the like."""
    notes: list[str]


class StagedFile(BaseModel):
    """The bytes of a file that waits to be ingested, or lately was."""

    hash: str
    """SHA-256, in hexadecimal."""
    size: int
    name: str | None = None
    """It has none until it is ingested."""


class Erasure(BaseModel):
    id: str
    dry_run: bool
    runs: int = 0
    contents: int = 0
    credentials: int = 0
    uploads: int = 0
    kept: list[Kept] = []
    """The first thousand."""
    kept_count: int = 0
    notes: list[str] = []
    pseudonyms: list[str] = []
    """This and the rest are only for a subject."""
    erased: list[FoundRun] = []
    """Each goes whole, with whatever it holds about others, unless it is `in_passing`."""
    erased_uploads: list[FoundFile] = []
    """Each goes whole."""
    erased_staged: list[StagedFile] = []
    documents: list[FoundFile] = []
    """Shared ones that name the subject. They stay."""

    def keep(self, run: str, why: WhyKept) -> None:
        self.kept_count += 1
        if len(self.kept) < _MOST_KEPT_LISTED:
            self.kept.append(Kept(run=run, why=why))


class ReportRow(BaseModel):
    """One write."""

    action: str
    run: str
    proposed_at: datetime
    sent_at: datetime | None
    requester: str
    agent: str
    tool: str
    tier: int
    target: str | None
    amount: Decimal | None
    approvers: list[str]
    """Of its last payload, in the order of their approvals."""
    approved_at: datetime | None
    editors: list[str]
    rejected_by: str | None
    rule: str | None
    """The line of the policy that permitted or forbade it."""
    rule_line: int | None
    policy_version: int | None
    reasons: list[str]
    """The codes for why the gate allowed it, asked or denied."""
    outcome: ActionState
    undo: UndoOutcome | None
    """What came of the undo that took it back, or else of the last one."""
    undo_run: str | None
    undo_by: str | None
    undo_at: datetime | None
    erased: bool
    undo_forced: bool = False
    resolved_by: str | None = None
    """Who last said what became of it, or of its undo, when that was unknown."""
    resolved_at: datetime | None = None
    account: str = ""


class ChangeFilter(Paging, Between):
    about: Literal["halts", "standing", "policy"] | None = None
    """Only changes of this kind."""
    tool: Name | None = None
    """Only this tool's halts and standing, and the halts of all writes."""
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,9}$")] | None = None


class ControlChange(BaseModel):
    """A halt or its end, a change of a tool's standing, or a new version of the policy."""

    seq: int
    """Of its event in the chain `system`."""
    at: datetime
    kind: Literal["halted", "resumed", "promoted", "supervised", "policy_published"]
    by: str | None
    """None for what no person did in Blastwall, such as changing the policy's file."""
    text: str
    why: str | None = None
    tool: str | None = None
    agent: str | None = None
    run: str | None = None
    """The undo or the roll-back that put a tool under supervision."""
    policy_version: int | None = None
    added: list[str] = []
    """The lines that the version before did not have."""
    removed: list[str] = []


class Hold(BaseModel):
    """With neither user nor run, it holds everything."""

    id: str
    user: str | None
    run: str | None
    by: str
    reason: str
    at: datetime
