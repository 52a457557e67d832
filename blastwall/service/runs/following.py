"""Following a run as it happens."""

import time
from collections.abc import AsyncIterator

from blastwall.domain import limits
from blastwall.domain.requests import TracePaging
from blastwall.ledger import runs
from blastwall.ledger.partial_answers import PAUSE_SECONDS
from blastwall.ledger.rows import RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.runs import lookups
from blastwall_client.states import RunStatus
from blastwall_client.views import Event, PartialAnswer

_QUIET_SECONDS = 5
"""How long a stream with no news may outlast its token."""


async def follow(
    caller: Caller, run_id: str, after: int, *, partial: bool = False
) -> AsyncIterator[Event | RunStatus | PartialAnswer]:
    """Yield the run's events past `after` as they happen, and after them any change of its status.

    It ends with the run or the token, or after a while. The caller then resumes.
    With `partial`, the run's requester is also given the text that its model is writing.
    """
    run_id, until, told = (await lookups.run(caller, run_id)).id, time.monotonic() + limits.WAIT_SECONDS, None

    def look(tx: Transaction) -> RunRow | None:
        news.catch_up(tx.connection)
        return runs.run(tx, run_id)

    watch = caller.ledger.watch
    with watch.run(run_id, every_event=True) as news, watch.partial_answers.watching(run_id) as writing:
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
            watches = partial and caller.owns(run) and run.status is RunStatus.RUNNING
            while not (caller.engine.stopping or time.monotonic() > quiet_until):
                if watches and (written := await writing.news()):
                    yield written
                if await (news.changed(PAUSE_SECONDS) if watches else news.changed()):
                    break
