"""The tools `query` and `describe`, on PostgreSQL."""

import json

import pytest

from blastwall.cli.rendering.documents import print_collections
from blastwall.documents.destinations import Destination
from blastwall.documents.ingest import TableOptions
from blastwall_client.errors import InvalidInput
from tests.documents.query_tables import load, tools_of
from tests.documents.support import ANA, BO, put, put_table, set_readers

COUNTRIES = [
    {"name": "Norway", "population": 5},
    {"name": "Côte d'Ivoire", "population": 27},
    {"name": "Netherlands", "population": 17},
    {"name": "Peru", "population": 33},
]
ATHLETES = [
    dict(zip(("name", "country", "sport", "born", "medals", "active"), row, strict=True))
    for row in (
        ("Ole", "Norway", "Biathlon", "1990-06-30", 4, True),
        ("Tiril", "Norway", "Biathlon", "1990-07-01", 4, False),
        ("Aya", "Côte d'Ivoire", "Speed Skating", "2001-01-15", 1, None),
        ("Sven", "Netherlands", "Figure Skating", None, None, True),
    )
]
SECRET = [{"name": "Zed", "country": "Peru", "sport": "Skeleton", "born": "1980-01-01", "medals": 90}]


@pytest.fixture
async def library(open_library):
    library = open_library()
    await load(library, "countries", COUNTRIES)
    await load(library, "athletes", ATHLETES)
    return library


@pytest.fixture
def call(library):
    return tools_of(library)


def where(*conditions):
    return [dict(zip(("field", "op", "value", "either"), each, strict=False)) for each in conditions]


async def athletes(call, *conditions, **more):
    return await call("query", collection="athletes", where=where(*conditions), **more)


async def test_each_operator_selects_its_records(call):
    for conditions, names in (
        ([("born", "=", "1990")], ["Ole", "Tiril"]),
        ([("born", "=", "1990-06")], ["Ole"]),
        ([("born", "<", "1990-07")], ["Ole"]),
        ([("born", "<=", "1990-07")], ["Ole", "Tiril"]),
        ([("born", "after", "1990")], ["Aya"]),
        ([("born", "between", ["1990-07", "2001"])], ["Tiril", "Aya"]),
        ([("born.month", "=", 1)], ["Aya"]),
        ([("born.year", "!=", 1990)], ["Aya"]),
        ([("medals", ">", "1")], ["Ole", "Tiril"]),
        ([("medals", "missing")], ["Sven"]),
        ([("active", "=", "yes")], ["Ole", "Sven"]),
        ([("active", "!=", True)], ["Tiril"]),
        ([("sport", "contains", "SKAT")], ["Aya", "Sven"]),
        ([("sport", "not_contains", "skat")], ["Ole", "Tiril"]),
        ([("country", "starts_with", "cote")], ["Aya"]),
        ([("medals", "=", 1, 1), ("active", "=", False, 1)], ["Tiril", "Aya"]),
        ([("country.population", ">", 10), ("active", "=", True)], ["Sven"]),
    ):
        assert (await athletes(call, *conditions))["value"] == names, conditions
    left = await athletes(call, without=where(("sport", "=", "Biathlon"), ("active", "=", True)))
    assert left["value"] == ["Tiril", "Aya", "Sven"]


async def test_measures_groups_and_ties(call):
    for arguments, value in (
        ({"measure": "count"}, 4),
        ({"measure": "count", "field": "sport"}, 3),
        ({"measure": "sum", "field": "medals"}, 9),
        ({"measure": "avg", "field": "medals"}, 3),
        ({"measure": "max", "field": "born"}, "2001-01-15"),
        ({"field": "sport"}, ["Biathlon", "Figure Skating", "Speed Skating"]),
        ({"measure": "count", "group_by": "born.year"}, {"1990": 2, "2001": 1}),
        ({"measure": "count", "group_by": "active"}, {"true": 2, "false": 1}),
        ({"measure": "sum", "field": "medals", "group_by": "country", "top": 1}, ["Norway"]),
        ({"measure": "count", "group_by": "sport", "having": {"op": ">", "value": 1}}, ["Biathlon"]),
        ({"order_by": "medals", "top": 1}, ["Ole", "Tiril"]),
        ({"order_by": "born", "order": "desc"}, ["Aya", "Tiril", "Ole", "Sven"]),
    ):
        assert (await athletes(call, **arguments))["value"] == value, arguments


async def test_a_cut_list_keeps_its_total_and_says_so(call):
    result = await athletes(call, limit=1)
    assert (result["value"], result["total"]) == (["Ole"], 4)
    assert result["notes"] == ["Only the first 1 of 4 are shown."]


async def test_values_are_linked_to_the_stored_ones_and_that_is_said(call):
    for field, given, stored, typo in (
        ("sport", "biathlon", "Biathlon", False),
        ("sport", "biathalon", "Biathlon", True),
        ("sport", "figure", "Figure Skating", False),
        ("country", "cote d'ivoire", "Côte d'Ivoire", False),
        ("country", "Dutch", "Netherlands", False),
    ):
        result = await athletes(call, (field, "=", given))
        assert result["value"] == [row["name"] for row in ATHLETES if row[field] == stored]
        (linked,) = result["linked"]
        assert (linked["stored"], linked.get("typo", False)) == ([stored], typo)
        assert stored in result["notes"][0]
    loose = await call("query", collection="Athlete", where=where(("Medal", ">", 1)), measure="count")
    assert loose["value"] == 2


async def test_a_value_that_matches_nothing_or_two_things_is_named_and_not_counted(call):
    result = await athletes(call, ("sport", "=", "Quidditch"), measure="count")
    assert (result["value"], result["notes"]) == (None, ['No sport matches "Quidditch".'])
    two = await athletes(call, ("sport", "=", "skating"), measure="count")
    assert two["value"] is None
    assert sorted(two["unmatched"][0]["suggestions"]) == ["Figure Skating", "Speed Skating"]
    some = await athletes(call, ("sport", "=", ["Biathlon", "Quidditch"]), measure="count")
    assert (some["value"], some["unmatched"][0]["value"]) == (2, "Quidditch")
    assert (await athletes(call, ("country", "=", "Peru"), measure="count"))["value"] == 0


async def test_records_that_lack_the_field_are_counted(call):
    result = await athletes(call, ("medals", ">", 2), ("sport", "=", "Biathlon"), measure="count")
    assert result["gaps"] == [
        {"collection": "athletes", "field": "medals", "lacking": 1, "of": 4, "undecided": 0}
    ]
    assert result["notes"] == [
        "1 of 4 athletes has no value for medals (none of them could meet the other conditions)."
    ]
    nothing = await athletes(call, ("name", "=", "Sven"), measure="sum", field="medals")
    assert (nothing["value"], nothing["gaps"][0]["undecided"]) == (None, 1)


async def test_links_are_followed_backwards(call):
    for arguments, value in (
        ({"where": where(("athletes", "=", 0))}, ["Peru"]),
        ({"where": where(("athletes.sport", "=", "biathlon"), ("athletes", ">", 1))}, ["Norway"]),
        ({"where": where(("athletes.medals", "=", 1), ("athletes.active", "=", True))}, []),
        ({"order_by": "athletes", "top": 1}, ["Norway"]),
        ({"measure": "sum", "field": "athletes.medals", "where": where(("population", "<", 20))}, 8),
    ):
        assert (await call("query", collection="countries", **arguments))["value"] == value, arguments


async def test_a_key_that_two_records_share_leads_to_neither(library, call):
    await load(library, "countries", [{"name": "Norway", "population": 99}], name="more.jsonl")
    result = await athletes(call, measure="sum", field="country.population")
    assert (result["value"], result["gaps"][0]["lacking"]) == (27 + 17, 2)


async def test_what_a_reader_may_not_read_is_in_no_count_link_or_hint(library, call):
    async def everything(call):
        return [
            await athletes(call, measure="sum", field="medals", group_by="sport"),
            await athletes(call, ("sport", "=", "skeletn")),
            await athletes(call, ("active", "=", True), order_by="medals", top=1),
            await call("query", collection="countries", where=where(("athletes", "=", 0))),
            await call("describe", question="Does Zed do skeleton?"),
        ]

    before = await everything(call)
    await load(library, "athletes", SECRET, name="secret.jsonl", readers=["role:scouts"])
    await load(library, "doping", [{"name": "case 1", "athlete": "Ole"}], readers=["role:scouts"])
    assert await everything(call) == before
    with pytest.raises(InvalidInput, match=r"these can be read: athletes, countries$"):
        await call("query", collection="doping")

    scout = tools_of(library, "bo", roles=["role:scouts"])
    assert (await athletes(scout, ("sport", "=", "skeletn")))["value"] == ["Zed"]
    await set_readers(library, "athletes", ["cy"], ["secret.jsonl"])
    revoked = await athletes(scout, ("sport", "=", "skeletn"))  # The values were cached a moment ago.
    assert revoked["value"] is None
    assert "Skeleton" not in json.dumps(revoked)


async def test_the_columns_of_a_restricted_table_are_named_to_its_readers_alone(library, capsys):
    await put_table(library, "desks.csv", "name,floor\nZed,3\n", "staff")
    await put_table(library, "secret.csv", "name,severance\nYan,900\n", "staff", ["ana"])
    await put(library, "sheet.csv", "name,bonus\nYan,90\nZed,80\n", "staff", ["ana"])
    listed = [(await library.collections(reader))[-1] for reader in (ANA, BO)]
    assert [(each.documents, list(each.tables)) for each in listed] == [(3, ["sheet.csv"]), (1, [])]
    print_collections(listed)
    assert "sheet.csv: name (text), bonus (number)" in capsys.readouterr().out
    for reader in (ANA, BO):
        shown = [await library.collections(reader), await tools_of(library, reader.user)("describe")]
        assert ["severance" in str(each) for each in shown] == [reader is ANA] * 2
        assert ["floor" in str(each) for each in shown] == [True, True]


async def test_a_link_does_not_lead_to_what_is_hidden(library, call):
    await set_readers(library, "countries", ["bo"])
    for hidden in (call, tools_of(library, "bo", collections=["athletes"])):
        with pytest.raises(InvalidInput, match="no link to readable records"):
            await athletes(hidden, ("country.population", ">", 1))
        assert "countries" not in json.dumps(await hidden("describe"))
    await load(library, "countries", [{"name": "Chad", "population": 18}], name="open.jsonl")
    assert (await athletes(call, measure="sum", field="country.population"))["value"] is None


async def test_an_uploaded_table_is_queried_in_its_thread_alone(library):
    to = Destination.uploads("ana", "one")
    await library.ingest(to, "costs.csv", await library.stage(b"item,cost\npen,2\nink,5\n"), TableOptions())
    total = {"collection": to.collection, "measure": "sum", "field": "cost"}
    assert (await tools_of(library, thread="one")("query", **total))["value"] == 7
    for other in (tools_of(library, thread="two"), tools_of(library, "bo", thread="one")):
        with pytest.raises(InvalidInput, match="no collection"):
            await other("query", **total)


async def test_describe_gives_fields_links_and_the_values_that_a_question_mentions(call):
    found = await call("describe", question="Which Norwegians do biathalon?")
    mine, countries = sorted(found["collections"], key=lambda each: each["name"])
    assert (mine["records"], mine["fields"]["born"]) == (4, {"type": "date"})
    assert mine["fields"]["country"]["to"] == "countries"
    assert mine["fields"]["sport"]["values"] == ["Biathlon", "Figure Skating", "Speed Skating"]
    assert countries["linked_from"] == {"athletes": "athletes.country"}
    mentions = [
        (m["text"], m["start"], m["values"], m["match"])
        for m in found["mentions"]
        if m["collection"] == "athletes"
    ]
    assert mentions == [("Norwegians", 6, ["Norway"], "form"), ("biathalon", 20, ["Biathlon"], "typo")]


async def test_a_record_cites_the_words_of_its_document(open_library):
    library = open_library()
    text = "# Lease\n\nThe rent is fixed.\n\nThis lease is governed by the laws of Ohio."
    await library.ingest(Destination.shared("leases"), "a.md", await library.stage(text.encode()))
    clause = "This lease is governed by the laws of Ohio."
    await load(
        library, "leases", [{"file": "a.md", "governing_law": "Ohio", "clauses": {"Governing Law": [clause]}}]
    )
    result = await tools_of(library)(
        "query", collection="leases", where=where(("governing_law", "=", "ohio"))
    )
    assert [(item["document"], item["quote"]) for item in result["items"]] == [("a.md", clause)]


async def test_signs_in_values_and_in_names_of_fields_stay_text(library, call):
    odd = "o'clock; %(x)s.y"
    await load(library, "notes", [{"name": "a", odd: "100%_sure"}, {"name": "b", odd: "1000 sure"}])
    result = await call(
        "query", collection="notes", where=where((odd, "contains", "0%_")), group_by=odd, measure="count"
    )
    assert result["value"] == {"100%_sure": 1}


async def test_a_bad_request_names_its_cause(call):
    for arguments, cause in (
        ({"where": where(("colour", "=", "red"))}, "no field 'colour'; it has: .*sport"),
        ({"where": where(("born", "<", "2021-02-31"))}, "born is a date"),
        ({"where": where(("born.month", "=", "²"))}, "born.month is a date"),
        ({"where": where(("medals", ">", "many"))}, "medals is a number"),
        ({"where": where(("active", "=", "maybe"))}, "active is a flag"),
        ({"where": where(("sport", "<", "B"))}, "sport is text"),
        ({"where": where(("sport", "=", "a\0"))}, "NUL"),
        ({"where": where(("medals", "between", [1]))}, "low, high"),
        ({"where": where(("medals", "~", 1))}, "op"),
        ({"measure": "sum", "field": "sport"}, "sum needs a `field` that is a number"),
        ({"top": 3}, "`top` needs"),
        ({"limit": 0}, "limit"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            await call("query", collection="athletes", **arguments)
