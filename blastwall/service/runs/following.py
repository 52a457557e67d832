"""Following a run as it happens."""

import time
from collections.abc import AsyncIterator

from blastwall.domain import limits
from blastwall.domain.requests import TracePaging
from blastwall.ledger import runs
from blastwall.ledger.rows import RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.runs import lookups
from blastwall_client.states import RunStatus
from blastwall_client.views import Event

_QUIET_SECONDS = 5
"""How long a stream with no news may outlast its token."""


async def follow(caller: Caller, run_id: str, after: int) -> AsyncIterator[Event | RunStatus]:
    """Yield the run's events past `after` as they happen, and after them any change of its status.

    It ends with the run or the token, or after a while. The caller then resumes.
    """
    run_id, until, told = (await lookups.run(caller, run_id)).id, time.monotonic() + limits.WAIT_SECONDS, None

    def look(tx: Transaction) -> RunRow | None:
        news.catch_up(tx.connection)
        return runs.run(tx, run_id)

    with caller.ledger.watch.run(run_id, every_event=True) as news:
        while time.monotonic() < until and not caller.engine.stopping:
            run = await caller.ledger.read(look)
            if run is None or not await caller.is_signed_in():
                return
            while after < run.event_seq:
                page = await lookups.trace(caller, run_id, TracePaging(cursor=after))
                for event in page.items:
                    after = event.seq
                    yield event
                after = int(page.next) if page.next else max(after, run.event_seq)  # Skips hidden events.
            if after == run.event_seq or not run.status.is_open:
                if run.status is not told:
                    yield (told := run.status)
                if not run.status.is_open:
                    return
            quiet_until = time.monotonic() + _QUIET_SECONDS
            while not (await news.changed() or caller.engine.stopping or time.monotonic() > quiet_until):
                pass
