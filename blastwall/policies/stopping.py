"""When a run stops, and for which reason. The engine and replay share these rules."""

from blastwall.domain.planning import Plan
from blastwall.domain.values import JsonObject
from blastwall_client.states import StopReason
from blastwall_client.verdicts import Verdict

Stop = tuple[StopReason, str]
"""The reason, with the run's answer or why it has none."""

_WEIGHT = {None: -1, StopReason.ANSWERED: 0, StopReason.CANCELLED: 2, StopReason.UNKNOWN: 3}


def outweighs(new: StopReason, old: StopReason | None) -> bool:
    """Whether a later reason to stop replaces an earlier one."""
    return _WEIGHT.get(new, 1) > _WEIGHT.get(old, 1)


def stop_after_plan(plan: Plan) -> Stop | None:
    """An answer counts only in a turn that makes no call."""
    return None if plan.calls or plan.answer is None else (plan.stop or StopReason.ANSWERED, plan.answer)


def stop_after_denial(verdict: Verdict, *, triggered: bool) -> Stop | None:
    """Nobody reads a triggered run's answer, so one that meets a halt or a limit is handed off."""
    if triggered and not verdict.forbids:
        return StopReason.BLOCKED, " ".join(why.message for why in verdict.reasons)
    return None


def spent_budget(terms: JsonObject, **used: float) -> Stop | None:
    """The first of the given `seconds`, `turns` and `tokens` that the run has used up."""
    for name, amount in used.items():
        if terms[name] is not None and amount >= terms[name]:
            return StopReason(name), f"The run has used its {terms[name]:,.10g} {name}."
    return None
