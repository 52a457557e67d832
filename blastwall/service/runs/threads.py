"""A person's conversations with an agent: listing them, and answering a question."""

from blastwall.domain.requests import Answer
from blastwall.domain.values import shorten
from blastwall.ledger import runs, search
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.runs.showing import show_run
from blastwall_client.errors import Forbidden, Stale
from blastwall_client.states import RunStatus
from blastwall_client.views import Page, Run, Thread

_THREADS_LISTED = 100


async def threads(caller: Caller) -> Page[Thread]:
    """The latest first. One with no run yet is called by its first file."""

    def find(tx: Transaction) -> Page[Thread]:
        found = search.threads_of(tx, caller.user.name, _THREADS_LISTED)
        tx.preload(first.request for first, _ in found)
        titles = {str(first.thread): runs.task_of(tx, first) for first, _ in found}
        times = {str(first.thread): at for first, at in found}
        for file in caller.engine.documents.uploads(tx, caller.user.name):
            titles.setdefault(file.thread, file.name)
            times[file.thread] = max(times.get(file.thread, file.attached_at), file.attached_at)
        latest = sorted(times, key=times.__getitem__, reverse=True)[:_THREADS_LISTED]
        return Page(
            items=[Thread(id=each, title=shorten(titles[each], 100), at=times[each]) for each in latest]
        )

    return await caller.ledger.transact(find)


async def answer(caller: Caller, run_id: str, request: Answer) -> Run:
    def work(tx: Transaction) -> Run:
        locked = LockedRun.lock(tx, Access(caller, tx).run(run_id).id)
        run, step = locked.run, runs.open_question(tx, locked.run.id)
        if run.requester != caller.user.name:
            raise Forbidden(f"the question is for {run.requester}")
        is_open = run.asking_until is not None and locked.now < run.asking_until
        if step is None or not is_open or request.step not in (None, step.step):
            if _was_answered(tx, run.id, request):
                return show_run(Access(caller, tx), run)
            raise Stale("that question is no longer open", code="no_question")
        outcome = locked.store_content({"result": {"answer": request.answer}})
        locked.record("question_answered", outcome, step=step.step, actor=run.requester)
        locked.update_step(step, done=True, outcome=outcome)
        locked.set(asking_until=None, status=RunStatus.RUNNING)
        return show_run(Access(caller, tx), locked.run)

    run = await caller.ledger.transact(work)
    if run.status.is_open:
        await caller.starter.wake(run.id)
    return run


def _was_answered(tx: Transaction, run_id: str, request: Answer) -> bool:
    """Whether the question has this very answer already."""
    last = search.last_event(tx, run_id, ["question_answered"])
    step = last and runs.step(tx, run_id, request.step or last.step or 0)
    return bool(step and tx.read_content(step.outcome).get("result") == {"answer": request.answer})
