"""The rates for starting runs and for failed sign-ins."""

import httpx
import pytest
from mcp import Client as McpClient
from mcp.client.oauth import BearerAuth

from blastwall.infra.rate_limits import TokenBuckets
from blastwall.infra.settings import LimitSettings, load_settings
from blastwall_client.errors import ConfigError, Stale, TooManyRequests

HOOK = """
[users.ana]
[triggers.tickets]
type = "webhook"
secret_env = "HOOK_SECRET"
user = "ana"
task = "Triage"
rate = "9/hour"
hand_off_to = "role:leads"
"""


def is_refused(answer):
    return answer.status_code == 429 and 0 < int(answer.headers["Retry-After"]) <= 86400


def test_a_bucket_gives_its_count_at_once_and_refills_evenly_and_no_further():
    now = 0
    buckets = TokenBuckets("3/minute", lambda: now)
    assert [buckets.take("ana") for _ in range(5)] == [0, 0, 0, 20, 20]
    assert buckets.take("ben") == 0
    now = 20
    assert [buckets.take("ana") for _ in range(2)] == [0, 20]
    now = 10_000
    assert [buckets.take("ana") for _ in range(4)] == [0, 0, 0, 20]


def test_the_default_lets_one_person_start_tens_of_thousands_of_runs_at_once():
    buckets = TokenBuckets(LimitSettings().run_starts, lambda: 0)
    assert not any(buckets.take("ana") for _ in range(50_000))
    assert buckets.take("ana") == 1


def test_a_rate_that_is_none_is_named(tmp_path):
    (tmp_path / "blastwall.toml").write_text('[limits]\nrun_starts = "often"')
    with pytest.raises(ConfigError, match=r"limits\.run_starts.*'often' is not a rate"):
        load_settings(tmp_path)


async def test_past_the_rate_a_person_starts_no_run_but_may_repeat_a_start(make_world):
    world = make_world('[limits]\nrun_starts = "2/day"\n')
    first, second = (world.ana.start("a task", planner="external", id=name) for name in ("one", "two"))
    for options in ({}, {"id": "three"}):
        with pytest.raises(TooManyRequests, match=r"ana has reached the rate of 2/day") as refusal:
            world.ana.start("a task", planner="external", **options)
        assert 40_000 < refusal.value.retry_after <= 43_200
    assert world.ana.start("a task", planner="external", id="one").id == first.id
    with pytest.raises(Stale):
        world.ana.start("another task", planner="external", id="one")

    headers = {"Authorization": f"Bearer {world.rig.token('ana')}"}
    async with httpx.AsyncClient(base_url=world.rig.url, headers=headers) as http:
        page = await http.post("/ask", data={"task": "What I typed", "typed": "task"})
    assert is_refused(page)
    assert "What I typed" in page.text
    agent = BearerAuth(world.rig.token("ana", for_agent=True))
    async with McpClient(f"{world.rig.url}/mcp", auth=agent) as mcp:
        result = await mcp.call_tool("find_customers", {})
    assert result.structured_content["error"]["code"] == "too_many_requests"
    assert world.sql("SELECT count(*) FROM runs") == [(2,)]

    assert world.ana.call(second.id, 1, "add_note", {"text": "still"}).action.state == "applied"
    assert world.undo(run=second.id).status == "completed"
    assert world.outside("ben").write("add_note", text="too").state == "applied"


def test_failed_sign_ins_get_429_on_every_interface_and_lock_nobody_out(make_world, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "whsec_" + "a" * 32)
    world = make_world(f'[limits]\nfailed_sign_ins = "5/day"\n{HOOK}', worker=False)
    bad, good = ({"Authorization": f"Bearer {token}"} for token in ("bw_wrong", world.rig.token("ana")))
    with httpx.Client(base_url=world.rig.url) as http:

        def failures():
            return [
                http.get("/v1/runs", headers=bad),
                http.post("/mcp", headers=bad),
                http.get("/runs", headers=bad),
                http.get("/signin?link=bw_wrong"),
                http.post("/hooks/tickets", json={}),
            ]

        assert [answer.status_code for answer in failures()] == [401] * 5
        assert [is_refused(answer) for answer in failures()] == [True] * 5
        assert "token is unknown" in http.get("/v1/runs", headers=bad).json()["detail"]

        through_a_proxy = bad | {"X-Forwarded-For": "192.0.2.7"}
        assert http.get("/v1/runs", headers=through_a_proxy).status_code == 401
        assert http.get("/v1/runs", headers=good).status_code == 200
        assert http.get("/runs").headers["Location"].startswith("/signin")
        assert http.get(world.rig.sign_in_link("lee")).status_code == 303
        assert http.get("/runs").status_code == 200
