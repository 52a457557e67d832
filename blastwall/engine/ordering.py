"""A turn's writes to one record go in the order proposed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from blastwall.ledger import runs
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import ActionState


def with_blockers(
    tx: Transaction, unsettled: Sequence[ActionRow]
) -> Iterator[tuple[ActionRow, ActionRow | None]]:
    """Each of a run's unsettled writes, with the earlier one that it must wait for."""
    queues: dict[object, list[ActionRow]] = defaultdict(list)
    for action in unsettled:
        queue = queues[action.turn, action.system, action.record]
        yield action, next((earlier for earlier in queue if not _may_pass(tx, action, earlier)), None)
        queue.append(action)


def _may_pass(tx: Transaction, action: ActionRow, earlier: ActionRow) -> bool:
    """A person chose this one of several alike, such as mails, and its preview does not build on theirs."""
    is_chosen = (action.state, earlier.state) == (ActionState.APPROVED, ActionState.AWAITING)
    return is_chosen and action.tool == earlier.tool and runs.proposal_of(tx, action).before is None
