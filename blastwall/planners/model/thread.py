"""What the model is told of its thread: the memory and the last exchange, never the earlier turns."""

from blastwall.domain.memory import Pin
from blastwall.domain.planning import Briefing, EarlierRun
from blastwall.domain.values import JsonObject, shorten
from blastwall.planners.excerpts import json_start

_MOST_POINTERS = 10
_TEXT_CHARS = 600
_EXCHANGE_CHARS = 4_000
_MEMORY = (
    "The memory of this thread, oldest first. A request that names no subject is about the current one. "
    "If it could be about several, ask which. What the user has set outranks all else."
)


def pinned_facts(briefing: Briefing) -> str:
    pins = [_line(_pinned(pin)) for pin in briefing.memory if pin.kind != "suggestion"]
    last = (
        ["The last exchange of this thread:", _line(_exchange(briefing.previous))]
        if briefing.previous
        else []
    )
    return "\n".join([*([_MEMORY] if pins else []), *pins, *last])


def _pinned(pin: Pin) -> JsonObject:
    value = shorten(pin.value, _TEXT_CHARS)
    return {
        **(
            {"you asked": pin.name, "the user answered": value} if pin.kind == "answer" else {pin.name: value}
        ),
        "id": pin.key,
        "document": None if pin.document == pin.value else pin.document,
        "current": pin.current or None,
        "set by the user": pin.by_person or None,
        "may be from somebody else's text": pin.doubtful or None,
    }


def _exchange(run: EarlierRun) -> JsonObject:
    return {
        "task": shorten(run.task, _EXCHANGE_CHARS),
        "answer": shorten(run.answer or "(none that may be shown)", _EXCHANGE_CHARS),
        "value": None if run.value is None else shorten(json_start(run.value, _TEXT_CHARS), _TEXT_CHARS),
        "cited": {citation.id: citation.document for citation in run.citations[:_MOST_POINTERS]} or None,
    }


def _line(facts: JsonObject) -> str:
    return json_start({name: fact for name, fact in facts.items() if fact is not None}, 4 * _EXCHANGE_CHARS)
