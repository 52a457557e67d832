"""A backup's file: a zip of a manifest, the database's dump and the secret key."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile, ZipFile

from pydantic import BaseModel, ValidationError

from blastwall.infra.keys import KEY_FILE, derive_key, key_from_environment
from blastwall.local_stack import dumps
from blastwall_client.errors import InvalidInput

_MANIFEST, _DUMP = "manifest.json", "database.dump"


class Manifest(BaseModel):
    format: Literal[1] = 1
    release: str
    taken_at: datetime
    key_mark: str
    """Tells whether a secret key is the one that was in use, and gives nothing of it away."""


@dataclass(frozen=True)
class Backup:
    manifest: Manifest
    dump: Path
    key: str | None


def key_mark(state_folder: Path) -> str:
    return derive_key(state_folder, "backup mark").hex()[:16]


def write_backup(file: Path, database_url: str, state_folder: Path, *, with_key: bool) -> bool:
    """Whether it holds the key. The file appears whole or not at all, and only its owner can read it."""
    if file.exists():
        raise InvalidInput(f"{file} exists already, and a backup replaces no file")
    manifest = Manifest(
        release=version("blastwall"), taken_at=datetime.now(UTC), key_mark=key_mark(state_folder)
    )
    with_key = with_key and not key_from_environment()
    try:
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as scratch:
            dump, draft = Path(scratch, _DUMP), Path(scratch, "draft")
            dumps.dump(database_url, dump)
            draft.touch(mode=0o600)
            with draft.open("wb") as output:
                with ZipFile(output, "w", strict_timestamps=False) as archive:
                    archive.writestr(_MANIFEST, manifest.model_dump_json())
                    archive.write(dump, _DUMP)
                    if with_key:
                        archive.write(state_folder / KEY_FILE, KEY_FILE)
                output.flush()
                os.fsync(output.fileno())
            draft.rename(file)
    except OSError as error:
        raise InvalidInput(f"cannot write {file}: {error.strerror}") from None
    return with_key


@contextmanager
def opened_backup(file: Path, scratch_in: Path) -> Iterator[Backup]:
    """Checked against its checksums, before anything is done with it."""
    with tempfile.TemporaryDirectory(dir=scratch_in, prefix="restore-") as scratch:
        dump = Path(scratch, _DUMP)
        try:
            with ZipFile(file) as archive:
                manifest = Manifest.model_validate_json(archive.read(_MANIFEST))
                key = archive.read(KEY_FILE).decode() if KEY_FILE in archive.namelist() else None
                with archive.open(_DUMP) as packed, dump.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
        except OSError as error:
            raise InvalidInput(f"cannot read {file}: {error.strerror}") from None
        except ValidationError:
            raise InvalidInput(f"{file} is not a backup that this release of Blastwall can read") from None
        except (BadZipFile, KeyError, EOFError, RuntimeError, UnicodeError, zlib.error) as error:
            raise InvalidInput(f"{file} is damaged, or is no backup of Blastwall: {error}") from None
        yield Backup(manifest, dump, key)
