"""Search when its parts fail, and its models."""

import asyncio
import shutil

import pytest
from qdrant_client import QdrantClient

from blastwall.documents.index import embedded
from blastwall.documents.index.server import ServerIndex
from blastwall.documents.models import local
from blastwall.documents.settings import FAST_EMBEDDINGS, KnowledgeSettings, load_knowledge_settings
from blastwall.documents.tools import knowledge_toolkit
from blastwall.domain.values import fingerprint
from blastwall.tools import Context
from blastwall_client.errors import ConfigError, InvalidInput, Unavailable
from tests.documents.support import ANA, found, put


async def test_the_default_model_takes_over_from_the_former_one_and_both_find_by_meaning(open_library):
    library = open_library(embeddings={"name": FAST_EMBEDDINGS, "threads": 1})
    assert library._parts.model_key == fingerprint([FAST_EMBEDDINGS, "", True])[:12]  # As in release 0.1.0.
    await put(library, "a.txt", "Invoices are payable within thirty days.")
    await put(library, "b.txt", "Staff may take five weeks of vacation.")
    for library in (library, open_library(embeddings={"threads": 1})):  # noqa: B020
        assert (await library.backlog()).chunks == 2
        assert await found(library, "vacation") == ["b.txt"]
        try:
            await library.catch_up()
        except Unavailable as error:
            pytest.skip(error.message)
        assert (await found(library, "employee holiday allowance"))[0] == "b.txt"
        assert (await found(library, "deadline for settling a bill"))[0] == "a.txt"
        await library.aclose()


def test_a_folder_with_the_former_default_model_keeps_that_model(tmp_path):
    (tmp_path / "copy/onnx").mkdir(parents=True)
    table = {"embeddings": {"folder": "copy"}}
    assert load_knowledge_settings(table, {}, tmp_path).embeddings.prefix("query") == "query: "
    (tmp_path / "copy/onnx/model_quantized.onnx").touch()
    kept = load_knowledge_settings(table, {}, tmp_path).embeddings
    assert (kept.name, kept.prefix("query")) == (FAST_EMBEDDINGS, "")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((401, {"error": "bad key"}), "HTTP 401"),
        ((200, {"data": [{"embedding": []}]}), "one vector"),
        ((200, "?"), "not a list"),
    ],
)
async def test_a_failing_embedder_leaves_keywords_and_is_named(open_library, embedder, answer, cause):
    library = open_library(embeddings=embedder.settings)
    await put(library, "a.txt", "walrus")
    await library.catch_up()
    embedder.fixed_answer = answer
    await put(library, "b.txt", "narwhal")
    with pytest.raises(Unavailable, match=cause):
        await library.catch_up()
    assert cause in (await library.backlog()).trouble
    result = await library.search(ANA, "narwhal")
    assert [item.document for item in result.items] == ["b.txt"]
    assert cause in result.notes[0]


async def test_maintenance_fills_vectors_in_and_shortens_what_a_server_refuses(open_library, embedder):
    library = open_library(embeddings=embedder.settings)
    embedder.longest_text = 300
    running = asyncio.create_task(library.maintain())
    await put(library, "a.txt", "walrus " * 200)
    while (await library.backlog()).chunks:  # noqa: ASYNC110 (as the command waits)
        await asyncio.sleep(0.02)
    running.cancel()
    await asyncio.wait([running])
    assert (await library.search(ANA, "walrus")).notes == []


async def test_the_reranker_orders_more_candidates_than_are_asked_for(open_library, monkeypatch):
    monkeypatch.setattr(local, "_load_reranker", lambda settings: lambda query, texts: list(map(len, texts)))
    library = open_library(reranker=True)
    await put(library, "short.txt", "walrus walrus")
    await put(library, "long.txt", "One walrus among many other animals.")
    assert await found(open_library(), "walrus", limit=1) == ["short.txt"]
    assert await found(library, "walrus", limit=1) == ["long.txt"]


async def test_a_reranker_that_cannot_be_loaded_is_named(open_library, tmp_path):
    library = open_library(reranker={"folder": tmp_path})
    await put(library, "a.txt", "walrus")
    result = await library.search(ANA, "walrus")
    assert len(result.items) == 1
    assert result.notes[0].startswith("Not reranked")


@pytest.mark.parametrize("damage", ["none", "deleted", "garbled"])
async def test_the_embedded_index_comes_back_after_a_restart(open_library, tmp_path, damage):
    library = open_library()
    await put(library, "a.txt", "walrus")
    await library.catch_up()
    await library.aclose()
    if damage == "deleted":
        shutil.rmtree(tmp_path / "index")
    for file in tmp_path.glob("index/0/shard/segments/**/*.json") if damage == "garbled" else ():
        file.write_text("{")
    await put(library, "b.txt", "walrus")
    assert sorted(await found(open_library(), "walrus")) == ["a.txt", "b.txt"]


async def test_what_came_while_the_index_was_optimized_is_kept(open_library, monkeypatch):
    monkeypatch.setattr(embedded, "OPTIMIZE_AFTER", 1)
    library = open_library()
    await put(library, "a.txt", "walrus")
    await library.catch_up()
    follower = await library._parts.follower()
    await follower.tidy()
    await put(library, "b.txt", "walrus")
    await library.catch_up()
    assert await asyncio.to_thread(follower._index._optimizer[0].wait) == 0
    await follower.tidy()
    assert sorted(await found(library, "walrus")) == ["a.txt", "b.txt"]


async def test_a_server_that_is_down_is_named_and_one_that_is_empty_is_refilled(
    open_library, qdrant_stand_in
):
    library = open_library(qdrant_url=qdrant_stand_in.url)
    await put(library, "a.txt", "walrus")
    assert await found(library, "walrus") == ["a.txt"]
    qdrant_stand_in.down = True
    with pytest.raises(Unavailable, match=r"Qdrant at 127\.0\.0\.1"):
        await library.search(ANA, "walrus")
    qdrant_stand_in.down = False
    assert await found(library, "walrus") == ["a.txt"]
    qdrant_stand_in.engine = QdrantClient(":memory:")
    assert await found(library, "walrus") == ["a.txt"]


async def test_a_server_that_is_too_old_or_busy_is_named(open_library, qdrant_stand_in):
    library, server = open_library(qdrant_url=qdrant_stand_in.url), qdrant_stand_in
    await put(library, "a.txt", "walrus")
    server.version = "1.9.7"
    with pytest.raises(Unavailable, match=r"is version 1\.9\.7; search needs 1\.16 or later"):
        await library.search(ANA, "walrus")
    server.version = "1.16.0"
    for server.retry_after in ("0", "Wed, 21 Oct 2026 07:28:00 GMT"):
        with pytest.raises(Unavailable, match="Qdrant at"):
            await library.search(ANA, "walrus")
        server.retry_after = None
        assert await found(library, "walrus") == ["a.txt"]
    server.retry_after, before = "60", server.requests
    for _ in range(2):
        with pytest.raises(Unavailable, match="too many requests"):
            await library.search(ANA, "walrus")
    assert server.requests == before + 1


def test_a_url_with_no_port_means_the_port_of_its_scheme(monkeypatch):
    asked = []

    def send(client, request):
        asked.append(str(request.url))
        raise ConnectionError

    monkeypatch.setattr("httpx.Client.send", send)
    with pytest.raises(Unavailable, match="If it listens on 6333"):
        ServerIndex(KnowledgeSettings(qdrant_url="https://qdrant.invalid")).check()
    assert asked == ["https://qdrant.invalid/collections"]


async def test_bad_searches_name_their_cause(open_library):
    library = open_library()
    await put(library, "a.txt", "walrus")
    for query, limit, cause in (
        (" \0", 8, "empty"),
        ("x" * 2001, 8, "over the limit"),
        ("x", 0, "limit must"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            await library.search(ANA, query, limit=limit)
    assert await found(library, "walrus\0\ud800'; --") == ["a.txt"]


async def test_the_tools_read_as_the_user_of_the_run(open_library):
    library = open_library()
    await put(library, "a.txt", "walrus", readers=["role:legal"])
    tools = knowledge_toolkit(library).reads

    async def call(tool, roles, **args):
        ctx = Context(user="ana", run_id="run", key="key", roles=roles)
        return (await tools[tool].function(ctx, **tools[tool].parse(args)))["items"]

    assert await call("search", [], query="walrus") == []
    [item] = await call("search", ["role:legal"], query="walrus")
    assert (item["document"], item["text"], item["score"] > 0) == ("a.txt", "walrus", True)
    assert (await call("fetch", ["role:legal"], id=item["id"]))[0]["text"] == "walrus"


@pytest.mark.parametrize(
    ("knowledge", "collections", "cause"),
    [
        ({"qdrant_url": "qdrant"}, {}, "knowledge.qdrant_url"),
        ({"embeddings": {"base_url": "https://models.example"}}, {}, "name the server's model"),
        ({"reranker": {"folder": "missing"}}, {}, "is not a folder"),
        ({}, {"_x": {}}, "a collection's name"),
        ({}, {"a": {"fields": {"b": {"type": "link"}}}}, "needs `to`"),
        ({}, {"a": {"fields": {"b": {"type": "text", "pattern": "("}}}}, "not a regular expression"),
    ],
)
def test_a_wrong_config_names_its_key(knowledge, collections, cause, tmp_path):
    with pytest.raises(ConfigError, match=cause):
        load_knowledge_settings(knowledge, collections, tmp_path)
