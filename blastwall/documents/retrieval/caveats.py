"""What a model's answer must say of its queries, whether or not the model passed it on."""

from collections.abc import Sequence

from blastwall.documents.queries import QueryResult
from blastwall.documents.questions.derived import explain
from blastwall.documents.retrieval.evidence import Builtins
from blastwall.documents.sheets.dates import find_dates
from blastwall.domain.planning import Exchange
from blastwall_client.citations import Citation


def caveats(
    answer: str, citations: Sequence[Citation], made: Sequence[Exchange], tools: Builtins
) -> tuple[list[str], list[Citation]]:
    """Paragraphs on the records that lack a field and on derived values, and the citations that those add."""
    queries = (query.outcome.result for query in tools.among(made, "query"))
    results = [QueryResult.model_validate(result) for result in queries if result]
    notes = dict.fromkeys(note for result in results if not result.unmatched for note in result.notes)
    unsaid = " ".join(note for note in notes if note not in answer)
    cited = {citation.id.partition(":")[0] for citation in citations}
    days = {day for *_, readings in find_dates(answer) for day in readings.values()}
    values = {
        (record.id, each.field): each
        for result in results
        for record in result.items
        for each in record.derived
        if (each.is_used and record.id in cited) or str(each.value) in days
    }
    paragraphs, added = explain(list(values.values()), len(citations))
    return [*paragraphs, *filter(None, [unsaid])], added
