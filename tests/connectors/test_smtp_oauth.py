"""Signing in with a token, at a real SMTP server that takes nothing else. The token server is a stand-in."""

import base64
import socket

import pytest
import tomli_w
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from blastwall.testing import call
from blastwall.tools import Refused, RetryLater
from blastwall_client.errors import ConfigError
from tests.connectors.hosted.stand_ins.server import Reply, StandIn, route
from tests.connectors.proxy import server_context
from tests.connectors.support import SEND, Tools
from tests.world import eventually

MAILBOX = "help@example.com"
GRANT = {
    "grant_type": "client_credentials",
    "client_id": "blastwall",
    "client_secret": "made-up",
    "scope": "https://outlook.office365.com/.default",
}


class Provider(StandIn):
    """The token server, and the handler of the mail server that takes its tokens."""

    def reset(self):
        super().reset()
        self.tokens, self.mails, self.lifetime = [], [], 3600

    def sign_in(self, request):
        return None

    @route("POST", "/token")
    def token(self, request):
        if request.body != GRANT:
            return Reply(400, {"error": "unauthorized_client"})
        self.tokens.append(f"token-{next(self.ids)}")
        return Reply(
            200, {"access_token": self.tokens[-1], "token_type": "Bearer", "expires_in": self.lifetime}
        )

    async def auth_XOAUTH2(self, server, arguments):  # noqa: N802 (aiosmtpd's name)
        valid = [f"user={MAILBOX}\x01auth=Bearer {token}\x01\x01".encode() for token in self.tokens]
        if base64.b64decode(arguments[1]) in valid:
            return AuthResult(success=True)
        await server.challenge_auth('{"status":"401"}')
        return AuthResult(success=False, handled=False)

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.mails.append(envelope.rcpt_tos)
        return "250 OK"


@pytest.fixture
def provider(tmp_path, monkeypatch):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    demands = {"require_starttls": True, "auth_required": True, "auth_exclude_mechanism": ["PLAIN", "LOGIN"]}
    with Provider() as provider:
        server = Controller(provider, "127.0.0.1", port, tls_context=server_context(tmp_path), **demands)
        server.start()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        monkeypatch.setenv("CLIENT_SECRET", "made-up")
        oauth = {
            "token_url": f"{provider.url}/token",
            "client_id": "blastwall",
            "client_secret_env": "CLIENT_SECRET",
        }
        provider.table = {
            "host": "127.0.0.1",
            "port": port,
            "sender": MAILBOX,
            "username": MAILBOX,
            "oauth": oauth,
        }
        yield provider
        server.stop()


def send(provider, **changes):
    tools = Tools(provider.table | {"type": "smtp", "tools": {"send": SEND}} | changes, None)
    tools.do("send", to="bo@example.com", subject="Hello", body="Hi")


@pytest.mark.parametrize(("lifetime", "tokens"), [(3600, 1), (60, 2)])
def test_a_token_is_used_until_shortly_before_it_expires(provider, lifetime, tokens):
    provider.lifetime = lifetime
    send(provider)
    send(provider)
    assert (provider.mails, len(provider.tokens)) == ([["bo@example.com"]] * 2, tokens)


def test_a_revoked_token_is_replaced_at_the_next_attempt(provider):
    send(provider)
    provider.tokens.clear()
    with pytest.raises(RetryLater):
        send(provider)
    send(provider)
    assert len(provider.mails) == 2


def test_a_failed_sign_in_names_its_cause_and_sends_nothing(provider, monkeypatch):
    with pytest.raises(Refused, match="535"):
        send(provider, username="other@example.com")
    with pytest.raises(Refused, match="530"):
        send(provider, username=None, oauth=None)
    with pytest.raises(ConfigError, match="not both"):
        send(provider, password_env="CLIENT_SECRET")
    with pytest.raises(ConfigError, match=r"oauth\.token_url: must be https"):
        send(provider, oauth=provider.table["oauth"] | {"token_url": "http://login.test/token"})
    monkeypatch.setenv("CLIENT_SECRET", "wrong")
    with pytest.raises(Refused, match=r"needs a token.*unauthorized_client"):
        send(provider)
    assert provider.mails == []


def test_notifications_sign_in_the_same_way(provider, make_world):
    config = {"users": {"ana": {"email": "ana@example.com"}}, "notifications": {"mail": provider.table}}
    make_world(tomli_w.dumps(config)).play(call("set_status", customer_id="1", status="active"), "Done.")
    eventually(lambda: ["ana@example.com"] in provider.mails)
