"""Learning of a run's changes through PostgreSQL's LISTEN and NOTIFY, sooner than by polling."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import psycopg
from sqlalchemy import Connection, any_, bindparam, func, select

from blastwall.infra.database import Database
from blastwall.infra.statements import Prepared
from blastwall.ledger import partial_answers
from blastwall.ledger.tables import runs
from blastwall_client.errors import Unavailable
from blastwall_client.states import PlannerKind

_CHANNEL = "blastwall_runs"
_NOTIFY = Prepared(select(func.pg_notify(_CHANNEL, bindparam("run_id"))))
_STATES = Prepared(
    select(*runs.c["id", "status", "planner", "event_seq"]).where(runs.c.id == any_(bindparam("ids")))
)
_EVENT_POLL_SECONDS = 0.2
"""Most events are not announced, as that would slow every run down."""
_POLL_SECONDS = 1.0


def announce(connection: Connection, run_id: str) -> None:
    """Listeners are notified when the transaction commits."""
    _NOTIFY.value(connection, run_id=run_id)


class Subscription:
    def __init__(self, run_id: str, every_event: bool) -> None:
        self.heard = asyncio.Event()
        self.every_event = every_event
        self._seen: object = None
        self._run_id = run_id

    def catch_up(self, connection: Connection) -> None:
        """Note the run's state, so that a later change is heard even if its announcement gets lost."""
        self._seen = next(map(self._watched, _STATES.rows(connection, {"ids": [self._run_id]})), None)

    def compare(self, state: Mapping[str, Any]) -> None:
        if self._seen not in (None, self._watched(state)):
            self.heard.set()

    def _watched(self, state: Mapping[str, Any]) -> object:
        has_events = self.every_event or state["planner"] == PlannerKind.EXTERNAL
        return state["status"], has_events and state["event_seq"]

    async def changed(self, seconds: float = _POLL_SECONDS) -> bool:
        """Whether news came. It returns after a second at the latest."""
        with suppress(TimeoutError):
            async with asyncio.timeout(min(seconds, _POLL_SECONDS)):
                await self.heard.wait()
        heard = self.heard.is_set()
        self.heard.clear()
        return heard


class Watch:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._subscriptions: dict[str, set[Subscription]] = defaultdict(set)
        self.partial_answers = partial_answers.PartialAnswers(database)

    @contextmanager
    def run(self, run_id: str, *, every_event: bool = False) -> Iterator[Subscription]:
        subscription = Subscription(run_id, every_event)
        self._subscriptions[run_id].add(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions[run_id].discard(subscription)
            if not self._subscriptions[run_id]:
                del self._subscriptions[run_id]

    async def listen(self) -> None:
        """Until cancelled."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._poll(_POLL_SECONDS, every_event=False))
            group.create_task(self._poll(_EVENT_POLL_SECONDS, every_event=True))
            await self._hear()

    async def _poll(self, seconds: float, *, every_event: bool) -> None:
        """One query for all who wait, as hundreds who each polled would fill a core."""
        while True:
            await asyncio.sleep(seconds)
            watched = self._subscriptions.items()
            ids = {"ids": [run for run, each in watched if any(s.every_event == every_event for s in each)]}
            with suppress(Unavailable):
                for state in (
                    await self._database.read(partial(_STATES.rows, parameters=ids)) if ids["ids"] else ()
                ):
                    for subscription in self._subscriptions.get(state["id"], ()):
                        subscription.compare(state)

    async def _hear(self) -> None:
        while True:
            with suppress(psycopg.Error):
                async with await self._database.connect_listener() as connection:
                    await connection.execute(f"LISTEN {_CHANNEL}; LISTEN {partial_answers.CHANNEL}")
                    async for news in connection.notifies():
                        if news.channel == partial_answers.CHANNEL:
                            self.partial_answers.hear(news.payload)
                        for subscription in self._subscriptions.get(news.payload, ()):
                            subscription.heard.set()
            await asyncio.sleep(_POLL_SECONDS)
