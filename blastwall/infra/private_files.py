"""Files that hold real data, such as exports, recordings and reports."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from blastwall_client.errors import InvalidInput


def save_private(path: Path, chunks: Iterable[bytes]) -> None:
    """Whole or not at all, and for its owner alone, also where it replaces a file that others could read."""
    try:
        if path.exists() and not path.is_file():  # Such as /dev/stdout.
            with path.open("wb") as stream:
                return stream.writelines(chunks)
        path = path.resolve()
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft") as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None
