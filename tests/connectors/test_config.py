import re
import tomllib
from pathlib import Path

import pytest
import sqlalchemy as sa

from blastwall.connectors import load_connector
from blastwall.infra.settings import Settings
from blastwall.wiring import load_catalog
from blastwall_client.errors import ConfigError
from tests.connectors.support import DECLARED, SEND

UPDATE = '[tables.t]\nwritable = ["v"]\n[tools.set]\ndo = "update"\ntable = "t"\n'
MAIL = {"type": "smtp", "host": "127.0.0.1", "sender": "help@example.com"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('type = "sqll"', "type: 'sqll' is not one of: calculator, http"),
        ("colour = 1", "colour: unknown key"),
        ('url = "sqlite:///absent.db"', "url: there is no database file"),
        ('url = "nosuch://"', "url: no driver for nosuch is installed"),
        ("[tables.tt]", "tables.tt: the database has no table 'tt' (did you mean 't'?)"),
        ('[tables.t]\nwritable = ["vv"]', "tables.t.writable: the table has no column 'vv'"),
        ('[tables.t]\nrows = { v = "boss" }', "tables.t.rows.v: must be user"),
        ('[tables.t]\nchoices = { id = ["x"] }', "tables.t.choices.id: the column cannot hold"),
        ('[tables.t]\nwritable = ["v"]\nreadable = ["id"]', "tables.t.writable: 'v' must be readable"),
        ('[tools.x]\ntable = "t"', "tools.x.do: missing"),
        ('[tools.x]\ndo = "find"\ntable = "t"', "tools.x.table: 't' is not one of"),
        (UPDATE, "tools.set.owner: missing"),
        (UPDATE + DECLARED.replace("5", "0"), "tools.set.cap: Input should be greater"),
        (UPDATE + DECLARED.replace("rate", "total_rate"), "tools.set: a tier-2 write must declare rate"),
        (UPDATE + DECLARED + 'columns = ["n"]', "tools.set.columns: 'n' is not one of: v"),
        (UPDATE + DECLARED + 'phrasings = ["set {x}"]', "tools.set: phrasing 'set {x}' has the slot"),
        (UPDATE.replace("update", "insert") + DECLARED, "tools.set: an insert needs the column 'n'"),
    ],
)
def test_a_mistake_is_named_with_its_place(sqlite, text, message):
    sqlite.run("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, n TEXT NOT NULL)")
    with pytest.raises(ConfigError) as error:
        sqlite.load(text)
    assert error.value.message.startswith(f"blastwall.toml: connectors.crm.{message}")


def test_a_table_gives_no_tool_by_itself(sqlite):
    sqlite.run("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)")
    toolkit = sqlite.load('[tables.t]\nwritable = ["v"]').toolkit
    assert toolkit.reads == toolkit.writes == {}


def test_a_table_can_have_another_name_and_schema_in_the_database(postgres):
    [(schema,)] = postgres.run(
        'CREATE TABLE "Old Name" (id INT PRIMARY KEY, v TEXT)', "SELECT current_schema()"
    )
    postgres.url = sa.make_url(postgres.url).difference_update_query(["options"]).render_as_string(False)
    postgres.run("""INSERT INTO "Old Name" VALUES (1, 'x')""")
    tools = postgres.tools("things", f'name = "Old Name"\nschema = "{schema}"', only="find delete")
    assert tools.find() == [{"id": 1, "v": "x"}]
    assert tools.propose("delete", id=1).preview.target == "things/1"


def test_messages_never_hold_the_password(postgres, tmp_path, monkeypatch):
    wrong = sa.make_url(postgres.url).set(username="hunter2", password="hunter2").render_as_string(False)
    for url in (wrong, "hunter2", wrong.replace(":hunter2@", ":x@hunter2@"), wrong.replace("@", "")):
        monkeypatch.setenv("CRM_URL", url)
        with pytest.raises(ConfigError, match=r"connectors\.crm\.url_env") as error:
            load_connector("crm", {"type": "sql", "url_env": "CRM_URL"}, tmp_path)
        assert "hunter2" not in error.value.message


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tools": {"send": SEND | {"tier": 2}}}, "tools.send.tier"),
        ({"tools": {"send": SEND | {"honours_key": True}}}, "tools.send.honours_key"),
        ({"sender": "a@example.com, b@example.com"}, "sender: must be exactly one"),
        ({"port_env": "UNSET_PORT"}, "port_env names the environment variable UNSET_PORT"),
        ({"port_env": "MADE_UP"}, "port_env: MADE_UP does not hold a port"),
        # Loading connects to nothing.
        (
            {"host": "mail.invalid", "security": "none", "username": "u", "password_env": "MADE_UP"},
            "security",
        ),
    ],
)
def test_a_mistake_in_mail_settings_is_named(settings, message, tmp_path, monkeypatch):
    monkeypatch.setenv("MADE_UP", "word")
    with pytest.raises(ConfigError) as error:
        load_connector("mail", MAIL | settings, tmp_path)
    assert error.value.message.startswith(f"blastwall.toml: connectors.mail.{message}")


def test_the_manuals_examples_load(sqlite, monkeypatch):
    monkeypatch.setenv("SMTP_PASSWORD", "made-up")
    monkeypatch.setenv("SMTP_CLIENT_SECRET", "made-up")
    sqlite.run(
        "CREATE TABLE customers (id INTEGER PRIMARY KEY, name, owner, status TEXT, notes, updated_at)",
        "CREATE TABLE accounts (id INTEGER PRIMARY KEY, status, region, tier, deleted_at)",
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, account_id)",
    )
    pages = Path(__file__).parents[2] / "docs/reference"
    manual = "".join((pages / f"{name}.md").read_text() for name in ("sql", "smtp", "redmine", "http-writes"))
    config = tomllib.loads("".join(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)))
    catalog = load_catalog(Settings(folder=sqlite.folder, **config))
    assert set(catalog.cards) == {"find_customers", "set_status", "send_mail", "update_issue", "add_credit"}
    assert all(tool.version for tool in catalog.writes.values())
