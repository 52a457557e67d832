"""Telling that a read repeats an earlier one, however it is spelt."""

from collections.abc import Iterable

from pydantic import ValidationError

from blastwall.documents.queries import Query
from blastwall.documents.retrieval.evidence import SEARCHES, Builtins
from blastwall.documents.retrieval.words import words
from blastwall.domain.letters import fold
from blastwall.domain.planning import Call, Exchange
from blastwall.domain.values import Json, fingerprint

_ARTICLES = {"a", "an", "the"}
_DEFAULT_LIMIT = 8


def key_of(call: Call, tools: Builtins) -> str:
    """The same whatever the case, punctuation and order of a search's words, or the order of conditions."""
    kind = tools.kind_of(call.tool)
    args = {name: value for name, value in call.args.items() if value not in (None, [], "")}
    if kind in SEARCHES:
        args.pop("limit", None)
        args["query"] = sorted(set(words(str(args.get("query", "")))) - _ARTICLES)
    elif kind == "query":
        try:
            args = _folded(Query.model_validate(args).arguments())
        except ValidationError:
            return fingerprint([kind, args])
    if isinstance(args.get("where"), list):
        args["where"] = sorted(map(fingerprint, args["where"]))
    return fingerprint([kind, args])


def earlier_answer(call: Call, exchanges: Iterable[Exchange], tools: Builtins) -> Exchange | None:
    """A read of this run whose result answers the call too. One that failed may be tried again."""
    key = key_of(call, tools)
    for made in exchanges:
        usable = made.call.tool == call.tool and made.outcome.result is not None
        if usable and key_of(made.call, tools) == key and _limit(made.call) >= _limit(call):
            return made
    return None


def _limit(call: Call) -> int:
    limit = call.args.get("limit")
    return limit if isinstance(limit, int) else _DEFAULT_LIMIT


def _folded(value: Json) -> Json:
    if isinstance(value, dict):
        return {name: _folded(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_folded(item) for item in value]
    return fold(value) if isinstance(value, str) else value
