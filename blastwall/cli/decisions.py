"""Commands by which people decide about writes."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from blastwall.cli import options
from blastwall.cli.options import (
    Args,
    AsJson,
    Note,
    Since,
    Target,
    ToolName,
    Until,
    User,
    Yes,
    client,
    output,
)
from blastwall_client.errors import InvalidInput, Stale
from blastwall_client.states import ActionState

if TYPE_CHECKING:
    from blastwall.client import Client
    from blastwall_client.views import Action

_ActionId = Annotated[str, typer.Argument(metavar="ACTION")]
_Either = Annotated[str, typer.Argument(metavar="ACTION|RUN", help="A run means its writes that wait.")]
_Digest = Annotated[
    str | None, typer.Option(help="Refuse if the write is no longer the one with this digest.")
]
_Digests = Annotated[
    list[str] | None,
    typer.Option("--digest", help="Of the write as you saw it. For a run, repeat it for each write."),
]
_RUN_PREFIX = "run_"


class _Outcome(StrEnum):
    APPLIED = "applied"
    FAILED = "failed"
    UNDONE = "undone"


def approvals(as_json: AsJson = False) -> None:
    """List the writes that wait for you, each with its full payload."""
    from blastwall.cli.rendering.actions import print_approvals

    output(client().approvals(), as_json, print_approvals)


def approve(
    which: _Either,
    digests: _Digests = None,
    note: Note = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --digest: do not ask.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a write's full payload, and approve just that. A script names each write by its --digest."""
    from blastwall.cli.rendering.actions import print_cards, print_state
    from blastwall.cli.rendering.runs import print_run

    api = client()
    actions = _chosen(api, which, digests or [])
    if not digests:  # Of a run's writes, those that wait for this person.
        actions = [action for action in actions if not action.why_not_asked] or actions
    if options.can_ask() and not yes:
        options.confirm("Approve?", yes=False, preview=lambda: print_cards(actions))
    elif not digests:
        if not as_json:
            print_cards(actions)
        needed = " ".join(f"--digest {action.digest}" for action in actions)
        raise InvalidInput(
            "nothing was approved. With --yes or no terminal, give the digest of each write that you have "
            f"read. For what waits now, add: {needed}"
        )
    if which.startswith(_RUN_PREFIX):
        output(api.approve_all(which, actions, note), as_json, print_run)
    else:
        output(api.approve(actions[0], note), as_json, print_state)


def reject(which: _Either, digests: _Digests = None, note: Note = None, as_json: AsJson = False) -> None:
    """Reject a write. The agent is told your note, and goes on."""
    from blastwall.cli.rendering.actions import print_state
    from blastwall.cli.rendering.runs import print_run

    api = client()
    actions = _chosen(api, which, digests or [])
    if which.startswith(_RUN_PREFIX):
        output(api.reject_all(which, actions, note), as_json, print_run)
    else:
        output(api.reject(actions[0], note), as_json, print_state)


def edit(
    action_id: _ActionId,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="Change a field.")
    ] = None,
    args: Args = None,
    digest: _Digest = None,
    note: Note = None,
    as_json: AsJson = False,
) -> None:
    """Change the payload of a write that waits. It still needs approving."""
    from blastwall.cli.rendering.actions import print_card

    if not changes and args is None:
        raise InvalidInput("give --set FIELD=VALUE, or the whole payload with --args")
    api = client()
    action = api.action(action_id)
    action = action.model_copy(update={"digest": digest or action.digest})
    payload = action.args if args is None else options.parse_object(args, "--args") or {}
    output(api.edit(action, _with_changes(payload, changes or []), note), as_json, print_card)


def resolve(
    action_id: _ActionId,
    outcome: Annotated[_Outcome, typer.Argument(help="What you found in the receiver.")],
    receipt: Annotated[str | None, typer.Option(help="JSON, if a later undo needs the receipt.")] = None,
    note: Note = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Say what became of a write, or of an undo, whose outcome is unknown. That is final."""
    from blastwall.cli.rendering.actions import print_card, print_state

    api, given = client(), options.parse_object(receipt, "--receipt")
    action = api.action(action_id)
    options.confirm(f"Record it as {outcome.value}, for good?", yes=yes, preview=lambda: print_card(action))
    output(api.resolve(action, outcome.value, note, receipt=given), as_json, print_state)


def undo(
    which: Annotated[str | None, typer.Argument(metavar="[ACTION|RUN]")] = None,
    tool: ToolName = None,
    user: User = None,
    target: Target = None,
    system: Annotated[str | None, typer.Option(help="If the target names records of several.")] = None,
    since: Since = None,
    until: Until = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would happen.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite what others have changed since.")] = False,
    note: Note = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Take back one write, a run's, or a selection. At a terminal you see a preview first."""
    from blastwall.cli.rendering.runs import print_run

    api = client()
    chosen: dict[str, Any] = {"tool": tool, "user": user, "target": target, "force": force, "reason": note}
    chosen |= {"since": options.parse_time(since, "--since"), "until": options.parse_time(until, "--until")}
    chosen["system"] = system
    chosen["action" if which and which.startswith("act_") else "run"] = which

    def preview() -> None:
        shown = api.wait(api.undo(dry_run=True, **chosen).id)
        print_run(shown)
        if not shown.undo:
            raise typer.Exit
        # A write that goes out while the person reads was not shown, so it is not undone.
        chosen["until"] = min(chosen["until"] or shown.created_at, shown.created_at)

    options.confirm("Undo?", yes=yes or dry_run, preview=preview)
    output(api.wait(api.undo(dry_run=dry_run, **chosen).id), as_json, print_run)


def dismiss(
    which: Annotated[str, typer.Argument(metavar="ACTION|RUN")], note: Note = None, as_json: AsJson = False
) -> None:
    """Let a write stay whose undo met a conflict or failed, or say that a hand-off has been dealt with."""
    from blastwall.cli.rendering.actions import print_state
    from blastwall.cli.rendering.runs import print_heading

    api = client()
    if which.startswith(_RUN_PREFIX):
        output(api.dismiss_run(which, note), as_json, print_heading)
    else:
        output(api.dismiss(api.action(which), note), as_json, print_state)


def _chosen(api: "Client", which: str, digests: list[str]) -> list["Action"]:
    """One write for each digest. With none: that write, or all that wait in that run."""
    if not which.startswith(_RUN_PREFIX):
        if len(digests) > 1:
            raise InvalidInput("--digest: an action has one; name its run to decide several writes")
        found = [api.action(which)]
        if found[0].state is not ActionState.AWAITING:
            raise Stale(f"the write is {found[0].state}, and waits for nobody")
    elif not (found := [action for action in api.get(which).actions if action.state is ActionState.AWAITING]):
        raise Stale(f"no write of {which} waits for a person")
    chosen = []
    for digest in digests:
        if not (action := next((action for action in found if action.digest == digest), None)):
            raise Stale(
                f"nothing was decided: {which} has no waiting write with the digest {digest}. It has changed "
                "since you saw it, or has been decided; look at it again",
                code="stale_digest",
            )
        found.remove(action)
        chosen.append(action)
    return chosen or found


def _with_changes(payload: dict[str, Any], changes: list[str]) -> dict[str, Any]:
    """A value is text if the field holds text now, and otherwise JSON if it reads as JSON."""
    from blastwall.domain.values import parse_json

    changed = dict(payload)
    for change in changes:
        field, equals, text = change.partition("=")
        if not equals:
            raise InvalidInput(f"--set: {change!r} is not FIELD=VALUE")
        try:
            changed[field] = text if isinstance(payload.get(field), str) else parse_json(text, "--set")
        except InvalidInput:
            changed[field] = [text] if isinstance(payload.get(field), list) else text
    return changed
