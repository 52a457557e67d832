"""The life of an agent's run: plan, read, gate, wait for a person, send, reconcile, and compensate."""

from temporalio import workflow

from blastwall.domain.steps import Phase
from blastwall.workflows.run import WORKFLOW_NAMES, RunResult, RunWorkflow
from blastwall.workflows.saga import compensate
from blastwall_client.states import RunKind


@workflow.defn(name=WORKFLOW_NAMES[RunKind.AGENT], sandboxed=False)
class AgentRunWorkflow(RunWorkflow):
    @workflow.run
    async def run(self, run_id: str) -> RunResult:
        async with self.restarting_if_cancelled():
            step = await self.next_step()
            while step.kind != Phase.DONE:
                match step.kind:
                    case Phase.PLAN:  # The model chooses the next calls, or answers.
                        step = await self.cancellable(step)
                    case Phase.READ:  # Reads run freely.
                        step = await self.query(step)
                    case Phase.GATE:  # Each write is previewed, and then allowed, denied or put to a person.
                        step = await self.query(step)
                    case Phase.WAIT:  # For the confirmation signal, an outside agent's call, or a timer.
                        step = await self.wait(step)
                    case Phase.REMIND:
                        step = await self.in_ledger(step)
                    case Phase.SEND:  # The gate again on a fresh preview, the intent, and one attempt.
                        step = await self.write(step)
                    case Phase.RECONCILE:  # That attempt may have landed: find it, resend it or admit doubt.
                        step = await self.write(step)
                    case _:  # Roll back: the run was cancelled, or failed under `on_failure = roll_back`.
                        step = await compensate(self, step)
        return self.result(step)
