"""What the workflows of all runs share: the signals, and the ways to take a step.

A workflow holds no rule and no state of its own. Each activity reads the ledger, and answers with the next
step. So resetting, cancelling or terminating a workflow undoes nothing and repeats nothing.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import Priority, RetryPolicy, SearchAttributeKey
from temporalio.exceptions import FailureError

from blastwall.domain.steps import NextStep, Phase
from blastwall_client.states import RunKind

WORKFLOW_NAMES = {RunKind.AGENT: "AgentRun", RunKind.UNDO: "Undo", RunKind.INGEST: "Ingest"}
CONFIRMATION = "confirmation"
WAKE = "wake"
SEARCH_ATTRIBUTES = {
    "agent": SearchAttributeKey.for_keyword("BlastwallAgent"),
    "kind": SearchAttributeKey.for_keyword("BlastwallKind"),
    "status": SearchAttributeKey.for_keyword("BlastwallStatus"),
}

_LEDGER_TIMEOUT = timedelta(seconds=60)
# An activity records a tool's or a model's failure itself. It fails only if the ledger or its worker is
# away, so it is tried again until they are back.
_RETRY = RetryPolicy(initial_interval=timedelta(seconds=0.2), maximum_interval=timedelta(seconds=3))
_WRITES_FIRST = Priority(priority_key=1)


@dataclass(frozen=True)
class RunResult:
    status: str
    stop_reason: str | None


class RunWorkflow:
    def __init__(self) -> None:
        self._signals = 0
        self._signals_before_step = 0
        self._attributes: dict[str, str] = {}

    @workflow.signal(name=CONFIRMATION)
    def confirmation(self, *_ignored: object) -> None:
        """A person has decided. The ledger says who and what, so a forged signal approves nothing."""
        self._signals += 1

    @workflow.signal(name=WAKE)
    def wake(self, *_ignored: object) -> None:
        """Something else has changed in the ledger: a new call, an answer or a cancellation."""
        self._signals += 1

    @asynccontextmanager
    async def restarting_if_cancelled(self) -> AsyncIterator[None]:
        """Only the ledger can cancel a run, as that takes a right."""
        try:
            yield
        except (asyncio.CancelledError, FailureError):
            await workflow.sleep(1)
            workflow.continue_as_new(workflow.info().workflow_id)

    async def next_step(self) -> NextStep:
        return await self.in_ledger(NextStep(workflow.info().workflow_id, Phase.NEXT_STEP))

    async def in_ledger(self, step: NextStep) -> NextStep:
        """A step that touches only the ledger, as a local activity."""
        self._begin(step)
        following = await self._local(step)
        assert following is not None
        return following

    async def wait(self, step: NextStep) -> NextStep:
        """Until a signal, or the timer: an expiry, a reminder, a back-off or the run's budget."""
        self._show(step)
        with suppress(TimeoutError):
            await workflow.wait_condition(
                lambda: self._signals != self._signals_before_step,
                timeout=max(step.seconds, 0.001),
                timeout_summary="a person" if step.run.get("status") == "waiting" else None,
            )
        return await self.in_ledger(NextStep(step.run_id, Phase.NEXT_STEP, run=step.run))

    async def write(self, step: NextStep) -> NextStep:
        """It may change an outside system, so it is always followed to its end."""
        self._begin(step)
        return await self._start(step, priority=_WRITES_FIRST)

    async def query(self, step: NextStep) -> NextStep:
        """A tool that has been answering at once is called in a local activity, which costs far less."""
        self._begin(step)
        return await self._local(step) or await self.cancellable(step)

    async def cancellable(self, step: NextStep, task_queue: str | None = None) -> NextStep:
        """An activity that is cancelled if the ledger says that the run is stopping."""
        self._begin(step)
        activity, seen = self._start(step, task_queue), self._signals
        while True:
            await workflow.wait_condition(lambda: activity.done() or self._signals != seen)  # noqa: B023
            if activity.done():
                return activity.result()
            seen = self._signals
            instead = await self._local(NextStep(step.run_id, Phase.NEXT_STEP))
            if instead and "stop_reason" in instead.run:
                activity.cancel()
                await workflow.wait([activity])
                activity.cancelled() or activity.exception()
                return instead

    def result(self, done: NextStep) -> RunResult:
        self._show(done)
        return RunResult(done.run.get("status", "not_in_ledger"), done.run.get("stop_reason"))

    def _begin(self, step: NextStep) -> None:
        if workflow.info().is_continue_as_new_suggested():
            workflow.continue_as_new(step.run_id)
        self._show(step)
        # Counted before the step reads the ledger, so no change can fall between that read and a wait.
        self._signals_before_step = self._signals

    def _show(self, step: NextStep) -> None:
        wanted = {name: step.run[name] for name in SEARCH_ATTRIBUTES if step.searchable and name in step.run}
        if changed := [name for name in wanted if self._attributes.get(name) != wanted[name]]:
            workflow.upsert_search_attributes(
                [SEARCH_ATTRIBUTES[name].value_set(wanted[name]) for name in changed]
            )
            self._attributes = wanted

    async def _local(self, step: NextStep) -> NextStep | None:
        following: NextStep | None = await workflow.execute_local_activity(
            step.kind,
            step,
            result_type=NextStep | None,  # type: ignore[arg-type]
            summary=step.summary or None,
            start_to_close_timeout=_LEDGER_TIMEOUT + timedelta(seconds=step.seconds),
            retry_policy=_RETRY,
        )
        return following

    def _start(
        self, step: NextStep, task_queue: str | None = None, priority: Priority = Priority.default
    ) -> workflow.ActivityHandle[NextStep]:
        return workflow.start_activity(
            step.kind,
            step,
            result_type=NextStep,
            summary=step.summary or None,
            task_queue=task_queue,
            priority=priority,
            start_to_close_timeout=_LEDGER_TIMEOUT + timedelta(seconds=step.seconds),
            heartbeat_timeout=timedelta(seconds=step.heartbeat_timeout),
            retry_policy=_RETRY,
        )
