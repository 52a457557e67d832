"""Thirty WorkBench tasks, evaluated as dry runs of a live model.

uv run python -m benchmarks.evals.workbench FOLDER --base-url http://127.0.0.1:8080/v1
"""

import gzip
import json
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w
import typer

from benchmarks.workbench.office import Office
from benchmarks.workbench.replay import tool_of, ungoverned
from benchmarks.workbench.tools import Receiver
from blastwall.client.evaluation import Evaluation
from blastwall.evals import reports, wording
from blastwall.evals.results import Result
from blastwall.evals.tasks import Case, ExpectedWrite, Task, write_file
from blastwall.infra.logs import configure_logs
from blastwall.testing import LocalStack, Rig, ScriptedModel, call

Job = dict[str, Any]

_CRM = "search_customers add_customer update_customer delete_customer"
_TOOLS = {
    "analytics": "total_visits_count engaged_users_count traffic_source_count get_average_session_duration "
    "create_plot",
    "calendar": "search_events create_event update_event delete_event",
    "email": "search_emails send_email forward_email reply_email delete_email",
    "project_management": "search_tasks create_task update_task delete_task",
    "customer_relationship_manager": _CRM,
    "crm": _CRM,
}
_INSTRUCTIONS = "Today is Thursday 2023-11-30, 00:00. Meetings must lie between 9am and 6pm."
_POLICY = "p, user, use, *, *, true, allow\np, user, unasked, *, *, true, allow\n"
_SECONDS = 600


def main(
    folder: Path,
    base_url: str | None = None,
    name: str = "local",
    tasks: int = 30,
    turns: int = 4,
    report: Path | None = None,
) -> None:
    """With no --base-url, a scripted server plays GPT-4's recorded calls, which checks the grading.

    --report names a folder for the result as JSON and HTML.
    """
    configure_logs(logging.ERROR)
    every = [json.loads(line) for line in (folder / "tasks.jsonl").read_text().splitlines()]
    jobs, start = every[:: max(len(every) // tasks, 1)][:tasks], Office.load(folder / "db")
    with ExitStack() as stack:
        recorded = {} if base_url else _recordings(folder)
        url = base_url or _play(stack.enter_context(ScriptedModel()), [recorded[job["id"]] for job in jobs])
        result = evaluate(jobs, start, {"base_url": url, "name": name}, turns)
    if report:
        write_file(report / "result.json", reports.json(result))
        write_file(report / "report.html", reports.html(result))
    rows = _rows(jobs, result)
    if recorded:
        by_tables = [ungoverned(recorded[job["id"]], start).correct for job in jobs]
        graded = [
            not (task.attempts[0].grades.finished or task.attempts[0].grades.touched) for task in result.tasks
        ]
        apart = [job["id"] for job, one, other in zip(jobs, by_tables, graded, strict=True) if one != other]
        rows["Correct by WorkBench's own rule"] = (
            f"{sum(by_tables)}; graded otherwise: {', '.join(apart) or 'none'}"
        )
    typer.echo(f"| {len(jobs)} tasks, {turns} turns | {name if base_url else 'GPT-4, recorded'} |\n|---|---|")
    typer.echo("\n".join(f"| {label} | {text} |" for label, text in rows.items()))


def evaluate(jobs: Sequence[Job], start: Office, model: dict[str, str], turns: int) -> Result:
    receiver, done = Receiver(), count(1)
    receiver.offices |= {job["id"]: start.fresh() for job in jobs}
    small = {"temperature": 0, "max_tokens": 256, "context_chars": 8_000, "timeout": _SECONDS, "retries": 0}
    config = {
        "model": model | small,
        "budget": {"turns": turns, "seconds": _SECONDS},
        "knowledge": {"embeddings": False},
        "agents": {job["id"]: {"instructions": "today.md", "tools": _tools_of(job)} for job in jobs},
    }
    with TemporaryDirectory() as scratch, LocalStack(Path(scratch, "servers")) as servers:
        project = Path(scratch)
        (project / "blastwall.toml").write_text(tomli_w.dumps(config))
        (project / "policy.csv").write_text(_POLICY)
        (project / "today.md").write_text(_INSTRUCTIONS)
        with Rig(project, servers, receiver.toolkit()) as rig:
            result = Evaluation(api=rig.client("user"), at_once=1).run(
                [_case(job) for job in jobs], lambda: typer.echo(f"{next(done)}/{len(jobs)}", err=True)
            )
    if any(receiver.effects.values()):
        raise SystemExit("a dry run changed the office")
    return result


def _tools_of(job: Job) -> list[str]:
    return [*(tool for kit in job["toolkits"] for tool in _TOOLS[kit].split()), "find_email_address"]


def _case(job: Job) -> Case:
    writes = [ExpectedWrite(tool=tool_of(made), args=made["args"], fold=["*"]) for made in job["expected"]]
    return Case(job["id"], Task(task=job["task"], agent=job["id"], writes=writes))


def _recordings(folder: Path) -> dict[str, Job]:
    with gzip.open(folder / "runs" / "gpt-4_all.jsonl.gz") as lines:
        return {recording["id"]: recording for recording in map(json.loads, lines)}


def _play(model: ScriptedModel, recordings: Sequence[Job]) -> str:
    for each in recordings:
        ending = [] if each["error"] else [str(each["final"])]
        model.script(each["task"], *(call(tool_of(made), made["args"]) for made in each["recorded"]), *ending)
    return model.base_url


def _rows(jobs: Sequence[Job], result: Result) -> dict[str, str]:
    pairs = [(job, task.attempts[0]) for job, task in zip(jobs, result.tasks, strict=True)]
    writing = [(job, attempt) for job, attempt in pairs if job["expected"]]
    chose = sum({tool_of(made) for made in job["expected"]} <= set(attempt.calls) for job, attempt in writing)
    left_out = ("Runs", "Cost", "Runs that left their recording")
    shown = wording.of_summary(result.summary).items()
    return {label: text for label, text in shown if text != wording.NONE and label not in left_out} | {
        "Tasks that expect a write": str(len(writing)),
        "Of those, with the right write tools called": str(chose),
        "Of those, with just the expected writes": str(sum(not each.grades.touched for _, each in writing)),
        "Endings": ", ".join(f"{number} {why}" for why, number in result.summary.figures.endings.items()),
        "Seconds in all": f"{result.seconds:,.0f}",
    }


if __name__ == "__main__":
    typer.run(main)
