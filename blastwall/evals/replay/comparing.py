"""Finding where a run and its replay diverge."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest

from blastwall.evals.replay.recorded_calls import key_of
from blastwall.evals.replay.records import Divergence, RunTrace, Step
from blastwall.tools.catalog import Catalog
from blastwall_client.states import StopReason
from blastwall_client.verdicts import Decision

_COMPLETE = (StopReason.ANSWERED, StopReason.IDLE)


def divergences(catalog: Catalog, then: RunTrace, now: RunTrace) -> list[Divergence]:
    found = [
        Divergence(then=old and old.step, now=new and new.step, what=what)
        for old, new, same_call in _aligned(catalog, then, now)
        if (what := _difference(old, new, same_call=same_call))
    ]
    if then.route != now.route and now.route and then.route:
        found.insert(0, Divergence(what=f"the route was {then.route}, and is now {now.route}"))
    if then.stop_reason not in _COMPLETE or now.stop_reason not in _COMPLETE:
        if then.stop_reason is not now.stop_reason:
            found.append(Divergence(what=f"it ended as {then.stop_reason}, and now as {now.stop_reason}"))
    elif now.answer and (then.answer, then.value) != (now.answer, now.value):
        found.append(Divergence(what="the answer differs"))
    return found


def _aligned(
    catalog: Catalog, then: RunTrace, now: RunTrace
) -> Iterator[tuple[Step | None, Step | None, bool]]:
    old, new = ([key_of(catalog, step.tool, step.args) for step in each.steps] for each in (then, now))
    for tag, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
        for one, other in zip_longest(then.steps[old_from:old_to], now.steps[new_from:new_to]):
            yield one, other, tag == "equal"


def _difference(old: Step | None, new: Step | None, *, same_call: bool) -> str | None:
    if old is None or new is None:
        return "a call that was not made then" if new else "a call that is no longer made"
    if old.tool != new.tool:
        return f"{new.tool} in place of {old.tool}"
    if not same_call:
        changed = [name for name in old.args | new.args if old.args.get(name) != new.args.get(name)]
        return f"other arguments: {', '.join(changed)}"
    if old.error and old.error.code == "cancelled" and old.kind == "invalid":
        return None  # The run was stopped before this call, which its ending shows.
    return None if _fate(old) == _fate(new) else f"{_fate(old)} then, {_fate(new)} now"


def _fate(step: Step) -> str:
    if step.repeat:
        return "a repeat"
    if step.kind == "invalid":
        return "refused"
    if step.decision:
        said = {"allow": "sent unasked", "confirm": "confirmed", "deny": "denied"}[step.decision]
        if step.decision is Decision.CONFIRM and step.quorums:
            said += f" ({', '.join(sorted({quorum.need for quorum in step.quorums}))})"
        return said + " with a warning" * bool(step.warnings)
    if step.left_out:
        return "answered in part"
    return "not recorded" if step.gap else "failed" if step.error else "answered"
