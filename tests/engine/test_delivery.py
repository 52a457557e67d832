"""After "may have been done", a write ends only as applied or unknown, and is never blindly repeated."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from blastwall import Conflict, Preview, Refused, RetryLater, Toolkit, Write
from blastwall.domain import limits
from blastwall.testing import call
from blastwall_client.errors import Forbidden, Stale
from tests.receiver import DECLARED, lost_reply
from tests.world import POLICY, codes, eventually, states, without

TICKET = call("open_ticket", title="Printer")
KEYED = {"honours_key": True, "without": ["find"]}
NEITHER = {"without": ["find"]}
BLOCKED = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


def attempts(world):
    return [ctx.key for ctx in world.receiver.requests["open_ticket.apply"]]


def test_the_intent_is_in_the_ledger_before_the_request_leaves(world):
    hold = world.receiver.hold("open_ticket.apply")
    run = world.start(TICKET, "Done.")
    hold.reached()
    assert states(world.ana.get(run.id)) == ["sending"]

    hold.release()

    (action,) = world.wait(run).actions
    assert (action.state, action.target, action.receipt["id"]) == ("applied", "ticket/1", "1")


def test_retry_later_is_tried_again_and_within_bounds(world):
    world.receiver.fault("open_ticket.apply", *[RetryLater(seconds=0.05)] * 7)

    run = world.play(TICKET, TICKET, "Done.")

    assert states(run) == ["failed", "applied"]
    assert (len(attempts(world)), len(world.receiver.tickets)) == (8, 1)


def test_a_write_that_was_certainly_not_done_passes_the_gate_again(world):
    def busy(_work):
        world.oda.halt()
        raise RetryLater(seconds=0)

    world.receiver.fault("open_ticket.apply", busy)

    assert codes(world.play(TICKET, "Done.").actions[0]) == ["halted"]
    assert not world.receiver.tickets


def test_a_conditional_write_that_meets_a_change_is_previewed_afresh(world):
    def changed(_work):
        world.receiver.customers["1"]["status"] = "paused"
        raise Conflict

    world.receiver.fault("set_status.apply", changed)

    action = world.outside().write("set_status", customer_id="1", status="won")

    assert (action.state, action.before) == ("applied", {"status": "paused"})


def test_a_preview_that_has_aged_while_the_intent_waited_is_taken_again(world, monkeypatch):
    monkeypatch.setattr(limits, "FRESH_SECONDS", 1)
    world.receiver.fault("set_status.preview", None)
    hold = world.receiver.hold("set_status.preview", after=True)
    run = world.start(call("set_status", customer_id="1", status="won"), "Done.")
    hold.reached()
    with psycopg.connect(world.rig.database_url) as stall:
        stall.execute("SELECT FROM runs FOR UPDATE")
        hold.release()
        eventually(lambda: world.sql(BLOCKED))
        world.receiver.customers["1"]["owner"] = "ben"
        time.sleep(1.1)

    assert (states(world.ended(run)), world.receiver.effects) == (["denied"], [])


def test_a_stopping_worker_follows_its_write_and_begins_no_other(make_world):
    world = make_world(open_ticket=NEITHER)
    in_flight = world.receiver.hold("set_status.apply")
    first = world.start(call("set_status", customer_id="1", status="won"), "Done.")
    in_flight.reached()
    world.receiver.fault("open_ticket.preview", None)
    previewing = world.receiver.hold("open_ticket.preview")
    second = world.start(TICKET, "Done.")
    previewing.reached()
    with ThreadPoolExecutor() as thread:
        stopped = thread.submit(world.rig.stop_worker)
        time.sleep(0.3)
        previewing.release()
        time.sleep(0.3)
        in_flight.release()
        stopped.result()
    assert [states(world.ana.get(run.id)) for run in (first, second)] == [["applied"], ["proposed"]]

    world.rig.start_worker()
    assert (states(world.ended(second)), len(world.receiver.tickets)) == (["applied"], 1)


def test_a_receiver_that_honours_keys_is_sent_the_same_key_again(make_world):
    world = make_world(open_ticket=KEYED)
    world.receiver.drops_repeated_keys = True
    world.receiver.fault("open_ticket.apply", lost_reply)

    (action,) = world.play(TICKET, "Done.").actions

    assert (action.state, attempts(world), len(world.receiver.tickets)) == ("applied", [action.key] * 2, 1)


def test_a_write_in_doubt_is_not_previewed_or_gated_again(make_world):
    world = make_world(open_ticket=KEYED)
    world.receiver.drops_repeated_keys = True

    def lost_while_the_role_goes(work):
        world.set_policy(without("g, ana, role:sales"))
        lost_reply(work)

    world.receiver.fault("open_ticket.apply", lost_while_the_role_goes)

    assert states(world.play(TICKET, "Done.")) == ["applied"]
    assert len(world.receiver.requests["open_ticket.preview"]) == 2


@pytest.mark.parametrize(("hours_passed", "state", "sent"), [(1, "applied", 2), (25, "unknown", 1)])
def test_a_key_is_sent_again_only_while_the_receiver_remembers_it(make_world, hours_passed, state, sent):
    world = make_world(open_ticket=KEYED | {"honours_key": "24h"})
    world.receiver.drops_repeated_keys = True

    def lost_long_ago(work):
        world.sql("UPDATE actions SET sent_at = sent_at - %s * interval '1 hour'", hours_passed)
        lost_reply(work)

    world.receiver.fault("open_ticket.apply", lost_long_ago)

    assert (states(world.play(TICKET, "Done.")), len(attempts(world))) == ([state], sent)


@pytest.mark.parametrize("later", [[Refused("403")], [Conflict()], [RetryLater(seconds=0)] * 4])
def test_what_a_later_attempt_is_told_cannot_clear_the_doubt(make_world, later):
    world = make_world(open_ticket=KEYED)
    world.receiver.fault("open_ticket.apply", lost_reply, *later)

    run = world.play(TICKET, "Done.")

    assert (run.status, states(run), len(world.receiver.tickets)) == ("handed_off", ["unknown"], 1)


def test_a_write_that_is_found_is_applied(world):
    world.receiver.fault("open_ticket.apply", lost_reply)
    world.receiver.fault("open_ticket.find", ConnectionError())

    (action,) = world.play(TICKET, "Done.").actions

    assert (action.state, action.target, len(attempts(world))) == ("applied", "ticket/1", 1)


def test_not_found_proves_nothing_until_the_write_has_settled(make_world):
    """The request outlives its timeout, look-ups see nothing, and then it lands and its reply is lost."""
    world = make_world(open_ticket={"timeout": 0.3, "settle": 30})
    hold = world.receiver.hold("unused")
    world.receiver.fault("open_ticket.apply", lambda work: hold(lambda: lost_reply(work)))
    run = world.start(TICKET, "Done.")
    eventually(lambda: len(world.receiver.requests["open_ticket.find"]) >= 2)

    hold.release()

    assert (states(world.wait(run)), len(attempts(world)), len(world.receiver.tickets)) == (["applied"], 1, 1)


def test_once_settled_and_not_found_it_is_sent_again(make_world):
    world = make_world(open_ticket={"timeout": 1, "settle": 0.5})
    world.receiver.fault("open_ticket.apply", ConnectionError())

    run = world.play(TICKET, "Done.")

    assert (states(run), len(world.receiver.tickets)) == (["applied"], 1)
    first, second = world.events(run, "write_sending")
    assert (second.at - first.at).total_seconds() >= 1.5


def test_a_failed_look_up_is_not_taken_for_not_found(make_world):
    world = make_world(open_ticket={"timeout": 0.5, "settle": 0})
    world.receiver.fault("open_ticket.apply", lost_reply)
    world.receiver.fault("open_ticket.find", *[ConnectionError()] * 3)

    assert (states(world.play(TICKET, "Done.")), len(attempts(world))) == (["applied"], 1)


def test_not_found_with_no_settle_is_unknown(world):
    world.receiver.fault("open_ticket.apply", ConnectionError())

    assert (states(world.play(TICKET, "Done.")), len(attempts(world))) == (["unknown"], 1)


def test_with_neither_it_is_unknown_never_sent_again_and_the_run_is_handed_off(make_world):
    world = make_world(open_ticket=NEITHER | {"rate": "1/hour"})
    world.receiver.fault("open_ticket.apply", lost_reply)

    run = world.play([TICKET, call("add_note", text="next")], TICKET, "Done.")

    assert (run.status, run.stop_reason, states(run)) == ("handed_off", "unknown", ["unknown", "cancelled"])
    assert world.receiver.effects == [("open_ticket.apply", "Printer")]
    assert "the reply was lost" in run.actions[0].reasons[1].message
    assert codes(world.outside().write("open_ticket", title="It keeps its share")) == ["rate"]


def test_a_late_receipt_settles_an_unknown_write(make_world):
    world = make_world(open_ticket=NEITHER | {"timeout": 0.3})
    hold = world.receiver.hold("open_ticket.apply")
    run = world.play(TICKET, "Done.")
    assert states(run) == ["unknown"]

    hold.release()

    assert world.reaches(run.actions[0], "applied").target == "ticket/1"
    assert world.ana.get(run.id).status == "handed_off"


def test_an_attempt_that_has_been_replaced_cannot_change_the_state(make_world):
    """The first attempt hangs, the second gets through, and then the first is refused."""
    world = make_world(open_ticket=KEYED | {"timeout": 0.3})
    hold = world.receiver.hold("unused")
    world.receiver.fault("open_ticket.apply", lambda _: hold(lambda: (_ for _ in ()).throw(Refused())))
    run = world.play(TICKET, "Done.")

    hold.release()
    world.rig.stop_worker()

    assert (states(world.ana.get(run.id)), len(world.receiver.tickets)) == (["applied"], 1)


def test_an_async_write_is_cancelled_at_its_timeout(make_world):
    kit, cancelled = Toolkit(), []

    @kit.write(tier=1, timeout=0.2, **DECLARED)
    class Hang(Write):
        async def preview(self, ctx):
            return Preview(target="x")

        async def apply(self, ctx):
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.append(ctx.key)

    world = make_world(toolkits=[kit], policy=POLICY + "p, ana, use, hang, *, true, allow")

    action = world.outside().write("hang")

    assert (action.state, cancelled) == ("unknown", [action.key])


def test_an_unknown_write_cannot_be_resolved_as_failed_while_it_may_land(make_world):
    world = make_world(open_ticket=NEITHER | {"rate": "1/hour"})
    world.receiver.fault("open_ticket.apply", ConnectionError())
    (unknown,) = world.play(TICKET, "Done.").actions
    with pytest.raises(Stale, match="may still land"):
        world.lee.resolve(unknown, "failed")
    world.sql("UPDATE actions SET lands_by = now()")
    with pytest.raises(Forbidden):
        world.ana.resolve(unknown, "failed")

    assert world.lee.resolve(unknown, "failed", "Not in the queue").state == "failed"

    assert world.outside().write("open_ticket", title="Its share is free").state == "applied"
    with pytest.raises(Stale):
        world.lee.resolve(unknown, "applied")


def test_a_write_resolved_as_applied_can_be_undone(make_world):
    world = make_world(open_ticket=NEITHER)
    world.receiver.fault("open_ticket.apply", lost_reply)
    (unknown,) = world.play(TICKET, "Done.").actions

    world.lee.resolve(unknown, "applied", receipt={"id": "1"})

    assert states(world.undo(action=unknown.id)) == ["undone"]
    assert not world.receiver.tickets


@pytest.mark.parametrize(
    ("answer", "receipt"), [(None, {}), ("T-1", {"result": "T-1"}), ({"target": 7}, {"target": 7})]
)
def test_whatever_apply_returns_the_write_is_applied(make_world, answer, receipt):
    world = make_world(open_ticket={"without": ["current"]})
    world.receiver.fault(
        "open_ticket.apply", lambda work: work() and answer, lambda work: work() and object()
    )
    agent = world.outside()

    action = agent.write("open_ticket", title="one")

    assert (action.state, action.target, action.receipt) == ("applied", "ticket/new", receipt)
    assert agent.write("open_ticket", title="two").state == "applied"
