import asyncio
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest
from temporalio.testing import ActivityEnvironment

from blastwall.activities.definitions import Activities
from blastwall.activities.limits import STEPS_PER_TOOL, StepLimits
from blastwall.domain.steps import NextStep, Phase
from blastwall.engine import pacing
from blastwall.engine.pacing import Pacer
from blastwall.workflows.starter import WorkflowStarter
from blastwall_client.states import RunKind


async def test_runs_go_on_in_order_as_others_leave_or_overstay(monkeypatch):
    monkeypatch.setattr(pacing, "_CHECK_SECONDS", 1)
    pacer, inside = Pacer(), []

    async def go(run):
        await pacer.enter(run)
        inside.append(run)

    tasks = [asyncio.create_task(go(run)) for run in range(10)]
    await asyncio.sleep(0)
    assert inside == list(range(8))
    pacer.leave(3)
    pacer.leave(3)
    await tasks[8]
    assert inside == list(range(9))
    await tasks[9]  # Nobody leaves, as when a run goes on in another worker.
    assert inside == list(range(10))


async def fill(pacer, monkeypatch):
    """Let the runs "0" to "7" take every place, and keep it."""
    monkeypatch.setattr(pacing, "_CHECK_SECONDS", 3_600)
    for run in range(8):
        await pacer.enter(str(run))


@pytest.mark.parametrize(("hung", "answer"), [(STEPS_PER_TOOL, Phase.WAIT), (0, None)])
async def test_a_run_that_meets_a_full_or_slow_tool_gives_up_its_place(monkeypatch, hung, answer):
    limits, step = StepLimits(), NextStep("0", Phase.READ, 1, ["slow"])
    slow = SimpleNamespace(runner=SimpleNamespace(is_quick=False))
    engine = SimpleNamespace(stopping=False, catalog={"slow": slow})
    (read,) = Activities(engine, limits, searchable=False).define({Phase.READ: None})
    temporal = ActivityEnvironment()
    temporal.info = replace(temporal.info, is_local=True)
    await fill(limits.pacer, monkeypatch)
    with ExitStack() as busy:
        for _ in range(hung):
            busy.enter_context(limits.taking(step, is_local=False))
        following = await temporal.run(read, step)
    assert (following and following.kind) == answer
    another = asyncio.create_task(limits.pacer.enter("another"))
    await asyncio.sleep(0)
    assert another.done()


async def test_an_undo_starts_ahead_of_the_runs_that_wait_for_a_place(monkeypatch):
    started = []

    async def start_workflow(_name, run_id, **_how):
        started.append(run_id)

    starter = WorkflowStarter(SimpleNamespace(start_workflow=start_workflow), "queue")
    starter.pacer = Pacer()
    await fill(starter.pacer, monkeypatch)
    waiting = asyncio.create_task(starter.start("agent"))
    await starter.start("undo", RunKind.UNDO)
    assert started == ["undo"]
    starter.pacer.leave("0")
    await waiting
    assert started == ["undo", "agent"]
