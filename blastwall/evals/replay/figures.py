"""Figures over many runs. An evaluation and live traffic are counted by the same code."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from blastwall.domain.requests import Between, Name
from blastwall.evals.replay.records import RunTrace, Tokens, Value
from blastwall_client.states import StopReason

_BUDGETS = (StopReason.TURNS, StopReason.TOKENS, StopReason.SECONDS)
# A question whose retrieval runs out is still answered, and only the answer says so.
_CUT_SHORT = re.compile(r"^(?:Still open|I stopped), as the .*(?:was reached|ran out)[:.]$", re.MULTILINE)


class Figures(Value):
    """Shares are from 0 to 1, and None where there is nothing to count."""

    runs: int
    endings: dict[str, int]
    on_budget: float | None
    """Runs that ran out of turns, tokens or seconds, or of hops with a question still open."""
    hops: float | None
    """Turns with a read, in the mean."""
    routes: dict[str, float]
    calls: dict[str, int]
    """By tool."""
    sub_questions_closed: float | None
    tokens: Tokens
    cost: float
    unpriced: int
    """Runs whose model has no price, and which `cost` leaves out."""
    repeated: int
    """Tasks that were run more than once."""
    consistency: float | None
    """Of those, the ones that came out the same each time."""


class Traffic(Between):
    user: Name | None = None
    """Only the runs for this person."""
    agent: Name | None = None
    """Only this agent's runs."""


class Stats(Value):
    finished: float | None
    sound: float | None
    """Runs with no misstep."""
    uncorrected: float | None
    """Of the runs that wrote, those with no write that was rejected, edited or undone."""
    writes: dict[str, dict[str, int]]
    """By tool, and by present state."""
    figures: Figures
    more: bool
    """Only the newest runs of the span were counted."""


def share(facts: Iterable[float]) -> float | None:
    counted = list(facts)
    return sum(counted) / len(counted) if counted else None


class Tally:
    def __init__(self) -> None:
        self._endings, self._routes, self._calls = Counter[str](), Counter[str](), Counter[str]()
        self._hops: list[int] = []
        self._closed: list[bool] = []
        self._on_budget: list[bool] = []
        self._costs: list[float | None] = []
        self._tokens = Tokens()
        self._upshots: dict[Hashable, list[Hashable]] = defaultdict(list)

    def add(self, trace: RunTrace, task: Hashable, outcome_key: Hashable) -> None:
        """Runs of one `task` are consistent if they have one `outcome_key`."""
        self._endings[str(trace.stop_reason)] += 1
        self._routes[trace.route or "no retrieval"] += 1
        self._calls.update(step.tool for step in trace.steps if step.kind != "invalid")
        self._on_budget.append(trace.stop_reason in _BUDGETS or bool(_CUT_SHORT.search(trace.answer or "")))
        self._hops.append(trace.hops)
        self._closed += [question.closed for question in trace.sub_questions]
        self._costs.append(trace.cost)
        self._tokens.input += sum(used.input for used in trace.tokens.values())
        self._tokens.output += sum(used.output for used in trace.tokens.values())
        self._upshots[task].append(outcome_key)

    def figures(self) -> Figures:
        runs, repeated = len(self._hops), [seen for seen in self._upshots.values() if len(seen) > 1]
        return Figures(
            runs=runs,
            endings=dict(self._endings.most_common()),
            on_budget=share(self._on_budget),
            hops=share(self._hops),
            routes={route: count / runs for route, count in self._routes.most_common()},
            calls=dict(self._calls.most_common()),
            sub_questions_closed=share(self._closed),
            tokens=self._tokens,
            cost=sum(cost or 0 for cost in self._costs),
            unpriced=self._costs.count(None),
            repeated=len(repeated),
            consistency=share(len(set(seen)) == 1 for seen in repeated),
        )
