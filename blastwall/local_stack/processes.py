"""Starting one server's processes so that they can always be found again, whatever became of their parent.

No pid is trusted. Before a process exists, its parent locks the server's `alive.lock` and writes a random tag
into it. The process inherits the lock and carries the tag on its command line. So the lock is held exactly
while a process of this very folder (not of a copy) lives, and the tag says which processes those are.
"""

import os
import secrets
import signal
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from blastwall.local_stack.locks import POLL_SECONDS, is_locked, try_lock
from blastwall_client.errors import Unavailable

Command = Callable[[str], list[str]]
"""Builds a command line from the tag, which one of its words must hold in the form `NAME=TAG`."""

_ASK_AGAIN_SECONDS = 1.0
_KILL_SECONDS = 10.0
_LOG_BYTES = 10_000_000
_TAIL_LINES = 12
_PASSED_ON = ("PATH", "HOME", "TMPDIR", "TZ")
"""The rest of the environment holds our secrets, and settings meant for other servers, such as PGDATA."""


class Processes:
    """The processes that run in one server's folder, and their log."""

    def __init__(self, home: Path, programs: tuple[str, ...]) -> None:
        self.log = home / "server.log"
        self._home = home
        self._programs = programs
        self._lock = home / "alive.lock"
        self._log_start = 0
        self._child: subprocess.Popen[bytes] | None = None

    def spawn(
        self, command: Command, *, executable: str | None = None, piped: bool = False
    ) -> subprocess.Popen[bytes]:
        """Start a process in its own session, where a terminal's Ctrl-C does not reach it."""
        lock = try_lock(self._lock)
        if lock is None:
            raise Unavailable(f"A server is still running in {self._home}.")
        with lock:
            tag = f"blastwall-{secrets.token_hex(8)}"
            lock.truncate(0)
            lock.write(tag.encode())
            if self.log.exists() and self.log.stat().st_size > _LOG_BYTES:
                self.log.replace(self.log.with_suffix(".old.log"))
            with self.log.open("ab") as log:
                self._log_start = log.tell()
                self._child = subprocess.Popen(
                    command(tag),
                    executable=executable,
                    cwd=self._home,
                    env={"LC_ALL": "C"}
                    | {name: os.environ[name] for name in _PASSED_ON if name in os.environ},
                    stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,
                    umask=0o077,
                )
        return self._child

    @property
    def child(self) -> subprocess.Popen[bytes] | None:
        """The process that we started last, while it lives."""
        return self._child if self._child and self._child.poll() is None else None

    @property
    def alive(self) -> bool:
        """Whether any process lives here: ours, a child of ours, or one that an earlier owner left."""
        return self.child is not None or (self._lock.exists() and is_locked(self._lock))

    def listens_on(self, ports: Iterable[int]) -> bool:
        """Whether it is our own process that has these ports; connecting would not tell."""
        try:
            sockets = psutil.Process(child.pid).net_connections("tcp4") if (child := self.child) else []
        except psutil.Error:
            return False
        listening = {one.laddr.port for one in sockets if one.laddr and one.status == psutil.CONN_LISTEN}
        return listening.issuperset(ports)

    def output(self) -> str:
        """What the last process has logged."""
        with self.log.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def failure(self, what: str) -> Unavailable:
        """An error that shows the end of the log."""
        lines = self.output().strip().splitlines()[-_TAIL_LINES:] or ["(nothing was logged)"]
        tail = "\n".join(f"  {line[:400]}" for line in lines)
        return Unavailable(f"{what}. The end of {self.log}:\n{tail}")

    def interrupt(self) -> None:
        """Ask the main process to stop. One that has lost its main process is past asking, and is killed."""
        if child := self.child:
            child.send_signal(signal.SIGINT)
        elif self.alive:
            found = self._tagged()
            main = [process for process in found if self._is_main(process, found)]
            _send(main or found, signal.SIGINT if main else signal.SIGKILL)

    def finish(self, grace: float) -> None:
        """Wait until every process is gone, and kill those that take longer than `grace` seconds."""
        asked = time.monotonic()
        deadline = asked + grace
        while self.alive:
            late = time.monotonic() - deadline
            if late > _KILL_SECONDS:
                raise Unavailable(f"A process that holds {self._lock} does not stop. End it, and try again.")
            if late >= 0:
                if child := self.child:
                    child.kill()
                _send(self._tagged(), signal.SIGKILL)
            elif time.monotonic() - asked > _ASK_AGAIN_SECONDS:
                self.interrupt()  # A process that had only just been spawned may have missed it.
                asked = time.monotonic()
            time.sleep(POLL_SECONDS)

    def _tagged(self) -> list[psutil.Process]:
        tag = self._lock.read_text()
        # Name and command line are all that root may read of another user's process in a default container.
        # The name spares bystanders that merely mention the tag, such as a `grep` for it.
        return [
            process
            for process in psutil.process_iter(["name", "cmdline"])
            if tag and process.info["name"] in self._programs and tag in _command_line(process)
        ]

    def _is_main(self, process: psutil.Process, family: list[psutil.Process]) -> bool:
        # PostgreSQL's children show the tag in their titles, but without the `=`.
        try:
            return f"={self._lock.read_text()}" in _command_line(process) and process.parent() not in family
        except psutil.Error:
            return False


def _command_line(process: psutil.Process) -> str:
    return " ".join(process.info["cmdline"] or [])


def _send(processes: list[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):  # psutil itself refuses a pid that has been recycled meanwhile.
            process.send_signal(number)
