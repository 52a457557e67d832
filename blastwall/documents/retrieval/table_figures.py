"""Whether a table has a claim's figures in the row and the column that the claim is about."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from blastwall.documents.retrieval.figures import Figure, figures_in, lacking, normal_terms, values_in
from blastwall.documents.table_text import TableText
from blastwall.planners.rules.unsure import quote as quoted

_CLAUSE_END = re.compile(
    r"[,;](?= )|\b(?:and|but|while|whereas|against|versus|than|compared|(?:from|to)(?= \W?\d))\b"
)
_YEARS = range(1900, 2101)


@dataclass
class RowCheck:
    rows: list[str] = field(default_factory=list)
    """Those that hold the claim's figures, and are about what it says they are."""
    fault: str | None = None


def cells_of(line: str) -> list[str]:
    is_markdown = line.startswith("|") and line.rstrip().endswith("|")
    return [cell.strip() for cell in (line.strip()[1:-1] if is_markdown else line).split("|")]


def written_out(table: TableText, rows: Iterable[str]) -> str:
    """Each cell after its column's name, since a classifier of sentences cannot count columns."""
    header = cells_of(table.header)
    pairs = (zip([*header, *[""] * len(row)], cells_of(row), strict=False) for row in rows)
    lines = (
        ", ".join(f"{name}: {cell}" if name else cell for name, cell in row if cell) + "." for row in pairs
    )
    return "\n".join([*table.title, *lines])


def check_rows(claim: str, table: TableText) -> RowCheck:
    """Each figure that the table has must stand in a row and a column that the claim means."""
    header, grid = cells_of(table.header), [cells_of(row) for row in table.rows]
    width = max(map(len, [header, *grid]))
    header, *grid = [[*row, *[""] * (width - len(row))] for row in (header, *grid)]
    # A year in the title or the header says which figure is meant, and is not one itself.
    labels = {each.value for each in figures_in(" ; ".join([*table.title, *header])) if each.value in _YEARS}
    values = [[values_in(cell) for cell in row] for row in grid]
    result, clauses = RowCheck(), _clauses(claim, labels)
    for at, clause in enumerate(clauses):
        # What a clause leaves unsaid, such as the year, it takes from the nearest one that says it.
        context = [normal_terms(each) for each in (clause, *reversed(clauses[:at]), *clauses[at + 1 :])]
        for figure in figures_in(clause):
            places = [(r, c) for r in range(len(grid)) for c in range(width) if figure.is_among(values[r][c])]
            # The file's name may have that year, though this table is for another.
            if labels and not places and figure.value in _YEARS and figure.value not in labels:
                return RowCheck(result.rows, f"has {figure.text}, which is not in the table that it cites")
            if figure.value in labels or not places:
                continue
            in_row = [(r, c) for r, c in places if _is_row_meant(grid, r, c, figure, context)]
            right = [r for r, c in in_row if _is_column_meant(header, grid[r], c, clause, context)]
            if not right:
                r, c = (in_row or places)[0]
                where = f"the column {quoted(header[c])}" if in_row else f"the row {quoted(table.rows[r])}"
                return RowCheck(result.rows, f"takes {figure.text} from {where}, which it is not about")
            result.rows += [table.rows[r] for r in right if table.rows[r] not in result.rows]
    return result


def _clauses(claim: str, labels: set[Decimal]) -> list[str]:
    """Each has a figure, with the words that lead up to it."""
    clauses, start = [], 0
    for end in [*(found.start() for found in _CLAUSE_END.finditer(claim)), len(claim)]:
        is_within_date = re.search(r"[a-z] \d\d?$", claim[:end]) and re.match(r", \d{4}\b", claim[end:])
        if not is_within_date and any(each.value not in labels for each in figures_in(claim[start:end])):
            clauses.append(claim[start:end])
            start = end
    return [*clauses[:-1], clauses[-1] + claim[start:]] if clauses else []


def _is_row_meant(
    grid: Sequence[Sequence[str]], row: int, column: int, figure: Figure, context: Sequence[frozenset[str]]
) -> bool:
    """The claim names one of the row's other cells, and in no column does it name another row's instead."""
    # The figure itself names no other cell, though another column may have it too.
    said = [each - normal_terms(figure.text) for each in context]
    named = []
    for other in set(range(len(grid[row]))) - {column}:
        cells = [each[other] for each in grid]
        found = _is_named(cells, row, said, least=0.5)
        # Another clause's figure may name this row, as an order's number does, but rules no row out.
        if found is False and not any(map(str.isalpha, cells[row])):
            found = _is_named(cells, row, said[:1], least=1)
        named.append(found)
    # A figure may be a part of its row's name, as in "Model 3".
    is_name = (
        len(own := normal_terms(grid[row][column])) > 1
        and own <= context[0]
        and not all(map(str.isdigit, own))
    )
    return False not in named and (True in named or is_name)


def _is_column_meant(
    header: Sequence[str], row: Sequence[str], column: int, clause: str, context: Sequence[frozenset[str]]
) -> bool:
    """Its rivals are the columns in which this row has a figure that the clause does not state."""
    rivals = [name for name, cell in zip(header, row, strict=True) if lacking(cell, clause)]
    return _is_named([header[column], *rivals], 0, context, least=0) is not False


def _is_named(names: Sequence[str], own: int, context: Sequence[frozenset[str]], least: float) -> bool | None:
    """Whether the first clause that names any of them names `own` as well as any other. None if none does.

    A name counts once the clause has the share `least` of its terms.
    """
    wanted = [normal_terms(name) for name in names]
    for said in context:
        held = [each & said if len(each & said) >= least * len(each) else frozenset() for each in wanted]
        if any(held):
            is_partly = held[own] != wanted[own]
            rivals = zip(held, wanted, strict=True)
            return not any(
                held[own] < has or (is_partly and held[own] == has == whole and has) for has, whole in rivals
            )
    return None
