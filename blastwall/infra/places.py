"""Where a project's files and its local API are. It imports nothing slow, so `--help` can use it."""

from pathlib import Path

CONFIG_FILE = "blastwall.toml"
STATE_FOLDER = ".blastwall"
URL_FILE = Path(STATE_FOLDER, "url")
"""Where `blastwall up` leaves its address, in the project's folder."""
DEFAULT_PORT = 8400
