"""A run's trace as entries that look like what they are: plans, reads, writes and people's decisions."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from blastwall.domain.people import SYSTEM
from blastwall.domain.values import Json
from blastwall_client.citations import Passage
from blastwall_client.views import Event

Look = Literal["plan", "read", "write", "decision", "run"]

_LOOKS: dict[str, Look] = {
    "planned": "plan",
    "question_asked": "plan",
    "read": "read",
    "call_refused": "read",
}
_UNTOLD = {"called"}  # The call's own event follows.


@dataclass(frozen=True)
class Entry:
    look: Look
    events: list[Event]
    """More than one only for a write: what became of it while nothing else happened."""

    @property
    def parts(self) -> tuple[list[Event], list[Event], list[Event]]:
        """Up to the first try that the receiver did not take, the further such tries, and what followed."""
        ends = [index + 1 for index, event in enumerate(self.events) if event.kind == "write_deferred"]
        first, last = (ends[0], ends[-1]) if ends else (0, 0)
        return self.events[:first], self.events[first:last], self.events[last:]


def entries_of(events: Iterable[Event]) -> list[Entry]:
    entries: list[Entry] = []
    for event in events:
        if event.kind in _UNTOLD:
            continue
        look, last = _look_of(event), entries[-1] if entries else None
        if last and look == last.look == "write" and _write_of(event) == _write_of(last.events[0]):
            last.events.append(event)
        else:
            entries.append(Entry(look, [event]))
    return entries


def passages_in(result: Json) -> list[Passage]:
    """Those of a search or a fetch. Any other result has none."""
    items = result.get("items") if isinstance(result, dict) else None
    try:
        return [Passage.model_validate(item) for item in items] if isinstance(items, list) else []
    except ValidationError:
        return []


def as_text(value: Json, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _look_of(event: Event) -> Look:
    if event.kind in _LOOKS:
        return _LOOKS[event.kind]
    about_write = "action" in event.data or event.kind.startswith("write_")
    if event.actor != SYSTEM and event.kind not in ("run_started", "write_undone", "write_conflict"):
        return "decision"
    return "write" if about_write else "run"


def _write_of(event: Event) -> object:
    return event.data.get("action", event.step)
