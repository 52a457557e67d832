"""An outside agent: one process that serves many tasks, and uses nothing of Blastwall but its client.

A task is an empty file with its name. The agent saves nothing else, so after a kill it makes every call of
its open tasks again. What it hears goes to a journal, which only the judge reads.
"""

import json
import random
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from blastwall_client import Client
from blastwall_client.errors import Stale, Unavailable

TASKS, JOURNAL = "tasks", "heard.jsonl"
FAILED = "campaign: the agent has failed"

_T = TypeVar("_T")
_PAUSE_SECONDS = 0.3
_CALLS_AT_ONCE = 3
_TOOLS = ("book_entry", "add_note", "open_ticket", "post_charge", "post_credit")


@dataclass(frozen=True, kw_only=True)
class Heard:
    """The final answer to one call. Without a key, the call was refused and became no write."""

    at: float
    task: str
    ref: str
    key: str | None = None
    state: str | None = None
    args: dict[str, str] | None = None


def read_journal(folder: Path) -> list[Heard]:
    return [Heard(**json.loads(line)) for line in (folder / JOURNAL).read_text().splitlines()]


def serve(url: str, token: str) -> None:
    agent, begun = _Agent(Client(url, token)), set[str]()
    while True:
        names = {path.name for path in Path(TASKS).iterdir()}
        for name in names - begun:
            threading.Thread(target=agent.work, args=[name], name=FAILED, daemon=True).start()
        begun = names
        time.sleep(_PAUSE_SECONDS)


class _Agent:
    def __init__(self, client: Client) -> None:
        self._client, self._journal = client, Path(JOURNAL).open("ab", buffering=0)  # noqa: SIM115

    def work(self, task: str) -> None:
        dice = random.Random(task)  # noqa: S311 (the name alone decides the calls)
        tools = [*_TOOLS, dice.choice(["send_mail", "send_payment"])]
        dice.shuffle(tools)
        # Half the tasks play a model that is asked again, and gives its calls new ids.
        salt = secrets.token_hex(4) if dice.random() < 0.5 else ""
        with ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
            list(pool.map(partial(self._call, task, salt), tools))
        with suppress(Stale):  # The run has just stopped by itself.
            _insist(partial(self._client.finish_task, task, "Done."))
        Path(TASKS, task).unlink()

    def _call(self, task: str, salt: str, tool: str) -> None:
        ref, action = f"{task}.{tool}", None
        args = {"ref": ref} | ({"to": "dana@example.com"} if tool.startswith("send_") else {})
        try:
            outcome = _insist(partial(self._client.call_for, task, tool, args, id=tool + salt))
            if not outcome.done:
                outcome = _insist(partial(self._client.outcome, outcome.run, outcome.step, wait=None))
            action = outcome.action
        except Stale as refusal:
            if refusal.code != "closed":
                raise
        write = action.model_dump(include={"key", "state", "args"}) if action else {}
        heard = Heard(at=time.time(), task=task, ref=ref, **write)
        self._journal.write(json.dumps(asdict(heard)).encode() + b"\n")


def _insist(ask: Callable[[], _T]) -> _T:
    while True:
        try:
            return ask()
        except Unavailable:
            time.sleep(_PAUSE_SECONDS)
