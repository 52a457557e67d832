"""An ingest: one activity for each file, on a task queue of its own so that it holds no write up."""

from temporalio import workflow

from blastwall.domain.steps import Phase
from blastwall.workflows.run import WORKFLOW_NAMES, RunResult, RunWorkflow
from blastwall_client.states import RunKind


def documents_queue(task_queue: str) -> str:
    return f"{task_queue}-documents"


@workflow.defn(name=WORKFLOW_NAMES[RunKind.INGEST], sandboxed=False)
class IngestWorkflow(RunWorkflow):
    @workflow.run
    async def run(self, run_id: str) -> RunResult:
        async with self.restarting_if_cancelled():
            step = await self.next_step()
            while step.kind != Phase.DONE:
                if step.kind == Phase.INGEST:
                    step = await self.cancellable(step, documents_queue(workflow.info().task_queue))
                else:
                    step = await self.wait(step)
        return self.result(step)
