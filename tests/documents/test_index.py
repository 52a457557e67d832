"""What holds for the embedded index and for a Qdrant server alike."""

import asyncio
import threading
from dataclasses import replace
from functools import partial

import pytest
from sqlalchemy import func, select, text

from blastwall.documents.destinations import Destination
from blastwall.documents.index import follower
from blastwall.documents.index.follower import Follower
from blastwall.documents.queries import Condition
from blastwall.documents.search.hybrid import DEPTH
from blastwall.documents.tables import chunks, collections, documents, vectors
from blastwall.domain.readers import Reader
from blastwall_client.errors import NotFound
from tests.documents.support import (
    ANA,
    BO,
    documents_of,
    found,
    offered_tools,
    put,
    put_table,
    readable,
    set_readers,
)

IN_THREAD = replace(ANA, thread="ana/t1")


@pytest.fixture
def open_library(open_library, qdrant_url):
    return partial(open_library, qdrant_url=qdrant_url)


@pytest.fixture
def library(open_library):
    return open_library()


async def count(library, table):
    return await library.database.transact(lambda tx: tx.scalar(select(func.count()).select_from(table)))


async def test_keywords_find_stems_accents_file_names_and_unspaced_scripts(library):
    assert await found(library, "anything") == []
    await put(library, "a.txt", "The supplier terminated both agreements.")
    await put(library, "b.txt", "Das Café in Zürich.")
    await put(library, "AcmeHoldings2020.txt", "Nothing of note.")
    await put(library, "c.txt", "本契約は東京地方裁判所を管轄とする")
    assert await found(library, "terminate an agreement") == ["a.txt"]
    assert await found(library, "zurich cafe") == ["b.txt"]
    assert await found(library, "acme") == ["AcmeHoldings2020.txt"]
    assert await found(library, "東京") == ["c.txt"]
    assert await found(library, "the ?!") == []


async def test_keywords_work_before_vectors_and_vectors_then_add_to_them(open_library, embedder):
    library = open_library(embeddings=embedder.settings)
    await put(library, "a.txt", "Penguins huddle.")
    await put(library, "b.txt", "Theirs between themselves.")  # Stop words, which only the vectors see.
    early = await library.search(ANA, "penguins")
    assert [item.document for item in early.items] == ["a.txt"]
    assert "keywords alone" in early.notes[0]
    assert await found(library, "between themselves") == []
    await library.catch_up()
    assert (await library.search(ANA, "penguins")).notes == []
    assert (await found(library, "between themselves"))[0] == "b.txt"
    assert (await found(library, "penguins"))[0] == "a.txt"
    await put(library, "c.txt", "Puffins dive.")
    assert await found(library, "puffins") == ["c.txt"]  # Those with a vector do not crowd it out.
    assert (await found(library, "between themselves"))[0] == "b.txt"


async def test_rights_apply_inside_the_query(open_library, embedder):
    """Better matches that the reader may not see cannot crowd out the one that he may."""
    library = open_library(embeddings=embedder.settings)
    secret = "".join(f"# Merger {number}\n\nmerger merger\n\n" for number in range(3 * DEPTH))
    await put(library, "secret.md", secret, readers=["role:Legal"])
    await put(library, "open.txt", "Among many other things, the newsletter mentions a merger.")
    await library.catch_up()
    assert await found(library, "merger", BO) == ["open.txt"]
    assert await found(library, "merger", ANA, limit=1) == ["secret.md"]


async def test_a_revoked_right_holds_at_once_in_every_process(library, open_library):
    other = open_library()
    await put(library, "pay.txt", "Salaries rise.", readers=["ana", "bo"])
    [passage] = (await other.search(BO, "salaries")).items
    await set_readers(library, "docs", ["ana"], ["pay.txt"])
    assert await found(other, "salaries", BO) == []
    assert await readable(other, BO, [passage.id]) == set()
    assert await other.collections(BO) == await documents_of(other, BO) == []
    assert await offered_tools(other, BO) == frozenset()
    for pointer in ({"id": passage.id}, {"document": "pay.txt"}):
        with pytest.raises(NotFound):
            await other.fetch(BO, **pointer)
    assert await found(other, "salaries") == ["pay.txt"]
    await set_readers(library, "docs", ["BO"])
    assert await found(other, "salaries", BO) == ["pay.txt"]


async def test_an_index_that_is_behind_shows_nothing_revoked(library, monkeypatch):
    await put(library, "pay.txt", "Salaries rise.")
    assert await found(library, "salaries", BO) == ["pay.txt"]
    await set_readers(library, "docs", ["ana"])
    monkeypatch.setattr(Follower, "is_level", lambda *_: True)
    assert await found(library, "salaries", BO) == []


async def test_an_agent_reads_only_its_collections(library):
    await put(library, "a.txt", "Holiday rules.", "hr")
    await put(library, "b.txt", "Holiday prices.", "sales")
    agent = replace(ANA, collections=["hr"])
    assert await found(library, "holiday", agent) == ["a.txt"]
    assert await found(library, "holiday", replace(ANA, collections=[])) == []
    assert await found(library, "holiday", collection="SALES") == ["b.txt"]
    with pytest.raises(NotFound, match="no collection 'sales'"):
        await library.search(agent, "holiday", "sales")


async def test_an_upload_is_searchable_in_its_thread_alone(library):
    await put(library, "shared.txt", "The budget is public.")
    assert "search_uploads" not in await offered_tools(library, IN_THREAD)
    await put(library, "mine.txt", "The budget is mine.", Destination.uploads("ana", "t1"))
    assert "search_uploads" in await offered_tools(library, IN_THREAD)
    assert sorted(await found(library, "budget", IN_THREAD)) == ["mine.txt", "shared.txt"]
    [upload] = (await library.search_uploads(IN_THREAD, "budget")).items
    for other in (ANA, replace(ANA, thread="ana/t2"), Reader("bo", thread="bo/t1")):
        assert await found(library, "budget", other) == ["shared.txt"]
        assert await found(library, "budget", other, collection=upload.collection) == []
        assert (await library.search_uploads(other, "budget")).items == []
        assert await readable(library, other, [upload.id]) == set()


async def test_uploads_expire_and_are_purged(open_library):
    library = open_library(upload_lifetime=0.001)
    await put(library, "mine.txt", "The budget.", Destination.uploads("ana", "t1"))
    await put_table(library, "rows.csv", "item,cost\nbudget,3\n", Destination.uploads("ana", "t1"))
    await asyncio.sleep(0.01)
    assert await found(library, "budget", IN_THREAD) == []
    assert await offered_tools(library, IN_THREAD) == frozenset()
    await library.purge()
    assert [await count(library, table) for table in (documents, chunks, collections)] == [0, 0, 0]


async def test_replacing_and_removing_reach_the_index(library):
    assert (await put(library, "a.txt", "walrus")).outcome == "added"
    assert await found(library, "walrus") == ["a.txt"]
    assert (await put(library, "a.txt", "walrus")).outcome == "unchanged"
    assert (await put(library, "a.txt", "narwhal")).outcome == "replaced"
    assert (await found(library, "walrus"), await found(library, "narwhal")) == ([], ["a.txt"])
    assert await library.remove("docs", ["a.txt", "never.txt"]) == ["a.txt"]
    assert await found(library, "narwhal") == []
    await put(library, "b.txt", "narwhal")
    assert await library.remove_collection("docs") == 1
    assert await found(library, "narwhal") == []
    assert await library.remove("docs", ["b.txt"]) == []


async def test_a_rebuild_embeds_nothing_and_finds_the_same(open_library, embedder):
    library = open_library(embeddings=embedder.settings)
    # Qdrant orders equal scores either way, so these three differ by keywords and by vectors.
    walruses = ["walrus", "walrus tusks", "walrus tusks gleam white"]
    for number, words in enumerate([*walruses, "between themselves", "between themselves"]):
        await put(library, f"{number}.txt", words)
    await library.catch_up()
    assert sorted(embedder.texts) == ["between themselves", *walruses]
    before = await library.search(ANA, "walrus", limit=3)
    assert [item.document for item in before.items] == ["0.txt", "1.txt", "2.txt"]
    embedder.texts.clear()
    await library.rebuild()
    assert embedder.texts == []
    assert await library.search(ANA, "walrus", limit=3) == before
    assert sorted(await found(library, "between themselves", limit=2)) == [
        "3.txt",
        "4.txt",
    ]  # By vectors alone.


async def test_another_model_embeds_anew_and_the_old_vectors_go(open_library, embedder):
    old = open_library(embeddings=embedder.settings)
    await put(old, "a.txt", "walrus")
    await old.catch_up()
    await old.aclose()
    embedder.dimensions = 16
    new = open_library(embeddings=embedder.settings | {"name": "smaller"})
    assert await found(new, "walrus") == ["a.txt"]
    await new.catch_up()
    await new.purge()
    assert (await new.search(ANA, "walrus")).notes == []
    assert await count(new, vectors) == 1


async def test_the_former_models_index_answers_while_the_new_one_is_built(
    open_library, embedder, monkeypatch
):
    old = open_library(embeddings=embedder.settings)
    await put(old, "a.txt", "walrus")
    await put(old, "gone.txt", "walrus too")
    await old.catch_up()
    await old.aclose()
    began, go_on, apply = threading.Event(), threading.Event(), follower.Follower._apply
    monkeypatch.setattr(
        follower.Follower, "_apply", lambda *given: (began.set(), go_on.wait(60), apply(*given))
    )
    monkeypatch.setattr(follower, "_SECONDS_WITH_A_STAND_IN", 0)
    new = open_library(embeddings=embedder.settings | {"name": "newer"})
    await new.remove("docs", ["gone.txt"])
    await put(new, "b.txt", "walrus again")
    building = asyncio.create_task(new.catch_up())
    try:
        await asyncio.to_thread(began.wait, 60)
        meanwhile = await new.search(ANA, "walrus")
    finally:
        go_on.set()
    await building
    assert [item.document for item in meanwhile.items] == ["a.txt"]
    assert "catching up" in meanwhile.notes[-1]
    assert sorted(await found(new, "walrus")) == ["a.txt", "b.txt"]


async def test_an_index_that_is_ahead_of_a_restored_database_is_built_anew(library):
    await put(library, "a.txt", "walrus")
    await put(library, "lost.txt", "narwhal")
    assert await found(library, "narwhal") == ["lost.txt"]
    restore = """
        DELETE FROM chunk_changes WHERE chunk = 2; DELETE FROM chunks WHERE id = 2;
        DELETE FROM documents WHERE id = 2;
        ALTER TABLE chunks ALTER id RESTART 2; ALTER TABLE chunk_changes ALTER revision RESTART 2
    """
    await library.database.transact(lambda tx: tx.execute(text(restore)))
    await put(library, "new.txt", "beluga")
    assert (await found(library, "beluga"), await found(library, "narwhal")) == (["new.txt"], [])


async def test_typed_filters_narrow_a_search(library):
    rows = "name,due,note\nOld,2020-01-31,late fee\nNew,2024-01-31,late fee\nOpen,,late fee\n"
    await put_table(library, "bills.csv", rows)
    result = await library.search(ANA, "fee", "docs", [Condition(field="due", op="<", value="2021")])
    assert [item.document for item in result.items] == ["Old"]
    assert any("due" in note for note in result.notes)
    assert await found(library, "fee", where=[Condition(field="due", op=">", value="2030")]) == []


async def test_processes_that_ingest_side_by_side_lose_nothing(open_library, embedder):
    libraries = [open_library(embeddings=embedder.settings) for _ in range(2)]
    names = [f"{number}.txt" for number in range(6)]

    async def work(library):
        for name in names:
            await put(library, name, f"walrus {name}")
            await library.search(ANA, "walrus")
        await library.catch_up()

    await asyncio.gather(*map(work, libraries))
    for library in libraries:
        assert sorted(await found(library, "walrus")) == names
