"""One transaction on the ledger. Its events and contents commit with its changes of state, or not at all."""

import hashlib
import json
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import Connection, Executable, Table, Text, any_, bindparam, func, select
from sqlalchemy.dialects.postgresql import ARRAY

from blastwall.domain.redaction import redact_long
from blastwall.domain.values import JsonObject
from blastwall.infra.statements import Prepared
from blastwall.ledger import pseudonyms, tables, watch
from blastwall.ledger.chain import EVENT_VERSION, link
from blastwall.ledger.rows import SALT_BYTES, Content, EventRow, changed
from blastwall.ledger.writes import Writes

_Row = TypeVar("_Row")

_NOW = Prepared(select(func.clock_timestamp()))
_LOCK = Prepared(select(func.pg_advisory_xact_lock(func.hashtextextended(bindparam("name"), 0))))
_CONTENTS = Prepared(
    select(*tables.contents.c["hash", "body"]).where(
        tables.contents.c.hash == any_(bindparam("hashes", type_=ARRAY(Text)))
    )
)


def text_of(body: bytes) -> str:
    """A stored content's JSON."""
    return body[SALT_BYTES:].decode()


class Transaction:
    def __init__(self, connection: Connection, pseudonym_key: bytes | None = None) -> None:
        self.began = time.monotonic()
        """This process's clock, no later than `now`."""
        self.locked: dict[str, Any] = {}
        """The writers of the chains that this transaction has locked, so that each chain has one."""
        self.before_commit: list[Callable[[], None]] = []
        self.events: list[EventRow] = []
        self._connection, self._pseudonym_key = connection, pseudonym_key
        self._writes = Writes()
        self._now: datetime | None = None
        self._new_contents: dict[Content, dict[str, Any]] = {}
        self._opened: dict[Content, JsonObject] = {}

    @property
    def connection(self) -> Connection:
        """Ask for it anew for each query, which then sees what the transaction has written."""
        if self._writes:
            self._writes.send(self._connection)
        return self._connection

    @property
    def now(self) -> datetime:
        """The database's time, so that expiry and rates do not depend on any worker's clock."""
        if self._now is None:
            self._now = _NOW.value(self._connection)
        return self._now

    @now.setter
    def now(self, now: datetime) -> None:
        self._now = now

    def refresh_now(self) -> None:
        self._now = _NOW.value(self._connection)

    def rows(self, kind: Callable[..., _Row], query: Executable | Prepared, **parameters: Any) -> list[_Row]:
        if isinstance(query, Prepared):
            return [kind(**row) for row in query.rows(self.connection, parameters)]
        result = self.connection.execute(query, parameters)
        names = list(result.keys())
        return [kind(**dict(zip(names, row, strict=True))) for row in result.all()]

    def row(self, kind: Callable[..., _Row], query: Executable | Prepared, **parameters: Any) -> _Row | None:
        return next(iter(self.rows(kind, query, **parameters)), None)

    def insert(self, table: Table, rows: Sequence[object]) -> None:
        self._writes.insert(table, [vars(row) for row in rows])

    def update(self, table: Table, row: _Row, **changes: Any) -> _Row:
        """Return the changed row."""
        if changes:
            self._writes.update(table, vars(row), changes)
        return changed(row, **changes)

    def lock_name(self, name: str) -> None:
        """Wait until no other transaction holds this name, and hold it until this one ends."""
        _LOCK.value(self.connection, name=name)

    def pseudonym(self, text: str) -> str:
        return pseudonyms.pseudonym(self._pseudonym_key, text)

    def keyed_digest(self, digest: str) -> str:
        return pseudonyms.keyed_digest(self._pseudonym_key, digest)

    def with_pseudonyms(self, *names: str) -> list[str]:
        """All that a column may hold for these names, before an erasure and after it."""
        return [*names, *map(self.pseudonym, names)]

    def store_content(self, chain: str, value: JsonObject) -> Content:
        """Store content once. The salt keeps its hash from giving away short content after erasure."""
        value = redact_long(value)
        text = json.dumps(value, separators=(",", ":"))
        body = secrets.token_bytes(SALT_BYTES) + text.encode()
        content = hashlib.sha256(body).hexdigest()
        self._new_contents[content] = {"hash": content, "chain": chain, "body": body}
        self._opened[content] = value
        return content

    def discard(self, new_content: Content) -> None:
        del self._new_contents[new_content]

    def size_of(self, new_content: Content) -> int:
        return len(self._new_contents[new_content]["body"])

    def read_content(self, content: Content | None) -> JsonObject:
        """Empty if there is none, or it has been erased."""
        self.preload([content])
        return self._opened[content] if content else {}

    def preload(self, contents: Iterable[Content | None]) -> None:
        """Fetch many contents in one query, for `read_content` to find."""
        missing = {content for content in contents if content and content not in self._opened}
        if not missing:
            return
        bodies = self.bodies_of(missing)
        for content in missing:
            self._opened[content] = json.loads(text_of(body)) if (body := bodies.get(content)) else {}

    def bodies_of(self, contents: Iterable[Content]) -> dict[Content, bytes | None]:
        """As stored, with their salt. None for one that has been erased."""
        found = _CONTENTS.rows(self._connection, {"hashes": list(contents)})
        return {row["hash"]: row["body"] for row in found}

    def append(self, chain: str, head: tuple[int, str], **fields: Any) -> tuple[int, str]:
        """Add an event to a chain that this transaction has locked, and return the new head."""
        seq, previous_hash = head
        event = EventRow(chain=chain, seq=seq + 1, version=EVENT_VERSION, at=self.now, hash="", **fields)
        self.events.append(link(event, previous_hash))
        return event.seq, self.events[-1].hash

    def announce(self, run_id: str) -> None:
        """Not through `connection`, which would send the waiting writes in a statement of their own."""
        watch.announce(self._connection, run_id)

    def flush(self) -> None:
        for write in self.before_commit:
            write()
        self._writes.insert(tables.contents, list(self._new_contents.values()))
        self.insert(tables.events, self.events)
        if self._writes:
            self._writes.send(self._connection)
