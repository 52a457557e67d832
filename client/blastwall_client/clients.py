"""The two clients. They have the same methods, and the async one's are awaited."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx2

from blastwall_client.actions import ActionCalls
from blastwall_client.connection import Awaiting, Blocking
from blastwall_client.controls import ControlCalls
from blastwall_client.exchanges import parse, path_of
from blastwall_client.runs import RunCalls
from blastwall_client.states import RunStatus
from blastwall_client.views import Event


@dataclass
class _Stream:
    """A place in a run's server-sent events."""

    run: str
    after: int
    past_waits: bool
    is_over: bool = False
    _kind: str = ""

    @property
    def request(self) -> dict[str, Any]:
        path = path_of("runs", self.run, "events")
        return {"method": "GET", "url": path, "headers": {"Last-Event-ID": str(self.after)}}

    def read(self, line: str) -> Event | None:
        name, _, value = line.partition(": ")
        if name == "event":
            self._kind = value
        elif name == "data" and self._kind == "trace":
            event = Event.model_validate_json(value)
            self.after = event.seq
            return event
        elif name == "data" and self._kind == "status":
            status = RunStatus(json.loads(value)["status"])
            self.is_over = not status.is_open or (status is RunStatus.WAITING and not self.past_waits)
        return None


class Client(Blocking, RunCalls, ActionCalls, ControlCalls):
    """Acts as the holder of `token`. A refusal raises the BlastwallError that the server raised.

    The defaults are BLASTWALL_URL, or else the working folder's local stack, and BLASTWALL_TOKEN.
    """

    def follow(self, run: str, *, after: int = 0, past_waits: bool = False) -> Iterator[Event]:
        """The trace as it happens, until the run ends or waits for a person. It resumes a broken stream."""
        stream = _Stream(run, after, past_waits)
        while True:
            with suppress(httpx2.TransportError), self._http.stream(**stream.request) as answer:
                if not answer.is_success:
                    answer.read()
                    parse(Event, answer)
                for line in answer.iter_lines(max_line_length=None):
                    if event := stream.read(line):
                        yield event
                    elif stream.is_over:
                        return
            self.get(run)  # Raises if the stream ended because the server is away.


class AsyncClient(Awaiting, RunCalls, ActionCalls, ControlCalls):
    """`Client` for async code."""

    async def follow(self, run: str, *, after: int = 0, past_waits: bool = False) -> AsyncIterator[Event]:
        stream = _Stream(run, after, past_waits)
        while True:
            with suppress(httpx2.TransportError):
                async with self._http.stream(**stream.request) as answer:
                    if not answer.is_success:
                        await answer.aread()
                        parse(Event, answer)
                    async for line in answer.aiter_lines(max_line_length=None):
                        if event := stream.read(line):
                            yield event
                        elif stream.is_over:
                            return
            await self.get(run)
