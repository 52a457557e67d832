"""Commands about what has reached a person."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from blastwall.cli import options
from blastwall.cli.options import AsJson, Note, ToolName, Yes, client, output
from blastwall.domain import limits
from blastwall_client.errors import InvalidInput
from blastwall_client.states import ActionState

if TYPE_CHECKING:
    from blastwall_client.views import Settlement


class _Outcome(StrEnum):
    APPLIED = "applied"
    FAILED = "failed"
    UNDONE = "undone"


def attention(as_json: AsJson = False) -> None:
    """List what needs a person, each with the command that settles it, or with who can."""
    from blastwall.cli.rendering.attention import print_attention

    output(client().attention(), as_json, print_attention)


def resolve(
    action_ids: Annotated[
        list[str] | None, typer.Argument(metavar="ACTION...", help="The writes, unless you give --all.")
    ] = None,
    *,
    outcome: Annotated[_Outcome, typer.Argument(help="What you found in the receiver.")],
    every: Annotated[bool, typer.Option("--all", help="Every unknown write that you may see.")] = False,
    tool: ToolName = None,
    receipt: Annotated[
        str | None, typer.Option(help="The receipt as JSON, if a later undo needs it.")
    ] = None,
    note: Note = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Say what became of writes, or of undos, whose outcome is unknown. That is final."""
    from blastwall.cli.rendering.actions import print_cards, print_state

    api, given = client(), options.parse_object(receipt, "--receipt")
    if every == bool(action_ids) or (tool and not every):
        raise InvalidInput("name the writes, or give --all, which --tool can narrow")
    if every:
        actions = api.actions(state=[ActionState.UNKNOWN], tool=tool, limit=limits.PAGE_ITEMS)
    else:
        actions = [api.action(action_id) for action_id in action_ids or ()]
    if not actions:
        raise InvalidInput("there is no such write with an unknown outcome that you may see")
    is_one = len(actions) == 1 and not every
    if given is not None and not is_one:
        raise InvalidInput("--receipt: each write has its own, so name just one")
    what = "it" if is_one else f"these {len(actions)}"
    options.confirm(
        f"Record {what} as {outcome.value}, for good?", yes=yes, preview=lambda: print_cards(actions)
    )
    if is_one:
        output(api.resolve(actions[0], outcome.value, note, receipt=given), as_json, print_state)
    else:
        report(api.settle([action.id for action in actions], outcome.value, note), as_json)


def propose_again(
    action_ids: Annotated[list[str], typer.Argument(metavar="ACTION...", help="The ids of the writes.")],
    note: Note = None,
    as_json: AsJson = False,
) -> None:
    """Propose writes again that were certainly not done. Each needs a new approval."""
    from blastwall.cli.rendering.runs import print_run

    api = client()
    if len(action_ids) > 1:
        report(api.settle(action_ids, "proposed_again", note), as_json)
        return
    run = api.propose_again(api.action(action_ids[0]), note)
    output(run, as_json, print_run)
    if run.failed_writes:
        raise typer.Exit(3)


def notifications(
    everything: Annotated[bool, typer.Option("--all", help="Also read ones, and decided requests.")] = False,
    mark_read: Annotated[
        bool, typer.Option("--mark-read", help="Mark those that are listed as read.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, max=limits.PAGE_ITEMS, help="The most to list.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List your unread notifications, newest first."""
    from blastwall.cli.rendering.attention import print_notifications

    api = client()
    found = api.notifications(limit=limit, unread=not everything)
    output(found, as_json, print_notifications)
    if mark_read:
        api.mark_read(note.id for note in found)


def report(settled: "Settlement", as_json: bool) -> None:
    """Exits with 1 if any was refused."""
    from blastwall.cli.rendering.attention import print_settled

    output(settled, as_json, print_settled)
    if settled.refused:
        raise typer.Exit(1)
