"""Outgoing HTTP through a company's proxy and with its own authority. Every server is the test's own."""

import logging
import socket
import socketserver
import threading

import pytest

from blastwall.connectors import load_connector
from blastwall.connectors.rest import Api
from blastwall.tools import Refused, RetryLater
from blastwall_client.http import proxy_for
from tests.connectors.billing import Billing
from tests.connectors.proxy import Proxy, server_context
from tests.connectors.support import context

NAME = "billing.test"


class Tunnel(socketserver.ThreadingTCPServer):
    """A forward proxy. Whatever name it is asked for, it connects to one local port."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Connect)
        self.port, self.asked, self.answer = port, [], b"HTTP/1.1 200 OK\r\n\r\n"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Connect(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.asked.append(self.request.recv(65536).split(b" HTTP/")[0].decode())
        self.request.sendall(self.server.answer)
        with socket.create_connection(("127.0.0.1", self.server.port)) as upstream:
            threading.Thread(target=_copy, args=(upstream, self.request), daemon=True).start()
            _copy(self.request, upstream)


def _copy(source, sink):
    try:
        while data := source.recv(65536):
            sink.sendall(data)
    except OSError:
        return


@pytest.fixture
def billing():
    with Billing() as server:
        yield server


@pytest.fixture
def tunnel(billing, tmp_path, monkeypatch):
    with Proxy(billing.server_address[1]) as front, Tunnel(front.port) as tunnel:
        front.tls = server_context(tmp_path, f"DNS:{NAME}")
        for variable in ("https_proxy", "http_proxy"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{tunnel.server_address[1]}")
        monkeypatch.setenv("no_proxy", "inside.test")
        yield tunnel
        tunnel.shutdown()


def set_plan(url, account):
    with Api(url, None).session(context(), 30) as session:
        session.request("PATCH", f"/accounts/{account}", json={"plan": "team"})


def test_a_write_goes_through_the_proxy_once_the_authority_is_trusted(billing, tunnel, tmp_path, monkeypatch):
    account = billing.account()
    with pytest.raises(Refused, match="CERTIFICATE_VERIFY_FAILED"):
        set_plan(f"https://{NAME}", account)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    set_plan(f"https://{NAME}", account)
    assert billing.writes == [(account, {"plan": "team"})]
    assert tunnel.asked == [f"CONNECT {NAME}:443"] * 2


def test_a_proxy_that_refuses_means_not_done(billing, tunnel):
    tunnel.answer = b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n"
    with pytest.raises(RetryLater, match=r"the proxy did not connect.*407"):
        set_plan(f"https://{NAME}", billing.account())


def test_a_secret_for_this_machine_reaches_no_proxy_and_no_log(
    billing, tunnel, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("KEY", "made-up-key")
    tools = {"get": {"do": "read", "url": f"http://{billing.host}/accounts/{billing.account()}"}}
    table = {"type": "http", "allowed_hosts": [billing.host], "query_env": {"key": "KEY"}, "tools": tools}
    with caplog.at_level(logging.INFO):
        assert load_connector("b", table, tmp_path).reads["get"].function(context())["data"]["plan"] == "free"
    assert tunnel.asked == []
    assert "made-up-key" not in caplog.text


def test_other_libraries_are_told_the_same_proxy(tunnel):
    chosen = [proxy_for(f"https://{host}/api/") for host in (NAME, "chat.inside.test", "127.0.0.1:8000")]
    assert chosen == [f"http://127.0.0.1:{tunnel.server_address[1]}", None, None]


@pytest.mark.parametrize(
    ("variable", "value"), [("https_proxy", "ftp://me:pw@127.0.0.1:1"), ("SSL_CERT_FILE", "absent.pem")]
)
def test_an_unusable_setting_is_named_and_nothing_is_sent(billing, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(Refused, match=variable.upper()) as refusal:
        set_plan(f"http://{billing.host}", billing.account())
    assert "me:pw" not in refusal.value.message
    assert billing.requests == []
