"""One slow or broken tool harms only its own calls."""

import asyncio
import signal
import threading
import time
from contextlib import contextmanager

import httpx2
import psutil
import pytest

from blastwall import Context, Preview, Toolkit, Write
from blastwall.activities import limits
from blastwall.infra import database
from blastwall.testing import LocalStack, Rig, call
from blastwall.tools import running
from blastwall_client.errors import Unavailable
from tests.receiver import DECLARED, Receiver, toolkit_for
from tests.world import POLICY, World, eventually


@pytest.fixture
def released():
    event = threading.Event()
    yield event
    event.set()


def test_reads_that_hang_hold_up_no_write_and_keep_a_bounded_number_of_threads(
    make_world, released, monkeypatch
):
    monkeypatch.setattr(limits, "STEPS_PER_TOOL", 3)
    monkeypatch.setattr(running, "MOST_HUNG_CALLS", 3)
    kit, calls = Toolkit(), []

    @kit.read(timeout=3)
    def hang(ctx: Context) -> None:
        calls.append(ctx.run_id)
        released.wait()

    world = make_world(toolkits=[kit])
    runs = [world.start(call("hang"), "Done.") for _ in range(8)]
    eventually(lambda: len(calls) == 3)
    assert world.outside().write("set_status", customer_id="1", status="won").state == "applied"

    assert [world.ended(run).status for run in runs] == ["completed"] * 8
    assert len(calls) == len(set(calls)) <= 6
    released.set()
    eventually(lambda: world.outside().call("hang").error is None)


@pytest.mark.parametrize(
    "error", [KeyboardInterrupt, SystemExit, asyncio.CancelledError, GeneratorExit, StopIteration]
)
def test_whatever_a_tool_raises_fails_that_call_once(make_world, error):
    kit, calls = Toolkit(), []

    @kit.read
    async def broken(ctx: Context) -> None:
        calls.append("async")
        raise error

    @kit.read
    def plain(ctx: Context) -> None:
        calls.append("plain")
        raise error

    @kit.write(tier=1, **DECLARED)
    class BrokenWrite(Write):
        def preview(self, ctx):
            return Preview(target="thing/new")

        async def apply(self, ctx):
            raise error

    world = make_world(policy=POLICY + "p, ana, use, broken_write, *, true, allow\n", toolkits=[kit])
    agent = world.outside()
    assert ([agent.call(tool).error.code for tool in ("broken", "plain")], calls) == (
        ["read_failed"] * 2,
        ["async", "plain"],
    )
    assert agent.write("broken_write").state == "unknown"
    assert world.outside().write("add_note", text="still working").state == "applied"


def test_an_async_tool_that_blocks_stalls_neither_the_kill_switch_nor_other_tools(make_world, released):
    kit, blocking = Toolkit(), threading.Event()

    @kit.read(timeout=200)
    async def block(ctx: Context) -> None:
        blocking.set()
        released.wait()

    world = make_world(toolkits=[kit])
    run = world.start(call("block"), "Done.")
    assert blocking.wait(60)

    assert world.outside().write("add_note", text="async too").state == "applied"
    assert [halt.tool for halt in world.oda.halt()] == ["*"]
    released.set()
    assert world.ended(run).status == "completed"


def test_async_tools_share_one_event_loop_that_is_not_the_workers(make_world):
    kits, loops = (Toolkit(), Toolkit()), []
    for number, kit in enumerate(kits):

        @kit.read(name=f"look_{number}")
        async def look(ctx: Context) -> None:
            loops.append(asyncio.get_running_loop())

    world = make_world(toolkits=kits)
    world.play(call("look_0"), call("look_1"), "Done.")
    assert loops[0] is loops[1] is not world.rig._portal.call(asyncio.get_running_loop)


@contextmanager
def frozen(port):
    """The server that this test started, with all its processes."""
    ours = (child for child in psutil.Process().children(recursive=True))
    server = next(
        p for p in ours if any(c.status == "LISTEN" and c.laddr.port == port for c in p.net_connections())
    )
    processes = [server, *server.children()]
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGCONT)


@pytest.mark.server
def test_a_frozen_database_gives_503_and_an_approval_given_up_on_never_takes_effect(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_SLOW_SECONDS", 1)
    monkeypatch.setattr(database, "_FROZEN_SECONDS", 2)
    (tmp_path / "policy.csv").write_text(POLICY)
    (tmp_path / "blastwall.toml").write_text("[knowledge]\nembeddings = false\n")
    receiver = Receiver()
    with LocalStack(tmp_path / "servers") as servers, Rig(tmp_path, servers, toolkit_for(receiver)) as rig:
        world, port = World(rig, receiver, None), httpx2.URL(rig.database_url).port
        mail, lee = world.outside().write("send_mail", to="dana@example.com"), world.lee
        headers = {"Authorization": f"Bearer {rig.token('lee')}"}

        with frozen(port), pytest.raises(Unavailable, match="PostgreSQL"):
            lee.approve(mail)
        url = f"{rig.url}/v1/actions/{mail.id}/approve"
        with frozen(port):
            with pytest.raises(httpx2.ReadTimeout):
                httpx2.post(url, json={"digest": mail.digest}, headers=headers, timeout=0.5)
            time.sleep(1.5)  # For the hang-up to be noticed.

        eventually(lambda: httpx2.get(f"{rig.url}/healthz").is_success)
        assert (lee.reject(mail).state, receiver.mails) == ("rejected", [])
