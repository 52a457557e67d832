"""Each framework's example agent, whose process is killed while its writes wait."""

import asyncio
import inspect
import os
import runpy
import shutil
import subprocess
import sys
import uuid
from functools import partial
from pathlib import Path

import pytest

from blastwall.testing import call
from blastwall_client import AsyncClient
from tests.world import eventually

AGENTS = Path(__file__).parents[2] / "examples" / "agents"
# It stays alive after the agent has paused, as a service would.
STAYING = """
import runpy, sys
runpy.run_path(sys.argv.pop(1), run_name="__main__")
sys.stdout.flush()
input()
"""


def environment(world):
    return {
        "BLASTWALL_URL": world.rig.url,
        "BLASTWALL_TOKEN": world.rig.token("ana", for_agent=True),
        "TEMPORAL_ADDRESS": world.rig.temporal_address,
        "OPENAI_BASE_URL": world.model.base_url,
        "OPENAI_API_KEY": "none",
        "MODEL": "scripted",
    }


def waiting(world, count):
    asked = eventually(lambda: len(found := world.lee.approvals()) == count and found)
    return {each.args["to"][0]: each for each in asked}


@pytest.mark.parametrize("name", ["langgraph_agent", "pydantic_ai_agent", "openai_agents_agent"])
def test_an_agent_pauses_dies_and_resumes_with_the_true_outcomes(
    name, make_world, tmp_path, monkeypatch, request
):
    world = make_world(send_mail={"cap": 9})
    for variable, value in environment(world).items():
        monkeypatch.setenv(variable, value)
    monkeypatch.chdir(tmp_path)
    mails = [call("send_mail", to=f"{letter}@example.com") for letter in "abcd"]
    first = [call("find_customers", name="Acme"), call("open_ticket", title="Late")]
    world.model.script("Mail them", first, mails[:3], mails[3], call("open_ticket", title="Sent"), "Over.")
    script = str(AGENTS / f"{name}.py")

    request.addfinalizer((loop := asyncio.Runner()).close)

    def resume():
        answer = runpy.run_path(script)["main"]("ticket-1", "Mail them")
        return loop.run(answer) if inspect.iscoroutine(answer) else answer

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", STAYING, script, "ticket-1", "Mail them"], **pipes) as agent:
        said = agent.stdout.readline()
        agent.kill()
    assert said.startswith("Waiting for")
    asked = waiting(world, 3)
    world.reaches(world.lee.approve(asked["a"]), "applied")
    assert resume().startswith("Waiting")
    assert len(world.model.requests) == 2

    edited = world.lee.edit(asked["b"], asked["b"].args | {"to": "z@example.com"})
    world.reaches(world.max.approve(edited), "applied")
    world.lee.reject(asked["c"], "Not them")
    assert resume().startswith("Waiting for")
    last = waiting(world, 1)["d"]
    world.move_time("expires_at = now()")
    world.reaches(last, "expired")
    assert resume() == "Over."

    told = [m["content"] for m in world.model.requests[-1]["messages"] if m["role"] == "tool"]
    expected = ["Acme", "Done.", "Done.", "z@example.com", "Not them", "Not done: expired", "has stopped"]
    assert [part for part, text in zip(expected, told, strict=True) if part not in text] == []
    assert [mail["to"] for mail in world.receiver.mails] == ["a@example.com", "z@example.com"]
    assert [ticket["title"] for ticket in world.receiver.tickets.values()] == ["Late"]
    assert [run.task for run in world.ivy.runs()] == ["Mail them"]
    schemas = {
        tool["function"]["name"]: tool["function"]["parameters"] for tool in world.model.requests[0]["tools"]
    }
    assert "to" in schemas["send_mail"]["required"]


def test_a_temporal_workflow_waits_through_the_death_of_its_worker(world):
    task = f"ticket-{uuid.uuid4().hex}"
    mails = [call("send_mail", to=f"{letter}@example.com") for letter in "ab"]
    world.model.script("Mail them", call("open_ticket", title="Late"), *mails, "Over.")
    command = [sys.executable, str(AGENTS / "temporal_workflow.py"), task, "Mail them"]
    options = {"env": os.environ | environment(world), "stdout": subprocess.PIPE, "text": True}

    with subprocess.Popen(command, **options) as worker:
        try:
            asked = waiting(world, 1)["a"]
        finally:
            worker.kill()
    world.max.approve(world.lee.edit(asked, asked.args | {"to": "z@example.com"}))
    with subprocess.Popen(command, **options) as worker:
        try:
            world.lee.reject(waiting(world, 1)["b"], "Not them")
            assert worker.communicate(timeout=60)[0] == "Over.\n"
        finally:
            worker.kill()

    told = [m["content"] for m in world.model.requests[-1]["messages"] if m["role"] == "tool"]
    assert "z@example.com" in told[1]
    assert told[2].startswith("Not done: rejected")
    assert ([mail["to"] for mail in world.receiver.mails], len(world.receiver.tickets)) == (
        ["z@example.com"],
        1,
    )
    assert [(run.status, run.answer) for run in world.ivy.runs()] == [("completed", "Over.")]


@pytest.mark.skipif(
    not (AGENTS / "typescript" / "node_modules").is_dir(),
    reason="needs `npm install` in examples/agents/typescript",
)
def test_typescript_compiles_against_the_openapi_document_and_waits(world, tmp_path):
    for name in ("agent.ts", "package.json"):
        shutil.copy(AGENTS / "typescript" / name, tmp_path)
    (tmp_path / "node_modules").symlink_to(AGENTS / "typescript" / "node_modules")
    options = {
        "cwd": tmp_path,
        "env": os.environ | environment(world),
        "stdout": subprocess.PIPE,
        "text": True,
    }
    for script in ("types", "build"):
        built = subprocess.run(["npm", "run", "--silent", script], check=False, **options)
        assert built.returncode == 0, built.stdout

    command = ["node", "agent.js", "ticket-1", "send_mail", '{"to": "a@example.com"}']
    with subprocess.Popen(command, **options) as agent:
        try:
            asked = waiting(world, 1)["a"]
        finally:
            agent.kill()
    with subprocess.Popen(command, **options) as agent:
        world.lee.approve(asked)
        assert agent.communicate(timeout=60)[0] == "applied\n"
    assert len(world.receiver.mails) == 1


async def test_langgraph_tools_in_a_node_of_ones_own_and_in_a_subgraph_under_ainvoke(world):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import StateGraph

    from blastwall_client.langgraph import blastwall_tools

    tools = {tool.name: tool for tool in blastwall_tools(world.ana)}

    def set_status(state):
        tools["set_status"].invoke({"customer_id": "1", "status": state["status"]})

    async def mail(_):
        await tools["open_ticket"].ainvoke({"title": "Late"})
        named = {"type": "tool_call", "id": "1", "name": "send_mail", "args": {"to": "a@example.com"}}
        return {"status": (await tools["send_mail"].ainvoke(named)).status}

    inner = StateGraph(dict).add_node(set_status).set_entry_point("set_status").compile()
    nodes = [
        (f"set_{number}", partial(lambda status, _: inner.invoke({"status": status}), status))
        for number, status in enumerate(["won", "lost", "won"])
    ]
    outer = StateGraph(dict).add_sequence([*nodes, mail]).set_entry_point("set_0")
    graph, config = outer.compile(InMemorySaver()), {"configurable": {"thread_id": "ticket-1"}}
    for request in ({}, None):
        assert "__interrupt__" in await graph.ainvoke(request, config)
    world.lee.reject(waiting(world, 1)["a"], "Not them")
    assert await graph.ainvoke(None, config) == {"status": "error"}
    assert (world.receiver.status(), len(world.receiver.tickets), world.receiver.mails) == ("won", 1, [])


async def test_pydantic_ai_keeps_a_named_task_when_it_resumes(world):
    from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.messages import ModelMessagesTypeAdapter
    from pydantic_ai.models.function import FunctionModel

    from blastwall_client.pydantic_ai import BlastwallToolset

    mail = ToolCallPart("send_mail", {"to": "a@example.com"})
    turns = iter([mail, ToolCallPart("send_mail", mail.args), TextPart("Over.")])
    async with AsyncClient(world.rig.url, world.rig.token("ana", for_agent=True)) as client:
        model, tools = FunctionModel(lambda *_: ModelResponse([next(turns)])), BlastwallToolset(client)
        agent = Agent(model, toolsets=[tools], output_type=[str, DeferredToolRequests])
        paused = await agent.run("Mail", conversation_id="chat", metadata={"blastwall_task": "ticket-1"})
        world.lee.approve(waiting(world, 1)["a"])
        history = ModelMessagesTypeAdapter.validate_json(paused.all_messages_json())
        results = await tools.results(paused.output, wait=None)
        assert (await agent.run(message_history=history, deferred_tool_results=results)).output == "Over."
    assert (len(world.ivy.runs()), len(world.receiver.mails)) == (1, 1)
