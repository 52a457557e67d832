"""uv run python -m benchmarks.taubench FOLDER, where FOLDER holds the airline's rules, records and runs."""

import asyncio
import gzip
import json
import logging
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from pydantic import ValidationError
from rich.console import Console
from rich.progress import track

from benchmarks.taubench import scoring
from benchmarks.taubench.airline import RULES_FILE, Airline, Record
from benchmarks.taubench.desk import open_desk
from benchmarks.taubench.live import Conversation, Service
from benchmarks.taubench.replay import Judged, accepted_writes, send
from benchmarks.taubench.rules import NO_RULES, POLICY
from blastwall import BlastwallError
from blastwall.domain.validation import describe_errors
from blastwall.infra.logs import configure_logs
from blastwall.infra.model.client import ModelClient
from blastwall.infra.model.settings import ModelSettings, inherit_model
from blastwall.infra.settings import load_settings
from blastwall.testing import Endpoints, LocalStack
from blastwall_client.errors import ConfigError


def main(
    folder: Path,
    verdicts: Annotated[Path | None, typer.Option(help="Gets a JSON line for each recorded write.")] = None,
    task: Annotated[list[int] | None, typer.Option(help="Only this task. May be repeated.")] = None,
    at_once: Annotated[int, typer.Option(min=1)] = 4,
    live: Annotated[
        bool, typer.Option("--live", help="A model serves the tasks, without and with the policy.")
    ] = False,
    project: Annotated[
        Path | None, typer.Option(help="A folder whose blastwall.toml names the model.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="The model's name.")] = None,
    base_url: str | None = None,
    api_key_env: str | None = None,
    turns: Annotated[int, typer.Option(min=1, help="The most replies of the agent in a conversation.")] = 40,
    recorded_customer: Annotated[
        bool, typer.Option(help="Repeat the recorded words, whatever is asked.")
    ] = False,
    transcripts: Annotated[Path | None, typer.Option(help="Gets a JSON line for each conversation.")] = None,
) -> None:
    """Send the recorded writes through Blastwall. Exits with 1 if one got no verdict, or a model failed."""
    configure_logs(logging.ERROR)
    try:
        if verdicts if live else transcripts:
            raise ConfigError("--transcripts goes with --live, and --verdicts without it")
        given = {"name": model, "base_url": base_url, "api_key_env": api_key_env}
        settings = _model(project, {key: value for key, value in given.items() if value}) if live else None
        start, recordings = Airline.load(folder), _recordings(folder, task)
        _write_lines(verdicts or transcripts, [])  # A bad path should fail before the work, not after it.
        with TemporaryDirectory() as scratch, LocalStack(Path(scratch, "servers")) as servers:
            if settings:
                rules = (folder / RULES_FILE).read_text(encoding="utf-8")
                serving = serve(
                    servers, recordings, start, settings, rules, turns, recorded_customer, at_once
                )
                problems = _report_live(asyncio.run(serving), transcripts)
            else:
                problems = _report_replay(replay(servers, recordings, start, at_once), recordings, verdicts)
    except (BlastwallError, OSError) as error:
        problems = [str(error)]
    for problem in problems:
        typer.echo(f"Error: {problem}", err=True)
    if problems:
        raise typer.Exit(1)


def replay(servers: Endpoints, recordings: Sequence[Record], start: Airline, at_once: int) -> list[Judged]:
    writes = list(accepted_writes(recordings, start))
    customers = (write.customer for write in writes)
    with (
        open_desk(servers, POLICY, start.now, customers, staff_agree=True) as desk,
        ThreadPoolExecutor(at_once) as pool,
    ):
        sent = pool.map(partial(send, desk), writes)
        return list(track(sent, "Replaying", len(writes), console=Console(stderr=True)))


async def serve(
    servers: Endpoints,
    recordings: Sequence[Record],
    start: Airline,
    settings: ModelSettings,
    rules: str,
    turns: int,
    recorded_customer: bool,
    at_once: int,
) -> dict[str, list[Conversation]]:
    """Each task once on either side, with the customer of its first recording."""
    first: dict[int, Record] = {}
    for recording in recordings:
        first.setdefault(recording["task"], recording)
    customers, room = [each["customer"] for each in first.values()], asyncio.Semaphore(at_once)
    sides: dict[str, list[Conversation]] = {}

    async def in_turn(service: Service, recording: Record) -> Conversation:
        async with room:
            return await service.serve(recording, start)

    async with aclosing(ModelClient(settings)) as client:
        for side, policy in (("Without the policy", NO_RULES), ("With the policy", POLICY)):
            with open_desk(servers, policy, start.now, customers, staff_agree=False) as desk:
                service = Service(desk, client, rules, turns, recorded_customer)
                sides[side] = await asyncio.gather(*(in_turn(service, each) for each in first.values()))
    return sides


def _report_replay(judged: Sequence[Judged], recordings: Sequence[Record], path: Path | None) -> list[str]:
    lines, problems = [], []
    for each in judged:
        write = each.write
        lines.append({"task": write.task, "trial": write.trial, "step": write.step, "denied": each.denied})
        place = f"task {write.task}, trial {write.trial}, step {write.step}"
        if each.refusal:
            typer.echo(
                f"Note: {place} passed the policy, and the airline refused it: {each.refusal}", err=True
            )
        if each.error:
            problems.append(f"{place} got no verdict, and counts as not denied: {each.error}")
    _write_lines(path, lines)
    Console(markup=False).print(*scoring.of_replay(judged, recordings))
    return problems


def _report_live(sides: dict[str, list[Conversation]], path: Path | None) -> list[str]:
    talks = [(side, talk) for side, talks in sides.items() for talk in talks]
    _write_lines(path, ({"side": side} | asdict(talk) for side, talk in talks))
    Console().print(scoring.of_live(sides))
    return [f"task {talk.task}, {side.lower()}: {talk.error}" for side, talk in talks if talk.error]


def _recordings(folder: Path, tasks: Sequence[int] | None) -> list[Record]:
    with gzip.open(folder / "runs.jsonl.gz") as lines:
        recordings = [json.loads(line) for line in lines if line.strip()]
    if unknown := set(tasks or ()) - {each["task"] for each in recordings}:
        raise ConfigError(f"no recorded run has the task {min(unknown)}")
    return [each for each in recordings if not tasks or each["task"] in tasks]


def _model(project: Path | None, given: Record) -> ModelSettings:
    """The options, over the project's `[model]`. With no name among them, this folder is the project."""
    configured = load_settings(project or Path()).model if project or "name" not in given else None
    table = inherit_model(configured.model_dump(exclude_unset=True) if configured else {}, given)
    if "name" not in table:
        raise ConfigError("--live needs a model: give --model NAME, or a --project whose config has [model]")
    try:
        return ModelSettings(**table)
    except ValidationError as error:
        raise ConfigError(describe_errors(error.errors())) from None


def _write_lines(path: Path | None, lines: Iterable[Record]) -> None:
    if path:
        path.write_text("".join(f"{json.dumps(line)}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
