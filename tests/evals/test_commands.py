"""From a real run to a task, a grade, the reports and the figures of live traffic."""

import itertools
import json
import stat
from pathlib import Path
from xml.etree.ElementTree import parse

import pytest

from blastwall.testing import call
from tests.world import ALWAYS_ASK

FIND = call("find_customers", name="acme")
ACTIVE = call("set_status", customer_id="1", status="active")


@pytest.fixture
def signed_in(make_world, monkeypatch, tmp_path):
    def make(config):
        world = make_world(config)
        monkeypatch.setenv("BLASTWALL_URL", world.rig.url)
        monkeypatch.setenv("BLASTWALL_TOKEN", world.rig.token("ana"))
        monkeypatch.chdir(tmp_path)
        return world

    return make


def test_runs_become_tasks_that_catch_a_regression(signed_in, cli):
    world = signed_in("[prices.scripted]\ninput = 1e6\noutput = 1e6")
    marked, counted = world.play(FIND, ACTIVE, "Done."), world.play(FIND, "There are 24.")
    assert "no folder evals" in cli("eval", "run", status=1)
    cli("eval", "add", marked.id, "--name", "mark")
    cli("eval", "add", counted.id, "--name", "count")
    assert "exists already" in cli("eval", "add", marked.id, "--name", "count", status=1)
    assert "--name" in cli("eval", "add", marked.id, "--name", "../up", status=1)
    effects, reads = [*world.receiver.effects], len(world.receiver.requests["find_customers"])

    figures = cli("eval", "run", "--output", "before.json", "--json")["summary"]["figures"]
    assert figures["cost"] == sum(figures["tokens"].values()) == marked.tokens + counted.tokens
    assert len(world.receiver.requests["find_customers"]) == reads
    live = cli("eval", "run", "--live", "--json")
    assert all(world.ana.get(task["attempts"][0]["run"]).dry_run for task in live["tasks"])
    assert len(world.receiver.requests["find_customers"]) == reads + 2

    Path("ask.csv").write_text(ALWAYS_ASK)
    assert "(confirm)" in cli("eval", "run", "evals/mark.toml", "--policy", "ask.csv", status=3)
    Path("written.toml").write_text(Path("evals/mark.toml").read_text())
    assert "(confirm)" in cli("eval", "run", "written.toml", "--policy", "ask.csv", status=3)
    Path("terse.md").write_text("Be terse.")
    (written,) = cli("eval", "run", "written.toml", "--instructions", "terse.md", "--json")["tasks"]
    assert "Be terse." in world.model.requests[-1]["messages"][0]["content"]
    assert (written["reads"], written["attempts"][0]["gaps"]) == ("live", [])
    assert [action.state for action in world.ana.get(written["attempts"][0]["run"]).actions] == ["simulated"]
    assert len(world.receiver.requests["find_customers"]) == reads + 4
    for name in ("written.toml", "terse.md"):
        Path(name).unlink()
    assert "the config has no 'x'" in cli("eval", "run", "--model", "x", status=1)

    world.model.script(counted.task, FIND, "There are 99.")
    Path("now.json").touch(0o644)
    moods = itertools.cycle([ACTIVE, [ACTIVE, call("add_note", text="Also this.")]])
    world.model.script(marked.task, FIND, lambda _: next(moods), "Done.")
    files = ("--output", "now.json", "--junit", "out/junit.xml", "--html", "out/report.html")
    said = cli("eval", "run", "--repeats", "2", "--compare", "before.json", *files, status=3)
    for part in (
        "count frozen 0/2 2/2 2/2",
        "mark frozen 2/2 2/2 1/2",
        "not expected: add_note",
        "does not state '24'",
        "Consistent 50% of 2",
        "Now failing: count, mark",
    ):
        assert part in said
    assert parse("out/junit.xml").find("testsuite").get("failures") == "2"
    assert "from 100%" in Path("out/report.html").read_text()
    assert json.loads(Path("now.json").read_text())["summary"]["stray_writes"] == 1
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path().rglob("*.*") if path.suffix != ".csv"} == {
        0o600
    }
    cli("eval", "run", "--min-pass", "0")
    Path("evals/lost.toml").write_text('task = "t"\nagent = "nobody"')
    assert "there is no agent" in cli("eval", "run", "evals/lost.toml", "--min-pass", "0", status=3)
    assert world.receiver.effects == effects

    mails = world.play(
        [call("send_mail", to="a@acme.example"), call("send_mail", to="b@acme.example")], "Sent."
    )
    world.lee.reject(mails.actions[0])
    world.lee.approve(world.lee.edit(mails.actions[1], {"to": "c@acme.example"}))
    world.ended(mails)
    assert "was rejected" in cli("eval", "add", mails.id)
    (task,) = cli("eval", "run", f"evals/{mails.id}.toml", "--json", status=3)["tasks"]
    faults = task["attempts"][0]["grades"]["touched"]
    assert [(fault[:7], fault.partition("@")[0][-1]) for fault in faults] == [
        ("missing", "c"),
        ("not exp", "a"),
        ("not exp", "b"),
    ]


def test_stats_count_live_traffic_with_its_routes(signed_in, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "tests.conftest.check_chains", lambda _: None
    )  # It wants all content, and some is erased.
    world = signed_in("[agents.brief.budget]\nturns = 1\nhops = 1")
    assert "No run" in cli("stats")
    assert world.play(FIND, agent="brief", dry_run=True).status == "handed_off"
    assert world.ana.notifications() == world.ana.attention().runs == []
    world.play(FIND, agent="brief")
    world.play(call("set_status", customer_id="1", status="won"), "Not ben's.", user="ben")
    world.play(ACTIVE, "Dry.", dry_run=True)
    marked = [world.ana.run("mark acme as active", planner="rules") for _ in range(2)]
    world.undo(run=marked[1].id)
    (tmp_path / "leave.md").write_text("# Leave\n\nEmployees get 28 days of holiday.")
    world.oda.wait(world.oda.ingest({"leave.md": tmp_path / "leave.md"}).id)
    asked = world.ana.run("What holiday do employees get?", planner="rules")
    world.ana.run("Who locked_runs the trains of the employees?", planner="rules", agent="brief")

    stats = world.ivy.stats()
    figures = stats.figures
    assert (figures.runs, stats.finished, stats.sound, stats.uncorrected) == (6, 5 / 6, 5 / 6, 0.5)
    assert (figures.on_budget, figures.repeated, figures.consistency, figures.unpriced) == (2 / 6, 1, 1, 2)
    assert figures.routes["no retrieval"] == 4 / 6
    assert (figures.routes["single hop"] > 0, figures.sub_questions_closed) == (True, 0.5)
    assert stats.writes == {"set_status": {"applied": 1, "undone": 1, "denied": 1}}
    assert (world.ben.stats().figures.runs, world.ben.stats(user="ana").figures.runs) == (1, 0)
    assert "Runs 2" in cli("stats", "--agent", "brief")

    # Its passages are frozen: the documents can go.
    cli("eval", "add", asked.id)
    world.oda.wait(world.oda.remove(None).id)
    assert world.ana.replay(asked.id).partings == []
    world.oda.audit_erase("She has left.", user="ana")
    assert world.ivy.stats().figures.runs == 6
    assert "erased" in cli("replay", asked.id, status=1)
    result = cli("eval", "run", "--json")
    assert (
        result["summary"]["sub_question_recall"],
        "28" in result["tasks"][0]["attempts"][0]["answer"],
    ) == (1, True)
