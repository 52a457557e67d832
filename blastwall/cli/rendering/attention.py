"""What needs a person, and notifications."""

from collections.abc import Sequence

from blastwall.cli.rendering.actions import print_state
from blastwall.cli.rendering.lines import dim, say, state, when
from blastwall.cli.rendering.runs import print_heading
from blastwall.domain.values import shorten
from blastwall_client.states import UNDO_STUCK, ActionState
from blastwall_client.views import Action, Attention, Notification, Outline, Settlement


def print_attention(attention: Attention) -> None:
    def say_how(which: str, command: str | None) -> None:
        if which in attention.who_can:
            say(dim(_who_can(attention.who_can[which])), indent=2)
        elif command:
            say(dim(f"blastwall {command}"), indent=2)

    for action in attention.actions:
        print_state(action)
        say_how(action.id, _command_for(action))
    for run in attention.runs:
        print_heading(run)
        say(f"{run.user}: {shorten(run.title, 200)}", indent=2)
        say_how(run.id, f"{'' if run.restored else 'continue|'}undo|dismiss {run.id}")
    for other in attention.others:
        print_outline(other)
    if attention.more or not (attention.actions or attention.runs or attention.others):
        say("There are older ones too." if attention.more else "Nothing that you may see needs attention.")


def print_outline(outline: Outline) -> None:
    what = f"{outline.tool} on {outline.target}" if outline.target else outline.tool or "a run"
    say(state(outline.state), f"  {what}, for {outline.user}  ", dim(outline.id))
    say(dim(f"You may not see what it holds. {_who_can(outline.who_can)}"), indent=2)


def print_settled(settled: Settlement) -> None:
    say(f"Settled: {len(settled.done)}.")
    for run in settled.runs:
        say(f"To see what is proposed again: blastwall show {run}")
    for which, why in settled.refused.items():
        say(("refused", "bold red"), f"  {which}: {why.message}")


def print_notifications(notes: Sequence[Notification]) -> None:
    for note in notes:
        marks = ["unread"] * note.unread + ["open"] * note.is_open
        say(dim(f"{when(note.at)}  "), (note.subject, "bold" if note.unread else ""))
        say(*([state(note.state), "  "] if note.state else []), dim("  ".join([*marks, note.link])), indent=2)
        for reason in note.reasons:
            say(reason.message, indent=2)
    if not notes:
        say("There is none.")


def _command_for(action: Action) -> str | None:
    """None where `print_state` has named it."""
    if action.undo_in_doubt:
        return f"resolve {action.id} undone|applied"
    if action.state is ActionState.APPLIED and action.undoable:
        return f"undo {action.id}"
    if action.state in UNDO_STUCK:
        ways = "--merge|--force" if action.mergeable else "--force"
        return f"undo {action.id} {ways}, or blastwall dismiss {action.id}"
    return f"resolve {action.id} applied|failed" if action.state is ActionState.UNKNOWN else None


def _who_can(names: Sequence[str]) -> str:
    return f"Who can settle it: {', '.join(names)}." if names else "The policy lets nobody settle it."
