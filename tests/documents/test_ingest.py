"""Files and tables on their way into PostgreSQL."""

from dataclasses import replace

import pytest

from blastwall.documents.destinations import Destination
from blastwall_client.errors import InvalidInput
from tests.documents.samples import xlsx
from tests.documents.support import (
    ANA,
    BO,
    documents_of,
    fields,
    found,
    offered_tools,
    put,
    put_table,
    set_readers,
)

DUE = {"docs": {"fields": {"due": {"type": "date", "cues": ["due on"]}}}}


@pytest.fixture
def library(open_library):
    return open_library()


async def test_an_unreadable_file_is_named_and_its_earlier_version_stays(library):
    await put(library, "a.docx.txt", "fine")
    for name, data, code in (("a.docx.txt", b"", "empty"), ("b.pdf", b"?", "broken"), (" ", b"x", "invalid")):
        result = await put(library, name, data)
        assert (result.name, result.outcome, result.cause.code) == (name, "failed", code)
    assert (await library.ingest(Destination.shared("docs"), "c.txt", "0" * 64)).cause.code == "not_staged"
    assert await found(library, "fine") == ["a.docx.txt"]


async def test_a_file_is_unchanged_only_with_the_same_bytes_readers_and_config(library, open_library):
    await put(library, "a.txt", "due on 1 May 2024", readers=["ana"])
    files = [("a.txt", await library.stage(b"due on 1 May 2024")), ("b.txt", "0")]
    assert await library.unchanged(Destination.shared("docs"), files) == {"a.txt"}
    assert await library.unchanged(Destination.shared("docs"), [("a.txt", "0")]) == set()
    assert await library.unchanged(Destination.shared("docs", ["bo"]), files) == set()
    configured = open_library(collections=DUE)
    assert (await put(configured, "a.txt", "due on 1 May 2024")).outcome == "replaced"
    assert await fields(library) == {"a.txt": {"due": "2024-05-01"}}


async def test_a_new_version_keeps_its_readers_and_a_broken_one_still_revokes(library):
    await put(library, "a.txt", "one", readers=["ana"])
    await put(library, "a.txt", "two")
    assert await fields(library, BO) == {}
    assert (await put(library, "a.txt", b"", readers=["bo"])).outcome == "failed"
    assert await fields(library, ANA) == {}


@pytest.mark.parametrize("readers", [[], [""], ["role:"], ["a\nb"]])
def test_readers_must_name_somebody(readers):
    with pytest.raises(InvalidInput, match="reader"):
        Destination.shared("docs", readers)


@pytest.mark.parametrize("table_first", [True, False])
async def test_a_row_gives_its_fields_to_the_file_that_it_names(open_library, table_first):
    library = open_library(collections=DUE)
    steps = [
        put(library, "2024/Acme.txt", "It is due on 1 May 2024."),
        put_table(library, "list.csv", "file,due,fee\nacme.pdf,31/12/2025,5\nabsent.pdf,,7\n"),
    ]
    for step in reversed(steps) if table_first else steps:
        await step
    assert await fields(library) == {"2024/Acme.txt": {"file": "acme.pdf", "due": "2025-12-31", "fee": 5}} | {
        "absent.pdf": {"file": "absent.pdf", "fee": 7}
    }
    await put(library, "2024/Acme.txt", "It is due on 2 May 2024.")
    assert (await fields(library))["2024/Acme.txt"]["due"] == "2025-12-31"
    await library.remove("docs", ["list.csv"])
    assert await fields(library) == {"2024/Acme.txt": {"due": "2024-05-02"}}


async def test_a_removed_file_does_not_come_back_as_its_row(library):
    await put(library, "a.txt", "text")
    await put_table(library, "list.csv", "file,fee\na.txt,5\n")
    await library.remove("docs", ["a.txt"])
    assert await fields(library) == {}


async def test_a_private_row_stays_off_a_public_file(library):
    await put(library, "a.txt", "text")
    result = await put_table(library, "pay.csv", "file,salary\na.txt,5\n", readers=["ana"])
    assert "has readers that the table has not" in result.problems[0].message
    assert await fields(library, BO) == {"a.txt": {}}
    await set_readers(library, "docs", ["*"], ["pay.csv"])
    assert await fields(library, BO) == {"a.txt": {"file": "a.txt", "salary": 5}}
    await set_readers(library, "docs", ["ana"], ["pay.csv"])
    assert await fields(library, BO) == {"a.txt": {}}


async def test_a_changed_table_keeps_the_records_of_its_unchanged_rows(library):
    await put_table(library, "t.csv", "name,n\nAda,1\nBea,2\nCy,3\n")
    before = {document.name: document.id for document in await documents_of(library, ANA)}
    await put_table(library, "t.csv", "name,n\nAda,1\nBea,5\n")
    after = {
        each.name: (each.id == before[each.name], each.fields["n"])
        for each in await documents_of(library, ANA)
    }
    assert after == {"Ada": (True, 1), "Bea": (False, 5)}


async def test_records_have_the_readers_of_their_table(library):
    await put_table(library, "t.csv", "name,n\nAda,1\nAda,1\n")
    assert len(await found(library, "ada", BO)) == 2
    await put_table(library, "t.csv", "name,n\nAda,1\nAda,1\n", readers=["ana"])
    assert await found(library, "ada", BO) == []


async def test_an_ambiguous_value_is_reported_and_kept_until_an_option_settles_it(library):
    rows = "name,due\nAda,01/02/2024\n"
    [problem] = (await put_table(library, "t.csv", rows)).problems
    assert (problem.row, problem.field, problem.raw) == (2, "due", "01/02/2024")
    assert (await documents_of(library, ANA))[0].raw == {"due": "01/02/2024"}
    await put_table(library, "t.csv", rows, date_order="dmy")
    assert (await fields(library))["Ada"]["due"] == "2024-02-01"


async def test_a_declared_field_settles_its_column(open_library):
    declared = {"due": {"type": "date", "date_order": "mdy"}, "fee": {"type": "number", "decimal": ","}}
    library = open_library(collections={"docs": {"fields": declared}})
    await put_table(library, "t.csv", "name;due;fee\nAda;01/02/2024;1.234\n")
    assert await fields(library) == {"Ada": {"name": "Ada", "due": "2024-01-02", "fee": 1234}}


async def test_each_sheet_of_a_workbook_can_be_loaded(library):
    book = xlsx(People=[["name", "age"], ["Ada", 36]], Pets=[["name", "legs"], ["Rex", 4]])
    assert "'Pets' was not read" in (await put_table(library, "b.xlsx", book, "people")).problems[0].message
    await put_table(library, "b.xlsx", book, "pets", sheet="Pets")
    assert await fields(library) == {"Ada": {"name": "Ada", "age": 36}, "Rex": {"name": "Rex", "legs": 4}}


async def test_a_column_that_names_another_collections_records_is_a_link(library):
    await put_table(library, "o.csv", "order,customer_id,qty\nA,1,2\nB,2,1\nC,1,1\n", "orders")
    await put_table(library, "c.csv", "id,name\n1,Acme\n2,Bolt\n", "customers")
    orders = (await library.collections(ANA))[1].fields
    assert (orders["customer_id"].to, orders["customer_id"].key, orders["qty"].to) == (
        "customers",
        "id",
        None,
    )
    await library.remove_collection("customers")
    assert (await library.collections(ANA))[0].fields["customer_id"].type == "number"


async def test_an_uploaded_table_is_for_its_thread_alone(library):
    await put_table(library, "t.csv", "name,n\nAda,1\n", Destination.uploads("ana", "t1"))
    assert "query" in await offered_tools(library, replace(ANA, thread="ana/t1"))
    assert await library.collections(replace(ANA, thread="ana/t2")) == []
