"""Putting a run's writes to the gate, and asking people to approve them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

from blastwall.domain.ids import new_id
from blastwall.domain.people import Person
from blastwall.domain.targets import canonical_name
from blastwall.domain.values import JsonObject
from blastwall.domain.verdicts import EGRESS, Facts, Proposal
from blastwall.engine import endings, notices
from blastwall.engine.approvals import tally_of
from blastwall.engine.engine import Engine
from blastwall.engine.facts import facts_of
from blastwall.ledger import people, rates, records, runs
from blastwall.ledger.history import history
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow, StepRow, changed
from blastwall.ledger.snapshots import gate_inputs
from blastwall.policies import turns
from blastwall.policies.gate import gate
from blastwall.policies.quorums import Tally
from blastwall.policies.rights import Rights
from blastwall.policies.stopping import stop_after_denial
from blastwall.tools.definitions import WriteTool
from blastwall_client.states import ActionState, StopReason
from blastwall_client.verdicts import Decision, Notice, Verdict

_TOO_FEW = Notice(
    code="too_few_approvals", message="Just before sending, its approvals were no longer enough."
)
_VOID = Notice(
    code="halt_since_approval", message="It had been approved, and a halt came before it was sent."
)
_OUTLASTED = Notice(code="after_halt", message="It has waited through a halt.")


@dataclass(frozen=True)
class Judgement:
    proposal: Proposal
    """With its totals."""
    verdict: Verdict
    facts: Facts
    versions: JsonObject

    def stored(self) -> JsonObject:
        """With the policy of that version, enough to reach the same verdict again."""
        facts = self.facts.model_dump(mode="json")
        return self.verdict.model_dump(mode="json") | {"facts": facts, "versions": self.versions}


class Judge:
    """For the writes of one run, within one transaction."""

    def __init__(self, engine: Engine, locked: LockedRun) -> None:
        self._engine, self._locked, self._tx = engine, locked, locked.tx
        self._inputs = gate_inputs(locked.tx, locked.run.requester, locked.run.agent)
        self._requester, self._version = self._inputs.user, self._inputs.controls.policy_version
        self._asked: dict[str, list[ActionRow]] = defaultdict(list)
        self.policy = engine.policy(locked.tx, self._version)

    def judge(
        self,
        tool: WriteTool,
        proposal: Proposal,
        *,
        step: int,
        turn: int,
        batch: bool,
        use: records.Use | None = None,
    ) -> Judgement:
        run = self._locked.run
        held = runs.slots_held(self._tx, run, tool.name, step)
        cap = turns.cap_of(tool, batch=batch)
        of_run: JsonObject = {"held": held, "suspect": "suspect" in run.terms, "batch": batch, "cap": cap}
        of_run["again"] = bool(run.again_of)
        planned = runs.turn(self._tx, run.id, turn) if run.turns else None
        versions = {"tool": tool.version, "policy": self._version}
        if (amount := tool.amount_of(proposal.args)) is not None:
            proposal = turns.with_totals(
                proposal, amount, rates.spent(self._tx, run, step, tool.name, proposal.target)
            )
        of_run["in_doubt"] = (use or records.use_of(self._tx, tool.system, proposal)).in_doubt
        of_run["history"] = history(self._tx, run, step, self.policy.reads, self._locked.now)
        facts = facts_of(self._engine, self._tx, self._inputs, tool).model_copy(update=of_run)
        verdict = gate(self.policy, proposal, facts)
        return Judgement(proposal, verdict, facts, versions | (planned.origin if planned else {}))

    def judge_read(self, proposal: Proposal) -> Judgement:
        facts = turns.facts_of_read(self._requester, self._locked.run.agent)
        return Judgement(proposal, gate(self.policy, proposal, facts), facts, {"policy": self._version})

    def enter(
        self,
        step: StepRow,
        proposal: Proposal,
        judgement: Judgement,
        *,
        owner: str,
        system: str = "",
        amount: Decimal | None = None,
        payload_ids: list[str] | None = None,
        earlier_tries: list[str] | None = None,
    ) -> ActionRow:
        """Make the step's action."""
        locked, run = self._locked, self._locked.run
        action = ActionRow(
            id=new_id("act"),
            run_id=run.id,
            step=step.step,
            turn=step.turn,
            requester=run.requester,
            agent=run.agent,
            tool=proposal.tool,
            tier=proposal.tier,
            owner=owner,
            target=proposal.target,
            system=system,
            record=proposal.target and canonical_name(proposal.target),
            exclusive=proposal.depends_on_record,
            digest=proposal.digest,
            payload_ids=payload_ids or [proposal.payload_id],
            call=step.call,
            proposal=locked.store_content(proposal.model_dump()),
            verdict=locked.store_content(judgement.stored()),
            amount=amount,
            batch=judgement.facts.batch,
            again_of=run.again_of[step.step - 1] if run.again_of else None,
            earlier_tries=earlier_tries,
            created_at=locked.now,
        )
        locked.add_action(action)
        locked.note(
            action, "write_proposed", step.call, action.proposal, digest=action.digest, key=action.key
        )
        return action

    def deny(self, action: ActionRow, verdict: Verdict) -> ActionRow:
        action = self._locked.transition(action, ActionState.DENIED, *verdict.reasons)
        if stop := stop_after_denial(verdict, triggered="trigger" in self._locked.run.terms):
            endings.end(self._locked, *stop)
        return action

    def tally(self, action: ActionRow, proposal: Proposal) -> Tally:
        requester, person = self._requester, partial(people.person, self._tx)
        rights = Rights(self.policy, requester, requester, action.agent, action.escalated, person)
        return tally_of(self._tx, rights, action, proposal)

    def to_ask(self, tally: Tally) -> list[str]:
        """Those to whom requests escalate are spared until then, if the others are enough."""
        able = list(filter(tally.asks, self._everybody))
        second = (self._engine.settings.approvals.escalate_to or "").lower()
        first = [user for user in able if second not in self.policy.roles_of(user)]
        spares = first and not tally.rights.escalated and (not tally.quorums or tally.plus(*first).is_met)
        return [user.name for user in (first if spares else able)]

    def out_of_reach(self, tally: Tally) -> Notice | None:
        return tally.out_of_reach(self._everybody, escalates=self._engine.escalates)

    def ask(
        self, action: ActionRow, proposal: Proposal, *reasons: Notice, kept: Sequence[str] = ()
    ) -> ActionRow:
        """Put the write to people, with only the approvals `kept`. With too few people, it is handed off."""
        locked = self._locked
        anew: dict[str, Any] = {"approver": None, "approvals": list(kept)}
        tally = self.tally(changed(action, **anew), proposal)
        if nobody := self.out_of_reach(tally):
            endings.end(locked, StopReason.NO_APPROVER, nobody.message)
            return locked.transition(action, ActionState.CANCELLED, nobody, *reasons, **anew)
        terms = self._engine.settings.approvals
        tool = self._engine.catalog.writes.get(action.tool)
        lasts = timedelta(seconds=(tool.options.expire_after if tool else None) or terms.expire_after)
        notice, patience = timedelta(seconds=terms.remind_before), timedelta(seconds=terms.escalate_after)
        action = locked.transition(
            action,
            ActionState.AWAITING,
            *reasons,
            data={"digest": action.digest} | ({"approvers": list(kept)} if kept else {}),
            asked_at=locked.now,
            expires_at=locked.now + lasts,
            remind_at=locked.now + lasts - notice if lasts >= 2 * notice else None,
            escalate_at=locked.now + patience if terms.escalate_to and not action.escalated else None,
            not_before=None,
            held=self.is_halted(action),
            **anew,
        )
        self.invite(action, tally)
        return action

    def invite(self, action: ActionRow, tally: Tally) -> None:
        """`tell_approvers` tells them. During a halt they could do nothing, so they hear afterwards."""
        for approver in [] if action.held else self.to_ask(tally):
            self._asked[approver].append(action)

    def is_halted(self, action: ActionRow) -> bool:
        return self._inputs.controls.is_halted(action.tool)

    def is_void(self, action: ActionRow) -> bool:
        """Whether a halt has come since its approval, which was given without knowing the halt's cause."""
        is_approved = action.state is ActionState.APPROVED and action.tier != EGRESS
        since = action.approved_at or action.asked_at  # Release 0.1.0 did not keep the time of an approval.
        return is_approved and self._inputs.controls.was_halted(action.tool, since)

    def ask_after_halt(self, action: ActionRow) -> ActionRow:
        """With a new expiry. If it was approved, its approvals are void."""
        proposal, verdict = runs.proposal_of(self._tx, action), self._tx.read_content(action.verdict)
        still = verdict["reasons"] if verdict.get("decision") == Decision.CONFIRM else []
        is_approved = action.state is ActionState.APPROVED
        why = _VOID if is_approved or (action.approved_at and not action.approvals) else _OUTLASTED
        kept = [] if is_approved else action.approvals
        return self.ask(action, proposal, why, *(Notice(**each) for each in still), kept=kept)

    def check_approvals(self, action: ActionRow, proposal: Proposal, *reasons: Notice) -> ActionRow:
        """The action, still approved if enough approvals stand. Short of a quorum, it waits for the rest."""
        tally = self.tally(action, proposal)
        if tally.is_met and tally.approvers != action.approvals:
            return self._locked.update_action(action, approver=tally.approvers[-1], approvals=tally.approvers)
        if tally.is_met:
            return action
        if tally.quorums:
            return self.ask(action, proposal, _TOO_FEW, *reasons, kept=tally.approvers)
        message = f"{', '.join(action.approvals)} approved this, and has since lost the right to."
        return self._locked.transition(
            action, ActionState.DENIED, Notice(code="approver_revoked", message=message)
        )

    def tell_approvers(self) -> None:
        """One notification each, for all that was asked together."""
        if self._locked.run.ending in (None, StopReason.ANSWERED):
            for approver, actions in self._asked.items():
                notices.asked(self._locked, approver, actions)

    @cached_property
    def _everybody(self) -> list[Person]:
        return self.policy.everybody(people.everybody(self._tx))
