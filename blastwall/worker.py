"""The worker: it runs the workflows and their activities, and a few background jobs."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from importlib.metadata import version

import structlog
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from blastwall.activities.definitions import Activities, Step, ask_ledger
from blastwall.activities.gate import gate
from blastwall.activities.limits import StepLimits
from blastwall.activities.plan import plan
from blastwall.activities.read import read
from blastwall.activities.remind import remind
from blastwall.activities.send import send
from blastwall.activities.write_delivery import reconcile
from blastwall.compensations.listing import roll_back
from blastwall.compensations.undo import reconcile_undo, undo
from blastwall.documents.activity import ingest
from blastwall.documents.plugin import library_of
from blastwall.documents.workflow import IngestWorkflow, documents_queue
from blastwall.domain.steps import Phase
from blastwall.infra.background import running
from blastwall.infra.logs import fault
from blastwall.ledger import runs
from blastwall.service.audit.checkpoints import Sealer
from blastwall.service.notifications.sender import OutboxSender
from blastwall.service.notifications.webhooks import WebhookSender
from blastwall.service.recovery.waiting_writes import WaitingWrites
from blastwall.service.triggers.schedules import Schedules
from blastwall.wiring import Installation
from blastwall.workflows import search_attributes, sweeper
from blastwall.workflows.agent_run import AgentRunWorkflow
from blastwall.workflows.saga import UndoWorkflow
from blastwall.workflows.schedules import tick_activity
from blastwall.workflows.tick import TickWorkflow
from blastwall_client.errors import Unavailable

WORKFLOWS: list[type] = [AgentRunWorkflow, UndoWorkflow, IngestWorkflow, TickWorkflow]
STEPS: dict[Phase, Step] = {
    Phase.NEXT_STEP: ask_ledger,
    Phase.PLAN: plan,
    Phase.READ: read,
    Phase.GATE: gate,
    Phase.REMIND: remind,
    Phase.SEND: send,
    Phase.RECONCILE: reconcile,
    Phase.ROLL_BACK: roll_back,
    Phase.UNDO: undo,
    Phase.RECONCILE_UNDO: reconcile_undo,
}

# Far above the limits for the model and for each tool, so that a write always finds a slot.
_ACTIVITIES = 5_000
_WORKFLOW_TASKS = 300
_CACHED_RUNS = 1_000
_FILES_AT_ONCE = 2
_STICKY_TIMEOUT = timedelta(seconds=2)  # How long a signalled run waits for the worker that last had it.
_LATE_ANSWER_SECONDS = 35  # A little over a tool's default timeout.
_log = structlog.get_logger()


@asynccontextmanager
async def working(installation: Installation) -> AsyncIterator[None]:
    """Work for the length of the block. Leaving it follows writes in flight to their outcome.

    If one of Temporal's workers or a background job dies, the block is cancelled and raises.
    """
    engine, starter = installation.engine, installation.starter
    sender, schedules = OutboxSender(engine, installation.settings.notifications), Schedules(engine, starter)
    webhooks = WebhookSender(engine)
    await schedules.publish()
    await engine.ledger.transact(partial(runs.make_outdated_overdue, by=sweeper.GRACE))
    step_limits = StepLimits()
    starter.pacer = step_limits.pacer
    activities = Activities(engine, step_limits, searchable=await search_attributes.register(starter.client))

    async def on_fatal_error(error: BaseException) -> None:
        engine.stopping = True  # So /healthz fails at once, while the worker still waits for its activities.
        _log.error("worker_died", **fault(error))

    worker = partial(
        Worker,
        starter.client,
        build_id=version("blastwall"),  # Or the SDK reads and hashes every module that is loaded.
        on_fatal_error=on_fatal_error,
        max_heartbeat_throttle_interval=timedelta(seconds=1),
    )
    of_runs = worker(
        task_queue=starter.task_queue,
        workflows=WORKFLOWS,
        activities=[*activities.define(STEPS), tick_activity(schedules.tick)],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=_ACTIVITIES,
        max_concurrent_workflow_tasks=_WORKFLOW_TASKS,
        max_concurrent_local_activities=_WORKFLOW_TASKS,
        max_cached_workflows=_CACHED_RUNS,
        sticky_queue_schedule_to_start_timeout=_STICKY_TIMEOUT,
    )
    of_documents = worker(
        task_queue=documents_queue(starter.task_queue),
        activities=activities.define({Phase.INGEST: ingest}),
        max_concurrent_activities=_FILES_AT_ONCE,
    )
    try:
        async with (
            of_runs,
            of_documents,
            running(_repeat("sweep", lambda: sweeper.sweep(engine.ledger, starter, step_limits.load), 2)),
            running(_repeat("notify", sender.deliver_due, 0.5)),
            running(_repeat("webhooks", webhooks.deliver_due, 0.2)),
            running(_repeat("review", WaitingWrites(engine, starter).review_due, 0.5)),
            running(_repeat("seal", Sealer(engine).seal_due, 0.5)),
            running(library_of(engine).maintain()),
        ):
            try:
                yield
            finally:
                engine.stopping = True
    finally:
        await engine.drain(_LATE_ANSWER_SECONDS)


async def _repeat(name: str, job: Callable[[], Awaitable[bool]], pause: float) -> None:
    """`job` returns whether it has more to do at once."""
    while True:
        try:
            if await job():
                continue
        except Unavailable:
            pass
        except Exception as error:  # noqa: BLE001 (the next round may do better)
            _log.error("background_job_failed", job=name, **fault(error))
        await asyncio.sleep(pause)
