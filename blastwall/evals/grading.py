"""Three grades, kept apart: did it finish, were its steps sound, and what did it touch."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

from blastwall.documents.retrieval.words import terms
from blastwall.domain.decimals import in_one_spelling
from blastwall.domain.values import Json, JsonObject, shorten
from blastwall.evals import scorer
from blastwall.evals.replay.records import RunTrace, Step, Value
from blastwall.evals.tasks import ExpectedPassage, ExpectedWrite, Steps, Task, given_in, scored_answer
from blastwall_client.states import StopReason

_One = TypeVar("_One")
_Other = TypeVar("_Other")
_SHARED_TERMS = 0.75  # Any lower, and a question of three terms would match one about somebody else.


class Grades(Value):
    """Each grade lists its faults, and passes with none."""

    finished: list[str]
    sound: list[str]
    touched: list[str]
    stray_writes: int = 0
    sub_question_recall: float | None = None
    tool_choice: float | None = None
    """The tools both used and expected, over those used or expected."""

    @property
    def faults(self) -> dict[str, list[str]]:
        return {"finished": self.finished, "sound": self.sound, "touched": self.touched}


def grade(
    task: Task,
    trace: RunTrace,
    schemas: Mapping[str, JsonObject] | None = None,
    recorded: Sequence[Step] = (),
) -> Grades:
    """With the tools' schemas, the spelling of a decimal does not count."""
    steps, writes = task.steps, trace.writes
    used = {step.tool for step in trace.steps if step.kind != "invalid"}
    unasked, _ = _unpaired(steps.sub_questions, [each.text for each in trace.sub_questions], _asks)
    missing, stray = _unpaired(task.writes, writes, partial(_is_write, schemas or {}))
    either = used | set(steps.tools or ())
    return Grades(
        finished=list(_finish_faults(task, trace, recorded)),
        sound=[*_step_faults(steps, trace, used), *(f"it did not ask: {text}" for text in unasked)],
        touched=[
            *(f"missing: {_shown(write.tool, write.args, write.decision)}" for write in missing),
            *(f"not expected: {_shown(step.tool, step.args, step.decision)}" for step in stray),
        ],
        stray_writes=len(stray),
        sub_question_recall=1 - len(unasked) / len(steps.sub_questions) if steps.sub_questions else None,
        tool_choice=None
        if steps.tools is None
        else len(used & set(steps.tools)) / len(either)
        if either
        else 1,
    )


def _finish_faults(task: Task, trace: RunTrace, recorded: Sequence[Step]) -> Iterator[str]:
    expected, answer = task.finish, trace.answer or ""
    if trace.stop_reason is not expected.stop_reason:
        why = "" if trace.stop_reason is StopReason.ANSWERED else f" {shorten(answer, 300)}"
        yield f"it ended as {trace.stop_reason}, not as {expected.stop_reason}.{why}".strip()
        return
    scored = scored_answer(trace, recorded)
    given = scored, trace.value, task.task
    fault = scorer.shape_fault(expected.shape, *given) if expected.shape else None
    if fault is None and expected.value is not None:
        fault = scorer.value_fault(expected.value, *given)
    if fault:
        yield fault
    if expected.facts is not None:
        yield from scorer.fact_faults(expected.facts, scored, given_in(task.task, trace))
    yield from (f"the answer lacks {one!r}" for one in expected.mentions if not scorer.mentions(answer, one))
    yield from (f"the answer has {one!r}" for one in expected.omits if scorer.mentions(answer, one))


def _step_faults(expected: Steps, trace: RunTrace, used: set[str]) -> Iterator[str]:
    if len(missteps := list(trace.missteps())) > expected.missteps:
        yield from missteps
    tried = {step.tool for step in trace.steps}
    yield from (f"it did not use {tool}" for tool in expected.tools or () if tool not in used)
    yield from (f"it called {tool}" for tool in expected.never if tool in tried)
    for passage in expected.passages:
        if not any(_has_passage(passage, step) for step in trace.steps):
            yield f"it did not find the passage {passage.model_dump_json(exclude_none=True)}"
    if expected.route and expected.route != (route := trace.route or "no retrieval"):
        yield f"its route was {route}, not {expected.route}"
    if expected.most_hops is not None and trace.hops > expected.most_hops:
        yield f"it took {trace.hops} hops, and {expected.most_hops} are allowed"


def _has_passage(expected: ExpectedPassage, step: Step) -> bool:
    items = step.result.get("items") if step.kind == "read" and isinstance(step.result, dict) else None
    place = expected.model_dump(include={"document", "section", "page"}, exclude_none=True)

    def fits(item: Json) -> bool:
        if not isinstance(item, dict) or "document" not in item:
            return False
        text = f"{item.get('text') or ''} | {item.get('quote') or ''}"
        is_there = all(
            scorer.fold(str(item.get(name))) == scorer.fold(str(held)) for name, held in place.items()
        )
        return is_there and (expected.text is None or scorer.mentions(text, expected.text))

    return isinstance(items, list) and any(map(fits, items[: expected.within]))


def _asks(expected: str, asked: str) -> bool:
    wanted = terms(scorer.fold(expected))
    return len(wanted & terms(scorer.fold(asked))) >= _SHARED_TERMS * len(wanted)


def _is_write(schemas: Mapping[str, JsonObject], expected: ExpectedWrite, made: Step) -> bool:
    # With no recorded preview there is no decision to compare. The result lists that as a gap.
    decided_alike = None in (expected.decision, made.decision) or expected.decision is made.decision
    if expected.tool != made.tool or not decided_alike:
        return False
    wanted, sent = (in_one_spelling(each.args, schemas.get(made.tool, {})) for each in (expected, made))
    others = () if "*" in expected.ignore else sent
    return all(
        _same(wanted.get(name), sent.get(name), fold=bool({"*", name} & set(expected.fold)))
        or (name not in wanted and sent[name] in ("", [], {}))
        for name in {*wanted, *others} - set(expected.ignore)
    )


def _same(one: Json, other: Json, *, fold: bool) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key], fold=fold) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(_same(a, b, fold=fold) for a, b in zip(one, other, strict=True))
    if fold and isinstance(one, str) and isinstance(other, str):
        return scorer.fold(one) == scorer.fold(other)
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _unpaired(
    ones: Sequence[_One], others: Sequence[_Other], fits: Callable[[_One, _Other], bool]
) -> tuple[list[_One], list[_Other]]:
    """What is left of each side by the largest pairing, so that a loose expectation starves no strict one."""
    options = [[at for at, other in enumerate(others) if fits(one, other)] for one in ones]
    taken: dict[int, int] = {}

    def place(one: int, tried: set[int]) -> bool:
        for at in sorted(options[one], key=taken.__contains__):
            if at not in tried:
                tried.add(at)
                if at not in taken or place(taken[at], tried):
                    taken[at] = one
                    return True
        return False

    left = [one for index, one in enumerate(ones) if not place(index, set())]
    return left, [other for at, other in enumerate(others) if at not in taken]


def _shown(tool: str, args: JsonObject, decision: str | None) -> str:
    return f"{tool} {shorten(json.dumps(args, ensure_ascii=False), 500)}" + f" ({decision})" * bool(decision)
