"""A citation opens the words that were cited, or says why it cannot."""

from dataclasses import replace

import pytest
from sqlalchemy import func, select, update

from blastwall.documents.destinations import Destination
from blastwall.documents.store import mentions
from blastwall.documents.tables import document_versions, documents
from blastwall.domain.subjects import Subject
from blastwall_client.errors import NotFound
from tests.documents.support import ANA, BO, documents_of, fields, found, put, put_table, readable


async def refusal(library, reader, pointer, **more):
    with pytest.raises(NotFound) as caught:
        await library.fetch(reader, pointer, **more)
    return caught.value.code


async def test_an_old_citation_opens_its_own_version_under_the_present_readers(open_library):
    library, cited = open_library(), []
    await put_table(library, "list.csv", "file,fee\nterms.txt,5\n")
    for days in ("thirty", "sixty", "ninety"):
        await put(library, "terms.txt", f"Notice takes {days} days.", readers=["ana"])
        cited += (await library.search(ANA, "notice")).items
    opened = [await library.fetch(ANA, passage.id) for passage in cited]
    assert [each.items[0].text.split()[2] for each in opened] == ["thirty", "sixty", "ninety"]
    assert [each.version.latest for each in opened] == [opened[2].version.id] * 2 + [None]
    assert await found(library, "thirty") == []
    assert (await fields(library))["terms.txt"]["fee"] == 5
    naming = await library.database.transact(lambda tx: list(mentions.files_naming(Subject(["thirty"]), tx)))
    assert [(file.name, lines) for file, lines in naming] == [
        ("terms.txt", [{"earlier_version": cited[0].text}])
    ]

    await put(library, "terms.txt", "Notice takes ninety days.", readers=["bo"])
    ids = {passage.id for passage in cited}
    assert [await readable(library, reader, ids) for reader in (ANA, BO)] == [set(), ids]
    assert await refusal(library, ANA, cited[0].id) == "not_found"
    await library.remove("docs", ["terms.txt"])
    assert {await refusal(library, BO, each) for each in ids} == {"gone"}


async def test_a_changed_row_keeps_its_old_record_until_it_is_removed(open_library):
    library = open_library()
    await put_table(library, "t.csv", "name,n\nAda,1\nBea,2\n")
    ada, bea = (str(each.id) for each in await documents_of(library, ANA))
    await put_table(library, "t.csv", "name,n\nAda,7\n")
    old = await library.fetch(ANA, ada)
    assert old.items[0].text.endswith("n: 1")
    assert (await library.fetch(ANA, old.version.latest)).items[0].text.endswith("n: 7")
    assert (await library.fetch(ANA, bea)).version.latest is None
    assert await library.remove("docs", ["Bea"]) == ["Bea"]
    assert await refusal(library, ANA, bea) == "gone"
    await library.remove("docs", ["t.csv"])
    assert await refusal(library, ANA, ada) == "gone"


async def test_an_uploads_old_version_expires_by_itself(open_library):
    library, to, reader = open_library(), Destination.uploads("ana", "t"), replace(ANA, thread="ana/t")
    await put(library, "a.txt", "one", to)
    [old] = await documents_of(library, reader)
    await put(library, "a.txt", "two", to)
    assert (await library.fetch(reader, str(old.id))).items[0].text == "one"
    assert await refusal(library, ANA, str(old.id)) == "not_found"
    await library.database.transact(
        lambda tx: tx.execute(update(document_versions).values(expires_at=func.now()))
    )
    assert await refusal(library, reader, str(old.id)) == "gone"
    await library.purge()
    assert await library.database.transact(lambda tx: tx.scalar(select(document_versions.c.id))) is None


async def test_a_citation_from_before_versions_is_checked_by_its_quote(open_library):
    library = open_library()
    await put(library, "a.txt", "Notice takes sixty days.")
    await library.database.transact(lambda tx: tx.execute(update(documents).values(stored_at=None)))
    [hit] = (await library.search(ANA, "notice")).items
    assert not (await library.fetch(ANA, hit.id)).version.is_certain
    assert (await library.fetch(ANA, hit.id, cited=["takes sixty"])).version.is_certain
    assert await refusal(library, ANA, hit.id, cited=["takes forty"]) == "replaced"
