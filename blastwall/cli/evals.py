"""Commands that replay runs, evaluate the agent, and count how it has done."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from blastwall.cli import options
from blastwall.cli.options import AsJson, Since, Until, User, client, output
from blastwall.domain import limits
from blastwall_client.errors import InvalidInput
from blastwall_client.states import PlannerKind

if TYPE_CHECKING:
    from blastwall.evals.replay.records import Variation

app = typer.Typer(help="Keep runs as tasks, and grade the agent on them.", no_args_is_help=True)

_FOLDER = Path("evals")
_RunId = Annotated[str, typer.Argument(metavar="RUN", help="The id of a run that has ended.")]
_Agent = Annotated[str | None, typer.Option(help="Another agent, with its tools, instructions and budget.")]
_Planner = Annotated[
    PlannerKind | None, typer.Option(help="Another planner. `external` makes the recorded calls again.")
]
_Model = Annotated[str | None, typer.Option(help="Another model that the config names.")]
_Instructions = Annotated[
    Path | None,
    typer.Option("--instructions", "--prompt", help="A file of instructions, in place of the agent's own."),
]
_Policy = Annotated[Path | None, typer.Option(help="A policy file, in place of the present one.")]


def replay(
    run_id: _RunId,
    agent: _Agent = None,
    planner: _Planner = None,
    model: _Model = None,
    instructions: _Instructions = None,
    policy: _Policy = None,
    as_json: AsJson = False,
) -> None:
    """Run a past task again, its reads frozen and its writes simulated, and show where the two part."""
    from blastwall.cli.rendering.evals import print_replay

    varied = _variation(agent=agent, planner=planner, model=model, instructions=instructions, policy=policy)
    output(client().replay(run_id, **dict(varied)), as_json, print_replay)


def stats(
    user: User = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's runs.")] = None,
    since: Since = "30d",
    until: Until = None,
    as_json: AsJson = False,
) -> None:
    """Count how live runs went: endings, missteps, writes, routes, hops, tokens and cost."""
    from blastwall.cli.rendering.evals import print_stats

    span = options.parse_span(since, until)
    output(client().stats(user=user, agent=agent, **span), as_json, print_stats)


@app.command()
def add(
    run_id: _RunId,
    name: Annotated[
        str | None, typer.Option(help="The name of the task and its files. The run's id, if not given.")
    ] = None,
    folder: Annotated[Path, typer.Option(help="Where the tasks are kept.")] = _FOLDER,
    force: Annotated[bool, typer.Option("--force", help="Replace a task of that name.")] = False,
    as_json: AsJson = False,
) -> None:
    """Turn a run into a task file that you can edit, with its reads frozen beside it."""
    from blastwall.cli.rendering.evals import print_added
    from blastwall.evals import tasks

    if name is not None and not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InvalidInput("--name: must be up to 100 letters, digits, dots and dashes")
    recording = client().recording(run_id)
    path = folder / f"{name or recording.run}.toml"
    if path.exists() and not force:
        raise InvalidInput(f"{path} exists already; --force replaces it")
    task, remarks = tasks.task_from(recording)
    heading = "\n".join([f"What {recording.run} did. Edit it to say what should happen.", *remarks])
    tasks.save(path, task, recording.surroundings, heading)
    output({"file": str(path), "remarks": remarks}, as_json, lambda _: print_added(path, remarks))


@app.command()
def run(
    paths: Annotated[list[Path] | None, typer.Argument(help="Task files or folders; else evals/.")] = None,
    live: Annotated[bool, typer.Option("--live", help="Make dry runs, whose reads are real.")] = False,
    agent: _Agent = None,
    planner: _Planner = None,
    model: _Model = None,
    instructions: _Instructions = None,
    policy: _Policy = None,
    repeats: Annotated[int, typer.Option(min=1, max=100, help="How often to run each task.")] = 1,
    at_once: Annotated[int, typer.Option(min=1, max=64, help="How many runs go on at one time.")] = 4,
    min_pass: Annotated[float, typer.Option(min=0, max=1, help="The share of tasks that must pass.")] = 1,
    compare: Annotated[Path | None, typer.Option(help="An earlier result, from --output.")] = None,
    saved: Annotated[Path | None, typer.Option("--output", help="Write the result here, as JSON.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML here.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a report with charts here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Grade tasks: did it finish, were the steps sound, what did it touch. Exits with 3 if too few pass."""
    from blastwall.cli.rendering.evals import print_result, progress
    from blastwall.client.evaluation import Evaluation
    from blastwall.evals import reports, tasks
    from blastwall.evals.results import Result

    if not paths and not _FOLDER.exists():
        raise InvalidInput(f"there is no folder {_FOLDER}; `blastwall eval add RUN` makes it")
    cases = tasks.load_cases(paths or [_FOLDER])
    earlier = tasks.read_json(Result, compare) if compare else None
    given = {
        "agent": agent,
        "planner": planner,
        "model": model,
        "instructions": instructions,
        "policy": policy,
    }
    evaluation = Evaluation(
        api=client(), variation=_variation(**given), live=live, repeats=repeats, at_once=at_once
    )
    with progress(len(cases) * repeats) as advance:
        result = evaluation.run(cases, advance)
    result.varied = {name: str(value) for name, value in given.items() if value is not None}
    result = result.compared_with(earlier) if earlier else result
    for path, render in ((saved, reports.json), (junit, reports.junit), (html, reports.html)):
        if path:
            tasks.write_file(path, render(result))
    output(result, as_json, print_result)  # Last, as a pipe that has closed ends the command.
    if result.summary.errors or result.summary.passed < min_pass:
        raise typer.Exit(3)


def _variation(**given: Any) -> "Variation":
    """The files are read here. The server is sent their text, and never a path."""
    from pydantic import ValidationError

    from blastwall.domain.validation import describe_errors
    from blastwall.evals.replay.records import Variation
    from blastwall.infra.text_files import read_text

    texts = {
        key: read_text(path, limits.REQUEST_BYTES) for key, path in given.items() if isinstance(path, Path)
    }
    try:
        return Variation(**given | texts)
    except ValidationError as error:
        raise InvalidInput(describe_errors(error.errors())) from None
