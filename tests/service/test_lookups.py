from datetime import UTC, datetime

import pytest

from blastwall.testing import call
from blastwall_client.errors import Forbidden, NotFound
from tests.world import POLICY, eventually, without

ACME = call("set_status", customer_id="1", status="active")


def ids(found):
    return [item.id for item in found]


def test_runs_are_found_by_user_tool_target_status_and_time(world):
    acme = world.play(ACME, "Done.")
    between = datetime.now(UTC)
    globex = world.play(call("set_status", customer_id="2", status="won"), "Done.", user="ben")
    mail = world.play(call("send_mail", to="x@example.com"))
    assert ids(world.ivy.runs()) == ids([mail, globex, acme])
    assert ids(world.ivy.runs(user="ben")) == [globex.id]
    assert ids(world.ivy.runs(tool="set_status")) == ids([globex, acme])
    assert ids(world.ivy.runs(target="customer/1")) == [acme.id]
    assert ids(world.ivy.runs(target="customer/*", since=between)) == [globex.id]
    assert ids(world.ivy.runs(until=between)) == [acme.id]
    assert ids(world.ivy.runs(status="waiting")) == [mail.id]
    assert world.ivy.runs(target="customer/_") == world.ivy.runs(target="%") == []


def test_people_see_their_own_runs_and_those_put_to_them(world):
    own, asked = world.play(ACME, "Done."), world.play(call("send_mail", to="x@example.com"))
    world.set_policy(without("p, role:leads, undo"))
    assert ids(world.ana.runs()) == ids([asked, own])
    assert ids(world.lee.runs()) == [asked.id]
    assert world.ben.runs() == world.ben.actions() == world.ben.history("customer/1") == []
    for look in (world.ben.get, world.ben.trace, world.lee.get):
        with pytest.raises(NotFound):
            look(own.id)


def test_a_history_lists_changes_and_undos_with_who_and_why(world):
    run = world.play(ACME, "Done.")
    world.undo("lee", run=run.id, reason="Too early.")
    undone, applied = world.ivy.history("customer/1")
    assert (applied.state, applied.by, applied.why) == ("applied", "ana", run.task)
    assert (undone.state, undone.by) == ("undone", "lee")
    assert "Too early." in undone.why


def test_explain_names_the_deciding_line_and_writes_nothing(world):
    refused = world.ana.explain(tool="set_status", args={"customer_id": "2", "status": "won"})
    assert (refused.verdict.decision, refused.target) == ("deny", "customer/2")
    assert "Line 1 needs `owner == user`" in refused.verdict.reasons[0].message
    allowed = world.ivy.explain(
        tool="set_status", user="ben", target="customer/2", attributes={"owner": "ben"}
    )
    assert [check.line for check in allowed.verdict.checks] == [1, 1, 7]
    with pytest.raises(Forbidden):
        world.ana.explain(tool="set_status", user="ben", target="customer/2")
    assert world.receiver.effects == world.ivy.runs() == []


def test_a_past_action_is_explained_under_both_policies(world):
    action = world.play(ACME, "Done.").actions[0]
    world.set_policy(POLICY + "p, ana, use, *, *, true, deny\n")
    seen = world.ivy.explain(action=action.id)
    assert (seen.recorded.decision, seen.verdict.decision) == ("allow", "deny")
    assert seen.policy_version == seen.recorded_policy_version + 1


def test_a_broken_policy_leaves_the_last_one_in_force(world, logs):
    (world.rig.folder / "policy.csv").write_text(POLICY + "p, ana, use, *, *, true, dney\n")
    (refusal, *_) = eventually(lambda: [line for line in logs if line["event"] == "policy_refused"])
    assert "line 18" in refusal["cause"]
    assert world.play(ACME, "Done.").actions[0].state == "applied"


def test_log_lines_carry_run_and_step_and_no_content(world, logs):
    world.receiver.fault("open_ticket.apply", RuntimeError("secret in an error"))
    run = world.play(call("find_customers", name="Acme"), call("open_ticket", title="secret title"))
    assert {(line.get("run_id"), line.get("step")) for line in logs} >= {(run.id, 1), (run.id, 2)}
    assert not [word for word in ("secret", "Acme", run.task) if word in repr(logs)]
