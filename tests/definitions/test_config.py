import pytest

from blastwall.infra.settings import load_settings
from blastwall.wiring import Project
from blastwall_client.errors import ConfigError


def load(folder, config, encoding="utf-8"):
    (folder / "policy.csv").write_text("")
    (folder / "blastwall.toml").write_text(config, encoding=encoding)
    return Project.load(load_settings(folder))


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[budget]\nturn = 3", "budget.turn"),
        ("[budget]\nturns = 0", "budget.turns"),
        ("[budget\n", "line 1"),
        ('[approvals]\nexpire_after = "soon"', "approvals.expire_after"),
        ('[model]\nname = "m"\nbase_url = "localhost"', "model.base_url"),
        ('[agents.a]\ntools = ["nothing"]', "agents.a.tools"),
        ('[agents.a]\ninstructions = "gone.md"', "gone.md"),
        ('[users."role:x"]', "role:"),
        ('[users.ana]\nemial = "a@example.com"', "users.ana.emial: unknown key (did you mean 'email'?)"),
        ('[users.ana]\ntaem = "north"', "'team'"),
        ('[users.ana]\nManager = "lee"', "'manager'"),
        ('[users.ana]\nroles = ["admin"]', "users.ana.roles: this key is reserved"),
        ('[users.ana]\nname = "Ana"', "users.ana.name: this key is reserved"),
        ("[users.ana]\ncost-centre = 1", "user.cost-centre"),
        ("[users.ana]\nlimit = inf", "users.ana.limit: an attribute is"),
        ("[users.ana.smith]", "users.ana.smith: an attribute is"),
        (
            '[oidc]\nissuer = "https://a.example"\nclient_id = "b"\nattributes.ids = "x"',
            "oidc.attributes.ids",
        ),
        ('policy = "gone.csv"', "gone.csv"),
        ('toolkits = ["no_colon"]', "my_tools:crm"),
        ('toolkits = ["no_such_module:kit"]', "no_such_module"),
        ('toolkits = ["json:loads"]', "no Toolkit"),
        ("a = " + "[" * 5000, "blastwall.toml"),
        ("#" * 1_000_001, "1,000,000 bytes"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_with_its_place(tmp_path, config, cause):
    with pytest.raises(ConfigError) as refusal:
        load(tmp_path, config)
    assert cause in refusal.value.message


def test_a_toolkit_that_fails_is_named_with_its_line(tmp_path):
    (tmp_path / "failing_tools.py").write_text("x = 1\nx / 0\n")
    with pytest.raises(ConfigError, match=r"ZeroDivisionError.*failing_tools\.py, line 2"):
        load(tmp_path, 'toolkits = ["failing_tools:kit"]')


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_agent_inherits_the_shared_model_and_budget(tmp_path, encoding):
    config = '[model]\nname = "big"\nretries = 1\n[budget]\nturns = 3\n'
    config += '[agents.a]\nmodel = "small"\nbudget.seconds = "1m"'
    agent = load(tmp_path, config, encoding).settings.agents["a"]
    assert (agent.model.name, agent.model.retries, agent.budget.turns, agent.budget.seconds) == (
        "small",
        1,
        3,
        60,
    )


def test_any_other_key_of_a_user_is_an_attribute(tmp_path):
    config = '[users.ana]\nregion = "EU"\nlimit = 2.5\nis_manager = true\n'
    config += 'until = 2030-01-04\nteams = ["a"]\nid = 7'
    assert load(tmp_path, config).settings.users["ana"].model_dump(mode="json", exclude_none=True) == {
        "region": "EU",
        "limit": 2.5,
        "is_manager": True,
        "until": "2030-01-04",
        "teams": ["a"],
        "id": 7,
    }
