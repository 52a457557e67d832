"""One project folder for several environments."""

import pytest
from typer.testing import CliRunner

from blastwall.cli import app
from blastwall.infra.settings import load_settings
from blastwall.testing import Rig
from blastwall.wiring import Project
from blastwall_client.errors import ConfigError, InvalidInput

BASE = """\
[budget]
turns = 3
hops = 2
[model]
name = "big"
headers = { X-Team = "secret" }
[agents.a]
tools = ["search", "fetch"]
[connectors.maths]
type = "calculator"
tools.calculate = {}
[users.ana]
team = "north"
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    def write(staging, base=BASE):
        (tmp_path / "blastwall.toml").write_text(base)
        (tmp_path / "blastwall.staging.toml").write_text(staging)
        (tmp_path / "policy.csv").write_text("p, oda, admin, *, *, env == 'staging', allow\n")
        return tmp_path

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BLASTWALL_ENV", "staging")
    return write


def test_an_overlay_is_laid_over_the_config_table_by_table(project):
    overlay = 'budget.turns = 5\nagents.a.tools = ["search"]\nusers.ana.region = "EU"\n'
    folder = project(overlay + 'model.base_url = "http://127.0.0.1:1/v1"')
    staging, plain = load_settings(folder), load_settings(folder, env="")
    assert (staging.env, staging.budget.turns, staging.budget.hops) == ("staging", 5, 2)
    assert (staging.agents["a"].tools, staging.agents["a"].budget.turns) == (["search"], 5)
    assert (staging.users["ana"].team, staging.users["ana"].region) == ("north", "EU")
    assert (staging.model.name, staging.model.headers) == ("big", {})
    assert (plain.env, plain.budget.turns, plain.model.headers) == (None, 3, {"X-Team": "secret"})
    assert (plain.url_file.parent, staging.url_file.parent.name) == (folder / ".blastwall", "env-staging")


@pytest.mark.parametrize(
    ("staging", "base", "message"),
    [
        ("budget.turn = 1", BASE, "blastwall.staging.toml: budget.turn: unknown key"),
        ("budget.turns = 1", "budget.turn = 1", "blastwall.toml: budget.turn: unknown key"),
        ("web.x = 1", "budget.x = 1", "blastwall.toml: budget.x: unknown key; blastwall.staging.toml: web.x"),
        ("[budget", BASE, "blastwall.staging.toml: Expected"),
        ('env = "production"', BASE, "blastwall.staging.toml: env:"),
        ("connectors.maths.x = 1", BASE, "blastwall.staging.toml: connectors.maths.x: unknown key"),
        ('agents.a.tools = ["gone"]', BASE, "blastwall.staging.toml: agents.a.tools: there is no tool"),
    ],
    ids=lambda text: text[:20],
)
def test_an_error_names_the_file_that_holds_the_key(project, staging, base, message):
    with pytest.raises(ConfigError) as refusal:
        Project.load(load_settings(project(staging, base)))
    assert refusal.value.message.startswith(message)


@pytest.mark.parametrize(("env", "cause"), [("prod", "are blastwall.staging.toml"), ("../x", "not a name")])
def test_an_environment_that_has_no_file_is_refused(project, env, cause):
    project("")
    assert cause in CliRunner().invoke(app, ["--env", env, "policy", "check"]).exception.message


def test_an_environment_keeps_off_the_ledger_and_the_api_of_another(project, servers, monkeypatch):
    folder = project("", base="[knowledge]\nembeddings = false\n")
    (folder / "blastwall.production.toml").write_text("")

    def run(env, *command):
        return CliRunner().invoke(app, ["--env", env, *command])

    with Rig(folder, servers, worker=False, env="staging") as rig:
        monkeypatch.setenv("BLASTWALL_TOKEN", rig.token("oda"))
        assert run("staging", "halt").exit_code == 0
        assert "--env production up" in run("production", "resume").exception.message
        monkeypatch.setenv("BLASTWALL_URL", rig.url)
        assert isinstance(run("production", "resume").exception, InvalidInput)

        monkeypatch.setenv("BLASTWALL_DATABASE_URL", rig.database_url)
        for env in ("production", ""):
            assert "belongs to the environment staging" in run(env, "token", "ana").exception.message
        assert run("production", "migrate", "--adopt").exit_code == 0
        assert run("production", "token", "ana").exit_code == 0
        with pytest.raises(ConfigError, match="belongs to the environment production"):
            rig.start_worker()
