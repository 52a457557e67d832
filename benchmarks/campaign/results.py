"""What is kept of one campaign, and how those of several seeds add up to one report."""

import hashlib
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel

from benchmarks.campaign.campaign import Plan, Result
from blastwall_client.states import TOUCHED, ActionState

_CODE = ("blastwall", "client", "benchmarks/campaign", "pyproject.toml")
_MOST_SHOWN = 20


class CannotAdd(Exception):
    """The results would not add up to one honest report."""


class Summary(BaseModel):
    commit: str
    seed: int
    asked: dict[str, int]
    is_whole: bool
    """False if it was ended early."""
    seconds: float
    latest_landing: float
    counts: dict[str, dict[str, int]]
    violations: dict[str, list[str]]

    @property
    def has_failed(self) -> bool:
        return any(self.violations.values())


def commit_under_test() -> str:
    """The last one that changed the product or the harness, with a hash of any changes since."""

    def git(*command: str) -> str:
        root = Path(__file__).parents[2]
        return subprocess.check_output(["git", *command, "--", *_CODE], cwd=root, text=True)  # noqa: S607

    commit = git("log", "-1", "--format=%h", "--abbrev=10").strip()
    changes = git("diff", "HEAD") + git("status", "--porcelain")
    return f"{commit}+{hashlib.sha256(changes.encode()).hexdigest()[:6]}" if changes else commit


def asked_of(plan: Plan) -> dict[str, int]:
    return {"writes": plan.writes, "faults": plan.faults, "at-once": plan.at_once}


def summarise(commit: str, plan: Plan, result: Result) -> Summary:
    case, states = result.case, result.case.claims.states
    unknown = {key for key, state in states.items() if state is ActionState.UNKNOWN}
    counts: dict[str, dict[str, int]] = {
        "Writes landed": Counter(write.receiver for write in case.writes),
        "By tool": Counter(write.tool for write in case.writes),
        "Undos landed": Counter(undo.tool for undo in case.undos),
        "Faults": result.faults,
        "Lost acknowledgements of a commit": {"": result.lost_commits},
        "People": case.diary.tally,
        "Outcomes that the outside agent heard": Counter(each.state or "refused" for each in case.heard),
        "Runs": Counter(map(str, case.claims.runs.values())),
        "Actions": Counter(map(str, states.values())),
        "Sent": {"": sum(state in TOUCHED for state in states.values())},
        "Still unknown": {"": len(unknown)},
        "Still unknown, and landed": Counter(write.receiver for write in case.writes if write.key in unknown),
        "Events verified": {"": case.claims.events},
    }
    return Summary(
        commit=commit,
        seed=plan.seed,
        asked=asked_of(plan),
        is_whole=not plan.stop.is_set(),
        seconds=result.seconds,
        latest_landing=max((effect.at - effect.began for effect in case.effects), default=0),
        counts=counts,
        violations=case.violations() | {"errors logged": result.errors},
    )


def save(folder: Path, summary: Summary) -> None:
    (draft := folder / f"seed-{summary.seed}.new").write_text(summary.model_dump_json(indent=1) + "\n")
    draft.replace(draft.with_suffix(".json"))


def load(folder: Path) -> list[Summary]:
    found = [Summary.model_validate_json(path.read_text()) for path in folder.glob("seed-*.json")]
    return sorted(found, key=lambda summary: summary.seed)


def is_done(saved: Sequence[Summary], commit: str, plan: Plan) -> bool:
    """A seed that was ended early is run again, unless that would replace a violation."""
    _check_one_commit({commit, *(summary.commit for summary in saved)})
    own = next((summary for summary in saved if summary.seed == plan.seed), None)
    if own is None or not (own.is_whole or own.has_failed):
        return False
    if own.asked != asked_of(plan):
        raise CannotAdd(f"seed {plan.seed} was run with {_options(own)}; take another seed or folder")
    return True


def report(summaries: Sequence[Summary]) -> Iterator[str]:
    if not summaries:
        raise CannotAdd("there are no results")
    _check_one_commit({summary.commit for summary in summaries})
    yield f"Commit: {summaries[0].commit}"
    for each in summaries:
        early = "" if each.is_whole else ", ended early"
        yield f"Seed {each.seed}: {_options(each)}, in {each.seconds:.0f} s{early}"
    yield f"Seconds: {sum(each.seconds for each in summaries):.0f}"
    yield f"Latest landing: {max(each.latest_landing for each in summaries):.1f} s after its call"
    for label in summaries[0].counts:
        yield f"{label}: {listed(sum((Counter(each.counts[label]) for each in summaries), Counter[str]()))}"
    for promise in summaries[0].violations:
        found = [f"seed {each.seed}: {line}" for each in summaries for line in each.violations[promise]]
        yield "\n  ".join([f"{promise}: {len(found)}", *found[:_MOST_SHOWN]])


def listed(counts: Counter[str]) -> str:
    parts = ", ".join(f"{name} {count}" for name, count in sorted(counts.items()) if name)
    return f"{counts.total()} ({parts})" if parts else str(counts.total())


def _options(summary: Summary) -> str:
    return " ".join(f"--{name} {value}" for name, value in summary.asked.items())


def _check_one_commit(commits: set[str]) -> None:
    if len(commits) > 1:
        raise CannotAdd(f"results of different code do not add up: {' and '.join(sorted(commits))}")
