"""The tries of one write. A new one follows when it is proposed again, or when its run is continued."""

from collections.abc import Iterator, Sequence

from blastwall.ledger import runs
from blastwall.ledger.rows import ActionRow, RunRow
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import NEVER_HAPPENED, TOUCHED


def was_done_after_all(tx: Transaction, action: ActionRow) -> bool:
    """It may have been proposed again several times, and a late answer to any earlier try counts."""
    return any(earlier.state in TOUCHED for earlier in _before(tx, action))


def lock_earlier(tx: Transaction, run: RunRow, payload_ids: Sequence[str]) -> list[ActionRow]:
    """The writes with these payloads, oldest first. No linked run can add a try until this transaction ends.

    A person and the agent may try a write again at the same moment, each under another run's lock.
    """
    found = runs.with_payload(tx, run.lineage, *payload_ids)
    not_done = sorted(each.id for each in found if each.state in NEVER_HAPPENED)
    if not not_done or run.lineage == [run.id]:
        return found
    for action_id in not_done:
        tx.lock_name(f"try {action_id}")
    tx.refresh_now()  # A try that is made after the wait must count as the newest.
    return runs.with_payload(tx, run.lineage, *payload_ids)


def others(tx: Transaction, run: RunRow, action: ActionRow) -> list[ActionRow]:
    related = [run_id for run_id in related_runs(tx, run) if run_id != run.id]
    alike = runs.with_payload(tx, related, *action.payload_ids)
    # Only a write that was once in doubt can have been sent again in the belief that it had failed.
    repeats = (each for each in alike if min(each, action, key=lambda one: one.created_at).doubtful)
    return list({each.id: each for each in (*_before(tx, action), *_after(tx, action), *repeats)}.values())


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


def _before(tx: Transaction, action: ActionRow) -> Iterator[ActionRow]:
    if action.again_of and (earlier := runs.action(tx, action.again_of)):
        yield earlier
        yield from _before(tx, earlier)


def _after(tx: Transaction, action: ActionRow) -> Iterator[ActionRow]:
    for later in runs.actions_of(tx, action.proposed_again) if action.proposed_again else ():
        if later.again_of == action.id:
            yield later
            yield from _after(tx, later)
