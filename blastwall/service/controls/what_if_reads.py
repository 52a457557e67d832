"""Trying a policy on past reads. The ledger has only what the rules of the time let through."""

from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

from blastwall.domain import limits
from blastwall.domain.people import Person
from blastwall.domain.requests import Between
from blastwall.domain.values import Json, JsonObject
from blastwall.ledger import runs, search, transcript
from blastwall.ledger.audit.past import Past
from blastwall.ledger.rows import EventRow, RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.policy import Policy
from blastwall.policies.reads import LEFT_OUT, ReadFilter
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.tools.definitions import ReadTool
from blastwall_client.views import ReadDifference, ReadSimulation

_AT_ONCE = 50


class _Effect(NamedTuple):
    state: Literal["open", "filtered", "closed"]
    result: Json
    why: str


async def simulate_reads(caller: Caller, present: Policy, new: Policy, period: Between) -> ReadSimulation:
    if not (present.limits_reads or new.limits_reads):
        return ReadSimulation()
    tally, last = _Tally(caller, present, new, await caller.ledger.transact(Past)), None
    find = partial(search.read_calls, tools=list(caller.engine.catalog.reads), period=period, limit=_AT_ONCE)
    while events := await caller.ledger.transact(partial(find, after=last)):
        await caller.ledger.transact(partial(tally.add, events))
        last = events[-1]
    return tally.report


@dataclass
class _Tally:
    caller: Caller
    present: Policy
    new: Policy
    past: Past
    report: ReadSimulation = field(default_factory=ReadSimulation)

    def add(self, events: list[EventRow], tx: Transaction) -> None:
        access, report = Access(self.caller, tx), self.report
        tx.preload(content for event in events for content in event.contents)
        for event in events:
            call, stored = map(tx.read_content, event.contents)
            if not call or (event.kind != "read" and stored["error"]["code"] != "tool_forbidden"):
                continue  # It is erased, or was refused for another cause than the policy.
            run = runs.run(tx, event.chain)
            assert run is not None
            if not access.sees_everything(run):  # A draft's conditions could spell out what it returned.
                report.left_out += 1
                continue
            report.count += 1
            tool = self.caller.engine.catalog.reads[event.data["tool"]]
            user = self.past.person(tx, run.requester, event.at)
            if event.kind != "read":
                stored = {}
            now, then = (
                _effect(policy.at(event.at), user, run, tool, call["args"], stored)
                for policy in (self.present, self.new)
            )
            if (now.state, now.result) != (then.state, then.result):
                self._note(event, run, now, then)

    def _note(self, event: EventRow, run: RunRow, now: _Effect, then: _Effect) -> None:
        report, change = self.report, f"{now.state} → {then.state}"
        report.changes[change] = report.changes.get(change, 0) + 1
        if len(report.differences) < limits.PAGE_ITEMS:
            place = {"run": run.id, "step": event.step, "user": run.requester, "tool": event.data["tool"]}
            said = {"at": event.at, "now": now.state, "then": then.state, "why": then.why}
            report.differences.append(ReadDifference.model_validate(place | said))


def _effect(
    policy: Policy, user: Person, run: RunRow, tool: ReadTool, args: JsonObject, stored: JsonObject
) -> _Effect:
    rules = ReadFilter.of(policy, user, run.agent, tool.card, tool.past_fields(args))
    if refusal := rules.refusal(args):
        return _Effect("closed", None, refusal.message)
    applied, recorded = stored.get("filtered_by", ()), transcript.read_outcome(stored)
    if set(applied).isdisjoint(rules.rules):  # No rule that left something out then would do so now.
        recorded = transcript.read_outcome({"result": recorded.result})
    outcome = rules.without(applied).apply(recorded)
    told = outcome.left_out or outcome.error
    if told and told.code == LEFT_OUT:
        return _Effect("filtered", outcome.result, told.message)
    return _Effect("open", None, "No rule leaves out anything that the ledger has of it.")
