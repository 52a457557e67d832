"""Commands that take writes back, or let them stay."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from blastwall.cli import attention, options
from blastwall.cli.options import AsJson, Note, Since, Target, ToolName, Until, User, Yes, client, output
from blastwall.domain.ids import is_action_id
from blastwall_client.errors import Stale
from blastwall_client.states import UNDO_STUCK, RunKind, RunStatus, StopReason, UndoOutcome

if TYPE_CHECKING:
    from blastwall.client import Client
    from blastwall_client.views import Run

# Asking costs the server more the longer the list, so a long undo is asked less often.
_WRITES_A_SECOND = 200


def undo(
    which: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ACTION|RUN]...", help="Writes and runs. Or choose them by the options."),
    ] = None,
    tool: ToolName = None,
    user: User = None,
    agent: Annotated[str | None, typer.Option(help="The agent that made the writes.")] = None,
    status: Annotated[
        RunStatus | None, typer.Option(help="Only the writes of runs with this status.")
    ] = None,
    target: Target = None,
    system: Annotated[
        str | None, typer.Option(help="The system, if the target names records of several.")
    ] = None,
    since: Since = None,
    until: Until = None,
    leave_out: Annotated[
        list[str] | None, typer.Option(metavar="ACTION|RECORD", help="Do not undo this. Repeat it for more.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would happen.")] = False,
    preview: Annotated[
        str | None, typer.Option(metavar="RUN", help="Do just what this dry run showed, or nothing.")
    ] = None,
    merge: Annotated[
        bool, typer.Option("--merge", help="Restore the fields that nobody has changed, and keep the rest.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite what others have changed since.")] = False,
    note: Note = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Take back writes, runs or a selection, after a preview. Exits with 3 if any write is not undone."""
    from blastwall.cli.rendering.runs import print_run

    api = client()
    asked: dict[str, Any] = {
        **_named(which or []),
        "tool": tool,
        "user": user,
        "agent": agent,
        "status": status,
        "target": target,
        "system": system,
        **options.parse_span(since, until),
        "leave_out": leave_out,
        "preview": preview,
        "merge": merge,
        "force": force,
        "reason": note,
    }

    def show_preview() -> None:
        nonlocal asked
        shown = api.get(preview) if preview else _followed(api, api.undo(dry_run=True, wait=0, **asked))
        print_run(shown)
        if preview:
            return
        if not shown.undo:
            raise typer.Exit
        asked = {"preview": shown.id}

    options.confirm("Undo?", yes=yes or dry_run, preview=show_preview)
    run = _followed(api, api.undo(dry_run=dry_run, wait=0, **asked))
    output(run, as_json, print_run)
    if run.dry_run and any(item.outcome is UndoOutcome.WOULD_UNDO for item in run.undo) and not as_json:
        typer.echo(f"To do just this: blastwall undo --preview {run.id}")
    if run.stop_reason is StopReason.STALE_PREVIEW and (info := run.undo_info):
        how = " --force" if info.force else " --merge" if info.merge else ""
        typer.echo(f"For a new preview: blastwall undo {run.id}{how}", err=True)
    if run.failed_writes or run.status is not RunStatus.COMPLETED:
        raise typer.Exit(3)


def dismiss(
    which: Annotated[
        list[str],
        typer.Argument(metavar="ACTION|RUN...", help="Writes, undos, or runs that were handed off."),
    ],
    note: Note = None,
    as_json: AsJson = False,
) -> None:
    """Leave writes as they are that were not done or not undone, or say that hand-offs are dealt with.

    An undo's id stands for its conflicts and failures.
    """
    from blastwall.cli.rendering.actions import print_state
    from blastwall.cli.rendering.runs import print_heading

    api = client()
    if len(which) > 1:
        attention.report(api.settle(which, "dismissed", note), as_json)
    elif is_action_id(which[0]):
        output(api.dismiss(api.action(which[0]), note), as_json, print_state)
    elif (run := api.get(which[0])).kind is not RunKind.UNDO:
        output(api.dismiss_run(run.id, note), as_json, print_heading)
    elif stuck := [action.id for action in run.actions if action.state in UNDO_STUCK]:
        attention.report(api.settle(stuck, "dismissed", note), as_json)
    else:
        raise Stale(f"no write of {run.id} is a conflict or a failed undo")


def _named(ids: list[str]) -> dict[str, Any]:
    actions = [each for each in ids if is_action_id(each)]
    if len(ids) == 1:
        return {"action" if actions else "run": ids[0]}
    return {"actions": actions or None, "runs": [each for each in ids if each not in actions] or None}


def _followed(api: "Client", run: "Run") -> "Run":
    """The undo once it has ended. Its progress goes to standard error."""
    told = None
    while (run := api.wait(run.id, 1 + len(run.undo) / _WRITES_A_SECOND)).status.is_open:
        if (info := run.undo_info) and info != told:
            doing = "Previewing" if run.dry_run else "Checking" if info.checking else "Undoing"
            typer.echo(f"{doing} writes: {info.done:,} of {info.total:,}", err=True)
            told = info
    return run
