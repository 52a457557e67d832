"""What a planner is shown, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from blastwall.domain.memory import Pin
from blastwall.domain.values import Json, JsonObject
from blastwall_client.citations import Citation
from blastwall_client.states import ActionState, StopReason
from blastwall_client.verdicts import Notice

ASK = "ask_user"
"""The built-in tool that puts a question to the requester. Its result has their `answer`."""
DOCUMENT_TOOLS = ("search", "search_uploads", "fetch", "query", "describe")
BUILTIN_READS = (*DOCUMENT_TOOLS, ASK)
GIVEN = "given"
"""In the memo of a turn that no planner took: the read that holds a trigger's payload."""
PAYLOAD_TOOL = "trigger_payload"
REVOKED = "revoked"
"""The code of the error that stands in for a result which the user may no longer read."""
OUT_OF_TIME = "out_of_time"
"""The code of the error of a read that was cut off after its `seconds`."""


@dataclass(frozen=True, kw_only=True)
class Link:
    """How the rules planner turns a name in a phrasing's slot into a record's key.

    It calls the tool `read` with the name as its argument `arg`, picks the one row whose `label`
    is that name, and passes the row's `key` as the field `into`.
    """

    read: str
    into: str
    arg: str = "name"
    label: str = "name"
    key: str = "id"


@dataclass(frozen=True, kw_only=True)
class ToolCard:
    """A tool as a planner sees it."""

    name: str
    description: str
    schema: JsonObject
    """JSON Schema of the arguments."""
    writes: bool
    phrasings: Sequence[str] = ()
    links: Mapping[str, Link] = field(default_factory=dict)
    """By slot name."""
    builtin: str | None = None
    """Which of Blastwall's own tools this is, such as "search". A user's tool may have taken that name."""


@dataclass(frozen=True, kw_only=True)
class Call:
    tool: str
    args: JsonObject = field(default_factory=dict)
    reason: str | None = None
    """Why the planner makes the call, in its own words."""
    error: Notice | None = None
    """Set when the planner could not read the call. It is then recorded and answered, not made."""
    raw: str | None = None
    """The start of the unreadable arguments, for the trace."""
    seconds: float | None = None
    """A read is cut off after this long."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What came of one call."""

    result: Json = None
    """A read's result, or an applied write's receipt."""
    error: Notice | None = None
    left_out: Notice | None = None
    """Set if the policy has dropped rows of a read's result, or masked fields."""
    state: ActionState | None = None
    """Set for a write that reached the gate."""
    target: str | None = None
    repeat: bool = False
    """The call repeated an earlier write, and this is that write's outcome."""
    edited: JsonObject | None = None
    """The payload that a person put in place of the proposed one."""
    approvers: Sequence[str] = ()
    """Of a write that was sent."""
    roles: Sequence[str] = ()
    """Of a read of documents: those that the user had then."""
    omitted: bool = False
    """The result is too far back in a long run to be loaded again."""

    @property
    def approved_by(self) -> str | None:
        """The approvers of a write that is done, where it took several."""
        is_told = self.state is ActionState.APPLIED and len(self.approvers) > 1 and not self.repeat
        return ", ".join(self.approvers) if is_told else None


@dataclass(frozen=True, kw_only=True)
class Exchange:
    step: int
    call: Call
    outcome: Outcome


@dataclass(frozen=True, kw_only=True)
class Turn:
    """An earlier plan, with what came of its calls."""

    text: str | None = None
    memo: JsonObject = field(default_factory=dict)
    exchanges: Sequence[Exchange] = ()


@dataclass(frozen=True, kw_only=True)
class EarlierRun:
    """An earlier run of the thread. Its answer is withheld if it cites what the user may no longer read."""

    task: str
    answer: str | None = None
    value: Json = None
    citations: Sequence[Citation] = ()
    sources: Sequence[str] = ()
    """All that its answer may draw on, cited or not."""


@dataclass
class Writing:
    """Where a planner shows the reply that its model is in the middle of."""

    so_far: Callable[[], str] = str
    """It is called only while somebody is watching."""

    def text(self) -> str:
        return self.so_far()


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """All that a planner knows. Planners keep no state, so any worker can take the next turn."""

    task: str
    user: str
    instructions: str = ""
    tools: Sequence[ToolCard] = ()
    turns: Sequence[Turn] = ()
    given: Sequence[Turn] = ()
    """Turns from before the planner's own, once it has set them apart."""
    in_thread: bool = False
    memory: Sequence[Pin] = ()
    """What the thread has settled, oldest first, and its files."""
    previous: EarlierRun | None = None
    """The run before this one in its thread, or the one that it continues."""
    note: str | None = None
    """From the person who had this run take `previous` up."""
    turns_left: int | None = None
    """Counting this one."""
    seconds_spent: float = 0
    """On the run's wall clock."""
    writing: Writing | None = None
    """Set if the requester could be watching."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One turn: calls to make, or the answer. With neither, the turn is spent and the planner asked again."""

    calls: Sequence[Call] = ()
    answer: str | None = None
    value: Json = None
    """The bare number, name or list, where the task has one."""
    citations: Sequence[Citation] = ()
    stop: StopReason | None = None
    """With an answer: why the planner gives up short, such as REPEAT. The answer says what is still open."""
    text: str | None = None
    """What the planner said, if it is not the answer."""
    memo: JsonObject = field(default_factory=dict)
    """Kept with the turn, and handed back in later briefings."""
    pins: Sequence[Pin] = ()
    """What it adds to the thread's memory."""
    model: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0


class Planner(Protocol):
    async def plan(self, briefing: Briefing) -> Plan:
        """Take one turn, or raise PlannerError. May be cancelled at any await."""
        ...
