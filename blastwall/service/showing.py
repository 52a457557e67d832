"""Turning the ledger's rows into what the caller is shown."""

from collections.abc import Sequence

from blastwall.domain.states import ActionState, RunKind
from blastwall.domain.values import JsonObject
from blastwall.domain.views import Action, Event, Notification, Question, Run, UndoItem
from blastwall.ledger import runs
from blastwall.ledger.rows import ActionRow, EventRow, NotificationRow, RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.tools.catalog import Catalog


def show_run(tx: Transaction, catalog: Catalog, run: RunRow) -> Run:
    rows = runs.concerned_by(tx, run)
    undos = runs.undos_of(tx, run.id) if run.kind is RunKind.UNDO or run.rolling_back else []
    tx.preload([run.request, run.result, *(undo.note for undo in undos), *_contents_of(rows)])
    actions = {row.id: show_action(tx, catalog, row) for row in rows}
    closed = not run.status.is_open
    request, result = tx.open(run.request), tx.open(run.result) if closed else {}
    return Run(
        id=run.id,
        kind=run.kind,
        user=run.requester,
        agent=run.agent,
        planner=run.planner,
        thread=run.thread,
        continues=run.continues,
        continued_as=run.terms.get("continued_as"),
        settled=run.settled,
        restored="restored" in run.terms,
        question=_question(tx, run) if run.asking_until else None,
        task=request.get("task", ""),
        dry_run=run.dry_run,
        status=run.status,
        stop_reason=run.ending if closed else None,
        answer=result.get("answer"),
        value=result.get("value"),
        citations=result.get("citations", []),
        warnings=request.get("warnings", []),
        actions=list(actions.values()),
        undo=[
            UndoItem(
                action=undo.action_id,
                tool=actions[undo.action_id].tool,
                target=actions[undo.action_id].target,
                outcome=undo.outcome,
                reason=tx.open(undo.note).get("reason"),
                restores=actions[undo.action_id].before,
            )
            for undo in undos
        ],
        turns=run.turns,
        tokens=run.tokens,
        created_at=run.created_at,
        updated_at=run.updated_at,
    )


def show_actions(tx: Transaction, catalog: Catalog, rows: Sequence[ActionRow]) -> list[Action]:
    tx.preload(_contents_of(rows))
    return [show_action(tx, catalog, row) for row in rows]


def show_action(tx: Transaction, catalog: Catalog, row: ActionRow) -> Action:
    tx.preload(_contents_of([row]))
    proposal, verdict, tool = runs.proposal_of(tx, row), tx.open(row.verdict), catalog.writes.get(row.tool)
    return Action(
        id=row.id,
        run=row.run_id,
        step=row.step,
        user=row.requester,
        agent=row.agent,
        tool=row.tool,
        tier=row.tier,
        target=row.target,
        args=proposal.args,
        before=proposal.before,
        after=proposal.after,
        digest=row.digest,
        key=row.key,
        state=row.state,
        reasons=(tx.open(row.note) or verdict).get("reasons", []),
        warnings=verdict.get("warnings", []),
        origins=proposal.origins,
        checks=verdict.get("checks", []),
        reason=tx.open(row.call).get("reason"),
        receipt=tx.open(row.outcome).get("receipt"),
        approver=row.approver,
        edited=row.edited,
        escalated=row.escalated,
        batch=row.batch,
        undoable=tool is not None and tool.has("undo") and bool(tx.open(row.proposal)),
        created_at=row.created_at,
        expires_at=row.expires_at if row.state in (ActionState.AWAITING, ActionState.APPROVED) else None,
    )


def show_event(tx: Transaction, row: EventRow) -> Event:
    data: JsonObject = {}
    for content in row.contents:
        data |= tx.open(content)
    where = {"seq": row.seq, "at": row.at, "kind": row.kind, "step": row.step, "actor": row.actor}
    return Event(**where, data=row.data | data, erased=bool(row.contents) and not data)


def show_notification(tx: Transaction, row: NotificationRow) -> Notification:
    message = tx.open(row.message)
    return Notification(
        id=row.id,
        kind=row.kind,
        recipient=row.recipient,
        run=row.run_id,
        action=row.action_id,
        subject=message.get("subject", ""),
        text=message.get("text", ""),
        at=row.created_at,
    )


def _question(tx: Transaction, run: RunRow) -> Question | None:
    if (step := runs.open_question(tx, run.id)) is None:
        return None
    asked = tx.open(step.call).get("args", {})
    return Question(step=step.step, text=asked.get("question", ""), options=asked.get("options", []))


def _contents_of(rows: Sequence[ActionRow]) -> list[str | None]:
    return [
        content for row in rows for content in (row.call, row.proposal, row.verdict, row.note, row.outcome)
    ]
