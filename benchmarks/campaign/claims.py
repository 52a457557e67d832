"""What the ledger claims once a campaign is over. The judge holds it against the receivers' logs."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import psycopg
from psycopg.rows import class_row

from blastwall.domain.ids import call_key
from blastwall.ledger.chain import SYSTEM_CHAIN, link
from blastwall.ledger.rows import EventRow
from blastwall_client.states import ActionState, RunStatus

_HEADS = "SELECT id, event_seq, event_hash FROM runs UNION SELECT %s, event_seq, event_hash FROM installation"
_DOUBTED_UNDOS = "SELECT run_id, step FROM actions WHERE undo_sent_at IS NOT NULL"
_WHOLE = "SELECT hash FROM contents WHERE hash = encode(sha256(body), 'hex')"


@dataclass(frozen=True)
class Claims:
    states: dict[str, ActionState]
    """By key."""
    runs: dict[str, RunStatus]
    told: set[str]
    """The runs of which somebody was notified that they stopped short."""
    doubted_undos: set[str]
    """The keys of writes whose undo is still in doubt."""
    broken_chains: list[str]
    events: int


def read_claims(database_url: str) -> Claims:
    with psycopg.connect(database_url) as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        actions = connection.execute("SELECT run_id, step, state FROM actions")
        events = connection.cursor(row_factory=class_row(EventRow))
        events.execute("SELECT * FROM events ORDER BY chain, seq")
        heads = {chain: (seq, hash_) for chain, seq, hash_ in connection.execute(_HEADS, [SYSTEM_CHAIN])}
        told = connection.execute("SELECT run_id FROM notifications WHERE kind = 'run_handed_off'")
        return Claims(
            states={call_key(run, step): ActionState(state) for run, step, state in actions},
            runs={
                run: RunStatus(status) for run, status in connection.execute("SELECT id, status FROM runs")
            },
            told={run for (run,) in told},
            doubted_undos={call_key(run, step) for run, step in connection.execute(_DOUBTED_UNDOS)},
            broken_chains=list(broken_chains(events, heads, {row[0] for row in connection.execute(_WHOLE)})),
            events=events.rowcount,
        )


def broken_chains(
    events: Iterable[EventRow], heads: dict[str, tuple[int, str]], contents: set[str]
) -> Iterator[str]:
    """A chain is whole if it has no gap, hashes as stored, has all its contents, and ends at its head."""
    unseen = dict(heads)
    for name, chain in itertools.groupby(events, lambda event: event.chain):
        head, whole = (0, ""), True
        for event in chain:
            whole &= (event.seq, event.hash) == (head[0] + 1, link(event, head[1]).hash)
            whole &= contents.issuperset(event.contents)
            head = event.seq, event.hash
        if unseen.pop(name, None) != head or not whole:
            yield name
    yield from (name for name, (seq, _) in unseen.items() if seq)


def count_open_runs(database_url: str) -> int:
    with psycopg.connect(database_url) as connection:
        return connection.execute("SELECT id FROM runs WHERE status IN ('running', 'waiting')").rowcount
