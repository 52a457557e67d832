"""uv run python -m benchmarks.campaign run | safeguards | peers"""

import logging
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer

from benchmarks.campaign.campaign import Plan, Result, run_campaign
from benchmarks.campaign.people import RESOLVED_WRITES
from benchmarks.campaign.processes import Servers
from benchmarks.campaign.safeguards import SAFEGUARDS
from benchmarks.campaign.wire import RECEIVERS
from blastwall.infra.logs import configure_logs
from blastwall.local_stack import Endpoints
from blastwall_client.states import TOUCHED, ActionState

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def run(
    seed: int = 1, writes: int = 10_000, faults: int = 300, at_once: int = 24, keep: Path | None = None
) -> None:
    """The campaign. SIGTERM ends it early, with a verdict. --keep names a new folder for logs and ledger."""
    plan = Plan(seed=seed, writes=max(writes, 1), faults=faults, at_once=at_once)
    signal.signal(signal.SIGTERM, lambda *_: plan.stop.set())
    with _stack(keep) as (folder, servers, endpoints):
        result = run_campaign(plan, folder / "campaign", servers, endpoints, typer.echo)
    _report(result)
    raise typer.Exit(any(result.case.violations().values()) or bool(result.errors))


@app.command()
def safeguards(seed: int = 1, writes: int = 120) -> None:
    """A short campaign without each safeguard in turn. It fails unless each breaks its promise."""
    missed = False
    with _stack(None) as (folder, servers, endpoints):
        for name, safeguard in SAFEGUARDS.items():
            kinds = safeguard.faults
            plan = Plan(
                seed=seed, writes=writes, faults=3 * len(kinds), kinds=kinds, at_once=4, without=(name,)
            )
            case = run_campaign(plan, folder / name, servers, endpoints, lambda _: None).case
            found = {promise: each for promise, each in case.violations().items() if each}
            missed |= safeguard.promise not in found
            counts = _listed(Counter({promise: len(each) for promise, each in found.items()}))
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


@contextmanager
def _stack(keep: Path | None) -> Iterator[tuple[Path, Servers, Endpoints]]:
    configure_logs(logging.ERROR)
    if keep and keep.exists():
        raise typer.BadParameter(f"{keep} exists already", param_hint="--keep")
    with nullcontext(keep) if keep else TemporaryDirectory() as scratch:
        (folder := Path(scratch).absolute()).mkdir(parents=True, exist_ok=True)
        with (servers := Servers(folder / "servers")) as endpoints:
            yield folder, servers, endpoints


def _report(result: Result) -> None:
    case, states = result.case, Counter(result.case.claims.states.values())
    sent, unknown = sum(states[state] for state in TOUCHED), states[ActionState.UNKNOWN]
    landed = Counter(w.receiver for w in case.writes if case.claims.states.get(w.key) is ActionState.UNKNOWN)
    lines = {
        "Seconds": f"{result.seconds:.0f}",
        "Writes landed": _listed(Counter({r: sum(w.receiver == r for w in case.writes) for r in RECEIVERS})),
        "By tool": _listed(Counter(write.tool for write in case.writes)),
        "Undos landed": len(case.undos),
        "Latest landing": f"{max((e.at - e.began for e in case.effects), default=0):.1f} s after its call",
        "Faults": _listed(result.faults),
        "Lost acknowledgements of a commit": result.lost_commits,
        "People": _listed(case.diary.tally),
        "Runs": _listed(Counter(case.claims.runs.values())),
        "Actions": _listed(states),
        "Still unknown": f"{unknown} of {sent} ({unknown / max(sent, 1):.2%}); landed: {_listed(landed)}",
        "Unknown until a person resolved them": case.diary.tally[RESOLVED_WRITES],
        "Events verified": case.claims.events,
    }
    for label, value in lines.items():
        typer.echo(f"{label}: {value}")
    for promise, found in (case.violations() | {"errors logged": result.errors}).items():
        typer.echo("\n  ".join([f"{promise}: {len(found)}", *found[:20]]))


def _listed(counts: Counter[Any]) -> str:
    return f"{counts.total()} ({', '.join(f'{name} {count}' for name, count in sorted(counts.items()))})"


app()
