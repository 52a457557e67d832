"""A run's rows and contents in memory, so that a transaction need not read what the last one wrote."""

from dataclasses import dataclass, field
from typing import TypeVar

from blastwall.ledger.rows import ActionRow, Content, RunRow, StepRow, TurnRow

_Row = TypeVar("_Row")
_MOST_BYTES = 200_000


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

    @classmethod
    def of(cls, run: RunRow, earlier: "Copy | None") -> "Copy":
        """A transaction's own, so that it shows nobody what it may yet roll back."""
        if earlier and earlier.run == run:
            rows = _own(earlier.turns), _own(earlier.steps), _own(earlier.actions)
            return cls(run, *rows, dict(earlier.bodies), earlier.size)
        return cls(run) if run.turns or run.last_step else cls(run, {}, {}, {})

    def keep(self, content: Content, body: bytes) -> None:
        if self.size + len(body) <= _MOST_BYTES:
            self.bodies[content] = body
            self.size += len(body)


def _own(rows: dict[int, _Row] | None) -> dict[int, _Row] | None:
    return None if rows is None else dict(rows)
