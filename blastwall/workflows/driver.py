"""Starting and waking a run's workflow. Either may be lost: the run is due in the ledger, and is swept."""

import asyncio
from datetime import timedelta
from typing import Any

import structlog
from temporalio.api.workflowservice.v1 import GetSystemInfoRequest
from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from blastwall.workflows.run import WAKE, WORKFLOW

_PATIENCE_SECONDS = 2
# How long a dead worker keeps its runs. A shorter time makes busy workers lose theirs, and repeat steps.
_TASK_TIMEOUT = timedelta(seconds=10)
_log = structlog.get_logger()


def task_queue_of(installation_id: str) -> str:
    """Named after the database, so that installations can share a namespace."""
    return f"blastwall-{installation_id}"


class Driver:
    def __init__(self, client: Client, task_queue: str) -> None:
        self.client = client
        self.task_queue = task_queue

    async def start(self, run_id: str) -> None:
        """For a new run. A worker in this process takes it up without a poll."""
        await self._start(run_id, request_eager_start=True)

    async def wake(self, run_id: str) -> None:
        """Also starts a workflow if the run has none, as after somebody terminated it."""
        await self._start(run_id, start_signal=WAKE)

    async def is_reachable(self) -> bool:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                # Not gRPC's health check, which Temporal Cloud refuses to a namespace's API key.
                await self.client.workflow_service.get_system_info(GetSystemInfoRequest())
                return True
        except (RPCError, TimeoutError):
            return False

    async def _start(self, run_id: str, **how: Any) -> None:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self.client.start_workflow(
                    WORKFLOW, run_id, id=run_id, task_queue=self.task_queue, task_timeout=_TASK_TIMEOUT, **how
                )
        except WorkflowAlreadyStartedError:
            pass
        except (RPCError, TimeoutError) as error:
            _log.warning("wake_deferred", run_id=run_id, error=type(error).__name__)
