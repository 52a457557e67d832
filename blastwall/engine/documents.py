"""What the core asks of the plug-in that keeps documents. An id names a document or a passage of one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from blastwall.domain.audit import FoundFile, StagedFile
from blastwall.domain.readers import Reader
from blastwall.domain.subjects import Subject
from blastwall.domain.values import Json
from blastwall.ledger.transaction import Transaction
from blastwall_client.views import Upload


@dataclass(frozen=True)
class FileMention:
    file: FoundFile
    readers: list[str]
    passages: list[Json]
    """The lines of a document, or the rows of a table, that name the subject. All, if its name does."""


class Documents(Protocol):
    def offered_tools(self, tx: Transaction, reader: Reader) -> frozenset[str]:
        """The built-in tools that have anything to read for this reader."""

    def unreadable(self, tx: Transaction, reader: Reader, ids: Iterable[str]) -> set[str]:
        """Those that the reader may not read, or that are gone."""

    def latest(self, tx: Transaction, ids: Iterable[str]) -> dict[str, str]:
        """For each id of a file's earlier version, the id that the file has now."""

    def any_is_kept(self, tx: Transaction, ids: Iterable[str]) -> bool:
        """Whether one of them is still there, for any reader."""

    def reads_more(self, tx: Transaction, one: Reader, other: Reader) -> bool:
        """Whether the one may read a document that the other may not."""

    def threads_with_uploads(self, tx: Transaction, user: str) -> list[str]: ...

    def uploads(self, tx: Transaction, user: str, thread: str | None = None) -> list[Upload]:
        """The person's files that have not expired, in one thread or in all, oldest first."""

    def remove_uploads(self, tx: Transaction, user: str, thread: str) -> None: ...

    def files_naming(self, tx: Transaction, subject: Subject) -> list[FileMention]:
        """Shared documents and tables, and uploads, whoever may read them."""

    def remove_upload(self, tx: Transaction, user: str, thread: str, name: str) -> None: ...

    def staged_naming(self, tx: Transaction, subject: Subject) -> list[StagedFile]:
        """The copies of text files that wait to be ingested, or lately were, and name the subject."""

    def forget_staged(self, tx: Transaction, hashes: Iterable[str]) -> None: ...

    async def purge(self) -> None:
        """Leave no trace of removed documents in the search index."""
