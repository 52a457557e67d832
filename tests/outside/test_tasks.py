"""Named tasks, waiting for a write, and the agent's webhook."""

import asyncio
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from blastwall import Refused, RetryLater
from blastwall_client import AsyncClient, Client
from blastwall_client.errors import NotFound, Stale
from blastwall_client.replies import reply_to
from blastwall_client.temporal import _settled
from tests.world import eventually

SECRET = "whsec_" + "c2FtcGxl" * 4
MAIL = {"to": "a@example.com"}


@pytest.fixture
def hook(monkeypatch):
    """It fails once, and then takes what is rightly signed."""
    monkeypatch.setenv("HOOK_SECRET", SECRET)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.heard.append(
                (self.headers["webhook-id"], Webhook(SECRET).verify(body, dict(self.headers)))
            )
            self.send_response(204 if server.heard[1:] else 503)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


async def test_an_agent_hears_of_a_settled_write_by_long_poll_stream_and_webhook(make_world, hook):
    url = f"http://127.0.0.1:{hook.server_port}/"
    world = make_world(f'[agents.default.webhook]\nurl = "{url}"\nsecret_env = "HOOK_SECRET"')
    async with AsyncClient(world.rig.url, world.rig.token("ana", for_agent=True)) as agent:
        asked = await agent.call_for("tickets/7", "send_mail", MAIL, id="1")
        assert (await agent.action(asked.action.id, wait=0.05)).state == "awaiting"

        async def applied_event():
            async for event in agent.follow(asked.run, past_waits=True):
                if event.kind == "write_applied":
                    return event.data["action"]
            return None

        waits = asyncio.gather(
            agent.action(asked.action.id, wait=60),
            agent.outcome(asked.run, asked.step, wait=None),
            applied_event(),
        )
        await asyncio.to_thread(world.lee.approve, asked.action)
        action, outcome, streamed = await waits
    assert (action.state, outcome.action.state, streamed) == ("applied", "applied", action.id)

    eventually(lambda: not world.sql("SELECT * FROM webhooks"))
    refused, taken = hook.heard
    assert refused == taken
    where = {"task": "tickets/7", "run": asked.run, "step": 1, "action": action.id, "tool": "send_mail"}
    assert taken[1]["data"] == where | {"state": "applied", "edited": False}
    with Client(world.rig.url, world.rig.token("ben", for_agent=True)) as stranger:
        for look in (
            lambda: stranger.action(action.id, wait=5),
            lambda: stranger.outcome(asked.run, 1),
            lambda: list(stranger.follow(asked.run)),
        ):
            with pytest.raises(NotFound):
                look()


async def test_a_call_follows_its_write_through_a_new_proposal_an_outage_and_a_halt(make_world, hook):
    url = f"http://127.0.0.1:{hook.server_port}/"
    world = make_world(f'[agents.default.webhook]\nurl = "{url}"\nsecret_env = "HOOK_SECRET"')
    async with AsyncClient(world.rig.url, world.rig.token("ana", for_agent=True)) as agent:
        mail = partial(agent.call_for, "t", "send_mail", MAIL, id="1")
        asked = await mail()
        world.receiver.fault("send_mail.apply", Refused("No."), RetryLater(seconds=3000))
        failed = world.reaches(world.lee.approve(asked.action), "failed")
        assert reply_to(await mail()).text.startswith("Failed, and not done.")

        (again,) = world.lee.propose_again(failed).actions
        seen = await mail()
        assert (seen.done, seen.run, seen.action.id) == (False, asked.run, again.id)
        assert (await agent.outcome(again.run, again.step)).action.id == again.id
        world.lee.approve(again)
        assert "Held up: The receiver is not taking it" in reply_to(await mail()).text
        world.oda.halt("send_mail", reason="A drill")
        world.reaches(again, "awaiting")
        assert "once the halt is lifted" in reply_to(await mail()).text
        world.oda.resume("send_mail")

        waits = asyncio.gather(agent.outcome(asked.run, asked.step, wait=None), _settled(agent, seen))
        await asyncio.to_thread(world.lee.approve, world.lee.action(again.id))
        for outcome in await waits:
            assert reply_to(outcome).text.startswith("Done.\nThe first try was not done")
            assert (outcome.action.state, len(world.receiver.mails)) == ("applied", 1)
        await agent.call_for("t", "open_ticket", {"title": "Sent"}, id="2")

    eventually(lambda: not world.sql("SELECT * FROM webhooks"))
    heard = {
        (event["data"]["task"], event["data"]["tool"], event["data"]["state"]) for _, event in hook.heard
    }
    assert heard == {
        ("t", "send_mail", "failed"),
        ("t", "send_mail", "applied"),
        ("t", "open_ticket", "applied"),
    }


async def test_a_task_is_one_run_and_a_repeated_call_sends_nothing(world):
    parent = f"00-{'ab' * 16}-{'cd' * 8}-01"
    async with AsyncClient(world.rig.url, world.rig.token("ana"), traceparent=lambda: parent) as agent:
        ticket = [agent.call_for("t1", "open_ticket", {"title": "Late"}, id=name) for name in "aab"]
        outcomes = await asyncio.gather(*ticket)
        with pytest.raises(Stale, match="another call"):
            await agent.call_for("t1", "open_ticket", {"title": "Other"}, id="a")
        other = await agent.call_for("t2", "open_ticket", {"title": "Late"}, id="a")
        finished = [await agent.finish_task(task, "Over.") for task in ("t1", "t1", "t3")]
        assert (
            await agent.call_for("t1", "open_ticket", {"title": "Late"}, id="a")
        ).action.state == "applied"
        with pytest.raises(Stale, match="has stopped"):
            await agent.call_for("t1", "open_ticket", {"title": "New"}, id="c")

    assert len({(each.run, each.action.id) for each in outcomes}) == 1
    assert (other.run != outcomes[0].run, len(world.receiver.tickets)) == (True, 2)
    assert [run and run.status for run in finished] == ["completed", "completed", None]
    assert world.sql("SELECT DISTINCT terms->>'traceparent' FROM runs") == [(parent,)]


def test_a_run_outlasts_idle_until_its_agent_is_back_and_a_later_one_repeats_nothing(make_world):
    world = make_world("[budget]\nidle = 0.3")
    ana = world.ana
    asked = ana.call_for("t", "send_mail", MAIL, id="1")
    world.reaches(world.lee.approve(asked.action), "applied")
    assert ana.wait(asked.run, 0.8).status == "running"

    assert ana.call_for("t", "set_status", {"customer_id": "1", "status": "won"}, id="2").run == asked.run
    assert ana.wait(asked.run).stop_reason == "idle"

    assert ana.call_for("t", "send_mail", MAIL, id="1").run == asked.run
    again = ana.call_for("t", "send_mail", MAIL, id="after a lost checkpoint")
    assert (again.repeat, ana.get(again.run).continues, len(world.receiver.mails)) == (True, asked.run, 1)
    for status in ("lost", "won"):
        ana.call_for("t", "set_status", {"customer_id": "1", "status": status}, id=status)
    assert world.receiver.status() == "won"

    assert ana.wait(ana.call_for("t", "find_customers", {"name": "Acme"}, id="3").run).stop_reason == "idle"
    ana.finish_task("t")
    with pytest.raises(Stale, match="takes no more calls"):
        ana.call_for("t", "open_ticket", {"title": "Late"}, id="4")
