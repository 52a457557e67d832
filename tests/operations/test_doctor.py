import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import psycopg
import pytest

from blastwall.cli.checkup.model import PING
from blastwall.cli.checkup.servers import Servers
from blastwall.infra.settings import load_settings
from blastwall.local_stack.databases import create_database
from blastwall.testing import RawReply, ScriptedModel, call
from tests.operations.support import doctor, invoke

CONFIG = """
[model]
base_url = "{model}"
name = "scripted"
[knowledge]
embeddings = false
qdrant_url = "{outside}"
[notifications]
webhook = "{outside}/hooks/a-secret-path"
[agents.default.webhook]
url = "{outside}/settled"
secret_env = "AGENT_WEBHOOK_SECRET"
[slack]
mode = "http"
base_url = "{outside}/slack"
[oidc]
issuer = "{outside}"
client_id = "blastwall"
[credentials.desk]
type = "token"

[connectors.desk]
type = "redmine"
url = "{outside}"
credential = "desk"
tools.find_issues.do = "search"

[connectors.billing]
type = "http"
allowed_hosts = ["{host}"]
tools.get_account = {{ do = "read", url = "{outside}/accounts/{{id}}", args = {{ id = "text" }} }}

[connectors.mail]
type = "smtp"
host = "127.0.0.1"
port = {smtp}
security = "none"
sender = "help@example.com"
tools.send_mail = {{ owner = "role:ops", on_misfire = "Send a correction.", cap = 1 }}

[connectors.shop]
type = "sql"
url = "sqlite:///shop.db"
tables.orders.record = "order"
tools.find_orders = {{ do = "find", table = "orders" }}
"""
POLICY = "p, ana, use, send_mail, *, true, allow\np, lee, approve, *, *, true, allow\n"
WEBHOOKS = {"notifications.webhook", "agents.default.webhook"}
OUTSIDE = {"model scripted", "qdrant", *WEBHOOKS, "slack", "sign-in"} | {
    f"connector {name}" for name in ("desk", "billing", "mail", "shop")
}


class Outside(BaseHTTPRequestHandler):
    """Every HTTP service at once. It notes what it is asked."""

    def answer(self):
        self.server.asked.add((self.command, self.path))
        self.send_response(self.server.status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if self.command != "HEAD" and self.server.status == 200:
            self.wfile.write(b'{"ok": true, "authorization_endpoint": "", "result": {"collections": []}, ')
            self.wfile.write(b'"title": "qdrant", "version": "1.16.0"}')

    do_GET = do_HEAD = do_POST = answer  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def outside(monkeypatch, logs):
    for name in ("SLACK_BOT_TOKEN", "SLACK_SIGNING_SECRET", "OIDC_CLIENT_SECRET"):
        monkeypatch.setenv(name, "xoxb-sample")
    monkeypatch.setenv("AGENT_WEBHOOK_SECRET", "whsec_" + "c2FtcGxl" * 4)
    for proxy in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"):  # Slack's SDK ignores NO_PROXY.
        monkeypatch.delenv(proxy, raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Outside) as server:
        server.asked, server.status = set(), 200
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def with_status(found, wanted):
    return {subject for subject, (status, _) in found.items() if status == wanted}


def test_it_checks_every_part_changes_nothing_and_names_each_that_fails(servers, tmp_path, outside):
    host, database = f"127.0.0.1:{outside.server_port}", create_database(servers.database_url, "doctor")
    given = {"BLASTWALL_DATABASE_URL": database, "BLASTWALL_TEMPORAL_ADDRESS": servers.temporal_address}
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY)")
    (tmp_path / "policy.csv").write_text(POLICY)

    def mails():
        return httpx.get(f"{servers.mailpit_url}/api/v1/messages").json()["total"]

    with ScriptedModel() as model:
        places = {"model": model.base_url, "outside": f"http://{host}", "host": host}
        (tmp_path / "blastwall.toml").write_text(CONFIG.format(**places, smtp=servers.smtp_port))
        model.script(PING, call("ping"), "Yes.")
        files, sent = set(tmp_path.iterdir()), mails()
        found = doctor(tmp_path, **given)
        assert with_status(found, "ok") == OUTSIDE | {"config", "toolkits", "policy", "agents", "temporal"}, (
            found
        )
        assert "blastwall migrate" in found["postgresql"][1]
        assert "BLASTWALL_SECRET_KEY" in found["secret key"][1]
        assert outside.asked == {
            ("HEAD", "/"),
            ("GET", "/"),
            ("GET", "/collections"),
            ("GET", "/.well-known/openid-configuration"),
            ("POST", "/slack/auth.test"),
        }
        assert (set(tmp_path.iterdir()), mails()) == (files, sent)
        with psycopg.connect(database) as connection:
            assert not connection.execute("SELECT FROM pg_tables WHERE schemaname = 'public'").fetchall()

        outside.status = 503
        model.script(PING, RawReply(401))
        (tmp_path / "shop.db").write_bytes(b"")
        config = CONFIG.format(**places, smtp=outside.server_port).replace('"none"', '"tls"')
        (tmp_path / "blastwall.toml").write_text(f'{config}[temporal]\nnamespace = "absent"\n')
        (tmp_path / "policy.csv").write_text("p, ana, fly\n")
        found = doctor(tmp_path, **given | {"BLASTWALL_DATABASE_URL": f"{database}_absent"})
    assert with_status(found, "failed") == OUTSIDE | {"policy", "postgresql", "temporal"}, found
    assert not [
        message for _, message in found.values() if "broke off" in message or "secret-path" in message
    ]


def test_it_fails_with_no_stack_and_a_mistake_in_the_config_is_named(tmp_path, logs):
    (tmp_path / "blastwall.toml").write_text(
        "[connectors.maths]\ntype = 'calculator'\ntools.calculate = {}\n"
    )
    (tmp_path / "policy.csv").write_text("")
    result = invoke(tmp_path, "doctor")
    assert (result.exit_code, "the local stack is not running" in result.stdout) == (1, True)
    (tmp_path / "blastwall.toml").write_text("[budget]\nturn = 3\n")
    ((status, message),) = doctor(tmp_path).values()
    assert (status, "budget.turn" in message) == ("failed", True)


def test_a_secret_key_that_did_not_sign_the_checkpoints_fails(world, monkeypatch):
    def verdict():
        servers = Servers(load_settings(world.rig.folder))
        servers.postgresql()
        return servers.secret_key()[0]

    world.ivy.audit_seal()
    monkeypatch.setenv("BLASTWALL_DATABASE_URL", world.rig.database_url)
    assert verdict() != "failed"
    monkeypatch.setenv("BLASTWALL_SECRET_KEY", "another key, of thirty-two characters")
    assert verdict() == "failed"
