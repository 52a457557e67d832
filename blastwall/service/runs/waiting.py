"""Waiting for something to be true of a run."""

import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller

_T = TypeVar("_T")


async def wait_for(
    caller: Caller,
    run_id: str,
    seconds: float,
    look: Callable[[Transaction, bool], _T | None],
    *,
    every_event: bool = False,
) -> _T:
    """Call `look(tx, last)` until it returns a value, which it must once `last` is true.

    It is called again only when the run's status changes, or an outside agent's run has a new event.
    With `every_event`, the new events of any run count.
    """
    until = time.monotonic() + seconds

    def is_over() -> bool:
        return caller.engine.stopping or time.monotonic() >= until

    def look_again(last: bool, tx: Transaction) -> _T | None:
        if not last:
            news.catch_up(tx.connection)
        return look(tx, last)

    with caller.ledger.watch.run(run_id, every_event=every_event) as news:
        while (seen := await caller.ledger.read(partial(look_again, is_over()))) is None:
            while not (await news.changed(until - time.monotonic()) or is_over()):
                pass
        return seen
