"""Read results as the model is shown them: the newest in full, and older ones as summaries and pointers."""

from collections.abc import Sequence
from dataclasses import replace

from blastwall.documents.retrieval.evidence import SEARCHES, Builtins, Source, sources_in
from blastwall.documents.retrieval.words import terms
from blastwall.domain.planning import Exchange, Turn
from blastwall.domain.values import JsonObject, shorten

_SUMMARY_CHARS = 300
_OF_A_QUERY = ("repeat", "collection", "value", "total", "length", "notes", "groups")


def has_evidence(turn: Turn, tools: Builtins) -> bool:
    return any(made.outcome.result for made in tools.among(turn.exchanges, *SEARCHES, "fetch", "query"))


def summarised(turns: Sequence[Turn], question: str, tools: Builtins) -> list[Turn]:
    newest = next((turn for turn in reversed(turns) if has_evidence(turn, tools)), None)
    return [
        replace(
            turn, exchanges=[shown(made, question, tools, whole=turn is newest) for made in turn.exchanges]
        )
        for turn in turns
    ]


def shown(made: Exchange, question: str, tools: Builtins, *, whole: bool) -> Exchange:
    result, kind = made.outcome.result, tools.kind_of(made.call.tool)
    if kind in (None, "describe") or not isinstance(result, dict):
        return made
    if kind == "query":
        kept = ("id", "document", "fields", "quote", "derived") if whole else ("id", "document")
        items = [{name: item[name] for name in kept if name in item} for item in result.get("items", [])]
        result = {name: result[name] for name in _OF_A_QUERY if name in result}
    else:
        wanted = terms(f"{question} {made.call.args.get('query', '')}")
        items = [_passage(source, wanted, whole=whole) for source in sources_in(result)]
    return replace(made, outcome=replace(made.outcome, result=result | {"items": items}))


def _passage(source: Source, wanted: frozenset[str], *, whole: bool) -> JsonObject:
    if whole:
        return source.passage.model_dump(exclude={"score"}, exclude_none=True)
    summary = shorten(source.best_quote(wanted), _SUMMARY_CHARS)
    return {"id": source.id, "document": source.passage.document, "summary": summary}
