from datetime import UTC, datetime

from blastwall.ledger.rows import RunRow, changed
from blastwall_client.states import RunKind, RunStatus


def test_only_a_hand_off_that_somebody_can_settle_needs_attention():
    now = datetime.now(UTC)
    made = {"id": "run_1", "requester": "ana", "agent": "default", "created_at": now, "updated_at": now}
    run = RunRow(**made, kind=RunKind.AGENT, request="", status=RunStatus.HANDED_OFF)
    assert run.is_unresolved
    for other in (
        {"kind": RunKind.INGEST},
        {"settled": True},
        {"dry_run": True},
        {"status": RunStatus.FAILED},
    ):
        assert not changed(run, **other).is_unresolved
