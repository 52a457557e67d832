"""What people ask of Blastwall. Every interface builds these, so each limit is checked in one place."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool, model_validator

from blastwall.domain import limits
from blastwall.domain.values import JsonObject, check_json
from blastwall_client.states import ActionState, PlannerKind, RunKind, RunStatus

_ONE_LINE = r"^[^\x00-\x1f]+$"


def _check_task(task: str) -> str:
    if not task.strip():
        raise ValueError("is empty")
    return task


def _in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("is out of range") from None


def _check_payload(value: JsonObject) -> JsonObject:
    check_json(value, "args")
    return value


Name = Annotated[str, Field(max_length=limits.NAME_CHARS, pattern=_ONE_LINE)]
Target = Annotated[str, Field(max_length=limits.TARGET_CHARS, pattern=r"^[^\x00]+$")]
Note = Annotated[str, Field(max_length=limits.NOTE_CHARS)]
Time = Annotated[datetime, AfterValidator(_in_utc)]
"""UTC, unless it names its offset."""
Amount = Annotated[Decimal, Field(ge=0, lt=10**18, decimal_places=9)]
Payload = Annotated[JsonObject, AfterValidator(_check_payload)]


class _Request(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Between(_Request):
    since: Time | None = None
    until: Time | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("since is later than until")
        return self


class Start(_Request):
    task: Annotated[str, Field(max_length=limits.TASK_CHARS), AfterValidator(_check_task)]
    id: Name | None = None
    """The caller's own. A repeat gives the same run."""
    agent: Name | None = None
    planner: PlannerKind | None = None
    thread: Name | None = None
    dry_run: StrictBool = False


class MakeCall(_Request):
    step: Annotated[int, Field(strict=True, ge=1, le=limits.STEPS_PER_RUN)]
    tool: Name
    args: Payload = {}
    reason: Note | None = None


class Finish(_Request):
    answer: Annotated[str, Field(max_length=limits.TASK_CHARS)] | None = None


class TaskCall(_Request):
    task: Name
    """The caller's own name for the task, such as "ticket-4711". It is the id of the task's run."""
    text: Annotated[str, Field(max_length=limits.TASK_CHARS), AfterValidator(_check_task)] | None = None
    """What the person asked for. The task's first call sets it."""
    agent: Name | None = None
    id: Name
    """The caller's own name for this call. A repeat gives its present outcome."""
    tool: Name
    args: Payload = {}
    reason: Note | None = None


class FinishTask(Finish):
    task: Name


class Reject(_Request):
    digest: Name | None = None
    note: Note | None = None


class Approve(Reject):
    digest: Name


class Edit(Approve):
    args: Payload
    """Replaces the whole payload."""
    merge: StrictBool = False
    """If the write has changed since `digest`, change only the fields in which `args` differs from then."""


class DecideAll(_Request):
    digests: Annotated[dict[Name, Name], Field(min_length=1, max_length=limits.PAGE_ITEMS)]
    """By action id. All are decided, or none."""
    note: Note | None = None


class Decide(_Request):
    """Writes of any runs. All are decided, or none."""

    approve: Annotated[dict[Name, Name], Field(max_length=limits.PAGE_ITEMS)] = {}
    """Digests, by action id."""
    reject: Annotated[dict[Name, Name], Field(max_length=limits.PAGE_ITEMS)] = {}
    approve_note: Note | None = None
    reject_note: Note | None = None

    @model_validator(mode="after")
    def _check_sides(self) -> Self:
        if not (self.approve or self.reject):
            raise ValueError("name a write to approve or to reject")
        if both := self.approve.keys() & self.reject.keys():
            raise ValueError(f"{min(both)} cannot be both approved and rejected")
        return self


class Resolve(Reject):
    outcome: Literal["applied", "failed", "undone"]
    """For an undo in doubt: `undone`, or `applied` if the write still stands."""
    receipt: Payload = {}
    """What the receiver would have answered, if a later undo needs it."""


class Undo(Between):
    preview: Name | None = None
    """The id of a dry run, in place of a selection. Just what it showed is done, or nothing."""
    run: Name | None = None
    """An agent's run, or an undo for the writes on its list."""
    runs: Annotated[list[Name], Field(max_length=limits.PAGE_ITEMS)] = []
    action: Name | None = None
    actions: Annotated[list[Name], Field(max_length=limits.UNDOS_PER_RUN)] = []
    """Beside those of `runs`."""
    tool: Name | None = None
    user: Name | None = None
    agent: Name | None = None
    status: RunStatus | None = None
    """Of the write's run."""
    target: Target | None = None
    system: Name | None = None
    """Needed where the target names records of several."""
    leave_out: Annotated[list[Target], Field(max_length=limits.UNDOS_PER_RUN)] = []
    """The ids of writes, or the names of records."""
    dry_run: StrictBool = False
    force: StrictBool = False
    """Restore the old state even where somebody has changed the record since."""
    merge: StrictBool = False
    """Restore the fields that nobody has changed since, and keep the rest."""
    reason: Note | None = None
    wait: Annotated[float, Field(ge=0, le=limits.WAIT_SECONDS)] = 60
    """The most seconds for which a dry run is awaited."""

    @property
    def selection(self) -> JsonObject:
        """Those of the fields that choose writes which are set."""
        others = {"preview", "leave_out", "dry_run", "force", "merge", "reason", "wait"}
        return self.model_dump(mode="json", exclude_defaults=True, exclude=others)

    @model_validator(mode="after")
    def _check_selection(self) -> Self:
        if self.force and self.merge:
            raise ValueError("force overwrites later changes and merge keeps them, so give only one")
        if self.preview and (self.selection or self.dry_run):
            extra = next(iter(self.selection), "dry_run")
            raise ValueError(f"a preview is confirmed as it stands, so {extra} cannot be given with it")
        if self.run and (self.runs or self.actions):
            raise ValueError("give run alone, or put it in runs")
        if not (self.preview or self.selection.keys() - {"system"}):
            raise ValueError(
                "say what to undo: a preview, runs, actions, or any of tool, user, agent, status, target, "
                "since and until"
            )
        return self


class Switch(_Request):
    tool: Name | None = None
    """All writes, if not given."""
    reason: Note | None = None


class SetStanding(_Request):
    agent: Name | None = None
    reason: Note | None = None


class Explain(_Request):
    """A past action, or a call that is not made. With no `target`, the tool's preview supplies one."""

    action: Name | None = None
    tool: Name | None = None
    user: Name | None = None
    agent: Name | None = None
    args: Payload = {}
    target: Target | None = None
    attributes: Payload = {}
    """Of the target. For a read tool: one row of its result."""

    @model_validator(mode="after")
    def _check_subject(self) -> Self:
        if (self.action is None) == (self.tool is None):
            raise ValueError("name either an action or a tool")
        return self


class Paging(_Request):
    limit: Annotated[int, Field(ge=1, le=limits.PAGE_ITEMS)] = 200
    cursor: Name | None = None


class TracePaging(_Request):
    limit: Annotated[int, Field(ge=1, le=limits.PAGE_ITEMS)] = limits.PAGE_ITEMS
    cursor: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """Events after this `seq`."""


class _Filter(Paging, Between):
    user: Name | None = None
    agent: Name | None = None
    tool: Name | None = None
    target: Target | None = None
    """`*` matches any run of characters."""


class RunFilter(_Filter):
    status: RunStatus | None = None
    kind: RunKind | None = None
    thread: Name | None = None
    id: Name | None = None
    """Blastwall's, or the one that the run's requester gave it."""
    previews: bool = True
    """Whether the previews of undos are listed."""


class ActionFilter(_Filter):
    run: Name | None = None
    state: list[ActionState] = []


class ApprovalFilter(Paging):
    tool: Name | None = None
    user: Name | None = None
    """The requester."""
    min_amount: Amount | None = None
    """Either bound leaves out the writes of tools that declare no `amount`."""
    max_amount: Amount | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.max_amount is not None and (self.min_amount or 0) > self.max_amount:
            raise ValueError("the least amount is over the greatest")
        return self


class HistoryFilter(Paging):
    target: Target
    system: Name | None = None


class FileRef(_Request):
    name: Target
    hash: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    """SHA-256 of its bytes."""


class Ingest(_Request):
    collection: Name = "documents"
    files: Annotated[list[FileRef], Field(max_length=limits.FILES_PER_RUN)] = []
    """To add or replace. Their bytes are uploaded beforehand."""
    readers: list[Name] | None = None
    """Users and roles. If not given, a new file is for every signed-in user, and an old one keeps its own."""
    table: StrictBool = False
    """Make the files' rows the collection's own records, which can have links and describe its files."""
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: Name | None = None
    """Of a workbook. The first that has rows, if not given."""
    encoding: Name | None = None
    """Of every text file, such as "cp1251". Detected for each, if not given."""
    remove: Annotated[list[Target], Field(max_length=limits.FILES_PER_RUN)] = []
    remove_all: StrictBool = False

    @model_validator(mode="after")
    def _check_job(self) -> Self:
        if sum(map(bool, (self.files, self.remove, self.remove_all))) != 1:
            raise ValueError("give one of files, remove and remove_all")
        if self.sheet and not self.table:
            raise ValueError("sheet is for a table; without `table`, every sheet is read")
        return self


class Search(_Request):
    query: Annotated[str, Field(max_length=limits.NOTE_CHARS), AfterValidator(_check_task)]
    collection: Name | None = None
    thread: Name | None = None
    """Also search your uploads to it."""
    limit: Annotated[int, Field(ge=1)] = 10


class Remark(_Request):
    note: Note | None = None


class Settle(Remark):
    ids: Annotated[list[Name], Field(min_length=1, max_length=limits.PAGE_ITEMS)]
    """Of actions, and for `dismissed` also of runs. Each is settled or refused by itself."""
    outcome: Literal["applied", "failed", "undone", "dismissed", "proposed_again"]


class NotificationFilter(Paging):
    unread: bool = False
    """Only those."""
    decided: bool = True
    """Also the requests for approval that no longer wait."""


class MarkRead(_Request):
    ids: Annotated[list[Name], Field(max_length=limits.PAGE_ITEMS)] | None = None
    until: Name | None = None
    """The id of the newest that you have seen. With neither field, all are marked."""


class Answer(_Request):
    answer: Annotated[Note, AfterValidator(_check_task)]
    step: Annotated[int, Field(ge=0, le=limits.STEPS_PER_RUN)] | None = None
    """The question's, so that a late answer cannot meet a later question."""


class Forget(_Request):
    thread: Name
    id: Name | None = None
    """Of an entry of the thread's memory. With none, all are forgotten."""


class Remember(_Request):
    thread: Name
    id: Name | None = None
    """Of the entry to correct."""
    name: Annotated[Name, AfterValidator(_check_task)] | None = None
    """In place of `id`: what the subject is, such as "customer"."""
    value: Annotated[
        str, Field(max_length=limits.TARGET_CHARS, pattern=_ONE_LINE), AfterValidator(_check_task)
    ]

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if (self.id is None) == (self.name is None):
            raise ValueError("give either the `id` of an entry or the `name` of a subject")
        return self


class PersonalToken(_Request):
    token: Annotated[str, Field(pattern=r"^[ -~]{1,8192}$", repr=False)]


class Span(_Request):
    days: Annotated[int, Field(ge=1, le=366)] = 30


class Simulate(Between):
    policy: Annotated[str, Field(max_length=limits.POLICY_BYTES)]
    """The text of a policy file."""


class WhoCan(_Request):
    tool: Name
    target: Target
    at: Time | None = None
