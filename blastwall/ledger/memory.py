"""A thread's memory in the ledger. Its pins are content of the runs that settled them, and go with those."""

from collections.abc import Sequence

from sqlalchemy import select, tuple_

from blastwall.domain.memory import Change, Pin, fold
from blastwall.domain.people import SYSTEM
from blastwall.domain.values import JsonObject
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import EventRow, RunRow
from blastwall.ledger.tables import events, runs
from blastwall.ledger.transaction import Transaction

_MARK = "remembered"
"""In the data of each event that changes the memory: the number of its pins."""
_MOST_CHANGES = 200


def stored(
    locked: LockedRun, pins: Sequence[Pin], *, by_person: bool = False
) -> tuple[JsonObject, JsonObject]:
    """What to add to an event's content and to its data, for the thread to remember these.

    The pins that they replace are named in the data, and so stay forgotten when the content is erased.
    """
    if not pins:
        return {}, {}
    run = locked.run
    changes = _changes(locked.tx, _events(locked.tx, run)) if run.thread else []
    new = Change(author="" if by_person else run.id, pins=pins)
    left = {pin.id for pin in fold([*changes, new], run.id)}
    replaced = [pin.id for pin in fold(changes, run.id) if pin.id not in left]
    dumped = [pin.model_dump(exclude={"id", "current"}, exclude_defaults=True) for pin in pins]
    return {"pins": dumped}, {_MARK: len(pins)} | ({"forgotten": replaced} if replaced else {})


def change(
    locked: LockedRun, pins: Sequence[Pin] = (), forgotten: Sequence[str] = (), *, clears: bool = False
) -> None:
    """By the person, in the thread's last run. What is forgotten stays so when that run is erased."""
    said, marks = stored(locked, pins, by_person=True)
    gone = [*forgotten, *marks.get("forgotten", [])]
    data: JsonObject = {_MARK: len(pins), "forgotten": gone, "cleared": clears}
    content = locked.store_content(said) if said else None
    locked.record("memory_changed", content, actor=locked.run.requester, **data)


def after(tx: Transaction, last: RunRow) -> tuple[list[Pin], bool]:
    """The memory of the thread whose last run this is, and whether it was cleared since that run began."""
    rows = _events(tx, last)
    is_cleared = any(row.chain == last.id and row.data.get("cleared") for row in rows)
    return fold(_changes(tx, rows), last.id), is_cleared


def given_to(tx: Transaction, run: RunRow) -> list[Pin]:
    """The pins that the run began with, but for those that have been erased."""
    if not (ids := run.memory.get("pins", [])):
        return []
    places = {(chain, int(seq)) for chain, seq, _ in (each.split(":") for each in ids)}
    rows = tx.rows(EventRow, select(events).where(tuple_(events.c.chain, events.c.seq).in_(places)))
    tx.preload(content for row in rows for content in row.contents)
    found = {pin.id: pin for row in rows for pin in _pins_in(tx, row)}
    current = run.memory["current"]
    return [found[each].model_copy(update={"current": each in current}) for each in ids if each in found]


def _events(tx: Transaction, run: RunRow) -> list[EventRow]:
    """Those that changed the memory of the run's thread, oldest first."""
    of_thread = select(runs.c.id).where(runs.c.requester == run.requester, runs.c.thread == run.thread)
    query = select(events).where(events.c.chain.in_(of_thread), events.c.data.has_key(_MARK))
    newest = query.order_by(events.c.at.desc(), events.c.seq.desc()).limit(_MOST_CHANGES)
    return tx.rows(EventRow, newest)[::-1]


def _changes(tx: Transaction, rows: Sequence[EventRow]) -> list[Change]:
    tx.preload(content for row in rows for content in row.contents)
    return [
        Change(
            author=row.chain if row.actor == SYSTEM else f"{row.chain}:{row.seq}",
            pins=(pins := _pins_in(tx, row)),
            forgotten=row.data.get("forgotten", ()),
            clears=row.data.get("cleared", False),
            is_erased=len(pins) < row.data[_MARK],
        )
        for row in rows
    ]


def _pins_in(tx: Transaction, row: EventRow) -> list[Pin]:
    kept = tx.read_content(next(iter(row.contents), None)).get("pins", [])
    return [Pin(**pin, id=f"{row.chain}:{row.seq}:{index}") for index, pin in enumerate(kept)]
