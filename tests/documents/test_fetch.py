import re

import pytest

from blastwall.documents.files import read_document
from blastwall.documents.search.references import resolve
from blastwall_client.errors import InvalidInput, NotFound
from tests.documents.samples import CONTRACT, pdf
from tests.documents.support import ANA, put


@pytest.mark.parametrize(
    ("words", "numbers", "note"),
    [
        ("subject to Section 2.2", ["2.2"], None),
        ("§ 2.02", ["2.2"], None),
        ("Article II", ["2"], None),
        ("Sections 1.1 and 2.1", ["1.1", "2.1"], None),
        ("Sections 1.1 through 2.1", ["1.1", "1.2", "2.1"], None),
        ("clause 2.2(b)", ["2.2"], "not set apart"),
        ("see Exhibit A", ["Exhibit A"], None),
        ("the liability clause", ["2"], None),
        ("Sections 2.1 and 9.9", ["2.1"], "no section 9.9"),
    ],
)
def test_a_reference_is_resolved(words, numbers, note):
    sections, notes = resolve(words, read_document("c.txt", CONTRACT.encode()).sections)
    assert [section.number for section in sections] == numbers
    assert note in notes[0] if note else not notes


async def test_a_cross_reference_leads_from_a_passage_to_its_clause(open_library):
    library = open_library()
    await put(library, "legal/acme.txt", CONTRACT)
    [hit] = (await library.search(ANA, "limited to the fees", limit=1)).items
    assert hit.section == "2.1"
    assert (await library.fetch(ANA, hit.id)).items[0].text == hit.text
    [clause] = (await library.fetch(ANA, hit.id, reference=hit.text)).items
    assert (clause.section, clause.text.strip()) == (
        "2.2",
        "2.2 Exceptions. Nothing limits claims for fraud.",
    )
    assert (await library.fetch(ANA, document="ACME", section="Exceptions")).items == [clause]
    with pytest.raises(NotFound, match=r"no section '7'; it has 1 Services, 1\.1 Scope"):
        await library.fetch(ANA, hit.id, section="7")


async def test_a_long_document_comes_in_parts_that_leave_nothing_out(open_library):
    library, text = open_library(), " ".join(f"word{number}" for number in range(4000))
    await put(library, "long.txt", text)
    parts = [await library.fetch(ANA, document="long.txt")]
    while parts[-1].notes:
        parts.append(await library.fetch(ANA, re.search(r'"(.+)"', parts[-1].notes[0])[1]))
    assert len(parts) == 3
    assert "".join(item.text for part in parts for item in part.items) == text


async def test_passages_know_their_pages(open_library):
    library = open_library()
    await put(library, "a.pdf", pdf("Walrus", "Narwhal"))
    assert (await library.search(ANA, "narwhal")).items[0].page == 2
    assert [item.page for item in (await library.fetch(ANA, document="a.pdf")).items] == [1, 2]


async def test_a_bad_pointer_names_its_cause(open_library):
    library = open_library()
    await put(library, "x/a.txt", "one")
    await put(library, "y/a.txt", "two")
    for pointer, kind, cause in (
        ({}, InvalidInput, "give the id"),
        ({"id": "a.txt"}, InvalidInput, "not an id"),
        ({"document": "a.txt"}, InvalidInput, "several documents"),
        ({"document": "b.txt"}, NotFound, "no document"),
        ({"id": "99"}, NotFound, "no passage"),
        ({"id": "1:50-60"}, NotFound, "3 characters"),
    ):
        with pytest.raises(kind, match=cause):
            await library.fetch(ANA, **pointer)
