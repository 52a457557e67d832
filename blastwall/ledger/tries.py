"""The tries of one write. A new one follows when a person proposes it again, or an agent repeats it."""

from collections.abc import Iterable, Sequence

from blastwall.ledger import runs
from blastwall.ledger.rows import ActionRow, RunRow
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import TOUCHED, ActionState


def lock_payloads(tx: Transaction, run: RunRow, payload_ids: Iterable[str]) -> None:
    """No linked run can add a write with one of these payloads until this transaction ends.

    A person and the agent may make the same write at the same moment, each under another run's lock.
    """
    if run.lineage != [run.id]:
        for payload_id in sorted(set(payload_ids)):
            tx.lock_name(f"try {payload_id}")
        tx.refresh_now()  # A try that is made after the wait must count as the newest.


def followed(alike: Sequence[ActionRow], again_of: ActionRow | None) -> list[str] | None:
    """The `earlier_tries` of a new write. `alike` are the related writes with its payload."""
    found = {each.id for each in alike if each.state is ActionState.FAILED}
    if again_of:
        found |= {again_of.id, *(again_of.earlier_tries or ())}
    return sorted(found) or None


def earlier(tx: Transaction, action: ActionRow) -> list[ActionRow]:
    return list(runs.actions_by_id(tx, action.earlier_tries or ()).values())


def was_done_after_all(tx: Transaction, action: ActionRow) -> bool:
    return any(each.state in TOUCHED for each in earlier(tx, action))


def with_runs_proposing_again(tx: Transaction, run_ids: list[str]) -> list[str]:
    """These, and the runs in which their writes were proposed again, however often."""
    found = list(run_ids)
    while new := runs.proposing_again(tx, found) - set(found):
        found += sorted(new)
    return found


def related_runs(tx: Transaction, run: RunRow) -> list[str]:
    """The runs whose writes a new one must not repeat, and whose amounts count towards its totals."""
    related = run.lineage
    while (successor := run.continued_as) and (found := runs.run(tx, successor)):
        run, related = found, [*found.lineage, *related]
    return list(dict.fromkeys(related))
