"""Task files: NAME.toml says what is expected, and NAME.frozen.json beside it holds what the run met."""

import json
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self, TypeVar

import tomli_w
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from blastwall.domain import limits
from blastwall.domain.validation import describe_errors
from blastwall.domain.values import Json, JsonObject, as_json, parse_json
from blastwall.evals import scorer
from blastwall.evals.replay.records import Assignment, RecordedContext, Recording, RunTrace, Step
from blastwall.evals.scorer import Shape
from blastwall.infra.private_files import save_private
from blastwall.infra.text_files import read_text
from blastwall_client.citations import Citation
from blastwall_client.errors import InvalidInput
from blastwall_client.states import ActionState, StopReason
from blastwall_client.verdicts import Decision

_FROZEN = ".frozen.json"
_FILE_BYTES = 200_000_000
_QUOTED_WORDS = 12
_Count = Annotated[int, Field(strict=True, ge=0)]
_Model = TypeVar("_Model", bound=BaseModel)


def _from_json_text(args: Json) -> Json:
    """TOML has no null, so a payload that nests one is written as JSON."""
    try:
        return parse_json(args, "its text", limits.REQUEST_BYTES) if isinstance(args, str) else args
    except InvalidInput as error:
        raise ValueError(error.message) from None


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ExpectedWrite(_Table):
    tool: str
    decision: Decision | None = None
    ignore: list[str] = []
    """Fields that may hold anything. "*" for all that `args` does not name."""
    fold: list[str] = []
    """Fields in which case and accents do not count. "*" for all."""
    args: Annotated[JsonObject, BeforeValidator(_from_json_text)] = {}


class Finish(_Table):
    stop_reason: StopReason = StopReason.ANSWERED
    value: Json = None
    shape: Shape | None = None
    facts: list[str | int | float] | None = None
    """The answer states each, and has no other figure but those of the task and its writes."""
    mentions: list[str | int | float] = []
    omits: list[str | int | float] = []


class ExpectedPassage(_Table):
    """One passage or record that a read returned must meet all that is given."""

    document: str | None = None
    text: str | None = None
    """Words that stand in it, whole and in a row."""
    section: str | None = None
    page: _Count | None = None
    within: Annotated[int, Field(strict=True, ge=1)] | None = None
    """It must be among this many of a read's first results."""

    @model_validator(mode="after")
    def _check_named(self) -> Self:
        if not (self.document or self.text):
            raise ValueError("name its document, its text, or both")
        return self


class Steps(_Table):
    tools: list[str] | None = None
    """Each must be used. Others lower the figure for tool choice."""
    never: list[str] = []
    route: str | None = None
    sub_questions: list[str] = []
    passages: list[ExpectedPassage] = []
    most_hops: _Count | None = None
    missteps: _Count = 0


class Task(Assignment):
    finish: Finish = Finish()
    steps: Steps = Steps()
    writes: list[ExpectedWrite] = Field(default_factory=list)

    @property
    def assignment(self) -> Assignment:
        return Assignment(**{name: getattr(self, name) for name in Assignment.model_fields})


@dataclass(frozen=True)
class Case:
    name: str
    task: Task
    frozen: RecordedContext | None = None


def load_cases(paths: Sequence[Path]) -> list[Case]:
    """Task files, and those anywhere in folders. Each is named by its path from the folder."""
    files: dict[str, Path] = {}
    for path in paths:
        found = sorted(path.rglob("*.[tT][oO][mM][lL]")) if path.is_dir() else [path]
        if not found:
            raise InvalidInput(f"{path} has no task file; `blastwall eval add RUN` writes one")
        for file in found:
            name = file.relative_to(path if path.is_dir() else path.parent).with_suffix("").as_posix()
            if not (first := files.setdefault(name, file)) == file:
                raise InvalidInput(f"{first} and {file} would both be the task {name}")
    return [_load(name, file) for name, file in files.items()]


def read_json(model: type[_Model], path: Path) -> _Model:
    return _validated(model, parse_json(read_text(path, _FILE_BYTES), str(path), _FILE_BYTES), path)


def task_from(recording: Recording) -> tuple[Task, list[str]]:
    """It expects what the run did, as people corrected it. With remarks for whoever adds it."""
    trace, remarks = recording.course, list(recording.notes)
    stop = trace.stop_reason if trace.stop_reason is StopReason.IDLE else StopReason.ANSWERED
    if trace.stop_reason is not stop:
        remarks.append(f"The run ended as {trace.stop_reason}. The task expects an answer.")
    writes = []
    for step in trace.writes:
        if step.state is ActionState.REJECTED:
            remarks.append(f"Step {step.step}, {step.tool}, was rejected, so the task does not expect it.")
            continue
        if step.edited is not None:
            remarks.append(f"Step {step.step}, {step.tool}, was edited, so the task expects the edit.")
        writes.append(_expected(step))
    steps = Steps(
        tools=sorted({s.tool for s in trace.steps if s.kind == "read"} | {write.tool for write in writes}),
        route=trace.route,
        sub_questions=[question.text for question in trace.sub_questions],
        passages=[_expected_passage(cited) for cited in recording.cited[:1]],
        missteps=len(list(trace.missteps())),
    )
    finish = Finish(stop_reason=stop)
    if isinstance(trace.value, str | int | float | list) and not _has_null(trace.value):
        finish.value = trace.value
    elif trace.stop_reason is StopReason.ANSWERED:
        answer, read = scored_answer(trace), [step.result for step in trace.steps if step.kind == "read"]
        finish.value = scorer.verdict_of(answer)
        finish.facts = [*scorer.facts_of(answer, _texts(read), given_in(recording.assignment.task, trace))]
        if not (finish.facts or writes) and finish.value is None:
            remarks.append(
                "The answer has no figure or value to hold it to. Name its key words in `mentions`."
            )
    return Task(**dict(recording.assignment), finish=finish, steps=steps, writes=writes), remarks


def scored_answer(trace: RunTrace, recorded: Sequence[Step] = ()) -> str:
    """An answer that is played back cites the policy's lines as they were in the `recorded` steps."""
    notices = (notice for step in (*trace.steps, *recorded) for notice in step.own_notices)
    return scorer.without_policy_lines(trace.answer or "", notices)


def given_in(task: str, trace: RunTrace) -> str:
    """What an answer may repeat freely: the task, and its writes, whose receipts differ from run to run."""
    writes = [
        [step.args, step.edited, step.target, step.result] for step in trace.steps if step.kind == "write"
    ]
    return " | ".join([task, *_texts(writes)])


def save(path: Path, task: Task, frozen: RecordedContext | None, heading: str = "") -> None:
    table = task.model_dump(mode="json", exclude_none=True)
    for write in table["writes"]:
        write["args"] = json.dumps(write["args"]) if _has_null(write["args"]) else write["args"]
    comment = "".join(f"# {' '.join(line.split())}\n" for line in heading.splitlines())
    write_file(path, comment + tomli_w.dumps(table))
    if frozen is not None:
        write_file(path.with_suffix(_FROZEN), frozen.model_dump_json(indent=2, exclude_defaults=True) + "\n")


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None
    save_private(path, [text.encode()])


def _expected(step: Step) -> ExpectedWrite:
    payload = step.args if step.edited is None else step.edited
    args = {name: value for name, value in payload.items() if value is not None}
    return ExpectedWrite(tool=step.tool, args=args, decision=step.decision)


def _expected_passage(cited: Citation) -> ExpectedPassage:
    return ExpectedPassage(
        document=cited.document, text=" ".join(cited.quote.split()[:_QUOTED_WORDS]) or None
    )


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _has_null(value: Json) -> bool:
    held = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is None or any(map(_has_null, held))


def _load(name: str, path: Path) -> Case:
    try:
        table = tomllib.loads(read_text(path, limits.REQUEST_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidInput(f"{path}: {error}") from None
    # As JSON, so that a date without quotes is the text that a payload would have.
    task, frozen = _validated(Task, as_json(table, str(path), _FILE_BYTES), path), path.with_suffix(_FROZEN)
    return Case(name, task, read_json(RecordedContext, frozen) if frozen.exists() else None)


def _validated(model: type[_Model], data: Json, path: Path) -> _Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InvalidInput(f"{path}: {describe_errors(error.errors())}") from None
