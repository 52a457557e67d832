"""Deciding in Slack, over signed HTTP."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from blastwall import Refused
from blastwall.slack import clicks
from blastwall.testing import call
from blastwall_client.errors import Stale
from tests.slack.stand_in import buttons, reading
from tests.slack.workspace import delivered, inputs
from tests.world import POLICY, eventually

WHY = "Why you edited it"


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
    assert "send_mail on mail/one@example.com: Approved by max. Done." in slack.refusal("max", card, "Reject")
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
    assert "Expired." in slack.refusal("lee", cards[late.id], "Approve")
    outcomes = [
        "Rejected by lee",
        "Rejected by max. “Wrong person.”",
        "when ana cancelled its run",
        "Expired: ",
    ]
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
    assert slack.refusal("ben", card, "Edit") == "The policy does not let you see or act on this."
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
    refused = slack.submit("lee", form, amount="a lot")
    assert refused["errors"] == {"amount": "This must be a number."}
    refused = slack.submit("lee", form, customer_id="2", **{WHY: "Wrong one."})
    assert "still waits as it was" in reading(refused)
    assert inputs(refused) == {"customer_id": "2", "amount": "100.00", "currency": "EUR", WHY: "Wrong one."}
    assert slack.submit("lee", form, amount="7", **{WHY: "Too much."}) is None
    new = slack.message("max", action, 'amount: "7.00"')
    assert 'Edited by lee: amount from "100.00" to "7.00". “Too much.”' in reading(new)
    assert 'amount was "100.00" and is now "7.00"' in slack.refusal("lee", old, "Approve")
    slack.click("max", new, "Approve")
    world.reaches(action, "applied")
    sent = [detail for method, detail in world.receiver.effects if method == "refund.apply"]
    assert sent == [{"customer_id": "1", "amount": "7.00", "currency": "EUR"}]


def test_two_edits_are_merged_and_a_clash_keeps_what_was_typed(office):
    world, slack = office
    action = ask(world, "old@example.com")
    form = slack.dialog("lee", slack.message("lee", action), "Edit")
    world.max.edit(action, {"to": "new@example.com", "body": "Hello."})
    assert slack.submit("lee", form, body="First.") is None
    assert world.lee.action(action.id).args == {"to": "new@example.com", "body": "First."}

    clash = slack.submit("lee", form, body="Second.", **{WHY: "Better."})
    assert 'is now "First."' in reading(clash)
    assert inputs(clash) == {"to": "new@example.com", "body": "Second.", WHY: "Better."}
    assert slack.submit("lee", clash) is None
    assert world.lee.action(action.id).args == {"to": "new@example.com", "body": "Second."}
    world.lee.reject(world.lee.action(action.id))


def test_a_slow_refusal_comes_back_with_what_was_typed_even_if_the_form_was_closed(office, monkeypatch):
    world, slack = office
    action = world.outside().write("open_ticket", title="a public notice")
    card = slack.message("lee", action)
    forms = {name: slack.dialog(name, card, "Edit") for name in ("lee", "max")}
    monkeypatch.setattr(clicks, "_ANSWER_SECONDS", 0)
    slack.api.whispers.clear()
    holds = []
    for name, form in forms.items():
        holds.append(world.receiver.hold("open_ticket.preview"))
        assert "Working on it" in reading(slack.submit(name, form, title=f"a public apology by {name}"))
        holds[-1].reached()
    slack.api.views["UMAX"].clear()
    world.max.reject(action)
    world.receiver.release_all()
    (form,) = eventually(
        lambda: [view for view in slack.api.views["ULEE"] if "Rejected by max" in reading(view)]
    )
    assert inputs(form)["title"] == "a public apology by lee"
    assert "title:\na public apology by max" in eventually(lambda: slack.api.whispers["UMAX"])[0]
    slack.api.refusals.remove("not_found")


def test_a_click_outlasts_a_rate_limit_or_its_maker_is_told(office, monkeypatch):
    world, slack = office
    action = ask(world, "busy@example.com")
    card, faults, told = slack.message("max", action), slack.api.faults, slack.api.whispers["UMAX"]
    faults["views.open"] += ["ratelimited"]
    faults["chat.postEphemeral"] += ["ratelimited"]
    assert "Press the button again" in slack.refusal("max", card, "Edit")
    with monkeypatch.context() as patch:
        patch.setattr(clicks, "_ACTING_SECONDS", 0)
        faults["users.info"] += ["ratelimited"]
        assert "Nothing was done" in slack.refusal("max", card, "Approve")
    assert world.max.action(action.id).state == "awaiting"
    faults["users.info"] += ["ratelimited"]
    assert "Your click is kept" in slack.refusal("max", card, "Approve")
    world.reaches(action, "applied")
    assert (mails(world, "busy@example.com"), len(told)) == (["Hello."], 1)


def test_a_halt_shows_on_the_card_and_nothing_is_approved_until_it_is_lifted(office):
    world, slack = office
    action = ask(world, "halt@example.com")
    card = slack.message("lee", action)
    world.oda.halt("send_mail", reason="Spam.")
    held = slack.message("lee", action, "Held by a halt: send_mail")
    assert ("halted by oda: Spam." in reading(held), list(buttons(held))) == (True, ["Reject", "Open"])
    assert "halted by oda: Spam." in slack.refusal("lee", card, "Approve")
    world.oda.resume("send_mail")
    assert mails(world, "halt@example.com") == []
    slack.click("lee", slack.message("lee", action, "Approval needed"), "Approve")
    world.reaches(action, "applied")


def test_an_approved_write_that_fails_is_told_and_can_be_proposed_again(office):
    world, slack = office
    world.receiver.fault("send_mail.apply", Refused("550 no such mailbox"))
    action = ask(world, "fails@example.com")
    slack.click("lee", slack.message("lee", action), "Approve")
    eventually(lambda: len(slack.messages("lee", action)) == 2)
    told = slack.message("ana", action, "Failed: send_mail")
    account = world.ana.action(action.id).account
    assert [entry.kind for entry in account] == ["requested", "asked", "approved", "failed"]
    assert all(entry.text in reading(told) and (entry.why or "") in reading(told) for entry in account)
    assert ("550" in reading(told), "act_" in reading(told)) == (True, False)

    assert {slack.refusal("ana", told, "Propose again") for _ in range(2)} == {
        "Proposed again.\nsend_mail on mail/fails@example.com: Waiting for approval"
    }
    assert list(buttons(slack.message("ana", action, "Proposed again by ana"))) == ["Open"]
    (again,) = (each for each in world.lee.approvals() if each.again_of == action.id)
    slack.click("lee", slack.message("lee", again), "Approve")
    world.reaches(again, "applied")
    assert mails(world, "fails@example.com") == ["Hello."]


def test_a_write_that_is_asked_again_gets_a_new_message_with_the_new_state(office):
    world, slack = office
    action = world.outside().write("refund", customer_id="3", amount="1")
    card = slack.message("lee", action, 'status: "lead"')
    world.receiver.customers["3"]["status"] = "churned"
    slack.click("lee", card, "Approve")
    assert "Approve" in buttons(slack.message("lee", action, 'status: "churned"'))
    assert slack.message("lee", action, "Asked again")["ts"] == card["ts"]


def test_a_mail_too_long_for_a_message_is_read_and_approved_in_a_dialog(office):
    world, slack = office
    action = ask(world, "five@example.com", body := "word " * 2_400 + "\nBcc: somebody@example.org")
    card = slack.message("lee", action)
    assert (list(buttons(card)), "word" in reading(card)) == (["Read and approve", "Reject", "Open"], False)
    assert "word" not in reading(slack.dialog("ben", card, "Read and approve", "does not let you"))
    assert slack.submit("lee", slack.dialog("lee", card, "Read and approve", "│ Bcc: somebody")) is None
    world.reaches(action, "applied")
    assert mails(world, "five@example.com") == [body]


def test_a_batch_of_sixty_is_one_message_and_one_click(office):
    world, slack = office
    run = world.play([call("open_ticket", title=f"batch {n}") for n in range(60)], "Done.")
    old = slack.message("lee", run)
    assert all(f'title: "batch {n}"' in reading(old) for n in range(60))
    world.max.reject_all(run.id, run.actions[2:])
    refusal = slack.refusal("lee", old, "Approve all 60")
    assert refusal == "Nothing was decided or changed.\n58 writes: Rejected by max."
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
    assert list(buttons(owners)) == ["Open"]
    assert "submit" not in slack.dialog("oda", card, "Undo", "does not let you")

    preview = slack.dialog("ana", card, "Undo", 'before "lead", written "active", now "active" → restored')
    assert ("under supervision" in reading(preview), world.receiver.status()) == (True, "active")
    assert "does not let you" in reading(slack.submit("ben", preview))
    world.receiver.customers["1"]["status"] = "theirs"
    merge = slack.submit("ana", preview, **{"Why you undo it": "Wrong one."})
    for part in ("Nothing was undone", 'previewed "active", now "theirs"', 'now "theirs" → kept'):
        assert part in reading(merge)
    assert (world.receiver.status(), inputs(merge)) == ("theirs", {"Why you undo it": "Wrong one."})

    world.receiver.customers["1"]["status"] = "active"
    preview = slack.dialog("ana", card, "Undo", "→ restored")
    for _ in range(2):
        assert "1 undone" in reading(slack.submit("ana", preview, **{"Why you undo it": "Wrong one."}))
    assert list(buttons(slack.message("ana", action, "Undone by ana. “Wrong one.”"))) == ["Open"]
    assert "Wrong one" not in reading(slack.message("oda", action, "Undone"))
    assert (world.receiver.status(), len(world.receiver.requests["set_status.undo"])) == ("lead", 1)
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
    assert "Approved by lee, max." in reading(slack.message("lee", action, "Done: send_mail"))
    assert mails(world, "quorum@example.com") == ["Hello."]
    world.set_policy(POLICY)
