"""Seeing and correcting a thread's memory. A thread is its person's alone."""

from blastwall.domain.memory import Pin
from blastwall.domain.requests import Forget, Remember
from blastwall.engine.memory import Recall
from blastwall.ledger import memory, search
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall_client.errors import InvalidInput, NotFound, Stale
from blastwall_client.views import Memory, Remembered


async def show(caller: Caller, thread: str) -> Memory:
    return await caller.ledger.read(lambda tx: _memory(caller, tx, thread))


async def remember(caller: Caller, request: Remember) -> Memory:
    """Correct an entry, or set a subject. It counts as something that the person has said."""

    def work(tx: Transaction) -> None:
        locked = LockedRun.lock(tx, _last_run(caller, tx, request.thread).id)
        old = _entry(caller, tx, request.thread, request.id) if request.id else None
        if old and old.kind not in ("subject", "answer"):
            raise InvalidInput(f"id: a {old.kind} cannot be changed, only forgotten")
        # A corrected answer still shows the agent's question, and so keeps that one's sources and doubt.
        if old and old.kind == "answer":
            (given,) = (pin for pin in memory.after(tx, locked.run)[0] if pin.id == old.id)
            pin = given.model_copy(update={"value": request.value.strip(), "by_person": True})
        else:
            name = old.name if old else str(request.name).strip()
            pin = Pin(kind="subject", name=name, value=request.value.strip(), by_person=True, sources=[])
        memory.change(locked, [pin])

    await caller.ledger.transact(work)
    return await show(caller, request.thread)


async def forget(caller: Caller, request: Forget) -> Memory:
    """One entry, or with no id all of them and the last exchange. The runs themselves stay."""

    def work(tx: Transaction) -> None:
        locked = LockedRun.lock(tx, _last_run(caller, tx, request.thread).id)
        chosen = [_entry(caller, tx, request.thread, request.id).id] if request.id else []
        memory.change(locked, forgotten=chosen, clears=not chosen)

    await caller.ledger.transact(work)
    return await show(caller, request.thread)


def _last_run(caller: Caller, tx: Transaction, thread: str) -> RunRow:
    if (last := search.last_in_thread(tx, caller.user.name, thread)) is None:
        raise NotFound("you have no such thread; its memory begins with its first request")
    return last


def _entry(caller: Caller, tx: Transaction, thread: str, entry_id: str) -> Remembered:
    found = next((item for item in _memory(caller, tx, thread).items if item.id == entry_id), None)
    if found is None:
        raise Stale("that is no longer in the thread's memory", code="not_remembered")
    return found


def _memory(caller: Caller, tx: Transaction, thread: str) -> Memory:
    engine, user = caller.engine, caller.user
    if (last := search.last_in_thread(tx, user.name, thread)) is None:
        return Memory(items=[], last_run=None)
    policy, (pins, is_cleared) = engine.policy(tx), memory.after(tx, last)
    recall = Recall(engine, tx, policy, user, engine.reader(policy, user, thread=thread))
    items = [
        Remembered(
            **pin.model_dump(include=set(Remembered.model_fields)), run=None if pin.by_person else pin.run
        )
        for pin in recall.readable(pins)
    ]
    return Memory(items=items, last_run=None if is_cleared else last.id)
