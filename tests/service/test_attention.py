import json

import pytest

from blastwall.testing import RawReply, call
from blastwall_client.errors import Forbidden, Stale
from tests.receiver import lost_reply
from tests.world import POLICY, eventually, states

OUTAGE = RawReply(400, {"error": {"message": "no"}})
MAIL = call("send_mail", to="x@example.com")


def kinds(client, prefix):
    return [note.kind for note in reversed(client.notifications()) if note.kind.startswith(prefix)]


def test_a_continued_run_repeats_none_of_the_old_writes(world):
    writes = [call("open_ticket", title="Printer"), call("set_status", customer_id="1", status="won")]
    run = world.play(writes, OUTAGE)
    assert [waiting.id for waiting in world.lee.attention().runs] == [run.id]
    assert world.ben.attention().runs == []
    world.receiver.customers["1"]["status"] = "a colleague's edit"
    with pytest.raises(Forbidden):
        world.ivy.continue_run(run.id)

    second = world.wait(world.ana.continue_run(run.id))
    world.model.script(run.task, [*writes, call("add_note", text="new")], "Done.")
    third = world.wait(world.ana.continue_run(second.id, "The model is back."))
    assert (third.status, third.continues, states(third)) == ("completed", second.id, ["applied"])
    assert [effect for effect, _ in world.receiver.effects] == [
        "open_ticket.apply",
        "set_status.apply",
        "add_note.apply",
    ]
    assert "The model is back." in json.dumps(world.model.requests[-1])
    assert (world.ana.get(run.id).continued_as, world.ana.attention().runs) == (second.id, [])
    assert world.ana.continue_run(run.id).id == second.id
    with pytest.raises(Stale, match="continued already"):
        world.lee.continue_run(run.id)


def test_each_thing_leaves_the_list_once_it_is_settled(world):
    world.receiver.fault("grow.apply", lost_reply)
    unknown = world.play(call("grow", customer_id="3"))
    undone = world.play(call("set_status", customer_id="1", status="won"), OUTAGE)
    world.receiver.customers["1"]["status"] = "edited"
    world.undo(run=undone.id)
    needed = world.lee.attention()
    assert ([a.state for a in needed.actions], [r.id for r in needed.runs]) == (
        ["conflict", "unknown"],
        [unknown.id],
    )
    for _ in range(2):  # A second click gives the first one's result.
        assert world.lee.dismiss(needed.actions[0]).state == "dismissed"
        assert world.lee.resolve(needed.actions[1], "applied").state == "applied"
        assert world.lee.dismiss_run(unknown.id, "Checked.").settled
    assert len(world.events(unknown, "hand_off_dismissed")) == 1
    with pytest.raises(Stale, match="Resolved as applied by lee"):
        world.max.resolve(needed.actions[1], "applied")
    assert world.lee.attention().model_dump(exclude_defaults=True) == {
        "actions": [],
        "runs": [],
        "more": False,
    }


def test_approvers_are_reminded_and_a_second_role_may_decide_once_it_is_escalated(make_world):
    config = '[approvals]\nescalate_to = "role:heads"'
    world = make_world(
        config, POLICY + "p, role:heads, approve, *, *, escalated, allow\ng, zed, role:heads\n"
    )
    run = world.play(MAIL, "Sent.")
    assert world.zed.approvals() == world.zed.notifications() == []
    assert world.sql(
        "SELECT (expires_at - remind_at)::text, (escalate_at - asked_at)::text FROM actions"
    ) == [("02:00:00", "04:00:00")]
    world.move_time("remind_at = now(), escalate_at = now()")
    (action,) = eventually(world.zed.approvals)
    assert kinds(world.lee, "approval") == ["approval_requested", "approval_reminder"]
    assert kinds(world.zed, "approval") == ["approval_escalated"]
    world.zed.approve(action)
    assert (world.ended(run).status, len(world.receiver.mails)) == ("completed", 1)


def test_the_owner_is_told_once_of_haste_and_once_of_load(make_world):
    world = make_world("[approvals]\ndaily_limit = 6", send_mail={"cap": 9})
    run = world.outside()
    waiting = [run.write("send_mail", to=f"{number}@example.com", body="x" * 50_000) for number in range(9)]
    world.max.reject(world.max.edit(waiting.pop(), {"to": "edited@example.com", "body": "x" * 50_000}))
    for action in waiting:
        world.lee.approve(action)
    load, haste = (note for note in world.oda.notifications() if note.kind == "approver_fatigue")
    assert ("too fast" in haste.subject, "7 times" in load.subject, "send_mail" in load.text) == (True,) * 3
    assert [(each.approver, each.last_day, each.hasty) for each in world.ivy.approvers()] == [
        ("lee", 8, 8),
        ("max", 1, 0),
    ]
    assert [each.approver for each in world.max.approvers()] == ["max"]
    (tool,) = (tool for tool in world.oda.tools() if tool.name == "send_mail")
    assert tool.standings[0].corrections == {"to": 1}
