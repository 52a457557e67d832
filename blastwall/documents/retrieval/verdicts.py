"""A model's answer after the exit check: the run's own, or a subagent's finding."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from blastwall.documents.retrieval.caveats import caveats
from blastwall.documents.retrieval.evidence import SEARCHES, Builtins, Source, retrieved, sources_in
from blastwall.documents.retrieval.exit_check import Checked, abstains, check
from blastwall.documents.retrieval.judges import Judge
from blastwall.documents.retrieval.state import State, SubQuestion, still_open
from blastwall.documents.retrieval.words import names, terms
from blastwall.domain.planning import Exchange, Plan
from blastwall.domain.values import Json, JsonObject, parse_json, shorten
from blastwall.planners.excerpts import json_start
from blastwall_client.citations import Citation, ClaimVerdict
from blastwall_client.errors import InvalidInput

_VALUE = re.compile(r"(?:\A|\n)[ *]*value[ *]*:[ *]*([^\n]+)\Z", re.IGNORECASE)
_NUMBERS = re.compile(r" ?\[\d+\]")
_FINDING_CHARS = 600
_COMPUTED_CHARS = 20_000
_MOST_PROBLEMS = 10


async def checked(answer: str, made: Sequence[Exchange], tools: Builtins, judge: Judge) -> Checked:
    results = [query.outcome.result for query in tools.among(made, "query") if query.outcome.result]
    figures = [[result.get(name) for name in ("value", "total", "notes")] for result in results]
    others = [read.outcome.result for read in made if tools.kind_of(read.call.tool) is None]
    computed = _as_text([figures, others]) if figures or others else ""
    return await check(answer, retrieved(made, tools), judge, computed)


def verdict_on(result: Checked, *, in_full: bool) -> JsonObject:
    """For the model that asked. Only the full one repeats the draft's words, which may be a passage's."""
    return {
        "passed": not result.faults,
        "citations": [{"id": citation.id, "verdict": citation.verdict} for citation in result.citations],
        "problems": [problem.message if in_full else problem.code for problem in result.problems],
    }


async def finding(
    entry: SubQuestion, answer: str, made: Sequence[Exchange], tools: Builtins, judge: Judge
) -> None:
    """Closes the entry with those claims of a subagent's answer in which the check found no fault."""
    answer, _ = _without_value(answer)
    result = await checked(answer, made, tools, judge)
    sound = _sound(result.citations)
    claims = list(dict.fromkeys(citation.claim or "" for citation in sound))
    query = _query_behind(answer, made, tools)
    if records := _records_of(query):
        sound = sound or records
    if query is not None:
        claims = [_NUMBERS.sub("", result.text), *_correction(answer, _value_of(query))]
    entry.cited = list(dict.fromkeys(citation.id for citation in sound))[:_MOST_PROBLEMS]
    entry.counted = query.step if query and (records or not result.faults) else None
    entry.finding = shorten(" ".join(claims), _FINDING_CHARS) or None
    entry.verified = query is None and all(citation.support for citation in sound)
    entry.working = False


def as_shown(entry: SubQuestion, sources: Mapping[str, Source]) -> JsonObject:
    if entry.is_open:
        return {"question": entry.question, "state": "open"}
    wanted = terms(entry.finding or entry.question)
    cited = [sources[pointer] for pointer in entry.cited]
    quotes = {source.id: shorten(source.best_quote(wanted), _FINDING_CHARS) for source in cited}
    return {"question": entry.question, "state": "closed", "finding": entry.finding, "cite": quotes}


async def final(
    plan: Plan, state: State, made: Sequence[Exchange], tools: Builtins, judge: Judge, spent: str | None
) -> Plan:
    """The model's answer, with checked citations, and with what failed the check or is still open."""
    if not any(tools.kind_of(read.call.tool) for read in made):
        return replace(plan, answer=(await checked(plan.answer or "", made, tools, judge)).text)
    answer, value = _without_value(plan.answer or "")
    result = await checked(answer, made, tools, judge)
    citations = result.citations
    parts = [result.text]
    if (query := _query_behind(answer, made, tools)) is not None:
        # The model may pick one name from a list, but no number or list of its own replaces the database's.
        if not (isinstance(value, str) and terms(value) <= terms(_as_text(query.outcome.result))):
            value = _value_of(query, is_count=isinstance(value, int))
        cited = {citation.id for citation in citations}
        citations += [record for record in _records_of(query) if record.id not in cited]
        parts += _correction(answer, value)
    elif value is not None and _rests_on_a_fault(value, citations):
        value = None
    _close(state.ledger, citations, retrieved(made, tools), query)
    said, behind = caveats(answer, citations, made, tools)
    parts += said
    if problems := [f"- {problem.message}" for problem in result.problems[:_MOST_PROBLEMS]]:
        more = len(result.problems) - len(problems)
        parts.append("\n".join(["Not verified:", *problems, *([f"… and {more:,} more"] if more else [])]))
    is_elsewhere = any(tools.kind_of(read.call.tool) is None for read in made)
    open_ = [e.question for e in state.ledger if e.is_open and (e.delegated or (spent and not is_elsewhere))]
    if open_:
        parts.append(still_open(open_, spent))
    return replace(plan, answer="\n\n".join(parts), value=value, citations=[*citations, *behind])


def from_findings(state: State, made: Sequence[Exchange], tools: Builtins, why: str) -> Plan:
    """The answer when the model gives none."""
    sources = retrieved(made, tools)
    closed = [entry for entry in state.ledger if entry.finding and not entry.is_open]
    citations = [
        source.cite(source.best_quote(terms(entry.finding or "")), entry.finding, verdict)
        for entry in closed
        for verdict in [ClaimVerdict.SUPPORTED if entry.verified else ClaimVerdict.UNCHECKED]
        for source in (sources[pointer] for pointer in entry.cited)
    ]
    parts = [entry.finding or "" for entry in closed]
    said, behind = caveats(" ".join(parts), citations, made, tools) if parts else ([], [])
    parts += said
    if not all(entry.verified for entry in closed):
        parts.append("Not verified:\n- Not all of these findings were checked for their meaning.")
    open_ = [entry.question for entry in state.ledger if entry.is_open]
    ending = still_open(open_, why) if open_ else f"I stopped, as {why}."
    return Plan(answer="\n\n".join([*parts, ending]), citations=[*citations, *behind])


def _close(
    ledger: Sequence[SubQuestion],
    citations: Sequence[Citation],
    sources: Mapping[str, Source],
    query: Exchange | None,
) -> None:
    """The main agent may have settled what a subagent left open."""
    for entry in ledger:
        if entry.is_open:
            wanted = (
                terms(" ".join(names(entry.question)) or entry.question) if entry.delegated else frozenset()
            )
            entry.cited = [c.id for c in _sound(citations) if wanted <= sources[c.id].terms][:_MOST_PROBLEMS]
            entry.counted = query.step if query and not entry.delegated else None


def _sound(citations: Sequence[Citation]) -> list[Citation]:
    return [citation for citation in citations if citation.support != 0]


def _rests_on_a_fault(value: Json, citations: Sequence[Citation]) -> bool:
    """A program reads the bare value, and would not see that the claims which state it failed."""
    wanted = terms(_as_text(value))
    stating = [citation for citation in citations if wanted & terms(citation.claim or "")]
    return bool(stating) and not _sound(stating)


def _query_behind(answer: str, made: Sequence[Exchange], tools: Builtins) -> Exchange | None:
    """The last query, if the answer states its value, or if it is the only one and no passage came after."""
    queries = [query for query in tools.among(made, "query") if _value_of(query) is not None]
    if not queries or (abstains(answer) and not queries[-1].outcome.result["total"]):
        return None
    last = queries[-1]
    is_alone = len(queries) == 1 and all(
        read.step < last.step for read in tools.among(made, *SEARCHES, "fetch")
    )
    return last if is_alone or terms(_as_text(_value_of(last))) <= terms(answer) else None


def _value_of(query: Exchange, *, is_count: bool = False) -> Json:
    result = query.outcome.result or {}
    if is_count and isinstance(result["value"], list):
        return result.get("length") or result["total"]
    return result.get("value")


def _as_text(value: Json) -> str:
    return json_start(value, _COMPUTED_CHARS).replace(",", ", ")


def _correction(answer: str, value: Json) -> list[str]:
    """A model may miscopy or round a number, so the answer always has the database's."""
    is_lacking = isinstance(value, int | float) and not terms(str(value)) <= terms(answer)
    return [f"The query gave {value}."] if is_lacking else []


def _records_of(query: Exchange | None) -> list[Citation]:
    return [source.cite(source.passage.text) for source in sources_in(query and query.outcome.result)]


def _without_value(answer: str) -> tuple[str, Json]:
    found = _VALUE.search(answer)
    if found is None:
        return answer, None
    value = found[1].strip(" *`")
    with suppress(InvalidInput):
        value = parse_json(value, "the value")
    return answer[: found.start()].rstrip() or found[1], value
