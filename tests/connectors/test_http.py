"""Declared HTTP reads, against servers of the test's own on the loopback address."""

import gzip
import json
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from blastwall.connectors import load_connector
from blastwall.connectors.http.hosts import AllowedHosts
from blastwall.tools import Refused, RetryLater
from blastwall_client.errors import ConfigError, InvalidInput
from tests.connectors.support import context


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.requests = []
        self.awake = threading.Event()
        self.awake.set()
        self.answer({})
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, body="", status=200, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.reply = status, {name.replace("_", "-"): value for name, value in headers.items()}, data


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        self.server.awake.wait()
        status, headers, data = self.server.reply
        with suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        """Quiet."""


@pytest.fixture
def new_site():
    def start():
        site = cleanup.enter_context(Site())
        cleanup.callback(site.shutdown)
        cleanup.callback(site.awake.set)
        return site

    with ExitStack() as cleanup:
        yield start


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def look_up(site, tmp_path, monkeypatch):
    monkeypatch.setenv("QUOTES_KEY", "s3cret/key")

    def call(given=None, connector=None, **options):
        args = {"symbol": "text", "q": {"optional": True}, "days": {"type": "integer", "default": 1}}
        read = {"do": "read", "url": f"http://{site.host}/v1/{{symbol}}?q={{q}}&days={{days}}", "args": args}
        table = {"type": "http", "allowed_hosts": [site.host], "tools": {"quote": read | options}}
        tool = load_connector("quotes", table | (connector or {}), tmp_path).reads["quote"]
        return tool.function(context(), **tool.parse({"symbol": "ACME"} | (given or {})))

    return call


def test_a_json_answer_is_cut_down_to_what_is_declared(site, look_up):
    site.answer(gzip.compress(b'{"a": [{"b": [{"price": 3, "noise": 1}]}]}'), Content_Encoding="gzip")
    result = look_up(select="a.0.b", keep=["price"])
    assert result == {"url": f"http://{site.host}/v1/ACME?days=1", "data": [{"price": 3}]}
    with pytest.raises(Refused, match=r"has no a\.1"):
        look_up(select="a.1")


def test_text_comes_in_its_charset(site, look_up):
    site.answer("café".encode("latin-1"), Content_Type="text/plain; charset=iso-8859-1")
    assert (look_up())["text"] == "café"


def test_a_value_stays_within_its_slot(site, look_up):
    look_up({"symbol": "a?b#c", "q": "x&days=9 {q}é"})
    assert site.requests[0][0] == "/v1/a%3Fb%23c?q=x%26days%3D9%20%7Bq%7D%C3%A9&days=1"
    for wrong in ({"symbol": ".."}, {"symbol": "a/b"}, {"symbol": "%2e%2e"}, {"days": "many"}, {"url": "x"}):
        with pytest.raises(InvalidInput):
            look_up(wrong)
    assert len(site.requests) == 1


def test_a_secret_is_sent_and_never_shown(site, look_up):
    secrets = {"token_env": "QUOTES_KEY", "query_env": {"key": "QUOTES_KEY"}}
    site.answer({"next": "?key=s3cret%2Fkey"})
    assert "s3cret" not in str(look_up(connector=secrets))
    [(path, headers)] = site.requests
    assert (path, headers["Authorization"]) == ("/v1/ACME?days=1&key=s3cret%2Fkey", "Bearer s3cret/key")
    site.answer("s3cret/key is wrong", 401)
    with pytest.raises(Refused, match=r"HTTP 401: .\[secret\] is wrong"):
        look_up(connector=secrets)


def test_a_redirect_needs_an_allowed_host_and_takes_no_secret_along(site, new_site, look_up):
    other = new_site()
    site.answer(status=302, Location=f"http://{other.host}/there")
    with pytest.raises(Refused, match="not in allowed_hosts"):
        look_up()
    assert other.requests == []
    look_up(connector={"allowed_hosts": [site.host, other.host], "token_env": "QUOTES_KEY"})
    assert "Authorization" not in other.requests[0][1]


@pytest.mark.parametrize(
    ("answer", "kind", "cause"),
    [
        ({"status": 404}, Refused, "HTTP 404"),
        ({"status": 503}, RetryLater, "HTTP 503"),
        ({"status": 429, "Retry_After": "2"}, RetryLater, "HTTP 429"),
        ({"status": 429, "Retry_After": "3600"}, Refused, "Retry-After: 3600"),
        ({"status": 302, "Location": "/again"}, Refused, "more than 5 times"),
        ({"body": b"{", "Content_Type": "application/json"}, Refused, "JSON"),
        ({"body": b"\x89PNG", "Content_Type": "image/png"}, Refused, "not text"),
        ({"body": b"plain", "Content_Encoding": "gzip"}, Refused, "cannot be read"),
        (
            {"body": gzip.compress(bytes(2_000_000)), "Content_Encoding": "gzip"},
            Refused,
            "over the limit of 1,000,000",
        ),
        ({"body": b"cut", "Content_Length": "99"}, RetryLater, "connection"),
    ],
)
def test_a_failure_is_named_and_only_a_passing_one_is_tried_again(site, look_up, answer, kind, cause):
    site.answer(**answer)
    with pytest.raises(kind, match=cause):
        look_up()


def test_a_silent_host_is_named(site, look_up):
    site.awake.clear()
    with pytest.raises(Refused, match="gave no whole answer"):
        look_up(timeout=0.1)


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://api.example.com/", True),
        ("https://a.b.example.org/", True),
        ("https://example.org/", False),
        ("https://badexample.org/", False),
        ("https://api.example.com:8443/", False),
        ("https://me@api.example.com/", False),
        ("ftp://api.example.com/", False),
    ],
)
def test_hosts_match_whole_names_and_ports(url, allowed):
    assert AllowedHosts(("api.example.com", "*.example.org")).allow(httpx2.URL(url)) is allowed


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://other.example/{x}", "not in allowed_hosts"),
        ("https://{x}.example/", "only in its path and query"),
        ("https://api.example/{y}", "'y'"),
        ("https://api.example/", "no slot for the argument"),
        ("https://api.example/?{x}=1", "must be a value"),
        ("http://api.example/{x}", "must be https"),
    ],
)
def test_a_wrong_url_is_refused_when_the_config_is_read(url, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "s3cret")
    tools = {"get": {"do": "read", "url": url, "args": {"x": "text"}}}
    table = {"type": "http", "allowed_hosts": ["api.example"], "token_env": "KEY", "tools": tools}
    with pytest.raises(ConfigError, match=rf"connectors\.web\.tools\.get\.url.*{cause}"):
        load_connector("web", table, tmp_path)
