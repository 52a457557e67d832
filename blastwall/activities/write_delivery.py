"""A write's side of the protocol: `apply`, `find`, and the action's states."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from blastwall.activities import delivery
from blastwall.activities.delivery import Delivery, Found
from blastwall.domain.steps import NextStep
from blastwall.domain.values import JsonObject
from blastwall.domain.verdicts import Proposal
from blastwall.engine import deferrals, endings
from blastwall.engine.context import StepContext, StepSuperseded
from blastwall.engine.engine import Engine
from blastwall.engine.next_step import next_step
from blastwall.engine.receipts import add_receipt, lacks_receipt, mark_applied, outcome_of
from blastwall.ledger import runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.resending import Miss
from blastwall.tools import Context
from blastwall.tools.definitions import WriteTool
from blastwall.tools.running import Invocation, explain
from blastwall_client.states import TRANSITIONS, ActionState, StopReason
from blastwall_client.verdicts import Notice


@dataclass
class WriteDelivery(Delivery[ActionRow]):
    context: StepContext
    tool: WriteTool
    action: ActionRow
    proposal: Proposal

    def __post_init__(self) -> None:
        self.run_id = self.action.run_id

    @property
    def _ctx(self) -> Context:
        return self.context.for_tool(self.action.key, self.proposal)

    def call(self) -> Invocation:
        return self.tool.call("apply", self.proposal.args, self._ctx)

    async def look_up(self) -> Found | Miss:
        can_find = self.tool.has("find")
        miss = partial(Miss, at=self.context.now, possible=can_find, conclusive=can_find)
        if not can_find:
            return miss()
        try:
            find = self.tool.call("find", self.proposal.args, self._ctx)
            receipt = await find.result(self.tool.options.timeout)
        except Exception as error:  # noqa: BLE001 (a failed look-up proves nothing either way)
            return miss(failure=explain(error))
        return miss() if receipt is None or receipt is False else Found(receipt)

    async def outcome_of(self, answer: object, *, late: bool) -> JsonObject:
        return await outcome_of(self.context, self.tool, self.action, self.proposal, answer, late=late)

    def row(self, locked: LockedRun) -> ActionRow:
        return runs.action_at(locked.tx, self.run_id, self.action.step)

    def update(self, locked: LockedRun, row: ActionRow, **changes: Any) -> ActionRow:
        return locked.update_action(row, **changes)

    def record_intent(self, locked: LockedRun, row: ActionRow, **changes: Any) -> ActionRow:
        data = {
            "attempt": changes["attempts"] + row.deferrals,
            "digest": row.digest,
            "approver": row.approver,
        }
        data |= {"approvers": row.approvals} if row.approvals else {}
        return locked.transition(row, ActionState.SENDING, data=data, **changes)

    def record_done(self, locked: LockedRun, row: ActionRow, outcome: JsonObject) -> None:
        # If the run was erased while the call hung, the receipt must not bring its data back.
        if not locked.tx.read_content(row.proposal):
            outcome = {"receipt": {}}
        was_undone = row.undo_run is not None
        if ActionState.APPLIED in TRANSITIONS.get(row.state, ()) and not was_undone:
            mark_applied(locked, row, outcome)
        elif outcome["receipt"] and lacks_receipt(locked.tx, row):
            add_receipt(locked, row, outcome, "late_receipt", attempt=row.attempts)
        elif locked.tx.read_content(row.outcome).get("receipt") != outcome["receipt"]:
            locked.note(row, "late_receipt", locked.store_content(outcome), attempt=row.attempts)

    def record_deferred(self, locked: LockedRun, row: ActionRow, why: Notice, **changes: Any) -> None:
        back = ActionState.APPROVED if row.approver else ActionState.PROPOSED
        locked.transition(row, back, why, kind="write_deferred", **changes)

    def record_outage(self, locked: LockedRun, row: ActionRow, why: Notice, seconds: float | None) -> bool:
        return deferrals.defer(
            locked, row, why, seconds, attempt=None, sent_at=None, attempts=row.attempts - 1
        )

    def record_failed(self, locked: LockedRun, row: ActionRow, why: Notice, **changes: Any) -> None:
        locked.transition(row, ActionState.FAILED, why, **changes)

    def record_doubt(self, locked: LockedRun, row: ActionRow, why: Notice, **changes: Any) -> ActionRow:
        return locked.transition(row, ActionState.SENDING, why, kind="write_in_doubt", **changes)

    def record_unknown(self, locked: LockedRun, row: ActionRow, why: str) -> None:
        _mark_unknown(locked, row, why)

    def record_late_error(self, locked: LockedRun, row: ActionRow, why: Notice) -> None:
        told = locked.store_reasons(why) if locked.tx.read_content(row.proposal) else None
        locked.note(row, "late_error", told)


async def reconcile(engine: Engine, due: NextStep) -> NextStep:
    def load(tx: Transaction) -> WriteDelivery | None:
        context, action = StepContext.load(engine, tx, due.run_id), runs.action_at(tx, due.run_id, due.step)
        if action.state is not ActionState.SENDING:
            raise StepSuperseded
        tool = engine.catalog.writes.get(action.tool)
        return WriteDelivery(context, tool, action, runs.proposal_of(tx, action)) if tool else None

    def give_up(locked: LockedRun) -> NextStep:
        if (action := runs.action_at(locked.tx, due.run_id, due.step)).state is ActionState.SENDING:
            _mark_unknown(locked, action, "The tool has been removed.")
        return next_step(locked)

    if write := await engine.ledger.read(load):
        return await delivery.reconcile(engine, write, write.action)
    return await engine.ledger.change(due.run_id, give_up)


def _mark_unknown(locked: LockedRun, action: ActionRow, why: str) -> None:
    told = runs.reasons_of(locked.tx, action)
    message = f"{action.title} may or may not have been done. {why}"
    unknown = Notice(code="unknown", message=f"It may or may not have been done. {why}")
    locked.transition(
        action, ActionState.UNKNOWN, unknown, *told, attempt=None, doubtful=True, not_before=None
    )
    endings.end(locked, StopReason.UNKNOWN, f"{message}\nTo settle it: blastwall resolve {action.id}")
