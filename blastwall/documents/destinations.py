"""Where a file goes, under what name, and who may read it there."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from blastwall.documents.settings import UPLOADS_PREFIX, check_collection_name
from blastwall.domain import limits
from blastwall.domain.people import ROLE_PREFIX
from blastwall.domain.readers import EVERYBODY, Reader
from blastwall.domain.values import Json, shorten, well_formed
from blastwall_client.errors import InvalidInput, TooLarge

MOST_READERS = 1_000
FILE_NAME_CHARS = 500


@dataclass(frozen=True)
class Destination:
    """Made by `shared` or `uploads`."""

    collection: str
    readers: list[str] | None
    thread: str | None = None

    @classmethod
    def shared(cls, collection: str, readers: Iterable[str] | None = None) -> "Destination":
        """With no `readers`, a new file is for everybody, and one that is there keeps its readers."""
        try:
            check_collection_name(collection)
        except ValueError as error:
            raise InvalidInput(f"{shorten(collection, 80)!r}: {error}") from None
        return cls(collection, None if readers is None else check_readers(readers))

    @classmethod
    def uploads(cls, user: str, thread: str) -> "Destination":
        """The user's thread, as `Context.thread` names it. What goes there expires."""
        key = f"{user}/{thread}"
        return cls(uploads_of(key), [user.lower()], key)

    def readers_after(self, present: Sequence[str] | None) -> list[str]:
        return self.readers or list(present or [EVERYBODY])


def uploads_of(thread: str) -> str:
    """The name of a thread's own collection."""
    return UPLOADS_PREFIX + hashlib.sha256(thread.encode()).hexdigest()[:24]


def reaches(reader: Reader, collection: str) -> bool:
    """Whether the agent and the thread allow this collection. Each document has its readers besides."""
    if collection.startswith(UPLOADS_PREFIX):
        return reader.thread is not None and collection == uploads_of(reader.thread)
    return reader.collections is None or collection in reader.collections


def check_readers(readers: Iterable[str]) -> list[str]:
    """Users, roles such as "role:legal", or "*", in the one spelling that is stored."""
    names = {name.strip().lower() for name in readers}
    if not names:
        raise InvalidInput(f"name at least one reader: a user, {ROLE_PREFIX}NAME, or * for everybody")
    if len(names) > MOST_READERS:
        raise TooLarge(f"{len(names):,} readers is over the limit of {MOST_READERS:,}; use a role")
    for name in names:
        if name in ("", ROLE_PREFIX) or len(name) > limits.NAME_CHARS or not name.isprintable():
            raise InvalidInput(f"the reader {shorten(name, 80)!r} is no user's or role's name")
    return [EVERYBODY] if EVERYBODY in names else sorted(names)


def check_file_name(name: str) -> None:
    if len(name) > FILE_NAME_CHARS:
        raise TooLarge(f"a file's name is over the limit of {FILE_NAME_CHARS} characters")
    if not name.strip() or storable(name) != name:
        raise InvalidInput("a file's name is empty, or is not text")


def storable(text: str) -> str:
    """Of the same length, without what PostgreSQL refuses in text."""
    return well_formed(text).replace("\0", " ")


def storable_json(value: Json) -> Json:
    if isinstance(value, dict):
        return {storable(key): storable_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable_json(item) for item in value]
    return storable(value) if isinstance(value, str) else value
