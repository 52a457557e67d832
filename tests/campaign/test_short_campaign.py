"""The campaign at its smallest: real processes, every twist of a run, and a dozen faults."""

import pytest

from benchmarks.campaign.campaign import Plan, run_campaign
from benchmarks.campaign.processes import Servers

pytestmark = pytest.mark.server

KINDS = (
    "kill_before_send",
    "kill_after_commit",
    "freeze_before_send",
    "drop_reply",
    "delay_write",
    "delay_write:set_plan",
    "undo_kill_after_commit:add_points",
    "undo_drop_reply:post_charge",
    "cancel_in_flight",
    "reset_workflow",
    "restart_postgres",
    "restart_temporal",
)


@pytest.mark.timeout(900)  # Most of it is spent waiting out timeouts.
def test_every_promise_holds_through_a_round_of_faults(tmp_path):
    plan = Plan(seed=1, writes=60, faults=len(KINDS), kinds=KINDS, at_once=6, lost_commits=0.01)
    with (servers := Servers(tmp_path / "servers")) as endpoints:  # Its own, since it kills them.
        result = run_campaign(plan, tmp_path / "site", servers, endpoints, print)
    assert result.errors == []
    assert {promise: found for promise, found in result.case.violations().items() if found} == {}
    assert len(result.case.writes) >= plan.writes
    assert result.faults.total() >= plan.faults
    assert result.faults.keys() >= {"restart_postgres", "restart_temporal"}
    assert result.case.heard
