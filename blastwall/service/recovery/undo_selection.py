"""Which writes an undo takes: those of a selection or of a preview, less the ones left out."""

from dataclasses import dataclass, field, replace

from blastwall.compensations.listing import LISTED, newest_first
from blastwall.domain import limits
from blastwall.domain.requests import Undo
from blastwall.domain.values import JsonObject, shorten
from blastwall.ledger import runs, search, tries
from blastwall.ledger.rows import ActionRow, RunRow
from blastwall.ledger.search import Selection
from blastwall.policies.patterns import ANY
from blastwall.service.access.checks import Access
from blastwall_client.errors import Forbidden, InvalidInput, TooLarge
from blastwall_client.states import UNSENT, RunKind
from blastwall_client.verdicts import Notice


@dataclass
class Chosen:
    actions: list[ActionRow]
    """Newest first."""
    title: str
    runs: list[str]
    """Those that were named. Undoing one settles its hand-off."""
    is_one_write: bool
    """A person has named just this write."""
    warnings: list[Notice] = field(default_factory=list)

    @property
    def terms(self) -> JsonObject:
        """What an undo passes on to one that confirms it, or takes up its list."""
        return {"runs": self.runs, "one_write": self.is_one_write}


def of_preview(access: Access, preview: RunRow, leave_out: list[str]) -> Chosen:
    chosen = _as_in(access, preview, runs.concerned_by(access.tx, preview))
    _leave_out(chosen, leave_out)
    if leave_out and not chosen.actions:
        raise InvalidInput("leave_out: every write is left out, so there is nothing to undo")
    count = len(chosen.actions)
    _keep_permitted(access, chosen, all_or_none=True)
    if len(chosen.actions) < count:
        raise Forbidden(f"{access.user.name} may no longer see all the writes of that preview")
    return chosen


def of_selection(access: Access, request: Undo) -> Chosen:
    named = [access.run(run_id) for run_id in filter(None, [request.run, *request.runs])]
    if other := next((run for run in named if run.kind is RunKind.INGEST), None):
        raise InvalidInput(f"run: {other.id} is of the kind {other.kind}, and has no writes of its own")
    found = _find(access, request, named)
    if request.run and named[0].kind is RunKind.UNDO and len(request.selection) == 1:
        chosen = _as_in(access, named[0], found)
    else:
        own = [run.id for run in named if run.kind is RunKind.AGENT]
        is_one_write = bool(request.action) or (len(request.actions) == 1 and not named)
        chosen = Chosen(found, _title(request), own, is_one_write)
    _leave_out(chosen, request.leave_out, access)
    _keep_permitted(access, chosen, all_or_none=bool(named or request.actions))
    systems = {action.system for action in chosen.actions}
    if request.target not in (None, ANY) and not named and len(systems) > 1:
        raise InvalidInput(
            f"target: it names records of {' and '.join(sorted(systems))}; give the system, or a tool"
        )
    return chosen


def still_waiting(access: Access, chosen: Chosen) -> list[Notice]:
    """An undo stops no run, so the unsent writes of those that were named may go out after it."""
    return [
        Notice(
            code="still_waiting",
            message=f"An undo does not stop the writes that wait in {run_id}: {waiting:,}. "
            "To stop them, reject them or cancel that run.",
        )
        for run_id in tries.with_runs_proposing_again(access.tx, chosen.runs)
        if (waiting := sum(map(access.sees_action, runs.actions_of(access.tx, run_id, UNSENT))))
    ]


def _as_in(access: Access, undo: RunRow, actions: list[ActionRow]) -> Chosen:
    title = access.tx.read_content(undo.request).get("title", f"Undo the writes of {undo.id}")
    return Chosen(actions, title, undo.terms.get("runs", []), undo.terms.get("one_write", False))


def _title(request: Undo) -> str:
    def spelled(name: str, value: str | list[str]) -> str:
        if isinstance(value, str):
            return f"{name} {value}"
        if len(value) > 1:
            return f"{len(value):,} {'writes' if name == 'actions' else name}"
        return f"{name.removesuffix('s')} {value[0]}"

    return "Undo " + ", ".join(spelled(name, value) for name, value in request.selection.items())


def _find(access: Access, request: Undo, named: list[RunRow]) -> list[ActionRow]:
    tx, filters = access.tx, {"action", "tool", "agent", "status", "target", "system", "since", "until"}
    for action_id in filter(None, [request.action, *request.actions]):
        access.action(action_id)
    narrowed = Selection(
        **request.model_dump(include=filters),
        user=access.searched_user(request.user),
        states=None if request.action else LISTED,
        by_sending=True,
    )
    selections = [] if named or request.actions else [narrowed]
    if request.actions:
        selections.append(replace(narrowed, among=request.actions, states=None))
    if own := [run.id for run in named if run.kind is RunKind.AGENT]:
        selections.append(replace(narrowed, in_runs=tries.with_runs_proposing_again(tx, own)))
    if lists := [runs.undos_of(tx, run.id) for run in named if run.kind is RunKind.UNDO]:
        selections.append(replace(narrowed, among={entry.action_id for each in lists for entry in each}))
    found = {
        action.id: action
        for selection in selections
        for action in search.find_actions(tx, selection, None, limits.UNDOS_PER_RUN + 1)
    }
    if len(found) > limits.UNDOS_PER_RUN:
        raise TooLarge(f"that selects more than the limit of {limits.UNDOS_PER_RUN:,} writes; narrow it")
    return newest_first(found.values())


def _leave_out(chosen: Chosen, names: list[str], access: Access | None = None) -> None:
    """A name that matches nothing is refused, as a misspelt one would undo what was meant to stay."""
    unwanted = set(names)
    left = [action for action in chosen.actions if {action.id, action.target} & unwanted]
    if access:
        left = [action for action in left if access.sees_action(action)]
    for name in sorted(unwanted - {name for action in left for name in (action.id, action.target)}):
        # A page may name a write that has been undone since, and so is no longer selected.
        if not (access and (gone := runs.action(access.tx, name)) and access.sees_action(gone)):
            raise InvalidInput(f"leave_out: {shorten(name, 200)!r} is none of these writes or their records")
    if left:
        left_ids, partial_runs = {action.id for action in left}, {action.run_id for action in left}
        chosen.actions = [action for action in chosen.actions if action.id not in left_ids]
        chosen.runs = [run_id for run_id in chosen.runs if run_id not in partial_runs]
        chosen.warnings.append(Notice(code="rows_left_out", message=f"Writes left out: {len(left):,}."))


def _keep_permitted(access: Access, chosen: Chosen, *, all_or_none: bool) -> None:
    name = access.user.name
    access.tx.preload(action.proposal for action in chosen.actions)
    permitted = {action.id: action for action in chosen.actions if access.may_undo(action)}
    barred = sum(action.id not in permitted and access.sees_action(action) for action in chosen.actions)
    if barred and (all_or_none or not permitted):
        seen = barred + len(permitted)
        which = "this write" if seen == 1 else f"{barred} of these {seen} writes"
        raise Forbidden(
            f"the policy does not let {name} undo {which}; that takes a present right to the record"
        )
    chosen.actions = list(permitted.values())
    if barred:
        message = f"Writes that {name} may not undo are left out: {barred}."
        chosen.warnings.append(Notice(code="left_out", message=message))
