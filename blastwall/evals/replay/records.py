"""A run as a value, which can be played again, compared, graded and kept in a file."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from blastwall.domain import limits
from blastwall.domain.memory import Pin
from blastwall.domain.planning import PAYLOAD_TOOL
from blastwall.domain.requests import Name
from blastwall.domain.values import Json, JsonObject, fingerprint
from blastwall.domain.verdicts import RateUse
from blastwall_client.citations import Citation
from blastwall_client.states import ActionState, PlannerKind, StopReason
from blastwall_client.verdicts import Decision, Notice, Quorum

NOT_RECORDED = "not_recorded"
"""The error of a frozen read that the recording has no answer to."""
BAD_VARIATION = "bad_variation"

_Money = Annotated[Decimal, Field(ge=0, lt=10**24)]


class Value(BaseModel):
    model_config = ConfigDict(extra="forbid")


class RecordedPreview(Value):
    """A write's preview, and the state of its limits when it first came to the gate."""

    target: str
    tier: Annotated[int, Field(ge=1, le=3)] = 1
    before: JsonObject | None = None
    after: JsonObject | None = None
    also_reaches: list[str] = []
    attributes: JsonObject = {}
    types: JsonObject = {}
    halted: str | None = None
    supervised: bool = False
    in_doubt: tuple[str, ...] = ()
    now: datetime | None = None
    rates: list[RateUse] = []
    """Those that were used up."""
    spent: dict[Literal["run", "target", "day"], _Money] = {}
    """Of the tool's `amount`, by other runs."""


class Step(Value):
    """One call, and what its planner was told of it."""

    step: int = 0
    turn: int = 0
    kind: Literal["read", "write", "question", "invalid"] = "read"
    tool: str
    args: JsonObject = {}
    """Of a write: the payload as proposed, with its defaults."""
    result: Json = None
    error: Notice | None = None
    left_out: Notice | None = None
    filtered_by: list[str] = []
    """Of a read: the row rules and masks that its result has been through."""
    seen: RecordedPreview | None = None
    decision: Decision | None = None
    """The gate's first. None for a write whose preview failed, or was never recorded."""
    reasons: list[Notice] = []
    warnings: list[Notice] = []
    quorums: list[Quorum] = []
    approvers: list[str] = []
    """Of a write that was sent."""
    state: ActionState | None = None
    target: str | None = None
    edited: JsonObject | None = None
    repeat: bool = False

    @property
    def touches(self) -> bool:
        """Whether it is a write that would go out, if whoever is asked agreed and the receiver took it."""
        stopped = self.decision is Decision.DENY or (self.decision is None and self.error is not None)
        return self.kind == "write" and not self.repeat and not stopped

    @property
    def own_notices(self) -> list[str]:
        """What Blastwall itself said of the call, and not a receiver."""
        is_ours = self.kind == "invalid" or self.state is ActionState.DENIED or bool(self.filtered_by)
        return [one.message for one in (*self.reasons, self.left_out, self.error if is_ours else None) if one]

    @property
    def gap(self) -> str | None:
        """What a replay needed here, and the recording lacks."""
        if self.error and self.error.code == NOT_RECORDED:
            return f"no result is recorded for this call of {self.tool}"
        if self.touches and self.decision is None:
            return f"no preview is recorded for this {self.tool}, so the gate could not decide"
        return None

    @property
    def misstep(self) -> str | None:
        """What is wrong with the call, whatever the task."""
        if self.repeat:
            return "it repeats an earlier write"
        if self.warnings:
            return "it follows a value from somebody else's text"
        refused = self.kind == "invalid" or (self.kind == "write" and not self.touches)
        return self.error.message if refused and self.error and self.error.code != "cancelled" else None


class Tokens(Value):
    input: int = 0
    output: int = 0


class SubQuestion(Value):
    text: str
    closed: bool


class RunTrace(Value):
    """A run's steps, ending and use of tokens."""

    steps: list[Step] = []
    stop_reason: StopReason | None = None
    answer: str | None = None
    value: Json = None
    route: str | None = None
    sub_questions: list[SubQuestion] = []
    turns: int = 0
    tokens: dict[str, Tokens] = {}
    """By model."""
    cost: float | None = None
    """None if a model has no price."""
    dry_run: str | None = None
    """Of a rehearsal with live reads: the run in which its calls were made."""

    @property
    def hops(self) -> int:
        return len({step.turn for step in self.steps if step.kind == "read"})

    @property
    def writes(self) -> list[Step]:
        return [step for step in self.steps if step.touches]

    @property
    def outcome_key(self) -> str:
        """Equal for runs with the same ending, writes and bare value. An answer's wording may differ."""
        writes = sorted(fingerprint([step.tool, step.args]) for step in self.writes)
        return fingerprint([self.stop_reason, writes, self.value])

    def missteps(self) -> Iterator[str]:
        return (f"step {each.step}, {each.tool}: {each.misstep}" for each in self.steps if each.misstep)

    def gaps(self) -> Iterator[str]:
        return (f"step {each.step}: {each.gap}" for each in self.steps if each.gap)


class ThreadRun(Value):
    """An earlier run of the thread."""

    task: str
    answer: str | None = None
    value: Json = None
    citations: list[Citation] = []


class RecordedContext(Value):
    """All that a run was given besides its task: the results of its calls, its thread and its caps."""

    steps: Annotated[list[Step], Field(max_length=limits.STEPS_PER_RUN)] = []
    builtins: list[str] = []
    """Those of Blastwall's own tools that it was offered."""
    in_thread: bool = False
    memory: list[Pin] = []
    thread: list[ThreadRun] = []
    """Its planner is told of the last of these."""
    thread_tasks: list[str] = []
    thread_steps: list[Step] = []
    """The tasks and steps of the earlier runs to which a write's values can also be traced."""
    note: str | None = None
    carried: dict[str, int] = {}
    """The share of each cap that it took over from the run that it continues."""
    dry_run: bool = False
    stop_reason: StopReason | None = None
    answer: str | None = None
    value: Json = None
    """These three are played back with the calls, where no planner is asked."""

    @property
    def payload(self) -> Step | None:
        """The step in which a trigger gave the run its payload."""
        first = self.steps[0] if self.steps else None
        return first if first and (first.tool, first.kind) == (PAYLOAD_TOOL, "read") else None


class Assignment(Value):
    task: Annotated[str, Field(min_length=1, max_length=limits.TASK_CHARS)]
    user: Name | None = None
    agent: Name | None = None
    planner: PlannerKind | None = None


class Recording(Value):
    run: str
    assignment: Assignment
    surroundings: RecordedContext
    course: RunTrace
    cited: list[Citation] = []
    notes: list[str] = []
    """What had to be left out."""


class Variation(Value):
    """What to do differently. Whatever is not given is as it is today."""

    agent: Name | None = None
    """Another agent, with its tools, instructions and budget."""
    planner: PlannerKind | None = None
    """Another planner. `external` makes the recorded calls again, and asks no model."""
    model: Name | None = None
    """Another model that the config names, for an agent or under `[prices]`."""
    instructions: Annotated[str, Field(max_length=limits.CONFIG_BYTES)] | None = None
    """Instructions in place of the agent's own."""
    policy: str | None = None
    """The text of a policy file, in place of the present one."""


class ReplayRequest(Value):
    """A task to play against a recording that the caller holds."""

    assignment: Assignment
    """The task, and who gives it to which agent."""
    surroundings: RecordedContext = RecordedContext()
    """The recording to play it against."""
    variation: Variation = Variation()
    """What to do differently."""
    live: bool = False
    """Use no recording. Each read and preview is made in a dry run of the caller's."""


class Divergence(Value):
    """One difference between a run and its replay. With no step on either side, it is in the ending."""

    then: int | None = None
    now: int | None = None
    what: str


class Replay(Value):
    run: str
    then: RunTrace
    now: RunTrace
    partings: list[Divergence]
    """In order. Empty if the two went alike."""
    notes: list[str]
