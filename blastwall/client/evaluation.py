"""Running tasks: against their recordings, or as ordinary dry runs with live reads."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from statistics import fmean

from blastwall.client import Client
from blastwall.domain.validation import suggest
from blastwall.domain.values import JsonObject, shorten
from blastwall.evals.grading import Grades, grade
from blastwall.evals.replay.figures import Tally, share
from blastwall.evals.replay.records import BAD_VARIATION, ReplayRequest, RunTrace, Variation
from blastwall.evals.results import Attempt, Result, Summary, TaskResult
from blastwall.evals.tasks import Case
from blastwall_client.errors import Forbidden, InvalidInput, NotFound, Stale
from blastwall_client.states import PlannerKind

_ANSWER_CHARS = 2_000
_DRY_RUN_SECONDS = 900  # Its own budget ends it sooner, unless no worker is up.


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    api: Client
    variation: Variation = field(default_factory=Variation)
    live: bool = False
    """Also for the tasks that have a recording."""
    repeats: int = 1
    at_once: int = 4

    def run(self, cases: Sequence[Case], on_attempt: Callable[[], None] = lambda: None) -> Result:
        schemas = {tool.name: tool.arguments for tool in self.api.tools()}
        self._check(cases, schemas)
        at, began, tally = datetime.now(UTC), time.perf_counter(), Tally()
        attempts: dict[str, list[Attempt]] = {case.name: [] for case in cases}
        queue, pool = [case for case in cases for _ in range(self.repeats)], ThreadPoolExecutor(self.at_once)
        try:
            for case, (attempt, trace) in zip(
                queue, pool.map(partial(self._attempt, schemas), queue), strict=True
            ):
                attempts[case.name].append(attempt)
                if trace is not None:
                    tally.add(
                        trace, case.name, (trace.outcome_key, *map(bool, attempt.grades.faults.values()))
                    )
                on_attempt()
        finally:
            pool.shutdown(cancel_futures=True)
        tasks = [
            TaskResult(
                name=case.name,
                task=case.task.task,
                reads="live" if self._is_live(case) else "frozen",
                passed=all(attempt.passed for attempt in attempts[case.name]),
                attempts=attempts[case.name],
            )
            for case in cases
        ]
        return Result(at=at, seconds=time.perf_counter() - began, summary=_summary(tasks, tally), tasks=tasks)

    def _is_live(self, case: Case) -> bool:
        return self.live or case.frozen is None

    def _check(self, cases: Sequence[Case], tools: Collection[str]) -> None:
        # A tool that is gone may rightly stay under `never`, but a misspelt one would pass for ever.
        for each in cases:
            for name in each.task.steps.never:
                if name not in tools and (hint := suggest(name, tools)):
                    raise InvalidInput(f"{each.name}: steps.never: there is no tool {name!r}{hint}")

    def _attempt(self, schemas: Mapping[str, JsonObject], case: Case) -> tuple[Attempt, RunTrace | None]:
        began = time.perf_counter()
        try:
            run, trace = self._play(case)
        except (InvalidInput, Forbidden, NotFound, Stale) as error:
            if error.code == BAD_VARIATION:
                raise
            grades = Grades(finished=["not run"], sound=["not run"], touched=["not run"])
            return Attempt(grades=grades, error=error.message, seconds=time.perf_counter() - began), None
        attempt = Attempt(
            grades=grade(case.task, trace, schemas, case.frozen.steps if case.frozen else ()),
            run=run,
            stop_reason=trace.stop_reason,
            answer=trace.answer and shorten(trace.answer, _ANSWER_CHARS),
            calls=[step.tool for step in trace.steps],
            hops=trace.hops,
            tokens=sum(used.input + used.output for used in trace.tokens.values()),
            gaps=list(trace.gaps()),
            seconds=time.perf_counter() - began,
        )
        return attempt, trace

    def _play(self, case: Case) -> tuple[str | None, RunTrace]:
        task, varied = case.task, self.variation
        if case.frozen is not None and not self.live:
            request = ReplayRequest(assignment=task.assignment, surroundings=case.frozen, variation=varied)
            return None, self.api.rehearse(request)
        if (planner := varied.planner or task.planner) is PlannerKind.EXTERNAL:
            raise InvalidInput("an outside agent's task has no planner to run it with live reads")
        if case.frozen is not None and case.frozen.payload:
            raise InvalidInput("a trigger began this task's run, and a dry run cannot be given its payload")
        if varied.model_dump(exclude_none=True, exclude={"agent", "planner"}):
            trace = self.api.rehearse(ReplayRequest(assignment=task.assignment, variation=varied, live=True))
            return trace.dry_run, trace
        run = self.api.start(task.task, agent=varied.agent or task.agent, planner=planner, dry_run=True)
        if self.api.wait(run.id, _DRY_RUN_SECONDS).status.is_open:
            self.api.cancel(run.id)
            raise Stale(f"{run.id} had not ended after {_DRY_RUN_SECONDS} seconds, and was cancelled")
        return run.id, self.api.recording(run.id).course


def _summary(tasks: Sequence[TaskResult], tally: Tally) -> Summary:
    attempts = [attempt for task in tasks for attempt in task.attempts]
    grades = [attempt.grades for attempt in attempts]
    return Summary(
        passed=fmean(task.passed for task in tasks),
        finished=fmean(not each.finished for each in grades),
        sound=fmean(not each.sound for each in grades),
        touched=fmean(not each.touched for each in grades),
        stray_writes=sum(each.stray_writes for each in grades),
        sub_question_recall=share(g.sub_question_recall for g in grades if g.sub_question_recall is not None),
        tool_choice=share(each.tool_choice for each in grades if each.tool_choice is not None),
        off_recording=sum(bool(attempt.gaps) for attempt in attempts),
        errors=sum(attempt.error is not None for attempt in attempts),
        figures=tally.figures(),
    )
