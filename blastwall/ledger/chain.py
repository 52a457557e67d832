"""Hash chains of events: one per run, and one for the installation."""

from datetime import UTC

from blastwall.domain.values import fingerprint
from blastwall.ledger.rows import EventRow, changed

SYSTEM_CHAIN = "system"
EVENT_VERSION = 1


def link(event: EventRow, previous_hash: str) -> EventRow:
    """The event with its hash. Content enters only by its hash, so erasing it leaves the chain whole."""
    at = event.at.astimezone(UTC).isoformat(timespec="microseconds")
    header = [event.version, event.chain, event.seq, at, event.kind, event.step, event.actor]
    return changed(event, hash=fingerprint([previous_hash, *header, event.data, event.contents]))
