import subprocess
import sys

import pytest

from blastwall import Refused
from blastwall.cli.rendering.undos import print_undo_list
from blastwall_client.views import Run, UndoItem
from tests.world import POLICY, states


@pytest.mark.server
def test_help_imports_no_server_and_no_model():
    code = "import sys, blastwall.cli as c; c.app(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "typer" in loaded.split()
    assert not {"temporalio", "sqlalchemy", "psycopg", "openai", "fastapi", "fastembed"} & set(loaded.split())


def test_a_write_is_shown_found_and_undone(world, as_user):
    run = as_user("ana", "run", "mark acme as active", "--planner", "rules", "--json")
    assert world.receiver.status() == "active"
    assert "customer/1" in as_user("ivy", "runs", "--tool", "set_status", "--since", "1h")
    assert "would" in as_user("ana", "undo", run["id"], "--dry-run").lower()
    as_user("lee", "undo", run["id"], "--reason", "Too early", "--yes")
    assert world.receiver.status() == "lead"
    shown = as_user("ivy", "show", run["id"])
    for part in (
        "ana",
        "mark acme as active",
        "find_customers",
        "Acme",
        "Line 1",
        "Line 7",
        "undone",
        "answered",
    ):
        assert part in shown
    assert "Too early" in as_user("ivy", "history", "customer/1")
    assert as_user("oda", "tools").count("not supervised") == 5
    as_user("oda", "tools", "promote", "set_status", "--reason", "A slip of ana's")


def test_an_approver_sees_the_whole_payload_as_text_and_edits_it(world, as_user):
    body = "[bold]x[/bold] \x1b[2J" + "word " * 3000 + "BCC at the end"
    action = world.outside().write("send_mail", to="a@example.com", body=body)
    inbox = as_user("lee", "approvals")
    assert ("[bold]x[/bold]" in inbox, "BCC at the end" in inbox, "\x1b[2J" in inbox) == (True, True, False)
    as_user("lee", "edit", action.id, "--set", "to=b@example.com")
    assert "changed" in as_user("lee", "approve", action.id, "--digest", action.digest, status=1)
    as_user("lee", "approve", action.id, "--digest", world.lee.action(action.id).digest)
    world.reaches(action, "applied")
    assert world.receiver.mails == [{"to": "b@example.com", "body": body}]


def test_failures_set_the_exit_code_and_are_settled_by_command(world, as_user):
    world.receiver.fault("open_ticket.apply", Refused("No."), ConnectionError(), ConnectionError())
    ticket = ("run", "open a ticket about ink", "--planner", "rules")
    assert "1 write failed" in as_user("ana", *ticket, status=3)
    assert "awaiting" in as_user("ana", "propose-again", world.ana.actions()[0].id)
    assert "Approval needed" in as_user("lee", "notifications", "--mark-read")
    assert world.lee.notifications(unread=True) == []

    unknown = [world.outside().write("open_ticket", title=title).id for title in "ab"]
    assert "Who can settle it: lee, max." in as_user("oda", "attention")
    assert "refused" in as_user("ana", "resolve", *unknown, "applied", "--yes", status=1)
    assert "Settled: 2." in as_user("lee", "resolve", "--all", "applied", "--yes")
    assert "Settled: 2." in as_user("lee", "dismiss", *(run.id for run in world.lee.attention().runs))

    changed = world.outside().write("set_status", customer_id="1", status="won")
    world.receiver.customers["1"]["status"] = "a colleague's"
    assert "conflict" in as_user("ana", "cancel", changed.run, "--yes", status=3)


def test_halt_reject_cancel_and_explain(world, as_user):
    assert "admin" in as_user("ana", "halt", status=1)
    as_user("oda", "halt", "set_status", "--reason", "Runaway")
    assert "Runaway" in as_user("ana", "run", "mark Acme as won", "--planner", "rules")
    assert "is empty" in as_user("oda", "resume", "", status=1)
    assert "only one" in as_user("oda", "resume", "set_status", "--tool", "send_mail", status=1)
    as_user("oda", "resume", "set_status")
    run = world.outside()
    run.write("set_status", customer_id="1", status="won")
    as_user("lee", "reject", run.write("send_mail", to="a@example.com").id, "--note", "No")
    as_user("ana", "cancel", run.id, "--yes")
    assert (states(world.wait(run)), world.receiver.status()) == (["undone", "rejected"], "lead")
    arguments = '{"customer_id": "2", "status": "won"}'
    assert "owner == user" in as_user("ana", "policy", "explain", "set_status", "--args", arguments)
    assert "no write tool" in as_user("ana", "policy", "explain", "act_on_ticket", "--args", "{}", status=1)
    assert "--since" in as_user("ana", "runs", "--since", "teatime", status=1)
    assert "future" in as_user("ana", "runs", "--since", "2999-01-01", status=1)


def test_policy_check_reports_by_line(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("init")
    assert "problems: 0" in cli("policy", "check")
    assert "already" in cli("init", status=1)
    lines = len((tmp_path / "policy.csv").read_text().splitlines())
    with (tmp_path / "policy.csv").open("a") as file:
        file.write("p, ana, unasked, delete_customer, *, true, allow\n")
    assert f"line {lines + 1}: wrong: delete_customer is tier 3" in cli("policy", "check", status=1)


def test_outside_a_project_commands_say_what_is_missing(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BLASTWALL_URL", raising=False)
    assert "blastwall init" in cli("token", "ana", status=1)
    assert "BLASTWALL_URL" in cli("runs", status=1)
    (tmp_path / "other.csv").write_text(POLICY)
    assert "rules: 11" in cli("policy", "check", "other.csv")


def test_an_undos_list_names_a_write_that_has_no_record_by_its_tool(capsys):
    item = UndoItem(
        action="act_1", tool="send_mail", target=None, outcome="stays", reason=None, restores=None
    )
    print_undo_list(Run.model_construct(undo=[item]))
    assert capsys.readouterr().out.split() == ["stays", "send_mail", "act_1"]
