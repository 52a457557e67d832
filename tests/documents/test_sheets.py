"""Tables as people save them."""

import json
from datetime import date

import pytest

from blastwall.documents.fields import FieldType
from blastwall.documents.sheets import read_table
from blastwall_client.errors import InvalidInput
from tests.documents.samples import xlsx

ROWS = [
    {"name": "Zoë", "due": "2021-06-30", "fee": 1234.5, "paid": True},
    {"name": "Bo", "due": "2020-01-02", "fee": -7, "paid": False},
]
PLAIN = "name,due,fee,paid\nZoë,2021-06-30,1234.5,yes\nBo,2020-01-02,-7,no\n"
SAVED = {
    "plain.csv": PLAIN,
    "bom.csv": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode.txt": PLAIN.replace(",", "\t").encode("utf-16"),
    "german.csv": "name;due;fee;paid\nZoë;30.06.2021;1.234,50 €;ja\nBo;02.01.2020;-7,00 €;nein\n".encode(
        "cp1252"
    ),
    "british.csv": 'name, due, fee, paid\nZoë, 30/06/2021, "£1,234.50", Y\nBo, 02/01/2020, (£7.00), N\n',
    "american.csv": "name,due,fee,paid\nZoë,6/30/21,1234.5,TRUE\nBo,1/2/20,-7,FALSE\n",
    "months.csv": 'name,due,fee,paid\nZoë,30-Jun-21,1 234.5,yes\nBo,"Jan. 2nd, 2020",−7,no\n',
    "declared.csv": "sep=|\n" + PLAIN.replace(",", "|"),
    "report.csv": f"Fees 2021,,,\nExported:,2024-01-31\n\n{PLAIN},,,\nTotal,,1227.5,\n\nSource: the ledger\n",
    "lines.jsonl": "\n".join(map(json.dumps, ROWS)),
    "array.json": json.dumps(ROWS, indent=2),
    "book.xlsx": xlsx(
        Cover=[["Read me"]],
        Fees=[
            ["Fees"],
            [],
            *([None, *row] for row in [ROWS[0], ["Zoë", date(2021, 6, 30), 1234.5, True]]),
            [None, "Bo", "2 Jan 2020", "-7", False],
        ],
    ),
}


def read(content, name="t.csv", **options):
    return read_table(name, content.encode() if isinstance(content, str) else content, **options)


def column(*cells, **options):
    sheet = read("id\tx\n" + "".join(f"r{at}\t{cell}\n" for at, cell in enumerate(cells)), **options)
    return [row.values.get("x") for row in sheet.rows], sheet


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_rows(name):
    sheet = read(SAVED[name], name)
    assert ([row.values for row in sheet.rows], sheet.problems) == (ROWS, [])
    assert list(sheet.fields.values()) == ["text", "date", "number", "flag"]


def test_skipped_rows_are_named():
    assert [note.split()[1] for note in read(SAVED["report.csv"]).notes] == ["1", "2", "8", "10"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["007", "12"], ["007", "12"]),
        (["NO", "NO", "SE"], ["NO", "NO", "SE"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["5", "n/a", "15%"], [5, None, 15]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1'234.50", "12,34,567"], [1234.5, 1234567]),
        (["3 März 2021", "1er février 2020", "5 Sept 2019"], ["2021-03-03", "2020-02-01", "2019-09-05"]),
    ],
)
def test_a_column_is_read_by_what_its_values_prove(cells, values):
    got, sheet = column(*cells)
    assert (got, sheet.problems) == (values, [])


@pytest.mark.parametrize(
    ("cells", "values", "cause"),
    [
        (["01/02/2024", "03/03/2024"], [None, "2024-03-03"], "set date_order"),
        (["01/02/2024", "13/01/2024", "01/13/2024"], [None, "2024-01-13", "2024-01-13"], "set date_order"),
        (["1.234", "5"], [None, 5], "set decimal"),
        (["2021-02-30", "2021-02-28"], [None, "2021-02-28"], "not a whole date"),
        (["June 2021", "2021-02-28"], [None, "2021-02-28"], "not a whole date"),
        (["ask", "1", "2"], [None, 1, 2], "not a number"),
    ],
)
def test_an_unclear_value_is_reported_with_its_place(cells, values, cause):
    got, sheet = column(*cells)
    [problem] = sheet.problems
    assert (got, problem.row, problem.column, problem.raw) == (values, 2, "x", cells[0])
    assert cause in problem.message


def test_options_and_declared_types_settle_what_is_open():
    assert column("01/02/2024", date_order="mdy")[0] == ["2024-01-02"]
    assert column("1.234", decimal=",")[0] == [1234]
    assert column("44377", "20210630", types={"x": FieldType.DATE})[0] == ["2021-06-30"] * 2
    assert column("1", "0", types={"x": FieldType.FLAG})[0] == [True, False]


def test_odd_headers_and_rows_lose_nothing_silently():
    sheet = read("name,name,,n\nTotal,b,c,1\nd,e,f,2\ng,h,i,3,4\n")
    assert sheet.rows[0].values == {"name": "Total", "name (2)": "b", "column 3": "c", "n": 1}
    assert [(problem.row, problem.raw) for problem in sheet.problems] == [(4, "g | h | i | 3 | 4")]


def test_a_bad_json_line_and_a_formula_with_no_result_are_reported():
    sheet = read('{"a": 1, "tags": ["x"]}\n{"a": \n{"a": 3}', "t.jsonl")
    assert ([row.values for row in sheet.rows], sheet.rows[0].extras) == (
        [{"a": 1}, {"a": 3}],
        {"tags": ["x"]},
    )
    assert [problem.row for problem in sheet.problems] == [2]
    assert "no saved result" in read(xlsx(A=[["a", "b"], ["x", "=1+1"]]), "t.xlsx").problems[0].message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "a,b\n", "no rows below"),
        ("t.csv", "1,2\n3,4\n", "where a header should be"),
        ("t.jsonl", "a,b", "not JSON Lines"),
        ("t.pdf", "x", "not read as tables"),
    ],
)
def test_a_file_that_is_no_table_gives_its_cause(name, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(content, name)


def test_amounts_in_several_currencies_are_not_made_numbers():
    sheet = read("name,fee,cost\nA,$5,€5\nB,€7,7 EUR\n")
    assert [row.values for row in sheet.rows] == [
        {"name": "A", "fee": "$5", "cost": 5},
        {"name": "B", "fee": "€7", "cost": 7},
    ]
    assert sheet.notes == ["fee: mixes EUR, USD; so it is text, and has no sum"]
