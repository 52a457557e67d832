import pytest

from blastwall.tools import Conflict, Refused
from blastwall_client.errors import ConfigError, InvalidInput
from tests.connectors.support import DECLARED, context


def test_an_update_shows_and_changes_only_what_was_given(db, crm):
    action = crm.do("update", id=1, status="won")
    assert action.payload == {"id": 1, "status": "won"}
    assert (action.before, action.after) == ({"status": "lead"}, {"status": "won"})
    assert action.current() == action.after
    assert action.preview.target == action.receipt["target"] == "customer/1"
    assert action.preview.attributes["owner"] == "ana"
    assert "secret" not in action.preview.attributes
    assert db.run("SELECT status, notes FROM customers WHERE id = 1") == [("won", "old")]


def test_null_clears_a_column(db, crm):
    crm.do("update", id=1, notes=None)
    assert db.run("SELECT status, notes FROM customers WHERE id = 1") == [("lead", None)]


@pytest.mark.parametrize(
    "args", [{}, {"owner": "ben"}, {"name": None}, {"name": "x" * 41}, {"id": 2**70, "notes": "x"}]
)
def test_arguments_that_the_table_cannot_take_are_invalid(crm, args):
    with pytest.raises(InvalidInput):
        crm.propose("update", {"id": 1} | args)


def test_someone_elses_row_looks_like_a_missing_one(crm):
    for number in (2, 99):
        with pytest.raises(Refused, match=f"There is no customer {number}"):
            crm.propose("update", id=number, status="won")
        with pytest.raises(Refused, match=f"There is no customer {number}"):
            crm.propose("delete", id=number)


def test_write_rows_limits_writes_and_not_reads(db):
    tools = db.tools("customers", 'writable = ["name", "notes"]\nwrite_rows = { owner = "user" }')
    assert tools.ids() == [1, 2, 3]
    with pytest.raises(Refused, match="ana may not change customers 2"):
        tools.propose("update", id=2, notes="x")


@pytest.mark.parametrize("edit", ["status = 'lost'", "owner = 'ben'"])
def test_a_row_changed_or_reassigned_since_the_preview_is_a_conflict(db, crm, edit):
    actions = [crm.propose("update", id=1, status="won"), crm.propose("delete", id=1)]
    db.run(f"UPDATE customers SET {edit} WHERE id = 1")
    edited = db.run("SELECT * FROM customers")
    for action in actions:
        with pytest.raises(Conflict):
            action.apply()
        assert action.find() is None
    assert db.run("SELECT * FROM customers") == edited


def test_an_insert_fills_the_users_columns_and_shows_them(db):
    settings = 'writable = ["name", "owner"]\nrows = { owner = "user.team" }\nfill = { notes = "user" }'
    tools = db.tools("customers", settings)
    action = tools.do("insert", name="New", ctx=context(directory={"team": "north"}))
    assert action.after == {"name": "New", "owner": "north", "notes": "ana"}
    assert (action.preview.target, action.receipt["target"]) == ("customers/new", "customers/4")
    assert action.current().items() >= (action.after | {"status": "lead"}).items()
    assert db.run("SELECT owner, notes FROM customers WHERE id = 4") == [("north", "ana")]
    with pytest.raises(InvalidInput, match="owner: unknown key"):
        tools.propose("insert", name="Other", owner="south")
    with pytest.raises(Refused, match=r"ana has no user\.team"):
        tools.propose("insert", name="Other")


REFUNDS = """
[connectors.shop]
type = "sql"
url = "{url}"
tables.refunds = {{ record = "refund", writable = ["order_id", "amount"] }}

[connectors.shop.tools.repay]
do = "insert"
table = "refunds"
amount = "amount"
target = "order/{{order_id}}"
"""


def test_inserts_with_a_target_have_a_total_for_each_and_are_undone_by_their_row(sqlite, make_world):
    sqlite.run("CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id INT, amount NUMERIC(8, 2))")
    policy = (
        "p, ana, use, repay, order/*, total.target <= 100, allow\np, ana, unasked, repay, *, true, allow\n"
    )
    world = make_world(REFUNDS.format(url=sqlite.url) + DECLARED, policy)
    ana = world.rig.client("ana")
    run = ana.start("Refunds", planner="external").id
    calls = [
        ana.call(run, step, "repay", {"order_id": order, "amount": 50 + step})
        for step, order in enumerate([7, 8, 7], 1)
    ]
    assert [call.action.state for call in calls] == ["applied", "applied", "denied"]
    assert [call.action.target for call in calls[:2]] == ["refund/1", "refund/2"]
    ana.finish(run)
    ana.wait(ana.undo(target="refund/1").id)
    assert sqlite.run("SELECT order_id FROM refunds") == [(8,)]


def test_an_insert_says_whether_all_calls_share_its_target(sqlite):
    sqlite.run("CREATE TABLE t (id INTEGER PRIMARY KEY, code TEXT)")

    def tools(write="", table=""):
        return sqlite.tools("t", f'writable = ["code"]\n{table}', only="insert", write=write)

    by_code = tools('target = "order/{code}"')
    kinds = [tools(), tools('target = "refunds"'), by_code, tools(table='key = ["code"]')]
    assert [one.toolkit.writes["insert"].model.shares_target for one in kinds] == [True, True, False, False]
    assert by_code.propose("insert", code="a/*").preview.target == "order/a%2F%2A"
    with pytest.raises(Refused, match="Give code"):
        by_code.propose("insert", code=None)
    with pytest.raises(ConfigError, match="target: 'cod' is not one of: code"):
        tools('target = "order/{cod}"')


def test_a_writable_filter_column_can_hand_a_row_over_and_be_undone(db):
    tools = db.tools("customers", 'writable = ["owner"]\nrows = { owner = "user" }', only="find update")
    action = tools.do("update", id=1, owner="ben")
    assert tools.ids() == []
    assert action.current() == {"owner": "ben"}
    action.undo()
    assert tools.ids() == [1]


@pytest.mark.parametrize("args", [{"status": "bad"}, {"name": "Ωμέγα"}])
def test_a_broken_constraint_is_refused_without_quoting_the_row(crm, args):
    action = crm.propose("update", args, id=1)
    with pytest.raises(Refused) as refusal:
        action.apply()
    assert "hidden" not in refusal.value.message
    assert action.find() is None


def test_an_update_never_changes_the_key(db):
    with pytest.raises(ConfigError, match="not part of the key"):
        db.tools("customers", 'key = ["name"]\nwritable = ["name"]', only="update")
    tools = db.tools("customers", 'key = ["name"]\nwritable = ["name", "notes"]', only="update")
    assert tools.do("update", name="Ωμέγα", notes="new").after == {"notes": "new"}


def test_a_key_that_is_not_unique_changes_nothing(db):
    tools = db.tools("customers", 'key = ["status"]', only="delete")
    with pytest.raises(Refused, match="not unique"):
        tools.do("delete", status="lead")


def test_sqlite_never_replaces_someone_elses_row(sqlite):
    sqlite.run(
        "CREATE TABLE t (id TEXT PRIMARY KEY ON CONFLICT REPLACE, v TEXT)", "INSERT INTO t VALUES ('a', 'x')"
    )
    with pytest.raises(Refused):
        sqlite.tools("t", 'writable = ["v"]').do("insert", id="a", v="mine")
    assert sqlite.run("SELECT * FROM t") == [("a", "x")]
