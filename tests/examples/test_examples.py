"""Each example, as its files stand, judged by its own sample system."""

import asyncio
import json
import runpy
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from blastwall.testing import Rig, ScriptedModel, call
from blastwall_client.errors import Forbidden
from tests.world import eventually, states

EXAMPLES = Path(__file__).parents[2] / "examples"
LEFT_BY_A_TRY = shutil.ignore_patterns("*.db", "*day.txt", ".blastwall")


def copy_of(name, tmp_path_factory):
    return Path(
        shutil.copytree(EXAMPLES / name, tmp_path_factory.mktemp("example") / name, ignore=LEFT_BY_A_TRY)
    )


def rows(path, query):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(query).fetchall()


def ended(client, run):
    return eventually(lambda: not (seen := client.wait(run.id)).status.is_open and seen)


@pytest.fixture(scope="module")
def rota(servers, tmp_path_factory):
    with Rig(copy_of("own_toolkit", tmp_path_factory), servers) as rig:
        yield rig


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.mark.parametrize(
    ("name", "day"), [("langgraph_over_mcp", "tuesday"), ("pydantic_ai_over_mcp", "friday")]
)
def test_an_outside_agent_is_governed(name, day, rota, model, monkeypatch):
    variables = {
        "BLASTWALL_URL": rota.url,
        "BLASTWALL_TOKEN": rota.token("ana", for_agent=True),
        "MODEL": "scripted",
    }
    variables |= {"OPENAI_BASE_URL": model.base_url, "OPENAI_API_KEY": "none"}
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    write = call("set_on_call", day=day, person="ben")
    model.script("task", call("on_call", day=day), call("on_call", day="never"), write, write, "Ben has it.")
    main = runpy.run_path(str(EXAMPLES / "agents" / f"{name}.py"))["main"]
    assert asyncio.run(main("task")) == "Ben has it."

    assert (rota.folder / f"{day}.txt").read_text() == "ben"
    told = [json.dumps(m["content"]) for m in model.requests[-1]["messages"] if m["role"] == "tool"]
    for text, expected in zip(told, ["nobody", "bad arguments", "Done.", "not sent again"], strict=True):
        assert expected in text
    assert [a.state for a in rota.client("ana").actions(target=f"day/{day}")] == ["applied"]


def test_a_toolkit_of_thirty_lines_writes_and_undoes(rota):
    assert len((EXAMPLES / "own_toolkit" / "rota.py").read_text().splitlines()) <= 30
    ana, monday = rota.client("ana"), rota.folder / "monday.txt"
    run = ana.run("put ben on call on monday")
    assert monday.read_text() == "ben"
    assert "ben" in ana.run("who is on call on monday").answer
    ana.wait(ana.undo(run=run.id).id)
    assert monday.read_text() == "nobody"


def test_refunds_follow_their_table(servers, tmp_path_factory):
    with Rig(copy_of("refunds", tmp_path_factory), servers) as rig:
        ana, lee = rig.client("ana"), rig.client("lee")

        def booked():
            return rows(rig.folder / "shop.db", "SELECT order_id, kind, cents FROM refunds ORDER BY rowid")

        credit = ana.run("credit 100 on order 1001")
        tasks = ["credit 1 on order 1001", "pay back 80 on order 1003", "pay back 250 on order 1002"]
        split, small, large = map(ana.run, tasks)
        assert [states(run) for run in (split, small, large)] == [["awaiting"]] * 3
        assert booked() == [(1001, "credit", 10000)]

        for run in (split, large):
            with pytest.raises(Forbidden):
                ana.approve(run.actions[0])
        for approver, run in ((ana, small), (lee, large)):
            approver.approve(run.actions[0])
            ended(ana, run)
        ana.wait(ana.undo(run=credit.id).id)
        assert booked() == [(1003, "cash", 8000), (1002, "cash", 25000)]


def test_a_new_ticket_is_triaged(servers, tmp_path_factory, model, monkeypatch, capsys):
    folder = copy_of("triage", tmp_path_factory)
    config = folder / "blastwall.toml"
    config.write_text(config.read_text().replace("http://127.0.0.1:11434/v1", model.base_url))
    monkeypatch.setenv("DESK_WEBHOOK_SECRET", "whsec_" + "c2FtcGxl" * 4)

    def desk(*arguments):
        monkeypatch.setattr(sys, "argv", ["desk.py", *arguments])
        runpy.run_path(str(folder / "desk.py"), run_name="__main__")
        return next((json.loads(x) for x in capsys.readouterr().out.splitlines() if x.startswith("{")), None)

    def route(request):
        ticket = json.loads(request["messages"][-1]["content"])["payload"]["ticket"]
        priority = "urgent" if "down" in ticket["subject"] else "normal"
        return call("route_ticket", id=ticket["id"], team="billing", priority=priority)

    model.script("Triage the ticket in the trigger's payload.", "(the payload's turn)", route, "Routed.")
    desk("init")
    with Rig(folder, servers) as rig:
        monkeypatch.setenv("BLASTWALL_URL", rig.url)
        sam = rig.client("sam")
        plain, urgent = (
            sam.wait(desk("open", subject)["run"]) for subject in ("Wrong VAT", "Payments are down")
        )
        assert (plain.status, plain.user, states(urgent)) == ("completed", "triage-bot", ["awaiting"])
        assert rows(folder / "desk.db", "SELECT priority, team FROM tickets") == [
            ("normal", "billing"),
            (None, None),
        ]
        sam.approve(urgent.actions[0])
        ended(sam, urgent)
        assert rows(folder / "desk.db", "SELECT priority FROM tickets WHERE id = 2") == [("urgent",)]
