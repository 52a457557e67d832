"""A model and an embedding server behind a company's proxy and authority. Every server is the test's own."""

from contextlib import ExitStack, aclosing
from urllib.parse import urlsplit

import pytest

from benchmarks.embedding_server import DIMENSIONS, EmbeddingServer
from blastwall.documents.models.remote import RemoteEmbeddings
from blastwall.documents.settings import EmbeddingSettings
from blastwall_client.errors import PlannerError, Unavailable
from tests.connectors.proxy import Proxy, server_context
from tests.connectors.test_network import Tunnel
from tests.planners.support import BRIEFING, TASK

NAME = "models.test"
BASE_URL = f"https://{NAME}/v1"


@pytest.fixture
def tunnel_to(tmp_path, monkeypatch):
    def start(url):
        front = cleanup.enter_context(Proxy(urlsplit(url).port))
        front.tls = server_context(tmp_path, f"DNS:{NAME}")
        tunnel = cleanup.enter_context(Tunnel(front.port))
        cleanup.callback(tunnel.shutdown)
        for variable in ("https_proxy", "http_proxy"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{tunnel.server_address[1]}")
        monkeypatch.setenv("no_proxy", "inside.test")
        return tunnel

    with ExitStack() as cleanup:
        yield start


async def test_a_model_is_reached_through_the_proxy_unless_it_is_on_this_machine(
    model, planner_with, tunnel_to, tmp_path, monkeypatch
):
    tunnel = tunnel_to(model.base_url)
    model.script(TASK, "ok")
    assert ((await planner_with().plan(BRIEFING)).answer, tunnel.asked) == ("ok", [])
    with pytest.raises(PlannerError, match="CERTIFICATE_VERIFY_FAILED"):
        await planner_with(base_url=BASE_URL, retries=0).plan(BRIEFING)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    assert (await planner_with(base_url=BASE_URL).plan(BRIEFING)).answer == "ok"
    assert tunnel.asked == [f"CONNECT {NAME}:443"] * 2


async def test_embeddings_go_the_same_way(tunnel_to, tmp_path, monkeypatch):
    async def embed():
        async with aclosing(RemoteEmbeddings(EmbeddingSettings(base_url=BASE_URL, name="m"))) as source:
            return await source.embed(["some words"])

    with EmbeddingServer() as server:
        tunnel = tunnel_to(server.url)
        with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            await embed()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        assert (await embed()).shape == (1, DIMENSIONS)
        server.fixed_answer = 200, {"data": [{"embedding": [0.5, 1]}]}
        assert (await embed()).tolist() == [[0.5, 1]]
    assert tunnel.asked == [f"CONNECT {NAME}:443"] * 3
