"""What a run has retrieved. It is read from each briefing anew, so a revoked passage is gone at once."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from blastwall.documents.retrieval.words import names, sentences, terms
from blastwall.documents.table_text import TableText
from blastwall.domain.planning import Exchange, ToolCard, Turn
from blastwall.domain.values import Json, JsonObject
from blastwall_client.citations import Citation, ClaimVerdict, Passage

SEARCHES = ("search", "search_uploads")
_QUOTE_SENTENCES = 3
_QUOTE_ROWS = 8
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_HEADING = re.compile(r"[^\n]{0,80}[\w:?]")


class Builtins:
    """Blastwall's own read tools among an agent's, under whatever names they have there."""

    def __init__(self, cards: Sequence[ToolCard]) -> None:
        self._kinds = {card.name: card.builtin for card in cards if card.builtin}
        self._names = {kind: name for name, kind in self._kinds.items()}

    def __contains__(self, kind: str) -> bool:
        return kind in self._names

    def __getitem__(self, kind: str) -> str:
        return self._names[kind]

    @property
    def has_records(self) -> bool:
        return "describe" in self and "query" in self

    def kind_of(self, tool: str) -> str | None:
        kind = self._kinds.get(tool)
        return kind if kind in (*SEARCHES, "fetch", "query", "describe") else None

    def among(self, exchanges: Iterable[Exchange], *kinds: str) -> list[Exchange]:
        return [exchange for exchange in exchanges if self.kind_of(exchange.call.tool) in kinds]


@dataclass(frozen=True)
class Source:
    """A passage, or a record written out as one."""

    passage: Passage
    own_quote: str | None = None
    """A record is always cited by the quote that it came with."""

    @property
    def id(self) -> str:
        return self.passage.id

    @property
    def document(self) -> tuple[str, str]:
        return self.passage.collection, self.passage.document

    @property
    def stem(self) -> str:
        return PurePosixPath(self.passage.document).stem

    @property
    def title(self) -> str:
        return self.passage.title or self.stem

    @cached_property
    def subject(self) -> frozenset[str]:
        """The terms of the title, without a remark in brackets such as "(draft)"."""
        return terms(self.title.partition(" (")[0])

    @cached_property
    def heading(self) -> frozenset[str]:
        """The terms of the title and of the document's name."""
        document = self.passage.document
        return terms(f"{self.title} {document} {_CAMEL_HUMP.sub(' ', document)}")

    @cached_property
    def terms(self) -> frozenset[str]:
        return self.heading | terms(self.passage.text)

    @cached_property
    def names(self) -> dict[str, frozenset[str]]:
        """Those in the title and the text, each with its terms."""
        found = [self.title.partition(" (")[0], *names(self.passage.text)]
        return {name: terms(name) for name in found}

    @cached_property
    def name_terms(self) -> frozenset[frozenset[str]]:
        return frozenset(self.names.values())

    @cached_property
    def table(self) -> TableText | None:
        return None if self.own_quote else TableText.parse(self.passage.text)

    def best_rows(self, wanted: frozenset[str]) -> list[str]:
        """Those of its table's rows that have the most of the wanted words, and then of the figures."""

        def fit(row: str) -> tuple[int, int]:
            found = terms(row) & wanted
            return sum(not term[0].isdigit() for term in found), len(found)

        fits = {row: fit(row) for row in (self.table.rows if self.table else ())}
        best = max(fits.values(), default=(0, 0))
        return [row for row in fits if fits[row] == best != (0, 0)]

    def best_quote(self, wanted: frozenset[str]) -> str:
        """The shortest run of a few sentences with the most of the wanted terms, or a table's best rows."""
        if self.table:
            return self.table.quote((self.best_rows(wanted) or self.table.rows)[:_QUOTE_ROWS])
        text, spans = self.passage.text, sentences(self.passage.text)
        # The title has the words that are sought, and says nothing.
        spans = [(a, b) for a, b in spans if not terms(text[a:b]) <= terms(self.title)] or spans
        found = [terms(text[start:end]) & wanted for start, end in spans]
        runs = [
            (len(held - self.subject), len(held), first - last, -first, last)
            for first in range(len(spans))
            for last in range(first, min(first + _QUOTE_SENTENCES, len(spans)))
            for held in [frozenset().union(*found[first : last + 1])]
        ]
        if not runs:
            return text
        *_, before, last = max(runs)
        if last == -before < len(spans) - 1 and _HEADING.fullmatch(text[slice(*spans[last])]):
            last += 1
        return text[spans[-before][0] : spans[last][1]]

    def cite(self, quote: str, claim: str | None = None, verdict: ClaimVerdict | None = None) -> Citation:
        place = self.passage.model_dump(include={"id", "collection", "document", "page", "section"})
        support = verdict.support if verdict else None
        return Citation(**place, quote=self.own_quote or quote, claim=claim, verdict=verdict, support=support)


def exchanges_of(turns: Iterable[Turn]) -> list[Exchange]:
    return [exchange for turn in turns for exchange in turn.exchanges]


def retrieved(exchanges: Iterable[Exchange], tools: Builtins) -> dict[str, Source]:
    """By id. Only built-in reads count: another tool's result can look like a passage, but is none."""
    reads = tools.among(exchanges, *SEARCHES, "fetch", "query")
    results = [read.outcome.result for read in reads]
    results += [{"items": each["passages"]} for each in _derived_in(results) if "passages" in each]
    return {source.id: source for result in results for source in sources_in(result)}


def _derived_in(results: Sequence[Json]) -> list[JsonObject]:
    items = (item for result in results if isinstance(result, dict) for item in result.get("items", []))
    return [each for item in items for each in item.get("derived", [])]


def sources_in(result: Json) -> Iterator[Source]:
    for item in result.get("items", []) if isinstance(result, dict) else []:
        place = {key: item[key] for key in Passage.model_fields if key in item}
        place |= {"document": item["file"]} if item.get("file") else {}
        yield Source(Passage(**place | {"text": item.get("text") or _record_text(item)}), item.get("quote"))


def only(searches: Sequence[Exchange], keeps: Callable[[Source], bool]) -> list[Exchange]:
    """The searches as if they had found no other passages."""

    def narrowed(made: Exchange) -> Exchange:
        if not isinstance(result := made.outcome.result, dict):
            return made
        pairs = zip(result.get("items", []), sources_in(result), strict=True)
        items = [item for item, source in pairs if keeps(source)]
        return replace(made, outcome=replace(made.outcome, result=result | {"items": items}))

    return list(map(narrowed, searches))


def _record_text(record: JsonObject) -> str:
    if record.get("file"):  # Its quote is a table, and a further line would pass for a row.
        return str(record["quote"])
    fields = "; ".join(f"{name}: {value}" for name, value in record.get("fields", {}).items())
    return "\n\n".join(dict.fromkeys(part for part in (record.get("quote"), fields) if part))
