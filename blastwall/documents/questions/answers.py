"""From a query's result to the answer."""

from collections.abc import Sequence
from itertools import groupby

from blastwall.documents.queries import NAME, Condition, Query, QueryResult
from blastwall.documents.questions.derived import explain
from blastwall.documents.questions.outcomes import Answer, Understood
from blastwall.domain.values import Json
from blastwall_client.citations import Citation

_OPS = {"=": "is", "!=": "is not", "not_contains": "does not contain", "starts_with": "starts with"}
_MEASURES = {"list": "", "sum": "sum of ", "min": "lowest ", "max": "highest ", "average": "average "}
_MOST_LINES = 100


def conclude(understood: Understood, result: QueryResult) -> Answer:
    """It cites each of `result.items`, and then the passages behind their derived values."""
    query = understood.query
    notes = list(dict.fromkeys([*understood.notes, *result.notes]))
    if understood.title:
        notes.insert(0, f'The table is "{understood.title}".')
    if understood.title is not None and query.measure == "list" and query.field and result.total > 1:
        notes.append(f"{result.total:,} rows match, and each value is listed once.")
    if result.value is None or _is_undecided(understood, result):
        nothing = f"There is no answer for {_scope(query)}."
        return Answer(text=" ".join(notes if result.unmatched else [nothing, *notes]), found=False)
    value, text = _said(understood, result)
    citations = [
        Citation(
            document=item.file or item.document,
            **item.model_dump(include={"id", "collection", "page", "section", "quote"}),
        )
        for item in result.items
    ]
    used = [each for item in result.items for each in item.derived if each.is_used]
    derived, behind = explain(used, len(citations))
    return Answer(
        text="\n\n".join([text, *derived, *filter(None, [" ".join(notes)])]),
        value=value,
        citations=[*citations, *behind],
        records=result.items,
        complete=len(result.items) >= result.total,
    )


def _is_undecided(understood: Understood, result: QueryResult) -> bool:
    """A "no" or a zero would mislead where the records that could say otherwise lack the field."""
    if result.total:
        return False
    return any(gap.lacking == gap.of or (understood.yes_no and gap.undecided) for gap in result.gaps)


def _said(understood: Understood, result: QueryResult) -> tuple[Json, str]:
    query, value, scope = understood.query, result.value, _scope(understood.query)
    if understood.yes_no:
        return bool(result.total), f"{'Yes' if result.total else 'No'}. {result.total:,} found: {scope}."
    what = _measured(query)
    if query.group_by:
        title = f"{what} by {_path(query.group_by)}, for {scope}"
        text = _listed(title, [f"{_spelt(group.key)}: {_spelt(group.value)}" for group in result.groups])
        if understood.counts_groups:
            return result.length, f"{result.length:,}. {text}"
    elif not isinstance(value, list):
        return value, f"{what} of {scope}: {_spelt(value)}."
    elif query.field:
        text = _listed(f"{what} of {scope}", [_spelt(each) for each in value])
    else:
        by = query.order_by
        lines = [
            item.document + (f" ({_spelt(item.fields[by])})" if by in item.fields else "") + f" [{number}]"
            for number, item in enumerate(result.items, 1)
        ]
        text = _listed(f"Found {result.total:,}: {scope}", lines)
    one = understood.single and isinstance(value, list) and len(value) == 1
    return value[0] if one and isinstance(value, list) else value, text


def _listed(title: str, lines: Sequence[str]) -> str:
    more = [f"… and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    return "\n".join(
        [f"{title}{':' if lines else '.'}", *(f"- {line}" for line in lines[:_MOST_LINES]), *more]
    )


def _measured(query: Query) -> str:
    if query.measure == "count":
        return f"The number of values of {_path(query.field)}" if query.field else "The number"
    return f"The {_MEASURES[query.measure]}{_path(query.field or NAME)}"


def _scope(query: Query) -> str:
    """The query in words, so that the asker can see how the question was read."""
    choices = [
        [_condition(each) for _, each in group]
        for _, group in groupby(enumerate(query.where), lambda each: each[1].either or -1 - each[0])
    ]
    clauses = [f"({' or '.join(each)})" if len(each) > 1 else each[0] for each in choices]
    text = query.collection + (f" where {' and '.join(clauses)}" if clauses else "")
    if query.having:
        text += f", keeping groups {query.having.op} {_spelt(query.having.value)}"
    if query.top:
        by = f" by {_path(query.order_by)}" if query.order_by else ""
        text += f", the {'lowest' if query.order == 'asc' else 'highest'} {query.top}{by}"
    return text


def _condition(condition: Condition) -> str:
    field, op, value = _path(condition.field), condition.op, condition.value
    if value is None:
        return f"{field} is {op}"
    values = [_spelt(each) for each in (value if isinstance(value, list) else [value])]
    if op == "between":
        return f"{field} is from {values[0]} to {values[-1]}"
    return f"{field} {_OPS.get(op, op)} {' or '.join(values)}"


def _path(path: str) -> str:
    return path.removesuffix(NAME) + "name" if path.endswith(NAME) else path


def _spelt(value: Json) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:,.4f}".rstrip("0").rstrip(".") if abs(value) >= 0.01 else str(value)
    if isinstance(value, int) and abs(value) >= 10_000:
        return f"{value:,}"
    return "none" if value is None else str(value)
