"""The radius of one tool, from what each of its rules can come to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf

from blastwall.domain.durations import Rate
from blastwall.domain.targets import canonical_name, fold
from blastwall.policies.patterns import ANY, matches
from blastwall.policies.radius.amounts import Scale, valid_amounts
from blastwall.policies.radius.boxes import ALL, NONE, Box, Boxes, both, either
from blastwall.policies.radius.maxima import Option, most_money, most_writes, writes_a_day
from blastwall.policies.radius.outcomes import Outcome
from blastwall.policies.rules import QuorumRule, Rule
from blastwall.tools.definitions import WriteTool
from blastwall_client.radius import Bound, Caveat, Records, ToolRadius, Unbounded

_Patterns = tuple[str, ...]
"""The records whose names match all of them."""


@dataclass(frozen=True)
class Line:
    rule: Rule | QuorumRule
    outcome: Outcome

    @property
    def allows(self) -> bool:
        return isinstance(self.rule, Rule) and self.rule.allows

    def covers_all(self, patterns: _Patterns) -> bool:
        """A `*` in the records' pattern is matched as a character, which only another `*` can do."""
        own = self.rule.object
        return any(matches(own, each) if ANY in each else self.rule.covers(each) for each in patterns)


class _Lines:
    """Finds those that may be about some records. A policy can name thousands, one on each line."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self._all = list(lines)
        self._by_name: dict[str, list[Line]] = defaultdict(list)
        for line in self._all:
            name = canonical_name(line.rule.object)
            self._by_name[ANY if ANY in name else name].append(line)

    def near(self, pattern: str) -> list[Line]:
        name = canonical_name(pattern)
        return self._all if ANY in name else self._by_name[ANY] + self._by_name[name]


def tool_radius(
    tool: WriteTool, scale: Scale, use: Sequence[Line], unasked: Sequence[Line], quorums: Sequence[Line]
) -> ToolRadius | None:
    """None if every write of it is asked or denied. A preview may raise the tier, so that is left out."""
    if tool.options.tier == 1:
        unasked = [line for line in unasked if not line.allows]
    valid = valid_amounts(tool, scale)
    # An allow that cannot be decided denies too.
    stopping = _Lines(line for line in (*use, *unasked, *quorums) if not line.allows or line.outcome.can_fail)
    records, reached = [], list[tuple[str | None, Box]]()
    for patterns, (boxes, allows) in _opened(use, unasked if tool.options.tier == 2 else None).items():
        stops = stopping.near(patterns[0])
        if boxes := _past(stops, patterns, both(boxes, valid)):
            name = None if ANY in patterns[0] else canonical_name(patterns[0])
            reached += [(name, box) for box in boxes]
            each = _bound(tool, scale, 1, max(box.size.high for box in boxes))
            caveats = sorted(_caveats(allows, stops, patterns), key=lambda caveat: caveat.line)
            lines = sorted({line.rule.line for line in allows})
            records.append(Records(patterns=[*patterns], lines=lines, each=each, caveats=caveats))
    if not records:
        return None
    run, day = (_most(tool, scale, reached, in_run=in_run) for in_run in (True, False))
    return ToolRadius(
        tool=tool.name,
        supervised=tool.options.supervised,
        records=records,
        run=run,
        day=day,
        unbounded=[*_unbounded(tool, run, day)],
    )


def _opened(use: Sequence[Line], unasked: Sequence[Line] | None) -> dict[_Patterns, tuple[Boxes, set[Line]]]:
    """The writes that the allows let through, and those allows. With None, no `unasked` is needed."""
    opened: dict[_Patterns, tuple[Boxes, set[Line]]] = defaultdict(lambda: (NONE, set()))
    lifting = _Lines(each for each in unasked or () if each.allows)
    for first in (each for each in use if each.allows):
        seconds: Sequence[Line | None] = [None] if unasked is None else lifting.near(first.rule.object)
        for second in seconds:
            patterns = _common(first.rule.object, second.rule.object if second else ANY)
            if patterns and (boxes := both(first.outcome.true, second.outcome.true if second else ALL)):
                earlier, allows = opened[patterns]
                opened[patterns] = either(earlier, boxes), allows | {first, second or first}
    return opened


def _common(first: str, second: str) -> _Patterns:
    """Empty if no record's name matches both."""
    if matches(second, first) or matches(first, second):
        return (first,) if matches(second, first) else (second,)
    if ANY not in first or ANY not in second:
        return ()
    (start, *_, end), (other_start, *_, other_end) = fold(first).split(ANY), fold(second).split(ANY)
    fits = all(a == b for a, b in zip(start, other_start, strict=False)) and all(
        a == b for a, b in zip(end[::-1], other_end[::-1], strict=False)
    )
    return (first, second) if fits else ()


def _past(stops: Sequence[Line], patterns: _Patterns, boxes: Boxes) -> Boxes:
    """A line for only some of the records stops nothing, as the agent takes the others."""
    for line in (each for each in stops if each.covers_all(patterns)):
        boxes = both(boxes, either(line.outcome.false, line.outcome.true if line.allows else NONE))
    return boxes


def _caveats(allows: set[Line], stops: Sequence[Line], patterns: _Patterns) -> Iterator[Caveat]:
    for line in allows:
        if line.outcome.is_open:
            yield Caveat(line=line.rule.line, text=f"if {line.rule.condition.text}")
    # A rule with the verb * is there twice.
    for line in {each.rule.line: each for each in stops if not each.allows and each.outcome.true}.values():
        rule = line.rule
        if line.covers_all(patterns):
            if line.outcome.is_open:
                yield Caveat(line=rule.line, text=f"unless {rule.condition.text}")
        elif all(_common(rule.object, each) for each in patterns):
            where = f" where {rule.condition.text}" if line.outcome.false else ""
            yield Caveat(line=rule.line, text=f"except {rule.object}{where}")


def _most(tool: WriteTool, scale: Scale, reached: Sequence[tuple[str | None, Box]], *, in_run: bool) -> Bound:
    """Over a day the agent starts a run for each write, so neither the cap nor `total.run` adds up."""
    options = [
        Option(
            least=scale.counted(box.size.low),
            most=box.size.high,
            total=min(box.day.high, box.run.high if in_run else inf),
            record=name,
            record_total=box.target.high,
        )
        for name, box in reached
    ]
    rates = [Rate.parse(text) for text in (tool.options.rate, tool.options.total_rate) if text]
    writes = min(tool.options.run_cap if in_run else inf, writes_a_day(rates), most_writes(options))
    return _bound(tool, scale, writes, most_money(options, writes))


def _bound(tool: WriteTool, scale: Scale, writes: float, money: float) -> Bound:
    return scale.bound(writes, money if tool.options.amount else inf if _has_uncounted_amount(tool) else 0)


def _has_uncounted_amount(tool: WriteTool) -> bool:
    """Saying "no money" of such a tool would mislead."""
    return tool.options.amount is None and "amount" in tool.card.schema.get("properties", {})


def _unbounded(tool: WriteTool, run: Bound, day: Bound) -> Iterator[Unbounded]:
    if day.writes is None:
        yield Unbounded(what="writes", option='rate="100/day"')
    if _has_uncounted_amount(tool):
        yield Unbounded(what="money", option='amount="amount"')
    elif day.money is None:
        limit = f"{run.money:f}" if run.money else "1000"
        yield Unbounded(what="money", line=f"p, *, unasked, {tool.name}, *, total.day > {limit}, deny")
