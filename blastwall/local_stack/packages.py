"""The servers' programs: pinned conda-forge packages, installed once per user."""

import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from blastwall.local_stack.locks import wait_for_lock
from blastwall_client.errors import Unavailable

_COMPLETE = ".complete"


def cache_folder() -> Path:
    """Where this user's copies of the programs live."""
    if chosen := os.environ.get("BLASTWALL_CACHE"):
        return Path(chosen).expanduser().resolve()
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Caches" / "blastwall"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "blastwall"


@dataclass(frozen=True)
class Package:
    """One pinned package. Each has a prefix of its own, so adding one never touches another that runs."""

    name: str
    version: str

    @property
    def prefix(self) -> Path:
        return cache_folder() / f"{self.name}-{self.version}-{platform.machine()}"

    @property
    def installed(self) -> bool:
        return (self.prefix / _COMPLETE).exists()

    def program(self, name: str) -> str:
        return str(self.prefix / "bin" / name)

    def install(self) -> None:
        """Install the package unless it is there. Safe to interrupt, and to run twice at once."""
        if self.installed:
            return
        cache = cache_folder()
        cache.mkdir(parents=True, exist_ok=True)
        notice = "Waiting for another Blastwall process to finish installing the local servers."
        with wait_for_lock(cache / "install.lock", notice=notice) as lock:
            if not self.installed:
                # A conda prefix cannot be renamed into place, so a marker tells a whole one from a partial.
                shutil.rmtree(self.prefix, ignore_errors=True)
                self._download(cache / "downloads", lock.fileno())
                (self.prefix / _COMPLETE).touch()

    def _download(self, downloads: Path, lock: int) -> None:
        sys.stderr.write(f"Installing {self.name} {self.version} from conda-forge (first use only).\n")
        # In a process of its own, because rattler's threads cannot be stopped. It inherits the lock, so that
        # if it outlives us, the next install waits for it.
        script = str(Path(__file__).with_name("download.py"))
        spec = f"{self.name} =={self.version}"
        result = subprocess.run(
            [sys.executable, "-P", script, spec, str(self.prefix), str(downloads)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            pass_fds=[lock],
            text=True,
            errors="replace",
            check=False,
        )
        if result.returncode:
            cause = result.stdout.strip() or f"the installer ended with status {result.returncode}"
            raise Unavailable(
                f"Could not install {self.name} {self.version} from conda-forge: {cause}\n"
                "Check the network and try again, or name existing servers in blastwall.toml."
            )
