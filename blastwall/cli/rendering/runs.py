"""Runs: one with its writes, or a list."""

from collections.abc import Sequence

from blastwall.cli.rendering.actions import print_card, print_state
from blastwall.cli.rendering.documents import print_citations
from blastwall.cli.rendering.lines import Part, dim, say, state, when
from blastwall.cli.rendering.undos import print_undo_list, print_ways_on
from blastwall.domain.targets import canonical_name
from blastwall.domain.values import shorten
from blastwall.policies.patterns import matches
from blastwall_client.states import ActionState, RunKind, RunStatus, StopReason
from blastwall_client.views import Question, Run, title_of


def print_heading(run: Run) -> None:
    why = f" ({run.stop_reason})" if run.stop_reason not in (None, StopReason.ANSWERED) else ""
    say((run.id, "bold"), "  ", _status(run), why, dim("  dry run") if run.dry_run else "")


def print_run(run: Run) -> None:
    print_heading(run)
    for action in run.actions if run.kind is RunKind.AGENT and not run.undo else ():
        (print_card if action.state is ActionState.AWAITING else print_state)(action, 2)
    print_undo_list(run)
    if run.answer:
        say(run.answer)
        print_not_done(run)
    print_ways_on(run)
    if run.withheld:
        say(dim("It holds writes or reads that you may not see. They are left out."))
    print_citations(run.citations)
    if run.question:
        print_question(run.question)
        say(f"To answer: blastwall answer {run.id} TEXT")
    elif run.status is RunStatus.WAITING:
        say(f"It waits for a person: blastwall approve {run.id}")


def print_not_done(run: Run) -> None:
    if run.not_done:
        say((run.not_done, "bold red"))
    if run.is_resolved_since:
        say(("That was when it stopped. No outcome is unknown any more.", "bold"))


def print_question(question: Question) -> None:
    say(("The agent asks: ", "bold"), question.text)
    for number, option in enumerate(question.options, start=1):
        say(f"{number}. {option}", indent=2)


def print_runs(runs: Sequence[Run], tool: str | None, target: str | None, *, cut: bool) -> None:
    for run in runs:
        task = shorten(" ".join(run.title.split()), 70)
        dry = dim(", dry run" if run.dry_run and run.kind is RunKind.AGENT else "")
        say(dim(f"{when(run.created_at)}  "), f"{run.id}  ", _status(run), dry, f"  {run.user}: {task}")
        for action in run.actions if tool or target else ():
            is_on = matches(canonical_name(target or "*"), canonical_name(action.target or ""))
            if is_on and (tool or action.tool).lower() == action.tool.lower():
                say(state(action.state), f"  {title_of(action)}  ", dim(action.id), indent=4)
    if cut or not runs:
        say("There may be more; raise --limit." if cut else "No run that you may see matches.")


def _status(run: Run) -> Part:
    if not run.failed_writes:
        return state(run.status)
    writes = "1 write" if run.failed_writes == 1 else f"{run.failed_writes} writes"
    fate = "not undone" if run.kind is RunKind.UNDO else "failed"
    return f"{state(run.status)[0]}, {writes} {fate}", "bold red"
