"""Whether a question is put to a collection or to a table within a file, and to which table."""

from dataclasses import replace

from blastwall.documents.queries import QUESTION_CHARS, Description, Query
from blastwall.documents.questions.interpreter import read_collections
from blastwall.documents.questions.outcomes import NotStructured, Understood, Unsure
from blastwall.documents.questions.table_questions import Fit, TableQuestion
from blastwall.domain.values import shorten

_MOST_CHOICES = 4
_MOST_LISTED = 8


def interpret(question: str, description: Description) -> Understood | Unsure | NotStructured:
    """`description` is what `describe` returned for this very text, with no "; do X for each" in it."""
    shared = [each for each in description.collections if not each.table]
    reading = read_collections(question, description.model_copy(update={"collections": shared}))
    if len(question) > QUESTION_CHARS:
        return reading
    tables = [TableQuestion(question, each, description) for each in description.collections if each.table]
    # "In 2022" rules out the table whose title says 2023, if there is one for 2022.
    if any(table.has_the_year for table in tables):
        tables = [table for table in tables if not table.has_another_year]
    fits = [fit for table in tables if (fit := table.read())]
    least = min((fit.cost for fit in fits), default=None)
    best = [fit for fit in fits if fit.cost == least]
    if not best:
        return reading
    is_understood, is_preferred = isinstance(best[0].reading, Understood), best[0].is_pointed_at
    if isinstance(reading, Understood) and not (is_understood and is_preferred):
        return reading
    if isinstance(reading, Unsure) and not (is_understood or is_preferred):
        return reading
    return _chosen(best, description.more_tables)


def _chosen(best: list[Fit], unseen: int) -> Understood | Unsure:
    more = [f"{unseen:,} other tables were not looked at; name the file if you mean one."] if unseen else []
    choices = [
        replace(fit.reading, notes=[*fit.reading.notes, *more])
        for fit in best
        if isinstance(fit.reading, Understood)
    ]
    if len(choices) < 2:
        return choices[0] if choices else best[0].reading
    lines = [
        f"- {each.query.collection}" + (f": {shorten(each.title, 300)}" if each.title else "")
        for each in choices[:_MOST_LISTED]
    ]
    opening = (
        f"The question fits {len(choices)} tables. Add words of the title or the name of the one you mean:"
    )
    may_agree = len(choices) <= _MOST_CHOICES and not any(_adds_up(each.query) for each in choices)
    return Unsure(message="\n".join([opening, *lines]), choices=choices if may_agree else ())


def _adds_up(query: Query) -> bool:
    """Whether tables that each give one answer may give another together, as two months' equal totals do."""
    return query.measure in ("sum", "count") or bool(query.group_by) or (query.top or 1) > 1
