"""Keeping Temporal's schedules as the config has them, and starting a run when one is due."""

from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from blastwall.engine.engine import Engine
from blastwall.infra.config_tables import Place
from blastwall.ledger import triggers
from blastwall.service.triggers.firing import fire
from blastwall.service.triggers.settings import Schedule, load_triggers
from blastwall.workflows import schedules
from blastwall.workflows.starter import WorkflowStarter
from blastwall.workflows.tick import Tick
from blastwall_client.errors import InvalidInput

_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class Schedules:
    def __init__(self, engine: Engine, starter: WorkflowStarter) -> None:
        """Raises ConfigError."""
        self._engine, self._starter = engine, starter
        self._schedules = load_triggers(engine.settings, Schedule)

    async def publish(self) -> None:
        ledger, starter = self._engine.ledger, self._starter
        dropped = await ledger.transact(partial(triggers.note_schedules, names=list(self._schedules)))
        for name, schedule in self._schedules.items():
            try:
                await schedules.put(starter, name, schedule.cron, schedule.every, schedule.timezone)
            except InvalidInput as error:
                raise (Place("triggers") / name).error(error.message) from None
        for name in dropped:
            await schedules.drop(starter, name)
            await ledger.transact(partial(triggers.forget_schedule, name=name))

    async def tick(self, tick: Tick) -> str:
        """Fire the trigger and return the outcome's code. A repeat for the same time starts no run."""
        if (schedule := self._schedules.get(tick.trigger)) is None:
            return "no_such_trigger"
        due = datetime.fromtimestamp(tick.due, ZoneInfo(schedule.timezone))
        payload = {
            "time": due.isoformat(),
            "weekday": _WEEKDAYS[due.weekday()],
            "day": due.day,
            "hour": due.hour,
        }
        firing = await fire(
            self._engine, self._starter, tick.trigger, schedule, delivery=tick.due, payload=payload
        )
        return firing.outcome
