import asyncio
import json
import os
from datetime import UTC, datetime
from pathlib import Path
from socket import gethostname

import pytest
from temporalio.client import Client, WorkflowHistory
from temporalio.service import RPCError
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from blastwall.testing import call
from blastwall.workflows.tick import TickWorkflow
from blastwall_client.errors import ConfigError
from tests.engine.test_durability import reset_to_start
from tests.world import eventually

HISTORY = Path(__file__).parent / "histories" / "tick.json"
CONFIG = """
[users.ana]
[triggers.digest]
type = "schedule"
every = "1s"
timezone = "Asia/Kolkata"
user = "ana"
task = "Write the digest"
rate = "1/hour"
hand_off_to = ["role:leads"]
"""


async def replay(history):
    await Replayer(workflows=[TickWorkflow], workflow_runner=UnsandboxedWorkflowRunner()).replay_workflow(
        history
    )


async def test_a_saved_history_replays():
    await replay(WorkflowHistory.from_json("tick", HISTORY.read_text()))


async def test_a_schedule_follows_the_config_and_starts_each_run_once(make_world):
    """SAVE_HISTORIES=1 keeps the history if none is saved yet."""
    world = make_world(CONFIG.replace('every = "1s"', 'cron = "0 0 29 2 *"'))
    world.model.script("Write the digest", "(the payload's turn)", call("add_note", text="Digest"), "Done.")
    config = world.rig.folder / "blastwall.toml"

    def deploy(old, new):
        world.rig.stop_worker()
        config.write_text(config.read_text().replace(old, new))
        world.rig.start_worker()

    temporal = await Client.connect(world.rig.temporal_address)
    schedule = temporal.get_schedule_handle(
        f"blastwall-{world.sql('SELECT id FROM installation')[0][0]}/digest"
    )
    deploy('cron = "0 0 29 2 *"', 'every = "1s"')
    run = world.ended(eventually(world.ana.runs)[0])
    assert (run.user, run.status) == ("ana", "completed")
    assert json.loads(world.told(run)[0])["payload"]["time"].endswith("+05:30")

    async with asyncio.timeout(120):
        while len(ticks := (await schedule.describe()).info.recent_actions) < 2:  # noqa: ASYNC110
            await asyncio.sleep(0.2)
    await schedule.pause()
    assert await temporal.get_workflow_handle(ticks[-1].action.workflow_id).result() == "over_rate"
    due = json.loads(world.told(run)[0])["payload"]["time"]
    first = temporal.get_workflow_handle(f"{schedule.id}-{in_utc(due)}")
    history = await first.fetch_history()
    await replay(history)
    assert b"Write the digest" not in b"".join(event.SerializeToString() for event in history.events)
    if os.environ.get("SAVE_HISTORIES") and not HISTORY.exists():
        HISTORY.write_text(json.dumps(history.to_json_dict()).replace(f"@{gethostname()}", "@host") + "\n")
    await reset_to_start(temporal, first)
    assert await first.result() == "repeat"
    assert world.receiver.effects == [("add_note.apply", "Digest")]

    deploy('every = "1s"', 'every = "2s"')
    assert (await schedule.describe()).schedule.state.paused
    with pytest.raises(ConfigError, match=r"triggers\.digest: Temporal refuses the schedule"):
        deploy('every = "2s"', 'cron = "0 noon * * *"')
    config.write_text("[model]" + config.read_text().partition("[model]")[2])
    world.rig.start_worker()
    with pytest.raises(RPCError):
        await schedule.describe()


def in_utc(time):
    return f"{datetime.fromisoformat(time).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
