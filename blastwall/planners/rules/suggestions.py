"""Suggesting a name with "Did you mean…?", and taking the next request as the reply to that."""

from collections.abc import Sequence
from dataclasses import replace

from blastwall.domain import limits
from blastwall.domain.memory import Pin
from blastwall.domain.planning import Briefing, Plan
from blastwall.planners.rules.records import spaced
from blastwall.planners.rules.tokens import word_set
from blastwall.planners.rules.unsure import quote

FOR_A_SUBJECT = "To learn what the request is about."
"""The reason of a question whose answer is remembered as a subject, and not as an answer."""
_YES = word_set("yes yeah yep y correct right exactly sure")
_NO = word_set("no nope n neither ok okay")  # "OK" may only acknowledge, so it accepts nothing.
_FILLERS = word_set("please thanks thank you i do did that that's one is it mean meant the")
_NO_SUGGESTION = (
    "I changed nothing, as my last answer suggested nothing to accept. "
    "If a run is waiting with a question, answer it there."
)


def which(name: str) -> str:
    return f"Which {quote(name)} do you mean?"


def meant_by(name: str, memory: Sequence[Pin]) -> str | None:
    """What the person has said that this name stands for."""
    asked = spaced(which(name))
    return next(
        (pin.value for pin in memory[::-1] if pin.kind == "answer" and spaced(pin.name) == asked), None
    )


def suggestion(name: str, options: Sequence[str], briefing: Briefing) -> list[Pin]:
    if not options or len(briefing.task) > limits.NOTE_CHARS:
        return []
    return [Pin(kind="suggestion", name=which(name), value=briefing.task, texts=list(options))]


def is_bare_reply(task: str) -> bool:
    words = set(spaced(task[:200]).split()) - _FILLERS
    return bool(words) and (words <= _YES or words <= _NO)


def taken_up(briefing: Briefing) -> tuple[Briefing, list[Pin]] | Plan:
    """The briefing with the request that was meant, and the answer to remember. Or else what to say."""
    open_ = next((pin for pin in briefing.memory if pin.kind == "suggestion"), None)
    words = [word for word in spaced(briefing.task[:200]).split() if word not in _FILLERS]
    named = [word for word in words if word not in _YES]
    if open_ is None:
        if is_bare_reply(briefing.task):
            return Plan(answer=_NO_SUGGESTION)
        return briefing, []
    if is_bare_reply(briefing.task) and named:
        return Plan(answer="I changed nothing. Ask again, with the name as it is stored.")
    chosen = [text for text in open_.texts if words and set(named) <= set(spaced(text).split())]
    if len(chosen) > 1:
        chosen = [text for text in chosen if spaced(text).split() == named] or chosen
    if len(chosen) > 1:
        return Plan(answer=f"Which of them: {' or '.join(map(quote, chosen))}?", pins=[open_])
    if not chosen:
        return briefing, []
    answer = Pin(kind="answer", name=open_.name, value=chosen[0], sources=open_.sources)
    return replace(briefing, task=open_.value, memory=[*briefing.memory, answer]), [answer]
