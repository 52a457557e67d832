"""Files that wait to be ingested, under their hashes, so that any worker can take them."""

import hashlib
from datetime import timedelta
from typing import Any

from sqlalchemy import CompoundSelect, Connection, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from blastwall.documents.tables import staged_files
from blastwall_client.errors import InvalidInput

_UNUSED_LIFETIME = timedelta(days=7)
_USED_LIFETIME = timedelta(days=1)
"""Not none: the same bytes may be on their way in under another name, or into another collection."""


def hash_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def put(digest: str, data: bytes, connection: Connection) -> None:
    expiry = {"expires_at": func.now() + _UNUSED_LIFETIME}
    if not connection.execute(
        update(staged_files).where(staged_files.c.hash == digest).values(expiry)
    ).rowcount:
        connection.execute(
            insert(staged_files).values(hash=digest, data=data, **expiry).on_conflict_do_nothing()
        )


def take(digest: str, connection: Connection) -> bytes:
    used = (
        update(staged_files)
        .where(staged_files.c.hash == digest)
        .values(expires_at=func.now() + _USED_LIFETIME)
    )
    data: bytes | None = connection.scalar(used.returning(staged_files.c.data))
    if data is None:
        raise InvalidInput("its bytes were not uploaded, or have expired; send it again", code="not_staged")
    return data


def forget(digests: CompoundSelect[Any], connection: Connection) -> None:
    """Delete the bytes of files that are being removed, unless they were sent again for another ingest."""
    used = staged_files.c.expires_at <= func.now() + _USED_LIFETIME
    connection.execute(delete(staged_files).where(staged_files.c.hash.in_(digests), used))


def purge(connection: Connection) -> None:
    stale = select(staged_files.c.hash).where(staged_files.c.expires_at < func.now())
    connection.execute(
        delete(staged_files).where(staged_files.c.hash.in_(stale.with_for_update(skip_locked=True)))
    )
