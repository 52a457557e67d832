"""The account of a write: who did what about it, when and why. It is read from the trace."""

import json
from collections.abc import Sequence

from blastwall.domain.people import SYSTEM
from blastwall.domain.values import Json, JsonObject, shorten
from blastwall.domain.verdicts import EGRESS
from blastwall.ledger import runs
from blastwall.ledger.audit import past
from blastwall.ledger.rows import ActionRow, EventRow, RunRow
from blastwall.service.access.visibility import Viewer
from blastwall_client.states import ActionState, StopReason
from blastwall_client.views import AccountEntry

_VALUE_CHARS = 60
_Deed = tuple[str, str]
"""An entry's kind, and its sentence."""

_BY_BLASTWALL: dict[str, _Deed] = {
    "write_awaiting": ("asked", "Put to the approvers."),
    "approval_escalated": ("escalated", "Escalated, as it was not decided in time."),
    "write_denied": ("denied", "Denied by the gate."),
    "write_expired": ("expired", "Expired."),
    "write_cancelled": ("cancelled", "Dropped before it was sent."),
    "write_simulated": ("simulated", "Simulated, as this is a dry run."),
    "write_deferred": ("deferred", "Not taken by the receiver, and kept for another try."),
    "write_in_doubt": ("in_doubt", "Sent, and no answer came."),
    "write_applied": ("applied", "Done."),
    "write_failed": ("failed", "Failed, and so not done."),
    "write_unknown": ("unknown", "Its outcome became unknown."),
    "late_receipt": ("late", "The receiver's answer came late, and says that it was done."),
    "write_duplicated": ("late", "Another try of it was done too, so it was done twice."),
    "late_undo": ("late", "The receiver's answer to an undo came late, and says that it was done."),
    "write_undo_failed": ("undo_failed", "An undo of it failed."),
    "write_conflict": ("conflict", "An undo of it met a conflict."),
    "write_undone": ("undone", "Undone."),
}
_BY_A_PERSON: dict[str, _Deed] = {
    "write_edited": ("edited", "Edited by {by}."),
    "approval_counted": ("approved", "{by} gave one of the approvals that it takes."),
    "write_approved": ("approved", "Approved by {by}."),
    "write_rejected": ("rejected", "Rejected by {by}."),
    "write_cancelled": ("withdrawn", "Withdrawn by {by}."),
    "write_applied": ("resolved", "Resolved by {by}: it was done."),
    "write_failed": ("resolved", "Resolved by {by}: it was not done."),
    "write_undone": ("resolved", "Resolved by {by}: it was undone."),
    "receipt_given": ("resolved", "{by} gave it its receipt."),
    "write_dismissed": ("dismissed", "Left in place by {by}, after an undo did not go through."),
    "write_overwritten": ("overwritten", "Overwritten when {by} forced the undo of an earlier write."),
    "proposed_again": ("proposed_again", "Proposed again by {by}."),
    "left_undone": ("left_undone", "Left undone by {by}."),
    "duplicate_kept": ("dismissed", "Left in place by {by}, although it was done twice."),
    "note_added": ("noted", "{by} added a note."),
    "decision_refused": ("refused", "{by} tried to {decision} it, which was refused."),
}
_UNDO_ENDINGS = ("write_undone", "write_conflict", "write_undo_failed")
_TOLD = {*_BY_BLASTWALL, *_BY_A_PERSON}
_NEEDS_NO_CAUSE = ("requested", "escalated", "simulated")


def accounts_of(viewer: Viewer, rows: Sequence[ActionRow]) -> dict[str, list[AccountEntry]]:
    """By write, for writes that the viewer may see. The number of queries does not grow with theirs."""
    if not rows:
        return {}
    tx, traces = viewer.tx, past.traces(viewer.tx, rows)
    for event in tx.events:  # Those of this transaction are not in the table yet.
        if event.step is not None and event.data.get("action") in traces:
            traces[event.data["action"]].append(event)
    events = [event for trace in traces.values() for event in trace]
    linked = {run_id for event in events if (run_id := _linked_run(event))}
    related = runs.runs_by_id(tx, linked | {row.run_id for row in rows})
    told = [event for event in events if event.kind in _TOLD]
    told += [event for row in rows if row.edited for event in traces[row.id]]
    tx.preload([*(each for event in told for each in event.contents), *(related[i].request for i in linked)])
    seen = {run_id: related[run_id] for run_id in linked if viewer.sees_run(related[run_id])}
    return {row.id: _Account(viewer, row, related[row.run_id], seen).of(traces[row.id]) for row in rows}


def reason_of_undo(request: JsonObject) -> str | None:
    """Release 0.1.0 kept it only at the end of the undo's task."""
    why = request["why"] if "why" in request else request.get("task", "").partition(": ")[2]
    return why or None


class _Account:
    def __init__(self, viewer: Viewer, action: ActionRow, run: RunRow, seen: dict[str, RunRow]) -> None:
        self._tx, self._action, self._run, self._seen = viewer.tx, action, run, seen
        self._viewer = viewer
        self._state: str = ActionState.PROPOSED
        self._args: JsonObject | None = None
        self._is_forced = False
        self._entries: list[AccountEntry] = []

    def of(self, trace: Sequence[EventRow]) -> list[AccountEntry]:
        for event in trace:
            said = self._said(event) if event.kind in _TOLD or self._action.edited else {}
            # Release 0.1.0 recorded force only when the undo began.
            self._is_forced = event.data.get("force", self._is_forced)
            if deed := self._deed(event, said):
                self._add(event, deed, said)
            self._state, self._args = event.data.get("state", self._state), said.get("args", self._args)
        return self._entries

    def _said(self, event: EventRow) -> JsonObject:
        return {name: value for each in event.contents for name, value in self._tx.read_content(each).items()}

    def _add(self, event: EventRow, deed: _Deed, said: JsonObject) -> None:
        (kind, text), linked = deed, _linked_run(event)
        entry = AccountEntry(
            seq=event.seq,
            at=event.at,
            kind=kind,
            by=self._person(event, kind),
            text=text,
            why=None if kind in _NEEDS_NO_CAUSE else self._why(event, kind, said),
            run=linked if linked in self._seen and linked != self._run.id else None,
        )
        last = self._entries[-1] if self._entries else None
        # A receiver that is down is tried many times, and the first time says it all.
        if not (
            last
            and kind in ("deferred", "in_doubt", "refused")
            and (last.text, last.why) == (text, entry.why)
        ):
            self._entries.append(entry)

    def _person(self, event: EventRow, kind: str) -> str | None:
        if kind == "requested":
            return self._run.terms["hand_off_to"][0] if self._action.again_of else self._run.requester
        if kind == "cancelled" and self._run.ending is StopReason.CANCELLED:
            return self._run.ended_by
        return None if event.actor == SYSTEM else event.actor

    def _deed(self, event: EventRow, said: JsonObject) -> _Deed | None:
        if event.kind == "write_proposed":
            return None if self._entries else ("requested", self._request(event))
        if event.kind in _UNDO_ENDINGS and "undo_run" in event.data:
            return self._undo(event, said)
        if event.actor == SYSTEM or event.kind not in _BY_A_PERSON:
            return self._own_deed(event)
        kind, text = _BY_A_PERSON[event.kind]
        if kind == "edited" and self._args is not None and "args" in said:
            return kind, f"Edited by {event.actor}: {_differences(self._args, said['args'])}."
        if event.kind == "write_approved" and (approvers := event.data.get("approvers")):
            return kind, f"Approved by {', '.join(approvers)}."
        if event.kind == "write_applied" and self._state != ActionState.UNKNOWN:
            text = "Resolved by {by}: it was not undone."
        return kind, text.format(by=event.actor, decision=event.data.get("decision", "decide"))

    def _own_deed(self, event: EventRow) -> _Deed | None:
        if event.kind == "write_awaiting" and any(entry.kind == "asked" for entry in self._entries):
            return "asked", "Put to the approvers again."
        if event.kind == "write_cancelled" and (name := self._person(event, "cancelled")):
            return "cancelled", f"Dropped when {name} cancelled its run."
        if event.kind == "write_applied" and self._action.tier == EGRESS:
            return "applied", "Let out."
        if event.kind == "write_applied" and self._state in (ActionState.UNKNOWN, ActionState.FAILED):
            return "applied", "Done after all, as the receiver's late answer shows."
        return _BY_BLASTWALL.get(event.kind)

    def _request(self, event: EventRow) -> str:
        run = self._run
        if self._action.again_of:
            return f"Proposed again by {self._person(event, 'requested')}, for {run.requester}."
        who = f"the trigger {run.terms['trigger']} for " if "trigger" in run.terms else ""
        return f"Requested by {who}{run.requester}, through the agent {run.agent}."

    def _undo(self, event: EventRow, said: JsonObject) -> _Deed:
        is_roll_back, name = event.data["undo_run"] == self._run.id, event.actor
        undo = f"{'a forced' if self._is_forced else 'an'} undo by {name}"
        undo = "its run's roll-back" if is_roll_back else undo
        if event.kind == "write_conflict":
            return "conflict", f"Not undone: {undo} met a conflict."
        if event.kind == "write_undo_failed":
            return "undo_failed", f"{undo[0].upper()}{undo[1:]} failed."
        if any(reason["code"] == "already_right" for reason in said.get("reasons", [])):
            return "undone", f"Found already put right, in {undo}."
        if kept := said.get("kept"):
            return "merged", f"Undone by {name}, but for {', '.join(kept)}, which had been changed since."
        if self._is_forced:
            lost = self._viewer.later_values(self._action, name, said.get("overwritten") or {})
            over = f", overwriting {_values(self._viewer.masked(self._action, lost))}" if lost else ""
            return "forced", f"Undone by force by {name}{over}."
        if is_roll_back and self._run.ending is StopReason.CANCELLED:
            return "rolled_back", f"Rolled back when {self._run.ended_by} cancelled its run."
        if is_roll_back:
            return "rolled_back", f"Rolled back when its run stopped ({self._run.ending})."
        return "undone", f"Undone by {name}."

    def _why(self, event: EventRow, kind: str, said: JsonObject) -> str | None:
        messages = [reason["message"] for reason in said.get("reasons", [])]
        if kind == "refused":  # An error's message is no sentence of its own.
            messages = [f"{each[:1].upper()}{each[1:].rstrip('.')}." for each in messages]
        if event.actor == SYSTEM or kind in ("conflict", "undo_failed", "refused"):
            return " ".join(messages) or None
        # A person's note is stored as the end of a sentence such as "Approved by lee: ...".
        note = said.get("note") or "".join(messages[:1]).partition(f" {event.actor}: ")[2]
        undo = self._seen.get(event.data.get("undo_run", ""))
        if not note and undo and undo.id != self._run.id:
            return reason_of_undo(self._tx.read_content(undo.request))
        return note or None


def _linked_run(event: EventRow) -> str | None:
    return event.data.get("run" if event.kind == "proposed_again" else "undo_run")


def _spelled(value: Json) -> str:
    return "nothing" if value is None else json.dumps(value, ensure_ascii=False)


def _values(fields: JsonObject) -> str:
    parts = (f"{name} ({shorten(_spelled(value), _VALUE_CHARS)})" for name, value in fields.items())
    return shorten(", ".join(parts), 10 * _VALUE_CHARS)


def _differences(old: JsonObject, new: JsonObject) -> str:
    def difference(name: str) -> str:
        was, now = _spelled(old.get(name)), _spelled(new.get(name))
        return name if max(len(was), len(now)) > _VALUE_CHARS else f"{name} from {was} to {now}"

    changed = [difference(name) for name in old | new if old.get(name) != new.get(name)]
    return shorten(", ".join(changed), 10 * _VALUE_CHARS) or "only its preview changed"
