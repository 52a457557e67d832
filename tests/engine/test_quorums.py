"""Writes that take several approvals, on the running product."""

import csv
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from blastwall.testing import call
from blastwall_client.errors import Forbidden
from tests.world import POLICY, codes, eventually, states

# ana, who asks, is in finance and may approve her own requests. zed may approve, and is not in finance.
PEOPLE = POLICY + "p, role:finance, approve, *, *, true, allow\ng, zed, role:leads\n"
PEOPLE += "".join(f"g, {name}, role:finance\n" for name in ("ana", "ben", "LEE", "max"))
TWO = PEOPLE + "q, role:finance, 2, refund, *, args.amount > 500\n"
THREE, FOUR = (TWO.replace(", 2, ", f", {count}, ") for count in (3, 4))


def refund(world, amount=600):
    return world.outside().write("refund", customer_id="1", amount=amount)


def progress(action):
    return [quorum.text for quorum in action.quorums]


def refunded(world):
    return [detail["amount"] for method, detail in world.receiver.effects if method == "refund.apply"]


def told(world, action, kind):
    query = "SELECT recipient FROM notifications WHERE action_id = %s AND kind = %s"
    return sorted(name for (name,) in world.sql(query, action.id, kind))


def test_a_write_waits_until_two_from_finance_have_approved(make_world):
    world = make_world(policy=TWO)
    run = world.play(call("refund", customer_id="1", amount=600), "Done.")
    (action,) = run.actions
    assert told(world, action, "approval_requested") == ["ben", "lee", "max"]
    for person, why in ((world.ana, "a requester never counts"), (world.zed, "would not count")):
        assert person.approvals() == []
        with pytest.raises(Forbidden, match=why):
            person.approve(action)

    for _ in range(2):
        seen = world.lee.approve(action, "Checked")
        assert (seen.state, seen.approver, seen.approvers) == ("awaiting", None, ["lee"])
        assert progress(seen) == ["1 of 2 from role:finance: lee"]
    (counted,) = world.events(run, "approval_counted")
    assert (counted.actor, counted.data["digest"], counted.data["note"]) == ("lee", action.digest, "Checked")
    assert ("role:finance" in counted.data["roles"], counted.data["policy"]) == (True, 1)
    assert (len(world.lee.approvals()), len(world.max.approvals()), refunded(world)) == (0, 1, [])
    world.move_time("remind_at = now()")
    assert eventually(lambda: told(world, action, "approval_reminder")) == ["ben", "max"]

    world.max.approve(action)
    assert (world.ended(run).actions[0].approvers, refunded(world)) == (["lee", "max"], ["600.00"])
    assert "Approved by lee, max." in world.told(run)[0]
    assert world.sql("SELECT streak FROM standings WHERE tool = 'refund'") == [(1,)]
    assert [(load.approver, load.last_day) for load in world.ivy.approvers()] == [("lee", 1), ("max", 1)]

    for draft, change in ((THREE, "more"), (PEOPLE, "fewer")):
        assert world.ivy.simulate(draft).changes == {f"confirm → {change} approvers": 1}
    what_if = world.ivy.simulate(FOUR)
    assert (what_if.no_approver, what_if.confirmations_a_day_now, what_if.confirmations_a_day_then) == (
        1,
        2,
        4,
    )
    assert [each.provided for each in world.ivy.who_can("refund", "customer/1").quorums] == [
        "args.amount > 500"
    ]
    assert [each.count for each in world.ivy.explain(action=action.id).verdict.quorums] == [2]
    assert world.ivy.replay(run.id).partings == []
    assert "Approved by lee, max." in world.told(run)[0]
    assert "3 approvals from role:finance" in world.ivy.replay(run.id, policy=THREE).partings[0].what
    assert world.ivy.replay(run.id, policy=FOUR).now.stop_reason == "no_approver"


def test_what_voids_an_approval_and_what_ends_a_request(make_world):
    world = make_world(policy=TWO + "q, role:finance, 3, refund, *, args.amount > 5000\n")
    rejected = world.lee.approve(refund(world))
    assert world.zed.reject(rejected).state == "rejected"

    action = world.lee.approve(refund(world))
    with pytest.raises(Forbidden, match="only ben, lee could"):
        world.max.edit(action, action.args | {"amount": 6000})
    assert world.max.action(action.id).approvers == ["lee"]
    back = world.max.edit(world.max.edit(action, action.args | {"amount": 550}), action.args)
    assert (back.digest, progress(back)) == (action.digest, ["0 of 2 from role:finance"])
    assert told(world, action, "approval_requested").count("lee") == 2
    with pytest.raises(Forbidden, match="a requester never counts"):
        world.max.approve(back)

    world.ben.approve(back)
    world.receiver.customers["1"]["status"] = "closed"
    world.lee.approve(back)
    again = world.reaches(back, "awaiting")
    assert (codes(again)[0], again.approvers, refunded(world)) == ("changed", [], [])

    world.lee.approve(again)
    world.move_time("expires_at = now()")
    assert "too few approvals: only from lee" in world.reaches(again, "expired").reasons[0].message

    raced = refund(world, 6000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda person: person.approve(raced), [world.lee, world.max] * 2))
    assert sorted(world.ivy.action(raced.id).approvers) == ["lee", "max"]
    assert [event.kind for event in world.ivy.trace(raced.run)].count("approval_counted") == 2
    world.reaches(world.ben.approve(raced), "applied")
    assert refunded(world) == ["6000.00"]

    world.set_policy(FOUR)
    run = world.play(call("refund", customer_id="1", amount=600), "Done.")
    assert (run.status, run.stop_reason, states(run)) == ("handed_off", "no_approver", ["cancelled"])
    assert "needs 4 approvals from role:finance" in run.answer


def test_approvals_are_counted_under_the_policy_of_the_moment(make_world):
    world = make_world(policy=PEOPLE)
    added, lost = refund(world), world.outside().write("refund", customer_id="3", amount=700)
    world.rig.stop_worker()
    assert world.ben.approve(added).state == "approved"
    world.set_policy(TWO)
    assert world.lee.approve(lost).state == "awaiting"
    assert world.max.approve(lost).state == "approved"
    world.set_policy(TWO.replace("g, max, role:finance", ""))
    world.rig.start_worker()

    for action, name in ((added, "ben"), (lost, "lee")):
        seen = world.reaches(action, "awaiting")
        assert (codes(seen)[0], progress(seen)) == (
            "too_few_approvals",
            [f"1 of 2 from role:finance: {name}"],
        )
    assert refunded(world) == []
    world.reaches(world.lee.approve(added), "applied")

    world.set_policy(PEOPLE + "p, *, approve, *, *, user in editors, deny\n")
    assert [action.id for action in world.lee.approvals()] == [lost.id]
    world.reaches(world.lee.approve(lost), "applied")
    assert (refunded(world), world.ivy.audit_controls().breaches) == (["600.00", "700.00"], [])
    rows = csv.DictReader(b"".join(world.ivy.audit_report()).decode("utf-8-sig").splitlines())
    assert [re.findall(r"\w+", row["approvers"]) for row in rows] == [["ben", "lee"], ["lee", "max"]]

    mail = world.outside().write("send_mail", to="a@example.com")
    edited = world.lee.edit(mail, mail.args | {"body": "Mended"})
    with pytest.raises(Forbidden, match="whoever edits"):
        world.lee.approve(edited)
    world.reaches(world.max.approve(edited), "applied")
