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


def stored(pins: Sequence[Pin]) -> tuple[JsonObject, JsonObject]:
    """What to add to an event's content and to its data, for the thread to remember these."""
    dumped = [pin.model_dump(exclude={"id", "current"}, exclude_defaults=True) for pin in pins]
    return ({"pins": dumped}, {_MARK: len(pins)}) if pins else ({}, {})


def change(
    locked: LockedRun, pins: Sequence[Pin] = (), forgotten: Sequence[str] = (), *, clears: bool = False
) -> None:
    """By the person, in the thread's last run. What is forgotten stays so when that run is erased."""
    content = locked.store_content(stored(pins)[0]) if pins else None
    data: JsonObject = {_MARK: len(pins), "forgotten": list(forgotten), "cleared": clears}
    locked.record("memory_changed", content, actor=locked.run.requester, **data)


def after(tx: Transaction, last: RunRow) -> tuple[list[Pin], bool]:
    """The memory of the thread whose last run this is, and whether it was cleared since that run began."""
    of_thread = select(runs.c.id).where(runs.c.requester == last.requester, runs.c.thread == last.thread)
    query = select(events).where(events.c.chain.in_(of_thread), events.c.data.has_key(_MARK))
    rows = tx.rows(EventRow, query.order_by(events.c.at.desc(), events.c.seq.desc()).limit(_MOST_CHANGES))
    tx.preload(content for row in rows for content in row.contents)
    changes = [
        Change(
            author=row.chain if row.actor == SYSTEM else f"{row.chain}:{row.seq}",
            pins=_pins_in(tx, row),
            forgotten=row.data.get("forgotten", ()),
            clears=row.data.get("cleared", False),
        )
        for row in reversed(rows)
    ]
    return fold(changes, last.id), any(row.chain == last.id and row.data.get("cleared") for row in rows)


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


def _pins_in(tx: Transaction, row: EventRow) -> list[Pin]:
    kept = tx.read_content(next(iter(row.contents), None)).get("pins", [])
    return [Pin(**pin, id=f"{row.chain}:{row.seq}:{index}") for index, pin in enumerate(kept)]
