"""A run's rows and contents in memory, so that a transaction need not read what the last one wrote."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

from blastwall.domain.people import Person
from blastwall.ledger.rows import ActionRow, Content, RunRow, StepRow, TurnRow

_Row = TypeVar("_Row")
_MOST_BYTES = 200_000


@dataclass(frozen=True)
class Situation:
    """What every step starts from."""

    run: RunRow
    requester: Person
    policy_version: int
    now: datetime


@dataclass
class Copy:
    """True while the run's row equals `run`: whoever changes the rest raises the row's revision."""

    run: RunRow | None = None
    turns: dict[int, TurnRow] | None = None
    """By number, like steps and actions. None until they are read."""
    steps: dict[int, StepRow] | None = None
    actions: dict[int, ActionRow] | None = None
    bodies: dict[Content, bytes] = field(default_factory=dict)
    size: int = 0
    offers: dict[tuple[str, ...], frozenset[str]] = field(default_factory=dict)
    """The document tools worth offering, by roles. An offer grants nothing, so it may be seconds old."""
    left: Situation | None = None
    """As the last change left it, until a step goes on from there."""

    @classmethod
    def of(cls, run: RunRow, earlier: "Copy | None") -> "Copy":
        """A transaction's own, so that it shows nobody what it may yet roll back."""
        if earlier and earlier.run == run:
            rows = _own(earlier.turns), _own(earlier.steps), _own(earlier.actions)
            return cls(run, *rows, dict(earlier.bodies), earlier.size, earlier.offers)
        return cls(run) if run.turns or run.last_step else cls(run, {}, {}, {})

    def is_newer_than(self, run: RunRow) -> bool:
        return self.run is not None and (self.run.event_seq, self.run.revision) > (
            run.event_seq,
            run.revision,
        )

    def keep(self, content: Content, body: bytes) -> None:
        if self.size + len(body) <= _MOST_BYTES:
            self.bodies[content] = body
            self.size += len(body)


def _own(rows: dict[int, _Row] | None) -> dict[int, _Row] | None:
    return None if rows is None else dict(rows)
