"""Acting as the person. A local token server stands in for a hosted one, and rotates its refresh tokens."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest

from blastwall import Context, Preview, Refused, Toolkit, Write
from blastwall.domain.people import Person
from blastwall.engine.vault import check_secrets
from blastwall.infra.settings import OAuthSettings, Settings
from blastwall.testing import call
from blastwall_client.errors import ConfigError
from tests.world import POLICY

ALLOWED = POLICY + "p, *, use, post, *, true, allow\n"


def tools(received):
    kit = Toolkit()

    @kit.write(tier=1, owner="oda", on_misfire="Delete it.")
    class Post(Write):
        system: str

        def preview(self, ctx):
            return Preview(target="post/new")

        async def apply(self, ctx):
            received.append(credential := ctx.credential(self.system))
            return {"echo": f"Bearer {credential.secret}", "shown": repr(credential)}

    @kit.read
    def fail(ctx: Context, system: str) -> None:
        raise RuntimeError(f"401 for {ctx.credential(system).secret}")

    return kit


def test_each_acts_with_their_own_token_and_it_is_recorded_nowhere(make_world, logs):
    received = []
    world = make_world('[credentials.crm]\ntype = "token"', ALLOWED, toolkits=[tools(received)])
    world.ana.connect("crm", "token-of-ana")
    refused = world.outside("ben").write("post", system="crm")
    assert (refused.state, refused.reasons[0].code, received) == ("failed", "no_credential", [])
    assert f"{world.rig.url}/connect/crm" in refused.reasons[0].message

    world.play([call("post", system="crm"), call("fail", system="crm")], "Done.")
    assert [credential.secret for credential in received] == ["token-of-ana"]
    stored = world.sql("SELECT body FROM contents") + world.sql("SELECT sealed FROM credentials")
    assert "token-of-ana" not in repr(stored) + json.dumps(world.model.requests) + repr(logs)

    world.sql("INSERT INTO credentials (holder, name, sealed) SELECT 'ben', name, sealed FROM credentials")
    assert world.outside("ben").write("post", system="crm").state == "failed"


@pytest.mark.parametrize("secret", ["password", "12345678"])
def test_a_short_secret_changes_nothing_that_is_sent_or_restored(make_world, monkeypatch, secret):
    monkeypatch.setenv("KEY", secret)
    world = make_world('[credentials.crm]\ntype = "shared"\naccount = "bot"\nsecret_env = "KEY"')
    world.receiver.customers["1"] |= {"status": f"old {secret}", "size": 12345678}
    run = world.play(
        [call("set_status", customer_id="1", status=f"new {secret}"), call("grow", customer_id="1")], "Done."
    )
    assert world.receiver.status() == f"new {secret}"
    world.undo(run=run.id)
    assert (world.receiver.status(), world.receiver.customers["1"]["size"]) == (f"old {secret}", 12345678)


def test_a_write_that_holds_a_long_secret_is_refused_and_not_rewritten(make_world, monkeypatch):
    monkeypatch.setenv("KEY", secret := "a-secret-of-over-sixteen-characters")
    world = make_world('[credentials.crm]\ntype = "shared"\naccount = "bot"\nsecret_env = "KEY"')
    world.receiver.customers["1"]["status"] = secret
    agent = world.outside()

    assert agent.call("add_note", text=f"The key is {secret}").error.code == "bad_arguments"
    assert agent.call("set_status", customer_id="1", status="won").error.code == "holds_credential"
    assert world.receiver.effects == []
    assert secret not in repr(world.sql("SELECT body FROM contents"))


def test_impersonation_needs_an_id_and_a_shared_account_shows_in_the_trace(make_world, monkeypatch):
    monkeypatch.setenv("KEY", "the-admins-key")
    config = """
        users.ana.ids.desk = "a.silva"
        credentials.desk = { type = "impersonate", secret_env = "KEY" }
        credentials.bot = { type = "shared", account = "robot", secret_env = "KEY" }
    """
    received = []
    world = make_world(config, ALLOWED, toolkits=[tools(received)])
    assert world.outside("ben").write("post", system="desk").state == "failed"
    run = world.play([call("post", system="desk"), call("post", system="bot")], "Done.")
    assert [credential.subject for credential in received] == ["a.silva", None]
    acted_as = [event.data["acted_as"] for event in world.events(run, "write_applied")]
    assert acted_as == [{"desk": "a.silva (impersonate)"}, {"bot": "the shared account robot"}]


@pytest.fixture
def token_server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            spent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))[
                "refresh_token"
            ]
            is_good = spent == f"refresh-{len(server.spent)}"
            server.spent.append(spent)
            count = len(server.spent)
            tokens = {
                "access_token": f"access-{count}",
                "refresh_token": f"refresh-{count}",
                "expires_in": 3600,
            }
            self.send_response(200 if is_good else 400)
            self.end_headers()
            self.wfile.write(json.dumps(tokens if is_good else {"error": "invalid_grant"}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.spent = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def with_oauth(make_world, token_server, monkeypatch):
    monkeypatch.setenv("KEY", "client-secret")
    url = f"http://127.0.0.1:{token_server.server_port}"
    keys = f'authorize_url = "{url}"\ntoken_url = "{url}"\nclient_id = "bw"\nclient_secret_env = "KEY"'
    world = make_world(f'[users.ana]\n[credentials.crm]\ntype = "oauth"\n{keys}', worker=False)
    return world.rig._api.engine, world


def test_a_token_url_in_clear_is_refused(monkeypatch):
    monkeypatch.setenv("KEY", "client-secret")

    def check(url):
        keys = {"authorize_url": url, "token_url": url, "client_id": "bw", "client_secret_env": "KEY"}
        check_secrets(Settings.model_construct(credentials={"crm": OAuthSettings(type="oauth", **keys)}))

    check("https://login.test/token")
    with pytest.raises(ConfigError, match=r"credentials\.crm\.token_url: must be https"):
        check("http://login.test/token")


def test_racing_refreshes_spend_the_token_once(make_world, token_server, monkeypatch):
    (engine, world), ana = with_oauth(make_world, token_server, monkeypatch), Person(name="ana")
    first = {"access_token": "access-0", "refresh_token": "refresh-0", "expires_in": 3600}
    engine.ledger.transact_blocking(lambda tx: engine.vault.store(tx, "ana", "crm", first))
    for count in (1, 2):
        world.sql("UPDATE credentials SET expires_at = now()")
        with ThreadPoolExecutor(12) as pool:
            secrets = set(pool.map(lambda _: engine.vault.credential(ana, "crm").secret, range(12)))
        assert (secrets, len(token_server.spent)) == ({f"access-{count}"}, count)

    token_server.spent.append("by a thief")
    world.sql("UPDATE credentials SET expires_at = now()")
    with pytest.raises(Refused, match="reconnect"):
        engine.vault.credential(ana, "crm")


def test_a_token_of_unstated_life_is_refreshed_if_it_can_be(make_world, token_server, monkeypatch):
    engine, world = with_oauth(make_world, token_server, monkeypatch)
    for given, secret in (({}, "access-0"), ({"refresh_token": "refresh-0"}, "access-1")):
        tokens = {"access_token": "access-0", **given}
        engine.ledger.transact_blocking(partial(engine.vault.store, holder="ana", name="crm", tokens=tokens))
        world.sql("UPDATE credentials SET expires_at = expires_at - interval '15 minutes'")
        assert engine.vault.credential(Person(name="ana"), "crm").secret == secret
