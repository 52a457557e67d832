"""Recording a rehearsal's calls as it goes, for a task that has no recording.

They are made in a dry run under the published policy. So each read is in the ledger, and a draft of the
policy opens nothing that is closed to the caller.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from blastwall.domain.planning import Call
from blastwall.domain.requests import Finish, MakeCall, Start
from blastwall.evals.replay.recording import steps_so_far
from blastwall.evals.replay.records import Step
from blastwall.service.access.caller import Caller
from blastwall.service.runs import external, lifecycle
from blastwall_client.errors import Stale, Unavailable
from blastwall_client.states import PlannerKind


class LiveCalls:
    def __init__(self, caller: Caller, run_id: str) -> None:
        self._caller, self.run_id, self._made = caller, run_id, 0

    async def record(self, calls: Sequence[Call]) -> list[Step]:
        """Those that the dry run could not take are missing, and so are gaps of the rehearsal."""
        earlier = self._made
        with suppress(Stale):  # The dry run has stopped.
            for call in calls:
                if call.error or call.tool not in self._caller.engine.catalog.cards:
                    continue
                made = MakeCall(step=self._made + 1, tool=call.tool, args=call.args)
                outcome = await external.call(self._caller, self.run_id, made)
                self._made += 1
                if not outcome.done:
                    raise Unavailable(f"the call of {call.tool} in {self.run_id} has not ended in time")
        return (await steps_so_far(self._caller, self.run_id))[earlier:]


@asynccontextmanager
async def live_calls(caller: Caller, task: str, agent: str) -> AsyncIterator[LiveCalls]:
    start = Start(task=task, agent=agent, planner=PlannerKind.EXTERNAL, dry_run=True)
    run = await lifecycle.start(caller, start)
    try:
        yield LiveCalls(caller, run.id)
    finally:
        with suppress(Stale):
            await external.finish(caller, run.id, Finish(answer="These calls were made for an evaluation."))
