"""Queries about one run: its steps, its actions and its undos."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, Text, all_, any_, bindparam, func, select
from sqlalchemy.dialects.postgresql import ARRAY

from blastwall.domain.findings import Finding
from blastwall.domain.steps import WORKFLOW_VERSION
from blastwall.domain.verdicts import Proposal
from blastwall.infra.statements import Prepared
from blastwall.ledger import records
from blastwall.ledger.rows import ActionRow, RunRow, StepKind, StepRow, TurnRow, UndoRow
from blastwall.ledger.tables import actions, events, runs, steps, turns, undos
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import NEVER_HAPPENED, ActionState, RunKind, UndoOutcome
from blastwall_client.verdicts import Notice

_RUN = Prepared(select(runs).where(runs.c.id == bindparam("id")))
_STEPS = select(steps).where(steps.c.run_id == bindparam("run_id")).order_by(steps.c.step)
_STEP = Prepared(_STEPS.where(steps.c.step == bindparam("step")))
_PENDING_STEPS = _STEPS.where(~steps.c.done)
_ALL_STEPS, _ALL_PENDING = Prepared(_STEPS), Prepared(_PENDING_STEPS)
_news = select(events.c.step).where(
    events.c.chain == bindparam("run_id"),
    events.c.seq > bindparam("after"),
    events.c.seq <= bindparam("until"),
    events.c.kind == any_(bindparam("kinds")),
)
_STEPS_SINCE = Prepared(_STEPS.where(steps.c.step == any_(func.array(_news.scalar_subquery()))))
_of_run = select(turns).where(turns.c.run_id == bindparam("run_id"))
_TURNS, _TURN = (
    Prepared(_of_run.order_by(turns.c.turn)),
    Prepared(_of_run.where(turns.c.turn == bindparam("turn"))),
)
_ACTION = Prepared(select(actions).where(actions.c.id == bindparam("id")))
_BY_ID = Prepared(select(actions).where(actions.c.id == any_(bindparam("ids"))))
_own = select(actions).where(actions.c.run_id == bindparam("run_id")).order_by(actions.c.step)
_in_states = _own.where(actions.c.state == any_(bindparam("states", type_=ARRAY(Text))))
_ACTIONS, _ACTIONS_IN = Prepared(_own), Prepared(_in_states)
_ACTION_AT = Prepared(_own.where(actions.c.step == bindparam("step")))
_ACTIONS_ON = Prepared(
    _in_states.where(actions.c.system == bindparam("system"), actions.c.target == bindparam("target"))
)
_WITH_PAYLOAD = Prepared(
    select(actions)
    .where(
        actions.c.run_id == any_(bindparam("run_ids")),
        actions.c.payload_ids.overlap(bindparam("payloads", type_=ARRAY(Text))),
    )
    .order_by(actions.c.created_at, actions.c.step)
)
_SLOTS_HELD = Prepared(
    select(func.count()).where(
        actions.c.run_id == any_(bindparam("run_ids", type_=ARRAY(Text))),
        actions.c.tool == bindparam("tool"),
        (actions.c.run_id != bindparam("run_id")) | (actions.c.step != bindparam("own_step")),
        actions.c.state != all_(bindparam("free", type_=ARRAY(Text))),
    )
)
_UNDOS = select(undos).where(undos.c.run_id == bindparam("run_id")).order_by(undos.c.position)
_NEXT_UNDO = _UNDOS.where(
    undos.c.outcome == UndoOutcome.PENDING, undos.c.position >= bindparam("start")
).limit(1)


def run(tx: Transaction, run_id: str) -> RunRow | None:
    return tx.row(RunRow, _RUN, id=run_id)


def runs_by_id(tx: Transaction, ids: Collection[str]) -> dict[str, RunRow]:
    return {
        row.id: row for row in tx.rows(RunRow, select(runs).where(runs.c.id.in_(ids)).order_by(runs.c.id))
    }


def with_writes_in(tx: Transaction, states: Collection[ActionState]) -> Sequence[str]:
    query = select(actions.c.run_id).where(actions.c.state.in_(states)).distinct()
    return tx.connection.scalars(query.order_by(actions.c.run_id)).all()


def run_by_client_id(tx: Transaction, requester: str, client_id: str) -> RunRow | None:
    same_id = runs.c.client_id.in_(tx.with_pseudonyms(client_id))
    return tx.row(RunRow, select(runs).where(runs.c.requester == requester, same_id))


def claim_overdue(tx: Transaction, grace: timedelta, limit: int) -> list[RunRow]:
    """Runs whose workflow should have reported by now. Each is left to its claimant for a while."""
    overdue = select(runs.c.id).where(runs.c.due_at < tx.now - grace).order_by(runs.c.due_at).limit(limit)
    claimed = runs.c.id.in_(overdue.with_for_update(key_share=True, skip_locked=True))
    return tx.rows(RunRow, runs.update().where(claimed).values(due_at=tx.now + grace).returning(runs))


def make_outdated_overdue(tx: Transaction, by: timedelta) -> None:
    """The open runs whose workflow an earlier release began."""
    outdated = runs.c.due_at.is_not(None), runs.c.workflow_version < WORKFLOW_VERSION
    tx.connection.execute(runs.update().where(*outdated).values(due_at=tx.now - by))


def mark_restarted(tx: Transaction, run_id: str) -> None:
    tx.connection.execute(runs.update().where(runs.c.id == run_id).values(workflow_version=WORKFLOW_VERSION))


def turns_of(tx: Transaction, run_id: str) -> list[TurnRow]:
    return tx.rows(TurnRow, _TURNS, run_id=run_id)


def turn(tx: Transaction, run_id: str, number: int) -> TurnRow | None:
    return tx.row(TurnRow, _TURN, run_id=run_id, turn=number)


def steps_of(tx: Transaction, run_id: str) -> list[StepRow]:
    return tx.rows(StepRow, _ALL_STEPS, run_id=run_id)


def steps_since(tx: Transaction, run_id: str, after: int, until: int, kinds: list[str]) -> list[StepRow]:
    """Those with an event of these kinds between two places in the run's trace."""
    return tx.rows(StepRow, _STEPS_SINCE, run_id=run_id, after=after, until=until, kinds=kinds)


def step(tx: Transaction, run_id: str, number: int) -> StepRow | None:
    return tx.row(StepRow, _STEP, run_id=run_id, step=number)


def step_by_client_id(tx: Transaction, run_ids: Collection[str], client_id: str) -> StepRow | None:
    return tx.row(StepRow, select(steps).where(steps.c.client_id == client_id, steps.c.run_id.in_(run_ids)))


def pending_steps(tx: Transaction, run_id: str) -> list[StepRow]:
    return tx.rows(StepRow, _ALL_PENDING, run_id=run_id)


def first_pending_step(tx: Transaction, run_id: str) -> StepRow | None:
    return tx.row(StepRow, _PENDING_STEPS.limit(1), run_id=run_id)


def reads_of(tx: Transaction, run_id: str, tools: Collection[str] | None) -> list[StepRow]:
    """Those that were made, with one of these tools or with any."""
    made = _STEPS.where(steps.c.kind == StepKind.READ, steps.c.outcome.is_not(None))
    return tx.rows(StepRow, made if tools is None else made.where(steps.c.tool.in_(tools)), run_id=run_id)


def questions_of(tx: Transaction, of: RunRow) -> list[StepRow]:
    """Those that were put to its requester, answered or not."""
    return steps_since(tx, of.id, 0, of.event_seq, ["question_asked"])


def open_question(tx: Transaction, run_id: str) -> StepRow | None:
    return tx.row(StepRow, _PENDING_STEPS.where(steps.c.kind == StepKind.QUESTION), run_id=run_id)


def tally(tx: Transaction, run_id: str, kind: str, key: str) -> dict[str, int]:
    """How many of the run's events of this kind have each value of `key`."""
    value = events.c.data[key].astext.label("value")
    query = select(value, func.count()).where(events.c.chain == run_id, events.c.kind == kind).group_by(value)
    return dict(tx.connection.execute(query.order_by(value)).all())


def reads_made(tx: Transaction, run_id: str, tool: str) -> int:
    mine = (steps.c.run_id == run_id, steps.c.tool == tool, steps.c.kind == StepKind.READ)
    return tx.connection.execute(select(func.count()).where(*mine)).scalar_one()


def action(tx: Transaction, action_id: str) -> ActionRow | None:
    return tx.row(ActionRow, _ACTION, id=action_id)


def actions_by_id(tx: Transaction, ids: Collection[str]) -> dict[str, ActionRow]:
    found = tx.rows(ActionRow, _BY_ID, ids=list(ids)) if ids else []
    return {row.id: row for row in found}


def actions_behind(tx: Transaction, made: Sequence[StepRow]) -> dict[str, ActionRow]:
    """Those of these steps, by id. A repeat's may be of a run that this one continues."""
    return actions_by_id(tx, {row.action_id for row in made if row.action_id})


def action_at(tx: Transaction, run_id: str, number: int) -> ActionRow:
    (found,) = tx.rows(ActionRow, _ACTION_AT, run_id=run_id, step=number)
    return found


def actions_of(
    tx: Transaction, run_id: str, states: Collection[ActionState] | None = None
) -> list[ActionRow]:
    if states is None:
        return tx.rows(ActionRow, _ACTIONS, run_id=run_id)
    return tx.rows(ActionRow, _ACTIONS_IN, run_id=run_id, states=_values(states))


def concerned_by(tx: Transaction, of: RunRow) -> list[ActionRow]:
    """A run's own writes and those that its roll-back takes too, or those on an undo's list."""
    if of.kind is not RunKind.UNDO:
        return [action for run_id in (of.id, *of.stops_too) for action in actions_of(tx, run_id)]
    return tx.rows(
        ActionRow, select(actions).join(undos).where(undos.c.run_id == of.id).order_by(undos.c.position)
    )


def actions_on(
    tx: Transaction, run_id: str, system: str, target: str, states: Collection[ActionState]
) -> list[ActionRow]:
    return tx.rows(
        ActionRow, _ACTIONS_ON, run_id=run_id, system=system, target=target, states=_values(states)
    )


def with_payload(tx: Transaction, run_ids: list[str], *payload_ids: str) -> list[ActionRow]:
    """With any of these, oldest first."""
    return tx.rows(ActionRow, _WITH_PAYLOAD, run_ids=run_ids, payloads=tx.with_pseudonyms(*payload_ids))


def later_tries(tx: Transaction, action: ActionRow) -> list[ActionRow]:
    return tx.rows(ActionRow, select(actions).where(actions.c.earlier_tries.contains([action.id])))


def proposing_again(tx: Transaction, run_ids: list[str]) -> set[str]:
    """The runs in which writes of these were tried again."""
    query = select(actions.c.proposed_again).where(actions.c.run_id.in_(run_ids))
    return set(tx.connection.scalars(query.where(actions.c.proposed_again.is_not(None))))


def slots_held(tx: Transaction, of: RunRow, tool: str, own_step: int = 0) -> int:
    """By its other actions, or carried over. One is held from the gate until its write certainly fails."""
    chosen = {"run_id": of.id, "tool": tool, "own_step": own_step, "free": _values(NEVER_HAPPENED)}
    return int(_SLOTS_HELD.value(tx.connection, run_ids=of.sharing_caps, **chosen)) + of.carried(tool)


def proposals_of(tx: Transaction, rows: Sequence[ActionRow]) -> list[Proposal]:
    tx.preload(row.proposal for row in rows)
    return [proposal_of(tx, row) for row in rows]


def task_of(tx: Transaction, run: RunRow) -> str:
    """Empty once it has been erased."""
    task: str = tx.read_content(run.request).get("task", "")
    return task


def reasons_of(tx: Transaction, row: ActionRow) -> list[Notice]:
    """Why the action came to its present state."""
    return [Notice(**reason) for reason in tx.read_content(row.note).get("reasons", [])]


def proposal_of(tx: Transaction, row: ActionRow) -> Proposal:
    # The columns stand in for content that has been erased.
    columns = {"tool": row.tool, "tier": row.tier, "target": row.target, "args": {}}
    return Proposal(
        **columns | tx.read_content(row.proposal), receipt_target=row.receipt_record and row.target
    )


def undos_of(tx: Transaction, run_id: str) -> list[UndoRow]:
    return tx.rows(UndoRow, _UNDOS, run_id=run_id)


def next_undo(tx: Transaction, run_id: str, start: int = 1) -> UndoRow | None:
    return tx.row(UndoRow, _NEXT_UNDO, run_id=run_id, start=start)


def finding_of(tx: Transaction, undo: UndoRow) -> Finding:
    return Finding(**tx.read_content(undo.finding))


def last_sent_undo(tx: Transaction, action_id: str) -> UndoRow | None:
    sent = select(undos).where(undos.c.action_id == action_id, undos.c.sent_at.is_not(None))
    return tx.row(UndoRow, sent.order_by(undos.c.run_id.desc()).limit(1))


def undo_at(tx: Transaction, run_id: str, position: int) -> UndoRow:
    (found,) = tx.rows(UndoRow, _UNDOS.where(undos.c.position == position), run_id=run_id)
    return found


def newer_on_undo_list(
    tx: Transaction, undo: UndoRow, action: ActionRow, outcomes: Collection[UndoOutcome]
) -> list[ActionRow]:
    """The newer writes to the same record on this undo's list that came to one of `outcomes`."""
    above = (undos.c.run_id == undo.run_id, undos.c.position < undo.position, _came_to(outcomes))
    same = select(actions).join(undos).where(*above, records.same_as(tx, action))
    return tx.rows(ActionRow, same.order_by(undos.c.position))


def older_on_undo_list(tx: Transaction, undo: UndoRow, action: ActionRow) -> list[ActionRow]:
    """The writes to the same record that come later on this undo's list, newest first."""
    below = (undos.c.run_id == undo.run_id, undos.c.position > undo.position)
    same = select(actions).join(undos).where(*below, records.same_as(tx, action))
    return tx.rows(ActionRow, same.order_by(undos.c.position))


def undos_of_newer_writes(tx: Transaction, undo: UndoRow, action: ActionRow) -> list[UndoRow]:
    """What has undone later writes to the record, or in this preview would. The newest write comes first."""
    foreseen = (undos.c.run_id == undo.run_id) & _came_to([UndoOutcome.WOULD_UNDO])
    later = records.same_as(tx, action), actions.c.sent_at > (action.sent_at or action.created_at)
    query = select(undos).join(actions).where(*later, (undos.c.outcome == UndoOutcome.UNDONE) | foreseen)
    return tx.rows(UndoRow, query.order_by(actions.c.sent_at.desc()))


def _came_to(outcomes: Collection[UndoOutcome]) -> ColumnElement[bool]:
    """Until a write's own turn comes, the check of it stands in."""
    is_pending = undos.c.outcome == UndoOutcome.PENDING
    return undos.c.outcome.in_(outcomes) | (is_pending & undos.c.checked.in_(outcomes))


def _values(states: Collection[ActionState]) -> list[str]:
    return [state.value for state in states]
