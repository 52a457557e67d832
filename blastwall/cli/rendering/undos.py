"""An undo's list: for each write, its fields before, as written and now."""

from blastwall.cli.rendering.lines import Part, compact, dim, say, state
from blastwall_client.states import UndoOutcome
from blastwall_client.views import Run, UndoItem, title_of

_GOES = (UndoOutcome.UNDONE, UndoOutcome.WOULD_UNDO)


def print_undo_list(run: Run) -> None:
    for item in run.undo:
        say(state(item.outcome), f"  {title_of(item)}  ", dim(item.action), indent=2)
        if item.reason:
            say(item.reason.message, indent=4)
        if item.outcome is not UndoOutcome.STAYS:
            _print_fields(item)
        if item.outcome in _GOES and item.now is None and not item.gone and item.before and item.written:
            say(dim("Its record was not read, so a later change would not show."), indent=4)


def print_ways_on(run: Run) -> None:
    """The commands that settle an undo's conflicts."""
    if run.undo_info is None or run.status.is_open:
        return
    conflicts = [item for item in run.undo if item.outcome is UndoOutcome.CONFLICT]
    if conflicts and not run.undo_info.merge and any(item.mergeable for item in conflicts):
        say(dim(f"To restore the fields that nobody has changed: blastwall undo {run.id} --merge"))
    if conflicts and not run.dry_run:
        say(dim(f"To overwrite the later changes: blastwall undo {run.id} --force"))
        say(dim(f"To let them stay: blastwall dismiss {run.id}"))


def _print_fields(item: UndoItem) -> None:
    sides = {"before": item.before, "written": item.written, "previewed": item.previewed, "now": item.now}
    for name in {**(item.before or {}), **(item.written or {}), **(item.now or {})}:
        parts: list[Part] = []
        for side, values in sides.items():
            if values and name in values:
                parts += [dim(f"{', ' if parts else ''}{side} "), compact(values[name])]
        say(f"{name}: ", *parts, _fate(item, name), indent=4)
    if item.gone:
        say(dim("now: the record is gone"), indent=4)


def _fate(item: UndoItem, name: str) -> Part:
    if name in item.overwrites:
        return "  → overwritten", "bold red"
    if name in item.keeps:
        return "  → kept", "bold yellow"
    return ("  → restored", "green") if item.outcome in _GOES and name in (item.restores or {}) else ""
