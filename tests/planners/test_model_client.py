"""Retries, time limits, keys and token counts."""

import asyncio
import gzip
import json
import resource
import socket
import subprocess
import sys
import threading
from contextlib import closing, suppress

import pytest

from blastwall.domain import limits
from blastwall.testing.model import RawReply
from blastwall_client.errors import ConfigError, PlannerError
from tests.planners.support import BRIEFING, TASK, completion


@pytest.fixture
def stalled(model):
    """The model does not answer. The event is set once it has been asked."""
    asked, over = threading.Event(), threading.Event()

    def stall(request):
        asked.set()
        over.wait()
        return "too late"

    model.script(TASK, stall)
    yield asked
    over.set()


async def test_a_passing_fault_is_retried_with_the_same_request(model, planner):
    replies = iter(
        [RawReply(502, "<html>Bad gateway</html>"), RawReply(429, headers={"Retry-After": "0"}), "ok"]
    )
    model.script(TASK, lambda request: next(replies))
    assert (await planner.plan(BRIEFING)).answer == "ok"
    assert model.requests == [model.requests[0]] * 3


@pytest.mark.parametrize(
    ("status", "retries", "attempts"), [(500, 2, 3), (503, 0, 1), (400, 3, 1), (307, 3, 1)]
)
async def test_retries_are_bounded(model, planner_with, status, retries, attempts):
    model.script(TASK, RawReply(status, "no"))
    with pytest.raises(PlannerError, match=f"HTTP {status}: no"):
        await planner_with(retries=retries).plan(BRIEFING)
    assert len(model.requests) == attempts


async def test_faults_of_every_kind_share_one_count_of_retries(model, planner_with):
    broken = RawReply(body='data: {"choices": [{"delta": {"content": "Ha"}}]}\n\n')
    replies = iter([RawReply(503), broken, RawReply(body="<html>"), "too late"])
    model.script(TASK, lambda request: next(replies))
    with pytest.raises(PlannerError, match="after 3 attempts: its answer is not a chat completion"):
        await planner_with(retries=2).plan(BRIEFING)
    assert len(model.requests) == 3


async def test_a_server_that_asks_for_a_long_wait_is_not_waited_for(model, planner):
    model.script(TASK, RawReply(429, "Out of quota", headers={"Retry-After": "121"}))
    with pytest.raises(PlannerError, match="HTTP 429: Out of quota"):
        await planner.plan(BRIEFING)
    assert len(model.requests) == 1


async def test_a_redirect_is_not_followed(model, planner):
    model.script(TASK, RawReply(307, headers={"Location": f"{model.base_url}/chat/completions"}))
    with pytest.raises(PlannerError, match="HTTP 307"):
        await planner.plan(BRIEFING)
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("piece", "pause", "timeout", "cause"),
    [
        (b": still here\n\n", 0.01, 0.1, r"after 2 attempts: no answer within 0\.1 s"),
        (b" " * 1_000_000, 0, 120, "failed: its answer is over the limit of 16,000,000 bytes"),
    ],
    ids=["time", "size"],
)
async def test_an_endless_stream_is_ended_by_a_limit(planner_with, piece, pause, timeout, cause):
    async def go_on(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        with closing(writer), suppress(OSError):
            while True:
                writer.write(piece)
                await writer.drain()
                await asyncio.sleep(pause)

    async with await asyncio.start_server(go_on, "127.0.0.1", 0) as server:
        base_url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        with pytest.raises(PlannerError, match=cause):
            await planner_with(base_url=base_url, stream=True, timeout=timeout, retries=1).plan(BRIEFING)


@pytest.mark.server
async def test_600_requests_are_at_the_server_at_once(model, planner_with):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # Both ends are in this process.
    all_there = threading.Barrier(600, timeout=100)
    model.script(TASK, lambda request: (all_there.wait(), "ok")[1])
    planner = planner_with(retries=0)
    plans = await asyncio.gather(*(planner.plan(BRIEFING) for _ in range(600)))
    assert {plan.answer for plan in plans} == {"ok"}


async def test_a_compressed_answer_is_read(model, planner):
    packed = gzip.compress(json.dumps(completion({"content": "ok"}).body).encode())
    model.script(TASK, RawReply(body=packed, headers={"Content-Encoding": "gzip"}))
    assert (await planner.plan(BRIEFING)).answer == "ok"


async def test_a_server_that_is_down_is_named_without_its_password(planner_with):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}/v1"
        with pytest.raises(PlannerError, match=f"at http://{place} failed after 2 attempts: the connection"):
            await planner_with(base_url=f"http://ana:hunter2@{place}", retries=1).plan(BRIEFING)


async def test_a_silent_server_times_out(stalled, planner_with):
    with pytest.raises(PlannerError, match=r"no answer within 0\.05 s"):
        await planner_with(timeout=0.05, retries=0).plan(BRIEFING)


async def test_a_call_can_be_cancelled_and_the_client_used_again(stalled, model, planner):
    planning = asyncio.create_task(planner.plan(BRIEFING))
    await asyncio.to_thread(stalled.wait, 60)
    planning.cancel()
    with pytest.raises(asyncio.CancelledError):
        await planning
    model.script(TASK, "ok")
    assert (await planner.plan(BRIEFING)).answer == "ok"


@pytest.mark.parametrize(
    "reply",
    [
        RawReply(body=b"\xff\xfe"),
        RawReply(body="[" * 100_000),
        RawReply(body="not gzip", headers={"Content-Encoding": "gzip"}),
        RawReply(body={"error": "overloaded"}),
        RawReply(body=b"x" * (limits.RESULT_BYTES + 1)),
    ],
    ids=["bytes", "deep", "encoding", "error in a 200", "large"],
)
async def test_an_unreadable_answer_is_a_planner_error(model, planner_with, reply):
    model.script(TASK, reply)
    with pytest.raises(PlannerError, match="the model scripted at"):
        await planner_with(retries=0).plan(BRIEFING)


async def test_the_key_is_sent_and_never_quoted(model, planner_with, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "sk-made-up\n")
    model.script(TASK, RawReply(401, {"error": {"message": "Wrong key sk-made-up"}}))
    with pytest.raises(PlannerError, match=r"Wrong key \[key\].*OTHER_KEY") as raised:
        await planner_with(api_key_env="OTHER_KEY").plan(BRIEFING)
    assert model.headers[0]["authorization"] == "Bearer sk-made-up"
    assert raised.value.__context__ is None


async def test_a_query_in_the_base_url_stays_behind_the_path(model, planner_with):
    model.script(TASK, "ok")
    assert (await planner_with(base_url=f"{model.base_url}/?api-version=1").plan(BRIEFING)).answer == "ok"


async def test_a_bad_key_or_port_is_refused_at_start_up(planner_with, monkeypatch):
    with pytest.raises(ConfigError, match=r"model\.base_url"):
        planner_with(base_url="http://127.0.0.1:port/v1")
    with pytest.raises(ConfigError, match=r"model\.base_url"):
        planner_with(base_url="http://127.0.0.999/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "“sk-pasted”")
    with pytest.raises(ConfigError, match="OPENAI_API_KEY"):
        planner_with()


async def test_only_the_options_that_are_set_are_sent(model, planner_with):
    model.script(TASK, "ok")
    await planner_with().plan(BRIEFING)
    await planner_with(temperature=0, max_tokens=50).plan(BRIEFING)
    plain, tuned = model.requests
    assert sorted(plain) == ["messages", "model", "tool_choice", "tools"]
    assert tuned == plain | {"temperature": 0, "max_tokens": 50}


async def test_tokens_are_estimated_when_the_server_reports_none(model, planner):
    model.script(TASK, completion({"content": "x" * 400}))
    plan = await planner.plan(BRIEFING)
    assert plan.output_tokens == 100
    assert plan.input_tokens == pytest.approx(int(model.headers[0]["content-length"]) / 4, abs=1)


@pytest.mark.server
def test_openai_is_not_imported_until_there_is_a_model():
    code = "import sys, blastwall.wiring, blastwall.cli.checkup; print('openai' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
