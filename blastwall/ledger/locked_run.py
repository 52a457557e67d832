"""A run, locked for one transaction. Every change to a run, its steps and its actions goes through here."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam
from sqlalchemy.dialects.postgresql import insert

from blastwall.domain.ids import new_id
from blastwall.domain.people import SYSTEM
from blastwall.domain.values import JsonObject
from blastwall.infra.statements import Prepared
from blastwall.ledger import tables, write_endings
from blastwall.ledger.rows import (
    IN_USE,
    ActionRow,
    Content,
    RunRow,
    StepRow,
    TurnRow,
    UndoRow,
    WebhookRow,
    changed,
)
from blastwall.ledger.snapshots import lock_run
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import TRANSITIONS, ActionState, PlannerKind, is_settling
from blastwall_client.verdicts import Notice

_new = insert(tables.runs).values({column.name: bindparam(column.name) for column in tables.runs.c})
_CREATE = Prepared(_new.on_conflict_do_nothing(constraint="runs_client_id").returning(tables.runs.c.id))


def new_run(tx: Transaction, request: JsonObject, **columns: Any) -> RunRow:
    """A row for `LockedRun.start`, with a new id and its request stored."""
    run_id = new_id("run")
    content = tx.store_content(run_id, request)
    return RunRow(id=run_id, request=content, created_at=tx.now, updated_at=tx.now, **columns)


class LockedRun:
    def __init__(self, tx: Transaction, run: RunRow) -> None:
        self.tx = tx
        self.run = self._stored = run
        self.sends_next = False
        """Its next step sends a write, so another transaction on the run is sure to follow soon."""
        self._sleeps_until: datetime | None = None
        self._ended: list[tuple[ActionRow, str]] = []
        tx.locked[run.id] = self
        tx.before_commit.append(self._save)

    @classmethod
    def lock(cls, tx: Transaction, run_id: str) -> "LockedRun":
        """Locks go in one order: an undo run, a run that it undoes, payloads, controls, rates, a record."""
        if isinstance(locked := tx.locked.get(run_id), cls):
            return locked
        run, tx.now = lock_run(tx, run_id)
        return cls(tx, run)

    @classmethod
    def start(cls, tx: Transaction, run: RunRow, *contents: Content, **data: Any) -> "LockedRun":
        """Store a new run that has no client id, and begin its trace."""
        locked = cls.try_start(tx, run, *contents, **data)
        assert locked is not None
        return locked

    @classmethod
    def try_start(
        cls, tx: Transaction, run: RunRow, *contents: Content, actor: str | None = None, **data: Any
    ) -> "LockedRun | None":
        """None if the requester already has a run with this client id. `actor` defaults to the requester."""
        if not _CREATE.rows(tx.connection, vars(run)):
            return None
        locked = cls(tx, run)
        locked.record("run_started", run.request, *contents, actor=actor or run.requester, **data)
        return locked

    @property
    def now(self) -> datetime:
        return self.tx.now

    def set(self, **changes: Any) -> None:
        self.run = changed(self.run, **changes)

    def sleep_until(self, when: datetime) -> None:
        """Set when the sweeper next checks the run. The workflow has seen every change so far."""
        self._sleeps_until = when

    def store_content(self, value: JsonObject) -> Content:
        return self.tx.store_content(self.run.id, value)

    def store_reasons(self, *reasons: Notice) -> Content:
        return self.store_content({"reasons": [reason.model_dump() for reason in reasons]})

    def record(
        self, kind: str, *contents: Content | None, step: int | None = None, actor: str = SYSTEM, **data: Any
    ) -> None:
        """Add a trace event. `data` is for ids, states and counts; all else goes in `contents`."""
        head = self.run.event_seq, self.run.event_hash
        kept = [content for content in contents if content]
        seq, digest = self.tx.append(
            self.run.id, head, kind=kind, step=step, actor=actor, data=data, contents=kept
        )
        self.set(event_seq=seq, event_hash=digest, updated_at=self.now)

    def add_turn(self, turn: TurnRow) -> None:
        self.tx.insert(tables.turns, [turn])

    def add_steps(self, *steps: StepRow) -> None:
        self.tx.insert(tables.steps, steps)
        self.set(last_step=max([self.run.last_step, *(step.step for step in steps)]))

    def add_action(self, action: ActionRow) -> None:
        self.tx.insert(tables.actions, [action])

    def add_undos(self, undos: Sequence[UndoRow]) -> None:
        self.tx.insert(tables.undos, undos)

    def update_step(self, step: StepRow, **changes: Any) -> StepRow:
        return self.tx.update(tables.steps, step, **changes)

    def update_undo(self, undo: UndoRow, **changes: Any) -> UndoRow:
        return self.tx.update(tables.undos, undo, **changes)

    def update_action(self, action: ActionRow, **changes: Any) -> ActionRow:
        """For all but its state, which changes only with `transition`."""
        assert "state" not in changes
        return self.tx.update(tables.actions, action, **changes)

    def note(self, action: ActionRow, kind: str, *contents: Content | None, **data: Any) -> None:
        """Add a trace event about an action. A digest confirms a guess at its payload, so it is content."""
        if digest := data.pop("digest", None):
            contents = (*contents, self.store_content({"digest": digest}))
        self.record(kind, *contents, step=action.step, action=action.id, tool=action.tool, **data)

    def transition(
        self,
        action: ActionRow,
        state: ActionState,
        *reasons: Notice,
        actor: str = SYSTEM,
        kind: str | None = None,
        contents: Sequence[Content | None] = (),
        data: JsonObject | None = None,
        **changes: Any,
    ) -> ActionRow:
        """Change an action's state, trace it, and tell those who must hear of its ending."""
        if action.run_id != self.run.id or state not in TRANSITIONS.get(action.state, ()):
            raise ValueError(f"action {action.id} cannot go from {action.state} to {state}")
        note = self.store_reasons(*reasons) if reasons else None
        self.note(action, kind or f"write_{state}", *contents, note, actor=actor, state=state, **data or {})
        changes = {"state": state, "note": note, **changes}
        if action.held:
            changes.setdefault("held", False)
        if (action.state, state) == (ActionState.AWAITING, ActionState.APPROVED):
            changes |= {"approved_at": self.now, "deferrals": 0}
        if write_endings.needs_attention(self, changed(action, **changes), actor) != action.needs_attention:
            changes["needs_attention"] = not action.needs_attention
        action = self._set_state(action, changes)
        if write_endings.is_told(self.run, action):
            self._ended.append((action, actor))
        return action

    def put_in_doubt(self, action: ActionRow, state: ActionState, reason: Notice, **changes: Any) -> None:
        """It may skip states: after a restore, the steps between may be among those lost."""
        note = self.store_reasons(reason)
        self.note(action, f"write_{state}", note, state=state, restored_from=action.state)
        self._set_state(action, {"state": state, "note": note, **changes})

    def _set_state(self, action: ActionRow, changes: dict[str, Any]) -> ActionRow:
        new = changed(action, **changes)
        if new.uses_record or action.uses_record or new.state is ActionState.APPLIED:
            changes = changes | {"in_use_until": IN_USE if new.uses_record else self.now}
        if "webhook" in self.run.terms and is_settling(action.state, new.state):
            self.tx.insert(
                tables.webhooks,
                [
                    WebhookRow(
                        id=new_id("msg"),
                        action_id=new.id,
                        state=new.state,
                        created_at=self.now,
                        due_at=self.now,
                    )
                ],
            )
        return self.tx.update(tables.actions, action, **changes)

    def _save(self) -> None:
        write_endings.tell(self, self._ended)
        stored, run = self._stored, self.run
        if not run.status.is_open:
            self.set(due_at=None)
        elif self._sleeps_until or run != stored:
            # Every change marks the run as due, so the sweeper wakes it if the signal is lost.
            self.set(due_at=self._sleeps_until or self.now)
        changes = {name: value for name, value in vars(self.run).items() if value != getattr(stored, name)}
        caller_waits = run.planner is PlannerKind.EXTERNAL and "event_seq" in changes
        if caller_waits or "status" in changes:
            self.tx.announce(run.id)
        self.tx.update(tables.runs, stored, **changes)
