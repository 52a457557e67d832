"""Temporal's schedules, and the activity that their workflow calls."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import structlog
from temporalio import activity
from temporalio.client import (
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleIntervalSpec,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleUpdate,
)
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from blastwall.infra.logs import fault
from blastwall.workflows.starter import WorkflowStarter
from blastwall.workflows.tick import TICK, Tick
from blastwall_client.errors import InvalidInput, Unavailable

# While no worker runs, one tick waits and the rest are skipped, so an outage does not end in a burst.
_POLICY = SchedulePolicy(overlap=ScheduleOverlapPolicy.SKIP, catchup_window=timedelta(hours=1))
_log = structlog.get_logger()


async def put(
    starter: WorkflowStarter, trigger: str, cron: str | None, every: float | None, timezone: str
) -> None:
    """Create or change it. One that somebody has paused in Temporal stays paused."""
    name = _name(starter, trigger)
    wanted = Schedule(
        action=ScheduleActionStartWorkflow(TICK, trigger, id=name, task_queue=starter.task_queue),
        spec=ScheduleSpec(
            cron_expressions=[cron] if cron else [],
            intervals=[ScheduleIntervalSpec(timedelta(seconds=every))] if every else [],
            time_zone_name=timezone,
        ),
        policy=_POLICY,
    )
    with _asking_temporal():
        try:
            await starter.client.create_schedule(name, wanted)
        except ScheduleAlreadyRunningError:
            await starter.client.get_schedule_handle(name).update(
                lambda now: ScheduleUpdate(replace(wanted, state=now.description.schedule.state))
            )


async def drop(starter: WorkflowStarter, trigger: str) -> None:
    with _asking_temporal(harmless=RPCStatusCode.NOT_FOUND):
        await starter.client.get_schedule_handle(_name(starter, trigger)).delete()


def tick_activity(take: Callable[[Tick], Awaitable[str]]) -> Callable[[Tick], Awaitable[str]]:
    @activity.defn(name=TICK)
    async def step(tick: Tick) -> str:
        try:
            return await take(tick)
        except Exception as error:  # noqa: BLE001 (its message may quote the task)
            _log.warning("tick_retried", trigger=tick.trigger, **fault(error))
            name = type(error).__name__
        raise ApplicationError(name, type=name)

    return step


def _name(starter: WorkflowStarter, trigger: str) -> str:
    return f"{starter.task_queue}/{trigger}"


@contextmanager
def _asking_temporal(harmless: RPCStatusCode | None = None) -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status == RPCStatusCode.INVALID_ARGUMENT:
            raise InvalidInput(f"Temporal refuses the schedule: {error.message}") from None
        if error.status != harmless:
            raise Unavailable(f"Temporal's schedules cannot be set: {error.message}") from None
