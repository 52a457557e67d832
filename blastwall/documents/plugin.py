"""The library as the core sees it."""

from collections.abc import Iterable

from sqlalchemy import select, union

from blastwall.documents.destinations import Destination
from blastwall.documents.library import Library
from blastwall.documents.store import listing, mentions, removal, versions
from blastwall.documents.tables import collections, documents, sheets, staged_files
from blastwall.domain.audit import FoundFile, StagedFile
from blastwall.domain.readers import Reader
from blastwall.domain.subjects import Subject
from blastwall.engine.documents import FileMention
from blastwall.engine.engine import Engine
from blastwall.ledger import people
from blastwall.ledger.transaction import Transaction
from blastwall_client.views import Upload


class LibraryPlugin:
    def __init__(self, library: Library) -> None:
        self.library = library

    def offered_tools(self, tx: Transaction, reader: Reader) -> frozenset[str]:
        return listing.offered_tools(reader, tx.connection)

    def unreadable(self, tx: Transaction, reader: Reader, ids: Iterable[str]) -> set[str]:
        wanted = {each for each in ids if listing.PASSAGE_ID.fullmatch(each)}
        return wanted - listing.readable(reader, wanted, tx.connection) if wanted else set()

    def latest(self, tx: Transaction, ids: Iterable[str]) -> dict[str, str]:
        numbers = [int(each) for each in ids if each.isdecimal()]
        return versions.latest(tx.connection, numbers) if numbers else {}

    def any_is_kept(self, tx: Transaction, ids: Iterable[str]) -> bool:
        return listing.any_is_kept(ids, tx.connection)

    def reads_more(self, tx: Transaction, one: Reader, other: Reader) -> bool:
        return listing.reads_more(one, other, tx.connection)

    def threads_with_uploads(self, tx: Transaction, user: str) -> list[str]:
        prefix = f"{user}/"
        theirs = select(collections.c.thread).where(collections.c.thread.startswith(prefix, autoescape=True))
        # A name may hold a slash, so that "ana/x" has threads which look like ana's.
        longer = tuple(f"{other.name}/" for other in people.everybody(tx) if other.name.startswith(prefix))
        return [
            key.removeprefix(prefix) for key in tx.connection.scalars(theirs) if not key.startswith(longer)
        ]

    def uploads(self, tx: Transaction, user: str, thread: str | None = None) -> list[Upload]:
        return listing.uploads(user, thread, self.library.settings.upload_lifetime, tx.connection)

    def remove_uploads(self, tx: Transaction, user: str, thread: str) -> None:
        """With the files' own bytes, which would otherwise stay for a day."""
        collection = Destination.uploads(user, thread).collection
        files = (
            select(table.c.hash).where(table.c.collection == collection) for table in (documents, sheets)
        )
        tx.connection.execute(staged_files.delete().where(staged_files.c.hash.in_(union(*files))))
        removal.remove_collection(collection, tx.connection)

    def files_naming(self, tx: Transaction, subject: Subject) -> list[FileMention]:
        found = []
        for row, passages in mentions.files_naming(subject, tx.connection):
            if row.thread:  # Its one reader is its user, whose name may hold a slash too.
                slashes = row.readers[0].count("/") + 1
                *user, thread = row.thread.split("/", slashes)
                file = FoundFile(name=row.name, user="/".join(user), thread=thread)
            else:
                file = FoundFile(name=row.name, collection=row.collection)
            found.append(FileMention(file, row.readers, passages))
        return found

    def remove_upload(self, tx: Transaction, user: str, thread: str, name: str) -> None:
        collection = Destination.uploads(user, thread).collection
        removal.remove(collection, [name], {}, tx.connection)
        removal.purge_uploads(collection, tx.connection)  # An empty collection still has the thread's name.

    def staged_naming(self, tx: Transaction, subject: Subject) -> list[StagedFile]:
        return list(mentions.staged_naming(subject, tx.connection))

    def forget_staged(self, tx: Transaction, hashes: Iterable[str]) -> None:
        tx.connection.execute(staged_files.delete().where(staged_files.c.hash.in_(list(hashes))))

    async def purge(self) -> None:
        await self.library.purge()


def library_of(engine: Engine) -> Library:
    assert isinstance(engine.documents, LibraryPlugin)
    return engine.documents.library
