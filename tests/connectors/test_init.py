"""`blastwall init --connector`."""

import re

import pytest

from blastwall.cli.local import init
from blastwall.cli.scaffold import connector_names
from blastwall.infra.settings import load_settings
from blastwall.policies.lint import lint
from blastwall.wiring import load_catalog
from blastwall_client.errors import ConfigError, InvalidInput


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_all_samples_load_together_and_their_policy_covers_each_write(tmp_path, sqlite, monkeypatch, capsys):
    project = tmp_path / "project"
    project.mkdir()
    (project / "blastwall.toml").write_text('policy = "rules.csv"  # with no last line end')
    (project / "rules.csv").write_text("g, ana, role:sales")
    assert {"http", "redmine", "smtp", "sql"} <= set(connector_names())
    init(project, connector_names())

    for variable in re.search(r"set (.+) in the environment", capsys.readouterr().out)[1].split(", "):
        monkeypatch.setenv(variable, sqlite.url)
    sqlite.run("CREATE TABLE orders (id INTEGER PRIMARY KEY, owner TEXT, status TEXT)")
    catalog, policy = load_catalog(load_settings(project)), (project / "rules.csv").read_text()
    assert lint(policy, catalog) == []
    assert [tool for tool in catalog.writes if tool not in policy] == []
    assert contents(project).keys() == {"blastwall.toml", "rules.csv"}


def test_a_new_project_gets_the_starter_too_and_no_sample_twice(tmp_path):
    init(tmp_path, ["redmine"])
    written, settings = contents(tmp_path), load_settings(tmp_path)
    assert (settings.toolkits, list(settings.connectors)) == (["my_tools:crm"], ["redmine"])
    with pytest.raises(ConfigError, match=r"has \[connectors.redmine\] already"):
        init(tmp_path, ["smtp", "redmine"])
    assert contents(tmp_path) == written


def test_an_unknown_connector_writes_nothing(tmp_path):
    with pytest.raises(InvalidInput, match="did you mean 'redmine'"):
        init(tmp_path, ["redmin"])
    assert contents(tmp_path) == {}
