"""Deciding in Slack, over signed HTTP."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from blastwall.testing import call
from blastwall_client.errors import Stale
from tests.slack.stand_in import buttons, reading
from tests.slack.workspace import delivered
from tests.world import POLICY, eventually


def ask(world, to, body="Hello."):
    return world.outside().write("send_mail", to=to, body=body)


def mails(world, to):
    return [mail["body"] for mail in world.receiver.mails if mail["to"] == to]


def refusals(world, action):
    events = [event for event in world.ivy.trace(action.run) if event.kind == "decision_refused"]
    return [(event.actor, event.data["reasons"][0]["code"]) for event in events]


def test_each_approver_is_asked_and_one_approval_settles_every_message(office):
    world, slack = office
    action = ask(world, "one@example.com")
    card = slack.message("max", action)
    assert list(buttons(card)) == ["Approve", "Reject", "Edit", "Open"]
    assert buttons(card)["Open"]["url"] == f"{world.rig.url}/actions/{action.id}"
    for part in (
        'to: "one@example.com"',
        "For ana",
        "Cannot be undone",
        "Expires",
        action.reasons[0].message,
    ):
        assert part in reading(card)
    assert slack.click("max", card, "Open") == slack.click("max", card, "Approve") == 200
    for name in ("lee", "max"):
        done = slack.message(name, action, "Done: send_mail")
        assert ("Approved by max" in reading(done), list(buttons(done))) == (True, ["Open"])
        assert "Hello." not in reading(done)
        assert len(slack.messages(name, action)) == 1
    assert slack.click("max", card, "Approve") == 200  # A second click is no mistake.
    assert "not awaiting" in slack.refusal("max", card, "Reject")
    assert refusals(world, action) == [("max", "already_decided")]
    assert mails(world, "one@example.com") == ["Hello."]
    assert not slack.messages("ana", action)


def test_a_message_follows_a_rejection_a_cancellation_and_an_expiry_from_anywhere(office):
    world, slack = office
    here, elsewhere, cancelled, late = (ask(world, "two@example.com") for _ in range(4))
    cards = {action.id: slack.message("lee", action) for action in (here, elsewhere, cancelled, late)}
    slack.click("lee", cards[here.id], "Reject")
    world.max.reject(elsewhere, "Wrong person.")
    world.ana.cancel(cancelled.run)
    world.sql("UPDATE actions SET expires_at = now() WHERE id = %s", late.id)
    assert "has expired" in slack.refusal("lee", cards[late.id], "Approve")
    outcomes = ["Rejected by lee", "Rejected by max: Wrong person.", "Cancelled: ", "Expired: "]
    for action, outcome in zip((here, elsewhere, cancelled, late), outcomes, strict=True):
        assert list(buttons(slack.message("lee", action, outcome))) == ["Open"]
    assert mails(world, "two@example.com") == []
    slack.message("ana", world.ana.get(late.run), "Run handed off")


def test_clicks_by_the_wrong_people_or_with_a_bad_signature_are_refused_and_traced(office):
    world, slack = office
    action = ask(world, "three@example.com")
    card = slack.message("lee", action)
    slack.api.strangers["UTWIN"] = "max@example.com"
    assert "does not let ana approve" in slack.refusal("ana", card, "Approve")
    assert "no action" in slack.refusal("ben", card, "Edit")
    assert "no user" in slack.refusal("zed", card, "Approve")
    assert "no user" in slack.refusal("twin", card, "Approve")
    assert slack.click("lee", card, "Approve", secret="another") == 401
    assert slack.click("lee", card, "Approve", age=3_600) == 401
    assert refusals(world, action) == [
        ("ana", "forbidden"),
        ("ben", "not_found"),
        ("slack:UZED", "unknown_user"),
        ("slack:UTWIN", "unknown_user"),
        ("slack:unsigned", "bad_signature"),
    ]
    assert (world.ivy.action(action.id).state, mails(world, "three@example.com")) == ("awaiting", [])
    assert not slack.api.views["UBEN"]


def test_a_malformed_request_gets_a_clear_answer(office):
    _, slack = office
    for body in (b"", b"\xff\xfe", b"payload=%7B", b"payload=[1]"):
        assert httpx.post(slack.api.request_url, content=body, trust_env=False).status_code == 401
    assert slack.send([1])[0] == 422
    button = {"type": "button", "text": {"text": "Approve"}, "action_id": "approve", "value": "msg_0"}
    assert "did not send" in slack.refusal("lee", {"channel": "DULEE", "blocks": [button]}, "Approve")


def test_one_decision_wins_when_slack_approves_as_the_api_rejects(office):
    world, slack = office
    action = ask(world, "four@example.com")
    card = slack.message("lee", action)
    with ThreadPoolExecutor() as threads, suppress(Stale):
        threads.submit(slack.click, "lee", card, "Approve")
        world.max.reject(action)
    ((loser, code),) = eventually(lambda: refusals(world, action))
    slack.message("lee", action, "Rejected by max" if loser == "lee" else "Done")
    assert (code, mails(world, "four@example.com")) == (
        "already_decided",
        [] if loser == "lee" else ["Hello."],
    )


def test_an_edit_passes_the_gate_and_the_old_button_no_longer_approves(office):
    world, slack = office
    action = world.outside().write("refund", customer_id="1", amount="100")
    old = slack.message("lee", action, 'amount: "100.00"')
    form = slack.dialog("lee", old, "Edit")
    assert "amount" in slack.refused_form("lee", form, amount="a lot")
    assert "still waits as it was" in slack.refused_form("lee", form, customer_id="2")
    assert slack.submit("lee", form, amount="7", **{"Why you edited it": "Too much."}) == []
    new = slack.message("max", action, 'amount: "7.00"')
    assert "Edited by lee: Too much." in reading(new)
    assert "has changed since you saw it" in slack.refusal("lee", old, "Approve")
    assert "has changed since you saw it" in slack.refused_form("lee", form, amount="8")
    slack.click("max", new, "Approve")
    world.reaches(action, "applied")
    sent = [detail for method, detail in world.receiver.effects if method == "refund.apply"]
    assert sent == [{"customer_id": "1", "amount": "7.00", "currency": "EUR"}]


def test_a_slow_edit_is_acknowledged_while_it_runs_and_its_refusal_follows(office):
    world, slack = office
    action = world.outside().write("open_ticket", title="a public notice")
    form = slack.dialog("lee", slack.message("lee", action), "Edit")
    hold = world.receiver.hold("open_ticket.preview")
    slack.api.whispers.clear()
    assert slack.submit("lee", form, title="a public apology") == []
    hold.reached()
    world.max.reject(action)
    hold.release()
    assert "rejected, not awaiting" in eventually(lambda: slack.api.whispers["ULEE"])[0]


def test_a_write_that_is_asked_again_gets_a_new_message_with_the_new_state(office):
    world, slack = office
    action = world.outside().write("refund", customer_id="3", amount="1")
    card = slack.message("lee", action, 'status: "lead"')
    world.receiver.customers["3"]["status"] = "churned"
    slack.click("lee", card, "Approve")
    assert "Approve" in buttons(slack.message("lee", action, 'status: "churned"'))
    assert slack.message("lee", action, "Asked again")["ts"] == card["ts"]


def test_a_mail_too_long_for_slack_has_only_a_link(office):
    world, slack = office
    action = ask(world, "five@example.com", "word " * 2_400 + "\nBcc: somebody@example.org")
    card = slack.message("lee", action)
    assert (list(buttons(card)), "word" in reading(card)) == (["Open"], False)


def test_a_batch_of_sixty_is_one_message_and_one_click(office):
    world, slack = office
    run = world.play([call("open_ticket", title=f"batch {n}") for n in range(60)], "Done.")
    old = slack.message("lee", run)
    assert all(f'title: "batch {n}"' in reading(old) for n in range(60))
    world.max.reject_all(run.id, run.actions[2:])
    assert "has changed" in slack.refusal("lee", old, "Approve all 60")
    slack.click("lee", slack.message("lee", run, "2 writes"), "Approve all 2")
    slack.message("lee", run, "Done: 2. Rejected: 58.")
    assert [t["title"] for t in world.receiver.tickets.values() if "batch" in t["title"]] == [
        "batch 0",
        "batch 1",
    ]
    assert len(slack.messages("lee", run)) == 1


def test_a_tier_2_write_is_undone_from_its_notification_after_a_preview(office):
    world, slack = office
    action = world.outside().write("set_status", customer_id="1", status="active")
    card, owners = slack.message("ana", action, "customer/1"), slack.message("oda", action)
    assert "submit" not in slack.dialog("oda", owners, "Undo", "Refused")

    world.receiver.customers["1"]["status"] = "changed by a person"
    assert "submit" not in slack.dialog("ana", card, "Undo", "cannot be undone here")
    world.receiver.customers["1"]["status"] = "active"

    preview = slack.dialog("ana", card, "Undo", 'status: "lead"')
    assert ("under supervision" in reading(preview), world.receiver.status()) == (True, "active")
    assert "no action" in slack.refused_form("ben", preview)
    slack.submit("ana", preview)
    assert list(buttons(slack.message("oda", action, "Undone"))) == ["Open"]
    assert world.receiver.status() == "lead"
    delivered(world)
    assert "Tool supervised" in reading(slack.messages("oda")[-1])


def test_old_bookkeeping_is_dropped_while_a_waiting_request_is_still_followed(office):
    world, slack = office
    waiting, decided = ask(world, "six@example.com"), ask(world, "six@example.com")
    world.lee.reject(decided)
    slack.message("lee", decided, "Rejected")
    delivered(world)
    world.sql(
        "UPDATE chat_messages SET watch_until = now() WHERE watch_until IS NOT NULL;"
        "UPDATE notifications SET created_at = created_at - interval '1h';"
        "UPDATE chat_cursor SET since = since - interval '1h';"
        "UPDATE chat_taken SET created_at = created_at - interval '1h'"
    )
    watched = "SELECT 1 FROM chat_messages WHERE watch_until IS NOT NULL AND run_id = %s"
    eventually(lambda: not world.sql("SELECT 1 FROM chat_taken") and not world.sql(watched, decided.run))
    assert world.sql("SELECT since > now() - interval '20m' FROM chat_cursor") == [(True,)]
    world.lee.reject(waiting)
    slack.message("lee", waiting, "Rejected")


def test_a_card_shows_a_quorums_progress_and_keeps_its_buttons_for_the_others(office):
    world, slack = office
    world.set_policy(POLICY + "q, role:leads, 2, send_mail, *, true\n")
    action = ask(world, "quorum@example.com")
    slack.click("lee", slack.message("lee", action, "0 of 2 from role:leads"), "Approve")
    own, other = (slack.message(name, action, "1 of 2 from role:leads: lee") for name in ("lee", "max"))
    assert (list(buttons(own)), mails(world, "quorum@example.com")) == (["Reject", "Edit", "Open"], [])
    slack.click("max", other, "Approve")
    assert "Approved by lee, max" in reading(slack.message("lee", action, "Done: send_mail"))
    assert mails(world, "quorum@example.com") == ["Hello."]
    world.set_policy(POLICY)
