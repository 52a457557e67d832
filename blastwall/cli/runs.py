"""Commands about runs."""

from typing import TYPE_CHECKING, Annotated

import typer

from blastwall.cli import options
from blastwall.cli.options import (
    Agent,
    AsJson,
    Note,
    Since,
    Target,
    Until,
    User,
    Yes,
    client,
    output,
)
from blastwall.domain.ids import is_action_id, new_id
from blastwall_client.errors import NotFound
from blastwall_client.states import NOT_UNDONE, PlannerKind, RunKind, RunStatus

if TYPE_CHECKING:
    from blastwall.client import Client
    from blastwall_client.views import Run

_RunId = Annotated[str, typer.Argument(metavar="RUN", help="The id of the run.")]
_Wait = Annotated[bool, typer.Option(help="Wait until the run ends or needs a person.")]


def run(
    task: Annotated[str, typer.Argument(help="What the agent is to do, in words.")],
    agent: Agent = None,
    planner: Annotated[
        PlannerKind | None, typer.Option(help="What plans the run: the model if there is one, else rules.")
    ] = None,
    thread: Annotated[str | None, typer.Option(help="A name for runs that belong together.")] = None,
    own_id: Annotated[
        str | None, typer.Option("--id", help="Your own id for the run. A repeat gives the same run.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Read, but only simulate the writes.")] = False,
    wait: _Wait = True,
    as_json: AsJson = False,
) -> None:
    """Give the agent a task. Exits with 3 if the run stops short, or a write fails.

    It prints the run's steps, until the run ends or needs a person.
    """
    api = client()
    if thread is None and wait and not as_json and options.is_attended():
        thread = new_id("thread")  # So that the agent may ask.
    started = api.start(task, id=own_id, agent=agent, planner=planner, thread=thread, dry_run=dry_run)
    _see_through(api, started, wait=wait, as_json=as_json)


def continue_(run_id: _RunId, note: Note = None, wait: _Wait = True, as_json: AsJson = False) -> None:
    """Take a handed-off run up in a linked one, which repeats none of its writes."""
    api = client()
    _see_through(api, api.continue_run(run_id, note), wait=wait, as_json=as_json)


def answer(
    run_id: _RunId,
    text: Annotated[str, typer.Argument(help="Your answer.")],
    wait: _Wait = True,
    as_json: AsJson = False,
) -> None:
    """Answer the agent's question."""
    api = client()
    _see_through(api, api.answer(run_id, text), wait=wait, as_json=as_json)


def _see_through(api: "Client", run: "Run", *, wait: bool, as_json: bool) -> None:
    from blastwall.cli.rendering.runs import print_question, print_run
    from blastwall.cli.rendering.trace import print_progress

    seen = 0
    while wait and run.planner is not PlannerKind.EXTERNAL:
        for event in () if as_json else api.follow(run.id, after=seen):
            print_progress(event)
            seen = event.seq
        run = api.wait(run.id)
        if not (run.question and options.is_attended()) or as_json:
            break
        print_question(run.question)
        said, choices = typer.prompt("Your answer"), dict(enumerate(run.question.options, start=1))
        api.answer(run.id, choices.get(int(said), said) if said.isdecimal() else said, step=run.question.step)
    output(run, as_json, print_run)
    if run.failed_writes or not (run.status.is_open or run.status is RunStatus.COMPLETED):
        raise typer.Exit(3)


def runs(
    user: User = None,
    tool: Annotated[str | None, typer.Option(help="A tool that it has read or written with.")] = None,
    target: Target = None,
    status: Annotated[RunStatus | None, typer.Option(help="Only runs with this status.")] = None,
    kind: Annotated[RunKind | None, typer.Option(help="Only runs of this kind.")] = None,
    own_id: Annotated[str | None, typer.Option("--id", help="The id that its requester gave it.")] = None,
    previews: Annotated[bool, typer.Option("--previews", help="Also the previews of undos.")] = False,
    agent: Annotated[str | None, typer.Option(help="Only this agent's runs.")] = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, typer.Option(min=1, help="The most runs to list.")] = 200,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first. With --tool or --target, also the writes that match."""
    from blastwall.cli.rendering.runs import print_runs

    span = options.parse_span(since, until)
    chosen = {"id": own_id, "user": user, "tool": tool, "target": target, "status": status, "kind": kind}
    found = client().runs(limit=limit, agent=agent, previews=previews, **chosen, **span)
    output(found, as_json, lambda found: print_runs(found, tool, target, cut=len(found) == limit))


def show(
    run_id: Annotated[str, typer.Argument(metavar="RUN|ACTION", help="The id of a run, or of one write.")],
    full: Annotated[bool, typer.Option("--full", help="Do not shorten what reads returned.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a run's whole trace, or one write with its account.

    The trace has each plan, read, write, check, decision, receipt and undo.
    """
    from blastwall.cli.rendering.actions import print_card
    from blastwall.cli.rendering.attention import print_outline
    from blastwall.cli.rendering.trace import print_trace

    api = client()
    try:
        if is_action_id(run_id):
            output(api.action(run_id), as_json, print_card)
            return
        seen = api.get(run_id, accounts=True)
    except NotFound:  # A tool's owner is told of writes that they may not see.
        if outline := next((each for each in api.attention().others if each.id == run_id), None):
            output(outline, as_json, print_outline)
            return
        raise
    events = api.trace(seen.id)
    output({**dict(seen), "trace": events}, as_json, lambda _: print_trace(seen, events, full=full))


def history(
    record: Annotated[str, typer.Argument(help='A record, such as "customer/42".')],
    system: Annotated[
        str | None, typer.Option(help="Its system, if several have a record of this name.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List a record's changes and undos, with who and why."""
    from blastwall.cli.rendering.actions import print_history

    output(client().history(record, system=system), as_json, print_history)


def cancel(
    run_id: _RunId, note: Note = None, wait: _Wait = True, yes: Yes = False, as_json: AsJson = False
) -> None:
    """Stop a run, and roll back what it did. Exits with 3 if an undo meets a conflict or fails."""
    from blastwall.cli.rendering.runs import print_run

    api = client()
    options.confirm(
        "Stop the run, and roll back what it did?", yes=yes, preview=lambda: print_run(api.get(run_id))
    )
    cancelled = api.cancel(run_id, note)
    cancelled = api.wait(cancelled.id) if wait else cancelled
    output(cancelled, as_json, print_run)
    if any(item.outcome in NOT_UNDONE for item in cancelled.undo):
        raise typer.Exit(3)
