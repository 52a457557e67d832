"""Waiting for a person, and what an approval binds."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from blastwall import Context, Preview, Toolkit, Write
from blastwall.testing import call
from blastwall_client.errors import Forbidden, InvalidInput, NotFound, Stale
from tests.receiver import DECLARED, toolkit_for
from tests.world import ALWAYS_ASK, POLICY, codes, states, without

MAIL = call("send_mail", to="a@example.com", body="Hello")


def mark(status, customer_id="1"):
    return call("set_status", customer_id=customer_id, status=status)


def test_a_mail_waits_with_its_full_payload_and_goes_once_approved(world):
    body = "word " * 2400 + "Bcc: hidden@example.com"
    run = world.play(call("send_mail", to="a@example.com", body=body), "Done.")
    (waiting,) = world.lee.approvals()
    assert (run.status, waiting.args["body"], world.receiver.mails) == ("waiting", body, [])

    world.lee.approve(waiting, "Fine")

    assert world.wait(run).status == "completed"
    assert world.receiver.mails == [waiting.args]
    (approved,) = world.events(run, "write_approved")
    assert (approved.actor, approved.data["roles"]) == ("lee", ["role:leads"])


def test_the_approver_sees_what_is_sent_after_defaults_and_conversion(world):
    waiting = world.outside().write("refund", customer_id="1", amount="100")
    assert waiting.args == {"customer_id": "1", "amount": "100.00", "currency": "EUR"}

    world.reaches(world.lee.approve(waiting), "applied")

    assert world.receiver.effects == [("refund.apply", waiting.args)]


def test_a_turns_writes_are_asked_together_and_decided_one_by_one(world):
    run = world.play([call("find_customers"), MAIL, call("send_mail", to="b@example.com")], "Done.")
    first, second = world.lee.approvals()

    world.reaches(world.lee.approve(second), "applied")
    assert world.ana.get(run.id).status == "waiting"
    world.lee.reject(first)

    assert world.wait(run).status == "completed"
    assert [mail["to"] for mail in world.receiver.mails] == ["b@example.com"]
    assert len(world.told(run)) == 3


def test_the_last_decision_makes_the_run_running_with_no_worker_and_a_new_one_sends_it(world):
    run = world.play(MAIL, "Done.")
    world.rig.stop_worker()

    world.lee.approve(run.actions[0])
    assert world.ana.get(run.id).status == "running"
    world.rig.start_worker()

    assert world.wait(run).status == "completed"
    assert len(world.receiver.mails) == len(world.events(run, "write_awaiting")) == 1


def test_writes_to_one_target_go_in_order_each_previewed_on_top_of_the_last(make_world):
    world = make_world(policy=ALWAYS_ASK)
    run = world.play([mark("won"), mark("lost"), mark("won", "3")], "Done.")
    first, second, other = run.actions
    assert (first.before, second.before) == ({"status": "lead"}, {"status": "won"})

    world.lee.approve(second)
    world.reaches(world.lee.approve(other), "applied")
    assert world.receiver.status() == "lead"
    world.lee.approve(first)

    assert states(world.wait(run)) == ["applied"] * 3
    assert [detail for _, detail in world.receiver.effects] == [("3", "won"), ("1", "won"), ("1", "lost")]


def test_a_write_is_asked_again_if_its_predecessor_is_rejected(make_world):
    world = make_world(policy=ALWAYS_ASK)
    run = world.play([mark("won"), mark("lost")], "Done.")
    world.lee.approve(run.actions[1])
    world.lee.reject(run.actions[0])

    again = world.wait(run).actions[1]

    assert (again.state, again.before) == ("awaiting", {"status": "lead"})


def test_a_record_changed_while_waiting_is_asked_again_with_the_new_before(make_world):
    world = make_world(policy=ALWAYS_ASK)
    run = world.play(mark("won"), "Done.")
    world.receiver.customers["1"]["status"] = "paused"
    world.lee.approve(run.actions[0])

    (again,) = world.wait(run).actions

    assert (again.state, again.before, again.approver) == ("awaiting", {"status": "paused"}, None)
    assert (codes(again)[0], world.receiver.effects) == ("changed", [])
    with pytest.raises(Stale, match="changed since you saw it"):
        world.lee.approve(run.actions[0])
    world.lee.approve(again)
    assert states(world.wait(run)) == ["applied"]


@pytest.mark.parametrize(
    ("lost", "code"), [("g, ana, role:sales", "tool_forbidden"), ("g, lee, role:leads", "approver_revoked")]
)
def test_a_right_lost_before_the_intent_denies(world, lost, code):
    run = world.play(MAIL, "Done.")
    world.rig.stop_worker()
    world.lee.approve(run.actions[0])
    world.set_policy(without(lost))
    world.rig.start_worker()

    assert codes(world.wait(run).actions[0]) == [code]
    assert not world.receiver.requests["send_mail.apply"]


def test_a_record_that_changed_hands_while_waiting_denies(world):
    waiting = world.outside().write("refund", customer_id="1", amount=5)
    world.receiver.customers["1"]["owner"] = "ben"

    assert codes(world.reaches(world.lee.approve(waiting), "denied")) == ["object_forbidden"]
    assert not world.receiver.effects


def test_a_passing_outage_at_the_second_preview_does_not_lose_the_approval(make_world):
    world = make_world(policy=ALWAYS_ASK)
    waiting = world.outside().write("set_status", customer_id="1", status="won")
    world.receiver.fault("set_status.preview", ConnectionError())

    world.reaches(world.lee.approve(waiting), "applied")

    assert world.receiver.status() == "won"


def test_those_who_may_not_decide_are_refused_and_traced(world):
    run = world.play(MAIL, "Done.")
    (waiting,) = run.actions

    for person, error in [(world.ana, Forbidden), (world.ivy, Forbidden), (world.zed, NotFound)]:
        assert not person.approvals()
        with pytest.raises(error):
            person.approve(waiting)

    assert [event.actor for event in world.events(run, "decision_refused")] == ["ana", "ivy", "zed"]
    assert world.lee.action(waiting.id).state == "awaiting"


def test_approving_ones_own_request_is_the_policys_choice(make_world):
    world = make_world(policy=POLICY + "p, ana, approve, send_mail, *, true, allow\n")
    run = world.play(MAIL, "Done.")

    world.ana.approve(run.actions[0])

    assert states(world.wait(run)) == ["applied"]


def test_of_racing_decisions_one_wins(world):
    def attempt(decide):
        try:
            return decide(waiting).state
        except Stale:
            return None

    for number in range(4):
        agent = world.outside()
        waiting = agent.write("send_mail", to=f"{number}@example.com")
        with ThreadPoolExecutor() as pool:
            (winner,) = filter(
                None, pool.map(attempt, [world.lee.approve, world.max.reject, world.max.approve])
            )
        agent.finish()
        assert world.receiver.mails.count(waiting.args) == (winner == "approved")


def test_with_nobody_to_approve_the_run_is_handed_off_at_once(make_world):
    world = make_world(policy=POLICY.replace("g, lee, role:leads\ng, max, role:leads", "g, ana, role:leads"))

    run = world.play(MAIL, "Done.")

    assert (run.status, run.stop_reason, states(run)) == ("handed_off", "no_approver", ["cancelled"])


def test_an_expired_request_hands_the_run_off_and_a_late_click_is_told_so(make_world):
    world = make_world(refund={"expire_after": "1s"})
    run = world.ended(world.start(call("refund", customer_id="1", amount=5), MAIL, "Done."))

    assert (run.status, run.stop_reason, states(run)) == ("handed_off", "expired", ["expired"])
    with pytest.raises(Stale, match="expired"):
        world.lee.approve(run.actions[0])
    assert not world.receiver.effects


@pytest.mark.parametrize("approved_in_time", [True, False])
def test_expiry_holds_by_the_databases_time_while_no_worker_runs(world, approved_in_time):
    run = world.play(MAIL, "Done.")
    world.rig.stop_worker()
    if approved_in_time:
        world.lee.approve(run.actions[0])
    world.sql("UPDATE actions SET expires_at = now()")
    if not approved_in_time:
        assert not world.lee.approvals()
        with pytest.raises(Stale, match="expired"):
            world.lee.approve(run.actions[0])
    world.rig.start_worker()

    assert states(world.ended(run)) == ["expired"]
    assert not world.receiver.mails


def test_an_edit_is_sent_once_approved_and_the_original_is_then_a_repeat(world):
    run = world.play(MAIL, MAIL, "Done.")
    (original,) = run.actions

    edited = world.lee.edit(original, {"to": "b@example.com", "body": "Hello"}, "Wrong address")
    assert (edited.state, edited.target, world.receiver.mails) == ("awaiting", "mail/b@example.com", [])
    with pytest.raises(Stale):
        world.max.approve(original)
    world.lee.approve(edited)

    assert world.wait(run).status == "completed"
    assert world.receiver.mails == [{"to": "b@example.com", "body": "Hello"}]
    assert all("edited" in told and "b@example.com" in told for told in world.told(run))
    traced = [world.events(run, kind)[0].data["args"]["to"] for kind in ("write_proposed", "write_edited")]
    assert traced == ["a@example.com", "b@example.com"]


def test_an_edit_passes_the_schema_and_the_gate_or_the_first_version_still_waits(world):
    agent = world.outside()
    waiting, other = (agent.write("refund", customer_id="1", amount=amount) for amount in (5, 6))

    with pytest.raises(InvalidInput, match="amount"):
        world.lee.edit(waiting, {"customer_id": "1", "amount": "lots"})
    with pytest.raises(Forbidden, match="customer/2"):
        world.lee.edit(waiting, {"customer_id": "2", "amount": 5})
    with pytest.raises(Forbidden, match="no customer 9"):
        world.lee.edit(waiting, {"customer_id": "9", "amount": 5})
    with pytest.raises(Forbidden, match="repeat step 2"):
        world.lee.edit(waiting, other.args)

    assert world.ana.get(waiting.run).actions[0] == waiting


def test_an_approver_cannot_edit_past_their_own_limit(make_world):
    world = make_world(policy=POLICY + "p, lee, approve, refund, *, args.amount > 100, deny\n")
    waiting = world.outside().write("refund", customer_id="1", amount=5)

    with pytest.raises(Forbidden, match="could not approve"):
        world.lee.edit(waiting, {"customer_id": "1", "amount": 500})


def test_a_turn_over_the_cap_and_within_the_batch_cap_is_one_confirmation(make_world):
    world = make_world(open_ticket={"cap": 2, "batch_cap": 6})
    run = world.play(
        [call("open_ticket", title=f"no. {n}") for n in range(6)], call("open_ticket", title="x"), "Done."
    )
    assert (states(run), world.receiver.tickets) == (["awaiting"] * 6, {})
    assert [n.kind for n in world.lee.notifications()] == ["approval_requested"]

    stale = run.actions[1].model_copy(update={"digest": "other"})
    with pytest.raises(Stale):
        world.lee.approve_all(run.id, [run.actions[0], stale])
    assert states(world.ana.get(run.id)) == ["awaiting"] * 6
    world.lee.reject(run.actions[0])
    world.lee.approve_all(run.id, run.actions[1:])

    assert states(world.wait(run)) == ["rejected", *["applied"] * 5, "denied"]
    assert len(world.receiver.tickets) == 5


def test_slots_that_were_carried_over_count_against_a_batch(make_world):
    world = make_world(open_ticket={"cap": 2, "batch_cap": 3})
    turn = [call("open_ticket", title=title) for title in "abc"]
    run = world.play(call("ask_user", question="Now?"), turn, "Done.", thread="t")
    world.sql("""UPDATE runs SET terms = terms || '{"carried": {"open_ticket": 1}}'""")
    run = world.wait(world.ana.answer(run.id, "Yes"))
    assert (states(run), len(world.receiver.tickets)) == (["applied", "denied", "denied"], 1)


def test_a_turn_past_the_batch_cap_gets_only_the_cap(make_world):
    world = make_world(open_ticket={"cap": 2, "batch_cap": 3})

    run = world.play([call("open_ticket", title=f"no. {n}") for n in range(4)], "Done.")

    assert states(run) == ["applied", "applied", "denied", "denied"]


@pytest.mark.parametrize(
    ("deploy", "state", "code"),
    [
        ("another tool", "applied", "irreversible"),
        ("a new default", "awaiting", "changed"),
        ("a new required field", "failed", "tool_changed"),
        ("no tool", "failed", "tool_removed"),
    ],
)
def test_a_waiting_run_survives_a_deploy(world, deploy, state, code):
    run = world.play(MAIL, "Done.")
    new = Toolkit()
    if deploy == "another tool":

        @new.read
        def weather(ctx: Context) -> str:
            return "rain"

    elif deploy != "no tool":

        @new.write(tier=3, cap=3, **DECLARED)
        class SendMail(Write):
            to: str
            body: str
            bcc: str = "archive@example.com" if deploy == "a new default" else ...

            def preview(self, ctx):
                return Preview(target=f"mail/{self.to}")

            def apply(self, ctx):
                world.receiver.mails.append(self.model_dump())

    world.rig.stop_worker()
    world.rig.start_worker(new, toolkit_for(world.receiver, {} if new.reads else {"send_mail": None}))
    world.lee.approve(run.actions[0])

    (action,) = world.wait(run).actions
    assert (action.state, codes(action)[0]) == (state, code)
    assert len(world.receiver.mails) == (state == "applied")
