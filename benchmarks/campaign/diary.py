"""What people did and were shown, by their own account. The judge takes from it what was allowed."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Click(NamedTuple):
    by: str
    digest: str
    at: float


class Shown(NamedTuple):
    """A write that a preview showed as being undone."""

    restores: dict[str, Any] | None
    confirmed_at: float


@dataclass
class Diary:
    """A key is that of a write."""

    approvals: dict[str, list[Click]] = field(default_factory=dict)
    """By key: each click that was not refused. One that got no answer may have counted."""
    voided_at: dict[str, float] = field(default_factory=dict)
    """By key: earlier approvals no longer count, because of an edit or a halt."""
    barred: dict[str, str] = field(default_factory=dict)
    """By key: why the write must never land."""
    taken_back: set[str] = field(default_factory=set)
    """The runs whose writes may be undone as they are found."""
    previewed: dict[str, list[Shown]] = field(default_factory=dict)
    """By key: what each confirmed preview has allowed."""
    cancelled_at: dict[str, float] = field(default_factory=dict)
    """When each run was first seen as cancelled."""
    first_run: dict[str, str] = field(default_factory=dict)
    """By each run that proposes a write again: the run whose caps it shares."""
    outages: set[str] = field(default_factory=set)
    """The keys of approved writes whose receiver was away for a short time."""
    resolved: set[str] = field(default_factory=set)
    """The keys of unknown writes that a person has looked for and resolved."""
    expired_in_halt: list[str] = field(default_factory=list)
    deeds: list[str] = field(default_factory=list)

    @property
    def tally(self) -> Counter[str]:
        return Counter(self.deeds)
