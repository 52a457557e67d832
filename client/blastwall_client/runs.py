"""The client's calls about runs."""

from datetime import datetime
from typing import Any

from blastwall_client.connection import operation
from blastwall_client.exchanges import Exchange, get, given, items, pages, path_of, patiently, post, send
from blastwall_client.states import RunStatus
from blastwall_client.views import (
    Attention,
    CallOutcome,
    Event,
    JsonObject,
    Memory,
    Page,
    Run,
    Thread,
    Upload,
)


class RunCalls:
    @operation
    def start(
        self,
        task: str,
        *,
        id: str | None = None,  # noqa: A002 (the API's name for it)
        agent: str | None = None,
        planner: str | None = None,
        thread: str | None = None,
        dry_run: bool = False,
    ) -> Exchange[Run]:
        """Returns at once. `planner` is model, rules or external. A repeated `id` gives the same run."""
        return _start(task, id=id, agent=agent, planner=planner, thread=thread, dry_run=dry_run)

    @operation
    def run(self, /, task: str, **options: Any) -> Exchange[Run]:
        """`start`, then `wait`."""
        return (yield from _wait((yield from _start(task, **options)).id, None))

    @operation
    def get(self, run: str, *, accounts: bool = False) -> Exchange[Run]:
        """With `accounts`, each of its writes has its `account`."""
        return get(Run, path_of("runs", run), accounts=accounts or None)

    @operation
    def wait(self, run: str, seconds: float | None = None) -> Exchange[Run]:
        """The run once it has ended or waits for a person, or as it is after `seconds`."""
        return _wait(run, seconds)

    @operation
    def call(
        self, run: str, step: int, tool: str, args: JsonObject | None = None, *, reason: str | None = None
    ) -> Exchange[CallOutcome]:
        """One call of an `external` run. Repeating a step is safe, and gives its present outcome."""
        return post(
            CallOutcome, path_of("runs", run, "calls"), step=step, tool=tool, args=args, reason=reason
        )

    @operation
    def outcome(self, run: str, step: int, *, wait: float | None = 0) -> Exchange[CallOutcome]:
        """Of an earlier call: once it is done, or as it is after `wait` seconds. None waits for ever."""
        return patiently(
            lambda seconds: get(CallOutcome, path_of("runs", run, "calls", str(step)), wait=seconds),
            lambda seen: seen.done,
            wait,
        )

    @operation
    def call_for(
        self,
        task: str,
        tool: str,
        args: JsonObject | None = None,
        *,
        id: str,  # noqa: A002 (the API's name for it)
        text: str | None = None,
        agent: str | None = None,
        reason: str | None = None,
    ) -> Exchange[CallOutcome]:
        """One call in the run of a task that you name, such as "ticket-4711". The run starts by itself.

        Repeating a call's `id` is safe, and gives its present outcome. `text` is what the person asked for.
        """
        chosen = {"task": task, "text": text, "agent": agent}
        return post(CallOutcome, "/tasks/calls", **chosen, id=id, tool=tool, args=args, reason=reason)

    @operation
    def finish_task(self, task: str, answer: str | None = None) -> Exchange[Run | None]:
        """The task's last run, or None if it made no call. Repeating this is safe."""
        return next(iter((yield from post(Page[Run], "/tasks/finish", task=task, answer=answer)).items), None)

    @operation
    def finish(self, run: str, answer: str | None = None) -> Exchange[Run]:
        return post(Run, path_of("runs", run, "finish"), answer=answer)

    @operation
    def cancel(self, run: str, answer: str | None = None) -> Exchange[Run]:
        return post(Run, path_of("runs", run, "cancel"), answer=answer)

    @operation
    def runs(
        self, /, *, limit: int | None = None, **filters: str | bool | datetime | None
    ) -> Exchange[list[Run]]:
        """Newest first, by id, user, agent, tool, target, status, kind, thread, previews, since and until."""
        return pages(Page[Run], "/runs", limit, **filters)

    @operation
    def trace(self, run: str, *, after: int = 0) -> Exchange[list[Event]]:
        return pages(Page[Event], path_of("runs", run, "trace"), cursor=after)

    @operation
    def answer(self, run: str, answer: str, *, step: int | None = None) -> Exchange[Run]:
        """Answer the run's `question`."""
        return post(Run, path_of("runs", run, "answer"), answer=answer, step=step)

    @operation
    def continue_run(self, run: str, note: str | None = None) -> Exchange[Run]:
        return post(Run, path_of("runs", run, "continue"), note=note)

    @operation
    def dismiss_run(self, run: str, note: str | None = None) -> Exchange[Run]:
        return post(Run, path_of("runs", run, "dismiss"), note=note)

    @operation
    def attention(self) -> Exchange[Attention]:
        return get(Attention, "/attention")

    @operation
    def threads(self) -> Exchange[list[Thread]]:
        return items(get(Page[Thread], "/threads"))

    @operation
    def memory(self, thread: str) -> Exchange[Memory]:
        """What one of your threads has settled."""
        return get(Memory, "/memory", thread=thread)

    @operation
    def remember(
        self,
        thread: str,
        value: str,
        *,
        name: str | None = None,
        id: str | None = None,  # noqa: A002 (the API's name for it)
    ) -> Exchange[Memory]:
        """Set the subject `name`, such as "customer", or correct the entry `id`."""
        return post(Memory, "/memory", thread=thread, value=value, name=name, id=id)

    @operation
    def forget(self, thread: str, id: str | None = None) -> Exchange[Memory]:  # noqa: A002
        """One entry of the thread's memory, or all of it."""
        return send(Memory, "DELETE", "/memory", params=given({"thread": thread, "id": id}))

    @operation
    def uploads(self, thread: str | None = None) -> Exchange[list[Upload]]:
        return items(get(Page[Upload], "/uploads", thread=thread))

    @operation
    def remove_upload(self, thread: str, name: str) -> Exchange[list[Upload]]:
        """Gives those that are left in the thread."""
        return items(send(Page[Upload], "DELETE", "/uploads", params={"thread": thread, "name": name}))


def _start(task: str, **options: object) -> Exchange[Run]:
    return post(Run, "/runs", task=task, **options)


def _wait(run: str, seconds: float | None) -> Exchange[Run]:
    return patiently(
        lambda left: get(Run, path_of("runs", run), wait=left),
        lambda seen: seen.status is not RunStatus.RUNNING,
        seconds,
    )
