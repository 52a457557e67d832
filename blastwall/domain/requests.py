"""What people ask of Blastwall. Every interface builds these, so each limit is checked in one place."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool, model_validator

from blastwall.domain import limits
from blastwall.domain.values import JsonObject, check_json
from blastwall_client.states import ActionState, PlannerKind, RunKind, RunStatus

_ONE_LINE = r"^[^\x00-\x1f]+$"


def check_not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty")
    return text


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
    """The start of the time span. A time with no offset is UTC."""
    until: Time | None = None
    """The end of the time span."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("since is later than until")
        return self


class Start(_Request):
    task: Annotated[str, Field(max_length=limits.TASK_CHARS), AfterValidator(check_not_blank)]
    """What the agent is asked to do."""
    id: Name | None = None
    """Your own name for the run. A repeat gives the same run."""
    agent: Name | None = None
    """One of the config's agents. If not given, it is "default", or the one that the token acts as."""
    planner: PlannerKind | None = None
    """The agent's model if it has one, or else "rules". With "external", you make the calls."""
    thread: Name | None = None
    """A name for runs that belong together, and share a memory."""
    dry_run: StrictBool = False
    """Reads are real, and writes are only simulated."""


class MakeCall(_Request):
    step: Annotated[int, Field(strict=True, ge=1, le=limits.STEPS_PER_RUN)]
    """The call's number in the run, from 1."""
    tool: Name
    """The tool to call."""
    args: Payload = {}
    """The tool's arguments."""
    reason: Note | None = None
    """Why the agent makes the call."""


class Finish(_Request):
    answer: Annotated[str, Field(max_length=limits.TASK_CHARS)] | None = None
    """The text that the run ends with."""


class TaskCall(_Request):
    task: Name
    """Your own name for the task, such as "ticket-4711". It is the id of the task's run."""
    text: Annotated[str, Field(max_length=limits.TASK_CHARS), AfterValidator(check_not_blank)] | None = None
    """What the person asked for. The task's first call sets it."""
    agent: Name | None = None
    """One of the config's agents, if not the usual one."""
    id: Name
    """Your own name for this call. A repeat gives its present outcome."""
    tool: Name
    """The tool to call."""
    args: Payload = {}
    """The tool's arguments."""
    reason: Note | None = None
    """Why the agent makes the call."""


class FinishTask(Finish):
    task: Name
    """The name that the task's calls gave it."""


class Reject(_Request):
    digest: Name | None = None
    """The write's digest as you saw it. If the write has changed since, nothing is done."""
    note: Note | None = None
    """Why. It goes into the trace."""


class Approve(Reject):
    digest: Name
    """The write's digest as you saw it. If the write has changed since, nothing is done."""


class Edit(Approve):
    args: Payload
    """The new payload, which replaces the whole of the old one."""
    merge: StrictBool = False
    """If the write has changed since `digest`, change only the fields in which `args` differs from then."""


class DecideAll(_Request):
    digests: Annotated[dict[Name, Name], Field(min_length=1, max_length=limits.PAGE_ITEMS)]
    """The digest of each write as you saw it, by action id. All are decided, or none."""
    note: Note | None = None
    """Why. It goes into the trace."""


class Decide(_Request):
    """Writes of any runs. All are decided, or none."""

    approve: Annotated[dict[Name, Name], Field(max_length=limits.PAGE_ITEMS)] = {}
    """The digest of each write to approve, by action id."""
    reject: Annotated[dict[Name, Name], Field(max_length=limits.PAGE_ITEMS)] = {}
    """The digest of each write to reject, by action id."""
    approve_note: Note | None = None
    """The note for those that are approved."""
    reject_note: Note | None = None
    """The note for those that are rejected."""

    @model_validator(mode="after")
    def _check_sides(self) -> Self:
        if not (self.approve or self.reject):
            raise ValueError("name a write to approve or to reject")
        if both := self.approve.keys() & self.reject.keys():
            raise ValueError(f"{min(both)} cannot be both approved and rejected")
        return self


class Resolve(Reject):
    outcome: Literal["applied", "failed", "undone"]
    """What you found in the receiver. For an undo in doubt: `undone`, or `applied` if the write stands."""
    receipt: Payload = {}
    """What the receiver would have answered, if a later undo needs it."""


class Undo(Between):
    preview: Name | None = None
    """The id of a dry run, in place of a selection. Just what it showed is done, or nothing."""
    run: Name | None = None
    """The writes of an agent's run, or those on an undo's list."""
    runs: Annotated[list[Name], Field(max_length=limits.PAGE_ITEMS)] = []
    """The writes of several runs."""
    action: Name | None = None
    """One write."""
    actions: Annotated[list[Name], Field(max_length=limits.UNDOS_PER_RUN)] = []
    """Several writes, beside those of `runs`."""
    tool: Name | None = None
    """Only the writes of this tool."""
    user: Name | None = None
    """Only the writes that were made for this person."""
    agent: Name | None = None
    """Only the writes of this agent."""
    status: RunStatus | None = None
    """Only the writes of runs with this status."""
    target: Target | None = None
    """Only the writes to this record. `*` matches any characters."""
    system: Name | None = None
    """The record's system. It is needed where the target names records of several."""
    leave_out: Annotated[list[Target], Field(max_length=limits.UNDOS_PER_RUN)] = []
    """The ids of writes, or the names of records, that are not to be undone."""
    dry_run: StrictBool = False
    """Only show what would happen. The answer's id can then be given as `preview`."""
    force: StrictBool = False
    """Restore the old state even where somebody has changed the record since."""
    merge: StrictBool = False
    """Restore the fields that nobody has changed since, and keep the rest."""
    reason: Note | None = None
    """Why. It goes into the trace."""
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
    """One write tool. All writes, if not given."""
    reason: Note | None = None
    """Why. It goes into the trace."""


class SetStanding(_Request):
    agent: Name | None = None
    """The agent whose standing with the tool changes, if not "default"."""
    reason: Note | None = None
    """Why. A promotion that the tool's streak has not earned needs one."""


class Explain(_Request):
    """A past action, or a call that is not made. With no `target`, the tool's preview supplies one."""

    action: Name | None = None
    """The id of a past write. Give this or `tool`."""
    tool: Name | None = None
    """The tool of a call that is only imagined."""
    user: Name | None = None
    """The person whom that call would be for. You, if not given."""
    agent: Name | None = None
    """The agent that would make it, if not "default"."""
    args: Payload = {}
    """Its arguments."""
    target: Target | None = None
    """Its record. If not given, the tool's preview supplies one."""
    attributes: Payload = {}
    """The attributes of `target`. For a read tool, one row of its result."""

    @model_validator(mode="after")
    def _check_subject(self) -> Self:
        if (self.action is None) == (self.tool is None):
            raise ValueError("name either an action or a tool")
        return self


class Paging(_Request):
    limit: Annotated[int, Field(ge=1, le=limits.PAGE_ITEMS)] = 200
    """The most items on a page."""
    cursor: Name | None = None
    """The `next` of the page before."""


class TracePaging(_Request):
    limit: Annotated[int, Field(ge=1, le=limits.PAGE_ITEMS)] = limits.PAGE_ITEMS
    """The most items on a page."""
    cursor: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """The page begins after the item of this number."""


class _Filter(Paging, Between):
    user: Name | None = None
    """Only what was done for this person."""
    agent: Name | None = None
    """Only what this agent did."""
    tool: Name | None = None
    """Only what has a write of this tool. A run that has read with it counts too."""
    target: Target | None = None
    """Only what has a write to this record. `*` matches any characters."""


class RunFilter(_Filter):
    status: RunStatus | None = None
    """Only runs with this status."""
    kind: RunKind | None = None
    """Only runs of this kind."""
    thread: Name | None = None
    """Only the runs of this thread."""
    id: Name | None = None
    """Blastwall's id of a run, or the one that its requester gave it."""
    previews: bool = True
    """Whether the previews of undos are listed."""


class ActionFilter(_Filter):
    run: Name | None = None
    """Only the writes of this run."""
    state: list[ActionState] = []
    """Only writes in one of these states."""


class ApprovalFilter(Paging):
    tool: Name | None = None
    """Only the writes of this tool."""
    user: Name | None = None
    """Only the writes that this person requested."""
    min_amount: Amount | None = None
    """Only writes of at least this amount. Either bound leaves out tools that declare no `amount`."""
    max_amount: Amount | None = None
    """Only writes of at most this amount."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.max_amount is not None and (self.min_amount or 0) > self.max_amount:
            raise ValueError("the least amount is over the greatest")
        return self


class HistoryFilter(Paging):
    target: Target
    """The record, such as "customer/42"."""
    system: Name | None = None
    """The record's system, if several have a record of this name."""


class FileRef(_Request):
    name: Target
    """The file's name in the collection."""
    hash: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    """SHA-256 of its bytes."""


class Ingest(_Request):
    collection: Name = "documents"
    """The collection that the files belong to."""
    files: Annotated[list[FileRef], Field(max_length=limits.FILES_PER_RUN)] = []
    """The files to add or replace. Send their bytes beforehand, with `PUT /v1/files`."""
    readers: list[Name] | None = None
    """Users and roles who may read them. If not given, anybody for a new file; an old one keeps its own."""
    table: StrictBool = False
    """Make the files' rows the collection's own records, which can have links and describe its files."""
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether the day or the month comes first, if a table's own dates do not show it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, if a table's own numbers do not show it."""
    sheet: Name | None = None
    """With `table`: the sheet of a workbook. The first that has rows, if not given."""
    encoding: Name | None = None
    """The encoding of every text file, such as "cp1251". It is detected for each, if not given."""
    remove: Annotated[list[Target], Field(max_length=limits.FILES_PER_RUN)] = []
    """The names of files to remove. Give just one of `files`, `remove` and `remove_all`."""
    remove_all: StrictBool = False
    """Remove the whole collection."""

    @model_validator(mode="after")
    def _check_job(self) -> Self:
        if sum(map(bool, (self.files, self.remove, self.remove_all))) != 1:
            raise ValueError("give one of files, remove and remove_all")
        if self.sheet and not self.table:
            raise ValueError("sheet is for a table; without `table`, every sheet is read")
        return self


class Search(_Request):
    query: Annotated[str, Field(max_length=limits.NOTE_CHARS), AfterValidator(check_not_blank)]
    """What to look for."""
    collection: Name | None = None
    """The collection to search. All that you may read, if not given."""
    thread: Name | None = None
    """Also search the files that you have attached to this thread."""
    limit: Annotated[int, Field(ge=1)] = 10
    """The most passages to give."""


class Remark(_Request):
    note: Note | None = None
    """Why. It goes into the trace."""


class Settle(Remark):
    ids: Annotated[list[Name], Field(min_length=1, max_length=limits.PAGE_ITEMS)]
    """The ids of actions, and for `dismissed` also of runs. Each is settled or refused by itself."""
    outcome: Literal["applied", "failed", "undone", "dismissed", "proposed_again"]
    """What to record for each of them."""


class NotificationFilter(Paging):
    unread: bool = False
    """Only the unread ones."""
    decided: bool = True
    """Also the requests for approval that no longer wait."""


class MarkRead(_Request):
    ids: Annotated[list[Name], Field(max_length=limits.PAGE_ITEMS)] | None = None
    """The notifications to mark."""
    until: Name | None = None
    """The id of the newest that you have seen. With neither field, all are marked."""


class Answer(_Request):
    answer: Annotated[Note, AfterValidator(check_not_blank)]
    """Your answer."""
    step: Annotated[int, Field(ge=0, le=limits.STEPS_PER_RUN)] | None = None
    """The question's step, so that a late answer cannot meet a later question."""


class Forget(_Request):
    thread: Name
    """One of your threads."""
    id: Name | None = None
    """The entry to forget. With none, all are forgotten."""


class Remember(_Request):
    thread: Name
    """One of your threads."""
    id: Name | None = None
    """The entry to correct."""
    name: Annotated[Name, AfterValidator(check_not_blank)] | None = None
    """In place of `id`: what the subject is, such as "customer"."""
    value: Annotated[
        str, Field(max_length=limits.TARGET_CHARS, pattern=_ONE_LINE), AfterValidator(check_not_blank)
    ]
    """What the thread is to remember."""

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if (self.id is None) == (self.name is None):
            raise ValueError("give either the `id` of an entry or the `name` of a subject")
        return self


class PersonalToken(_Request):
    token: Annotated[str, Field(pattern=r"^[ -~]{1,8192}$", repr=False)]
    """Your own token for the outside system."""


class Span(_Request):
    days: Annotated[int, Field(ge=1, le=366)] = 30
    """How many days to look back."""


class Simulate(Between):
    policy: Annotated[str, Field(max_length=limits.POLICY_BYTES)]
    """The text of a policy file."""


class WhoCan(_Request):
    tool: Name
    """The tool to ask about."""
    target: Target
    """The record to ask about, such as "customer/42"."""
    at: Time | None = None
    """A past time, whose policy is then used. Now, if not given."""
