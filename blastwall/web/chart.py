"""A tool's approval, edit and undo rates by day, as points for an SVG chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from blastwall_client.views import ToolDay

_LEFT, _RIGHT, _TOP, _BOTTOM = 2, 98, 6, 94


@dataclass(frozen=True)
class Point:
    day: date
    part: int
    whole: int
    x: float
    y: float
    """Both in percent of the plot, so that it fits any width."""


@dataclass(frozen=True)
class Series:
    name: str
    of: str
    points: list[Point]
    """A day with nothing to count has none."""

    @property
    def percent(self) -> int:
        return round(100 * sum(p.part for p in self.points) / sum(p.whole for p in self.points))


@dataclass(frozen=True)
class Chart:
    first: date
    last: date
    days: Sequence[ToolDay]
    series: list[Series]


def chart_of(days: Sequence[ToolDay], today: date, span: int) -> Chart:
    first = today - timedelta(days=span)

    def series(name: str, of: str, counts: list[tuple[int, int]]) -> Series:
        points = [
            Point(
                day.day,
                part,
                whole,
                x=round(_LEFT + (_RIGHT - _LEFT) * (day.day - first).days / span, 2),
                y=round(_BOTTOM - (_BOTTOM - _TOP) * min(part / whole, 1), 2),
            )
            for day, (part, whole) in zip(days, counts, strict=True)
            if whole
        ]
        return Series(name, of, points)

    rates = [
        series("approved", "decided", [(day.approved, day.approved + day.rejected) for day in days]),
        series("edited", "asked", [(day.edited, day.asked) for day in days]),
        series("undone", "sent", [(day.undone, day.sent) for day in days]),
    ]
    return Chart(first, today, days, rates)
