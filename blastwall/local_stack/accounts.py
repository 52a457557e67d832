"""The account that PostgreSQL runs under when Blastwall itself runs as root."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from blastwall_client.errors import Unavailable


@dataclass(frozen=True)
class Account:
    """An unprivileged user of this system."""

    uid: int
    gid: int

    def wrap(self, command: list[str]) -> list[str]:
        """The command line that runs `command` as this user."""
        script = str(Path(__file__).with_name("drop_root.py"))
        return [sys.executable, "-I", "-S", script, str(self.uid), str(self.gid), *command]

    def take_over(self, folder: Path) -> None:
        """Give the folder to this user. One that root has copied or restored belongs to root."""
        if folder.stat().st_uid != self.uid:
            # The folder itself goes last: it is the sign that all of this is done.
            for path in [*folder.rglob("*"), folder]:
                os.chown(path, self.uid, self.gid, follow_symlinks=False)


def stand_in_for_root() -> Account | None:
    """The account to use in place of root; None if we are not root."""
    if os.geteuid() != 0:
        return None
    import pwd  # Windows has none, and must still be able to import this package.

    advice = "Run Blastwall as an ordinary user, or name an existing database in blastwall.toml."
    if sys.platform != "linux":
        raise Unavailable(f"PostgreSQL refuses to run as root. {advice}")
    try:
        entry = pwd.getpwnam("nobody")  # initdb insists on a user with a name.
    except KeyError:
        raise Unavailable(
            f"PostgreSQL refuses to run as root, and there is no user `nobody`. {advice}"
        ) from None
    return Account(entry.pw_uid, entry.pw_gid)
