"""A thread's memory: the few things that its runs have settled, and that its person has corrected."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

MOST_PINS = 40
_MOST_OF_ONE_NAME = 8
_SPOKEN_OF = ("subject", "list")


class Pin(BaseModel):
    """One entry of the memory."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["subject", "answer", "list", "suggestion", "file"]
    """A suggestion is a "Did you mean…?" that the next request may accept."""
    name: str
    """What a subject is, such as "customer". Of an answer or a suggestion: the question."""
    value: str
    """Of a suggestion: the request that it would mend."""
    key: str | None = None
    """A record's key, or a document's id."""
    document: str | None = None
    collection: str | None = None
    texts: list[str] = []
    """The questions that made a list, oldest first, or what a suggestion offers."""
    sources: list[str] | None = None
    """The documents and roles that it rests on. If None, all that its run had read."""
    doubtful: bool = False
    """It may have come from somebody else's prose."""
    by_person: bool = False
    id: str = ""
    """RUN:SEQ:INDEX, its place in that run's trace."""
    current: bool = False
    """It is what the thread last spoke of."""

    @property
    def run(self) -> str:
        return self.id.partition(":")[0]

    @property
    def label(self) -> str:
        return self.value if self.document in (None, self.value) else f"{self.value} ({self.document})"


@dataclass(frozen=True, kw_only=True)
class Change:
    """What one turn settled, or what the person did to the memory."""

    author: str
    """The same for all the turns of one run."""
    pins: Sequence[Pin] = ()
    forgotten: Sequence[str] = ()
    clears: bool = False
    is_erased: bool = False
    """Its pins are gone. What the thread spoke of before does not become current again."""


def fold(changes: Iterable[Change], last_run: str) -> list[Pin]:
    """The memory after these changes, oldest first. A pin replaces other authors' pins of its name."""
    kept: list[tuple[str, Pin]] = []
    latest = None
    for change in changes:
        kept = [] if change.clears else [(by, pin) for by, pin in kept if pin.id not in change.forgotten]
        latest = change.author if change.is_erased else latest
        for new in change.pins:
            kept = [(by, old) for by, old in kept if not _replaces(new, old, is_own=by == change.author)]
            if sum(old.name == new.name for _, old in kept) < _MOST_OF_ONE_NAME:
                kept.append((change.author, new))
            latest = change.author if new.kind in _SPOKEN_OF else latest
    return [
        pin.model_copy(update={"current": by == latest and pin.kind in _SPOKEN_OF})
        for by, pin in kept
        if pin.kind != "suggestion" or pin.run == last_run
    ][-MOST_PINS:]


def _replaces(new: Pin, old: Pin, *, is_own: bool) -> bool:
    if (new.kind, new.name.casefold()) != (old.kind, old.name.casefold()):
        return False
    return not is_own or new.kind != "subject" or (new.key or new.value) == (old.key or old.value)
