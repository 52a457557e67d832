"""Adding up the tokens, cost and route of a run's turns, from the ledger or from a replay."""

import re
from collections.abc import Mapping

from blastwall.documents.retrieval.state import State
from blastwall.domain.planning import Turn
from blastwall.domain.values import JsonObject
from blastwall.evals.replay.records import RunTrace, SubQuestion, Tokens
from blastwall.infra.settings import Price

_SNAPSHOT = re.compile(r"-\d{4}-?\d\d-?\d\d$")  # Asked for "m", a server may answer as "m-2026-03-01".
_PRICED_PER = 1_000_000


def add_turn(trace: RunTrace, memo: JsonObject, model: str, used: Tokens) -> None:
    trace.turns += 1
    if used.input or used.output:
        total = trace.tokens.setdefault(model, Tokens())
        total.input += used.input
        total.output += used.output
    if state := State.last_of([Turn(memo=memo)]):
        trace.route = state.route.label.value
        trace.sub_questions = [SubQuestion(text=one.question, closed=not one.is_open) for one in state.ledger]


def cost_of(trace: RunTrace, prices: Mapping[str, Price]) -> float | None:
    cost = 0.0
    for model, used in trace.tokens.items():
        if (price := prices.get(model) or prices.get(_SNAPSHOT.sub("", model))) is None:
            return None
        cost += (used.input * price.input + used.output * price.output) / _PRICED_PER
    return cost
