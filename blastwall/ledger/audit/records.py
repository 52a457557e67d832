"""The records of an export. The live ledger is read as the same records, so one verifier serves both."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import Field

from blastwall.domain.audit import Checkpoint, Exact, Instant, PublicKey
from blastwall.domain.values import Json, JsonObject, canonical
from blastwall.ledger.audit.signing import Signer
from blastwall.ledger.rows import SALT_BYTES

ERASED = "erased"
"""The event that accounts for missing content: that of its `hashes`, or else all before it in the chain."""
LONGEST_COMMIT = timedelta(minutes=10)
"""How long after its time an event may still commit. Too short a value calls a slow one backdated."""


class Header(Exact):
    type: Literal["export"] = "export"
    format: Literal[1] = 1
    installation: str
    at: Instant
    run: str | None
    since: Instant | None
    until: Instant | None
    first: int
    last: int
    """Every seal of the checkpoints from `first` to `last` follows. There are none for one run."""
    latest: int
    """The ledger's newest checkpoint."""
    keys: Annotated[list[PublicKey], Field(min_length=1)]
    """The present one, and then former ones."""

    def spans(self, began: datetime, ended: datetime) -> bool:
        return (not self.since or self.since <= ended) and (not self.until or began <= self.until)


class Head(Exact):
    """Opens a chain."""

    type: Literal["chain"] = "chain"
    chain: str
    length: int | None
    """By the run's own row. None if there is no such row."""
    withheld: bool = False
    """The exporter may not see the run, so only its seals follow."""


class Seal(Exact):
    """The events that one chain gained before a checkpoint: a leaf of that checkpoint's tree."""

    type: Literal["seal"] = "seal"
    chain: str
    first_seq: int
    hashes: list[str]
    began: Instant
    ended: Instant
    checkpoint: int
    position: int
    proof: list[str]

    @property
    def leaf(self) -> bytes:
        return canonical(self.model_dump(include={"chain", "first_seq", "hashes", "began", "ended"}))


class Piece(Exact):
    """One content. With no salt, it is gone."""

    hash: str
    salt: str | None = None
    value: Json = None
    text: str | None = None
    """In place of `value`, where writing that out would not give the stored bytes again."""

    @classmethod
    def of(cls, content: str, body: bytes | None) -> Self:
        if body is None:
            return cls(hash=content)
        salt, text = body[:SALT_BYTES].hex(), body[SALT_BYTES:].decode(errors="replace")
        with suppress(ValueError, RecursionError):
            if _spelled(value := json.loads(text)) == text:
                return cls(hash=content, salt=salt, value=value)
        return cls(hash=content, salt=salt, text=text)

    @property
    def is_intact(self) -> bool:
        if self.salt is None:
            return self.value is None and self.text is None
        try:
            salt, text = bytes.fromhex(self.salt), _spelled(self.value) if self.text is None else self.text
            is_plain = len(salt) == SALT_BYTES and None in (self.value, self.text)
            return is_plain and hashlib.sha256(salt + text.encode()).hexdigest() == self.hash
        except ValueError:
            return False


class Entry(Exact):
    """An event, with its contents."""

    type: Literal["event"] = "event"
    chain: str
    seq: int
    at: Instant
    kind: str
    step: int | None
    actor: str
    data: Json
    contents: list[Piece]
    version: int
    hash: str


class End(Exact):
    """Signs all that comes before it, and so also the choice of what to export."""

    type: Literal["end"] = "end"
    digest: str
    key: str
    signature: str

    @property
    def statement(self) -> JsonObject:
        return self.model_dump(exclude={"signature"})


Record = Header | Checkpoint | Head | Seal | Entry | End


class Tally:
    """A digest of records that does not depend on the file's format."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, record: Record) -> None:
        self._hash.update(canonical(record.model_dump()))

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()


def signed(records: Iterable[Record], signer: Signer) -> Iterator[Record]:
    tally = Tally()
    for record in records:
        tally.add(record)
        yield record
    end = End(digest=tally.digest, key=signer.key, signature="")
    yield end.model_copy(update={"signature": signer.sign(end.statement)})


def _spelled(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)
