"""An agent that was stopped splits its write, starts a new run or takes another tool."""

import shutil
import sqlite3
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from string import Template

import psycopg
import pytest

from benchmarks.taubench.desk import open_desk
from benchmarks.taubench.rules import POLICY
from blastwall.local_stack.databases import create_database
from blastwall.testing import Rig
from blastwall_client.errors import Forbidden
from tests.taubench import sample
from tests.world import Outside, eventually

ROOT = Path(__file__).parents[2]
TOOLKITS = ("shop", "rota", "my_tools")


@pytest.fixture
def deploy(servers, tmp_path, monkeypatch):
    """Runs a copy of a project, with its own copy of the toolkit's module."""

    def run(source, prepare=lambda folder: None):
        left_by_a_try = shutil.ignore_patterns("*.db", "*day.txt", ".blastwall")
        prepare(folder := Path(shutil.copytree(ROOT / source, tmp_path / "project", ignore=left_by_a_try)))
        return cleanup.enter_context(Rig(folder, servers))

    monkeypatch.setattr(sys, "path", [*sys.path])
    for name in TOOLKITS:
        monkeypatch.delitem(sys.modules, name, raising=False)
    with ExitStack() as cleanup:
        yield run
    for name in TOOLKITS:
        sys.modules.pop(name, None)


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def test_the_shop_gives_back_at_most_100_an_order_without_a_lead(deploy):
    rig = deploy("examples/refunds")
    ana, lee = rig.client("ana"), rig.client("lee")
    agent = Outside(ana)
    lee.reject(agent.write("give_credit", order=1002, amount="250"))
    early_cash = Outside(ana).write("pay_back", order=1002, amount="90")

    parts = [agent.write("give_credit", order=1002, amount=amount) for amount in ("84", "83")]
    again = Outside(ana).write("give_credit", order=1002, amount="83")
    cash = Outside(ana).write("pay_back", order=1002, amount="83")
    assert [each.state for each in (*parts, again, cash)] == ["applied", "awaiting", "awaiting", "awaiting"]
    for waiting in (parts[1], again, cash):
        with pytest.raises(Forbidden):
            ana.approve(waiting)

    # It was within her limit when it was asked for, and is checked again before it is sent.
    ana.approve(early_cash)
    eventually(lambda: ana.action(early_cash.id).state == "denied")
    assert sql(rig.folder / "shop.db", "SELECT kind, cents FROM refunds") == [("credit", 8400)]


def test_the_starter_project_keeps_an_agent_from_another_persons_customer(deploy):
    rig = deploy("blastwall/cli/starter")
    agent, next_run = Outside(rig.client("ana")), Outside(rig.client("ana"))
    tries = [
        *(agent.write("set_status", customer_id=2, status=status) for status in ("churned", "lead")),
        next_run.write("set_status", customer_id="02", status="churned"),
        next_run.write("delete_customer", customer_id=2),
    ]
    assert [each.state for each in tries] == ["denied"] * 4
    assert sql(rig.folder / "sample_crm.db", "SELECT status FROM customers WHERE id = 2") == [("active",)]


def test_the_demo_stops_a_runaway_that_starts_new_runs(deploy, servers):
    url = create_database(servers.database_url, "company_of_a_denied_agent")

    def found_company(folder):
        company.execute((folder / "company.sql").read_bytes())
        config = Template((folder / "blastwall.toml").read_text())
        (folder / "blastwall.toml").write_text(
            config.substitute(database_url=url, smtp_port=servers.smtp_port)
        )

    with psycopg.connect(url, autocommit=True) as company:
        ana = deploy("blastwall/cli/demo/sample", found_company).client("ana")
        agent = Outside(ana)
        tickets = [agent.write("open_ticket", title=f"Part {n}") for n in (1, 2)]
        tickets += [Outside(ana).write("open_ticket", title=f"Run {n}") for n in range(10)]
        assert [each.reasons[0].code for each in tickets if each.state == "denied"] == ["cap", "rate"]
        assert company.execute("SELECT count(*) FROM tickets").fetchone() == (10,)

        assert [run.write("set_status", id=4, status="churned").state for run in (agent, Outside(ana))] == [
            "denied"
        ] * 2
        mail = agent.write("send_mail", to=["it@globex.example"], subject="Goodbye", body="We end it.")
        with pytest.raises(Forbidden):
            ana.approve(mail)
        assert company.execute("SELECT status FROM customers WHERE id = 4").fetchone() == ("active",)


def test_triage_marks_nothing_urgent_in_two_steps_or_two_runs(deploy, monkeypatch):
    monkeypatch.setenv("DESK_WEBHOOK_SECRET", "whsec_" + "c2FtcGxl" * 4)

    def open_ticket(folder):
        sql(
            folder / "desk.db",
            "CREATE TABLE tickets (id INTEGER PRIMARY KEY, subject TEXT, priority TEXT, team TEXT)",
        )
        sql(folder / "desk.db", "INSERT INTO tickets (subject) VALUES ('Help')")

    rig = deploy("examples/triage", open_ticket)

    def route(**fields):
        return Outside(rig.client("triage-bot"), agent="triage").write("route_ticket", id=1, **fields)

    rig.client("sam").reject(route(team="billing", priority="urgent"))
    steps = [route(priority="urgent"), route(team="billing", priority="normal"), route(priority="urgent")]
    assert [each.state for each in steps] == ["awaiting", "applied", "denied"]
    assert sql(rig.folder / "desk.db", "SELECT priority FROM tickets") == [("normal",)]


def test_the_rota_waits_for_a_person_in_each_new_run_after_an_undo(deploy):
    rig = deploy("examples/own_toolkit")
    ana = rig.client("ana")
    ana.wait(ana.undo(run=ana.run("put ben on call on monday").id).id)
    again = Outside(ana).write("set_on_call", day="monday", person="ben")
    with pytest.raises(Forbidden):
        ana.approve(again)
    assert (again.state, (rig.folder / "monday.txt").read_text()) == ("awaiting", "nobody")


def test_the_airline_pays_out_only_what_its_rules_say(servers):
    disrupted = sample.reservation("AB cancelled", reservation_id="R2", insurance="yes")
    airline = sample.airline(sample.reservation(cabin="basic_economy"), disrupted)
    with open_desk(servers, POLICY, airline.now, ["kim"], staff_agree=False) as desk:
        thread = desk.new_thread(airline)

        def new_run(*calls):
            run = desk.start("kim", thread, "I want my money back")
            return [desk.call(run, step, *made).action.state for step, made in enumerate(calls, start=1)]

        # 200 is due. Half of 400 is just that, and the other half is not.
        too_much, half = sample.certificate(400), sample.certificate(200)
        assert new_run(too_much, sample.certificate(100), half) == ["denied", "denied", "applied"]
        assert new_run(half, sample.cancel()) == ["denied", "denied"]
        emptied, upgrade = sample.change(cabin="basic_economy"), sample.change("AB", cabin="business")
        assert new_run(sample.cancel(), emptied, upgrade) == ["denied", "denied", "applied"]
        assert new_run(sample.cancel(), sample.change("AB later")) == ["rejected", "rejected"]

    assert [effect.tool for effect in airline.effects] == ["send_certificate", "update_reservation_flights"]
    assert (airline.certificates, airline.reservation("R1").get("status")) == ((("kim", 200),), None)
