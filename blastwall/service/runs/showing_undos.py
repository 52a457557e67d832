"""An undo's list and progress, as the caller is shown them."""

from collections.abc import Mapping, Sequence

from blastwall.compensations.binding import DIFFERS
from blastwall.compensations.checks import as_written
from blastwall.domain.findings import Finding
from blastwall.domain.values import JsonObject, pick
from blastwall.ledger import runs
from blastwall.ledger.rows import ActionRow, RunRow, UndoRow
from blastwall.service.access.visibility import Viewer
from blastwall.service.runs.accounts import reason_of_undo
from blastwall_client.states import RunKind, StopReason, UndoOutcome
from blastwall_client.views import UndoInfo, UndoItem


def show_undo_info(run: RunRow, request: JsonObject, undos: Sequence[UndoRow]) -> UndoInfo | None:
    if run.kind is not RunKind.UNDO:
        return None
    checking = run.status.is_open and run.to_check is not None
    return UndoInfo(
        force=any(undo.force for undo in undos),
        merge=any(undo.merge for undo in undos),
        preview=run.terms.get("preview"),
        confirmed_as=run.terms.get("confirmed_as"),
        checking=checking,
        done=sum(
            bool(undo.checked) if checking else undo.outcome is not UndoOutcome.PENDING for undo in undos
        ),
        total=len(undos),
        reason=reason_of_undo(request),
    )


def show_undo_items(
    viewer: Viewer, run: RunRow, undos: Sequence[UndoRow], visible: Mapping[str, ActionRow]
) -> list[UndoItem]:
    tx, is_stale = viewer.tx, run.ending is StopReason.STALE_PREVIEW
    shown = {undo.action_id: undo for undo in runs.undos_of(tx, run.terms["preview"])} if is_stale else {}
    ended = [undo for undo in undos if undo.outcome is not UndoOutcome.PENDING]
    tx.preload(content for undo in ended for content in (undo.note, undo.finding))
    return [
        _item(viewer, undo, visible[undo.action_id], shown.get(undo.action_id))
        for undo in undos
        if undo.action_id in visible
    ]


def _item(viewer: Viewer, undo: UndoRow, action: ActionRow, shown: UndoRow | None) -> UndoItem:
    tx, tool = viewer.tx, viewer.engine.catalog.writes.get(action.tool)
    is_pending, proposal = undo.outcome is UndoOutcome.PENDING, runs.proposal_of(tx, action)
    finding = Finding() if is_pending else runs.finding_of(tx, undo)
    reason = None if is_pending else tx.read_content(undo.note).get("reason")
    written = as_written(proposal, tx.read_content(action.outcome))
    is_mergeable = tool is not None and tool.options.mergeable and bool(proposal.before and written)
    if is_mergeable:
        written = pick(written or {}, proposal.before or {})
    goes = undo.outcome in (UndoOutcome.UNDONE, UndoOutcome.WOULD_UNDO)

    def state(of: Finding) -> JsonObject | None:
        if of.found is None or of.gone or not (written or of.found):
            return None
        later = viewer.later_values(action, undo.undoer, of.found)
        return dict(viewer.masked(action, (written or {}) | later))

    return UndoItem(
        action=action.id,
        tool=action.tool,
        target=action.target,
        outcome=undo.outcome,
        reason=reason,
        restores={}
        if goes and finding.restore == []
        else viewer.masked(action, finding.restored(proposal.before)),
        before=viewer.masked(action, proposal.before),
        written=viewer.masked(action, written),
        now=state(finding),
        gone=finding.gone,
        keeps=finding.keep if goes else [],
        overwrites=list(finding.overwritten(proposal.before)) if goes and undo.force else [],
        mergeable=is_mergeable,
        previewed=state(runs.finding_of(tx, shown))
        if shown and reason and reason["code"] == DIFFERS
        else None,
    )


def title_of_undo(
    run: RunRow, request: JsonObject, undos: Sequence[UndoRow], visible: Sequence[ActionRow]
) -> str:
    """By its writes. Its task holds the selection, which is ids and times."""
    kind = "forced undo" if any(undo.force for undo in undos) else "undo"
    kind = f"preview of {'an' if kind == 'undo' else 'a'} {kind}" if run.dry_run else kind
    if len(visible) == 1:
        what = visible[0].title
    elif visible:
        what = f"{len(visible):,} writes with {', '.join(dict.fromkeys(row.tool for row in visible))}"
    else:
        what = "writes that you may not see" if undos else "no write"
    why = reason_of_undo(request)
    return f"{kind.capitalize()} of {what}" + (f": {why}" if why else "")
