"""The state folder, and private files that a crash never leaves half written."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from blastwall_client.errors import Unavailable
from blastwall_client.places import make_state_folder


def prepare_state_folder(folder: Path) -> None:
    """Create the folder, or make sure that this user can run servers in the one that is there."""
    if sys.platform == "win32":
        raise Unavailable(
            "The local stack runs on Linux and macOS. On Windows, use WSL, "
            "or name existing PostgreSQL and Temporal servers in blastwall.toml."
        )
    make_state_folder(folder)
    # One `sudo blastwall` would otherwise leave files behind that the folder's owner cannot open.
    if (owner := folder.stat().st_uid) != os.geteuid():
        raise Unavailable(f"{folder} belongs to another user (uid {owner}). Run Blastwall as that user.")
    ignore = folder / ".gitignore"
    if not ignore.exists() or not ignore.stat().st_size:
        ignore.write_text("*\n")


def write_private(path: Path, text: str) -> None:
    """Replace the file in one step with one that only this user can read."""
    draft = path.with_name(f"{path.name}.new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


@contextmanager
def explaining_os_errors() -> Iterator[None]:
    """Report a full disk, a read-only folder or a missing program as a message."""
    try:
        yield
    except OSError as error:
        raise Unavailable(f"The local stack cannot run: {error}") from error
