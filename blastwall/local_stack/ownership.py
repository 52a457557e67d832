"""Who may run servers in a state folder: one owner, or any number of borrowers."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from blastwall.local_stack.locks import POLL_SECONDS, try_lock, wait_for_lock
from blastwall_client.errors import Unavailable

_OWNER = "owner.lock"
"""Held by the one stack, from before it starts. A second stack fails on it."""

_SERVERS = "servers.lock"
"""Held by the stack alone, or shared by the borrowers. Each side waits for the other."""


@contextmanager
def owning(state_folder: Path) -> Iterator[None]:
    """Be the folder's only user: fail if it has an owner, and wait for its borrowers."""
    lock = try_lock(state_folder / _OWNER)
    if lock is None:
        raise Unavailable(
            f"The local stack in {state_folder} is already running, owned by process "
            f"{_owner_pid(state_folder)}. Use that one, or stop it first."
        )
    with lock:
        lock.truncate(0)
        lock.write(str(os.getpid()).encode())
        notice = "Waiting for another Blastwall command to finish with the local database."
        try:
            with wait_for_lock(state_folder / _SERVERS, notice=notice):
                yield
        finally:
            lock.truncate(0)


def try_to_borrow(state_folder: Path) -> FileIO | None:
    """A lock that keeps a stack from starting until it is closed; None if one has the servers."""
    return try_lock(state_folder / _SERVERS, shared=True)


def _owner_pid(state_folder: Path) -> str:
    for _ in range(50):  # An owner writes its pid just after it has taken the lock.
        if pid := (state_folder / _OWNER).read_text():
            return pid
        time.sleep(POLL_SECONDS)
    return "unknown"
