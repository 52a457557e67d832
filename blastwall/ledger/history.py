"""What a run had done by some time, for rules that ask. It is read from the trace."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import select

from blastwall.domain.verdicts import EGRESS, History, PastCall
from blastwall.ledger import runs
from blastwall.ledger.rows import ActionRow, EventRow, RunRow
from blastwall.ledger.tables import events
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import ActionState


def history(tx: Transaction, run: RunRow, step: int, wanted: Collection[str], at: datetime) -> History | None:
    """For the write at `step`. `wanted` has the names that the policy reads, and only those are loaded.

    None if a part of it has been erased, so that a rule about it cannot be decided.
    """
    if "run" not in wanted:
        return None
    is_about = events.c.data.has_key("state") | (events.c.kind == "read")
    query = select(events).where(events.c.chain.in_(run.lineage), events.c.at <= at, is_about)
    trace = tx.rows(EventRow, query.order_by(events.c.at, events.c.seq))
    reads = [event for event in trace if event.kind == "read" and "run.reads" in wanted]
    tx.preload(content for event in reads for content in event.contents)
    states = {event.data["action"]: event.data["state"] for event in trace if "action" in event.data}
    counted = [
        (action, state)
        for run_id in sorted(run.lineage)
        for action in runs.actions_of(tx, run_id)
        for state in [states.get(action.id, ActionState.PROPOSED)]
        if (run_id, action.step) != (run.id, step)
        and action.tier != EGRESS
        and PastCall.counts(state, is_earlier=run_id != run.id or action.step < step)
    ]
    proposals = runs.proposals_of(tx, [action for action, _ in counted])
    needed = [*(event.contents[1] for event in reads), *(action.proposal for action, _ in counted)]
    if not all(map(tx.read_content, needed)):
        return None
    return History(
        reads=[
            PastCall(tool=event.data["tool"], args=tx.read_content(event.contents[0]).get("args", {}))
            for event in reads
            if "result" in tx.read_content(event.contents[1])
        ],
        writes=[
            PastCall.of_write(proposal, state)
            for proposal, (_, state) in zip(proposals, counted, strict=True)
        ],
    )


def history_before(tx: Transaction, action: ActionRow, wanted: Collection[str]) -> History | None:
    """As it was at a past write's last check."""
    run = runs.run(tx, action.run_id) if "run" in wanted else None
    return history(tx, run, action.step, wanted, action.sent_at or action.created_at) if run else None
