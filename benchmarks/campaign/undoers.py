"""The people who take writes back, and who settle what is in doubt."""

import random
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from benchmarks.campaign.deployment import ADMIN, APPROVER
from benchmarks.campaign.diary import Shown
from benchmarks.campaign.office import PAUSE_SECONDS, Office, together
from benchmarks.campaign.tools import BY_FIELD, OFFSETTING, PLAIN_UNDOS, TIER_3
from benchmarks.campaign.wire import FIELDS, FIRST_VALUE
from blastwall_client.errors import Stale
from blastwall_client.states import ActionState, RunStatus, StopReason, UndoOutcome
from blastwall_client.views import Action, Run

_RESOLVED = "unknown writes resolved"


class Undoers:
    def __init__(self, office: Office) -> None:
        self._office, self._diary, self._insist = office, office.diary, office.insist
        self._client, self._outside = office.clients[APPROVER], office.outside
        self._looking_into: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        """By action. One person at a time looks into a doubt."""

    def cancel(self, run: str) -> None:
        self._diary.taken_back.add(run)
        with suppress(Stale):
            self._insist(partial(self._client.cancel, run))
            self._office.did("cancellations")

    def undo(self, run: str, **options: Any) -> Run:
        self._diary.taken_back.add(run)
        undo = self._insist(partial(self._client.undo, run=run, **options))
        self._office.did("undos")
        self.lift_supervision(undo)
        return undo

    def undo_and_wait(self, run: str, **options: Any) -> Run:
        return self._wait(self.undo(run, **options))

    def lift_supervision(self, run: Run) -> None:
        """An undo or a roll-back puts its tools under supervision, and every later write would be asked."""
        promote = partial(self._office.clients[ADMIN].promote, agent=run.agent, reason="A drill.")
        for tool in sorted({item.tool for item in run.undo} - set(TIER_3)):
            with suppress(Stale):
                self._insist(partial(promote, tool))

    def edit_records(self, run: Run, dice: random.Random) -> None:
        # Nothing can guard a plain undo against an edit that comes just before it.
        guarded = [action for action in run.actions if action.tool not in PLAIN_UNDOS]
        records = [action.target for action in guarded if action.receipt and action.target]
        for record in dice.sample(records, min(len(records), 3)):
            self._outside.edit(record)
            self._office.did("edits by a colleague")

    def edit_fields(
        self, runs: Sequence[Run], dice: random.Random, count: int, *, racing: bool = False
    ) -> None:
        """Now and then an edit puts the field right. `racing`: an undo may be at work."""
        racing |= any(run.id in self._diary.taken_back for run in runs)
        tools = set(BY_FIELD) - set(PLAIN_UNDOS if racing else ())
        records = sorted({a.target for run in runs for a in run.actions if a.target and a.tool in tools})
        for record in dice.choices(records, k=count) if records else ():
            self._outside.edit(record, dice.choice(FIELDS), FIRST_VALUE if dice.random() < 0.2 else None)
            self._office.did("edits by a colleague")

    def merge(self, runs: Sequence[Run], dice: random.Random) -> None:
        """Preview a merge and confirm it, while colleagues edit before, between and during the two."""
        ask = partial(self._client.undo, runs=[run.id for run in runs], merge=True, dry_run=True)
        self.edit_fields(runs, dice, 3)
        for is_first in (True, False):
            preview = self._wait(self._insist(ask))
            if not preview.undo or preview.status is not RunStatus.COMPLETED:
                return
            if is_first and dice.random() < 0.25:
                self.edit_fields(runs, dice, 1)
            undo = self._confirm(preview, dice)
            if is_first and dice.random() < 0.5:
                time.sleep(dice.uniform(0, 2))
                self.edit_fields(runs, dice, 1, racing=True)
            self.lift_supervision(undo := self._wait(undo))
            if undo.stop_reason is not StopReason.STALE_PREVIEW:
                self._office.did("merges")
                for action in undo.actions:
                    if action.undo_in_doubt:
                        self.settle(action, dice, bound=True)
                return
            for action in preview.actions:  # It has said that nothing was undone.
                self._diary.previewed[action.key] = []
            self._office.did("stale previews")

    def look_into_record(self, waiting: Action, dice: random.Random) -> None:
        """Before approving a write that follows a doubt. Now and then the doubt is left unresolved."""
        for action in self._insist(partial(self._client.actions, target=waiting.target)):
            if action.state is ActionState.UNKNOWN and dice.random() < 1 / 3:
                self._outside.look_for(action.key)
                self._office.did("approvals past an unknown write")
            elif action.state is ActionState.UNKNOWN or action.undo_in_doubt:
                self.settle(action, dice)

    def settle(self, action: Action, dice: random.Random, *, bound: bool = False) -> Action:
        """Say what the receiver shows of an unknown write, or of an undo in doubt.

        If that undo was `bound` to a preview, nobody asks for another, which would allow more.
        """
        is_hasty = not bound
        with self._looking_into[action.id]:
            while True:
                action = self._insist(partial(self._client.action, action.id))
                if action.state is ActionState.UNKNOWN:
                    write = self._outside.look_for(action.key)
                    receipt = {"target": write.record} if write else None
                    self._diary.resolved.add(action.key)
                    self._resolve(action, "applied" if write else "failed", _RESOLVED, receipt=receipt)
                elif not action.undo_in_doubt:
                    return action
                elif is_hasty:  # Asking again without looking must do no harm.
                    (item,) = self.undo_and_wait(action.run, action=action.id).undo
                    is_hasty = bool(item.reason and item.reason.code == "may_still_land")
                elif self._outside.look_for(f"{action.key}-undo"):
                    self._resolve(action, "undone", "undos resolved as done")
                elif action.tool in OFFSETTING and not bound and dice.random() < 0.5:
                    self.undo_and_wait(action.run, action=action.id, force=True)  # It overwrites nothing.
                    self._office.did("undos forced")
                else:
                    self._resolve(action, "applied", "undos resolved as not done")
                time.sleep(PAUSE_SECONDS)

    def _confirm(self, preview: Run, dice: random.Random) -> Run:
        """With a double click, and now and then less one record."""
        records = sorted({str(item.target) for item in preview.undo})
        left_out = [dice.choice(records)] if len(records) > 1 and dice.random() < 1 / 3 else []
        keys = {action.id: action.key for action in preview.actions}
        for item in preview.undo:
            shown = self._diary.previewed.setdefault(keys[item.action], [])
            if item.outcome is UndoOutcome.WOULD_UNDO and item.target not in left_out:
                shown.append(Shown(item.restores, time.time()))
        click = partial(self._insist, partial(self._client.undo, preview=preview.id, leave_out=left_out))
        return together(click, click)[0]

    def _wait(self, undo: Run) -> Run:
        while undo.status.is_open:
            undo = self._insist(partial(self._client.wait, undo.id, 30))
        return undo

    def _resolve(
        self, action: Action, outcome: Literal["applied", "failed", "undone"], deed: str, **options: Any
    ) -> None:
        with suppress(Stale):  # It may still land, or a late answer has come.
            self._insist(partial(self._client.resolve, action, outcome, **options))
            self._office.did(deed)
