"""What the loop keeps in a turn's memo. It points to passages, and never copies them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from pydantic import BaseModel

from blastwall.documents.retrieval.evidence import SEARCHES, Builtins, exchanges_of
from blastwall.documents.settings import without_internal_names
from blastwall.domain.memory import Pin
from blastwall.domain.planning import OUT_OF_TIME, Briefing, Plan, Turn
from blastwall.domain.values import shorten, well_formed

_KEY = "retrieval"
_LEAST_SECONDS = 1
"""A read that a model has just been paid to ask for gets this long, however late it is."""


class Label(StrEnum):
    SINGLE_HOP = "single hop"
    MULTI_HOP = "multi-hop"
    AGGREGATION = "aggregation"
    OUT_OF_SCOPE = "out of scope"
    NONE = "no retrieval"


class Route(BaseModel):
    label: Label
    why: str
    cheap: bool = True
    """Whether to begin with a search for the task's own words."""


class SubQuestion(BaseModel):
    question: str
    cited: list[str] = []
    """The ids of the passages that close it."""
    counted: int | None = None
    """The step of the query that closed it. A count of none has nothing to cite."""
    finding: str | None = None
    verified: bool = False
    """Whether the meaning of each claim in the finding was checked."""
    delegated: bool = False
    working: bool = False
    """Its subagent has yet to report."""
    failure: str | None = None

    @property
    def is_open(self) -> bool:
        return not (self.cited or self.counted)

    @property
    def standing(self) -> str:
        return ": ".join(filter(None, ["open", self.failure])) if self.is_open else "closed"


class State(BaseModel):
    route: Route
    ledger: list[SubQuestion] = []
    since: float | None = None
    """The run's clock when the first hop was planned."""
    options: list[Pin] = []
    """The subjects among which the person has been asked to choose."""

    @classmethod
    def last_of(cls, turns: Sequence[Turn]) -> "State | None":
        return cls.model_validate(turns[-1].memo[_KEY]) if turns and _KEY in turns[-1].memo else None

    def stamped(self, plan: Plan) -> Plan:
        """The plan with this state in its memo, and as the first line of its text."""
        text = "\n".join(filter(None, [self._line(), plan.text]))
        answer = plan.answer and well_formed(without_internal_names(plan.answer))
        memo = plan.memo | {_KEY: self.model_dump(mode="json", exclude_defaults=True)}
        return replace(plan, answer=answer, text=well_formed(text), memo=memo)

    def _line(self) -> str:
        entries = [f"{shorten(entry.question, 120)} ({entry.standing})" for entry in self.ledger]
        ledger = f" Sub-questions: {'; '.join(entries)}." if entries else ""
        return " ".join(f"Route: {self.route.label} ({self.route.why}).{ledger}".split())


def said_in(turn: Turn) -> str | None:
    """A stamped turn's text, without the line on the route."""
    return (turn.text or "").partition("\n")[2] or None


def still_open(questions: Sequence[str], why: str | None = None) -> str:
    heading = f"Still open, as {why}:" if why else "Still open:"
    return "\n".join([heading, *(f"- {' '.join(shorten(text, 300).split())}" for text in questions)])


@dataclass(frozen=True)
class Budget:
    """Of retrieval, within the run's own. A hop is a turn that searches, fetches or queries."""

    hops: int
    seconds: float

    def spent(self, briefing: Briefing, state: State, *, turns_after: int = 1) -> str | None:
        """Why no further hop may be made. `turns_after` are needed once it is done."""
        tools = Builtins(briefing.tools)
        made = sum(bool(tools.among(turn.exchanges, *SEARCHES, "fetch", "query")) for turn in briefing.turns)
        if made >= self.hops:
            return f"the limit of {self.hops} hop{'s' * (self.hops != 1)} was reached"
        errors = (read.outcome.error for read in exchanges_of(briefing.turns))
        if made and (not self.left(briefing, state) or any(e and e.code == OUT_OF_TIME for e in errors)):
            return self.out_of_time
        if briefing.turns_left is not None and briefing.turns_left <= (turns_after if made else 1):
            return "the run's turns ran out"
        return None

    @property
    def out_of_time(self) -> str:
        return f"the {self.seconds:g} seconds for retrieval ran out"

    def left(self, briefing: Briefing, state: State) -> float:
        """Its seconds, when this turn began."""
        return (
            self.seconds
            if state.since is None
            else max(self.seconds + state.since - briefing.seconds_spent, 0)
        )

    def timed(self, plan: Plan, briefing: Briefing, state: State, thought: float) -> Plan:
        """The plan, with its retrieval cut off when the seconds run out. Making it took `thought`."""
        tools = Builtins(briefing.tools)
        if state.since is None and any(tools.kind_of(call.tool) for call in plan.calls):
            state.since = briefing.seconds_spent + thought
        seconds = round(max(self.left(briefing, state) - thought, min(_LEAST_SECONDS, self.seconds)), 2)
        return replace(
            plan,
            calls=[
                replace(call, seconds=seconds) if tools.kind_of(call.tool) else call for call in plan.calls
            ],
        )
