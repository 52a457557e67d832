"""What a document is about. With no model, its opening has to do."""

from collections.abc import Sequence

from blastwall.documents.retrieval.evidence import Builtins, sources_in
from blastwall.documents.retrieval.subjects import as_subject
from blastwall.documents.retrieval.words import sentences
from blastwall.domain.memory import Pin
from blastwall.domain.planning import Call, Exchange, Plan
from blastwall_client.citations import Citation

_MOST_DOCUMENTS = 8
_OPENING_CHARS = 600


def fetches(documents: Sequence[Pin], tools: Builtins) -> list[Call]:
    return [
        Call(tool=tools["fetch"], args={"id": document.key}, reason="To read it from its beginning.")
        for document in documents[-_MOST_DOCUMENTS:]
        if "fetch" in tools
    ]


def plan(documents: Sequence[Pin], made: Sequence[Exchange], tools: Builtins) -> Plan:
    if not (calls := fetches(documents, tools)):
        return Plan(answer="I cannot tell which file you mean. Attach one, or name a document.")
    outcomes = {read.call.args.get("id"): read.outcome for read in tools.among(made, "fetch")}
    if missing := [call for call in calls if call.args["id"] not in outcomes]:
        return Plan(calls=missing)
    lines = ["With no model I cannot summarise, so I quote the beginning."]
    citations: list[Citation] = []
    for document in documents[-_MOST_DOCUMENTS:]:
        outcome = outcomes[document.key]
        if source := next(sources_in(outcome.result), None):
            citations.append(source.cite(_opening(source.passage.text)))
            lines.append(f"{document.document}: “{citations[-1].quote.lstrip('# ')}” [{len(citations)}]")
        else:
            lines.append(
                f"{document.document}: {outcome.error.message if outcome.error else 'It has no text.'}"
            )
    pins = [as_subject(each) for each in documents]
    return Plan(answer="\n\n".join(lines), citations=citations, pins=pins)


def _opening(text: str) -> str:
    ends = [end for _, end in sentences(text[: 2 * _OPENING_CHARS]) if end <= _OPENING_CHARS]
    is_fair = ends and (ends[-1] > _OPENING_CHARS // 2 or len(text) <= _OPENING_CHARS)
    return text[: ends[-1] if is_fair else _OPENING_CHARS].strip()
