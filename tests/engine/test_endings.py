"""Every ending reaches somebody, and a write that was certainly not done can be proposed again."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from blastwall import Refused, RetryLater
from blastwall.engine.judging import Judge
from blastwall.ledger import tries
from blastwall.policies import resending
from blastwall.service.recovery import follow_ups
from blastwall.testing import call
from blastwall.testing.model import RawReply
from blastwall_client.errors import Forbidden, NotFound, Stale
from tests.receiver import Hold, lost_reply
from tests.world import POLICY, codes, eventually, states, without

MAIL = call("send_mail", to="x@example.com")
NO_SUCH_USER = Refused("550 No such user.")
LEADS_APPROVE = "p, role:leads, approve"


def told(person, kind):
    return [note for note in person.notifications() if note.kind == kind]


def refused(world, action):
    world.receiver.fault("send_mail.apply", NO_SUCH_USER)
    world.lee.approve(action)
    return world.reaches(action, "failed")


def commit_next_action_late(monkeypatch):
    entered, enter = threading.Event(), Judge.enter

    def enter_and_commit_late(*args, **kwargs):
        action = enter(*args, **kwargs)
        if not entered.is_set():
            entered.set()
            time.sleep(0.5)
        return action

    monkeypatch.setattr(Judge, "enter", enter_and_commit_late)
    return entered


def test_an_approved_write_that_fails_is_told_and_can_be_proposed_again_once(world):
    run = world.play(MAIL, "Sent.")
    failed = refused(world, run.actions[0])
    run = world.ended(run)
    assert (run.status, run.failed_writes) == ("completed", 1)
    for person in (world.ana, world.lee):
        (note,) = told(person, "write_failed")
        assert (note.state, note.is_open, note.unread) == ("failed", True, True)
        assert (note.link.endswith(failed.id), note.reasons[0].message) == (True, "550 No such user.")
        assert [action.follow_ups for action in person.attention().actions] == [["propose_again", "dismiss"]]
    assert told(world.max, "write_failed") == world.ben.attention().others == []
    (outline,) = world.oda.attention().others
    assert (outline.tool, outline.target, outline.who_can) == ("send_mail", None, ["ana", "lee", "max"])
    assert world.ivy.attention().who_can == {failed.id: ["ana", "lee", "max"]}
    for person, error in ((world.ivy, Forbidden), (world.ben, NotFound)):
        with pytest.raises(error):
            person.propose_again(failed)

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda person: person.propose_again(failed), (world.ana, world.lee))

    (again,) = first.actions
    assert (second.id, first.user, again.state, again.args) == (first.id, "ana", "awaiting", failed.args)
    assert (world.receiver.mails, world.ana.attention().actions) == ([], [])
    for note in ("Checked", "Checked", "By phone too", "By phone too"):
        account = world.lee.approve(again, note=note).account
    assert [(each.kind, each.why) for each in account if each.by == "lee" and each.why] == [
        ("approved", "Checked"),
        ("noted", "By phone too"),
    ]
    assert (world.ended(first).status, len(world.receiver.mails)) == ("completed", 1)
    assert world.ana.propose_again(failed).id == first.id
    with pytest.raises(Stale, match="is applied"):
        world.ana.propose_again(again)
    assert world.ivy.audit_controls().breaches == []


def test_a_batch_that_is_refused_is_one_notification(world):
    run = world.play([call("send_mail", to=to) for to in "abc"], "Sent.")
    world.receiver.fault("send_mail.apply", NO_SUCH_USER, NO_SUCH_USER)
    world.lee.approve_all(run.id, run.actions)
    assert states(world.ended(run)) == ["failed", "failed", "applied"]
    for person in (world.ana, world.lee):
        assert [note.subject for note in told(person, "write_failed")] == ["Failed: 2 writes, for ana"]


def test_what_is_proposed_again_shares_the_caps_and_the_repeats_of_its_run_and_always_asks(make_world):
    world = make_world(send_mail={"cap": 2})
    agent = world.outside()
    a, b = (refused(world, agent.write("send_mail", to=to)) for to in "ab")
    waiting = agent.write("send_mail", to="c")
    (a_again,) = world.ana.propose_again(a).actions
    (b_again,) = world.ana.propose_again(b).actions
    assert (a_again.state, codes(b_again), b_again.needs_attention) == ("awaiting", ["cap"], True)
    assert codes(agent.write("send_mail", to="d")) == ["cap"]
    assert agent.write("send_mail", to="a").id == a_again.id
    world.lee.reject(waiting, "lees-words")
    (rejection,) = told(world.ana, "write_rejected")
    assert ("lee" in rejection.text, "lees-words" in rejection.text) == (True, False)
    with pytest.raises(Stale, match="is rejected"):
        world.ana.propose_again(waiting)

    # The agent's own second try takes the failure off the list.
    (b_third,) = world.ana.propose_again(b_again).actions
    refused(world, b_third)
    own = refused(world, agent.write("send_mail", to="e"))
    agent.write("send_mail", to="e")
    assert [action.id for action in world.ana.attention().actions] == [b_third.id]
    assert world.ana.propose_again(own).id == agent.id
    assert world.lee.dismiss(b_third).needs_attention is False

    world.receiver.fault("open_ticket.apply", Refused("No."))
    unasked = agent.write("open_ticket", title="x")
    assert (unasked.needs_attention, codes(world.ana.propose_again(unasked).actions[0])) == (
        False,
        ["proposed_again"],
    )


def test_a_person_and_the_agent_who_try_a_write_again_at_once_make_one_try(world, monkeypatch):
    agent = world.outside()
    failed = refused(world, world.lee.edit(agent.write("send_mail", to="a"), {"to": "b"}))
    entered = commit_next_action_late(monkeypatch)
    with ThreadPoolExecutor(1) as pool:
        proposed = pool.submit(world.lee.propose_again, failed)
        assert entered.wait(30)
        own = agent.write("send_mail", to="b")
    (again,) = proposed.result().actions
    assert (own.id, agent.write("send_mail", to="a").id) == (again.id, again.id)


def test_an_edit_cannot_become_the_twin_of_what_the_agent_proposes_at_that_moment(world, monkeypatch):
    agent = world.outside()
    (again,) = world.lee.propose_again(refused(world, agent.write("send_mail", to="a"))).actions
    entered = commit_next_action_late(monkeypatch)
    with ThreadPoolExecutor(1) as pool:
        own = pool.submit(agent.write, "send_mail", to="b")
        assert entered.wait(30)
        with pytest.raises(Forbidden, match="would repeat"):
            world.lee.edit(again, {"to": "b"})
    assert own.result().state == "awaiting"


def test_a_try_that_had_to_wait_is_newer_than_one_that_failed_meanwhile(world, monkeypatch):
    agent = world.outside()
    failed = refused(world, agent.write("send_mail", to="a"))
    hold, lock = Hold(after=False), tries.lock_payloads

    def lock_late(tx, run, payload_ids):
        work = partial(lock, tx, run, payload_ids)
        return hold(work) if run.again_of else work()

    monkeypatch.setattr(tries, "lock_payloads", lock_late)
    with ThreadPoolExecutor(1) as pool:
        proposed = pool.submit(world.lee.propose_again, failed)
        hold.reached()
        refused(world, agent.write("send_mail", to="a"))
        hold.release()
    (again,) = world.wait(proposed.result()).actions
    assert (again.state, agent.write("send_mail", to="a").id) == ("awaiting", again.id)


def test_a_write_that_is_proposed_again_as_its_run_is_continued_makes_one_try(world):
    ticket = call("open_ticket", title="public")
    run = world.play(ticket, RawReply(400, {"error": {"message": "no"}}))
    world.receiver.fault("open_ticket.apply", Refused("No."))
    failed = world.reaches(world.lee.approve(run.actions[0]), "failed")
    assert world.ended(run).status == "handed_off"
    world.model.script(run.task, ticket, "Done.")
    hold = world.receiver.hold("open_ticket.preview")
    with ThreadPoolExecutor(1) as pool:
        proposed = pool.submit(world.lee.propose_again, failed)
        hold.reached()
        continued = world.wait(world.ana.continue_run(run.id))
        hold.release()
    assert (states(continued), states(world.wait(proposed.result()))) == (["awaiting"], [])


def test_only_its_requester_revives_a_write_that_was_called_off(world, monkeypatch):
    run = world.play(MAIL, "Sent.")
    world.ana.cancel(run.id)
    (dropped,) = world.ended(run).actions
    assert (dropped.follow_ups, world.lee.action(dropped.id).follow_ups) == (["propose_again"], [])
    with pytest.raises(Forbidden, match="only ana"):
        world.lee.propose_again(dropped)
    assert states(again := world.ana.propose_again(dropped)) == ["awaiting"]
    (warning,) = world.undo(run=run.id, dry_run=True).warnings
    assert f"does not stop the writes that wait in {again.id}: 1." in warning.message

    # The cancellation gets the run's lock first.
    agent, lock = world.outside(), follow_ups._lock_related
    failed = refused(world, agent.write("send_mail", to="a"))
    monkeypatch.setattr(follow_ups, "_lock_related", lambda *args: world.ana.cancel(agent.id) and lock(*args))
    with pytest.raises(Forbidden, match="only ana"):
        world.lee.propose_again(failed)


def test_cancelling_a_run_stops_and_rolls_back_what_was_proposed_again_from_it(world):
    agent = world.outside()
    agent.write("set_status", customer_id="1", status="won")
    world.receiver.fault("set_status.apply", Refused("No."), Refused("No."))
    lost = [agent.write("set_status", customer_id=number, status="lost") for number in "13"]
    mail = refused(world, agent.write("send_mail", to="a"))
    done, in_flight, waiting = (world.ana.propose_again(action) for action in (*lost, mail))
    world.lee.approve(done.actions[0])
    assert world.ended(done).status == "completed"
    hold = world.receiver.hold("set_status.apply")
    world.lee.approve(in_flight.actions[0])
    world.reaches(in_flight.actions[0], "sending")

    world.ana.cancel(agent.id)
    assert states(world.ended(waiting)) == ["cancelled"]
    hold.release()

    run = world.ended(agent)
    assert [(item.action, item.outcome) for item in run.undo] == [
        (each.actions[0].id, "undone") for each in (in_flight, done, run)
    ]
    assert ([world.receiver.status(number) for number in "13"], len(run.actions)) == (["lead", "lead"], 4)


def test_a_denial_after_approval_is_told_and_an_editor_stays_a_requester(world):
    proposed = world.outside().write("refund", customer_id="1", amount=10)
    raised = world.lee.edit(proposed, {"customer_id": "1", "amount": 500})
    world.receiver.customers["1"]["owner"] = "ben"
    world.max.approve(raised)
    denied = world.reaches(raised, "denied")
    assert [len(told(person, "write_denied")) for person in (world.ana, world.max, world.lee)] == [1, 1, 0]

    world.receiver.customers["1"]["owner"] = "ana"
    (again,) = world.lee.propose_again(denied).actions
    with pytest.raises(Forbidden, match="requester too"):
        world.lee.approve(again)
    world.max.approve(again)
    world.reaches(again, "applied")
    assert [detail["amount"] for _, detail in world.receiver.effects] == ["500.00"]


def test_an_approved_write_is_tried_until_it_expires(world, monkeypatch):
    monkeypatch.setattr(resending, "_FIRST_PAUSE_SECONDS", 0.001)
    run = world.play(MAIL, "Sent.")
    world.receiver.fault("send_mail.apply", *[RetryLater("Down.")] * 7)
    world.lee.approve(run.actions[0])
    assert (states(world.ended(run)), len(world.receiver.mails)) == (["applied"], 1)
    assert world.sql("SELECT attempts FROM actions") == [(1,)]  # A later doubt has all its attempts.

    run = world.play(call("open_ticket", title="public"), "Done.")
    world.receiver.fault("open_ticket.preview", *[ConnectionError()] * 3)
    world.receiver.fault("open_ticket.apply", RetryLater("Down.", seconds=3000))
    world.lee.approve(run.actions[0])
    eventually(lambda: len(world.events(run, "write_deferred")) == 2)
    (action,) = world.ana.get(run.id).actions
    assert (action.state, action.held_up.code) == ("approved", "retrying")
    assert [len(told(person, "write_delayed")) for person in (world.ana, world.lee)] == [1, 1]
    assert world.sql("SELECT clock_since FROM runs WHERE id = %s", run.id) == [(None,)]
    world.sql("UPDATE actions SET expires_at = now(); UPDATE runs SET due_at = now() - interval '1h'")
    expired = world.reaches(action, "expired")
    assert (codes(expired), expired.needs_attention) == (["expired", "retry_later"], True)
    assert [len(told(person, "write_expired")) for person in (world.ana, world.lee)] == [1, 1]

    # Lee may settle the hand-off, and may not open tickets.
    with pytest.raises(Forbidden, match="open_ticket"):
        world.lee.continue_run(world.ended(run).id)
    assert [each.id for each in world.ana.attention().runs] == [run.id]


def test_the_pause_grows_to_a_limit_and_the_receiver_may_ask_for_more():
    now = datetime(2030, 1, 1, tzinfo=UTC)

    def pause(deferrals, asked_for=None):
        when = resending.next_try(deferrals, asked_for, now, now + timedelta(days=1))
        return when and (when - now).total_seconds()

    assert [pause(0), pause(0, 0), pause(0, float("nan")), pause(10**6)] == [0.5, 0.5, 0.5, 300]
    assert [pause(0, 3600), pause(0, 86400), pause(0, float("inf"))] == [3600, None, None]


def test_during_a_halt_requests_wait_and_an_approved_write_asks_again_afterwards(world):
    approved, waiting = (world.play(call("send_mail", to=to), "Sent.").actions[0] for to in "ab")
    world.receiver.fault("send_mail.apply", RetryLater(seconds=3000))
    world.lee.approve(approved)
    eventually(lambda: world.ana.action(approved.id).held_up)
    world.oda.halt("send_mail", reason="A drill")

    assert world.reaches(approved, "awaiting").held_up.code == "halted"
    with pytest.raises(Stale, match="halted by oda: A drill"):
        world.lee.approve(waiting)
    world.move_time("expires_at = now()")
    eventually(lambda: len(world.lee.approvals()) == 2)
    assert len(told(world.lee, "approval_requested")) == 2

    world.oda.resume("send_mail")
    eventually(lambda: len(told(world.lee, "approval_requested")) == 4)
    kinds = [note.kind for note in world.lee.notifications(decided=False)]
    assert kinds == ["approval_requested", "approval_requested", "write_delayed"]
    assert codes(world.lee.action(approved.id))[0] == "halt_since_approval"
    world.lee.approve(approved)
    world.reaches(approved, "applied")

    # A halt that no worker has seen voids an approval too.
    world.rig.stop_worker()
    world.lee.approve(waiting)
    world.sql("UPDATE actions SET approved_at = NULL")  # As release 0.1.0 left it.
    world.oda.halt()
    world.oda.resume()
    world.rig.start_worker()
    world.reaches(waiting, "awaiting")
    assert [mail["to"] for mail in world.receiver.mails] == ["a"]


def test_the_second_mail_goes_alone_and_a_second_update_says_what_it_waits_for(make_world):
    world = make_world(policy=without("p, role:sales, unasked"))
    mails = [call("send_mail", to="x@example.com", body=body) for body in "12"]
    updates = [call("set_status", customer_id="1", status=status) for status in ("won", "lost")]
    _, mail, first, second = world.play([*mails, *updates], "Done.").actions
    assert world.lee.approve(second).held_up.code == "queued"
    world.lee.approve(mail)
    world.reaches(mail, "applied")
    assert ([each["body"] for each in world.receiver.mails], world.receiver.status()) == (["2"], "lead")
    world.lee.approve(first)
    world.reaches(second, "applied")
    assert world.receiver.status() == "lost"


def test_a_write_that_nobody_can_approve_any_more_reaches_its_requester_and_its_owner(world):
    run = world.play(MAIL, "Not sent.")
    world.set_policy(without(LEADS_APPROVE))
    (action,) = eventually(lambda: world.ana.attention().actions)
    assert (action.state, action.held_up.code, action.follow_ups) == ("awaiting", "no_approver", ["dismiss"])
    assert [note.subject for note in told(world.oda, "write_unapprovable")] == [
        "Nobody can approve send_mail, for ana"
    ]
    world.set_policy(POLICY)
    eventually(lambda: len(told(world.lee, "approval_requested")) == 2)
    assert world.ana.attention().actions == []

    world.set_policy(without(LEADS_APPROVE))
    eventually(lambda: world.ana.attention().actions)
    assert world.ana.dismiss(action).state == "cancelled"
    assert world.ended(run).status == "completed"


def test_many_are_resolved_at_once_and_a_missing_receipt_is_looked_for_or_admitted(world):
    world.receiver.fault("grow.apply", lost_reply)
    world.receiver.fault("open_ticket.apply", ConnectionError())
    runs = [world.play(each) for each in (call("grow", customer_id="1"), call("open_ticket", title="Late"))]
    grown, ticket = (run.actions[0] for run in runs)
    world.receiver.create_ticket("Late", ticket.key)

    settled = world.lee.settle([grown.id, ticket.id, "act_0"], "applied")

    assert (settled.done, settled.refused["act_0"].code) == ([grown.id, ticket.id], "not_found")
    seen = [world.ana.action(action.id) for action in (grown, ticket)]
    assert [(each.undoable, each.lacks_receipt) for each in seen] == [(False, True), (True, False)]
    assert states(world.undo(action=ticket.id)) == ["undone"]
    for _ in range(2):
        given = world.max.resolve(grown, "applied", "In the log", receipt={"entry": 7})
    assert (given.undoable, given.receipt) == (True, {"entry": 7})
    assert [(each.by, each.why) for each in given.account[-2:]] == [("lee", None), ("max", "In the log")]
    with pytest.raises(Stale, match="no receipt"):
        world.lee.resolve(grown, "applied", receipt={"entry": 8})

    # A continuation that may do nothing gives the hand-off back.
    world.model.script(runs[0].task, call("add_note", text="x"), "Denied.")
    assert states(world.wait(world.lee.continue_run(runs[0].id))) == ["denied"]
    assert len(world.ana.attention().runs) == 2
    world.lee.settle([run.id for run in runs], "dismissed")
    assert world.ana.attention().runs == []


def test_the_undo_of_a_run_takes_what_was_proposed_again_from_it(world):
    world.receiver.fault("open_ticket.apply", Refused("No."), Refused("No."))
    run = world.play(call("open_ticket", title="x"), "Done.")
    (second,) = world.ana.propose_again(run.actions[0]).actions
    world.lee.approve(second)
    (third,) = world.ana.propose_again(world.reaches(second, "failed")).actions
    world.lee.approve(third)
    world.reaches(third, "applied")

    undo = world.undo(run=run.id)

    assert ([each.id for each in undo.actions], states(undo)) == ([third.id], ["undone"])
