import json
import re

import httpx
import pytest

from blastwall import Client
from blastwall.api.server import listen
from blastwall.ledger.ledger import open_ledger
from blastwall.service.access import tokens
from blastwall_client.errors import Forbidden, Stale, Unauthenticated, Unavailable
from tests.world import POLICY, Outside


@pytest.fixture
def http(world):
    headers = {"Authorization": f"Bearer {world.rig.token('ana')}"}
    with httpx.Client(base_url=world.rig.url, headers=headers, trust_env=False, timeout=60) as client:
        yield client


def problem(answer):
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.json()["status"] == answer.status_code
    return answer.status_code, answer.json()["detail"]


def test_every_route_of_the_api_needs_a_token(http):
    for probe in ("/healthz", "/livez"):
        assert http.get(probe, headers={"Authorization": ""}).status_code == 200
    paths = http.get("/openapi.json").json()["paths"]
    routes = [
        (method, path) for path, methods in paths.items() for method in methods if path.startswith("/v1/")
    ]
    assert len(routes) > 20
    for method, path in routes:
        for header in ("", "Bearer bw_wrong", "Basic YTpi"):
            answer = http.request(method, re.sub(r"\{\w+\}", "x", path), headers={"Authorization": header})
            assert problem(answer)[0] == 401, path


def test_an_agents_token_drives_a_run_and_decides_nothing(world, http):
    world.set_policy(POLICY + "p, role:sales, approve, *, *, true, allow\np, ana, admin, *, *, true, allow\n")
    token = world.rig.token("ana", for_agent=True)
    with Client(world.rig.url, token) as agent:
        run = Outside(agent)
        mail = run.write("send_mail", to="dana@example.com", body="An offer")
        with pytest.raises(Forbidden, match="an agent's token"):
            agent.approve(mail)
        assert agent.action(mail.id).state == "awaiting"
        world.ana.approve(mail)
        world.reaches(mail, "applied")
        assert run.finish().status == "completed"

    http.headers["Authorization"] = f"Bearer {token}"
    open_to_it = {
        f"{method} {path}"
        for path, methods in http.get("/openapi.json").json()["paths"].items()
        for method in methods
        if path.startswith("/v1/")
        and http.request(method, re.sub(r"\{\w+\}", "x", path)).json().get("code") != "agent_token"
    }
    assert open_to_it == {
        f"{method} {path}"
        for path, methods in http.get("/openapi.json").json()["paths"].items()
        for method, operation in methods.items()
        if operation.get("x-agent-token")
    }
    assert open_to_it == {
        "post /v1/runs",
        "get /v1/runs/{run_id}",
        "get /v1/runs/{run_id}/events",
        "post /v1/runs/{run_id}/calls",
        "get /v1/runs/{run_id}/calls/{step}",
        "post /v1/tasks/calls",
        "post /v1/tasks/finish",
        "post /v1/runs/{run_id}/finish",
        "get /v1/actions/{action_id}",
        "get /v1/tools",
    }
    assert http.get("/approvals").status_code == 403


async def test_a_token_is_stored_hashed_and_can_be_revoked(world):
    token = world.rig.token("ben")
    assert token[-20:] not in repr(world.sql("SELECT * FROM tokens") + world.sql("SELECT * FROM contents"))
    with Client(world.rig.url, token) as client:
        assert client.runs() == []
        async with open_ledger(world.rig.database_url) as ledger:
            await tokens.revoke(ledger, token)
        with pytest.raises(Unauthenticated):
            client.runs()


def test_bad_requests_are_refused_with_their_cause(http):
    bodies = {
        b"{": "JSON",
        b"[]": "",
        b"{}": "task",
        b'{"task": " "}': "task: is empty",
        b'{"task": "x", "plannner": "rules"}': "plannner",
        b'{"task": "x", "planner": "oracle"}': "planner",
        b'{"task": "x", "agent": "defualt"}': "default",
        b'{"task": "x", "id": "a\\u0000b"}': "id",
        b'{"task": NaN}': "not a JSON number",
        b"\xff\xfe": "",
        b'{"task": ' + b"[" * 100_000 + b"]" * 100_000 + b"}": "nested",
        json.dumps({"task": "x" * 3_000_000}).encode(): "2,000,000 bytes",
    }
    for body, cause in bodies.items():
        status, detail = problem(http.post("/v1/runs", content=body))
        assert (status, cause in detail) == (422, True), (body[:40], detail)
    for query in ("status=done", "since=yesterday", "limit=0", "user=%00", "colour=red"):
        status, detail = problem(http.get(f"/v1/runs?{query}"))
        assert (status, query.partition("=")[0] in detail) == (422, True)
    assert problem(http.get("/v1/runs/run_none"))[0] == problem(http.get("/v1/nothing"))[0] == 404
    assert http.get("/v1/runs").json() == {"items": [], "next": None}


def test_odd_text_is_kept_as_it_came(world):
    task = "nul \0, emoji 🧨, quote ' \" and right-to-left \u202e"
    run = world.ana.start(task, planner="external")
    assert world.ana.call(run.id, 1, "add_note", {"text": task}).action.args == {"text": task}
    assert (world.ana.get(run.id).task, world.receiver.effects) == (task, [("add_note.apply", task)])


def test_the_callers_own_id_gives_the_same_run_to_them_alone(world):
    first = world.ana.start("x", id="order-1", planner="external")
    assert world.ana.start("x", id="order-1", planner="external").id == first.id
    assert world.ben.start("x", id="order-1", planner="external").id != first.id
    with pytest.raises(Stale):
        world.ana.start("y", id="order-1", planner="external")


def test_a_repeated_step_gives_its_outcome_and_another_call_is_refused(world):
    run = world.outside()
    first = run.call("open_ticket", title="Printer")
    assert world.ana.call(run.id, 1, "open_ticket", {"title": "Printer"}) == first
    with pytest.raises(Stale, match="another call"):
        world.ana.call(run.id, 1, "open_ticket", {"title": "Scanner"})
    assert len(world.receiver.tickets) == 1


def test_pages_hold_every_item_once(world, http):
    started = [world.ana.start(f"task {number}", planner="external").id for number in range(5)]
    seen, query = [], {"limit": 2}
    while query.get("cursor", "") is not None:
        page = http.get("/v1/runs", params=query).json()
        assert len(page["items"]) <= 2
        seen += [run["id"] for run in page["items"]]
        query["cursor"] = page["next"]
    assert seen == started[::-1]


def test_the_client_says_when_the_server_is_away():
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with Client(url, "token") as client, pytest.raises(Unavailable, match="Is it up"):
        client.runs()


def test_the_event_stream_has_the_trace_and_the_status_and_can_be_resumed(world):
    run = world.play("Done.")
    headers = {"Authorization": f"Bearer {world.rig.token('ana')}", "Last-Event-ID": "1"}
    answer = httpx.get(f"{world.rig.url}/v1/runs/{run.id}/events", headers=headers)
    assert answer.headers["Content-Type"].startswith("text/event-stream")
    blocks = answer.text.strip().split("\n\n")
    *trace, status = (dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks)
    assert [(each["event"], int(each["id"]), json.loads(each["data"])["kind"]) for each in trace] == [
        ("trace", event.seq, event.kind) for event in world.ana.trace(run.id)[1:]
    ]
    assert status == {"event": "status", "data": '{"status": "completed"}'}
