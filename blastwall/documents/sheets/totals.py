"""The rows of a table that sum up others: totals, subtotals, averages and the like."""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from blastwall.documents.files.cells import Amount, Uncomputed
from blastwall.documents.sheets.lines import Line, filled, is_value
from blastwall.documents.sheets.numbers import number_readings

_SAMPLE_ROWS = 100
_MOST_FALSE_TOTALS = 20
_MOST_OPEN_GROUPS = 200
_CLOSING_ROWS = 8
_ROUNDING = 0.01
TOTAL = re.compile(
    r"\b(?:(?:grand |sub-?)?total[se]?|sum|(?:zwischen)?summe|gesamt(?:summe)?|totaal)\b:?", re.IGNORECASE
)
_ALL = re.compile(r"(?:all|overall|combined|insgesamt)\b", re.IGNORECASE)
_SUMMARY_FORMULA = re.compile(
    r"=(?:AVERAGE|MEDIAN|MIN|MAX|COUNTA?)\(\$?([A-Z]+)\$?\d+:\$?\1\$?\d", re.IGNORECASE
)
_STATISTICS: dict[str, Callable[[list[float]], float]] = {
    "average|avg|mean|durchschnitt|moyenne": statistics.fmean,
    "median": statistics.median,
    "min|minimum|lowest": min,
    "max|maximum|highest": max,
    "count": len,
}

_Sums = Counter[tuple[int, str]]
"""By column and decimal mark."""


def doubtful_totals(records: Sequence[Line]) -> Iterator[str]:
    """Sentences on the records that may be totals, where only the label or only the figures say so."""
    called = [str(number) for number, cells in records if _is_called_total(cells)]
    if called:
        rows = ", ".join(called[:_CLOSING_ROWS]) + ", …" * (len(called) > _CLOSING_ROWS)
        yield f"a total that does not add up the other rows counts as a record: row {rows}"
    elif 3 < len(records) <= _SAMPLE_ROWS:
        for (number, cells), others in ((records[0], records[1:]), (records[-1], records[:-1])):
            fits = _fits(cells, _sums_of(others), 0)
            # Small numbers, such as those of a running count, often add up by chance.
            if fits and all(fits) and max(map(abs, _sums_of([(number, cells)]).values())) > 10 * len(others):
                yield f"row {number} equals the sum of the other rows, and counts as a record too"


def _is_called_total(cells: list[Any]) -> bool:
    words = [cell for cell in cells if isinstance(cell, str) and cell and not is_value(cell)]
    return len(words) == 1 < len(filled(cells)) and bool(TOTAL.search(words[0]))


def totals_in(body: list[Line], asides: dict[int, str]) -> dict[int, str]:
    """The rows that add up a group, several groups or all. A sum would otherwise count them twice."""
    totals: dict[int, str] = {}
    lines = [line for line in body if line[0] not in asides]
    before: list[Any] = []
    added, sums = 0, _Sums()
    starts, misses = [_Sums()], 0  # The sums so far where each group that is still open began.
    for at, (number, cells) in enumerate(lines):
        is_last = at + 1 == len(lines)
        texts = [cells[column] for column in filled(cells)[:3] if isinstance(cells[column], str)]
        is_labelled = any(map(TOTAL.search, texts)) and (misses < _MOST_FALSE_TOTALS or is_last)
        is_indented = at > 1 and filled(cells)[0] > filled(before)[0]
        if at and (is_labelled or (is_last and is_indented)):
            sums.update(_sums_of([line for line in lines[added:at] if line[0] not in totals]))
            added = at
            if (group := _group_of(cells, before, sums, starts)) is not None:
                totals[number] = "is a total"
                starts = [starts[0], *starts[1 : group + 1][-_MOST_OPEN_GROUPS:], sums.copy()]
                rest = lines[at + 1 : at + 2 + _CLOSING_ROWS]
                if len(rest) <= _CLOSING_ROWS and _follow_the_total(rest, lines[0][1], before):
                    return totals | {other: "follows the total" for other, _ in rest}
                continue
        misses += is_labelled
        before = cells
    return totals


def _follow_the_total(rest: list[Line], *records: list[Any]) -> bool:
    """As the tax and the amount due do on an invoice: indented, and with fewer cells than a record."""
    indent = max(filled(cells)[0] for cells in records)
    return all(
        filled(cells)[0] > indent and len(filled(cells)) < len(filled(records[-1])) for _, cells in rest
    )


def _group_of(cells: list[Any], before: list[Any], sums: _Sums, starts: list[_Sums]) -> int | None:
    """The innermost group that the row adds up. A firm may be called Total, so a label proves nothing."""
    if any(str(cell).upper().startswith(("=SUM(", "=SUBTOTAL(")) for cell in cells):
        return len(starts) - 1
    for group in reversed(range(len(starts))):
        own = sums.copy()
        own.subtract(starts[group])
        if _sums_up(cells, own, before):
            return group
    return None


def _sums_up(cells: list[Any], sums: _Sums, record: list[Any]) -> bool:
    texts = [str(cell) for cell in cells]
    if any(map(TOTAL.fullmatch, texts)):
        return any(_fits(cells, sums, _ROUNDING))
    # With no label but "North total", or with none, there must be more to go by. What it has in common
    # with a record, such as the name of the group around it, is no label.
    own = [text for at, text in enumerate(texts) if text and record[at : at + 1] != [cells[at]]]
    words = [text for text in own if not number_readings(text)]
    is_labelled = any(map(TOTAL.search, words)) or any(map(_ALL.match, words))
    fits = _fits(cells, sums, _ROUNDING / 10)
    return len(words) <= is_labelled and 2 * sum(fits) > len(fits)


def summaries_in(records: list[Line]) -> dict[int, str]:
    """An average or the like among the last rows, and a total in the first."""
    found, end = {}, len(records)
    while end > max(2, len(records) - _CLOSING_ROWS) and _statistic_in(records[end - 1][1]):
        end -= 1
    is_a_name = end + 1 == len(records) and _statistic_in(records[end][1]) in (min, max)  # Max, or Min.
    for number, cells in records[end:]:
        if not is_a_name and _is_statistic(cells, records[:end]):
            found[number] = "sums up the rows above"
    if end > 2:
        number, first = records[0]
        is_labelled = any(TOTAL.search(str(cell)) or _ALL.match(str(cell)) for cell in first[:3])
        if is_labelled and _sums_up(first, _sums_of(records[1:end]), records[1][1]):
            found[number] = "is a total"
    return found


def _statistic_in(cells: list[Any]) -> Callable[[list[float]], float] | None:
    label = str(cells[filled(cells)[0]])
    named = (each for words, each in _STATISTICS.items() if re.match(rf"(?:{words})\b", label, re.IGNORECASE))
    return next(named, None)


def _is_statistic(cells: list[Any], records: list[Line]) -> bool:
    """Whether the figures bear the label out."""
    statistic = _statistic_in(cells)
    if any(isinstance(cell, Uncomputed) and _SUMMARY_FORMULA.match(cell.formula) for cell in cells):
        return True
    if statistic is None or sum(not _readings(cells, at) for at in filled(cells)) > 1:
        return False
    fits = [
        any(
            (column := [own[mark] for _, row in records if mark in (own := _readings(row, at))])
            and abs(statistic(column) - figure) <= abs(figure) * _ROUNDING
            for mark, figure in readings.items()
        )
        for at in filled(cells)
        if (readings := _readings(cells, at))
    ]
    return 2 * sum(fits) > len(fits)


def _fits(cells: list[Any], sums: _Sums, tolerance: float) -> list[bool]:
    """For each of the row's numbers."""
    return [
        any(
            total and abs(sums[at, mark] - total) <= abs(total) * max(tolerance, 1e-9)
            for mark, total in readings.items()
        )
        for at in filled(cells)
        if (readings := _readings(cells, at))
    ]


def _sums_of(lines: Sequence[Line]) -> _Sums:
    sums = _Sums()
    for _, cells in lines:
        for at in filled(cells):
            sums.update({(at, mark): value for mark, value in _readings(cells, at).items()})
    return sums


def _readings(cells: list[Any], at: int) -> dict[str, Any]:
    cell = cells[at] if at < len(cells) else ""
    return {} if isinstance(cell, Amount) and cell.is_repeat else number_readings(str(cell))
