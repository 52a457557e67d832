"""The people around a job: they start its runs, follow them to their end, and deal with what is left."""

import random
import time
from contextlib import suppress
from functools import partial

from benchmarks.campaign.approvers import Approvers
from benchmarks.campaign.deployment import APPROVER
from benchmarks.campaign.jobs import Job, Twist
from benchmarks.campaign.office import PAUSE_SECONDS, GaveUp, Office, together
from benchmarks.campaign.tools import TIER_3
from benchmarks.campaign.undoers import Undoers
from blastwall_client.errors import Forbidden, NotFound, Stale
from blastwall_client.states import ActionState, RunStatus
from blastwall_client.views import Action, Run

_WAIT_SECONDS = 30
_PROPOSED_AGAIN = (Twist.EXPIRE, Twist.AWAY, Twist.HALT, Twist.QUORUM)
"""After these, a write that was put to people and not done is proposed again once its run has ended."""


class People:
    def __init__(self, office: Office, seed: int) -> None:
        self._office, self._seed, self._clients = office, seed, office.clients
        self._diary, self._insist = office.diary, office.insist
        self._approvers, self.undoers = Approvers(office), Undoers(office)

    def see_through(self, job: Job) -> None:
        with suppress(GaveUp):
            if job.twist is Twist.MERGE:
                self._merge(job)
            elif job.twist is Twist.TABLE:
                self._decide_as_table(job)
            elif job.twist is Twist.AGENT:
                self._follow(job, self._dice(job), self._give_to_agent(job))
            else:
                together(*(partial(self._see_through, each) for each in job.runs))

    def _dice(self, job: Job) -> random.Random:
        return random.Random(f"{self._seed} {job.name}")  # noqa: S311 (seeded on purpose)

    def _start(self, job: Job) -> str:
        self._office.site.ground.model.script(job.name, *job.turns)
        return self._insist(partial(self._clients[job.user].start, job.name, id=job.name, agent=job.agent)).id

    def _wait(self, job: Job, run_id: str, seconds: float = _WAIT_SECONDS) -> Run:
        return self._insist(partial(self._clients[job.user].wait, run_id, seconds))

    def _see_through(self, job: Job) -> None:
        dice = self._dice(job)
        # The same trigger comes twice.
        for run_id in {self._start(job) for _ in range(2 if job.twist is Twist.OUTAGE else 1)}:
            if job.twist is Twist.CANCEL:
                self._wait(job, run_id, dice.uniform(0, 8))
                together(partial(self.undoers.cancel, run_id), partial(self._follow_up, job, dice, run_id))
            else:
                self._follow_up(job, dice, run_id)

    def _follow_up(self, job: Job, dice: random.Random, run_id: str) -> None:
        run = self._follow(job, dice, run_id)
        if job.twist is Twist.EDIT_THEN_UNDO:
            self.undoers.edit_records(run, dice)
        if job.twist in (Twist.UNDO, Twist.EDIT_THEN_UNDO):
            self.undoers.undo_and_wait(run.id)
        if run.id in self._diary.taken_back:
            run = self._wait(job, run.id, 0)
        for action in run.actions:
            if action.undo_in_doubt:
                self.undoers.settle(action, dice)
            elif action.tool in TIER_3 and job.twist in _PROPOSED_AGAIN:
                self._propose_again(job, dice, action)

    def _follow(self, job: Job, dice: random.Random, run_id: str, twist: Twist | None = None) -> Run:
        """Decide whatever the run asks, until it has ended. The twist comes once for each tool."""
        twist, twisted, seen = twist or job.twist, set[str](), set[str]()
        while (run := self._wait(job, run_id)).status.is_open:
            waiting = _waiting(run)
            for action in waiting:
                if any(reason.code == "earlier_unknown" for reason in action.reasons):
                    self.undoers.look_into_record(action, dice)
            self._approvers.approve_all([action for action in waiting if action.tool not in TIER_3])
            for action in (action for action in waiting if action.tool in TIER_3):
                now = Twist.NONE if action.tool in twisted else twist
                twisted.add(action.tool)
                self._approvers.decide(now, action, dice)
                if now is Twist.AGAIN:  # At once, so that it races the model's own second try.
                    settled = partial(self._clients[APPROVER].action, action.id, wait=_WAIT_SECONDS)
                    self._propose_again(job, dice, self._insist(settled))
            if seen >= {action.id for action in waiting}:
                time.sleep(PAUSE_SECONDS)
            seen |= {action.id for action in waiting}
        if run.status is RunStatus.FAILED and job.agent == "careful":  # Its config says to roll back.
            self._diary.taken_back.add(run.id)
        if run.status is RunStatus.CANCELLED:
            self._diary.cancelled_at[run.id] = time.time()
        self.undoers.lift_supervision(run)
        if job.twist is Twist.REVOKE:
            for action in run.actions:
                if action.tool == "send_mail" and action.target:
                    self._office.site.deny(action.target, denied=False)
        return run

    def _propose_again(self, job: Job, dice: random.Random, action: Action) -> None:
        """The requester and an approver do so at once. An unknown write is first looked for."""
        if action.state is ActionState.UNKNOWN:
            action = self.undoers.settle(action, dice)
        if action.state not in (ActionState.FAILED, ActionState.EXPIRED, ActionState.CANCELLED):
            return

        def propose(name: str) -> str:
            # There is a halt, it was never put to people, or only its requester may revive it.
            with suppress(Stale, *[Forbidden] * (name == APPROVER)):
                return self._insist(partial(self._clients[name].propose_again, action)).id
            return action.run

        for run_id in set(together(partial(propose, job.user), partial(propose, APPROVER))) - {action.run}:
            self._diary.first_run[run_id] = action.run
            self._office.did("writes proposed again")
            self._follow(job, dice, run_id, Twist.NONE)

    def _merge(self, job: Job) -> None:
        dice, runs = self._dice(job), list[Run]()
        for each in job.runs:
            self.undoers.edit_fields(runs, dice, 1)
            runs.append(run := self._follow(each, dice, self._start(each)))
            for action in run.actions:
                if action.state is ActionState.UNKNOWN:
                    self.undoers.settle(action, dice)
        self.undoers.merge(runs, dice)

    def _decide_as_table(self, job: Job) -> None:
        def until_asked(each: Job) -> Run:
            run_id = self._start(each)
            while (run := self._wait(each, run_id)).status is RunStatus.RUNNING:
                pass
            return run

        runs = together(*(partial(until_asked, each) for each in job.runs))
        mails = [action for run in runs for action in _waiting(run) if action.tool in TIER_3]
        if len(mails) > 1:
            self._approvers.decide_tables(mails, self._dice(job))
        together(*(partial(self._follow, job, self._dice(job), run.id, Twist.NONE) for run in runs))

    def _give_to_agent(self, job: Job) -> str:
        """The id of the task's run, once the agent's first call has opened it."""
        self._office.site.give_task(job.name)
        self._office.did("tasks for the outside agent")
        while True:
            time.sleep(PAUSE_SECONDS)
            with suppress(NotFound):
                return self._wait(job, job.name, 0).id


def _waiting(run: Run) -> list[Action]:
    return [action for action in run.actions if action.state is ActionState.AWAITING]
