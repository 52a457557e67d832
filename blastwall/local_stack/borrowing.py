"""The local database for a short command, whether or not the stack is up."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import FileIO
from pathlib import Path

from blastwall.local_stack.endpoints import running_endpoints
from blastwall.local_stack.folders import explaining_os_errors, prepare_state_folder
from blastwall.local_stack.locks import POLL_SECONDS, is_locked, wait_for_lock
from blastwall.local_stack.ownership import try_to_borrow
from blastwall.local_stack.postgres import Postgres
from blastwall.local_stack.server import start, stop
from blastwall_client.errors import Unavailable

_BORROWERS = "borrowers.lock"
"""Shared by all who use the borrowed server. The first one in starts it, and the last one out stops it."""

_DOOR = "door.lock"
"""Borrowers come and go one at a time."""


@contextmanager
def borrow_database(state_folder: Path) -> Iterator[str]:
    """The URL of the running stack's database, or else of PostgreSQL started alone for the block."""
    with ExitStack() as cleanup:
        with explaining_os_errors():  # Not around the block: the caller's errors stay its own.
            url = _obtain(state_folder.absolute(), cleanup)
        yield url


def _obtain(folder: Path, cleanup: ExitStack) -> str:
    while (endpoints := running_endpoints(folder)) is None:
        prepare_state_folder(folder)
        if lock := try_to_borrow(folder):
            cleanup.enter_context(lock)
            return _join(folder, cleanup)
        time.sleep(POLL_SECONDS)  # A stack is starting or stopping.
    if endpoints.database_url is None:
        raise Unavailable(f"The local stack in {folder} is running without PostgreSQL. Stop it first.")
    return endpoints.database_url


def _join(folder: Path, cleanup: ExitStack) -> str:
    postgres = Postgres(folder)
    with wait_for_lock(folder / _DOOR):
        if is_locked(folder / _BORROWERS) and postgres.processes.alive:
            postgres.ports = postgres.recorded_ports()
        else:
            stop([postgres])
            try:
                start([postgres])
            except BaseException:
                stop([postgres])
                raise
        cleanup.callback(_leave, folder, postgres, wait_for_lock(folder / _BORROWERS, shared=True))
    return postgres.url


def _leave(folder: Path, postgres: Postgres, membership: FileIO) -> None:
    with explaining_os_errors(), wait_for_lock(folder / _DOOR):
        membership.close()
        if not is_locked(folder / _BORROWERS):
            stop([postgres])
