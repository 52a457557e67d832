"""Servers behind the gate: `mcp-server-git` from PyPI on stdio, and a desk of our own over HTTP."""

import json
import shutil
import subprocess
import sys
import tomllib
from contextlib import chdir, contextmanager
from types import SimpleNamespace

import psutil
import pytest
from typer.testing import CliRunner

from blastwall.cli import app
from blastwall.connectors import load_connector
from blastwall.testing import CHECKS, Conformance, Rig, Trial
from blastwall_client.errors import ConfigError, Unavailable
from tests.mcp.desk import Desk
from tests.world import Outside, codes, eventually

WRITE = 'do = "write"\nowner = "role:ops"\non_misfire = "Tell ops."\ncap = 5\nrate = "999/hour"'
GIT = f"""
[connectors.git]
type = "mcp"
command = [{json.dumps(sys.executable)}, "-m", "mcp_server_git", "--repository", "repo"]

[connectors.git.tools.git_log]
do = "read"
fixed = {{ repo_path = "repo" }}

[connectors.git.tools.switch_branch]
{WRITE}
tool = "git_checkout"
tier = 2
fixed = {{ repo_path = "repo" }}
target = "checkout/repo"
record = {{ tool = "git_status", args = {{ repo_path = "repo" }}, pattern = 'On branch (?P<branch>\\S+)' }}
before = {{ branch = "{{record.branch}}" }}
after = {{ branch = "{{args.branch_name}}" }}
undo = {{ tool = "git_checkout", args = {{ repo_path = "repo", branch_name = "{{before.branch}}" }} }}
refusals = ["did not resolve"]

[connectors.git.tools.git_create_branch]
{WRITE}
tier = 3
fixed = {{ repo_path = "repo" }}
target = "branch/{{args.branch_name}}"
"""
DESK = f"""
[credentials.desk]
type = "token"

[connectors.desk]
type = "mcp"
url = "URL"
credential = "desk"

[connectors.desk.tools.get_ticket]
do = "read"
tool = "tickets.get"
phrasings = ["show ticket {{id}}"]

[connectors.desk.tools.open_ticket]
{WRITE}
tool = "tickets.create"
tier = 2
fixed = {{ ref = "{{key}}" }}
target = "ticket/new"
receipt = {{ target = "ticket/{{result.id}}" }}
undo = {{ tool = "tickets.delete", args = {{ id = "{{result.id}}" }} }}
current = {{ tool = "tickets.get", args = {{ id = "{{result.id}}" }}, gone = "no ticket" }}
find = {{ tool = "tickets.search", args = {{ ref = "{{key}}" }}, select = "hits" }}
refusals = ["^invalid"]

[connectors.desk.tools.update_ticket]
{WRITE}
tool = "tickets.update"
tier = 2
mergeable = true
target = "ticket/{{args.id}}"
record = {{ tool = "tickets.get", args = {{ id = "{{args.id}}" }} }}
attributes = {{ owner = "{{record.owner}}" }}
before = {{ title = "{{record.title}}", status = "{{record.status}}" }}
after = {{ title = "{{args.title}}", status = "{{args.status}}" }}
undo = {{ tool = "tickets.update", args = {{ id = "{{args.id}}", title = "{{before.title}}", status = "{{before.status}}" }} }}

[connectors.desk.tools.delete_ticket]
{WRITE}
tool = "tickets.delete"
tier = 3
target = "ticket/{{args.id}}"
"""  # noqa: E501 (an inline table of TOML has one line)
POLICY = """\
p, *,   use,     *,             *, true,          allow
p, *,   unasked, *,             *, true,          allow
p, lee, approve, *,             *, true,          allow
"""
OWN_TICKETS = "p, *, use, update_ticket, *, owner != user, deny\n"
TOKEN = "the-token-of-ana"


def git(folder, *arguments):
    command = ["git", "-C", folder / "repo", "-c", "user.name=Sam", "-c", "user.email=sam@example.com"]
    return subprocess.run([*command, *arguments], check=True, capture_output=True, text=True).stdout.strip()


def accept(folder, *arguments):
    with chdir(folder):
        said = CliRunner().invoke(app, ["mcp", "accept", "--yes", *arguments], env={"MY_TOKEN": TOKEN})
    if said.exception and not isinstance(said.exception, SystemExit):
        raise said.exception
    return said


def project(folder, config):
    (folder / "blastwall.toml").write_text(config)
    (folder / "policy.csv").write_text(POLICY + (OWN_TICKETS if "update_ticket" in config else ""))
    return folder


def settled(client, action):
    unsettled = ("awaiting", "approved", "sending", "undoing")
    return eventually(lambda: (seen := client.action(action.id)).state not in unsettled and seen)


def undone(client, action):
    client.wait(client.undo(action=action.id).id)
    return client.action(action.id).state


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_strangers_server_is_governed(servers, tmp_path, capfd, monkeypatch):
    (project(tmp_path, GIT) / "repo").mkdir()
    git(tmp_path, "init", "--initial-branch=main")
    git(tmp_path, "commit", "--allow-empty", "-m", "The first commit")
    git(tmp_path, "branch", "draft")
    monkeypatch.chdir(tmp_path)
    app(["mcp", "accept", "git", "--yes"], standalone_mode=False)
    assert "git_reset" in capfd.readouterr().out.partition("Not listed, so hidden:")[2]

    def processes():
        running = [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
        return [child for child in running if "mcp_server_git" in child.cmdline()]

    with Rig(tmp_path, servers) as rig:
        ana, lee = rig.client("ana"), rig.client("lee")
        run = Outside(ana)
        assert {tool.name for tool in ana.tools()} == {"git_log", "switch_branch", "git_create_branch"}
        assert "The first commit" in run.call("git_log").result
        assert run.call("git_reset", repo_path="repo").error.code == "unknown_tool"
        assert "repo_path" in run.call("git_log", repo_path=".").error.message

        switch = run.write("switch_branch", branch_name="draft")
        assert (switch.before, git(tmp_path, "branch", "--show-current")) == ({"branch": "main"}, "draft")
        assert run.write("switch_branch", branch_name="nowhere").state == "failed"

        (server,) = processes()
        server.kill()
        eventually(lambda: not processes())
        assert (undone(ana, switch), git(tmp_path, "branch", "--show-current")) == ("undone", "main")

        branch = run.write("git_create_branch", branch_name="fix/vat")
        assert (branch.state, branch.target) == ("awaiting", "branch/fix%2Fvat")
        assert not git(tmp_path, "branch", "--list", "fix/*")
        lee.approve(branch)
        assert (settled(ana, branch).state, git(tmp_path, "branch", "--list", "fix/*")) == (
            "applied",
            "fix/vat",
        )
    eventually(lambda: not processes())


@pytest.fixture(scope="module")
def office(servers, tmp_path_factory):
    desk = Desk()
    with desk.serving() as url:
        folder = project(tmp_path_factory.mktemp("office"), DESK.replace("URL", url))
        accept(folder, "desk", "--token-env", "MY_TOKEN")
        with Rig(folder, servers) as rig:
            rig.client("ana").connect("desk", TOKEN)
            yield SimpleNamespace(desk=desk, rig=rig, ana=rig.client("ana"), folder=folder)


def write(office, tool, **args):
    """Confirmed if an earlier test's undo has put the tool under supervision."""
    action = Outside(office.ana).write(tool, **args)
    if "supervised" in codes(action):
        office.rig.client("lee").approve(action)
        return settled(office.ana, action)
    return action


def test_calls_go_out_as_the_person_or_not_at_all(office):
    number = office.desk.add(title="Printer")
    run = office.ana.run(f"show ticket {number}")
    name, authorization, meta = office.desk.calls[-1]
    assert ("Printer" in run.answer, name, authorization) == (True, "tickets.get", f"Bearer {TOKEN}")
    assert (meta["blastwall/user"], meta["blastwall/run"]) == ("ana", run.id)

    made = len(office.desk.calls)
    refused = Outside(office.rig.client("ben")).write("open_ticket", title="Scanner")
    assert (codes(refused), len(office.desk.calls)) == (["no_credential"], made)


def test_the_config_sets_the_tier_whatever_the_server_claims(office):
    number = office.desk.add(title="Printer")
    assert (write(office, "delete_ticket", id=number).state, number in office.desk.tickets) == (
        "awaiting",
        True,
    )
    assert Outside(office.ana).call("wipe").error.code == "unknown_tool"


@pytest.mark.parametrize("args", [{}, {"title": 5}, {"title": "A", "ref": "mine"}, {"title": "A", "more": 1}])
def test_arguments_are_held_against_the_schema(office, args):
    assert Outside(office.ana).call("open_ticket", **args).error.code == "bad_arguments"


def test_an_undo_restores_what_was_written_and_keeps_a_later_edit(office):
    number, foreign = office.desk.add(title="Printer"), office.desk.add(title="Fax", owner="ben")
    ticket = office.desk.tickets[number]
    assert codes(write(office, "update_ticket", id=foreign, status="closed")) == ["object_forbidden"]

    update = write(office, "update_ticket", id=number, status="closed")
    assert (update.before, ticket["status"]) == ({"status": "open"}, "closed")
    ticket["title"] = "Printer on floor 2"
    assert undone(office.ana, update) == "undone"
    assert (ticket["status"], ticket["title"]) == ("open", "Printer on floor 2")

    update = write(office, "update_ticket", id=number, status="closed")
    ticket["status"] = "pending"
    assert (undone(office.ana, update), ticket["status"]) == ("conflict", "pending")


@pytest.mark.parametrize(
    ("fault", "state", "landed"),
    [
        (429, "applied", 1),
        (403, "failed", 0),
        ("the disk is full", "unknown", 0),
        ("lost", "applied", 1),
    ],
)
def test_a_failed_call_proves_no_more_than_it_does(office, fault, state, landed):
    desk, title = office.desk, f"Meets {fault}"
    desk.add(title="Another ticket, which the search returns too")
    desk.faults["tickets.create"] = fault
    action = write(office, "open_ticket", title=title)
    mine = [ticket["id"] for ticket in desk.tickets.values() if ticket["title"] == title]
    assert (action.state, len(mine), desk.faults) == (state, landed, {})
    if fault == "lost":
        assert (action.target, action.args) == (f"ticket/{mine[0]}", {"title": title, "status": "open"})
        assert (undone(office.ana, action), mine[0] in desk.tickets) == ("undone", False)


@pytest.mark.parametrize("check", CHECKS)
def test_a_mapped_write_conforms(office, check):
    desk, title = office.desk, f"Conforms to {check}"

    def mine():
        return [ticket for ticket in desk.tickets.values() if ticket["title"] == title]

    @contextmanager
    def refusing():
        desk.faults["tickets.create"] = "invalid title"
        yield

    trial = Trial(
        tool="open_ticket",
        args={"title": title},
        landed=lambda: len(mine()),
        state=lambda: [dict(ticket) for ticket in mine()],
        refusing=refusing,
        edit=lambda: mine()[0].update(status="pending"),
    )
    Conformance(office.rig, user="ana", approver="lee").check(check, trial)


def test_a_changed_tool_is_disabled_until_it_is_accepted(office):
    desk, folder = office.desk, office.folder
    number = desk.add(title="Printer")
    waiting = write(office, "delete_ticket", id=number)
    desk.tools["tickets.delete"].input_schema["properties"]["cascade"] = {"type": "boolean"}

    office.rig.client("lee").approve(waiting)
    assert (codes(settled(office.ana, waiting)), number in desk.tickets) == (["schema_changed"], True)
    assert codes(write(office, "open_ticket", title="Its undo has changed")) == ["schema_changed"]
    assert Outside(office.ana).call("get_ticket", id=number).result["title"] == "Printer"

    checked = accept(folder, "desk", "--token-env", "MY_TOKEN", "--check")
    assert (checked.exit_code, '+      "cascade"' in checked.output) == (1, True)
    assert "cascade" not in (folder / "mcp.lock.json").read_text()
    accept(folder, "desk", "--token-env", "MY_TOKEN")
    office.rig.stop_worker()
    office.rig.start_worker()
    assert write(office, "open_ticket", title="Accepted").state == "applied"
    assert "Accepted" in [ticket["title"] for ticket in desk.tickets.values()]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('tool = "tickets.get"\n', 'tool = "wipe"\n', "wipe is not accepted yet: blastwall mcp accept desk"),
        ('"ticket/{args.id}"', '"ticket/{args.ids}"', "target: .*has no argument 'ids'"),
        ('"ticket/new"', '"ticket/{result.id}"', r"open_ticket.target: \{result.id\} has no value here"),
        ('"{before.title}"', '"{before.name}"', "undo.args: .*before has no 'name'"),
        ('delete", args = { id = "{result.id}" }', 'delete", args = {}', "needs the argument 'id'"),
        ('fixed = { ref = "{key}" }', "", "need the key sent"),
        ("tier = 3", "tier = 2", "delete_ticket: a tier-2 write must declare undo"),
        ('title = "{before.title}"', 'title = "Was: {before.title}"', "mergeable: .*whole value of a key"),
        ("tier = 3", "", "delete_ticket.tier: missing"),
        ('["^invalid"]', '["("]', "refusals.0: .*regular expression"),
        ("https://", "http://", "only over https"),
        ('credential = "desk"', 'command = ["x"]', "one of command and url"),
    ],
)
def test_a_mistake_in_the_config_is_named(office, old, new, cause):
    config = DESK.replace("URL", "https://desk.example/mcp")
    assert old in config
    with pytest.raises(ConfigError, match=cause):
        load_connector("desk", tomllib.loads(config.replace(old, new))["connectors"]["desk"], office.folder)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"ticket/{args.id}"', '"ticket/{args.ids}"', "has no argument 'ids'"),
        ("tools.get_ticket]", 'tools."tickets.get"]', "a tool's name has 1 to 64"),
        (
            "[credentials.desk]",
            'toolkits = ["clashing:kit"]\n[credentials.desk]',
            "both connectors.desk and clash",
        ),
    ],
)
def test_what_would_not_start_is_not_accepted(office, tmp_path, old, new, cause):
    project(tmp_path, (office.folder / "blastwall.toml").read_text().replace(old, new))
    (tmp_path / "clashing.py").write_text(
        "from blastwall import Toolkit\nkit = Toolkit()\n@kit.read\ndef get_ticket(ctx): ..."
    )
    with pytest.raises(ConfigError, match=cause):
        accept(tmp_path, "desk", "--token-env", "MY_TOKEN")
    assert not (tmp_path / "mcp.lock.json").exists()


def test_a_server_that_does_not_start_is_named(tmp_path):
    project(tmp_path, '[connectors.gone]\ntype = "mcp"\ncommand = ["./no-such-server"]')
    with chdir(tmp_path), pytest.raises(Unavailable, match=r"gone cannot be reached: .*no-such-server"):
        app(["mcp", "accept", "gone"], standalone_mode=False)  # The command needs a real stderr.


NOTE_SERVER = """
from pathlib import Path
from mcp.server import MCPServer

server, note = MCPServer("note"), Path("note.txt")

@server.tool(structured_output=False)
def read() -> str:
    return note.read_text()

@server.tool()
def write(text: str) -> None:
    note.write_text(text)

server.run()
"""
NOTE = f"""
[connectors.note]
type = "mcp"
command = [{json.dumps(sys.executable)}, "server.py"]

[connectors.note.tools.write]
{WRITE}
tier = 2
target = "note"
record = {{ tool = "read" }}
before = {{ text = "{{record}}" }}
after = {{ text = "{{args.text}}" }}
undo = {{ tool = "write", args = {{ text = "{{before.text}}" }} }}
"""


def test_a_text_that_reads_as_json_is_restored_as_that_text(servers, tmp_path, monkeypatch):
    old, note = '{ "price": 1.50 }\n', project(tmp_path, NOTE) / "note.txt"
    note.write_text(old)
    (tmp_path / "server.py").write_text(NOTE_SERVER)
    monkeypatch.chdir(tmp_path)
    app(["mcp", "accept", "note", "--yes"], standalone_mode=False)
    with Rig(tmp_path, servers) as rig:
        ana = rig.client("ana")
        action = Outside(ana).write("write", text="[1.0]")
        assert (note.read_text(), rig.catalog.writes["write"].model.shares_target) == ("[1.0]", True)
        assert (undone(ana, action), note.read_text()) == ("undone", old)
