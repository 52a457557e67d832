"""Blastwall's own writes and undos to one record go one at a time, each on a fresh preview."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from blastwall import Preview, Toolkit, Write
from blastwall.testing import call
from blastwall_client.errors import InvalidInput
from tests.receiver import DECLARED, lost_reply
from tests.world import POLICY, codes, eventually, states, without

OPEN = POLICY + "p, *, use, *, rec/*, true, allow\n"


def mark(status):
    return call("set_status", customer_id="1", status=status)


def counter_kit(name, counts, **options):
    """A plain read, change and write, which loses an update whenever two overlap."""
    kit = Toolkit(**options)

    @kit.write(name=name, tier=1, **DECLARED)
    class Count(Write):
        record: str = "7"

        def preview(self, ctx):
            count = counts.get(self.record, 0)
            time.sleep(0.02)
            return Preview(target=f"rec/{self.record}", before={"n": count}, after={"n": count + 1})

        def apply(self, ctx):
            time.sleep(0.02)
            counts[self.record] = ctx.after["n"]

        def undo(self, ctx, receipt):
            counts[self.record] = ctx.before["n"]

        def current(self, ctx, receipt):
            return {"n": counts[self.record]}

    return kit


def test_runs_that_race_on_two_workers_lose_no_update(make_world):
    counts = {}
    world = make_world(policy=OPEN, toolkits=[counter_kit("count", counts)])
    world.rig.start_worker()
    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda _: world.play(call("count"), "Done."), range(8)))

    assert counts == {"7": 8}
    assert sorted(run.actions[0].before["n"] for run in runs) == list(range(8))


def test_a_write_waits_for_one_in_flight_and_its_undo_restores_that_ones_value(world):
    hold = world.receiver.hold("set_status.apply")
    first = world.start(mark("won"), "Done.")
    hold.reached()
    second = world.start(mark("lost"), "Done.")
    eventually(lambda: world.sql("SELECT 1 FROM actions WHERE not_before IS NOT NULL"))
    assert len(world.receiver.requests["set_status.apply"]) == 1
    hold.release()

    assert [states(world.wait(run)) for run in (first, second)] == [["applied"]] * 2
    world.undo(run=second.id)
    assert world.receiver.status() == "won"


def test_a_write_and_an_undo_wait_for_each_other(make_world):
    world = make_world()
    run = world.play(mark("won"), "Done.")
    hold = world.receiver.hold("set_status.undo")
    undo = world.ana.undo(run=run.id)
    hold.reached()
    later = world.start(call("grow", customer_id="1"), "Done.")
    eventually(lambda: world.sql("SELECT 1 FROM actions WHERE not_before IS NOT NULL"))
    hold.release()

    assert (states(world.wait(undo)), states(world.wait(later))) == (["undone"], ["applied"])
    assert [method for method, _ in world.receiver.effects][1:] == ["set_status.undo", "grow.apply"]


def test_after_an_unknown_write_the_next_asks_a_person_until_it_is_resolved(make_world):
    world = make_world(set_status={"timeout": 1})
    world.receiver.fault("set_status.apply", lost_reply)
    (unknown,) = world.play(mark("won"), "Done.").actions

    run = world.play(mark("lost"), "Done.")
    assert (codes(run.actions[0]), world.receiver.status()) == (["earlier_unknown"], "won")
    assert world.outside().write("set_status", customer_id="3", status="won").state == "applied"
    world.lee.approve(run.actions[0])
    assert (states(world.ended(run)), world.receiver.status()) == (["applied"], "lost")

    world.lee.resolve(unknown, "applied")
    assert states(world.play(mark("new"), "Done.")) == ["applied"]


def test_somebody_who_may_undo_resolves_an_unknown_write_where_nobody_approves(make_world):
    world = make_world(policy=without("p, role:leads, approve"))
    world.receiver.fault("set_status.apply", lost_reply)
    (unknown,) = world.play(mark("won"), "Done.").actions
    assert world.lee.resolve(unknown, "applied").state == "applied"


def test_an_approval_from_before_the_unknown_write_is_asked_for_again(make_world):
    world = make_world(grow={"timeout": 1})
    waiting = world.outside().write("refund", customer_id="1", amount=5)
    world.receiver.fault("grow.apply", lost_reply)
    world.play(call("grow", customer_id="1"), "Done.")

    world.lee.approve(waiting)

    assert "earlier_unknown" in codes(world.reaches(waiting, "awaiting"))
    assert [method for method, _ in world.receiver.effects] == ["grow.apply"]


def test_creates_that_share_a_target_do_not_wait_for_each_other(world):
    world.receiver.hold("open_ticket.apply")
    world.start(call("open_ticket", title="slow"), "Done.")
    eventually(lambda: world.receiver.requests["open_ticket.apply"])
    assert world.outside().write("open_ticket", title="quick").state == "applied"


def test_two_systems_that_name_a_record_alike_are_kept_apart(make_world):
    crm, desk = {}, {}
    kits = [counter_kit("in_crm", crm, system="crm"), counter_kit("in_desk", desk)]
    world = make_world(policy=OPEN, toolkits=[*kits, counter_kit("also_in_crm", crm, system="crm")])
    first, _ = world.play([call("in_desk"), call("in_crm"), call("also_in_crm")], "Done.").actions[:2]

    with pytest.raises(InvalidInput, match="give the system"):
        world.ana.undo(target="rec/7")
    assert (states(world.undo(action=first.id)), crm, desk) == (["undone"], {"7": 2}, {"7": 0})
    assert (states(world.undo(target="rec/7", system="crm")), crm) == (["undone"] * 2, {"7": 0})


def test_an_undo_tells_apart_ids_that_differ_only_in_spelling(make_world):
    counts = {}
    world = make_world(policy=OPEN, toolkits=[counter_kit("count", counts)])
    world.play([call("count", record="A7"), call("count", record="a7")], "Done.")

    assert (states(world.undo(target="rec/A7")), counts) == (["undone"], {"A7": 0, "a7": 1})


def test_a_second_unknown_write_asks_again(make_world):
    kit, sent = Toolkit(), []

    @kit.write(name="put", tier=3, **(DECLARED | {"timeout": 1, "cap": 5}))
    class Put(Write):
        value: str

        def preview(self, ctx):
            return Preview(target="rec/7", before={"v": "old"}, after={"v": self.value})

        def apply(self, ctx):
            sent.append(self.value)
            if self.value != "last":
                raise ConnectionError("It may yet land.")

    world = make_world(policy=OPEN, toolkits=[kit])
    older, newer = (world.outside().write("put", value=value) for value in ("older", "newer"))
    world.lee.approve(newer)
    world.reaches(newer, "unknown")
    last = world.outside().write("put", value="last")
    assert "earlier_unknown" in codes(last)
    world.lee.approve(older)
    world.lee.approve(world.reaches(older, "awaiting"))
    world.reaches(older, "unknown")

    world.lee.approve(last)  # Its approver was told only of `newer`.
    eventually(lambda: world.lee.action(last.id).state in ("awaiting", "applied"))
    assert sent == ["newer", "older"]
