"""Where a project's files and its local API are. It imports nothing slow, so `--help` can use it."""

import os
import re
from pathlib import Path

from blastwall_client.errors import ConfigError

CONFIG_FILE = "blastwall.toml"
STATE_FOLDER = ".blastwall"
URL_FILE = "url"
"""Where `blastwall up` leaves its address, in the state folder."""
DEFAULT_PORT = 8400
ENV_VARIABLE = "BLASTWALL_ENV"
ENV_HEADER = "Blastwall-Env"
"""The environment that a command means to reach."""
ENV_NAME = r"[a-z0-9][a-z0-9_-]{0,31}"  # In lower case, as some file systems ignore case.


def chosen_env() -> str | None:
    name = os.environ.get(ENV_VARIABLE)
    if name and not re.fullmatch(ENV_NAME, name):
        raise ConfigError(
            f"--env or {ENV_VARIABLE}: {name!r} is not a name of up to 32 lower-case letters, digits, - and _"
        )
    return name or None


def overlay_file(env: str) -> str:
    return f"blastwall.{env}.toml"


def state_folder(project: Path, env: str | None) -> Path:
    """Each environment has its own local ledger, secret key and address."""
    return project / STATE_FOLDER / f"env-{env}" if env else project / STATE_FOLDER


def make_state_folder(folder: Path) -> None:
    if folder.parent.name == STATE_FOLDER:
        make_state_folder(folder.parent)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
