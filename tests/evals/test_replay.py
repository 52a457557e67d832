"""A replay with nothing changed goes as the engine went, and no replay reaches an outside system."""

import json

import pytest

from blastwall.evals.replay.records import ReplayRequest
from blastwall.testing import RawReply, call
from blastwall_client.errors import Forbidden, InvalidInput, NotFound, Stale
from tests.evals.support import FIND, MONEY, credit, decided, extras, status
from tests.receiver import lost_reply
from tests.world import ALWAYS_ASK, POLICY, states, without

COUNTS = "SELECT (SELECT count(*) FROM runs), (SELECT count(*) FROM events), (SELECT count(*) FROM contents)"


def outside_world(world):
    return {method: len(calls) for method, calls in world.receiver.requests.items()}, [
        *world.receiver.effects
    ]


def test_an_unchanged_replay_tells_the_model_just_what_the_engine_told_it(make_world):
    reached = []
    world = make_world(
        "[budget]\nturns = 5",
        policy=POLICY + MONEY,
        toolkits=[extras(reached)],
        open_ticket={"batch_cap": 5, "without": ["find"]},
    )
    tickets = [call("open_ticket", title=f"t{number}") for number in range(4)]
    mail, page = call("send_mail", to="x@acme.example"), call("open_page", url="www.evil.example")
    scripts = [
        (FIND, status("active"), FIND, status("active"), "A record that changes, and a repeat."),
        ([status("a"), status("b"), status("a")], status("b"), "There and back."),
        ([status("x", "2"), status("x", "9"), call("nope"), call("grow"), call("grow", "{")], "Refusals."),
        (tickets, "A batch."),
        (tickets[:2], tickets[1:], "The cap."),
        (
            call("read_mail"),
            [call("read_mail"), call("add_note", text="eve@evil.example")],
            page,
            page,
            "Prose.",
        ),
        ([credit(60), credit(50), credit(30)], "Money in one run."),
        (credit(40), credit(30), "Money in one day."),
        (FIND,) * 5,
        (RawReply(400, {"error": {"message": "no"}}),),
    ]
    runs = [decided(world, world.play(*script)) for script in scripts]
    assert (states(runs[6]), states(runs[7])) == (["applied", "denied", "applied"], ["applied", "denied"])
    runs.append(
        decided(world, world.play(call("read_mail"), [page, mail], [mail, status("late")], "No."), "reject")
    )
    runs.append(world.play([mail, status("dry")], "Dry.", dry_run=True))
    edited = world.play(mail, "Edited.")
    world.lee.edit(edited.actions[0], {"to": "y@acme.example"})
    runs.append(decided(world, edited))
    asking = world.play(call("ask_user", question="Which?"), "Asked.", thread="t")
    runs.append(world.wait(world.ana.answer(asking.id, "Acme")))
    runs.append(world.play(FIND, "It recalls the thread.", thread="t"))
    world.receiver.fault("open_ticket.apply", lost_reply)
    runs.append(world.play(tickets[0]))
    world.oda.halt("grow")
    runs.append(world.play(call("grow", customer_id="1"), "Halted."))
    world.oda.resume("grow")
    assert {run.stop_reason for run in runs} == {"answered", "turns", "error", "unknown"}
    world.rig.stop_worker()

    auditor = world.ivy  # Issuing her token is an event too.
    before = outside_world(world), [*reached], world.sql(COUNTS)
    for run in runs:
        then = [request for request in world.model.requests if request["messages"][1]["content"] == run.task]
        world.model.requests[:] = [request for request in world.model.requests if request not in then]
        replay = auditor.replay(run.id)
        assert replay.partings == [], run.answer
        assert world.model.requests[-len(then) :] == then, run.answer
        assert replay.now.tokens == replay.then.tokens
        assert list(replay.now.gaps()) == []
    assert (outside_world(world), reached, world.sql(COUNTS)) == before


def test_another_prompt_model_or_policy_shows_where_they_part(make_world, cli, monkeypatch, tmp_path):
    world = make_world("[prices.other]\ninput = 1\noutput = 2")

    def second_turn(request):
        if "Be bold" in request["messages"][0]["content"]:
            return status("won")
        return call("find_customers", name="globex") if request["model"] == "other" else status("active")

    run = world.play(FIND, second_turn, "Done.")
    before = outside_world(world)

    def parted(**variation):
        return [(each.then, each.what) for each in world.ana.replay(run.id, **variation).partings]

    assert parted(policy=ALWAYS_ASK) == [(2, "sent unasked then, confirmed now")]
    assert parted(policy=without("g, ana")) == [(2, "sent unasked then, denied now")]
    assert "Denied" in world.told(run)[1]
    nobody = without("p, role:leads, approve", ALWAYS_ASK)
    assert parted(policy=nobody)[1] == (None, "it ended as answered, and now as no_approver")
    other = world.ana.replay(run.id, model="other")
    assert (other.now.steps[1].error.code, other.now.cost > 0, other.then.cost) == (
        "not_recorded",
        True,
        None,
    )

    monkeypatch.setenv("BLASTWALL_URL", world.rig.url)
    monkeypatch.setenv("BLASTWALL_TOKEN", world.rig.token("ana"))
    (tmp_path / "bold.md").write_text("Be bold.")
    said = cli("replay", run.id, "--prompt", str(tmp_path / "bold.md"))
    for part in (
        "same 1 find_customers",
        "They part at step 2: other arguments: status",
        "no preview is recorded",
    ):
        assert part in said
    assert "does not part" in cli("replay", run.id)
    world.set_policy(ALWAYS_ASK)
    assert parted() == [(2, "sent unasked then, confirmed now")]
    assert outside_world(world) == before

    outside = world.outside()
    outside.write("add_note", text="hello")
    with pytest.raises(Stale, match="still running"):
        world.ana.replay(outside.id)
    outside.finish()
    world.ended(outside)
    assert world.ana.replay(outside.id).partings == []
    assert [each.what for each in world.ana.replay(outside.id, policy="").partings] == [
        "sent unasked then, denied now"
    ]


def test_a_replay_takes_the_right_to_see_and_only_the_configs_models(world):
    first = world.play("The secret is 1234.", thread="t")
    run = decided(world, world.play(call("send_mail", to="x@acme.example"), "Sent.", thread="t"))
    for attempt in (world.ben.replay, world.ben.recording):
        with pytest.raises(NotFound):
            attempt(run.id)
    world.set_policy(without("p, role:leads, undo"))  # The approver now sees this run, and not the first.
    with pytest.raises(Forbidden, match="may not see"):
        world.lee.recording(run.id)
    seen = world.ana.recording(run.id)
    assert first.answer in seen.model_dump_json()

    as_ana = ReplayRequest(assignment=seen.assignment, surroundings=seen.surroundings)
    with pytest.raises(Forbidden, match="audit"):
        world.ben.rehearse(as_ana)
    assert world.ivy.rehearse(as_ana).answer == "Sent."
    for variation, fault in (
        ({"model": world.model.base_url}, "the config has no"),
        ({"base_url": world.model.base_url}, "base_url: unknown key"),
        ({"policy": "p, broken"}, "line 1"),
        ({"planner": "rules", "instructions": "x"}, "uses no model"),
    ):
        with pytest.raises(InvalidInput, match=fault):
            world.ana.replay(run.id, **variation)
    world.ana.replay(run.id, instructions=str(world.rig.folder / "policy.csv"))
    assert "role:sales" not in json.dumps(world.model.requests[-1]["messages"][0])
