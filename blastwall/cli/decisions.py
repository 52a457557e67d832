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
from blastwall.domain.errors import InvalidInput, Stale
from blastwall.domain.states import ActionState

if TYPE_CHECKING:
    from blastwall.client import Client
    from blastwall.domain.views import Action

_ActionId = Annotated[str, typer.Argument(metavar="ACTION")]
_Either = Annotated[str, typer.Argument(metavar="ACTION|RUN", help="A run means all its writes that wait.")]
_Digest = Annotated[
    str | None, typer.Option(help="Refuse if the write is no longer the one with this digest.")
]
_RUN_PREFIX = "run_"


class _Outcome(StrEnum):
    APPLIED = "applied"
    FAILED = "failed"


def approvals(as_json: AsJson = False) -> None:
    """List the writes that wait for you, each with its full payload."""
    from blastwall.cli.rendering.actions import print_approvals

    output(client().approvals(), as_json, print_approvals)


def approve(
    which: _Either, digest: _Digest = None, note: Note = None, yes: Yes = False, as_json: AsJson = False
) -> None:
    """Show a write's full payload, and approve just that."""
    from blastwall.cli.rendering.actions import print_card, print_state
    from blastwall.cli.rendering.runs import print_run

    api = client()
    actions = _waiting(api, which, digest)
    for action in actions if not as_json else ():
        print_card(action)
    if actions[0].state is ActionState.AWAITING:  # Otherwise the API says why it is too late.
        options.confirm("Approve?", yes=yes or as_json)
    if which.startswith(_RUN_PREFIX):
        output(api.approve_all(which, actions, note), as_json, print_run)
    else:
        output(api.approve(actions[0], note), as_json, print_state)


def reject(which: _Either, digest: _Digest = None, note: Note = None, as_json: AsJson = False) -> None:
    """Reject a write. The agent is told your note, and goes on."""
    from blastwall.cli.rendering.actions import print_state
    from blastwall.cli.rendering.runs import print_run

    api = client()
    actions = _waiting(api, which, digest)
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
    action = _as_seen(api, action_id, digest)
    payload = action.args if args is None else options.parse_object(args, "--args") or {}
    output(api.edit(action, _with_changes(payload, changes or []), note), as_json, print_card)


def resolve(
    action_id: _ActionId,
    outcome: Annotated[_Outcome, typer.Argument(help="What you found in the receiver.")],
    receipt: Annotated[str | None, typer.Option(help="JSON, if a later undo needs the receipt.")] = None,
    note: Note = None,
    as_json: AsJson = False,
) -> None:
    """Say what became of a write whose outcome is unknown."""
    from blastwall.cli.rendering.actions import print_state

    api, given = client(), options.parse_object(receipt, "--receipt")
    output(api.resolve(api.action(action_id), outcome.value, note, receipt=given), as_json, print_state)


def undo(
    which: Annotated[str | None, typer.Argument(metavar="[ACTION|RUN]")] = None,
    tool: ToolName = None,
    user: User = None,
    target: Target = None,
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
    chosen["action" if which and which.startswith("act_") else "run"] = which
    if not (dry_run or yes or as_json) and options.can_ask():
        preview = api.wait(api.undo(dry_run=True, **chosen).id)
        print_run(preview)
        if not preview.undo:
            return
        options.confirm("Undo?", yes=False)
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


def _as_seen(api: "Client", action_id: str, digest: str | None) -> "Action":
    action = api.action(action_id)
    return action.model_copy(update={"digest": digest}) if digest else action


def _waiting(api: "Client", which: str, digest: str | None) -> list["Action"]:
    if not which.startswith(_RUN_PREFIX):
        return [_as_seen(api, which, digest)]
    if digest:
        raise InvalidInput("--digest is for one action")
    if waiting := [action for action in api.get(which).actions if action.state is ActionState.AWAITING]:
        return waiting
    raise Stale(f"no write of {which} waits for a person")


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
