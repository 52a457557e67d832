"""Finding a run's earlier writes for the rules of `policies/repeats.py`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from blastwall.domain.values import JsonObject, agree
from blastwall.domain.verdicts import Proposal
from blastwall.engine.context import StepContext
from blastwall.engine.previews import read_current
from blastwall.ledger import runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow, RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies import repeats
from blastwall.policies.repeats import NOT_IN_RECEIVER, EarlierWrite
from blastwall.tools.definitions import WriteTool
from blastwall_client.states import ActionState
from blastwall_client.verdicts import Verdict


@dataclass(frozen=True)
class Original:
    """The earlier write that a call repeats, of its run or of one that the run continues."""

    action: ActionRow
    write: EarlierWrite
    outcome: JsonObject

    @classmethod
    def find(cls, tx: Transaction, run: RunRow, proposal: Proposal) -> "Original | None":
        return cls.among(tx, run, runs.with_payload(tx, run.lineage, proposal.payload_id))

    @classmethod
    def among(cls, tx: Transaction, run: RunRow, rows: Sequence[ActionRow]) -> "Original | None":
        """`rows` are the writes with the call's payload, oldest first."""
        writes = [_as_earlier(tx, run.id, row) for row in rows]
        original = repeats.repeated(writes)
        found = ((row, write) for row, write in zip(rows, writes, strict=True) if write is original)
        return next((cls(row, write, tx.read_content(row.outcome)) for row, write in found), None)

    async def record_has_changed(self, tool: WriteTool, context: StepContext, fresh: Proposal) -> bool:
        """Whether this was an applied update, and the record is different now. In doubt, it is not."""
        write, proposal = self.write, self.write.proposal
        if (
            write.state is not ActionState.APPLIED
            or not write.is_update
            or (context.run.continues and "after_idle" not in context.run.terms and not write.same_run)
        ):
            return False
        if not tool.has("current") or "written" not in self.outcome:
            return agree(fresh.before, proposal.after) is False
        with suppress(Exception):
            ctx = context.for_tool(self.action.key, proposal)
            return bool(
                await read_current(tool, proposal.args, ctx, self.outcome["receipt"])
                != self.outcome["written"]
            )
        return False

    def denial(self, tx: Transaction) -> Verdict | None:
        verdict = tx.read_content(self.action.verdict) if self.action.state is ActionState.DENIED else None
        return Verdict(**verdict) if verdict else None

    def is_overridden(self, tx: Transaction) -> bool:
        action = self.action
        return repeats.is_overridden(self.write, _on_record(tx, action.run_id, action.system, action.target))


def link_follow_ups(successor: LockedRun) -> None:
    """A run that proposes an earlier run's writes again must not repeat those of this new run either."""
    for other in runs.runs_by_id(successor.tx, successor.run.lineage[1:]).values():
        if other.again_of and other.status.is_open:
            held = LockedRun.lock(successor.tx, other.id)
            held.set(terms=held.run.terms | {"earlier": [successor.run.id, *held.run.terms["earlier"]]})


def on_top_of_earlier(
    tx: Transaction, run: RunRow, system: str, step: int, turn: int, proposal: Proposal
) -> Proposal:
    if proposal.before is None:
        return proposal
    return repeats.on_top_of_earlier(proposal, step, turn, _on_record(tx, run.id, system, proposal.target))


def _on_record(tx: Transaction, run_id: str, system: str, target: str | None) -> list[EarlierWrite]:
    rows = runs.actions_on(tx, run_id, system, target, NOT_IN_RECEIVER) if target else []
    return [_as_earlier(tx, run_id, row) for row in rows]


def _as_earlier(tx: Transaction, run_id: str, row: ActionRow) -> EarlierWrite:
    return EarlierWrite(row.step, row.turn, row.state, runs.proposal_of(tx, row), row.run_id == run_id)
