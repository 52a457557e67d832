"""The client's calls about documents and records."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from blastwall.documents.results import Backlog, CollectionInfo, Found, Ingested, Opened
from blastwall.domain.requests import FileRef
from blastwall_client.connection import operation
from blastwall_client.errors import InvalidInput
from blastwall_client.exchanges import Exchange, get, items, path_of, post, send
from blastwall_client.views import FileStaged, Page, Run


class DocumentCalls:
    @operation
    def ingest(self, /, files: Mapping[str, Path], **options: Any) -> Exchange[Run]:
        """Upload those of the files, by name, that have changed, and start a run that ingests them.

        The options are collection, readers, table, encoding, date_order, decimal and sheet.
        """
        listed = [{"name": name, "hash": _hash_of(path)} for name, path in files.items()]
        changed = yield from post(Page[FileRef], "/ingest/changed", files=listed, **options)
        for file in changed.items:
            yield from send(FileStaged, "PUT", "/files", content=_bytes_of(files[file.name]))
        return (yield from post(Run, "/ingest", files=listed, **options))

    @operation
    def remove(self, names: Sequence[str] | None, *, collection: str | None = None) -> Exchange[Run]:
        """Start a run that removes these files, tables or records. With None: the whole collection."""
        return post(Run, "/ingest", collection=collection, remove=names, remove_all=names is None)

    @operation
    def upload(
        self, thread: str, name: str, data: bytes, *, encoding: str | None = None
    ) -> Exchange[Ingested]:
        """A file for your runs in this thread alone."""
        params = {"thread": thread, "name": name} | ({"encoding": encoding} if encoding else {})
        return send(Ingested, "PUT", "/uploads", params=params, content=data)

    @operation
    def search(
        self, query: str, *, collection: str | None = None, thread: str | None = None, limit: int = 10
    ) -> Exchange[Found]:
        return post(Found, "/search", query=query, collection=collection, thread=thread, limit=limit)

    @operation
    def passage(
        self, citation_id: str, *, thread: str | None = None, run: str | None = None
    ) -> Exchange[Opened]:
        """What a citation points to, in the version that was cited. `run` is the one that cited it."""
        return get(Opened, path_of("passages", citation_id), thread=thread, run=run)

    @operation
    def collections(self) -> Exchange[list[CollectionInfo]]:
        return items(get(Page[CollectionInfo], "/collections"))

    @operation
    def backlog(self) -> Exchange[Backlog]:
        """How much is searchable by keywords alone, so far."""
        return get(Backlog, "/index")

    @operation
    def rebuild_index(self) -> Exchange[Backlog]:
        return post(Backlog, "/index/rebuild")


def _hash_of(path: Path) -> str:
    return hashlib.sha256(_bytes_of(path)).hexdigest()


def _bytes_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
