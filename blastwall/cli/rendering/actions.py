"""Writes: a line, a card with the full payload, and a record's history."""

from collections.abc import Sequence

from blastwall.cli.rendering.lines import dim, say, say_change, say_fields, state, when
from blastwall.domain.verdicts import IRREVERSIBLE
from blastwall_client.states import ActionState
from blastwall_client.views import Action, Change, title_of

_WRITTEN = (ActionState.APPLIED, ActionState.UNKNOWN)


def print_state(action: Action, indent: int = 0) -> None:
    say(state(action.state), f"  {title_of(action)}  ", dim(action.id), indent=indent)
    for reason in action.reasons:
        if reason.code != "allowed":
            say(reason.message, indent=indent + 2)
    if action.held_up:
        say((action.held_up.message, "yellow"), indent=indent + 2)
    if action.lacks_receipt:
        say("It has no receipt, so an undo may fail.", indent=indent + 2)
        say(dim(f"blastwall resolve {action.id} applied --receipt JSON"), indent=indent + 2)
    if action.proposed_again:
        say(dim(f"It was proposed again in {action.proposed_again}."), indent=indent + 2)
    if action.follow_ups:
        say(dim(f"blastwall {'|'.join(action.follow_ups).replace('_', '-')} {action.id}"), indent=indent + 2)
    for quorum in action.quorums:
        say(("Approvals: ", "bold"), quorum.text, indent=indent + 2)
    if action.why_not_asked:
        say(action.why_not_asked.message, indent=indent + 2)
    if action.approver and len(action.approvers) > 1 and action.state is not ActionState.APPROVED:
        say(f"Approved by {', '.join(action.approvers)}.", indent=indent + 2)


def print_account(action: Action, indent: int = 0) -> None:
    for entry in action.account or ():
        text = (entry.text, "bold") if entry.by else entry.text
        say(dim(f"{when(entry.at)}  "), text, dim(f"  {entry.run}" if entry.run else ""), indent=indent)
        if entry.why:
            say(dim("why: "), entry.why, indent=indent + 2)


def print_with_account(action: Action, indent: int = 0) -> None:
    say(state(action.state), f"  {title_of(action)}  ", dim(f"{action.id} of {action.run}"), indent=indent)
    print_account(action, indent + 2)
    if action.held_up:
        say((action.held_up.message, "yellow"), indent=indent + 2)


def print_card(action: Action, indent: int = 0) -> None:
    print_state(action, indent)
    inner = indent + 2
    way_back = "can be undone" if action.undoable and action.tier < IRREVERSIBLE else "cannot be undone"
    tier = f"Tier {action.tier}." if action.is_closed else f"Tier {action.tier}, {way_back}."
    say(f"For {action.user}, by the agent {action.agent}. {tier}", indent=inner)
    if action.co_requesters:
        say(f"Also requested by {', '.join(action.co_requesters)}, through an edit.", indent=inner)
    if action.reason:
        say(dim("The agent's reason: "), action.reason, indent=inner)
    for warning in action.warnings:
        say(("Warning: ", "bold yellow"), warning.message, indent=inner)
    say_fields(action.args, inner + 2)
    say_change(action.args, action.before, action.after, inner + 2)
    if action.state is not ActionState.AWAITING or action.has_history:
        print_account(action, inner)
    expiry = f", expires {when(action.expires_at)}" if action.expires_at and not action.is_halted else ""
    say(dim(f"{action.run}, digest {action.digest}{expiry}"), indent=inner)


def print_cards(actions: Sequence[Action]) -> None:
    for action in actions:
        print_card(action)
        say()


def print_states(actions: Sequence[Action]) -> None:
    for action in actions:
        print_state(action)


def print_table(to_approve: Sequence[Action], to_reject: Sequence[Action]) -> None:
    print_cards(to_approve)
    if len(to_approve) > 1 or to_reject:
        say(f"To approve: the {len(to_approve):,} above.")
    for action in to_reject:
        say(f"To reject: {title_of(action)}  ", dim(action.id))


def print_approvals(actions: Sequence[Action]) -> None:
    print_cards(actions)
    say("To decide: blastwall approve, reject or edit, with the id." if actions else "Nothing waits for you.")


def print_history(changes: Sequence[Change]) -> None:
    """Each write once, from the one that changed last."""
    whys = {change.action.id: change.why for change in changes if change.state in _WRITTEN}
    for action in {change.action.id: change.action for change in changes}.values():
        print_with_account(action)
        say_change({}, action.before, action.after or action.args, 2)
        if why := whys.get(action.id):
            say(dim("the task: "), why, indent=2)
    if not changes:
        say("No write that you may see has touched this record.")
