"""Model replies as the memo keeps them, and the conversation that each agent is shown of them.

A turn can hold several replies: those of subagents, and those whose calls the planner answered itself.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic import BaseModel

from blastwall.documents.retrieval.state import said_in
from blastwall.domain.planning import Call, Exchange, Outcome, Turn
from blastwall.domain.values import Json, JsonObject
from blastwall_client.verdicts import Notice

KEY = "rounds"
MAIN = -1
_FIRST_OWN_STEP = 9_000_000  # Past any real step, so that the ids made from steps stay unique.


class Asked(BaseModel):
    """One call of a reply. The engine made it, or one of the other fields answers it."""

    made: int | None = None
    """Its place among the turn's exchanges."""
    tool: str = ""
    args: JsonObject = {}
    cached: int | None = None
    """The step of the read that it repeats."""
    refusal: Notice | None = None
    delegated: list[int] | None = None
    """Places in the ledger."""
    verdict: JsonObject | None = None


class Round(BaseModel):
    agent: int = MAIN
    """A subagent is known by its sub-question's place in the ledger."""
    by_code: bool = False
    """No model asked for these calls, so their results are shown as notes."""
    memo: JsonObject = {}
    """The model planner's own."""
    asked: list[Asked] = []


def rounds_of(turn: Turn) -> list[Round]:
    return [Round.model_validate(kept) for kept in turn.memo.get(KEY, [])]


def own_reads(turns: Sequence[Turn], agent: int, *, by_code: bool | None = None) -> list[Exchange]:
    """The engine's calls for one agent."""
    return [
        turn.exchanges[asked.made]
        for turn in turns
        for kept in rounds_of(turn)
        if kept.agent == agent and by_code in (None, kept.by_code)
        for asked in kept.asked
        if asked.made is not None
    ]


def conversation(turns: Sequence[Turn], agent: int, findings: Sequence[Json]) -> list[Turn]:
    """A turn for each of the agent's own replies. `findings` has an entry for each place in the ledger."""
    by_step = {exchange.step: exchange for turn in turns for exchange in turn.exchanges}
    steps = iter(range(_FIRST_OWN_STEP, 2 * _FIRST_OWN_STEP))

    def exchanges(turn: Turn, kept: Round) -> Iterator[Exchange]:
        for asked in kept.asked:
            if asked.made is not None:
                yield turn.exchanges[asked.made]
                continue
            outcome = Outcome(result=asked.verdict, error=asked.refusal)
            if asked.cached is not None:
                outcome = _as_repeat(by_step[asked.cached].outcome)
            elif asked.delegated is not None:
                outcome = Outcome(result=[findings[place] for place in asked.delegated])
            yield Exchange(step=next(steps), call=Call(tool=asked.tool, args=asked.args), outcome=outcome)

    shown = []
    for turn in turns:
        own = [kept for kept in rounds_of(turn) if kept.agent == agent and not kept.by_code]
        said = said_in(turn) if agent == MAIN else None
        shown += [
            Turn(
                text=said if kept is own[-1] else None, memo=kept.memo, exchanges=list(exchanges(turn, kept))
            )
            for kept in own
        ]
    return shown


def _as_repeat(outcome: Outcome) -> Outcome:
    if not isinstance(outcome.result, dict):
        return outcome
    return replace(outcome, result={"repeat": "This was asked before. Do not ask it again."} | outcome.result)
