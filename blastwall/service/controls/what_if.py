"""Trying a new policy on past writes."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import chain

from blastwall.domain import limits
from blastwall.domain.people import Person
from blastwall.domain.requests import Simulate
from blastwall.domain.values import JsonObject
from blastwall.domain.verdicts import Facts, Proposal
from blastwall.engine.engine import Engine
from blastwall.engine.facts import past_facts
from blastwall.ledger import controls, people, runs, search
from blastwall.ledger.audit import past
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.search import Selection
from blastwall.ledger.transaction import Transaction
from blastwall.policies.gate import gate
from blastwall.policies.lint import lint
from blastwall.policies.policy import Policy
from blastwall.policies.policy_file import Severity
from blastwall.policies.quorums import Tally, fewest_approvers, takes_more
from blastwall.policies.radius import radius_changes
from blastwall.policies.rights import Rights
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access, overseen_policy
from blastwall.service.controls.what_if_reads import simulate_reads
from blastwall_client.errors import ConfigError, InvalidInput
from blastwall_client.verdicts import Decision, Verdict
from blastwall_client.views import Difference, DraftProblem, Simulation

_AT_ONCE = 500
_Case = tuple[ActionRow, Proposal, Facts, bool]
"""With whether the caller may see the write. One that they may not is counted, and not listed."""


@dataclass
class _Comparison:
    present: Policy
    new: Policy
    everybody: Sequence[Person]
    escalates: bool
    actions: int = 0
    left_out: int = 0
    no_approver: int = 0
    changes: Counter[str] = field(default_factory=Counter)
    differences: list[Difference] = field(default_factory=list)
    asked: tuple[Counter[object], Counter[object]] = field(default_factory=lambda: (Counter(), Counter()))
    """Confirmations under each policy. A batch is one for each person that it takes."""

    def add(self, cases: Sequence[_Case]) -> None:
        counts_hidden = not self.new.looks_closer_than(self.present)
        for action, proposal, facts, is_visible in cases:
            if not (is_visible or counts_hidden):
                self.left_out += 1
                continue
            self.actions += 1
            verdicts = [gate(policy, proposal, facts) for policy in (self.present, self.new)]
            for asked, verdict in zip(self.asked, verdicts, strict=True):
                if verdict.decision is Decision.CONFIRM:
                    key = (action.run_id, action.turn, action.tool) if action.batch else action.id
                    asked[key] = max(asked[key], fewest_approvers(verdict.quorums), 1)
            now, then = verdicts
            if then.decision is Decision.CONFIRM:
                rights = Rights(
                    self.new.at(facts.now), facts.requester, facts.requester, facts.agent, person=self._person
                )
                tally = Tally(rights, proposal, then.quorums)
                self.no_approver += bool(tally.out_of_reach(self.everybody, escalates=self.escalates))
            self._compare(action, now, then, is_visible=is_visible)

    def _compare(self, action: ActionRow, now: Verdict, then: Verdict, *, is_visible: bool) -> None:
        decision = None if now.forbids and then.lacks_preview else then.decision
        approvers = None
        if now.decision is decision is Decision.CONFIRM:
            more, fewer = takes_more(then.quorums, now.quorums), takes_more(now.quorums, then.quorums)
            approvers = "more" if more else "fewer" if fewer else None
        if now.decision is decision and not approvers:
            return
        outcome = f"{approvers} approvers" if approvers else decision or "undecided"
        self.changes[f"{now.decision} → {outcome}"] += 1
        if is_visible and len(self.differences) < limits.PAGE_ITEMS:
            place = {"action": action.id, "run": action.run_id, "tool": action.tool, "target": action.target}
            change = {"now": now.decision, "then": decision, "approvers": approvers}
            why = " ".join(reason.message for reason in then.reasons)
            said = {"user": action.requester, "at": action.created_at, "why": why}
            self.differences.append(Difference.model_validate(place | change | said))

    def _person(self, name: str) -> Person:
        return next((user for user in self.everybody if user.name == name), Person(name=name))


async def simulate(caller: Caller, request: Simulate) -> Simulation:
    """Each write's stored facts go through the gate under the present policy, and under the new one."""
    present, now, known = await caller.ledger.transact(
        lambda tx: (overseen_policy(caller, tx), tx.now, people.everybody(tx))
    )
    text = request.policy.replace("\r\n", "\n")
    try:
        new = await asyncio.to_thread(Policy, text, env=present.env)
    except ConfigError as error:
        raise InvalidInput(error.message) from None
    compared, until = (
        _Comparison(present, new, new.everybody(known), caller.engine.escalates),
        request.until or now,
    )
    chosen, cursor, oldest = Selection(since=request.since, until=until, dry_run=False), None, until
    while rows := await caller.ledger.transact(
        partial(search.find_actions, chosen=chosen, cursor=cursor, limit=_AT_ONCE)
    ):
        await asyncio.to_thread(
            compared.add, await caller.ledger.transact(partial(_cases, caller, (present, new), rows))
        )
        cursor, oldest = rows[-1].id, rows[-1].created_at
    days = max((until - oldest) / timedelta(days=1), 1)
    return Simulation(
        problems=await asyncio.to_thread(_problems, caller.engine, text, await present_policy(caller)),
        actions=compared.actions,
        left_out=compared.left_out,
        days=days,
        changes=compared.changes,
        differences=compared.differences,
        confirmations_a_day_now=compared.asked[0].total() / days,
        confirmations_a_day_then=compared.asked[1].total() / days,
        no_approver=compared.no_approver,
        reads=await simulate_reads(caller, present, new, request),
        radius=await asyncio.to_thread(
            radius_changes, present, new, known, caller.engine.settings, caller.engine.catalog
        ),
    )


async def present_policy(caller: Caller) -> str:
    def load(tx: Transaction) -> str:
        overseen_policy(caller, tx)
        return controls.policy_source(tx, controls.read(tx).policy_version)[0]

    return await caller.ledger.transact(load)


def _problems(engine: Engine, draft: str, present: str) -> list[DraftProblem]:
    """Of the names that cannot be checked, only those that are new in the draft."""
    found, known = (lint(text, engine.catalog, engine.settings) for text in (draft, present))
    familiar = {problem.message for problem in known if problem.severity is Severity.UNCHECKED}
    return [DraftProblem.model_validate(vars(each)) for each in found if each.message not in familiar]


def _cases(
    caller: Caller, policies: Sequence[Policy], rows: Sequence[ActionRow], tx: Transaction
) -> list[_Case]:
    """Without those whose content has been erased."""
    tx.preload(content for row in rows for content in (row.proposal, row.verdict))
    stored = ((row, past_facts(tx, row, *policies)) for row in rows)
    sees, causes = Access(caller, tx).sees_action, _causes_of_asking(tx, rows)
    return [
        (row, runs.proposal_of(tx, row), facts.model_copy(update=causes.get(row.id)), sees(row))
        for row, facts in stored
        if facts
    ]


def _causes_of_asking(tx: Transaction, rows: Sequence[ActionRow]) -> dict[str, JsonObject]:
    """By write. A fact that had it asked may be gone by its last check, as after a promotion."""
    checks = {
        action_id: [event.contents for event in trace if event.kind in ("write_gated", "write_gated_again")]
        for action_id, trace in past.traces(tx, [row for row in rows if row.asked_at]).items()
    }
    tx.preload(content for each in checks.values() for contents in each for content in contents)
    return {
        action_id: {
            name: value
            for content in chain(*each)
            for name, value in tx.read_content(content).get("facts", {}).items()
            if value and name in ("supervised", "suspect", "in_doubt")
        }
        for action_id, each in checks.items()
    }
