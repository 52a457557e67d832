"""Starting and signalling a run's workflow. If either is lost, the sweeper makes up for it."""

import asyncio
from datetime import timedelta
from typing import Any

import structlog
from temporalio.api.workflowservice.v1 import GetSystemInfoRequest
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from blastwall.engine.pacing import Pacer
from blastwall.workflows.run import CONFIRMATION, WAKE, WORKFLOW_NAMES
from blastwall_client.states import RunKind

_PATIENCE_SECONDS = 2
# How long a dead worker keeps a workflow task. A shorter time makes busy workers lose theirs.
_TASK_TIMEOUT = timedelta(seconds=10)
_log = structlog.get_logger()


def task_queue_of(installation_id: str) -> str:
    """Named after the database, so that installations can share a namespace."""
    return f"blastwall-{installation_id}"


class WorkflowStarter:
    """A run's id is its workflow's. A signal also starts the workflow, if somebody has terminated it."""

    def __init__(self, client: Client, task_queue: str) -> None:
        self.client = client
        self.task_queue = task_queue
        self.pacer: Pacer | None = None
        """Set by a worker in this process. Without one, starts are not paced."""

    async def start(self, run_id: str, kind: RunKind = RunKind.AGENT) -> None:
        """For a new run. A worker in this process takes it up without a poll."""
        # An undo is not paced: it must not queue behind the burst of runs that it may be taking back.
        await self._start(run_id, kind, paced=kind is RunKind.AGENT, request_eager_start=True)

    async def confirm(self, run_id: str) -> None:
        await self._start(run_id, RunKind.AGENT, start_signal=CONFIRMATION)

    async def wake(self, run_id: str, kind: RunKind = RunKind.AGENT) -> None:
        await self._start(run_id, kind, start_signal=WAKE)

    async def restart(self, run_id: str, kind: RunKind) -> bool:
        """In place of a workflow that an earlier release began. False if Temporal did not answer."""
        return await self._start(run_id, kind, id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING)

    async def is_reachable(self) -> bool:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                # Not gRPC's health check, which Temporal Cloud refuses to a namespace's API key.
                await self.client.workflow_service.get_system_info(GetSystemInfoRequest())
                return True
        except (RPCError, TimeoutError):
            return False

    async def _start(self, run_id: str, kind: RunKind, *, paced: bool = False, **how: Any) -> bool:
        where: dict[str, Any] = {"id": run_id, "task_queue": self.task_queue, "task_timeout": _TASK_TIMEOUT}

        async def send() -> None:
            if self.pacer and paced:
                await self.pacer.enter(run_id)
            await self.client.start_workflow(WORKFLOW_NAMES[kind], run_id, **where, **how)

        # Never cancelled: it may be waiting for a place, or Temporal may have given this worker its task.
        request = asyncio.ensure_future(send())
        request.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await asyncio.shield(request)
        except WorkflowAlreadyStartedError:
            pass
        except (RPCError, TimeoutError) as error:
            _log.warning("wake_deferred", run_id=run_id, error=type(error).__name__)
            return False
        return True
