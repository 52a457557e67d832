"""The harness's own processes and servers. It kills and freezes these, and no others."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Self

from blastwall.testing import LocalStack

# Each process is forked from one that has done the imports, which would otherwise cost more than the writes.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "benchmarks.campaign.agent",
        "benchmarks.campaign.launch",
        "benchmarks.campaign.receivers",
        "alembic.command",
        "anyio._backends._asyncio",
        "httpcore2",
        "sqlalchemy.dialects.postgresql.psycopg",
        "blastwall.infra.model.connection",
        "blastwall.documents.index.follower",
        "blastwall.documents.index.embedded",
    ]
)
_RESTART_SECONDS = 0.5


class Servers(LocalStack):
    _crashing = threading.Lock()

    def crash(self, name: str) -> None:
        """Kill the server, and return when it has recovered."""
        with self._crashing:
            next(server for server in self._chosen if server.name == name).processes.finish(grace=0)
            self.revive()


class Fleet:
    """Processes that are started again whenever they die, as a supervisor would."""

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self._folder, self._environment = folder, dict(environment)
        self._programs: dict[str, Callable[[], None]] = {}
        self._running: dict[str, BaseProcess] = {}
        self._frozen: set[int] = set()
        self._lock, self._closed = threading.RLock(), threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)

    def __enter__(self) -> Self:
        self._supervisor.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._supervisor.join()
        for process in self._running.values():
            process.kill()
            process.join()

    def start(self, name: str, program: Callable[[], None]) -> None:
        arguments = program, self._folder, self._log(name), self._environment
        with self._lock:
            self._programs[name] = program
            self._running[name] = _CONTEXT.Process(target=_enter, args=arguments, daemon=True)
            self._running[name].start()

    def pid(self, name: str) -> int:
        with self._lock:
            return self._running[name].pid or 0

    def kill(self, pid: int) -> bool:
        return self._signal(pid, signal.SIGKILL)

    def freeze(self, pid: int) -> bool:
        """False if it is dead, or frozen already."""
        with self._lock:
            if pid in self._frozen or not self._signal(pid, signal.SIGSTOP):
                return False
            self._frozen.add(pid)
            return True

    def thaw(self, pid: int) -> None:
        with self._lock:
            self._signal(pid, signal.SIGCONT)
            self._frozen.discard(pid)

    def output(self, name: str | None = None) -> str:
        """What one process and its successors have logged, or all."""
        return "".join(self._log(each).read_text() for each in ([name] if name else self._programs))

    def wait_for(self, name: str, is_ready: Callable[[], object], seconds: float = 900) -> None:
        until = time.monotonic() + seconds
        while True:
            with suppress(OSError):
                if is_ready():
                    return
            if time.monotonic() > until or self.output(name).count("Traceback") > 2:
                raise RuntimeError(f"{name} did not start:\n{self.output(name)[-3000:]}")
            time.sleep(0.1)

    def _log(self, name: str) -> Path:
        (path := self._folder / f"{name}.log").touch()
        return path

    def _signal(self, pid: int, number: signal.Signals) -> bool:
        with self._lock, suppress(ProcessLookupError):
            if any(process.pid == pid and process.is_alive() for process in self._running.values()):
                os.kill(pid, number)
                return True
        return False

    def _supervise(self) -> None:
        while not self._closed.wait(_RESTART_SECONDS):
            with self._lock:
                for name in [name for name, process in self._running.items() if not process.is_alive()]:
                    self.start(name, self._programs[name])


def _enter(program: Callable[[], None], folder: Path, log: Path, environment: dict[str, str]) -> None:
    os.chdir(folder)
    os.environ.update(environment)
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    threading.Thread(target=_die_with_harness, daemon=True).start()
    program()


def _die_with_harness() -> None:
    if harness := multiprocessing.parent_process():
        harness.join()
        os._exit(1)
