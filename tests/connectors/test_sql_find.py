import pytest

from blastwall.tools import Refused
from blastwall_client.errors import InvalidInput
from tests.connectors.support import context


def test_find_gives_only_the_users_rows_and_the_readable_columns(crm):
    assert crm.find() == [
        {"id": 1, "name": "Café Müller", "owner": "ana", "status": "lead", "notes": "old", "touched": None}
    ]
    assert crm.find(owner="ben") == []
    assert crm.find(ctx=context("x' OR '1'='1")) == []
    with pytest.raises(InvalidInput, match="secret: unknown key"):
        crm.find(secret="h")


def test_text_matches_any_part_ignoring_case_and_accents_and_has_no_wildcards(db):
    tools = db.tools("customers", only="find")
    expected = {"CAFE MULL": [1], "ácme": [2], "ΩΜΕΓ": [3], "%": [2], "_": [2], "c%r": [], "\\": []}
    assert {text: tools.ids(name=text) for text in expected} == expected
    assert tools.ids(notes="") == [1, 2, 3]
    assert tools.ids(id="2", status="LEAD") == [2]


def test_a_list_over_the_limit_is_never_cut_in_silence(db):
    tools = db.tools("customers", only="find", find="limit = 2")
    with pytest.raises(Refused, match="3 rows match"):
        tools.find()
    assert [tools.ids(page=page) for page in (1, 2, 3)] == [[1, 2], [3], []]
    assert tools.ids(name="c") == [1, 2]


def test_a_directory_field_that_is_missing_or_unfit_matches_nothing(db):
    db.run("UPDATE customers SET touched = 7 WHERE id = 2")
    tools = db.tools("customers", 'rows = { touched = "user.ids.crm" }', only="find")
    directories = [{"ids": {"crm": 7}}, {"ids": {"crm": "7"}}, {"ids": {"crm": "x"}}, {"ids": {}}, {}]
    assert [tools.ids(ctx=context(directory=fields)) for fields in directories] == [[2], [2], [], [], []]


def test_a_view_without_a_key_can_be_read(db):
    db.run("CREATE VIEW names AS SELECT name FROM customers WHERE id < 3")
    assert db.tools("names", only="find").find(name="acme") == [{"name": "100% Acme_Co"}]
