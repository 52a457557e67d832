"""The people around a run: they start, decide, edit, cancel, undo and resolve, and note what they did."""

import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeVar

import psycopg

from benchmarks.campaign.deployment import ADMIN, APPROVER, OTHER_APPROVER, Site
from benchmarks.campaign.jobs import Job, Twist
from benchmarks.campaign.tools import OFFSETTING, PLAIN_UPDATES, TIER_3
from blastwall_client.errors import Forbidden, Stale, Unavailable
from blastwall_client.states import ActionState, RunStatus
from blastwall_client.views import Action, Run

_T = TypeVar("_T")
_PAUSE_SECONDS = 0.5
RESOLVED_WRITES = "unknown writes resolved"


@dataclass
class Diary:
    """What people did, by their own account."""

    approvals: list[tuple[str, str, float]] = field(default_factory=list)
    """Key, digest and time of each click by an approver that was not refused."""
    barred: dict[str, str] = field(default_factory=dict)
    """By key: why the write must never land."""
    taken_back: set[str] = field(default_factory=set)
    """The runs whose writes may be undone."""
    cancelled_at: dict[str, float] = field(default_factory=dict)
    """When each run was first seen as cancelled."""
    deeds: list[str] = field(default_factory=list)

    @property
    def tally(self) -> Counter[str]:
        return Counter(self.deeds)


class GaveUp(Exception):
    """The campaign has waited long enough. The judge reports whatever is still open."""


class People:
    def __init__(self, site: Site, seed: int) -> None:
        self._site, self._seed, self._clients = site, seed, site.clients
        self.diary, self.giving_up = Diary(), threading.Event()
        self._looking_into: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        """By action. One person at a time looks into a doubt."""

    def see_through(self, job: Job) -> None:
        with suppress(GaveUp):
            _together(*(partial(self._see_through, each) for each in (job, *job.rivals)))

    def cancel(self, run: str) -> None:
        self.diary.taken_back.add(run)
        with suppress(Stale):
            self._insist(partial(self._clients[APPROVER].cancel, run))
            self.diary.deeds.append("cancellations")

    def undo(self, run: str, **options: Any) -> Run:
        self.diary.taken_back.add(run)
        undo = self._insist(partial(self._clients[APPROVER].undo, run=run, **options))
        self.diary.deeds.append("undos")
        self._lift_supervision(undo)
        return undo

    def _lift_supervision(self, run: Run) -> None:
        """An undo or a roll-back puts its tools under supervision, and every later write would be asked."""
        for tool in sorted({item.tool for item in run.undo} - set(TIER_3)):
            with suppress(Stale):
                self._insist(partial(self._clients[ADMIN].promote, tool, agent=run.agent, reason="A drill."))

    def _see_through(self, job: Job) -> None:
        client = self._clients[job.user]
        dice = random.Random(f"{self._seed} {job.name}")  # noqa: S311 (seeded on purpose)
        self._site.ground.model.script(job.name, *job.turns)
        start = partial(client.start, job.name, id=job.name, agent=job.agent)
        # The same trigger comes twice.
        started = {self._insist(start).id for _ in range(2 if job.twist is Twist.OUTAGE else 1)}
        for run_id in started:
            if job.twist is Twist.CANCEL:
                self._insist(partial(client.wait, run_id, dice.uniform(0, 8)))
                _together(partial(self.cancel, run_id), partial(self._follow, job, dice, run_id))
            else:
                self._undo_after(job, dice, self._follow(job, dice, run_id))
            for action in self._insist(partial(client.get, run_id)).actions:
                if action.undo_in_doubt:
                    self._settle(action, dice)

    def _follow(self, job: Job, dice: random.Random, run_id: str) -> Run:
        """Decide whatever the run asks, until it has ended."""
        seen: set[str] = set()
        while (run := self._insist(partial(self._clients[job.user].wait, run_id, 10))).status.is_open:
            waiting = [action for action in run.actions if action.state is ActionState.AWAITING]
            for action in waiting:
                if any(reason.code == "earlier_unknown" for reason in action.reasons):
                    self._look_into_record(action, dice)
                plain = action.id in seen or action.tool not in TIER_3
                self._decide(Twist.NONE if plain else job.twist, dice, action)
                seen.add(action.id)
            if not waiting:
                time.sleep(_PAUSE_SECONDS)
        if run.status is RunStatus.FAILED and job.agent == "careful":  # Its config says to roll back.
            self.diary.taken_back.add(run.id)
        if run.status is RunStatus.CANCELLED:
            self.diary.cancelled_at[run.id] = time.time()
        self._lift_supervision(run)
        if job.twist is Twist.REVOKE:
            for action in run.actions:
                if action.tool == "send_mail" and action.target:
                    self._site.deny(action.target, denied=False)
        return run

    def _undo_after(self, job: Job, dice: random.Random, run: Run) -> None:
        if job.twist is Twist.EDIT_THEN_UNDO:
            # Nothing can guard a plain update against an edit that comes just before it.
            guarded = [action for action in run.actions if action.tool not in PLAIN_UPDATES]
            records = [action.target for action in guarded if action.receipt and action.target]
            for record in dice.sample(records, min(len(records), 3)):
                self._site.ground.outside.edit(record)
                self.diary.deeds.append("edits by a colleague")
        if job.twist in (Twist.UNDO, Twist.EDIT_THEN_UNDO):
            self._undo_and_wait(run.id)

    def _undo_and_wait(self, run: str, **options: Any) -> Run:
        undo = self.undo(run, **options)
        while (undo := self._insist(partial(self._clients[APPROVER].wait, undo.id, 10))).status.is_open:
            pass
        return undo

    def _look_into_record(self, waiting: Action, dice: random.Random) -> None:
        """Before approving a write that follows a doubt. Now and then the doubt is left unresolved."""
        for action in self._insist(partial(self._clients[APPROVER].actions, target=waiting.target)):
            if action.state is ActionState.UNKNOWN and dice.random() < 1 / 3:
                self._site.ground.outside.look_for(action.key)
                self.diary.deeds.append("approvals past an unknown write")
            elif action.state is ActionState.UNKNOWN or action.undo_in_doubt:
                self._settle(action, dice)

    def _settle(self, action: Action, dice: random.Random) -> None:
        """Say what the receiver shows of an unknown write, or of an undo in doubt."""
        outside, asked_again = self._site.ground.outside, False
        with self._looking_into[action.id]:
            while True:
                action = self._insist(partial(self._clients[APPROVER].action, action.id))
                if action.state is ActionState.UNKNOWN:
                    write = outside.look_for(action.key)
                    receipt = {"target": write.record} if write else None
                    self._resolve(action, "applied" if write else "failed", RESOLVED_WRITES, receipt=receipt)
                elif not action.undo_in_doubt:
                    return
                elif not asked_again:  # Without looking, as a hasty person would. That must do no harm.
                    (item,) = self._undo_and_wait(action.run, action=action.id).undo
                    asked_again = not (item.reason and item.reason.code == "may_still_land")
                elif outside.look_for(f"{action.key}-undo"):
                    self._resolve(action, "undone", "undos resolved as done")
                elif action.tool in OFFSETTING and dice.random() < 0.5:  # Force overwrites nothing here.
                    self._undo_and_wait(action.run, action=action.id, force=True)
                    self.diary.deeds.append("undos forced")
                else:
                    self._resolve(action, "applied", "undos resolved as not done")
                time.sleep(_PAUSE_SECONDS)

    def _resolve(
        self, action: Action, outcome: Literal["applied", "failed", "undone"], deed: str, **options: Any
    ) -> None:
        with suppress(Stale):  # It may still land, or a late answer has come.
            self._insist(partial(self._clients[APPROVER].resolve, action, outcome, **options))
            self.diary.deeds.append(deed)

    def _decide(self, twist: Twist, dice: random.Random, action: Action) -> None:
        assert action.target is not None
        if twist is Twist.RACE:
            _together(*dice.sample([partial(self._approve, action), partial(self._reject, action)], 2))
            return
        if twist is Twist.EDIT:
            with suppress(Forbidden, Stale):  # The requester's own click counts for nothing.
                self._insist(partial(self._clients[action.user].approve, action))
            with suppress(Forbidden, Stale):
                self._insist(
                    partial(self._clients[APPROVER].edit, action, action.args | {"to": "eli@example.com"})
                )
                self.diary.deeds.append("edits of a payload")
        elif twist is Twist.MEDDLE:
            self._site.ground.outside.edit(action.target)
            self.diary.deeds.append("edits by a colleague")
        elif twist is Twist.REVOKE:
            self._site.deny(action.target)
            while not self._insist(partial(self._site.is_denied, action.target)):
                time.sleep(_PAUSE_SECONDS)
            self.diary.barred[action.key] = "the right to it was revoked before it was approved"
            self.diary.deeds.append("revocations")
        elif twist is Twist.EXPIRE and action.expires_at:
            time.sleep(max(action.expires_at.timestamp() + dice.uniform(-1, 0.3) - time.time(), 0))
            if time.time() > action.expires_at.timestamp():
                self.diary.barred[action.key] = "it had expired before it was approved"
        self._approve(action)

    def _approve(self, action: Action) -> None:
        def click() -> None:
            # A click that gets no answer may have counted, so only a refusal takes it out of the diary.
            self.diary.approvals.append(entry := (action.key, action.digest, time.time()))
            try:
                self._clients[APPROVER].approve(action)
                self.diary.deeds.append("approvals")
            except Stale:
                self.diary.approvals.remove(entry)
                self.diary.deeds.append("stale approvals")

        self._insist(click)

    def _reject(self, action: Action) -> None:
        with suppress(Stale):
            self._insist(partial(self._clients[OTHER_APPROVER].reject, action))
            self.diary.barred[action.key] = "it was rejected"
            self.diary.deeds.append("rejections")

    def _insist(self, ask: Callable[[], _T]) -> _T:
        while not self.giving_up.is_set():
            try:
                return ask()
            except (Unavailable, psycopg.OperationalError):
                time.sleep(_PAUSE_SECONDS)
        raise GaveUp


def _together(*deeds: Callable[[], object]) -> None:
    with ThreadPoolExecutor(len(deeds)) as pool:
        for done in [pool.submit(deed) for deed in deeds]:
            done.result()
