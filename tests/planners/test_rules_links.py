"""From names to records, through reads that search in different ways."""

import sqlite3
import tomllib
from contextlib import closing

import pytest

from blastwall.connectors import load_connector
from blastwall.domain.planning import Briefing, Outcome
from blastwall.planners import RulesPlanner
from blastwall_client.verdicts import Notice
from tests.planners.support import ask
from tests.planners.toolkits import crm, desk

SQL = """
type = "sql"
url = "sqlite:///crm.db"
tables.customers = { writable = ["status"], choices.status = ["lead", "active"], rows.owner = "user" }

[tools.find_customers]
do = "find"
table = "customers"
limit = 10
phrasings = ["who is {name}"]

[tools.set_status]
do = "update"
table = "customers"
owner = "role:ops"
on_misfire = "Undo it."
cap = 5
rate = "60/hour"
phrasings = ["mark {customer} as {status}"]
links.customer = { read = "find_customers", into = "id" }
"""


@pytest.fixture(scope="module")
def sql(tmp_path_factory):
    """More rows than `find` will list at once."""
    folder = tmp_path_factory.mktemp("crm")
    names = [
        "Café Müller",
        "Acme",
        "Acme Labs",
        "Twin",
        "Twin",
        None,
        *(f"Shop {n}" for n in range(100, 130)),
    ]
    with closing(sqlite3.connect(folder / "crm.db")) as db, db:
        db.execute("CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, owner TEXT, status TEXT)")
        db.executemany("INSERT INTO customers (name, owner) VALUES (?, 'ana')", [(name,) for name in names])
        db.execute("INSERT INTO customers VALUES (99, 'Globex', 'ben', NULL)")
    return load_connector("crm", tomllib.loads(SQL), folder)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        *(("cafe muller", 1), ("MÜLLER", 1), ("Cafe\u0301 Mu\u0308ller", 1), ("acme labs", 3), ("#4", 4)),
        *(("O’Brien & Sons", 5), ("initech inc", 7), ("soren lukasz", 8), ("Before Dawn Bakery", 9)),
        *(("Salt and Pepper", 10), ("ΩΜΕΓΑ", 11), ("Customer Care", 12)),
    ],
)
async def test_a_name_is_linked_whatever_its_case_and_accents(name, key):
    assert (await ask(crm, f"delete {name}")).writes == [("delete_customer", {"customer_id": key})]


@pytest.mark.parametrize(
    "name", ["Glob", "54", "and", "inc", "the customer", "all customers", '""', "x" * 300]
)
async def test_a_fragment_names_no_record(name):
    run = await ask(crm, f"delete {name}")
    assert run.writes == []
    assert run.answer.startswith("I changed nothing.")


@pytest.mark.parametrize(
    ("name", "told"), [("acme", "Acme Corp (2) or Acme Labs (3)"), ("Globx", "Did you mean Globex (4)?")]
)
async def test_candidates_are_offered_and_never_chosen(name, told):
    run = await ask(crm, f"delete {name}")
    assert run.writes == []
    assert told in run.answer


@pytest.mark.parametrize(("name", "login"), [("zoe aberg", "zoe"), ("garcia", "jg"), ("JM", "jm")])
async def test_a_link_names_its_own_argument_label_and_key(name, login):
    assert (await ask(desk, f"assign ticket 3 to {name}")).writes == [
        ("assign", {"number": 3, "login": login})
    ]


async def test_a_name_is_looked_up_once_for_the_whole_task():
    run = await ask(crm, "mark Globex as active; refund 5 to Globex")
    assert (run.reads, len(run.writes)) == ([("find_customers", {"name": "Globex"})], 2)


async def test_a_failed_look_up_is_not_taken_for_an_absent_record():
    down = Outcome(error=Notice(code="timeout", message="No answer in 30 s."))
    run = await ask(crm, "delete Globex", find_customers=down)
    assert run.writes == []
    assert "failed: No answer in 30 s." in run.answer


async def test_an_agent_without_the_linked_read_says_so():
    briefing = Briefing(task="delete Globex", user="ana", tools=[crm.writes["delete_customer"].card])
    assert "I need find_customers" in (await RulesPlanner().plan(briefing)).answer


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("CAFE MULLER", 1),
        ("muller", 1),
        ("acme", 2),
        ("labs", 3),
        ("shop 129", 36),
        ("5", 5),
        ("customer #6", 6),
    ],
)
async def test_the_sql_connector_links_in_a_table_too_long_to_list(sql, name, key):
    run = await ask(sql, f"mark {name} as Active")
    assert run.writes == [("set_status", {"id": key, "status": "active"})]


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("twin", "Twin (4) or Twin (5)"),
        ("shop", "30 rows match"),
        ("Globex", "found no record called “Globex”"),
        ("99", "found no record called “99”"),
    ],
)
async def test_the_sql_connector_links_no_ambiguous_name_and_no_row_of_another_user(sql, name, why):
    run = await ask(sql, f"mark {name} as active")
    assert run.writes == []
    assert why in run.answer


async def test_the_sql_connectors_rows_are_the_value(sql):
    run = await ask(sql, "Who is müller?")
    assert run.last.value == [{"id": 1, "name": "Café Müller", "owner": "ana", "status": None}]
