"""Passing the text that a model is writing from its worker to whoever watches, in any process.

It goes by PostgreSQL's NOTIFY and is never stored. A watcher asks for a run's text every few seconds, and a
worker sends none until then. Each time that it is asked it sends all, which makes up for a lost message.
"""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress

from rapidfuzz.distance import Prefix
from sqlalchemy import Connection, func, select

from blastwall.domain.redaction import redact_long
from blastwall.domain.values import JsonObject
from blastwall.infra.database import Database
from blastwall_client.errors import Unavailable
from blastwall_client.views import PartialAnswer

CHANNEL = "blastwall_partial_answers"
PAUSE_SECONDS = 0.1
_ASKING_SECONDS = 5
_CHARS_A_MESSAGE = 600  # NOTIFY takes 8,000 bytes, and JSON spells a character in up to 12.


class Watcher:
    def __init__(self, relay: "PartialAnswers", run_id: str) -> None:
        self.run_id, self._relay = run_id, relay
        self._arriving = self._whole = self._told = ""
        self._asked_at = -math.inf

    async def news(self) -> PartialAnswer | None:
        """What has changed since the last call."""
        if time.monotonic() - self._asked_at > _ASKING_SECONDS:
            self._asked_at = time.monotonic()
            await self._relay.notify([{"run": self.run_id}])
        if self._whole == self._told:
            return None
        keep, self._told = Prefix.similarity(self._told, self._whole), self._whole
        return PartialAnswer(keep=keep, text=self._told[keep:])

    def take(self, message: JsonObject) -> None:
        if message["keep"] <= len(self._arriving):
            self._arriving = self._arriving[: message["keep"]] + message["text"]
            if len(self._arriving) == message["length"]:
                self._whole = self._arriving


class PartialAnswers:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._watchers: dict[str, set[Watcher]] = {}
        self._wanted_until: dict[str, float] = {}
        self._asked: dict[str, asyncio.Event] = {}

    @contextmanager
    def watching(self, run_id: str) -> Iterator[Watcher]:
        watchers = self._watchers.setdefault(run_id, set())
        watchers.add(watcher := Watcher(self, run_id))
        try:
            yield watcher
        finally:
            watchers.discard(watcher)
            if not watchers:
                del self._watchers[run_id]

    @asynccontextmanager
    async def sending(self, run_id: str, text: Callable[[], str]) -> AsyncIterator[None]:
        asked = self._asked[run_id] = asyncio.Event()
        sender = asyncio.create_task(self._send(run_id, text, asked))
        try:
            yield
        finally:
            sender.cancel()
            if self._asked.get(run_id) is asked:
                del self._asked[run_id]

    def hear(self, payload: str) -> None:
        message, now = json.loads(payload), time.monotonic()
        if "text" in message:
            for watcher in self._watchers.get(message["run"], ()):
                watcher.take(message)
            return
        self._wanted_until = {run: until for run, until in self._wanted_until.items() if until > now}
        self._wanted_until[message["run"]] = now + 3 * _ASKING_SECONDS
        if asked := self._asked.get(message["run"]):
            asked.set()

    async def notify(self, messages: Sequence[JsonObject]) -> None:
        def work(connection: Connection) -> None:
            for message in messages:
                connection.execute(select(func.pg_notify(CHANNEL, json.dumps(message))))

        with suppress(Unavailable):
            await self._database.read(work)

    async def _send(self, run_id: str, read: Callable[[], str], asked: asyncio.Event) -> None:
        sent: str | None = None
        while True:
            if self._wanted_until.get(run_id, 0) < time.monotonic():
                await asked.wait()
            sent = None if asked.is_set() else sent
            asked.clear()
            if (text := redact_long(read())) != sent:
                keep, sent = Prefix.similarity(sent or "", text), text
                await self.notify(
                    [
                        {
                            "run": run_id,
                            "keep": at,
                            "text": text[at : at + _CHARS_A_MESSAGE],
                            "length": len(text),
                        }
                        for at in range(keep, len(text) + 1, _CHARS_A_MESSAGE)
                    ]
                )
            await asyncio.sleep(PAUSE_SECONDS)
