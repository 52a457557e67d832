"""The client's calls about runs."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import httpx2

from blastwall.client.connection import Connected, path_of
from blastwall.domain.values import JsonObject
from blastwall.evals.replay.figures import Stats
from blastwall.evals.replay.records import Recording, Replay, ReplayRequest, RunTrace
from blastwall_client.states import RunStatus
from blastwall_client.views import (
    Attention,
    CallOutcome,
    Event,
    Page,
    Run,
    Thread,
)


class RunCalls(Connected):
    def start(
        self,
        task: str,
        *,
        id: str | None = None,  # noqa: A002 (the API's name for it)
        agent: str | None = None,
        planner: str | None = None,
        thread: str | None = None,
        dry_run: bool = False,
    ) -> Run:
        """Returns at once. `planner` is model, rules or external. A repeated `id` gives the same run."""
        return self._post(
            Run, "/runs", task=task, id=id, agent=agent, planner=planner, thread=thread, dry_run=dry_run
        )

    def run(self, task: str, **options: Any) -> Run:
        """`start`, then `wait`."""
        return self.wait(self.start(task, **options).id)

    def get(self, run: str) -> Run:
        return self._get(Run, path_of("runs", run))

    def wait(self, run: str, seconds: float | None = None) -> Run:
        """The run once it has ended or waits for a person, or as it is after `seconds`."""
        until = time.monotonic() + (float("inf") if seconds is None else seconds)
        while True:
            left = max(until - time.monotonic(), 0)
            seen = self._get(Run, path_of("runs", run), wait=min(left, 30))
            if seen.status is not RunStatus.RUNNING or not left:
                return seen

    def call(
        self, run: str, step: int, tool: str, args: JsonObject | None = None, *, reason: str | None = None
    ) -> CallOutcome:
        """One call of an `external` run. Repeating a step is safe, and gives its present outcome."""
        return self._post(
            CallOutcome, path_of("runs", run, "calls"), step=step, tool=tool, args=args, reason=reason
        )

    def finish(self, run: str, answer: str | None = None) -> Run:
        return self._post(Run, path_of("runs", run, "finish"), answer=answer)

    def cancel(self, run: str, answer: str | None = None) -> Run:
        return self._post(Run, path_of("runs", run, "cancel"), answer=answer)

    def runs(self, *, limit: int | None = None, **filters: str | datetime | None) -> list[Run]:
        """Newest first, by user, agent, tool, target, status, kind, thread, since and until."""
        return self._list(Page[Run], "/runs", limit, **filters)

    def trace(self, run: str, *, after: int = 0) -> list[Event]:
        return self._list(Page[Event], path_of("runs", run, "trace"), cursor=after)

    def follow(self, run: str, *, after: int = 0) -> Iterator[Event]:
        """The trace as it happens, until the run ends or waits for a person. It resumes a broken stream."""
        while True:
            with suppress(httpx2.TransportError):
                path, headers = path_of("runs", run, "events"), {"Last-Event-ID": str(after)}
                with self._http.stream("GET", path, headers=headers) as stream:
                    for line in stream.iter_lines(max_line_length=None):
                        if line.startswith('data: {"seq"'):
                            yield (event := Event.model_validate_json(line.removeprefix("data: ")))
                            after = event.seq
                        elif line.startswith('data: {"status"') and RunStatus.RUNNING not in line:
                            return
            self.get(run)  # Raises if the stream ended because the server is away, or refuses.

    def answer(self, run: str, answer: str, *, step: int | None = None) -> Run:
        """Answer the run's `question`."""
        return self._post(Run, path_of("runs", run, "answer"), answer=answer, step=step)

    def continue_run(self, run: str, note: str | None = None) -> Run:
        return self._post(Run, path_of("runs", run, "continue"), note=note)

    def dismiss_run(self, run: str, note: str | None = None) -> Run:
        return self._post(Run, path_of("runs", run, "dismiss"), note=note)

    def attention(self) -> Attention:
        return self._get(Attention, "/attention")

    def threads(self) -> list[Thread]:
        return self._get(Page[Thread], "/threads").items

    def recording(self, run: str) -> Recording:
        return self._get(Recording, path_of("runs", run, "recording"))

    def replay(self, run: str, **variation: str | None) -> Replay:
        """Under another agent, planner or model, or the text of other instructions or of another policy."""
        return self._post(Replay, path_of("runs", run, "replay"), **variation)

    def rehearse(self, request: ReplayRequest) -> RunTrace:
        return self._post(RunTrace, "/rehearsals", **request.model_dump(mode="json", exclude_defaults=True))

    def stats(self, **chosen: str | datetime | None) -> Stats:
        """Of live traffic, by user, agent, since and until."""
        return self._get(Stats, "/stats", **chosen)
