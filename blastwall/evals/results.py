"""The result of an evaluation, as its JSON file holds it, and its comparison with an earlier one."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from blastwall.evals.grading import Grades
from blastwall.evals.replay.figures import Figures
from blastwall_client.states import StopReason


class Attempt(BaseModel):
    """One run of one task."""

    grades: Grades
    error: str | None = None
    """Why it could not be run. It then fails every grade."""
    run: str | None = None
    """The dry run, if the reads were live."""
    stop_reason: StopReason | None = None
    answer: str | None = None
    calls: list[str] = []
    hops: int = 0
    tokens: int = 0
    gaps: list[str] = []
    """Where it left its recording."""
    seconds: float

    @property
    def passed(self) -> bool:
        return not any(self.grades.faults.values())

    @property
    def faults(self) -> list[str]:
        listed = [f"{grade}: {fault}" for grade, faults in self.grades.faults.items() for fault in faults]
        return [self.error] if self.error else listed


class TaskResult(BaseModel):
    name: str
    task: str
    reads: Literal["frozen", "live"]
    passed: bool
    """In every attempt."""
    attempts: list[Attempt]

    @property
    def faults(self) -> list[str]:
        return list(dict.fromkeys(fault for attempt in self.attempts for fault in attempt.faults))

    @property
    def gaps(self) -> list[str]:
        return list(dict.fromkeys(gap for attempt in self.attempts for gap in attempt.gaps))

    def passes(self, grade: str) -> int:
        return sum(not attempt.grades.faults[grade] for attempt in self.attempts)


class Summary(BaseModel):
    """`passed` is a share of the tasks. The other shares are of the attempts."""

    passed: float
    finished: float
    sound: float
    touched: float
    stray_writes: int
    sub_question_recall: float | None
    tool_choice: float | None
    off_recording: int
    errors: int
    figures: Figures


class Comparison(BaseModel):
    at: datetime
    varied: dict[str, str]
    summary: Summary
    """The earlier one."""
    regressed: list[str]
    fixed: list[str]
    added: list[str]
    dropped: list[str]


class Result(BaseModel):
    at: datetime
    seconds: float
    varied: dict[str, str] = {}
    """What was not as it is today, such as the policy's file."""
    summary: Summary
    tasks: list[TaskResult]
    earlier: Comparison | None = None

    def compared_with(self, earlier: "Result") -> "Result":
        then, now = ({task.name: task.passed for task in each.tasks} for each in (earlier, self))
        comparison = Comparison(
            at=earlier.at,
            varied=earlier.varied,
            summary=earlier.summary,
            regressed=[name for name, passed in now.items() if then.get(name) and not passed],
            fixed=[name for name, passed in now.items() if then.get(name) is False and passed],
            added=[name for name in now if name not in then],
            dropped=[name for name in then if name not in now],
        )
        return self.model_copy(update={"earlier": comparison})
