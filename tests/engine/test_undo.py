"""Undoing later: by action, run or selection, with a preview, and never over somebody's edit."""

from datetime import UTC, datetime

import pytest

from blastwall import Conflict, Refused, RetryLater
from blastwall.testing import call
from blastwall_client.errors import Forbidden, InvalidInput, NotFound, Stale
from tests.receiver import lost_reply
from tests.world import codes, eventually, states, without

TICKET = call("open_ticket", title="Printer")


def mark(status, customer_id="1"):
    return call("set_status", customer_id=customer_id, status=status)


def outcomes(undo):
    return [item.outcome for item in undo.undo]


def standing(world, name, agent="default"):
    (tool,) = (tool for tool in world.ana.tools() if tool.name == name)
    return next(standing for standing in tool.standings if standing.agent == agent)


def test_a_run_is_undone_newest_first_and_writes_without_an_undo_stay_and_are_listed(world):
    run = world.play(mark("won"), call("add_note", text="x"), TICKET, mark("lost"), "Done.")

    undo = world.undo(run=run.id)

    assert (undo.kind, undo.status) == ("undo", "completed")
    assert [(item.tool, item.outcome) for item in undo.undo] == [
        ("set_status", "undone"),
        ("open_ticket", "undone"),
        ("add_note", "stays"),
        ("set_status", "undone"),
    ]
    assert (world.receiver.status(), world.receiver.tickets) == ("lead", {})
    assert states(world.ana.get(run.id)) == ["undone", "applied", "undone", "undone"]


def test_the_preview_says_what_would_happen_and_changes_nothing(world):
    run = world.play(mark("won"), mark("lost"), mark("won", "3"), "Done.")
    world.receiver.customers["3"]["status"] = "paused"
    effects = list(world.receiver.effects)

    preview = world.ana.undo(run=run.id, dry_run=True)

    assert outcomes(preview) == ["conflict", "would_undo", "would_undo"]
    assert preview.undo[-1].restores == {"status": "lead"}
    assert "puts set_status under supervision" in preview.warnings[0].message
    assert (world.receiver.effects, states(world.ana.get(run.id))) == (effects, ["applied"] * 3)
    assert not standing(world, "set_status").supervised


def test_an_undo_has_its_own_key_and_acts_as_the_undoer_and_commits_its_intent_first(world):
    (action,) = world.play(TICKET, "Done.").actions
    hold = world.receiver.hold("open_ticket.undo")
    undo = world.lee.undo(action=action.id)
    hold.reached()
    assert world.ana.action(action.id).state == "undoing"
    hold.release()

    assert outcomes(world.wait(undo)) == ["undone"]
    (ctx,) = world.receiver.requests["open_ticket.undo"]
    assert (ctx.user, ctx.key) == ("lee", f"{action.key}-undo")


def test_an_undo_uses_no_cap_or_rate_and_works_during_a_halt(make_world):
    world = make_world(open_ticket={"cap": 1, "rate": "1/hour"})
    run = world.play(TICKET, "Done.")
    world.oda.halt()

    assert outcomes(world.undo(run=run.id)) == ["undone"]


def test_undoing_twice_or_at_once_undoes_once(world):
    (action,) = world.play(call("grow", customer_id="1"), "Done.").actions

    undos = [person.undo(action=action.id) for person in (world.ana, world.lee, world.max)]

    assert sum(outcomes(world.wait(undo)) == ["undone"] for undo in undos) == 1
    assert outcomes(world.undo(action=action.id)) == ["stays"]
    assert world.receiver.customers["1"]["size"] == 1


def test_a_selection_by_tool_user_and_time(world):
    world.play(call("open_ticket", title="early"), "Done.")
    since = datetime.now(UTC)
    world.play([call("open_ticket", title="chosen"), mark("won")], "Done.")
    world.play(call("open_ticket", title="ben's"), "Done.", user="ben")
    until = datetime.now(UTC)
    world.play(call("open_ticket", title="late"), "Done.")

    world.undo("lee", tool="open_ticket", user="ana", since=since, until=until)

    assert [ticket["title"] for ticket in world.receiver.tickets.values()] == ["early", "ben's", "late"]
    assert world.receiver.status() == "won"


def test_who_may_undo(world):
    run = world.play(TICKET, "Done.")
    world.play(TICKET, "Done.", user="ben")

    for person, error in [(world.ben, NotFound), (world.ivy, Forbidden)]:
        with pytest.raises(error):
            person.undo(run=run.id)
    with pytest.raises(Forbidden):
        world.ivy.undo(action=run.actions[0].id)
    with pytest.raises(Forbidden):
        world.ivy.cancel(run.id)
    refused = [(e.actor, e.data["decision"], e.step) for e in world.events(run, "decision_refused")]
    assert refused == [("ivy", "undo", None), ("ivy", "undo", 1), ("ivy", "cancel", None)]
    with pytest.raises(InvalidInput, match="say what to undo"):
        world.lee.undo()

    assert [action.user for action in world.undo("ben", tool="open_ticket").actions] == ["ben"]
    assert len(world.receiver.tickets) == 1


def test_a_value_that_the_receiver_normalised_is_no_conflict(world):
    run = world.play(mark("WON"), "Done.")

    assert outcomes(world.undo(run=run.id)) == ["undone"]


def test_a_later_edit_stays_and_older_undos_on_that_record_are_held_back(world):
    run = world.play(call("grow", customer_id="1"), mark("won"), mark("won", "3"), "Done.")
    world.receiver.customers["1"]["status"] = "paused"

    undo = world.undo(run=run.id)

    assert outcomes(undo) == ["undone", "conflict", "held_back"]
    assert states(undo) == ["undone", "conflict", "applied"]
    assert outcomes(world.undo(action=run.actions[0].id)) == ["held_back"]
    assert (world.receiver.status(), world.receiver.customers["1"]["size"]) == ("paused", 2)
    stuck = [note.text for note in world.oda.notifications() if note.kind == "undo_stuck"]
    assert stuck == ["To settle it: blastwall attention"]  # An owner need not have the right to force.


def test_the_conflicts_of_one_undo_are_one_notification(world):
    made = [world.play(mark("won", number), "Done.").id for number in "13"]
    for number in "13":
        world.receiver.customers[number]["status"] = "paused"

    undo = world.undo("max", runs=made)

    assert (outcomes(undo), standing(world, "set_status").supervised) == (["conflict", "conflict"], True)
    assert "whatever comes of the undo" in undo.answer
    for person in (world.max, world.oda):
        (note,) = (each for each in person.notifications() if each.kind == "undo_stuck")
        assert (note.subject, note.is_open, "customer/3" in note.text) == ("Not undone: 2 writes", True, True)


def test_for_a_create_any_edit_of_the_record_is_a_conflict_and_holds_no_other_create_back(world):
    def unnamed(work):
        return {"id": work()["id"]}

    world.receiver.fault("open_ticket.apply", unnamed, unnamed)
    run = world.play(TICKET, call("open_ticket", title="Other"), "Done.")
    world.receiver.tickets["2"]["assignee"] = "ben"

    assert outcomes(world.undo(run=run.id)) == ["conflict", "undone"]
    assert list(world.receiver.tickets) == ["2"]


def test_an_edit_made_while_the_write_was_in_doubt_does_not_pass_for_ours(make_world):
    world = make_world()

    def lost_and_edited(work):
        world.receiver.tickets[work()["id"]]["title"] = "Reworded by ben"
        raise ConnectionError

    world.receiver.fault("open_ticket.apply", lost_and_edited)
    run = world.play(TICKET, "Done.")

    assert outcomes(world.undo(run=run.id)) == ["conflict"]


def test_a_conditional_undo_keeps_an_edit_made_between_its_read_and_its_write(world):
    run = world.play(mark("won"), "Done.")
    world.receiver.fault("set_status.undo", Conflict("412"))

    assert states(world.undo(run=run.id)) == ["conflict"]


def test_a_conflict_is_undone_by_force_or_dismissed(world):
    forced, dismissed = world.play([mark("won"), mark("won", "3")], "Done.").actions
    for customer in "13":
        world.receiver.customers[customer]["status"] = "paused"
    world.undo(run=forced.run)

    assert outcomes(world.undo(action=forced.id, force=True)) == ["undone"]
    assert world.ana.dismiss(dismissed, "Ben is right").state == "dismissed"

    assert outcomes(world.undo(run=forced.run, force=True)) == ["stays"]
    assert (world.receiver.status("1"), world.receiver.status("3")) == ("lead", "paused")
    with pytest.raises(Stale):
        world.ana.dismiss(forced)


def test_force_takes_a_present_right_to_the_record_and_tells_whose_write_is_lost(world):
    (old,) = world.play(mark("won"), "Done.").actions
    world.receiver.customers["1"]["owner"] = "ben"
    (theirs,) = world.play(mark("lost"), "Done.", user="ben").actions

    assert outcomes(world.undo(action=old.id, force=True)) == ["held_back"]
    world.oda.promote("set_status", reason="Nothing was undone")
    world.set_policy(without("g, ana, role:sales"))
    for force in (True, False):
        with pytest.raises(Forbidden, match="present right"):
            world.ana.undo(action=old.id, force=force)
    assert (world.receiver.status(), standing(world, "set_status").supervised) == ("lost", False)

    assert (outcomes(world.undo("lee", action=old.id, force=True)), world.receiver.status()) == (
        ["undone"],
        "lead",
    )
    told = world.ben.notifications()[0]
    assert (told.kind, told.action, "lee" in told.text) == ("write_overwritten", theirs.id, True)


def test_all_that_a_forced_undo_overwrites_is_one_notification(world):
    old = world.play([mark("won"), mark("won", "3")], mark("warm"), "Done.")
    lost = [world.play(mark("lost", number), "Done.").actions[0].id for number in "13"]

    assert outcomes(world.undo("lee", run=old.id, force=True)) == ["undone"] * 3

    (told,) = (each for each in world.ana.notifications() if each.kind == "write_overwritten")
    assert (told.subject, [each in told.text for each in lost]) == ("Overwritten: 2 writes", [True, True])


@pytest.mark.parametrize(("ended_by", "supervised"), [("ana", False), ("lee", True), (None, True)])
def test_a_roll_back_supervises_the_tool_unless_the_requester_cancelled(make_world, ended_by, supervised):
    world = make_world('[agents.default]\non_failure = "roll_back"\nbudget = { turns = 2 }')
    run = world.play(
        mark("won"), call("send_mail", to="a@example.com") if ended_by else call("find_customers")
    )
    if ended_by:
        world.rig.client(ended_by).cancel(run.id)

    assert states(world.ended(run))[0] == "undone"
    assert standing(world, "set_status").supervised is supervised


def test_a_retried_undo_that_finds_before_is_done(world):
    run = world.play([call("grow", customer_id="1"), TICKET], "Done.")
    world.receiver.fault("grow.undo", RetryLater(seconds=0), lost_reply)
    world.receiver.fault("open_ticket.undo", lost_reply)

    assert outcomes(world.undo(run=run.id)) == ["undone", "undone"]
    assert world.receiver.customers["1"]["size"] == 1


def test_an_undo_in_doubt_is_not_blindly_repeated_and_a_person_resolves_it(make_world):
    world = make_world(grow={"without": ["current"], "timeout": 1})
    run = world.play(call("grow", customer_id="1"), "Done.")
    world.receiver.fault("grow.undo", lost_reply)

    (action,) = world.undo(run=run.id).actions
    assert (action.state, action.undo_in_doubt) == ("undo_failed", True)
    eventually(lambda: outcomes(world.undo(run=run.id, force=True)) == ["failed"])
    assert world.receiver.customers["1"]["size"] == 1

    with pytest.raises(Forbidden):
        world.ivy.resolve(action, "undone")
    assert world.ana.resolve(action, "undone").state == "undone"


@pytest.mark.parametrize("settle", [None, 0])
def test_an_undo_that_its_record_does_not_show_is_sent_once(make_world, settle):
    """As when a reversal is posted beside the record, or somebody adds back what the undo took away."""
    world = make_world(grow={"settle": settle, "timeout": 1})
    run = world.play(call("grow", customer_id="1"), "Done.")

    def lost_and_added_back(work):
        work()
        world.receiver.customers["1"]["size"] += 1
        raise ConnectionError

    world.receiver.fault("grow.undo", lost_and_added_back)

    (action,) = world.undo(run=run.id).actions
    assert (action.state, codes(action)) == ("undo_failed", ["in_doubt"])
    eventually(lambda: outcomes(world.undo(run=run.id)) == ["failed"])
    assert (len(world.receiver.requests["grow.undo"]), world.receiver.customers["1"]["size"]) == (1, 2)


@pytest.mark.parametrize("how", ["resolved", "forced"])
def test_an_undo_in_doubt_goes_out_again_once_a_person_has_looked(make_world, how):
    world = make_world(grow={"timeout": 1})
    (action,) = world.play(call("grow", customer_id="1"), "Done.").actions
    world.receiver.fault("grow.undo", ConnectionError())
    world.undo(action=action.id)
    eventually(lambda: outcomes(world.ana.undo(action=action.id, dry_run=True)) == ["failed"])

    if how == "resolved":
        assert world.ana.resolve(action, "applied").state == "applied"
    assert outcomes(world.undo(action=action.id, force=how == "forced")) == ["undone"]
    assert world.receiver.customers["1"]["size"] == 1


def test_an_undo_that_can_be_looked_up_is_sent_again_only_once_it_cannot_land(make_world):
    def find_undo(self, ctx, receipt):
        return any(effect[0] == "grow.undo" for effect in world.receiver.effects)

    world = make_world(grow={"without": ["current"], "with": [find_undo], "settle": 0, "timeout": 1})
    run = world.play(call("grow", customer_id="1"), "Done.")
    world.receiver.fault("grow.undo", ConnectionError(), lost_reply)

    assert outcomes(world.undo(run=run.id)) == ["undone"]
    assert (len(world.receiver.requests["grow.undo"]), world.receiver.customers["1"]["size"]) == (2, 1)


def test_the_age_of_an_undos_key_counts_from_the_undo(make_world):
    world = make_world(set_status={"honours_key": "24h"})
    run = world.play(mark("won"), "Done.")
    world.sql("UPDATE actions SET sent_at = sent_at - interval '2 days'")
    world.receiver.fault("set_status.undo", ConnectionError())

    assert (outcomes(world.undo(run=run.id)), world.receiver.status()) == (["undone"], "lead")
    first, second = world.receiver.requests["set_status.undo"]
    assert first.key == second.key


def test_the_late_answer_of_an_undo_that_timed_out_is_recorded(make_world):
    world = make_world(grow={"timeout": 1})
    run = world.play(call("grow", customer_id="1"), "Done.")
    hold = world.receiver.hold("grow.undo")

    (action,) = world.undo(run=run.id).actions
    assert (action.state, codes(action)) == ("undo_failed", ["in_doubt"])
    hold.release()

    world.reaches(action, "undone")
    assert (len(world.receiver.requests["grow.undo"]), world.receiver.customers["1"]["size"]) == (1, 1)


def test_an_undo_that_has_landed_when_it_times_out_is_done(make_world):
    world = make_world(grow={"timeout": 1})
    run = world.play(call("grow", customer_id="1"), "Done.")
    world.receiver.hold("grow.undo", after=True)

    assert outcomes(world.undo(run=run.id)) == ["undone"]


def test_a_late_answer_outranks_a_persons_word_that_the_undo_was_not_done(make_world):
    world = make_world(grow={"timeout": 1, "without": ["current"]})
    (action,) = world.play(call("grow", customer_id="1"), "Done.").actions
    hold = world.receiver.hold("grow.undo")
    world.undo(action=action.id)
    world.ana.resolve(action, "applied")
    hold.release()

    world.reaches(action, "undone")
    assert (outcomes(world.undo(action=action.id)), world.receiver.customers["1"]["size"]) == (["stays"], 1)


def test_a_later_write_of_blastwalls_stays_also_where_the_record_cannot_be_read(make_world):
    world = make_world(set_status={"without": ["current"]})
    first, _ = (world.play(mark(status), "Done.") for status in ("won", "lost"))

    assert (outcomes(world.undo(run=first.id)), world.receiver.status()) == (["conflict"], "lost")


def test_a_create_is_not_deleted_under_a_later_write_to_what_it_made(world):
    world.receiver.fault("open_ticket.apply", lambda work: work() | {"target": "customer/1"})
    created = world.play(TICKET, "Done.")
    world.play(mark("won"), "Done.")

    assert (outcomes(world.undo(run=created.id)), len(world.receiver.tickets)) == (["conflict"], 1)


def test_force_is_refused_where_the_records_present_owner_cannot_be_read(world):
    (action,) = world.play(mark("won"), "Done.").actions
    world.receiver.customers["1"]["status"] = "paused"
    world.receiver.fault("set_status.preview", Refused("403"))

    assert (outcomes(world.undo(action=action.id, force=True)), world.receiver.status()) == (
        ["held_back"],
        "paused",
    )


def test_a_new_undo_is_held_back_while_an_earlier_one_may_land(make_world):
    world = make_world(set_status={"without": ["current"], "settle": 600})
    (action,) = world.play(mark("won"), "Done.").actions
    world.receiver.fault("set_status.undo", ConnectionError())
    assert states(world.undo(action=action.id)) == ["undo_failed"]

    assert outcomes(world.undo(action=action.id, force=True)) == ["held_back"]
    with pytest.raises(Stale, match="may still land"):
        world.ana.resolve(action, "applied")
    assert len(world.receiver.requests["set_status.undo"]) == 1


@pytest.mark.parametrize(
    ("by_hand", "expected"), [("paused", [["conflict"], ["held_back"]]), ("won", [["undone"], ["conflict"]])]
)
def test_an_edit_stops_the_older_undos_of_other_runs_even_if_it_sets_their_value(world, by_hand, expected):
    older, newer = world.play(mark("won"), "Done."), world.play(mark("lost"), "Done.")
    world.receiver.customers["1"]["status"] = by_hand

    assert [outcomes(world.undo(run=run.id)) for run in (newer, older)] == expected
    assert world.receiver.status() == by_hand


def test_later_writes_that_changed_a_field_and_changed_it_back_stay(world):
    first, *_ = [world.play(mark(status), "Done.") for status in ("won", "lost", "won")]
    world.play(call("grow", customer_id="1"), "Done.")

    assert outcomes(world.ana.undo(tool="set_status", dry_run=True)) == ["would_undo"] * 3
    assert (outcomes(world.undo(run=first.id)), world.receiver.status()) == (["conflict"], "won")
    assert (outcomes(world.undo(tool="set_status")), world.receiver.status()) == (["undone"] * 3, "lead")


@pytest.mark.parametrize("read_back", ["when resolved", "never"])
def test_a_create_that_was_not_read_back_at_once_is_not_deleted_over_an_edit(make_world, read_back):
    world = make_world(open_ticket={"without": ["find"]})
    if read_back == "never":
        world.receiver.fault("open_ticket.current", Refused("403"))
    else:
        world.receiver.fault("open_ticket.apply", lost_reply)
    (action,) = world.play(TICKET, "Done.").actions
    if read_back == "when resolved":
        world.lee.resolve(action, "applied", receipt={"id": "1"})
    world.receiver.tickets["1"]["comments"] = ["A colleague's work"]

    assert (outcomes(world.undo(action=action.id)), list(world.receiver.tickets)) == (["conflict"], ["1"])


def test_an_undo_stops_when_whoever_asked_loses_the_right(world):
    run = world.play(mark("won"), "Done.")
    world.rig.stop_worker()
    undo = world.lee.undo(run=run.id)
    world.set_policy(without("g, lee, role:leads"))
    world.rig.start_worker()

    assert (outcomes(world.wait(undo)), world.receiver.status()) == ([], "won")
    assert outcomes(world.ivy.get(undo.id)) == ["held_back"]


def test_a_failed_undo_is_visible_and_can_be_tried_again(world):
    run = world.play(mark("won"), "Done.")
    world.receiver.fault("set_status.undo", Refused("The record is locked."))

    (failed,) = world.undo(run=run.id).actions

    assert (failed.state, failed.reasons[0].message) == ("undo_failed", "The record is locked.")
    assert outcomes(world.undo(action=failed.id)) == ["undone"]


def test_a_record_that_cannot_be_read_is_not_overwritten(world):
    run = world.play(mark("won"), "Done.")
    world.receiver.fault("set_status.current", Refused("403"))

    assert states(world.undo(run=run.id)) == ["undo_failed"]
    assert world.receiver.status() == "won"


def test_an_unknown_write_is_never_falsely_undone(make_world):
    world = make_world(set_status={"timeout": 0.3})
    world.receiver.fault("set_status.apply", None)
    hold = world.receiver.hold("set_status.apply")
    run = world.play(mark("won"), mark("lost"), "Done.")

    assert outcomes(world.undo(run=run.id)) == ["held_back", "held_back"]
    hold.release()
    world.reaches(run.actions[1], "applied")

    assert (outcomes(world.undo(run=run.id)), world.receiver.status()) == (["undone", "undone"], "lead")


def test_a_persons_undo_supervises_that_agents_tool_at_once_and_tells_the_owner(make_world):
    world = make_world("[agents.other]")
    runs = [world.play(TICKET, "Done.") for _ in range(2)]
    world.rig.stop_worker()

    for run in runs:
        world.ana.undo(run=run.id)

    assert standing(world, "open_ticket").supervised
    assert [note.kind for note in world.oda.notifications()].count("tool_supervised") == 1
    world.rig.start_worker()
    assert codes(world.outside("ben").write("open_ticket", title="x")) == ["supervised"]
    assert world.outside(agent="other").write("open_ticket", title="x").state == "applied"
    assert world.outside().write("set_status", customer_id="1", status="won").state == "applied"


def test_300_clean_approvals_make_a_tool_eligible_and_an_admin_promotes_it(world):
    world.oda.demote("open_ticket")
    world.sql("UPDATE standings SET streak = 299")
    with pytest.raises(InvalidInput, match="299 of 300"):
        world.oda.promote("open_ticket")

    world.lee.approve(world.outside().write("open_ticket", title="one"))

    assert standing(world, "open_ticket").eligible
    waiting = world.outside().write("open_ticket", title="Eligible is not promoted")
    assert waiting.state == "awaiting"
    with pytest.raises(Forbidden):
        world.lee.promote("open_ticket")
    world.oda.promote("open_ticket")
    assert world.outside().write("open_ticket", title="three").state == "applied"


def test_an_edit_or_a_rejection_ends_the_streak_and_an_early_promotion_records_its_reason(world):
    world.oda.demote("open_ticket")
    for decide in (
        world.lee.reject,
        lambda action: world.lee.approve(world.lee.edit(action, {"title": "y"})),
    ):
        world.sql("UPDATE standings SET streak = 299")
        decide(world.outside().write("open_ticket", title="x"))
        assert standing(world, "open_ticket").streak == 0

    world.oda.promote("open_ticket", reason="The prompt is mended")

    query = (
        "SELECT actor, body FROM events JOIN contents ON contents.hash = contents[1] WHERE kind = 'promoted'"
    )
    ((actor, body),) = world.sql(query)
    assert (actor, b"The prompt is mended" in body) == ("oda", True)
    with pytest.raises(InvalidInput, match="tier 3"):
        world.oda.promote("send_mail", reason="Please")
