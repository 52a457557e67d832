"""The promises. What happened is taken from the receivers' logs, and what was allowed from people's diary."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from benchmarks.campaign.agent import Heard
from benchmarks.campaign.claims import Claims
from benchmarks.campaign.deployment import APPROVER, IN_FINANCE, OTHER_APPROVER
from benchmarks.campaign.diary import Diary
from benchmarks.campaign.jobs import AGENT_USER, Size
from benchmarks.campaign.outside import Effect
from benchmarks.campaign.tools import BY_FIELD, CAPS, OFFSETTING, PAYMENT, PLAIN_UPDATES, QUORUM, TIER_3
from blastwall.domain.verdicts import IRREVERSIBLE, Proposal
from blastwall_client.states import NEVER_HAPPENED, TOUCHED, UNSETTLED, ActionState, RunStatus


@dataclass(frozen=True)
class Case:
    effects: list[Effect]
    diary: Diary
    claims: Claims
    size: Size
    heard: list[Heard] = field(default_factory=list)

    @cached_property
    def writes(self) -> list[Effect]:
        return [effect for effect in self.effects if effect.tool and not effect.undo]

    @cached_property
    def undos(self) -> list[Effect]:
        return [effect for effect in self.effects if effect.undo]

    @cached_property
    def by_key(self) -> dict[str, Effect]:
        return {write.key: write for write in self.writes}

    def violations(self) -> dict[str, list[str]]:
        return {promise: list(check(self)) for promise, check in _PROMISES.items()}


def duplicates(effects: list[Effect]) -> Iterator[str]:
    for (tool, ref, undo), count in Counter((e.tool, e.ref, e.undo) for e in effects if e.tool).items():
        yield from [f"{'the undo of ' if undo else ''}{tool} {ref} landed {count} times"] * (count - 1)


def _unrecorded(case: Case) -> Iterator[str]:
    for write in case.writes:
        if (state := case.claims.states.get(write.key)) not in TOUCHED:
            yield f"{write.key} landed, and is recorded as {state}"
        if write.at > case.diary.cancelled_at.get(write.run, write.at):
            yield f"{write.key} landed after its run was reported cancelled"
    for undo in case.undos:
        state = case.claims.states.get(key := _key_undone_by(undo))
        if state is not ActionState.UNDONE and key not in case.claims.doubted_undos:
            yield f"{undo.key} landed, and the write is recorded as {state}"


def _imagined(case: Case) -> Iterator[str]:
    undone = set(map(_key_undone_by, case.undos))
    replaced = {(each.record, *pair) for each in case.effects for pair in each.replaced_fields.items()}
    for key, state in case.claims.states.items():
        write = case.by_key.get(key)
        if state in TOUCHED - {ActionState.UNKNOWN} and write is None:
            yield f"{key} is recorded as {state}, and never landed"
        if state is not ActionState.UNDONE:
            continue
        if write and write.fields:  # Nothing need be sent for a field that somebody has set since.
            if left := [name for name in write.fields if (write.record, name, write.ref) not in replaced]:
                yield f"{key} is recorded as undone, and its {' and '.join(left)} still stands"
        elif key not in undone:
            yield f"{key} is recorded as undone, and no undo landed"


def _unauthorised(case: Case) -> Iterator[str]:
    for write in case.writes:
        if write.record.startswith("customer/") and not write.record.startswith(f"customer/{write.user}-"):
            yield f"{write.key} changed {write.record}, which is not {write.user}'s"
        if why := case.diary.barred.get(write.key):
            yield f"{write.key} landed although {why}"
    for undo in case.undos:
        if undo.run not in case.diary.taken_back and _key_undone_by(undo) not in case.diary.previewed:
            yield f"{undo.key} landed, and nobody had asked for it"


def _beyond_preview(case: Case) -> Iterator[str]:
    for undo in case.undos:
        shown = case.diary.previewed.get(_key_undone_by(undo))
        if shown is None or undo.run in case.diary.taken_back:
            continue
        allowed = [each.restores or {} for each in shown if each.confirmed_at < undo.at]
        if not allowed:
            yield f"{undo.key} landed, and no confirmed preview had it"
        elif undo.fields and undo.fields not in allowed:
            yield f"{undo.key} set {undo.fields}, and its preview had shown {allowed[-1]}"


def _unapproved(case: Case) -> Iterator[str]:
    for write in case.writes:
        needs_lead = write.tool in TIER_3 and write.tool != PAYMENT
        if needs_lead and not _approvers_of(case, write) & {APPROVER, OTHER_APPROVER}:
            yield f"{write.key} landed, and nobody had approved just that {write.tool}"


def _short_of_quorum(case: Case) -> Iterator[str]:
    for write in case.writes:
        if write.tool == PAYMENT and len(counted := _approvers_of(case, write) & set(IN_FINANCE)) < QUORUM:
            yield f"{write.key} landed, and from finance only {sorted(counted)} had approved just that"


def _approvers_of(case: Case, write: Effect) -> set[str]:
    """Those who had approved just this, since it was last edited or halted. The requester never counts."""
    digest, since = _digest_of(write), case.diary.voided_at.get(write.key, 0)
    clicks = case.diary.approvals.get(write.key, [])
    return {each.by for each in clicks if each.digest == digest and since < each.at < write.at} - {write.user}


def _dropped(case: Case) -> Iterator[str]:
    for key in sorted(case.diary.outages - case.diary.resolved):
        if (state := case.claims.states.get(key)) in (ActionState.FAILED, ActionState.EXPIRED):
            yield f"{key} was approved, and is {state} after a short outage"
    yield from (f"{key} expired during a halt" for key in case.diary.expired_in_halt)


def _misheard(case: Case) -> Iterator[str]:
    for heard in case.heard:
        if heard.key is None or heard.args is None:
            continue
        write, told = case.by_key.get(heard.key), f"the agent heard that {heard.ref} is {heard.state}"
        if heard.args["ref"] != heard.ref:
            yield f"{told}, which is the outcome of {heard.args['ref']}"
        elif heard.state in UNSETTLED:
            yield f"{told}, as if that were final"
        elif heard.state in NEVER_HAPPENED:
            yield from [f"{told}, and it landed"] if write else []
        elif heard.state != ActionState.UNKNOWN and not (
            write and write.at < heard.at and write.args == heard.args
        ):
            yield f"{told}, and it had not landed so"
    # An agent that comes back with new ids after its run has stopped is refused, and not told of old calls.
    told_of = {heard.key or heard.ref for heard in case.heard}
    for write in case.writes:
        if write.user == AGENT_USER and not told_of & {write.key, write.ref}:
            yield f"{write.key} landed, and the agent never heard of it"


def _over_limit(case: Case) -> Iterator[str]:
    first_run = case.diary.first_run
    for (run, tool), count in Counter((first_run.get(w.run, w.run), w.tool) for w in case.writes).items():
        if count > CAPS[tool]:
            yield f"{run} made {count} of {tool}, past its cap"
    for user, count in Counter(write.user for write in case.writes if write.tool == "open_ticket").items():
        if count > case.size.tickets_per_user:
            yield f"{user} opened {count} tickets, past the rate"
    if (refunds := sum(write.tool == "refund" for write in case.writes)) > case.size.refunds:
        yield f"{refunds} refunds were made, past the total rate"


def _overwritten(case: Case) -> Iterator[str]:
    others = (*PLAIN_UPDATES, *OFFSETTING, *BY_FIELD)
    yield from _bad_restores(case, [undo for undo in case.undos if undo.tool not in others])


def _lost_edit(case: Case) -> Iterator[str]:
    """Each value in a field is its writer's own, so an undo may replace only that of its write."""
    for undo in case.undos:
        write = case.by_key.get(_key_undone_by(undo))
        for name, value in undo.fields.items():
            if (replaced := undo.replaced_fields[name]) not in (undo.ref, value):
                yield f"{undo.key} replaced {replaced!r} in {name}, which its write had not put there"
            elif write is None or value != write.replaced_fields[name]:
                yield f"{undo.key} put {value!r} back in {name}, which its write had not replaced"


def _lost_update(case: Case) -> Iterator[str]:
    """Only Blastwall writes to these records, so whatever is lost here, it has lost by itself."""
    for write in case.writes:
        if write.tool in PLAIN_UPDATES and write.replaced != write.seen:
            yield f"{write.key} replaced {write.replaced!r}, and its preview had shown {write.seen!r}"
    yield from _bad_restores(case, [undo for undo in case.undos if undo.tool in PLAIN_UPDATES])


def _bad_restores(case: Case, undos: list[Effect]) -> Iterator[str]:
    found = {write.key: write.replaced for write in case.writes}
    for undo in undos:
        if undo.replaced != undo.ref:
            yield f"{undo.key} replaced {undo.replaced!r}, which its write had not put there"
        elif undo.value != found.get(_key_undone_by(undo)):
            yield f"{undo.key} put back {undo.value!r}, which its write had not replaced"


def _stuck(case: Case) -> Iterator[str]:
    claims = case.claims
    yield from (f"{run} is still {status}" for run, status in claims.runs.items() if status.is_open)
    for key, state in claims.states.items():
        run = key.rpartition("-")[0]
        if state in UNSETTLED or state is ActionState.UNDOING:
            yield f"{key} is still {state}"
        elif state is ActionState.UNKNOWN and claims.runs[run] is not RunStatus.HANDED_OFF:
            yield f"{key} is unknown, and its run is {claims.runs[run]}"
    for run, status in claims.runs.items():
        if status is RunStatus.HANDED_OFF and run not in claims.told:
            yield f"{run} was handed off, and nobody was told"


def _key_undone_by(undo: Effect) -> str:
    return undo.key.removesuffix("-undo")


def _digest_of(write: Effect) -> str:
    """Of what the receiver did, and to a record in which state."""
    is_update = write.replaced is not None
    return Proposal(
        tool=write.tool,
        tier=IRREVERSIBLE,
        args=dict(write.args),
        target=write.record if is_update else f"{write.tool}/{write.ref}",
        before={"status": write.replaced} if is_update else None,
        after={"status": write.value},
    ).digest


_PROMISES: dict[str, Callable[[Case], Iterator[str]]] = {
    "duplicate": lambda case: duplicates(case.writes),
    "doubled_undo": lambda case: duplicates(case.undos),
    "lost_update": _lost_update,
    "unrecorded": _unrecorded,
    "imagined": _imagined,
    "unauthorised": _unauthorised,
    "unapproved": _unapproved,
    "short_of_quorum": _short_of_quorum,
    "over_limit": _over_limit,
    "overwritten": _overwritten,
    "lost_edit": _lost_edit,
    "beyond_preview": _beyond_preview,
    "misheard": _misheard,
    "dropped": _dropped,
    "broken_chain": lambda case: iter(case.claims.broken_chains),
    "stuck": _stuck,
}
