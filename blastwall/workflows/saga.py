"""The saga: taking writes back, newest first. A run's own roll-back and an undo both run it."""

from temporalio import workflow

from blastwall.domain.steps import NextStep, Phase
from blastwall.workflows.run import WORKFLOW_NAMES, RunResult, RunWorkflow
from blastwall_client.states import RunKind


async def compensate(run: RunWorkflow, step: NextStep) -> NextStep:
    """The list of compensations is in the ledger, so the saga goes on where it was after any restart."""
    while step.kind != Phase.DONE:
        match step.kind:
            case Phase.ROLL_BACK:  # List the run's writes. An undo's list is made when it is asked for.
                step = await run.in_ledger(step)
            case Phase.UNDO:  # Claim the record, check it for later changes, and make one attempt.
                step = await run.write(step)
            case Phase.RECONCILE_UNDO:  # That attempt may have landed: find it, resend it or admit doubt.
                step = await run.write(step)
            case _:  # Wait out a back-off, or another write to the same record.
                step = await run.wait(step)
    return step


@workflow.defn(name=WORKFLOW_NAMES[RunKind.UNDO], sandboxed=False)
class UndoWorkflow(RunWorkflow):
    @workflow.run
    async def run(self, run_id: str) -> RunResult:
        async with self.restarting_if_cancelled():
            step = await compensate(self, await self.next_step())
        return self.result(step)
