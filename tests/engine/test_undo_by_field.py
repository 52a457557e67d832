"""An undo that is held to its preview, and one that restores just the fields that nobody has touched."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from blastwall_client.errors import Forbidden, InvalidInput
from tests.mergeable import CRM_POLICY, OLD, Crm, set_fields
from tests.receiver import lost_reply
from tests.world import states

BAD = {"stage": "lost", "region": "east"}
GOOD = (OLD["stage"], OLD["region"])


@pytest.fixture
def crm():
    return Crm()


@pytest.fixture
def world(make_world, crm):
    return make_world(policy=CRM_POLICY + "m, max, set_fields, region, true\n", toolkits=[crm.kit])


def damage(world, *numbers, **fields):
    world.sql("UPDATE standings SET supervised = false")
    return world.play([set_fields(number, **fields or BAD) for number in numbers], "Done.")


def by_record(undo):
    return {int(item.target.partition("/")[2]): item for item in undo.undo}


def test_a_merge_over_several_runs_removes_the_damage_and_keeps_each_edit(world, crm):
    plain, edited, mended, twice, between, under, spared, midway = numbers = crm.add(8)
    first = damage(world, *numbers)
    crm.records[between]["stage"] = "theirs"
    second = damage(world, mended, twice, between, midway, stage="junk")
    damage(world, under, stage="wanted")
    for number in (edited, twice):
        crm.records[number]["stage"] = "theirs"
    crm.records[mended] |= OLD
    crm.records[midway]["stage"] = "lost"
    runs = [first.id, second.id]

    without_merge = world.lee.undo(runs=runs, dry_run=True)
    assert {item.outcome for item in without_merge.undo if item.target == f"deal/{mended}"} == {"would_undo"}
    assert by_record(without_merge)[edited].outcome == "conflict"
    preview = world.lee.undo(runs=runs, merge=True, dry_run=True)
    row = by_record(preview)[edited]
    assert (row.written, row.now) == (BAD, BAD | {"stage": "theirs"})
    assert (row.before["stage"], row.restores, row.keeps) == ("lead", {"region": "north"}, ["stage"])

    undo = world.undo("lee", preview=preview.id, leave_out=[f"deal/{spared}"], reason="Bad prompt")

    assert (undo.failed_writes, set(states(undo)), len(undo.undo)) == (0, {"undone"}, 11)
    assert crm.read(plain, mended, spared) == [GOOD, GOOD, ("lost", "east")]
    kept = ["theirs", "theirs", "theirs", "wanted", "lost"]
    assert crm.read(edited, twice, between, under, midway) == [(stage, "north") for stage in kept]
    assert mended not in dict(crm.undone)
    (event,) = (each for each in world.events(first, "write_undone") if each.data["action"] == row.action)
    assert (event.actor, event.data["kept"], event.data["restored"]) == (
        "lee",
        {"stage": "theirs"},
        row.restores,
    )
    assert event.data["reasons"][0]["message"] == "Undone but for stage, in a merge by lee: Bad prompt"


def test_a_conditional_merge_spares_an_edit_that_came_before_the_write_was_read_back(world, crm):
    (one,) = crm.add(1)
    crm.after_apply = lambda: crm.records[one].update(stage="early edit")
    run = damage(world, one)
    crm.records[one]["region"] = "later edit"
    assert states(world.undo("lee", run=run.id, merge=True)) == ["conflict"]
    assert crm.read(one) == [("early edit", "later edit")]


def test_an_undo_does_what_its_preview_showed_or_nothing_and_only_once(world, crm):
    one, two, three = numbers = crm.add(3)
    run = damage(world, *numbers)
    preview = world.lee.undo(run=run.id, dry_run=True, force=True)
    crm.records[two]["stage"] = "theirs"

    stale = world.undo("lee", preview=preview.id)

    assert (stale.status, stale.stop_reason, stale.failed_writes) == ("failed", "stale_preview", 3)
    row = by_record(stale)[two]
    assert (row.reason.code, row.previewed["stage"], row.now["stage"]) == (
        "differs_from_preview",
        "lost",
        "theirs",
    )
    assert (crm.undone, states(stale), stale.warnings) == ([], ["applied"] * 3, [])
    assert not world.sql("SELECT 1 FROM standings WHERE supervised")
    assert world.lee.undo(preview=preview.id).id == stale.id

    preview = world.lee.undo(run=stale.id, dry_run=True, force=True)
    assert by_record(preview)[two].overwrites == ["stage"]
    for error, asked in [
        (InvalidInput, {"merge": True}),
        (InvalidInput, {"tool": "set_fields"}),
        (InvalidInput, {"leave_out": ["deal/99"]}),
    ]:
        with pytest.raises(error):
            world.lee.undo(preview=preview.id, **asked)
    with pytest.raises(Forbidden, match="yourself"):
        world.max.undo(preview=preview.id)
    with pytest.raises(InvalidInput, match="not the dry run"):
        world.lee.undo(preview=run.id)

    crm.before_undo = lambda: crm.records[one].update(stage="after the check")
    with ThreadPoolExecutor() as pool:
        clicks = list(pool.map(lambda _: world.lee.undo(preview=preview.id, reason="Wrong"), range(3)))
    assert len({click.id for click in clicks}) == 1
    undo = world.wait(clicks[0])

    assert (states(undo), undo.failed_writes) == (["undone", "undone", "conflict"], 1)
    assert crm.read(one, two, three) == [("after the check", "east"), GOOD, GOOD]
    assert world.sql("SELECT tool FROM standings WHERE supervised") == [("set_fields",)]
    forced = world.events(run, "write_undone")[1].data
    assert (forced["force"], forced["overwritten"]) == (True, {"stage": "theirs"})
    assert forced["reasons"][0]["message"] == "Undone by force by lee: Wrong"

    # An edit between force's last read and its write stays too.
    crm.before_undo = lambda: crm.records[one].update(stage="after the read")
    assert states(world.undo("lee", run=undo.id, force=True)) == ["conflict"]
    assert crm.read(one) == [("after the read", "east")]


def test_leaving_out_a_newer_write_stops_an_undo_that_counted_on_it(world, crm):
    (number,) = crm.add(1)
    runs = [damage(world, number, stage=stage) for stage in ("lost", "junk")]
    preview = world.lee.undo(runs=[run.id for run in runs], dry_run=True, force=True)

    undo = world.undo("lee", preview=preview.id, leave_out=[runs[1].actions[0].id])

    assert (undo.stop_reason, crm.read(number)) == ("stale_preview", [("junk", "north")])
    assert "depends on a newer write" in undo.undo[0].reason.message


def test_later_values_are_shown_only_to_those_who_may_see_them(world, crm):
    moved, own = crm.add(2)
    run = damage(world, moved, own)
    crm.records[moved] |= {"owner": "ben", "stage": "secret", "region": "hidden"}
    crm.records[own]["stage"] = "theirs"

    masked = world.max.undo(run=run.id, dry_run=True)
    assert by_record(masked)[moved].now == {"stage": "secret", "region": "[masked]"}
    assert "hidden" not in f"{masked} {world.max.trace(masked.id)}"
    preview = world.ana.undo(run=run.id, dry_run=True, merge=True, leave_out=[f"deal/{own}"])
    assert "secret" not in f"{preview} {world.ana.trace(preview.id)} {world.ana.get(masked.id)}"
    assert "secret" not in str(world.ana.trace(masked.id))

    assert by_record(world.undo(action=run.actions[1].id, merge=True))[own].now["stage"] == "theirs"
    assert crm.read(own) == [("theirs", "north")]
    world.undo("lee", action=run.actions[0].id, force=True)
    for look in (
        lambda person: person.trace(run.id),
        lambda person: person.action(run.actions[0].id).account,
    ):
        seen = [str(look(person)) for person in (world.ana, world.max, world.ivy)]
        assert [("secret" in text, "hidden" in text) for text in seen] == [
            (False, False),
            (True, False),
            (True, True),
        ]

    # The write's own trace still has them once the undo's run is erased.
    world.oda.audit_erase("He asked", user="lee")
    with pytest.raises(Forbidden, match="takes `audit`"):
        list(world.ana.audit_export(run=run.id))


def test_a_tool_that_is_not_mergeable_is_undone_whole_or_found_right(world):
    customers = world.receiver.customers
    customers["2"]["owner"] = "ana"
    calls = world.outside()
    for number in "123":
        calls.write("set_status", customer_id=number, status="won")
    ticket = calls.write("open_ticket", title="x")
    calls.write("grow", customer_id="1")
    world.receiver.tickets.clear()
    for number, status in zip("123", ("lead", "paused", "paused"), strict=True):
        customers[number]["status"] = status
    world.receiver.fault("grow.undo", lost_reply)

    assert world.ana.undo(tool="set_status", status="failed", dry_run=True).undo == []
    undo = world.undo(preview=world.ana.undo(status="running", merge=True, dry_run=True).id)

    assert states(undo) == ["undone", "undone", "conflict", "conflict", "undone"]
    assert [effect for effect, _ in world.receiver.effects if "undo" in effect] == ["grow.undo"]
    assert world.ana.action(ticket.id).reasons[0].code == "already_right"
