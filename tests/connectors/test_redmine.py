"""The redmine connector against a real Redmine, judged by Redmine's own database."""

import os
import subprocess
import sys
import tomllib
import uuid
from importlib.resources import files

import pytest

from blastwall.connectors import People, load_connector
from blastwall.infra.settings import load_settings
from blastwall.testing import CHECKS, Conformance, Trial
from blastwall.tools import Conflict, Credential, Refused
from blastwall_client.errors import ConfigError
from tests.connectors.proxy import Proxy
from tests.connectors.redmine_server import ADMIN_KEY, running_redmine
from tests.connectors.support import DECLARED, Action, context
from tests.world import Outside

SAMPLE = files("blastwall.connectors.redmine")
LOGINS = {"ana": "ana.r", "ben": "ben.r", "mia": "mia", "rita": "rita", "zed": "zed.r", "gone": "nobody"}
CONFIG = f"""
[connectors.redmine.custom_fields]
severity = 1
[connectors.redmine.tools.few_issues]
do = "search"
limit = 2
[connectors.redmine.tools.report_issue]
do = "create"
undo_status = "Closed"
{DECLARED}
[knowledge]
embeddings = false
[agents.day]  # An undo puts a tool under supervision, but only for the agent that made the write.
[agents.night]
budget.seconds = 600
""" + "".join(f'[users.{name}]\nids.redmine = "{login}"\n' for name, login in LOGINS.items())
ROLES = "p, lee, approve, *, *, true, allow\np, mia, undo, *, *, true, allow\n" + "".join(
    f"g, {name}, role:sales\n" for name in [*LOGINS, "new"]
)
WRITE_BODY = b'{"issue":'


@pytest.fixture(scope="module")
def redmine(tmp_path_factory):
    with running_redmine(tmp_path_factory.mktemp("redmine")) as server:
        yield server


@pytest.fixture(scope="module")
def wire(redmine):
    with Proxy(redmine.port) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def rig(wire, make_blastwall):
    """On the config and the policy that `init --connector redmine` writes."""
    config = (SAMPLE / "sample.toml").read_text()
    config = config.replace("https://redmine.example.com", f"http://127.0.0.1:{wire.port}")
    config = config.replace('do = "create"', 'do = "create"\nsettle = 60')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REDMINE_ADMIN_KEY", ADMIN_KEY)
        yield make_blastwall(
            config=config + CONFIG, policy=(SAMPLE / "sample_policy.csv").read_text() + ROLES
        )


def as_person(user, key=ADMIN_KEY, kind="impersonate"):
    return context(user, credential=lambda _: Credential(kind=kind, secret=key, subject=LOGINS[user]))


def propose(rig, tool, by="ana", **args):
    """Without the engine, which is quicker where only the connector is in question."""
    return Action(rig.catalog.writes[tool], args, as_person(by))


def read(rig, tool, ctx=None, **args):
    tool = rig.catalog.reads[tool]
    return tool.function(ctx or as_person("ana"), **tool.parse(args))


def unique():
    return f"Sample {uuid.uuid4().hex}"


def undo(rig, by="ana", **chosen):
    client = rig.client(by)
    return client.wait(client.undo(**chosen).id, 120)


def test_a_run_writes_as_the_requester_and_its_undo_keeps_a_colleagues_edit(rig, redmine):
    subject, ana = unique(), rig.client("ana")
    opening, changing = Outside(ana, agent="day"), Outside(ana, agent="day")
    made = opening.write(
        "create_issue", project="help", subject=subject, description="One\ntwo", assignee="ben"
    )
    [issue] = redmine.issues(subject)
    first = redmine.fields(issue)
    assert (made.state, made.target) == ("applied", f"issue/{issue}")
    assert (first["author"], first["assignee"]) == ("ana.r", "ben.r")
    assert first["description"].startswith(f"One\r\ntwo\r\n\r\nBlastwall for ana, {opening.id}, ")

    changes = {"status": "in progress", "assignee": None, "description": "New", "severity": "S1"}
    changed = changing.write("update_issue", id=issue, **changes)
    assert changed.before == {"status": "New", "assignee": "ben", "description": "One\ntwo", "severity": ""}
    now = redmine.fields(issue)
    assert (now["status"], now["assignee"], now["severity"]) == ("In Progress", None, "S1")
    [(author, note, _)] = redmine.history(issue)
    assert (author, changing.id in note) == ("ana.r", True)
    trace = "".join(event.model_dump_json() for event in ana.trace(changing.id))
    assert ("ana.r (impersonate)" in trace, ADMIN_KEY in trace) == (True, False)

    # Only a manager may go back to New, so Ana's undo must fail whole rather than restore a part.
    redmine.edit(issue, subject="Ben's better subject")
    undo(rig, action=changed.id)
    assert ana.action(changed.id).state == "undo_failed"
    assert redmine.fields(issue) == now | {"subject": "Ben's better subject"}
    undo(rig, "mia", action=changed.id)
    assert redmine.history(issue)[-1][0] == "mia"
    assert redmine.fields(issue) == first | {"subject": "Ben's better subject"}

    undo(rig, action=made.id)
    assert ana.action(made.id).state == "conflict"
    assert redmine.fields(issue) is not None


def test_a_worker_killed_between_redmines_commit_and_the_ledgers_leaves_one_issue(rig, redmine, wire):
    subject, ana, at_the_kill = unique(), rig.client("ana"), []
    servers = {"BLASTWALL_DATABASE_URL": rig.database_url, "BLASTWALL_TEMPORAL_ADDRESS": rig.temporal_address}

    def kill():
        worker.kill()
        worker.wait()

    rig.stop_worker()
    try:
        with (
            subprocess.Popen(
                [sys.executable, "-m", "blastwall", "worker"], cwd=rig.folder, env=os.environ | servers
            ) as worker,
            wire.losing_first_reply(WRITE_BODY, then=kill),
        ):
            try:
                run = ana.start(f'open an issue in help about "{subject}"', agent="night")
                worker.wait(200)
            finally:
                worker.kill()
        at_the_kill = redmine.issues(subject), [action.state for action in ana.get(run.id).actions]
    finally:
        rig.start_worker()
    run = ana.wait(run.id, 200)
    [issue] = redmine.issues(subject)
    assert at_the_kill == ([issue], ["sending"])
    assert (run.status, run.actions[0].state, run.actions[0].target) == (
        "completed",
        "applied",
        f"issue/{issue}",
    )


@pytest.mark.parametrize(
    ("user", "project", "cause"),
    [
        ("zed", "help", "no project help that zed.r may see"),
        ("gone", "help", "no active user with that login"),
        ("new", "help", "/connect/redmine"),
    ],
)
def test_a_non_member_is_refused(rig, redmine, user, project, cause):
    subject = unique()
    run = Outside(rig.client(user), agent="night")
    action = run.write("create_issue", project=project, subject=subject)
    assert (action.state, redmine.issues(subject)) == ("failed", [])
    assert cause in action.reasons[0].message


def test_an_outsider_to_a_public_project_is_asked_about_and_refused_by_redmine(rig):
    action = propose(rig, "create_issue", "zed", project="wiki", subject=unique())
    assert action.preview.tier == 3
    with pytest.raises(Refused, match="HTTP 403"):
        action.apply()


def test_policy_sees_redmines_people_as_blastwalls(rig, redmine):
    bens, olgas = (redmine.open_issue(by=login, assignee=login) for login in ("ben.r", "olga"))
    denied = Outside(rig.client("ana")).write("update_issue", id=bens, subject="Mine now")
    assert (denied.state, redmine.history(bens)) == ("denied", [])
    attributes = propose(rig, "update_issue", id=bens, status="closed").preview.attributes
    assert (attributes["owner"], attributes["project"], attributes["closes"]) == ("ben", "help", True)
    taken = propose(rig, "update_issue", id=olgas, assignee="ana")
    assert taken.preview.attributes["owner"] == "*unknown"
    taken.apply().undo()
    assert [row[0] for row in redmine.history(olgas)] == ["ana.r", "ana.r"]
    assert redmine.fields(olgas)["assignee"] == "olga"


def test_a_key_that_cannot_impersonate_never_acts_as_its_owner(rig):
    with pytest.raises(Refused, match="must be an administrator's"):
        read(rig, "search_issues", as_person("ana", "key0of0benr"))
    with pytest.raises(Refused, match="HTTP 401"):
        read(rig, "search_issues", as_person("ana", "wrong"))


def test_a_personal_key_acts_as_its_owner(rig, redmine):
    issue = redmine.open_issue()
    ctx = as_person("ben", "key0of0benr", "token")
    Action(rig.catalog.writes["note_issue"], {"id": issue, "text": "Seen", "private": True}, ctx).apply()
    [(author, _, private)] = redmine.history(issue)
    assert (author, private) == ("ben.r", 1)
    assert [(note["by"], note["text"]) for note in read(rig, "get_issue", id=issue)["notes"]] == [
        ("ben", "Seen")
    ]
    assert read(rig, "get_issue", as_person("rita"), id=issue)["notes"] == []


def test_what_redmine_would_drop_in_silence_is_refused_or_reported(rig, redmine):
    issue = redmine.open_issue()
    with pytest.raises(Refused, match="would make it public"):
        propose(rig, "note_issue", "rita", id=issue, text="Secret", private=True)
    with pytest.raises(Refused, match="cannot choose the status 'Resolved'"):
        propose(rig, "update_issue", "rita", id=issue, status="Resolved")
    with pytest.raises(Refused, match="zed is not a member"):
        propose(rig, "update_issue", id=issue, assignee="zed")
    assert redmine.history(issue) == []
    with pytest.raises(Refused, match="does not let rita change due_date"):
        propose(rig, "update_issue", "rita", id=issue, due_date="2099-01-01").apply()
    partly = propose(rig, "update_issue", "rita", id=issue, subject="Kept", severity="S1").apply()
    assert partly.receipt["dropped"] == partly.find()["dropped"] == ["severity"]
    assert [redmine.fields(issue)[name] for name in ("subject", "severity", "due_date")] == ["Kept", "", None]


def test_a_write_that_its_writer_could_not_undo_is_tier_3(rig, redmine):
    issue = redmine.open_issue(tracker_id=3)
    redmine.edit(redmine.open_issue(tracker_id=3), status_id=5)  # A closed one shows the ways back.

    def tiers(user):
        calls = {
            "create_issue": {"project": "help", "subject": "x"},
            "note_issue": {"id": issue, "text": "x"},
        }
        return [propose(rig, tool, user, **args).preview.tier for tool, args in calls.items()]

    assert (tiers("ana"), tiers("rita")) == ([None, None], [3, 3])
    closing = [propose(rig, "close_issue", user, id=issue) for user in ("ana", "mia")]
    assert [action.preview.tier for action in closing] == [3, None]
    with pytest.raises(Refused, match="cannot choose the status"):
        closing[0].apply().undo()


def test_an_undo_restores_a_custom_fields_line_ends(rig, redmine):
    issue = redmine.open_issue(custom_fields=[{"id": 1, "value": "a\r\nb\nc"}])
    propose(rig, "update_issue", id=issue, severity="S1").apply().undo()
    assert redmine.fields(issue)["severity"] == "a\r\nb\nc"


def test_an_issue_with_a_note_that_the_undoer_cannot_see_is_not_deleted(rig, redmine):
    action = propose(rig, "create_issue", "rita", project="help", subject=unique()).apply()
    redmine.sql("UPDATE issues SET created_on = '2020-01-01 00:00:00' WHERE id = ?", action.receipt["id"])
    redmine.edit(action.receipt["id"], notes="For the team", private_notes=True)
    with pytest.raises(Conflict, match="private notes"):
        action.undo()


def test_an_edit_since_the_preview_stops_the_write(rig, redmine):
    issue = redmine.open_issue()
    action = propose(rig, "update_issue", id=issue, subject="Ours")
    redmine.edit(issue, subject="Theirs")
    with pytest.raises(Conflict, match="subject"):
        action.apply()
    assert redmine.fields(issue)["subject"] == "Theirs"


def test_a_create_can_be_undone_by_a_status(rig, redmine):
    action = propose(rig, "report_issue", project="help", subject=unique(), tracker="feature").apply()
    assert action.current()["tracker"] == "Feature"
    action.undo()
    assert (redmine.fields(action.receipt["id"])["status"], action.current()) == ("Closed", None)


def test_search_pages_and_shows_only_what_the_person_may_see(rig, redmine, monkeypatch):
    monkeypatch.setattr("blastwall.connectors.redmine.api._PAGE_ITEMS", 2)
    word = f"a|b&{uuid.uuid4().hex}"
    made = [redmine.open_issue(f"{word} {number}") for number in range(3)][::-1]
    assert [row["id"] for row in read(rig, "search_issues", subject=word, project="help")] == made
    assert [row["id"] for row in read(rig, "few_issues", subject=word, page=2)] == made[2:]
    with pytest.raises(Refused, match="More than 2 issues match"):
        read(rig, "few_issues", subject=word)
    assert read(rig, "search_issues", subject=word, status="closed") == []
    assert read(rig, "search_issues", as_person("ben"), subject=word, assigned_to_me=True) == []
    assert read(rig, "search_issues", as_person("zed"), subject=word) == []


def create_trial(redmine):
    subject = unique()
    return {
        "args": {"project": "help", "subject": subject},
        "landed": lambda: len(redmine.issues(subject)),
        "state": lambda: [redmine.history(issue) for issue in redmine.issues(subject)],
        "edit": lambda: redmine.edit(*redmine.issues(subject), notes="I am on it."),
    }


def update_trial(redmine, args=None):
    issue = redmine.open_issue(assignee="mia")
    return {
        "args": {"id": issue, **({"priority": "High"} if args is None else args)},
        "landed": lambda: sum(note.startswith("Blastwall") for _, note, _ in redmine.history(issue)),
        "state": lambda: redmine.fields(issue),
        "edit": lambda: redmine.edit(issue, "mia", priority_id=1, status_id=4),
    }


def note_trial(redmine):
    issue = redmine.open_issue()
    return {
        "args": {"id": issue, "text": "Toner is on its way."},
        "landed": lambda: len(redmine.history(issue)),
        "state": lambda: redmine.history(issue),
        "edit": lambda: redmine.sql("UPDATE journals SET notes = 'Edited' WHERE journalized_id = ?", issue),
    }


TRIALS = {
    "create_issue": create_trial,
    "update_issue": update_trial,
    "close_issue": lambda redmine: update_trial(redmine, {}),
    "note_issue": note_trial,
}


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("tool", TRIALS)
def test_conformance(rig, redmine, wire, tool, check):
    faults = {"refusing": redmine.read_only, "losing_reply": lambda: wire.losing_first_reply(WRITE_BODY)}
    trial = Trial(tool=tool, **TRIALS[tool](redmine), **faults)
    Conformance(rig, user="mia", approver="lee").check(check, trial)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("https://redmine", "http://redmine", "url: must be https"),
        ('credential = "redmine"', 'credential = "other"', "credential: there is no [credentials.other]"),
        (
            'do = "update"',
            'do = "update"\nfields = ["tracker"]',
            "tools.update_issue.fields: 'tracker' is not",
        ),
        ('do = "note"', 'do = "note"\nhonours_key = true', "tools.note_issue.honours_key"),
        (
            'credential = "redmine"',
            'credential = "redmine"\ncustom_fields.status = 1',
            "custom_fields.status",
        ),
    ],
)
def test_a_mistake_in_the_config_is_named_with_its_place(tmp_path, old, new, message):
    text = (SAMPLE / "sample.toml").read_text().replace(old, new)
    (tmp_path / "blastwall.toml").write_text(text)
    people = People(credentials=load_settings(tmp_path).credentials)
    with pytest.raises(ConfigError) as error:
        load_connector("redmine", tomllib.loads(text)["connectors"]["redmine"], tmp_path, people)
    assert error.value.message.startswith(f"blastwall.toml: connectors.redmine.{message}")
