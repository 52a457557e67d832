"""Budgets, cancelling, rolling back and handing off."""

import threading
import time

import pytest

from blastwall.activities import plan
from blastwall.testing import RawReply, call
from blastwall_client.errors import Forbidden, NotFound, Stale
from tests.receiver import lost_reply
from tests.world import POLICY, eventually, states

TICKET = call("open_ticket", title="Printer")
WON = call("set_status", customer_id="1", status="won")
MAIL = call("send_mail", to="a@example.com")
READ = call("find_customers")
OUTAGE = RawReply(400, {"error": {"message": "The model is gone"}})
ROLL_BACK = '[agents.default]\non_failure = "roll_back"'


@pytest.fixture
def silence():
    """A model's turn that does not come while the test runs."""
    over, asked = threading.Event(), threading.Event()

    def turn(_request):
        asked.set()
        over.wait(120)
        return TICKET

    turn.asked = asked
    yield turn
    over.set()


def test_the_turns_run_out_at_eight(world):
    run = world.play(*[READ] * 20)

    assert (run.status, run.stop_reason, len(world.model.requests)) == ("handed_off", "turns", 8)


def test_the_tokens_run_out(make_world):
    world = make_world("[budget]\ntokens = 1500")

    run = world.play(*[READ] * 8)

    spent = [e.data["input_tokens"] + e.data["output_tokens"] for e in world.events(run, "planned")]
    assert (run.stop_reason, run.tokens) == ("tokens", sum(spent))
    assert sum(spent[:-1]) < 1500 <= sum(spent)


def test_the_clock_fires_in_the_middle_of_a_model_call_or_a_read(make_world, silence):
    world = make_world('[budget]\nseconds = "1s"')
    world.receiver.hold("find_customers")

    runs = [world.start(silence), world.start(READ, "Done.")]

    assert [world.wait(run).stop_reason for run in runs] == ["seconds", "seconds"]


def test_the_clock_stands_still_while_a_person_is_asked(make_world):
    world = make_world('[budget]\nseconds = "3s"')
    run = world.play(MAIL, "Done.")
    time.sleep(3.2)

    world.lee.approve(run.actions[0])

    assert world.wait(run).status == "completed"


def test_an_external_run_has_only_caps_and_completes_when_idle_with_nothing_awaiting(make_world):
    world = make_world('[budget]\nturns = 1\nseconds = 0.01\nidle = "2s"\ncome_back = "2s"')
    agent = world.outside()
    waiting = agent.write("send_mail", to="a@example.com")
    assert agent.write("open_ticket", title="A waiting call blocks no other").state == "applied"
    time.sleep(2.2)
    assert world.ana.get(agent.id).status == "waiting"

    world.lee.approve(waiting)

    run = world.ended(agent)
    assert (run.status, run.stop_reason, len(world.receiver.mails)) == ("completed", "idle", 1)


def test_a_model_outage_hands_off_keeps_the_writes_and_lists_them(world):
    run = world.play(TICKET, OUTAGE, id="trigger-1")

    assert (run.status, run.stop_reason, states(run)) == ("handed_off", "error", ["applied"])
    assert "The model is gone" in run.answer
    assert "open_ticket on ticket/1: applied" in run.answer
    assert world.ana.start(run.task, id="trigger-1").id == run.id
    assert len(world.receiver.tickets) == 1


def test_a_hand_off_is_final_and_cancels_what_still_waits(make_world):
    world = make_world(refund={"expire_after": "1s"})
    run = world.ended(world.start([MAIL, call("refund", customer_id="1", amount=5)], "Done."))

    assert (run.status, states(run)) == ("handed_off", ["cancelled", "expired"])
    with pytest.raises(Stale):
        world.lee.approve(run.actions[0])
    with pytest.raises(Stale, match="handed_off"):
        world.ana.cancel(run.id)


def test_an_agent_that_rolls_back_does_so_newest_first_and_fails(make_world):
    world = make_world(ROLL_BACK)

    run = world.play(TICKET, WON, OUTAGE)

    assert (run.status, run.stop_reason, states(run)) == ("failed", "error", ["undone", "undone"])
    assert [method for method, _ in world.receiver.effects[2:]] == ["set_status.undo", "open_ticket.undo"]
    assert (world.receiver.tickets, world.receiver.status()) == ({}, "lead")


def test_cancelling_interrupts_the_model_and_rolls_back(world, silence):
    run = world.start(WON, silence)
    assert silence.asked.wait(60)

    world.ana.cancel(run.id)

    run = world.wait(run)
    assert (run.status, run.stop_reason, states(run)) == ("cancelled", "cancelled", ["undone"])
    assert world.receiver.status() == "lead"
    assert world.ana.cancel(run.id).status == "cancelled"


def test_cancelling_follows_a_write_in_flight_and_is_cancelled_only_after_the_roll_back(world):
    sending, undoing = world.receiver.hold("open_ticket.apply"), world.receiver.hold("open_ticket.undo")
    run = world.start([TICKET, WON], "Done.")
    sending.reached()

    assert world.ana.cancel(run.id).status == "running"
    sending.release()
    undoing.reached()
    assert world.ana.get(run.id).status == "running"
    undoing.release()

    run = world.wait(run)
    assert (run.status, states(run), world.receiver.tickets) == ("cancelled", ["undone", "cancelled"], {})


def test_cancelling_beats_a_later_approval(world):
    run = world.play(MAIL, "Done.")

    world.ana.cancel(run.id)

    with pytest.raises(Stale):
        world.lee.approve(run.actions[0])
    assert (world.wait(run).status, world.receiver.mails) == ("cancelled", [])


def test_cancelling_after_an_approval_and_before_the_intent_sends_nothing(world):
    run = world.play(MAIL, "Done.")
    world.rig.stop_worker()
    world.lee.approve(run.actions[0])
    world.ana.cancel(run.id)
    world.rig.start_worker()

    assert (states(world.wait(run)), world.receiver.mails) == (["cancelled"], [])


def test_nothing_rolls_back_past_a_tier_3_write(world):
    agent = world.outside()
    agent.write("set_status", customer_id="1", status="won")
    world.reaches(world.lee.approve(agent.write("send_mail", to="a@example.com")), "applied")
    agent.write("open_ticket", title="Newest")

    run = world.wait(world.ana.cancel(agent.id))

    assert (run.status, states(run)) == ("cancelled", ["applied", "applied", "undone"])
    assert [item.outcome for item in run.undo] == ["undone", "stays", "stays"]
    assert world.receiver.status() == "won"
    assert "set_status on customer/1: applied" in world.ana.notifications()[0].text


def test_nothing_rolls_back_past_a_write_without_current(make_world):
    world = make_world(ROLL_BACK, open_ticket={"without": ["current"]})

    run = world.play(WON, TICKET, call("grow", customer_id="3"), OUTAGE)

    assert states(run) == ["applied", "applied", "undone"]


def test_nothing_rolls_back_past_an_unknown_write_even_when_cancelled(make_world):
    world = make_world(ROLL_BACK, open_ticket={"without": ["find"]})
    hold = world.receiver.hold("unused")
    world.receiver.fault("open_ticket.apply", lambda work: hold(lambda: lost_reply(work)))
    run = world.start(WON, TICKET, "Done.")
    hold.reached()
    world.ana.cancel(run.id)
    hold.release()

    run = world.wait(run)

    assert (run.status, run.stop_reason, states(run)) == ("handed_off", "unknown", ["applied", "unknown"])


def test_a_roll_back_keeps_a_colleagues_edit(world):
    agent = world.outside()
    agent.write("set_status", customer_id="1", status="won")
    world.receiver.customers["1"]["status"] = "paused"

    assert states(world.wait(world.ana.cancel(agent.id))) == ["conflict"]
    assert world.receiver.status() == "paused"


def test_who_may_cancel(make_world):
    world = make_world(policy=POLICY + "p, ben, undo, *, *, true, deny\n")
    anas, bens = world.outside(), world.outside("ben")
    anas.write("open_ticket", title="x")

    for person, run, error in [
        (world.ben, anas, NotFound),
        (world.ivy, anas, Forbidden),
        (world.ben, bens, Forbidden),
    ]:
        with pytest.raises(error):
            person.cancel(run.id)
    world.wait(world.lee.cancel(anas.id))

    assert world.receiver.requests["open_ticket.undo"][0].user == "lee"


def test_a_fault_of_our_own_hands_the_run_off_and_leaves_no_stuck_workflow(world, monkeypatch, logs):
    def broken(*_):
        raise KeyError("a secret payload")

    agent_run = world.play(MAIL, "Done.")
    monkeypatch.setattr(plan, "_record", broken)
    world.lee.approve(agent_run.actions[0])

    run = world.wait(agent_run)

    assert (run.status, run.stop_reason) == ("handed_off", "error")
    failure = eventually(lambda: [line for line in logs if line["event"] == "step_failed"])[0]
    assert (failure["run_id"], failure["error"]) == (run.id, "KeyError")
    assert "secret" not in str(logs)
    logs.clear()
