"""Who gets a message, and that it arrives once through Slack's faults."""

import asyncio
import tomllib
from contextlib import asynccontextmanager
from datetime import timedelta

import httpx
import pytest
from anyio.from_thread import start_blocking_portal
from fastapi import FastAPI

from blastwall.infra.settings import load_settings
from blastwall.service.notifications import chat as routing
from blastwall.slack import checkup, mounted
from blastwall.slack.settings import load_slack_settings
from blastwall.testing import call
from blastwall.wiring import Project, connect
from blastwall_client.errors import ConfigError
from tests.slack.stand_in import buttons, reading
from tests.slack.workspace import delivered, until
from tests.triggers.test_webhooks import GIVEN, SECRET, signed, trigger
from tests.world import POLICY, eventually, without

LEE_ALONE = without("g, max, role:leads")


def ask(world, body="The payload."):
    return world.outside().write("send_mail", to="bob@example.com", body=body)


@asynccontextmanager
async def another_process(rig):
    project = Project.load(load_settings(rig.folder))
    async with connect(project, rig.database_url, rig.temporal_address) as other, mounted(FastAPI(), other):
        yield


def deferred(logs, error):
    return eventually(lambda: [line for line in logs if line.get("error") == error])


def test_slacks_faults_delay_messages_and_neither_lose_nor_repeat_one(slack, make_world, logs):
    world, api = make_world(slack.config(), LEE_ALONE), slack.api
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(another_process(world.rig)):
        api.down = True
        waiting, decided = ask(world), ask(world)
        until(world, "count(*) = 2 FROM chat_messages WHERE setbacks > 0")
        world.lee.reject(decided)
        api.faults["chat.postMessage"] += ["ratelimited"]
        api.down = False
        slack.message("lee", waiting, "Approval needed")
        slack.message("lee", decided, "Rejected")

        looks = api.calls["conversations.history"]
        api.faults["chat.postMessage"] += ["lost_reply"]
        landed = ask(world)
        delivered(world)
        assert looks < (looks := api.calls["conversations.history"])
        api.keeps_metadata = False
        api.faults["chat.postMessage"] += ["lost_reply"]
        unmarked = ask(world)
        delivered(world)
        assert api.calls["conversations.history"] > looks  # Each lost reply was looked for.

        api.faults["chat.postMessage"] += ["lost_request"]
        lost = ask(world)
        deferred(logs, "may_still_land")
        assert not slack.messages("lee", lost)
        world.sql("UPDATE chat_messages SET posting_since = posting_since - interval '61s'")
        delivered(world)

        api.faults["chat.update"] += ["fatal_error"]
        world.lee.reject(landed)
        slack.message("lee", landed, "Rejected")
        delivered(world)
    assert [len(slack.messages("lee", a)) for a in (waiting, decided, landed, unmarked, lost)] == [1] * 5
    assert "The payload" not in str(logs)


def test_what_slack_will_never_take_is_not_tried_for_ever(slack, make_world):
    world, api = make_world(slack.config()), slack.api
    del api.members["UMAX"]
    api.chars = 3_000
    action = ask(world, "x" * 2_500)
    assert "Read and approve" in buttons(slack.message("lee", action, "cannot show this whole"))
    api.channels["DULEE"].clear()
    world.lee.reject(action)
    eventually(lambda: "message_not_found" in api.refusals)
    delivered(world)
    assert set(api.refusals) == {"users_not_found", "msg_blocks_too_long", "message_not_found"}


def test_a_channel_shows_a_payload_only_by_choice_and_only_for_what_its_role_may_approve(slack, make_world):
    channels = {"leads": "true", "hr": "false", "ops": "false"}
    config = "".join(
        f'[slack.channels."role:{role}"]\nid = "C{role.upper()}"\nshow_payloads = {shown}\n'
        for role, shown in channels.items()
    )
    policy = POLICY.replace("role:leads, approve, *, ", "role:leads, approve, send_mail, ")
    world = slack.serve(
        make_world(
            slack.config(more=config),
            f"{policy}p, role:hr, approve, refund, *, true, allow\ng, lee, role:hr\n",
        )
    )
    mail, refund = ask(world), world.outside().write("refund", customer_id="1", amount="123")
    update = world.outside().write("set_status", customer_id="3", status="active")
    delivered(world)

    (card,) = slack.messages("CLEADS")
    assert "The payload." in reading(card)
    assert not slack.messages("max")
    (heads_up,), (direct,) = slack.messages("CHR", refund), slack.messages("lee")
    assert ("123.00" in reading(heads_up), list(buttons(heads_up))) == (False, ["Open"])
    assert "123.00" in reading(direct)
    assert (len(slack.messages("COPS", update)), slack.messages("oda")) == (1, [])

    assert "does not let ana" in slack.refusal("ana", card, "Approve")
    slack.click("max", card, "Approve")
    slack.message("CLEADS", mail, "Done")
    assert len(world.receiver.mails) == 1

    world.set_policy(f"{policy}p, max, approve, refund, *, true, allow\n")
    world.max.edit(refund, {"customer_id": "1", "amount": "456"})
    eventually(lambda: list(buttons(slack.message("lee", refund))) == ["Open"])
    assert "456.00" not in reading(slack.message("lee", refund))


def test_socket_mode_connects_through_faults_and_carries_clicks_forms_and_escalations(
    slack, make_world, logs
):
    slack.api.faults["apps.connections.open"] += ["invalid_auth"]
    slack.api.faults["link"] += ["refused"]
    policy = f"{LEE_ALONE}p, role:heads, approve, *, *, escalated, allow\ng, max, role:heads\n"
    world = make_world('[approvals]\nescalate_to = "role:heads"\n' + slack.config("socket"), policy)
    run = world.play([call("send_mail", to=f"{n}@example.com", body="Hi.") for n in range(2)], "Sent.")
    first, second = run.actions
    eventually(lambda: slack.api.sockets)
    deferred(logs, "invalid_auth")

    form = slack.dialog("lee", slack.message("lee", first), "Edit")
    assert "would repeat" in reading(slack.submit("lee", form, to="1@example.com"))
    slack.submit("lee", form, body="Good day.")
    edited = slack.message("lee", first, "Good day.")
    assert not slack.messages("max")

    world.move_time("remind_at = now(), escalate_at = now()")
    slack.message("lee", run, "Approval expires soon")
    slack.reconnect()
    eventually(lambda: len(slack.api.sockets) == 2)
    escalated = slack.message("max", second, "Escalated")
    slack.click("lee", edited, "Approve")
    slack.click("max", escalated, "Approve")
    assert world.ended(run).status == "completed"
    assert sorted(mail["body"] for mail in world.receiver.mails) == ["Good day.", "Hi."]


def test_erasing_a_customer_takes_them_off_the_cards_that_were_posted(slack, make_world):
    world = make_world(slack.config(), LEE_ALONE)
    run = world.play(call("send_mail", to="dana@x.com"), "Sent.")
    slack.message("lee", run.actions[0], "dana@x.com")
    world.lee.approve(run.actions[0])
    world.ended(run)
    slack.message("lee", run.actions[0], "Done")
    delivered(world)
    world.sql("UPDATE chat_messages SET watch_until = NULL")  # As a day later.

    world.oda.audit_erase("She asked", subjects=["dana@x.com"])

    delivered(world)
    assert "dana" not in repr(slack.api.channels)
    assert "mail/erased-" in reading(slack.message("lee", run.actions[0], "Done"))


def test_people_are_asked_past_a_channel_that_the_app_is_not_in_and_when_they_become_approvers(
    slack, make_world
):
    config = slack.config(
        more='[slack.channels."role:leads"]\nid = "CLEADS"\nshow_payloads = true\n'
        '[slack.channels."role:ops"]\nid = "COPS"\nshow_payloads = false\n'
    )
    settings = load_slack_settings(tomllib.loads(config)["slack"])
    assert "in each channel" in asyncio.run(checkup.check(settings))
    slack.api.not_invited |= {"CLEADS", "COPS"}
    slack.api.scopes.remove("users:read")
    with pytest.raises(
        ConfigError, match=r"scopes: users:read; the channel CLEADS .* invite it; the channel COPS"
    ):
        asyncio.run(checkup.check(settings))
    slack.api.scopes.add("users:read")

    world = slack.serve(make_world(config, LEE_ALONE))
    mail, update = ask(world), world.outside().write("set_status", customer_id="3", status="active")
    slack.message("lee", mail, "The payload.")
    slack.message("oda", update, "Done")
    world.set_policy(f"{LEE_ALONE}p, ben, approve, send_mail, *, true, allow\n")
    card = slack.message("ben", mail, "The payload.")
    slack.api.not_invited.clear()
    world.sql("UPDATE chat_messages SET due_at = now() WHERE due_at IS NOT NULL")
    slack.message("CLEADS", mail, "The payload.")
    slack.click("ben", card, "Approve")
    world.reaches(mail, "applied")
    delivered(world)
    assert [len(slack.messages(name, mail)) for name in ("lee", "ben", "max", "CLEADS")] == [1, 1, 0, 1]


def test_many_writes_share_messages_and_a_request_goes_before_notices(slack, make_world, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    config = slack.config() + trigger("triage")
    world = slack.serve(make_world(config, LEE_ALONE, send_mail={"cap": 60}, open_ticket={"cap": 12}))
    api = slack.api
    api.down = True
    tickets = world.play([call("open_ticket", title=f"t{n}") for n in range(12)], "Done.")
    mails = [call("send_mail", to=f"{n}@example.com", body="word " * 60) for n in range(60)]
    world.model.script("triage", GIVEN, mails, "Sent.")
    body = b'{"ticket": {"id": 4711, "subject": "Late parcel", "body": "Where is it?"}}'
    started = httpx.post(f"{world.rig.url}/hooks/triage", content=body, headers=signed(body), trust_env=False)
    run = world.ana.wait(started.json()["run"])
    until(world, f"EXISTS (SELECT FROM chat_messages WHERE run_id = '{run.id}' AND setbacks > 0)")
    world.sql("UPDATE chat_messages SET due_at = now() + interval '1 hour', lease = NULL")
    api.down = False
    api.calls.clear()
    world.sql("UPDATE chat_messages SET due_at = now(), posting_since = NULL")
    delivered(world)

    (card,) = slack.messages("lee", run)
    assert 'ticket.id: 4711\n│ ticket.subject: "Late parcel"\n' in reading(card)
    assert "Where is it" not in reading(card)
    order = {
        name: [int(m["ts"].split(".")[1]) for m in slack.messages(name)] for name in ("lee", "ana", "oda")
    }
    assert max(order["lee"]) < min(order["ana"] + order["oda"])
    assert (len(order["ana"]), len(order["oda"])) == (4, 4)
    assert api.calls["users.lookupByEmail"] <= 2
    assert api.calls["conversations.open"] == 3

    form = slack.dialog("lee", card, "Read and approve", 'to: "59@example.com"')
    world.lee.edit(run.actions[7], run.actions[7].args | {"body": "Changed."})
    refused = reading(slack.submit("lee", form))
    assert ("mail/7@example.com: It has changed" in refused, 'is now "Changed."' in refused) == (True, True)
    assert {action.state for action in world.lee.get(run.id).actions} == {"awaiting"}

    monkeypatch.setattr(routing, "_GATHERING", timedelta(hours=1))
    agent = world.outside()
    for n in range(6):
        last = agent.write("send_mail", to=f"{n}@example.org")
        if n < 3:
            slack.message("lee", last)
    until(world, f"EXISTS (SELECT FROM chat_messages WHERE '{last.id}' = ANY(action_ids))")
    world.sql("UPDATE chat_messages SET due_at = now() WHERE mark IS NULL")
    assert "Approve all 3" in buttons(slack.message("lee", agent))

    preview = slack.dialog("ana", slack.message("ana", tickets, "9 writes"), "Undo", "To be undone")
    assert "9 undone" in reading(slack.submit("ana", preview))
    assert [ticket["title"] for ticket in world.receiver.tickets.values()] == ["t0", "t1", "t2"]
