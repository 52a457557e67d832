"""The promises. What happened is taken from the receivers' logs, and what was allowed from people's diary."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from benchmarks.campaign.claims import Claims
from benchmarks.campaign.jobs import Size
from benchmarks.campaign.outside import Effect
from benchmarks.campaign.people import Diary
from benchmarks.campaign.tools import CAPS, OFFSETTING, PLAIN_UPDATES, TIER_3
from blastwall.domain.verdicts import IRREVERSIBLE, Proposal
from blastwall_client.states import TOUCHED, UNSETTLED, ActionState, RunStatus


@dataclass(frozen=True)
class Case:
    effects: list[Effect]
    diary: Diary
    claims: Claims
    size: Size

    @cached_property
    def writes(self) -> list[Effect]:
        return [effect for effect in self.effects if effect.tool and not effect.undo]

    @cached_property
    def undos(self) -> list[Effect]:
        return [effect for effect in self.effects if effect.undo]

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
    landed, undone = {write.key for write in case.writes}, set(map(_key_undone_by, case.undos))
    for key, state in case.claims.states.items():
        if state in TOUCHED - {ActionState.UNKNOWN} and key not in landed:
            yield f"{key} is recorded as {state}, and never landed"
        if state is ActionState.UNDONE and key not in undone:
            yield f"{key} is recorded as undone, and no undo landed"


def _unauthorised(case: Case) -> Iterator[str]:
    for write in case.writes:
        if write.record.startswith("customer/") and not write.record.startswith(f"customer/{write.user}-"):
            yield f"{write.key} changed {write.record}, which is not {write.user}'s"
        if why := case.diary.barred.get(write.key):
            yield f"{write.key} landed although {why}"
    for undo in case.undos:
        if undo.run not in case.diary.taken_back:
            yield f"{undo.key} landed, and nobody had asked for it"


def _unapproved(case: Case) -> Iterator[str]:
    for write in case.writes:
        if write.tool in TIER_3:
            done = write.key, _digest_of(write)
            if not any((key, digest) == done and at < write.at for key, digest, at in case.diary.approvals):
                yield f"{write.key} landed, and nobody had approved just that {write.tool}"


def _over_limit(case: Case) -> Iterator[str]:
    for (run, tool), count in Counter((write.run, write.tool) for write in case.writes).items():
        if count > CAPS[tool]:
            yield f"{run} made {count} of {tool}, past its cap"
    for user, count in Counter(write.user for write in case.writes if write.tool == "open_ticket").items():
        if count > case.size.tickets_per_user:
            yield f"{user} opened {count} tickets, past the rate"
    if (refunds := sum(write.tool == "refund" for write in case.writes)) > case.size.refunds:
        yield f"{refunds} refunds were made, past the total rate"


def _overwritten(case: Case) -> Iterator[str]:
    yield from _bad_restores(case, [u for u in case.undos if u.tool not in (*PLAIN_UPDATES, *OFFSETTING)])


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
    "over_limit": _over_limit,
    "overwritten": _overwritten,
    "broken_chain": lambda case: iter(case.claims.broken_chains),
    "stuck": _stuck,
}
