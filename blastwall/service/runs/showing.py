"""Turning the ledger's rows into what the caller is shown."""

from collections.abc import Sequence

from blastwall.domain.planning import Outcome
from blastwall.domain.values import JsonObject
from blastwall.engine.receipts import NO_RECEIPT
from blastwall.engine.summaries import count_failed, of_not_done, warnings_of
from blastwall.infra.settings import Settings
from blastwall.ledger import runs
from blastwall.ledger.rows import ActionRow, EventRow, NotificationRow, RunRow, StepRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.visibility import LATER_VALUES, Viewer
from blastwall.service.runs.accounts import accounts_of
from blastwall.service.runs.holdups import follow_ups_of, holdup_of
from blastwall.service.runs.showing_undos import show_undo_info, show_undo_items, title_of_undo
from blastwall_client.states import NOT_UNDONE, ActionState, RunKind, StopReason
from blastwall_client.views import AccountEntry, Action, CallOutcome, Event, Notification, Question, Run

_ALWAYS_TOLD = ("stopping", "run_closed", "continued", "hand_off_dismissed", "rolling_back", "erased")
_PAGES = {
    "approver_fatigue": "/tools",
    "tool_supervised": "/tools",
    "restored": "/attention",
    "trigger_over_rate": "/notifications",
}
"""For the notifications that are about more than their run."""
_OF_RECORD = {"before", "after", "attributes", "receipt", "written", "restored", *LATER_VALUES}


def show_run(viewer: Viewer, run: RunRow, *, accounts: bool = False) -> Run:
    tx, closed = viewer.tx, not run.status.is_open
    rows = runs.concerned_by(tx, run)
    undos = runs.undos_of(tx, run.id) if run.kind is RunKind.UNDO or run.rolling_back else []
    tx.preload([run.request, run.result, *_contents_of(rows)])
    all_writes, everything = viewer.sees_all_writes(run), viewer.sees_everything(run)
    visible = [row for row in rows if all_writes or viewer.sees_action(row)]
    told = accounts_of(viewer, visible) if accounts else {}
    actions = {row.id: _action(viewer, row, told.get(row.id)) for row in visible}
    request, result = tx.read_content(run.request), tx.read_content(run.result) if closed else {}
    is_planners = "sources" in result or run.ending is StopReason.ANSWERED
    if not (everything or (all_writes and not is_planners)):
        result = {}
    own = [row for row in rows if row.id in actions and row.run_id == run.id]
    is_stale = run.ending is StopReason.STALE_PREVIEW
    not_undone = sum((is_stale or undo.outcome in NOT_UNDONE) and undo.action_id in actions for undo in undos)
    asked = _questions(tx, run) if run.thread and everything else []
    return Run(
        id=run.id,
        kind=run.kind,
        user=run.requester,
        agent=run.agent,
        planner=run.planner,
        thread=run.thread,
        continues=run.continues,
        continued_as=run.continued_as,
        settled=run.settled,
        restored=run.restored,
        question=next((each for step, each in asked if not step.done), None),
        asked=[each for step, each in asked if step.done],
        withheld=not everything,
        task=request.get("task", ""),
        title=title_of_undo(run, request, undos, visible)
        if run.kind is RunKind.UNDO
        else request.get("task", "A run whose text is erased"),
        dry_run=run.dry_run,
        status=run.status,
        stop_reason=run.ending if closed else None,
        answer=result.get("answer"),
        not_done=of_not_done(own),
        failed_writes=not_undone if run.kind is RunKind.UNDO and not run.dry_run else count_failed(run, own),
        value=result.get("value"),
        citations=result.get("citations", []),
        warnings=warnings_of(tx, run),
        actions=[each for each in actions.values() if each.run not in run.stops_too],
        undo=show_undo_items(viewer, run, undos, {row.id: row for row in rows if row.id in actions}),
        undo_info=show_undo_info(run, request, undos),
        turns=run.turns,
        tokens=run.tokens,
        created_at=run.created_at,
        updated_at=run.updated_at,
    )


def show_actions(viewer: Viewer, rows: Sequence[ActionRow]) -> list[Action]:
    viewer.tx.preload(_contents_of(rows))
    accounts = accounts_of(viewer, rows)
    return [_action(viewer, row, accounts[row.id]) for row in rows]


def show_action(viewer: Viewer, row: ActionRow) -> Action:
    return show_actions(viewer, [row])[0]


def _action(viewer: Viewer, row: ActionRow, account: list[AccountEntry] | None) -> Action:
    tx, tool = viewer.tx, viewer.engine.catalog.writes.get(row.tool)
    tx.preload(_contents_of([row]))
    proposal, verdict, reason = (
        runs.proposal_of(tx, row),
        tx.read_content(row.verdict),
        tx.read_content(row.call).get("reason"),
    )
    has_undo = tool is not None and tool.has("undo") and bool(tx.read_content(row.proposal))
    outcome = tx.read_content(row.outcome)
    tally = viewer.tally(row) if row.state is ActionState.AWAITING else None
    why_not_asked = tally.why_not_asked(viewer.user) if tally else None
    return Action(
        id=row.id,
        run=row.run_id,
        step=row.step,
        user=row.requester,
        agent=row.agent,
        tool=row.tool,
        tier=row.tier,
        system=row.system,
        target=row.target,
        args=proposal.args,
        amount=row.amount if proposal.args else None,
        before=viewer.masked(row, proposal.before),
        after=viewer.masked(row, proposal.after),
        digest=viewer.digest(row),
        key=row.key,
        state=row.state,
        reasons=(tx.read_content(row.note) or verdict).get("reasons", []),
        warnings=verdict.get("warnings", []),
        origins=proposal.origins,
        checks=verdict.get("checks", []),
        reason=reason if reason and _is_before_hidden(viewer, viewer.run_of(row), row.step) else None,
        receipt=viewer.masked(row, outcome.get("receipt")),
        approver=row.approver,
        approvers=tally.approvers if tally else row.approvals,
        quorums=tally.progress if tally else [],
        why_not_asked=why_not_asked if why_not_asked and viewer.rights(row).may_approve(proposal) else None,
        edited=row.edited,
        co_requesters=proposal.co_requesters,
        undo_in_doubt=row.undo_in_doubt,
        held_up=holdup_of(viewer, row),
        needs_attention=row.needs_attention,
        follow_ups=follow_ups_of(viewer, row),
        again_of=row.again_of,
        proposed_again=row.proposed_again,
        lacks_receipt=has_undo and NO_RECEIPT in outcome,
        escalated=row.escalated,
        batch=row.batch,
        undoable=has_undo and NO_RECEIPT not in outcome,
        mergeable=tool is not None and tool.options.mergeable and bool(proposal.before),
        created_at=row.created_at,
        expires_at=row.expires_at if row.state in (ActionState.AWAITING, ActionState.APPROVED) else None,
        account=account,
    )


def show_outcome(
    viewer: Viewer, step: StepRow, action: ActionRow | None, outcome: Outcome, *, done: bool
) -> CallOutcome:
    return CallOutcome(
        run=step.run_id,
        step=step.step,
        done=done,
        result=viewer.masked(action, outcome.result) if action and outcome.state else outcome.result,
        error=outcome.error,
        left_out=outcome.left_out,
        action=_action(viewer, action, None) if action else None,
        repeat=outcome.repeat,
    )


def show_events(viewer: Viewer, run: RunRow, rows: Sequence[EventRow]) -> list[Event]:
    """Without those that hold what the viewer may not see."""
    tx = viewer.tx
    tx.preload(content for row in rows for content in row.contents)
    events, forbidden = [show_event(tx, row) for row in rows], viewer.forbidden_steps(run)
    masked = {action.id: action for action in viewer.masked_writes(run)}
    hidden = viewer.later_values_in(run, rows)
    for event in events:
        event.data |= hidden.get(event.seq, {})
        if action := masked.get(event.data.get("action", "")):
            event.data |= {key: viewer.masked(action, event.data[key]) for key in _OF_RECORD & {*event.data}}
            if digest := event.data.get("digest"):
                event.data["digest"] = viewer.digest(action, digest)
        if event.step in forbidden:
            event.data.pop("attributes", None)
    if viewer.sees_everything(run):
        return events
    visible = {action.id for action in runs.concerned_by(tx, run) if viewer.sees_action(action)}
    shown = []
    for row, event in zip(rows, events, strict=True):
        is_clear = _is_before_hidden(viewer, run, row.step)
        if row.data.get("action") in visible:
            if row.kind == "write_proposed" and not is_clear:
                event.data.pop("reason", None)
            shown.append(event)
        elif row.kind == "run_started" or is_clear:
            shown.append(event)
        elif row.kind in _ALWAYS_TOLD:
            shown.append(event.model_copy(update={"data": row.data}))
    return shown


def _is_before_hidden(viewer: Viewer, run: RunRow, step: int | None) -> bool:
    hidden = viewer.first_hidden_step(run)
    return hidden is None or (step is not None and step < hidden)


def show_event(tx: Transaction, row: EventRow) -> Event:
    data: JsonObject = {}
    for content in row.contents:
        data |= tx.read_content(content)
    where = {"seq": row.seq, "at": row.at, "kind": row.kind, "step": row.step, "actor": row.actor}
    is_erased = not data.keys() - {"digest"} and not all(map(tx.read_content, row.contents))
    return Event(**where, data=row.data | data, erased=is_erased)


def show_notification(tx: Transaction, row: NotificationRow, settings: Settings) -> Notification:
    message = tx.read_content(row.message)
    return Notification(
        id=row.id,
        kind=row.kind,
        recipient=row.recipient,
        run=row.run_id,
        action=row.action_id,
        subject=message.get("subject", ""),
        text=message.get("text", ""),
        at=row.created_at,
        link=settings.link(page_of(row)),
    )


def page_of(row: NotificationRow) -> str:
    return _PAGES.get(row.kind) or (f"/actions/{row.action_id}" if row.action_id else f"/runs/{row.run_id}")


def _questions(tx: Transaction, run: RunRow) -> list[tuple[StepRow, Question]]:
    steps = runs.questions_of(tx, run)
    tx.preload(content for step in steps for content in (step.call, step.outcome))
    shown = []
    for step in steps:
        if asked := tx.read_content(step.call).get("args"):
            answer = tx.read_content(step.outcome).get("result", {}).get("answer")
            text, options = asked.get("question", ""), asked.get("options", [])
            shown.append((step, Question(step=step.step, text=text, options=options, answer=answer)))
    return shown


def _contents_of(rows: Sequence[ActionRow]) -> list[str | None]:
    return [
        content for row in rows for content in (row.call, row.proposal, row.verdict, row.note, row.outcome)
    ]
