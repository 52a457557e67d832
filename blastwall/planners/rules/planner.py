"""The rules planner: match, link, call, report."""

from collections.abc import Sequence

from blastwall.domain import limits
from blastwall.domain.planning import Briefing, Call, Outcome, Plan, Turn
from blastwall.domain.values import JsonObject, well_formed
from blastwall.planners.rules.linking import Linker
from blastwall.planners.rules.matching import understand
from blastwall.planners.rules.orders import Order
from blastwall.planners.rules.unsure import Unsure
from blastwall.planners.rules.wording import decline, report, value_of
from blastwall_client.states import ActionState

_LATER = "later"
"""In the memo of each turn that carries out orders: the calls of the turns still to come."""

_Stage = list[JsonObject]
_WENT_THROUGH = (None, ActionState.APPLIED, ActionState.SIMULATED)


class RulesPlanner:
    """Needs no model, and knows tools only by their cards. When it is unsure, it writes nothing."""

    async def plan(self, briefing: Briefing) -> Plan:
        # Once calls are made the task is not read again: the tools may have changed since.
        if acted := [turn for turn in briefing.turns if _LATER in turn.memo]:
            return _go_on(acted)
        try:
            return _begin(briefing)
        except Unsure as unsure:
            return Plan(answer=well_formed(decline(unsure.message, briefing.tools)), pins=unsure.pins)


def _begin(briefing: Briefing) -> Plan:
    orders = understand(briefing.task, briefing.tools)
    linker = Linker(briefing)
    linked = [(order, args) for order in orders if (args := linker.arguments(order)) is not None]
    if len(linked) < len(orders):
        return Plan(calls=linker.lookups[: limits.CALLS_PER_TURN])
    return _take_next(_stages(linked))


def _stages(linked: Sequence[tuple[Order, JsonObject]]) -> list[_Stage]:
    """The calls, a list for each turn. Reads and writes share none, so that a read sees earlier writes."""
    stages: list[_Stage] = []
    writing = None
    for order, args in linked:
        if order.waits or order.card.writes != writing:
            stages.append([])
        writing = order.card.writes
        reason = f"The task matches the phrasing “{order.phrasing}”."
        stages[-1].append({"tool": order.card.name, "args": args, "reason": reason})
    return stages


def _take_next(stages: list[_Stage]) -> Plan:
    return Plan(calls=[Call(**call) for call in stages[0]], memo={_LATER: stages[1:]})


def _go_on(acted: Sequence[Turn]) -> Plan:
    later: list[_Stage] = acted[-1].memo[_LATER]
    # After "refund it, then mail that it is done", a denied refund must stop the mail.
    if later and all(_went_through(exchange.outcome) for exchange in acted[-1].exchanges):
        return _take_next(later)
    exchanges = [exchange for turn in acted for exchange in turn.exchanges]
    skipped = [Call(**call) for stage in later for call in stage]
    return Plan(answer=well_formed(report(exchanges, skipped)), value=value_of(exchanges))


def _went_through(outcome: Outcome) -> bool:
    return outcome.error is None and outcome.state in _WENT_THROUGH
