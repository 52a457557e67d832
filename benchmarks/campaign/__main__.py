"""uv run python -m benchmarks.campaign run | report | safeguards | peers"""

import logging
import shutil
import signal
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import typer

from benchmarks.campaign import results
from benchmarks.campaign.campaign import Plan, run_campaign
from benchmarks.campaign.processes import Servers
from benchmarks.campaign.safeguards import SAFEGUARDS
from blastwall.infra.logs import configure_logs
from blastwall.local_stack import Endpoints

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def run(
    seed: int = 1,
    seeds: int = 1,
    writes: int = 10_000,
    faults: int = 300,
    at_once: int = 24,
    keep: Path | None = None,
) -> None:
    """One campaign for each of --seeds seeds, from --seed on. SIGTERM ends it early, with a verdict.

    --keep names a folder for the results, and for the logs and ledger of a seed that fails. The seeds that
    it has already are not run again.
    """
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    with nullcontext(keep) if keep else TemporaryDirectory() as name, _refusing():
        (folder := Path(name).absolute()).mkdir(parents=True, exist_ok=True)
        for each in range(seed, seed + seeds):
            plan = Plan(seed=each, writes=max(writes, 1), faults=faults, at_once=at_once, stop=stop)
            commit = results.commit_under_test()
            if not (stop.is_set() or results.is_done(results.load(folder), commit, plan)):
                _run_seed(folder, commit, plan)
        report(folder)


@app.command()
def report(folder: Path) -> None:
    """Add up the results that `run --keep` has left in the folder."""
    saved = results.load(folder)
    with _refusing():
        typer.echo("\n".join(results.report(saved)))
    raise typer.Exit(any(summary.has_failed for summary in saved))


@app.command()
def safeguards(seed: int = 1, writes: int = 120, only: list[str] | None = None) -> None:
    """A short campaign without each safeguard in turn. It fails unless each breaks its promise."""
    if unknown := set(only or ()) - SAFEGUARDS.keys():
        raise typer.BadParameter(f"{min(unknown)} is none of {', '.join(SAFEGUARDS)}", param_hint="--only")
    missed = False
    with _stack(None) as (folder, servers, endpoints):
        for name in only or SAFEGUARDS:
            safeguard = SAFEGUARDS[name]
            kinds = safeguard.faults
            plan = Plan(
                seed=seed,
                writes=writes,
                faults=3 * len(kinds),
                kinds=kinds,
                twists=safeguard.twists,
                at_once=4,
                without=(name,),
            )
            case = run_campaign(plan, folder / name, servers, endpoints, lambda _: None).case
            found = {promise: each for promise, each in case.violations().items() if each}
            missed |= safeguard.promise not in found
            counts = results.listed(Counter({promise: len(each) for promise, each in found.items()}))
            typer.echo(f"Without {name}, in {len(case.writes)} writes: {counts}")
            typer.echo(f"  {found.get(safeguard.promise, ['NOT FOUND'])[0]}")
    raise typer.Exit(missed)


@app.command()
def peers() -> None:
    """Each crash point against Blastwall, a plain LangGraph agent and a plain Temporal one."""
    from benchmarks.campaign.peers.comparison import AGENTS, compare  # LangGraph is slow to import.

    with _stack(None) as (folder, _, endpoints):
        trials = compare(folder, endpoints, typer.echo)
    for agent in AGENTS:
        own = [trial for trial in trials if trial.agent == agent]
        typer.echo(
            f"{agent}: of {len(own)} writes, {sum(trial.effects > 1 for trial in own)} were duplicated,"
            f" {sum(trial.unknown for trial in own)} were left to a person,"
            f" and {sum(not (trial.effects or trial.unknown) for trial in own)} were lost"
        )


def _run_seed(folder: Path, commit: str, plan: Plan) -> None:
    """On servers of its own, so that a seed costs the same wherever it comes in the row."""
    scratch = Path(mkdtemp(prefix=f"seed-{plan.seed}-", dir=folder))
    with _stack(scratch) as (_, servers, endpoints):
        result = run_campaign(
            plan,
            scratch / "campaign",
            servers,
            endpoints,
            lambda line: typer.echo(f"Seed {plan.seed}, {line}"),
        )
        results.save(folder, summary := results.summarise(commit, plan, result))
    typer.echo(f"Seed {plan.seed} has {'FAILED' if summary.has_failed else 'passed'}.")
    if not summary.has_failed:
        shutil.rmtree(scratch)


@contextmanager
def _stack(folder: Path | None) -> Iterator[tuple[Path, Servers, Endpoints]]:
    configure_logs(logging.ERROR)
    with (
        nullcontext(folder) if folder else TemporaryDirectory() as scratch,
        (servers := Servers(Path(scratch, "servers"))) as endpoints,
    ):
        yield Path(scratch), servers, endpoints


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except results.CannotAdd as error:
        raise typer.BadParameter(str(error)) from None


app()
