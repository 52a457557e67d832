"""Commands by which people decide about writes."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from blastwall.cli import options
from blastwall.cli.digests import chosen_by_digest
from blastwall.cli.options import (
    Args,
    AsJson,
    Note,
    ToolName,
    User,
    client,
    output,
)
from blastwall_client.errors import InvalidInput
from blastwall_client.states import ActionState

if TYPE_CHECKING:
    from blastwall.client import Client
    from blastwall_client.views import Action

_ActionId = Annotated[str, typer.Argument(metavar="ACTION", help="The id of the write.")]
_SEVERAL = typer.Argument(
    metavar="ACTION|RUN...", help="Writes, or runs, which stand for their writes that wait."
)
_Several = Annotated[list[str] | None, _SEVERAL]
_MinAmount = Annotated[str | None, typer.Option(help="Only writes of at least this amount.")]
_MaxAmount = Annotated[str | None, typer.Option(help="Only writes of at most this amount.")]
_Digest = Annotated[
    str | None, typer.Option(help="Refuse if the write is no longer the one with this digest.")
]
_Digests = Annotated[
    list[str] | None,
    typer.Option("--digest", help="The write's digest as you saw it. Repeat it for each write."),
]
_RUN_PREFIX = "run_"


def approvals(
    tool: ToolName = None,
    user: User = None,
    min_amount: _MinAmount = None,
    max_amount: _MaxAmount = None,
    as_json: AsJson = False,
) -> None:
    """List the writes that wait for you, each with its full payload."""
    from blastwall.cli.rendering.actions import print_approvals

    found = client().approvals(tool=tool, user=user, min_amount=min_amount, max_amount=max_amount)
    output(found, as_json, print_approvals)


def approve(
    which: _Several = None,
    digests: _Digests = None,
    note: Note = None,
    rejected: Annotated[
        list[str] | None, typer.Option("--reject", metavar="ACTION", help="Reject this one in the same step.")
    ] = None,
    reject_note: Annotated[str | None, typer.Option(help="The note for those that are rejected.")] = None,
    tool: ToolName = None,
    user: User = None,
    min_amount: _MinAmount = None,
    max_amount: _MaxAmount = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --digest: do not ask.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show writes in full, and approve just those: all or none. A script names each by its --digest."""
    from blastwall.cli.rendering.actions import print_cards, print_table

    api, filters = client(), {"tool": tool, "user": user, "min_amount": min_amount, "max_amount": max_amount}
    if bool(which) == any(filters.values()):
        raise InvalidInput(
            "name actions or runs, or else choose by --tool, --user, --min-amount and --max-amount"
        )
    found = _named(api, which) if which else api.approvals(limit=None, **filters)
    to_reject = _named(api, rejected or [])
    others = [action for action in found if action.id not in {each.id for each in to_reject}]
    # A rejection needs no digest, and is bound to one that is given.
    actions = chosen_by_digest(to_reject + others, digests or [], which or [], spare=to_reject)
    to_reject, actions = actions[: len(to_reject)], actions[len(to_reject) :]
    if not digests:  # Of a run's writes, those that wait for this person.
        actions = [action for action in actions if not action.why_not_asked] or actions
    if options.can_ask() and not yes:
        options.confirm("Approve?", yes=False, preview=lambda: print_table(actions, to_reject))
    elif not digests:
        if not as_json:
            print_cards(actions)
        needed = " ".join(f"--digest {action.digest}" for action in actions)
        raise InvalidInput(
            "nothing was approved. With --yes or no terminal, give the digest of each write that you have "
            f"read. For what waits now, add: {needed}"
        )
    decided = api.decide(approve=actions, reject=to_reject, approve_note=note, reject_note=reject_note)
    _show_decided(api, which or [], decided, as_json)


def reject(
    which: Annotated[list[str], _SEVERAL],
    digests: _Digests = None,
    note: Note = None,
    as_json: AsJson = False,
) -> None:
    """Reject writes: all or none. The agent is told your note, and goes on."""
    api = client()
    found = _named(api, which)
    if not digests and not any(action.state is ActionState.AWAITING for action in found):
        digests = [action.digest for action in found if action.state is ActionState.REJECTED]  # A repeat.
    _show_decided(
        api,
        which,
        api.decide(reject=chosen_by_digest(found, digests or [], which), reject_note=note),
        as_json,
    )


def edit(
    action_id: _ActionId,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="FIELD=VALUE", help="Change a field. Repeat it for more."),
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
    edited = api.edit(action, _with_changes(payload, changes or []), note, merge=not digest)
    output(edited, as_json, print_card)


def _named(api: "Client", which: list[str]) -> list["Action"]:
    found = (
        action
        for name in which
        for action in (api.get(name).actions if name.startswith(_RUN_PREFIX) else [api.action(name)])
    )
    return list({action.id: action for action in found}.values())


def _show_decided(api: "Client", which: list[str], decided: list["Action"], as_json: bool) -> None:
    from blastwall.cli.rendering.actions import print_state, print_states
    from blastwall.cli.rendering.runs import print_run

    if len(which) == 1 and which[0].startswith(_RUN_PREFIX):
        output(api.get(which[0]), as_json, print_run)
    elif len(which) == len(decided) == 1:
        output(decided[0], as_json, print_state)
    else:
        output(decided, as_json, print_states)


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
