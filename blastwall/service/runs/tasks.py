"""Calls for a task that the caller names. The caller keeps no state: it names the task and each call.

A task has one external run. If that has closed as idle, the next call opens a linked one, which repeats
none of the task's writes.
"""

from functools import partial

from blastwall.domain.planning import Call
from blastwall.domain.requests import FinishTask, TaskCall
from blastwall.engine.repeats import link_follow_ups
from blastwall.ledger import runs
from blastwall.ledger.locked_run import LockedRun, new_run
from blastwall.ledger.rows import RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.runs import external, lookups
from blastwall_client.errors import Stale
from blastwall_client.states import PlannerKind, RunKind, StopReason
from blastwall_client.views import CallOutcome, Page, Run

_FINISHED = "finished"
"""In the terms of a run that closed as idle before its task was finished. No linked run follows it."""


async def call(caller: Caller, request: TaskCall) -> CallOutcome:
    """Returns when the call is done or waits for a person. A repeated id gives its present outcome."""
    run_id, step, is_new = await caller.ledger.transact(partial(_take, caller, request))
    if is_new:
        await caller.starter.wake(run_id)
    return await external.first_outcome(caller, run_id, step)


async def finish(caller: Caller, request: FinishTask) -> Page[Run]:
    """The task's last run, or none if it has made no call. One that has stopped stays as it is."""

    def find(tx: Transaction) -> RunRow | None:
        locked = _lock_last(caller, request.task, tx)
        if locked and locked.run.ending is StopReason.IDLE:
            locked.set(terms=locked.run.terms | {_FINISHED: True})
        return locked.run if locked else None

    last = await caller.ledger.transact(find)
    if last is None:
        return Page(items=[])
    if last.ending is None:
        return Page(items=[await external.finish(caller, last.id, request)])
    return Page(items=[await lookups.run(caller, last.id)])


def _lock_last(caller: Caller, task: str, tx: Transaction) -> LockedRun | None:
    first = runs.run_by_client_id(tx, caller.user.name, task)
    if first is None:
        return None
    if first.planner is not PlannerKind.EXTERNAL or not caller.owns(first):
        raise _taken(task)
    last = LockedRun.lock(tx, first.id)
    while successor := last.run.continued_as:
        following = LockedRun.lock(tx, successor)
        if not caller.owns(following.run):  # Somebody else has taken its hand-off up.
            break
        last = following
    return last


def _take(caller: Caller, request: TaskCall, tx: Transaction) -> tuple[str, int, bool]:
    locked = _lock_last(caller, request.task, tx) or _open(caller, request, tx, None)
    if locked.run.agent != caller.agent(request.agent).name:
        raise _taken(request.task)
    made, call_id = (
        Call(tool=request.tool, args=request.args, reason=request.reason),
        tx.keyed_digest(request.id),
    )
    if earlier := runs.step_by_client_id(tx, locked.run.lineage, call_id):
        external.check_repeat(tx, earlier, made, f"the id {request.id!r}")
        return earlier.run_id, earlier.step, False
    if locked.run.ending is StopReason.IDLE and _FINISHED not in locked.run.terms:
        locked = _open(caller, request, tx, locked)
    step = locked.run.last_step + 1
    external.take(caller, locked, made, step, call_id)
    return locked.run.id, step, True


def _open(caller: Caller, request: TaskCall, tx: Transaction, idle: LockedRun | None) -> LockedRun:
    caller.engine.rates.count_start(caller.user.name)
    agent = caller.agent(request.agent)
    text = request.text or (idle and runs.task_of(tx, idle.run)) or f"Task {request.task}"
    handed_on = {"earlier": idle.run.lineage, "after_idle": True} | idle.run.suspicion if idle else {}
    run = new_run(
        tx,
        {"task": text},
        kind=RunKind.AGENT,
        requester=caller.user.name,
        agent=agent.name,
        planner=PlannerKind.EXTERNAL,
        client_id=None if idle else request.task,
        continues=idle.run.id if idle else None,
        dry_run=bool(idle and idle.run.dry_run),
        terms=agent.terms | handed_on,
    )
    nature = run.nature | ({"continues": run.continues} if idle else {})
    locked = LockedRun.try_start(tx, run, terms=run.terms, **nature)
    if locked is None:  # Another call of the same turn has just opened it.
        tx.discard(run.request)
        locked = _lock_last(caller, request.task, tx)
        assert locked is not None
        return locked
    if idle:
        idle.set(terms=idle.run.terms | {"continued_as": run.id})
        idle.record("continued", actor=run.requester, run=run.id)
        link_follow_ups(locked)
    return locked


def _taken(task: str) -> Stale:
    return Stale(f"task: {task!r} is the id of a run of another agent or planner", code="id_reused")
