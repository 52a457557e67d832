"""The installation's secret key. It lies outside the database, so a copy of that alone opens nothing."""

import hashlib
import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from blastwall_client.errors import ConfigError
from blastwall_client.places import make_state_folder

KEY_FILE = "secret.key"
_VARIABLE = "BLASTWALL_SECRET_KEY"
_SHORTEST = 32


def key_from_environment() -> str | None:
    """It takes the place of the file."""
    return os.environ.get(_VARIABLE)


def derive_key(state_folder: Path, purpose: str) -> bytes:
    """32 bytes, different for each purpose."""
    master = key_from_environment() or _stored(state_folder / KEY_FILE)
    if len(master) < _SHORTEST:
        raise ConfigError(f"the secret key needs at least {_SHORTEST} random characters; see {_VARIABLE}")
    return hmac.digest(master.encode(), purpose.encode(), hashlib.sha256)


def _stored(path: Path) -> str:
    try:
        if not path.exists():
            make_state_folder(path.parent)
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
                draft.write(secrets.token_urlsafe(32))
                draft.flush()
                os.fsync(draft.fileno())
                os.link(draft.name, path)  # Of processes that start together, one wins, with a whole file.
        return path.read_text().strip()
    except OSError as error:
        raise ConfigError(f"cannot keep a secret key in {path}: {error.strerror}; set {_VARIABLE}") from None
