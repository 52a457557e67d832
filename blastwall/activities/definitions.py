"""The steps as Temporal activities. Nothing but ids, tool names and error codes passes into the history."""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError

from blastwall.activities.limits import StepLimits
from blastwall.domain import limits
from blastwall.domain.steps import HEARTBEAT_TIMEOUT, NextStep, Phase
from blastwall.engine import endings
from blastwall.engine.context import StepSuperseded
from blastwall.engine.engine import Engine
from blastwall.engine.next_step import next_step
from blastwall.engine.previews import longest_query
from blastwall.infra.database import urgently
from blastwall.infra.logs import fault
from blastwall.infra.telemetry import Work, measured
from blastwall.ledger.locked_run import LockedRun
from blastwall_client.errors import NotFound, Unavailable
from blastwall_client.states import RunStatus

Step = Callable[[Engine, NextStep], Awaitable[NextStep]]

_INGEST_SECONDS = 3_600
_log = structlog.get_logger()


class Activities:
    def __init__(self, engine: Engine, step_limits: StepLimits, *, searchable: bool) -> None:
        self._engine, self._searchable, self._limits = engine, searchable, step_limits

    def define(self, steps: Mapping[Phase, Step]) -> list[Callable[[NextStep], Awaitable[NextStep | None]]]:
        def named(kind: Phase, work: Step) -> Callable[[NextStep], Awaitable[NextStep | None]]:
            @activity.defn(name=kind)
            async def run(step: NextStep) -> NextStep | None:
                return await self._admit(work, step)

            return run

        return [named(kind, work) for kind, work in steps.items()]

    async def _admit(self, work: Step, step: NextStep) -> NextStep | None:
        """None if a local activity declines a step that may be slow, which then becomes an ordinary one."""
        is_local = activity.info().is_local
        if self._engine.stopping or not self._limits.has_room(step):
            self._limits.pacer.leave(step.run_id)
            return self._later(step)
        if (
            is_local
            and step.tools
            and not (self._limits.has_local_room and all(map(self._is_quick, step.tools)))
        ):
            self._limits.pacer.leave(step.run_id)
            return None
        heartbeats = None if is_local else asyncio.create_task(_send_heartbeats(step.heartbeat_timeout))
        try:
            with self._limits.taking(step, is_local=is_local), urgently(_is_urgent(step)):
                following = await self._paced(work, step)
        except asyncio.CancelledError:
            if self._engine.stopping:
                return self._later(step)
            raise
        finally:
            if heartbeats:
                heartbeats.cancel()
        return replace(
            following,
            seconds=following.seconds + self._longest(following),
            searchable=self._searchable,
            heartbeat_timeout=HEARTBEAT_TIMEOUT * self._limits.load,
        )

    async def _paced(self, work: Step, step: NextStep) -> NextStep:
        """A run holds a place from the model's answer until it next waits for something slow."""
        pacer = self._limits.pacer
        if step.kind in (Phase.PLAN, Phase.INGEST) or not all(map(self._is_quick, step.tools)):
            pacer.leave(step.run_id)
        following = await _observed(self._engine, work, step)
        if following.kind in (Phase.WAIT, Phase.DONE):
            pacer.leave(step.run_id)
        elif step.kind == Phase.PLAN:
            # The model's answer is recorded by now, so a crash during this wait does not ask the model again.
            await pacer.enter(step.run_id)
        return following

    def _later(self, step: NextStep) -> NextStep:
        """Waiting ends the workflow task, so that another worker can take the next."""
        seconds = 0.1 if self._engine.stopping else random.uniform(2, 8)  # noqa: S311 (only spreads the load)
        return replace(step, kind=Phase.WAIT, seconds=seconds)

    def _is_quick(self, name: str) -> bool:
        tool = self._engine.catalog.get(name)
        return tool is None or tool.runner.is_quick

    def _longest(self, step: NextStep) -> float:
        """The most seconds that the step's calls of tools can take."""
        if step.kind == Phase.INGEST:
            return _INGEST_SECONDS
        tools = [tool for name in set(step.tools) if (tool := self._engine.catalog.get(name))]
        if not tools:
            return 0
        timeout = max(tool.options.timeout for tool in tools)
        # A write is previewed, sent and read back. At the gate, a repeat is also read back.
        queries = 1 if step.kind == Phase.READ else 2 * math.ceil(len(step.tools) / limits.CALLS_AT_ONCE)
        return queries * longest_query(timeout) + 2 * timeout


def _is_urgent(step: NextStep) -> bool:
    """Every write and undo, approved or not, and the step that follows a wait for a person."""
    return step.kind in (Phase.SEND, Phase.UNDO) or step.run.get("status") == RunStatus.WAITING


async def ask_ledger(engine: Engine, step: NextStep) -> NextStep:
    return await engine.ledger.change(step.run_id, next_step)


async def take_step(engine: Engine, work: Step, step: NextStep) -> NextStep:
    """Do the step's work, and stop the run if our code fails. It raises only when the ledger is away."""
    try:
        try:
            return await work(engine, step)
        except StepSuperseded:
            return await ask_ledger(engine, step)
    except NotFound:  # A workflow from before the database was restored.
        return NextStep(step.run_id, Phase.DONE)
    except Unavailable:
        raise
    except Exception as error:  # noqa: BLE001 (a fault of ours must not leave the run stuck)
        _log.error("step_failed", phase=step.kind, **fault(error))
        cause = f"Blastwall failed in the step `{step.kind}` ({type(error).__name__}). The log says where."

    def give_up(locked: LockedRun) -> NextStep:
        endings.give_up(locked, cause)
        return next_step(locked)

    return await engine.ledger.change(step.run_id, give_up)


async def _observed(engine: Engine, work: Step, step: NextStep) -> NextStep:
    with structlog.contextvars.bound_contextvars(run_id=step.run_id, step=step.step or None):
        try:
            with measured(
                Work("step", step.kind, step.run_id, step.step, step.run.get("traceparent"))
            ) as measure:
                following = await take_step(engine, work, step)
                measure.outcome = following.kind
            return following
        except Exception as error:  # noqa: BLE001 (its message may quote a payload)
            _log.warning("step_retried", phase=step.kind, **fault(error))
            name = type(error).__name__
    raise ApplicationError(name, type=name)


async def _send_heartbeats(timeout: float) -> None:
    while True:
        await asyncio.sleep(timeout / 3)
        activity.heartbeat()
