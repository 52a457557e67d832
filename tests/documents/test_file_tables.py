"""The tables within a CSV file or a workbook: where they are, how they are quoted, and questions on them."""

from dataclasses import replace

import pytest

from benchmarks.stand_in import Reads, run
from blastwall.documents.destinations import Destination
from blastwall.documents.files import read_document
from blastwall.documents.ingest import TableOptions
from blastwall.documents.queries import Query
from blastwall.documents.query.execution import run_query
from blastwall.documents.retrieval.planner import RetrievalPlanner
from blastwall.documents.sheets import read_table
from blastwall.documents.sheets.table import typed
from blastwall.documents.table_text import TableText
from blastwall.planners import RulesPlanner
from blastwall_client.errors import InvalidInput
from tests.documents.samples import saved, workbook, xlsx
from tests.documents.support import ANA, BO, DATA, needs_data, put, set_readers

ORDERS = xlsx(
    *("B2:B4", "B5:B6", "D2:D4"),
    Orders=[
        ["order", "region", "amount", "freight"],
        ["A-1", "North", 100, 30],
        ["A-2", None, 200],
        ["A-3", None, 300],
        ["A-4", "South", 40, 5],
        ["A-5", None, 50, 5],
    ],
)
RESULTS = xlsx(
    **{
        "Results 2023": [
            *(["Brands"], []),
            ["In millions", None, "January to June 2023"],
            [None, "Sales (a)", "Net profit", "Adjusted net profit"],
            *(["Kestrel", 310, 31, 35], ["Osprey (b)", 120, 12, 15], ["Total", 430, 43, 50], []),
            ["In millions", None, "January to June 2022"],
            [None, "Sales (a)", "Net profit", "Adjusted net profit"],
            *(["Kestrel", 290, 29, 33], ["Osprey (b)", 100, 12, 14], ["Total", 390, 41, 47], []),
            ["(a) Without taxes."],
        ],
        "Sites": [
            [None, None, "2023", None, "2022"],
            ["Site", "Staff", "Visitors", "Staff", "Visitors"],
            ["Leeds", 12, 700, 11, 650],
            ["Bath", 5, 300, 4, 280],
        ],
    }
)
FRUIT, NUTS = "name,kg\nApple,3\nPear,4\n", "kind,price,stock\nAlmond,9,1\nPecan,8,2\n"


def tables(content, name="t.csv"):
    reading = read_document(name, content.encode() if isinstance(content, str) else content)
    return [
        (table.title, [list(row.values.values()) for row in typed(table.grid).rows])
        for table in reading.tables
    ]


@pytest.mark.parametrize(
    ("content", "titles"),
    [
        (f"{FRUIT}\n{NUTS}", ["", ""]),
        (f"Fruit\n{FRUIT}Nuts\n{NUTS}", ["Fruit", "Nuts"]),
        (f"Shop\n\nFruit\n{FRUIT}Total,7\n* Net weight\n\nNuts\n\n{NUTS}", ["Shop / Fruit", "Shop / Nuts"]),
        ("name,kg,,kind,price,stock\nApple,3,,Almond,9,1\nPear,4,,Pecan,8,2\n,,,Total,17,3\n", ["", ""]),
    ],
)
def test_the_tables_of_one_sheet_are_told_apart(content, titles):
    rows = [[["Apple", 3], ["Pear", 4]], [["Almond", 9, 1], ["Pecan", 8, 2]]]
    assert tables(content) == list(zip(titles, rows, strict=True))
    assert "hold another table" in read_table("t.csv", content.encode()).notes[-1]


@pytest.mark.parametrize(
    "content",
    [
        "name,kg\nApple,3\nPear,4\n\nPlum,2000\nFig,1\n",
        "name,kg\nApple,3\nPear,4\n\nname,kg\nPlum,2000\nFig,1\n",
        "name,kg\nRed ones\nApple,3\nPear,4\nRed total,7\n\n"
        "Blue ones\nPlum,2000\nFig,1\nSubtotal,2001\nTotal,2008\n",
        "name,kg\nApple,3\nPear,4\nPlum,2000\nFig,1\n,2008\nSource: the scales\n",
        "Apple,3\nPear,4\nPlum,2000\nFig,1\n",
        "name,weight\n,kg\nApple,3\nPear,4\nPlum,2000\nFig,1\n",
        "name,kg\nApple,3\nPear,4\nPlum,2000\nFig,1\nTotal,2015\nAverage,502\nMax,2000\n",
        "name,kg\nAll fruit,2008\nApple,3\nPear,4\nPlum,2000\nFig,1\n",
        "name,kg\nApple,3\nRed total,3\nPear,4\nGreen total,4\nPomes total,7\n"
        "Plum,2000\nBlue total,2000\nFig,1\nBrown total,1\nOthers total,2001\nGrand total,2008\n",
    ],
)
def test_gaps_headings_and_totals_add_no_table_and_no_record(content):
    assert [rows for _, rows in tables(content)] == [[["Apple", 3], ["Pear", 4], ["Plum", 2000], ["Fig", 1]]]


def test_labels_with_their_values_are_no_table():
    assert tables("Invoice,INV-7\nCustomer,Bolt\nDue,2024-05-01\nAmount,950\n") == []


def test_merged_cells_are_read_as_they_are_seen():
    rows = [row.values for row in read_table("o.xlsx", ORDERS).rows]
    assert [row["region"] for row in rows] == ["North"] * 3 + ["South"] * 2
    assert sum(row.get("freight", 0) for row in rows) == 40
    week = [["Opening hours"], ["Site", "Weekend", None], [None, "Sat", "Sun"], ["Bath", "9-5", "9-1"]]
    book = xlsx("A1:C1", "A2:A3", "B2:C2", "B5:C5", Week=[*week, ["Leeds", "Closed"]])
    assert read_document("w.xlsx", book).text.split("\n") == [
        *("Week", "Opening hours", "Site | Weekend Sat | Weekend Sun"),
        *("Bath | 9-5 | 9-1", "Leeds | Closed | Closed"),
    ]


async def test_every_passage_of_a_long_table_is_whole_rows_under_its_head(open_library):
    library, lines = open_library(), [f"part{n},a|b,{n}" for n in range(900)]
    result = await put(library, "parts.csv", "\n".join(["Stock list", "part,kind,count", *lines]))
    assert (result.rows, result.tables) == (900, 1)
    [hit] = (await library.search(ANA, "part777")).items
    assert (await library.fetch(ANA, hit.id)).items[0].text == hit.text
    first = await library.fetch(ANA, document="parts.csv")
    rest = await library.fetch(ANA, first.next)
    found, *parts = (TableText.parse(each.text) for each in (hit, *first.items, *rest.items))
    assert {(*each.title, each.header) for each in (found, *parts)} == {("Stock list", "part | kind | count")}
    rows = [row for part in parts for row in part.rows]
    assert rows == [f"part{n} | a¦b | {n}" for n in range(900)]
    assert "part777 | a¦b | 777" in found.rows
    assert set(found.rows) < set(rows)


async def test_a_files_rows_have_its_readers_and_go_with_it(open_library):
    library = open_library(upload_lifetime=0.001)

    async def total(reader):
        query = Query(collection="fruit.csv", measure="sum", field="kg")
        try:
            return (await library.database.transact(lambda tx: run_query(tx, reader, query))).value
        except InvalidInput:
            return None

    await put(library, "fruit.csv", FRUIT, readers=["ana"])
    assert [await total(ANA), await total(BO), await total(replace(ANA, collections=["other"]))] == [
        7,
        None,
        None,
    ]
    await set_readers(library, "docs", ["bo"])
    await put(
        library, "fruit.csv", "name;kg\nFig;1.234\n", table=TableOptions(decimal=",", into_collection=False)
    )
    assert [await total(ANA), await total(BO)] == [None, 1234]
    await library.remove("docs", ["fruit.csv"])
    await put(library, "fruit.csv", FRUIT, Destination.uploads("bo", "t"))
    assert await total(replace(BO, thread="bo/t")) is None


async def check_answers(library, cases):
    reads, wrong = Reads(library), []
    for question, expected in cases.items():
        last = (await run(RetrievalPlanner(RulesPlanner(), None), question, reads.cards, reads)).last
        if (last.value, bool(last.citations)) != (expected, expected is not None):
            wrong.append((question, last.value, last.answer))
    assert not wrong, "\n".join(map(str, wrong))


async def test_a_figure_is_right_or_says_what_it_rests_on(open_library):
    library = open_library()
    trips = workbook(Trips=[["trip", "fare", "fee"], ["Paris", 100, 5], ["Tokyo", 30000, 1.125]])
    forms = {"B2": "#,##0 [$€-407]", "B3": "[$¥-411]#,##0", "C2": '[$-409]"$"0', "C3": "[$USD] 0"}
    for cell, form in forms.items():
        trips["Trips"][cell].number_format = form
    bill = "item,qty,price,amount\nBolt,2,5,10\nNut,9,10,90\n,,Subtotal,100\n,,VAT,20\n,,Total,120\n"
    files = {
        ORDERS: {
            "What is the freight of A-2?": (30, ""),
            "What is the total freight?": (40, "counts once"),
            "total freight by region": ({"North": 30, "South": 10}, ""),
            "What is the average freight for South?": (5, ""),
        },
        saved(trips): {"What is the total fare?": (None, ""), "What is the total fee?": (6.125, "")},
        bill: {"What is the total amount?": (100, "row 4, 5, 6"), "What is the total value?": (None, "")},
        "region,product,amount\nNorth,tea,100\n,rice,200\n,milk,300\nSouth,tea,40\n": {
            "What is the total amount for North?": (600, "repeat the one above")
        },
        "line,amount\nSales,500\nFees,9\nTotal income,509\nRent,50\nPay,250\nTotal costs,300\n": {
            "What are the total costs?": (None, "Total costs | 300")
        },
        "project,budget\nAlpha,100\nBeta,200\n\nGamma,pending\nDelta,400\nEta,1\n": {
            "What is the total budget?": (701, "1 of 5")
        },
        "client,amount\nAcme,10\nBolt, Inc,20\nCord,30\n": {"total amount": (40, "not be read: row 3")},
        "shop,sales\nLeeds,1\nBath,2\nTotal,9\n": {"How many shops are there?": (3, "record: row 4")},
        "land,area\nUK,900\nEngland,600\nWales,100\nScotland,200\n": {"total area": (1800, "row 2 equals")},
        "trip,cost,currency\nParis,1,EUR\nKobe,300,JPY\n": {"total cost": (301, "not converted")},
        "payee,balance\nRent,1500\nPay,3500\n": {"How much is the balance?": (None, "")},
    }
    planner = RetrievalPlanner(RulesPlanner(), None)
    for content, cases in files.items():
        name = "t.csv" if isinstance(content, str) else "t.xlsx"
        await put(library, name, content)
        reads = Reads(library)
        for question, (value, words) in cases.items():
            last = (await run(planner, question, reads.cards, reads)).last
            assert (last.value, words in last.answer) == (value, True), (question, last.answer)
        await library.remove("docs", [name])


async def test_tables_with_equal_totals_give_no_sum_unless_one_is_named(open_library):
    library, head = open_library(), ["payee", "amount"]
    january, february = [["Rent", 70], ["Gas", 20], ["Tea", 10]], [["Rent", 70], ["Gas", 25], ["Ink", 5]]
    await put(library, "costs.xlsx", xlsx(January=[head, *january], February=[head, *february]))
    await check_answers(
        library,
        {
            "What is the total amount?": None,
            "What is the total amount for Rent?": None,
            "How many rows are there?": None,
            "What is the total amount in February?": 100,
            "What is the amount of Rent?": 70,
            "What is the highest amount?": 70,
        },
    )


async def test_an_answer_names_a_sheet_that_the_last_release_stored_as_text(open_library):
    library, planner = open_library(), RetrievalPlanner(RulesPlanner(), None)
    await put(library, "fruit.csv", FRUIT)
    as_it_was = (
        "DELETE FROM file_tables; UPDATE documents SET stored_at = NULL, table_spans = '[]', recipe = 'old'"
    )
    await library.database.transact(lambda connection: connection.exec_driver_sql(as_it_was))
    for value in (None, 7):
        reads = Reads(library)
        last = (await run(planner, "What is the total kg?", reads.cards, reads)).last
        assert (last.value, "as text alone: fruit.csv" in last.answer) == (value, value is None)
        await put(library, "fruit.csv", FRUIT)


async def test_a_follow_up_on_some_rows_is_not_answered_from_the_whole_sheet(open_library):
    library, planner = open_library(), RetrievalPlanner(RulesPlanner(), None)
    await put(library, "orders.xlsx", ORDERS)
    reads, wrong = Reads(library), []
    for first, then, value in (
        ("What is the region of A-4?", "What is its amount?", 40),
        ("What is the total amount for North?", "What is its total freight?", 30),
        ("What is the total amount for North?", "How many orders does it have?", 3),
        ("Which orders are in the North?", "Which of those have an amount over 150?", ["A-2", "A-3"]),
        ("What is the total amount for North?", "What is the total amount for South?", 90),
        ("What is the total amount for North?", "How many orders are there?", 5),
    ):
        pins = (await run(planner, first, reads.cards, reads, in_thread=True)).last.pins
        memory = [pin.model_copy(update={"current": True}) for pin in pins]
        last = (await run(planner, then, reads.cards, reads, in_thread=True, memory=memory)).last
        wrong += [(then, last.answer)] * (last.value != value)
    assert not wrong, "\n".join(map(str, wrong))


async def test_look_ups_counts_and_sums_come_from_the_right_table_or_are_declined(open_library):
    library = open_library()
    await put(library, "orders.xlsx", ORDERS)
    await put(library, "results-2023.xlsx", RESULTS)
    await put(
        library, "export.csv", "invoice_id,client,due,fee\n1,Acme,2024-01-05,10\n2,Bolt,2025-02-01,20\n"
    )
    await put(library, "data.csv", "ticket,status,hours\n101,open,3\n102,closed,1\n103,open,2\n")
    await put(library, "terms.md", "The total amount of liability is capped at 9,000 euros.")
    await check_answers(
        library,
        {
            "What were the sales of Kestrel in 2022?": 290,
            "Kestrel sales 2023": 310,
            "What was Osprey's adjusted net profit in 2022?": 14,
            "What was the net profit of Osprey?": 12,
            "total sales in 2022": 390,
            "Which brand had the highest sales in 2023?": "Kestrel",
            "How many visitors did Leeds have in 2022?": 650,
            "What is the total amount for North?": 600,
            "total amount by region": {"North": 600, "South": 90},
            "How many orders are there?": 5,
            "How many orders have an amount over 50?": 3,
            "How many rows does orders.xlsx have?": 5,
            "Which orders are in the South?": ["A-4", "A-5"],
            "What is the region of order A-3?": "North",
            "How many invoices are there?": 2,
            "count the open tickets": 2,
            "sum of hours for open tickets": 5,
            "What is the total of the hours column?": 6,
            "What is the total fee in 2025?": 20,
            "What were the sales of Kestrel?": None,
            "What were the sales of Kestrel in 2021?": None,
            "What were the sales of Falcon in 2022?": None,
            "total sales before 2023": None,
            "How many orders were cancelled?": None,
            "How many rows are there?": None,
            "What is the total amount for West?": None,
        },
    )
    reads, planner = Reads(library), RetrievalPlanner(RulesPlanner(), None)
    head = (
        "Brands\nIn millions, January to June 2022\ncolumn 1 | Sales (a) | Net profit | Adjusted net profit"
    )
    for question, value in (
        ("What were the sales of Kestrel in 2022?", 290),
        ("What were the sales of Kestrel in June 2022?", None),
        ("Tell me about Kestrel in 2022", None),
    ):
        last = (await run(planner, question, reads.cards, reads)).last
        [cited] = last.citations
        assert last.value == value
        assert (cited.document, cited.quote) == ("results-2023.xlsx", f"{head}\nKestrel | 290 | 29 | 33")
        assert "Kestrel | 290" in (await library.fetch(ANA, cited.id)).items[0].text
    capped = await run(planner, "What is the total amount of liability capped at?", reads.cards, reads)
    assert [cited.document for cited in capped.last.citations] == ["terms.md"]


@needs_data
async def test_published_workbooks_are_answered_from_their_own_tables(open_library):
    library = open_library()
    for name in ("2023-half-year-analyses-by-segment.xlsx", "stanley-cups.xlsx"):
        await put(library, name, (DATA / "office_files" / name).read_bytes())
    await check_answers(
        library,
        {
            "What were the sales of Nespresso in 2022?": 3190,
            "What were Nespresso's sales in January-June 2023?": 3128,
            "What was the trading operating profit of PetCare in 2022?": 1519,
            "What was the impairment of intangible assets of Zone NA in 2022?": -285,
            "What was the operating profit in 2022?": 6619,
            "What were the total sales in 2022?": None,
            "total sales in 2023-half-year-analyses-by-segment.xlsx, "
            "OS-Rev.and results 30 06 2023, table 2": 45580,
            "Which segment had the highest sales in 2023?": None,
            "Which product had the highest sales in 2023?": "Powdered and Liquid Beverages",
            "How many Stanley Cups do the Maple Leafs have?": 13,
            "How many Stanley Cups have the Maple Leafs won since 67?": 0,
            "How many teams are there?": None,
            "How many operating segments are there in 2022?": 9,
            "Compare the sales of Nespresso in 2022 and 2023": None,
            "What was the margin of Nespresso in 2022?": None,
            "How much did Nespresso sell in 2023?": None,
            "What were the sales of Nespresso in 2021?": None,
            "What was the margin of Nespresso in 2020?": None,
        },
    )
