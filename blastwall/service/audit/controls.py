"""What should never have happened, worked out again from the trace rather than taken from the gate."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import get_args

from blastwall.domain.audit import Breach, Control, ControlReport
from blastwall.domain.durations import Rate
from blastwall.domain.people import SYSTEM
from blastwall.domain.requests import Between
from blastwall.domain.verdicts import EGRESS, IRREVERSIBLE, Proposal
from blastwall.engine.engine import published_policy
from blastwall.engine.facts import past_facts
from blastwall.ledger import runs
from blastwall.ledger.audit import past
from blastwall.ledger.audit.past import Past
from blastwall.ledger.controls import policy_at
from blastwall.ledger.rows import ActionRow, EventRow, RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.gate import gate
from blastwall.policies.policy import Policy
from blastwall.policies.quorums import Tally
from blastwall.policies.rights import Rights
from blastwall.policies.rules import Verb
from blastwall.service.access.caller import Caller
from blastwall.service.audit.rights import check_overseer
from blastwall.service.runs.showing import show_event
from blastwall.tools.options import WriteOptions
from blastwall_client.states import NEVER_HAPPENED, TOUCHED
from blastwall_client.verdicts import Quorum

_AT_ONCE = 100
_MOST_LISTED = 1_000
_SHOWS = ("write_proposed", "write_edited", "write_gated_again")
_BINDS = (*past.APPROVALS, "write_sending")
_ASKS_ANEW = ("write_awaiting", "write_edited", "write_rejected", "write_expired")

_Found = tuple[Control | None, datetime, str]
"""With no control: an approval that can no longer be judged."""


async def controls(caller: Caller, period: Between) -> ControlReport:
    """It names actions, tools and people, and no content."""
    transact = caller.ledger.transact
    await transact(partial(check_overseer, caller))
    report = ControlReport(actions=0, breaches=[], counts={}, undecided=0)
    counts = Counter[Control | None]()
    examiner, cursor = _Examiner(await transact(Past)), None
    while rows := await transact(partial(past.sent_or_asked, period=period, cursor=cursor, limit=_AT_ONCE)):
        for action, (control, at, message) in await transact(partial(examiner.examine, rows)):
            counts[control] += 1
            if control and len(report.breaches) < _MOST_LISTED:
                where = {"action": action.id, "run": action.run_id, "tool": action.tool}
                report.breaches.append(Breach(control=control, at=at, message=message, **where))
        report.actions, cursor = report.actions + len(rows), rows[-1].id
    report.counts, report.undecided = {name: counts[name] for name in get_args(Control)}, counts[None]
    return report


@dataclass
class _Examiner:
    history: Past
    policies: dict[int, Policy] = field(default_factory=dict)

    def examine(self, rows: Sequence[ActionRow], tx: Transaction) -> list[tuple[ActionRow, _Found]]:
        traces = past.traces(tx, rows)
        tx.preload(content for row in rows for content in (row.proposal, row.verdict))
        bound = (event for trace in traces.values() for event in trace if event.kind in _BINDS)
        tx.preload(content for event in bound for content in event.contents)
        return [
            (row, found)
            for row in rows
            for found in (
                *_against_approval(tx, row, traces[row.id]),
                *self._over_caps(tx, row),
                *self._against_policy(tx, row, traces[row.id]),
                *self._against_quorums(tx, row, traces[row.id]),
            )
        ]

    def _over_caps(self, tx: Transaction, action: ActionRow) -> Iterator[_Found]:
        """The writes are counted again, against the gate's limits, or once erased the published ones."""
        if action.sent_at is None or action.state in NEVER_HAPPENED or action.tier == EGRESS:
            return
        if facts := tx.read_content(action.verdict).get("facts"):
            cap, rates = facts["cap"], {rate["code"]: rate["text"] for rate in facts["rates"]}
        else:
            declared = self.history.declaration(tx, action.tool, action.sent_at)
            options = WriteOptions.model_construct(**declared)
            cap = declared and (options.batch_cap if action.batch else options.run_cap)
            rates = {code: declared[code] for code in ("rate", "total_rate") if declared.get(code)}
        run = runs.run(tx, action.run_id)
        place = past.place_in_run(tx, action) + (run.carried(action.tool) if run else 0)
        if cap and place > cap:
            yield "cap", action.sent_at, f"It is write {place} of its run, and the cap is {cap}."
        for code, text in rates.items():
            rate = Rate.parse(text)
            place = past.place_in_window(tx, action, rate.seconds, all_users=code == "total_rate")
            if place > rate.count:
                yield "cap", action.sent_at, f"It is write {place} within its {code} of {text}."
        if facts and run and action.amount is not None and self._overspent(tx, action, run):
            yield (
                "cap",
                action.sent_at,
                "With the amounts that had gone out before it, the policy forbids it.",
            )

    def _overspent(self, tx: Transaction, action: ActionRow, run: RunRow) -> bool:
        judged, proposal = tx.read_content(action.verdict), runs.proposal_of(tx, action)
        totals = past.totals_with(tx, action, run.lineage, proposal.target)
        policy = self._policy(tx, judged["versions"]["policy"])
        facts = past_facts(tx, action, policy)
        return bool(facts and gate(policy, proposal.model_copy(update={"totals": totals}), facts).forbids)

    def _against_policy(self, tx: Transaction, action: ActionRow, trace: list[EventRow]) -> Iterator[_Found]:
        for position, event in enumerate(trace):
            if event.kind not in past.APPROVALS:
                continue
            version, earlier = event.data.get("policy", 0), trace[:position]
            policy, approver = self._policy(tx, version), self.history.person(tx, event.actor, event.at)
            shown = _shown(tx, earlier)
            rights = replace(self._rights(tx, policy, action, earlier, event.at), user=approver)
            if rights.may_approve(shown or _erased(action)):
                continue
            is_sure = shown is not None or not policy.may_ever(approver, Verb.APPROVE)
            message = f"{event.actor} approved it, which version {version} of the policy did not allow."
            yield "approver" if is_sure else None, event.at, message

    def _against_quorums(self, tx: Transaction, action: ActionRow, trace: list[EventRow]) -> Iterator[_Found]:
        """The approvals are counted again, as they stood when the write passed its last check."""
        kinds = [event.kind for event in trace]
        checked = max((n for n, kind in enumerate(kinds) if kind == "write_gated_again"), default=len(kinds))
        if "write_sending" not in kinds[checked:]:
            return
        position = kinds.index("write_sending", checked)
        sending, earlier = trace[position], trace[:position]
        version = tx.read_content(action.verdict).get("versions", {}).get("policy")
        if version is None and (published := policy_at(tx, sending.at)):
            version = published[0]
        if version is None or not (policy := self._policy(tx, version)).quorums:
            return
        shown, facts = _shown(tx, earlier), past_facts(tx, action, policy)
        proposal = shown or _erased(action)
        if shown and facts:
            quorums = gate(policy, shown, facts).quorums
        else:  # Each line whose condition needs what was erased may have applied.
            rules = (rule for rule, _ in policy.quorums_for(proposal, {}))
            quorums = [Quorum(role=rule.role, count=rule.count, line=rule.line) for rule in rules]
        rights = self._rights(tx, policy, action, earlier, sending.at)
        given = [
            self.history.person(tx, event.actor, sending.at)
            for event in past.standing_approvals(earlier)
            if _digest_in(tx, event) == _digest_in(tx, sending)
        ]
        if short := [each for each in Tally(rights, proposal, quorums, given).progress if each.missing]:
            had = "; ".join(f"{each.text} (line {each.line})" for each in short)
            yield "quorum" if shown and facts else None, sending.at, f"It was sent with {had}."

    def _rights(
        self, tx: Transaction, policy: Policy, action: ActionRow, earlier: Sequence[EventRow], at: datetime
    ) -> Rights:
        """The requester's, as these events left the write."""
        person = partial(self.history.person, tx, when=at)
        escalated = any(event.kind == "approval_escalated" for event in earlier)
        requester = person(action.requester)
        return Rights(policy.at(at), requester, requester, action.agent, escalated, person)

    def _policy(self, tx: Transaction, version: int) -> Policy:
        if version not in self.policies:
            self.policies[version] = published_policy(tx, version)
        return self.policies[version]


def _against_approval(tx: Transaction, action: ActionRow, trace: list[EventRow]) -> Iterator[_Found]:
    """At most one finding. Each sending is held against the approval that stood at that moment."""
    stored = runs.proposal_of(tx, action) if tx.read_content(action.proposal) else None
    approval, asked, approved_when_sent, was_sent = None, False, None, False
    for position, event in enumerate(trace):
        if event.kind in _ASKS_ANEW:
            approval, asked = None, True
        elif event.kind == "write_approved" and event.actor != SYSTEM:
            approval = event
        elif event.kind == "write_sending":
            approved_when_sent, was_sent = approval, True
            tier = shown.tier if (shown := _shown(tx, trace[:position])) else action.tier
            if approval is None and (asked or tier in (IRREVERSIBLE, EGRESS)):
                yield "unapproved", event.at, f"It is tier {tier}, needed approval, and was sent with none."
                return
            if approval and _digest_in(tx, approval) != _digest_in(tx, event):
                yield "digest", event.at, f"What was sent is not what {approval.actor} approved."
                return
    if action.state not in TOUCHED:
        return
    when = action.sent_at or action.created_at
    if approved_when_sent is None and (action.tier == IRREVERSIBLE or (asked and not was_sent)):
        # A restore loses what came after its backup, and that may include the approval.
        restored = any("restored_from" in event.data for event in trace)
        message = f"It is tier {action.tier} and {action.state}, with no approval before."
        yield None if restored else "unapproved", when, message
    elif approved_when_sent and stored and stored.digest != _digest_in(tx, approved_when_sent):
        yield "digest", when, f"Its payload is not the one that {approved_when_sent.actor} approved."


def _digest_in(tx: Transaction, event: EventRow) -> str | None:
    """None once erased. Release 0.1.0 put it in the event's data."""
    return show_event(tx, event).data.get("digest")


def _erased(action: ActionRow) -> Proposal:
    return Proposal(tool=action.tool, tier=action.tier, args={}, target=action.target)


def _shown(tx: Transaction, earlier: Sequence[EventRow]) -> Proposal | None:
    """The proposal as these events left it. None if it has been erased."""
    for event in reversed(earlier):
        for content in event.contents if event.kind in _SHOWS else ():
            if "tier" in (said := tx.read_content(content)):
                return Proposal(**said)
    return None
