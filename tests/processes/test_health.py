"""A process that cannot work exits, so that its supervisor starts another."""

import asyncio
import subprocess

import pytest

from blastwall.infra.background import running
from blastwall.local_stack.databases import create_database
from blastwall_client.errors import ConfigError, Unavailable
from tests.processes.test_commands import BLASTWALL, ENVIRONMENT

# Each is a project's toolkit module that breaks one part of the worker, once the file `now` exists.
FAULTS = """
import asyncio, ctypes, pathlib
from temporalio.bridge.worker import Worker
from blastwall import Toolkit
from blastwall.workflows import sweeper

kit, poll, sweep = Toolkit(), Worker.poll_activity_task, sweeper.sweep

def is_due():
    return pathlib.Path("now").exists()

async def failing_poll(worker):
    Worker.poll_activity_task = poll
    while not is_due():
        await asyncio.sleep(0.05)
    raise RuntimeError("the poller broke")

async def cancelled_sweep(*arguments):
    if is_due():
        raise asyncio.CancelledError
    return await sweep(*arguments)

async def blocking_sweep(*arguments):
    if is_due():
        ctypes.PyDLL(None).sleep(600)  # It keeps the interpreter's lock, as a runaway regex does.
    return await sweep(*arguments)
"""


@pytest.mark.parametrize(
    ("fault", "stall", "said"),
    [
        ("Worker.poll_activity_task = failing_poll", "2m", "worker_died"),
        ("sweeper.sweep = cancelled_sweep", "2m", "has died of CancelledError"),
        ("sweeper.sweep = blocking_sweep", "8s", "in blocking_sweep"),
    ],
    ids=["temporal", "job", "stall"],
)
def test_a_worker_that_cannot_work_exits_with_1_and_says_why(servers, tmp_path, fault, stall, said):
    (tmp_path / "faults.py").write_text(FAULTS + fault)
    (tmp_path / "policy.csv").write_text("")
    (tmp_path / "blastwall.toml").write_text(
        f'toolkits = ["faults:kit"]\n[limits]\nstall = "{stall}"\n[knowledge]\nembeddings = false\n'
    )
    environment = ENVIRONMENT | {
        "BLASTWALL_DATABASE_URL": create_database(servers.database_url, tmp_path.name),
        "BLASTWALL_TEMPORAL_ADDRESS": servers.temporal_address,
    }
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(
            [*BLASTWALL, "worker"], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=log
        ) as worker,
    ):
        try:
            assert b"ready" in worker.stdout.readline(), (tmp_path / "log").read_text()
            (tmp_path / "now").touch()
            assert worker.wait(120) == 1
        finally:
            worker.kill()
    assert said in (tmp_path / "log").read_text()


async def forever():
    await asyncio.Event().wait()


async def test_a_job_that_dies_ends_its_block_and_its_message_stays_out_of_the_log(logs):
    async def dying():
        raise ValueError("a payload")

    with pytest.raises(Unavailable, match="dying has died of ValueError"):
        async with running(forever()), running(dying()), running(forever()):
            await forever()
    assert [line["event"] for line in logs] == ["background_job_died"]
    assert "payload" not in str(logs)


async def test_a_job_may_finish_and_the_errors_of_its_block_pass_unchanged():
    async def block():
        async with running(asyncio.sleep(0)), running(forever()):
            await asyncio.sleep(0.01)
            raise ConfigError("the block's own")

    with pytest.raises(ConfigError):
        await block()
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.01), running(forever()):
            await forever()
