"""A real Gitea: its own description imported as it is, and its OAuth and OpenID provider."""

from contextlib import ExitStack

import httpx
import pytest
from typer.testing import CliRunner

from blastwall.cli import app
from blastwall.testing import Rig
from tests.connectors.gitea_server import running_gitea
from tests.web.support import Site
from tests.world import states

WEB = "http://blastwall.invalid"  # Gitea must know it before Blastwall has a port. No request goes there.
REPO = {"owner": "acme", "repo": "app"}
OPERATIONS = "issueGetIssue issueListIssues issueCreateIssue issueEditIssue issueReplaceLabels"
CONFIG = """
web.url = "{web}"
knowledge.embeddings = false
oidc = {{ issuer = "{url}", client_id = "{sign_in}", scopes = ["openid", "profile", "email", "groups"] }}

[credentials.gitea]
type = "oauth"
authorize_url = "{url}/login/oauth/authorize"
token_url = "{url}/login/oauth/access_token"
client_id = "{connect}"
client_secret_env = "GITEA_SECRET"
scopes = ["write:issue", "read:repository"]
"""


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    with running_gitea(tmp_path_factory.mktemp("gitea")) as gitea:
        gitea.api("POST", "/orgs", username="acme")
        gitea.api("POST", "/orgs/acme/repos", name="app", private=True)
        gitea.api("POST", "/orgs/acme/repos", name="other", private=True)
        # So that an issue's id is not its number.
        gitea.api("POST", "/repos/acme/other/issues", title="Elsewhere")
        for name in ("bug", "urgent"):
            gitea.api("POST", "/repos/acme/app/labels", name=name, color="#ff0000")
        for user in ("ana", "lee", "zed"):
            gitea.add_user(user)
        for user in ("ana", "lee"):
            gitea.api("PUT", f"/repos/acme/app/collaborators/{user}", permission="admin")
        team = gitea.api("POST", "/orgs/acme/teams", name="leads", permission="read", units=["repo.issues"])
        gitea.api("PUT", f"/teams/{team['id']}/members/lee")
        yield gitea


@pytest.fixture(scope="module")
def site(gitea, servers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    sign_in, connect = (
        gitea.api(
            "POST",
            "/user/applications/oauth2",
            name=path,
            redirect_uris=[f"{WEB}/{path}/callback"],
            confidential_client=True,
        )
        for path in ("signin", "connect/gitea")
    )
    clients = {"sign_in": sign_in["client_id"], "connect": connect["client_id"]}
    (folder / "blastwall.toml").write_text(CONFIG.format(web=WEB, url=gitea.url, **clients))
    # Gitea's groups are its organisations, and ORGANISATION:TEAM.
    (folder / "policy.csv").write_text("g, ana, role:gitea_users\ng, role:acme:leads, role:gitea_leads\n")
    (folder / "gitea.json").write_bytes(gitea.get("/swagger.v1.json").content)
    with pytest.MonkeyPatch.context() as patch, ExitStack() as cleanup:
        patch.chdir(folder)
        patch.setenv("OIDC_CLIENT_SECRET", sign_in["client_secret"])
        patch.setenv("GITEA_SECRET", connect["client_secret"])
        picks = [word for name in OPERATIONS.split() for word in ("-o", name)]
        for command in (
            ["import", "openapi", "gitea.json", "--url", gitea.url, "--credential", "gitea", *picks],
            ["policy", "check"],
        ):
            result = CliRunner().invoke(app, command, catch_exceptions=False)
            assert result.exit_code == 0, result.output
        yield Site(cleanup.enter_context(Rig(folder, servers)), None, None, cleanup)


def come_back(visitor, address):
    assert address.startswith(WEB)
    return visitor.http.get(httpx.URL(address).raw_path.decode())


def sign_in(site, gitea, user):
    visitor = site.stranger()
    address = visitor.http.get("/signin/provider").headers["location"]
    return visitor, come_back(visitor, gitea.consent(address, user)).status_code


def connect(site, gitea, user):
    visitor, status = sign_in(site, gitea, user)
    assert status == 303
    (address,) = visitor.open("/connect/gitea").tree.xpath("//a[contains(@href, '/login/oauth/')]/@href")
    assert come_back(visitor, gitea.consent(address, user)).status_code == 303
    return visitor


@pytest.fixture(scope="module")
def connected(site, gitea):
    return {user: connect(site, gitea, user) for user in ("ana", "lee")}


def approved(site, run, tool, **args):
    """Lee may approve only through his team in Gitea."""
    action = run.write(f"gitea_issue_{tool}", **REPO, **args)
    assert action.state == "awaiting", action
    site.lee.approve(action)
    done = site.ana.action(action.id, wait=60)
    assert done.state == "applied", done
    return done


def issue(gitea, number):
    shown = gitea.api("GET", f"/repos/acme/app/issues/{number}")
    people = [user["login"] for user in shown["assignees"] or ()]
    return shown["title"], shown["body"], shown["state"], [label["name"] for label in shown["labels"]], people


def undo(site, by, **chosen):
    client = site.rig.client(by)
    return client.wait(client.undo(**chosen).id, 60)


def test_only_a_known_person_signs_in_and_acts_as_themselves(site, gitea, connected):
    assert connected["lee"].open("/connect").tree.findtext(".//div[@class='me']/strong") == "lee"
    assert sign_in(site, gitea, "zed")[1] == 403
    assert site.outside("zed").call("gitea_issue_list_issues", **REPO).error.code == "no_credential"
    run = site.outside()
    assert isinstance(run.call("gitea_issue_list_issues", **REPO).result["data"], list)
    hidden = run.call("gitea_issue_get_issue", owner="acme", repo="other", index=1)
    assert "HTTP 404" in hidden.error.message


def test_an_issue_is_opened_edited_labelled_and_closed_and_all_is_undone(site, gitea, connected):
    run, body = site.outside(), "It fails.\n\n" + "é" * 2000
    opened = approved(site, run, "create_issue", title="Crash", body=body, labels=[1])
    (made,) = gitea.api("GET", "/repos/acme/app/issues?q=Crash")
    index = made["number"]
    assert (made["user"]["login"], opened.target, made["id"] != index) == (
        "ana",
        f"repos/acme/app/issues/{index}",
        True,
    )
    changes = [
        approved(site, run, "edit_issue", index=index, title="Crash at start", body="", assignees=["ana"]),
        approved(site, run, "replace_labels", index=index, labels=["urgent", "bug"]),
        approved(site, run, "edit_issue", index=index, state="closed"),
    ]
    run.finish()
    assert ([action.tier for action in (opened, *changes)], changes[1].before) == (
        [3, 2, 2, 2],
        {"labels": ["bug"]},
    )
    assert issue(gitea, index) == ("Crash at start", "", "closed", ["bug", "urgent"], ["ana"])
    timeline = gitea.api("GET", f"/repos/acme/app/issues/{index}/timeline")
    assert {event["user"]["login"] for event in timeline} == {"ana"}
    assert [entry.outcome for entry in undo(site, "lee", run=run.id, dry_run=True).undo] == ["would_undo"] * 4

    for action in reversed(changes):
        undo(site, "lee", action=action.id)
    assert issue(gitea, index) == ("Crash", body, "open", ["bug"], [])
    assert gitea.api("GET", f"/repos/acme/app/issues/{index}/timeline")[-1]["user"]["login"] == "lee"
    undo(site, "lee", run=run.id)
    assert gitea.api("GET", "/repos/acme/app/issues?state=all&q=Crash") == []
    assert states(site.ana.get(run.id)) == ["undone"] * 4


def test_an_undo_keeps_a_colleagues_edit_and_admits_what_it_cannot_restore(site, gitea, connected):
    index = gitea.api("POST", "/repos/acme/app/issues", by="lee", title="Slow")["number"]
    run = site.outside()
    assigned = approved(site, run, "edit_issue", index=index, assignees=["lee", "ana"])
    renamed = approved(site, run, "edit_issue", index=index, title="Very slow", body="Wrong")
    dated = run.write("gitea_issue_edit_issue", **REPO, index=index, due_date="2030-01-31T12:00:00Z")
    assert (assigned.tier, dated.tier) == (2, 3)
    assert "An undo cannot restore due_date." in dated.reasons[0].message
    site.lee.reject(dated)
    run.finish()
    gitea.api("PATCH", f"/repos/acme/app/issues/{index}", by="lee", title="Slow on Mondays")
    outcomes = [undo(site, "ana", action=action.id).undo[0].outcome for action in (assigned, renamed)]
    assert (outcomes, issue(gitea, index)) == (
        ["undone", "conflict"],
        ("Slow on Mondays", "Wrong", "open", [], []),
    )
    undo(site, "ana", action=renamed.id, merge=True)
    assert issue(gitea, index) == ("Slow on Mondays", "", "open", [], [])
