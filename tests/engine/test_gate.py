"""The three checks, the caps, the rates and the kill switch, judged by what reaches the receiver."""

from concurrent.futures import ThreadPoolExecutor

from blastwall import Refused
from blastwall.testing import call
from tests.world import ALWAYS_ASK, POLICY, codes, states, without


def test_an_allowed_write_has_three_checks_each_with_its_rule(world):
    run = world.play(call("set_status", customer_id="1", status="won"), "Done.")

    assert (run.status, run.stop_reason, run.answer) == ("completed", "answered", "Done.")
    assert world.receiver.status() == "won"
    (gated,) = world.events(run, "write_gated")
    checks = [(check["name"], check["passed"], check["line"]) for check in gated.data["checks"]]
    assert checks == [("tool", True, 1), ("object", True, 1), ("unasked", True, 7)]


def test_a_user_without_the_tool_is_refused_before_the_preview(world):
    action = world.outside("zed").write("set_status", customer_id="1", status="won")

    assert (action.state, codes(action)) == ("denied", ["tool_forbidden"])
    assert not world.receiver.requests


def test_a_refusal_on_anothers_record_is_told_to_the_planner_and_the_run_goes_on(world):
    theirs, mine = (call("set_status", customer_id=n, status="won") for n in "21")
    run = world.play(theirs, mine, "Done.")

    assert (run.status, states(run)) == ("completed", ["denied", "applied"])
    assert world.receiver.effects == [("set_status.apply", ("1", "won"))]
    assert "owner == user" in world.told(run)[0]
    assert run.actions[0].before is None


def test_tier_1_needs_use_alone_and_tier_2_is_asked_without_an_unasked_rule(make_world):
    agent = make_world(policy=ALWAYS_ASK).outside()

    assert agent.write("add_note", text="hello").state == "applied"
    assert agent.write("open_ticket", title="hello").state == "awaiting"


def test_no_rule_lifts_tier_3_also_when_the_preview_raises_it(world):
    agent = world.outside()

    assert agent.write("send_mail", to="x@example.com").state == "awaiting"
    raised = agent.write("open_ticket", title="a public reply")
    assert (raised.state, raised.tier) == ("awaiting", 3)
    assert not world.receiver.effects


def test_a_condition_that_cannot_be_decided_denies(make_world):
    world = make_world(policy=POLICY + "p, *, use, set_status, *, region == 'EU', deny\n")

    action = world.outside().write("set_status", customer_id="1", status="won")

    assert action.state == "denied"
    assert "`region` is missing" in action.reasons[0].message
    assert not world.receiver.effects


def test_a_runaway_stops_at_the_cap(make_world):
    world = make_world(open_ticket={"cap": 1})

    run = world.play([call("open_ticket", title=f"no. {n}") for n in range(40)], "Done.")

    assert states(run) == ["applied"] + ["denied"] * 39
    assert codes(run.actions[-1]) == ["cap"]
    assert len(world.receiver.tickets) == 1


def test_fifty_calls_racing_for_ten_slots_make_ten_tickets(make_world):
    world = make_world(open_ticket={"cap": 10})
    agent = world.outside()

    def ask(step):
        return world.ana.call(agent.id, step, "open_ticket", {"title": f"no. {step}"}).action.state

    with ThreadPoolExecutor(25) as pool:
        outcomes = list(pool.map(ask, range(50, 0, -1)))

    assert outcomes.count("applied") == len(world.receiver.tickets) == 10


def test_a_slot_is_held_while_a_write_waits_and_freed_once_it_will_not_happen(make_world):
    world = make_world(send_mail={"cap": 1})
    agent = world.outside()
    waiting = agent.write("send_mail", to="a@example.com")
    assert codes(agent.write("send_mail", to="b@example.com")) == ["cap"]

    world.lee.reject(waiting)

    assert agent.write("send_mail", to="c@example.com").state == "awaiting"


def test_a_refused_write_frees_its_slot_and_its_share_of_the_rate(make_world):
    world = make_world(open_ticket={"cap": 1, "rate": "1/hour"})
    world.receiver.fault("open_ticket.apply", Refused("No such queue."))
    agent = world.outside()

    first = agent.call("open_ticket", title="one")

    assert (first.action.state, first.error.message) == ("failed", "No such queue.")
    assert agent.write("open_ticket", title="two").state == "applied"


def test_a_rate_counts_per_user_across_racing_runs_and_a_total_rate_across_users(make_world):
    world = make_world(open_ticket={"rate": "3/hour", "total_rate": "4/hour"})

    for user, made in [("ana", 3), ("ben", 4)]:
        runs = [world.start(call("open_ticket", title="x"), "Done.", user=user) for _ in range(8)]
        denied = [run.actions[0] for run in map(world.wait, runs) if states(run) == ["denied"]]
        assert len(world.receiver.tickets) == made
        assert {tuple(codes(action)) for action in denied} == {
            ("rate",) if user == "ana" else ("total_rate",)
        }


def test_a_rate_forgets_writes_older_than_its_window(make_world):
    world = make_world(open_ticket={"rate": "1/hour"})
    assert world.outside().write("open_ticket", title="one").state == "applied"
    agent = world.outside()
    assert agent.write("open_ticket", title="two").state == "denied"

    world.sql("UPDATE actions SET sent_at = sent_at - interval '61 minutes'")

    assert agent.write("open_ticket", title="two").state == "applied"


def test_a_read_has_a_cap_too(make_world):
    world = make_world(find_customers={"cap": 2})
    agent = world.outside()

    errors = [agent.call("find_customers", name=name).error for name in "abc"]

    assert [error and error.code for error in errors] == [None, None, "cap"]
    assert len(world.receiver.requests["find_customers"]) == 2


def test_a_halt_denies_one_tool_or_all_and_leaves_reads_free(world):
    agent = world.outside()
    world.oda.halt("open_ticket", reason="Duplicates")
    stopped = agent.write("open_ticket", title="one")
    assert (codes(stopped), stopped.reasons[0].message) == (
        ["halted"],
        "Writes are halted by oda: Duplicates",
    )
    assert agent.write("add_note", text="one").state == "applied"

    world.oda.halt()
    assert agent.write("add_note", text="two").state == "denied"
    assert agent.call("find_customers").result

    assert [halt.tool for halt in world.oda.resume()] == ["open_ticket"]
    assert agent.write("open_ticket", title="one").id == stopped.id
    assert world.oda.resume("open_ticket") == []
    assert agent.write("open_ticket", title="one").state == "applied"
    assert agent.write("open_ticket", title="two").state == "applied"


def test_the_transaction_of_the_intent_sees_what_changed_during_the_last_preview(world):
    """The preview hangs after the first check has passed; then the role goes."""
    world.receiver.fault("open_ticket.preview", None)
    hold = world.receiver.hold("open_ticket.preview")
    run = world.start(call("open_ticket", title="x"), "Done.")
    hold.reached()

    world.set_policy(without("g, ana, role:sales"))
    hold.release()

    assert states(world.wait(run)) == ["denied"]
    assert not world.receiver.requests["open_ticket.apply"]


def test_a_dry_run_ends_at_simulated_and_never_waits(world):
    calls = [
        call("send_mail", to="x@example.com"),
        call("set_status", customer_id="1", status="won"),
        call("set_status", customer_id="2", status="won"),
    ]
    run = world.play(calls, call("set_status", customer_id="1", status="lost"), "Done.", dry_run=True)

    assert (run.status, states(run)) == ("completed", ["simulated", "simulated", "denied", "simulated"])
    assert codes(run.actions[0]) == ["irreversible"]
    assert run.actions[3].before == {"status": "won"}
    assert not world.receiver.effects
    assert not world.lee.approvals()


def test_an_agent_has_only_its_own_tools(make_world):
    world = make_world('[agents.reader]\ntools = ["find_customers"]')

    run = world.play(call("open_ticket", title="x"), "Done.", agent="reader")

    assert [tool["function"]["name"] for tool in world.model.requests[0]["tools"]] == ["find_customers"]
    assert "no tool" in world.told(run)[0]
    assert world.outside(agent="reader").call("open_ticket", title="x").error.code == "unknown_tool"
    assert not world.receiver.effects


def test_identity_comes_from_the_context_and_never_from_the_arguments(make_world):
    world = make_world('[users.ana]\nteam = "north"')
    agent = world.outside(thread="renewals")

    assert agent.call("open_ticket", title="x", user="ben").error.code == "bad_arguments"
    action = agent.write("open_ticket", title="x")

    (ctx,) = world.receiver.requests["open_ticket.apply"]
    assert (ctx.user, ctx.run_id, ctx.key, ctx.thread) == ("ana", agent.id, action.key, "renewals")
    assert (ctx.after, ctx.directory) == ({"title": "x"}, {"team": "north"})
