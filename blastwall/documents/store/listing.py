"""What a reader has."""

import re
from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import Connection, exists, func, select

from blastwall.documents.readers import is_unexpired, may_read
from blastwall.documents.store.sql import among
from blastwall.documents.store.versions import may_read_version
from blastwall.documents.tables import document_versions, documents, file_tables
from blastwall.domain.readers import Reader
from blastwall.infra.statements import Prepared
from blastwall_client.views import Upload

PASSAGE_ID = re.compile(r"([0-9]{1,18})(?::([0-9]{1,9})-([0-9]{1,9}))?")
_ANY_DOCUMENT = Prepared(select(documents.c.id).limit(1))


def collection_names(reader: Reader, connection: Connection) -> list[str]:
    names = select(documents.c.collection).where(may_read(reader)).distinct()
    return list(connection.scalars(names.order_by(documents.c.collection)))


def uploads(user: str, thread: str | None, lifetime: float, connection: Connection) -> list[Upload]:
    prefix, columns = f"{user}/", documents.c
    query = select(
        *columns["id", "name", "thread", "expires_at"], (columns.notes == []).label("is_whole")
    ).where(
        columns.thread == prefix + thread if thread else columns.thread.startswith(prefix, autoescape=True),
        columns.readers == [user.lower()],  # A name may hold a slash, so the prefix alone is not enough.
        columns.hash.is_not(None),
        columns.expires_at > func.now(),
    )
    return [
        Upload(
            id=str(row.id),
            name=row.name,
            thread=row.thread.removeprefix(prefix),
            attached_at=row.expires_at - timedelta(seconds=lifetime),
            expires_at=row.expires_at,
            is_whole=row.is_whole,
        )
        for row in connection.execute(query.order_by(columns.expires_at, columns.id))
    ]


def offered_tools(reader: Reader, connection: Connection) -> frozenset[str]:
    if not _ANY_DOCUMENT.value(connection):  # It is asked before every turn.
        return frozenset()
    readable = exists().where(may_read(reader))
    shared, uploaded, typed = connection.execute(
        select(
            readable.where(documents.c.thread.is_(None)),
            readable.where(documents.c.thread == reader.thread, documents.c.thread.is_not(None)),
            readable.where(
                documents.c.thread == reader.thread,
                documents.c.thread.is_not(None),
                (documents.c.fields != {}) | documents.c.id.in_(select(file_tables.c.document)),
            ),
        )
    ).one()
    offers = {
        "search": shared,
        "search_uploads": uploaded,
        "fetch": shared or uploaded,
        "query": shared or typed,
        "describe": shared or typed,
    }
    return frozenset(tool for tool, offered in offers.items() if offered)


def readable(reader: Reader, ids: Iterable[str], connection: Connection) -> set[str]:
    of_document = {each: int(match[1]) for each in ids if (match := PASSAGE_ID.fullmatch(each))}
    query = select(documents.c.id).where(may_read(reader), among(documents.c.id, of_document.values()))
    allowed = set(connection.scalars(query))
    if others := set(of_document.values()) - allowed:
        earlier = select(document_versions.c.id).where(among(document_versions.c.id, others))
        allowed.update(connection.scalars(earlier.where(may_read_version(reader))))
    return {each for each, document in of_document.items() if document in allowed}


def any_is_kept(ids: Iterable[str], connection: Connection) -> bool:
    """Whether a document behind these passages is still there, for any reader."""
    numbers = [int(each.partition(":")[0]) for each in ids]
    return any(
        connection.scalar(select(exists().where(among(table.c.id, numbers), is_unexpired(table))))
        for table in (documents, document_versions)
    )


def reads_more(one: Reader, other: Reader, connection: Connection) -> bool:
    """Whether the one may read a document that the other may not."""
    if one.thread == other.thread and set(one.subjects) <= set(other.subjects):
        return False
    return bool(connection.scalar(select(exists().where(may_read(one), may_read(other).is_not(True)))))
