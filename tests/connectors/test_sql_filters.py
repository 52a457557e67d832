"""Constant filters, filters on users' attributes and joined rows, in all three databases."""

from decimal import Decimal

import pytest

from blastwall.tools import Conflict, Refused
from blastwall_client.errors import ConfigError
from tests.connectors.support import DECLARED, context

EU, US = ({"region": region} for region in ("EU", "US"))
CUSTOMER = 'joins.customer = { table = "customers", by = "customer_id", columns = ["region", "credit"] }\n'
ORDERS = f'writable = ["customer_id", "note"]\n{CUSTOMER}'


def eu():
    return context(directory=EU)


@pytest.fixture(
    params=["sqlite", *(pytest.param(name, marks=pytest.mark.server) for name in ("postgres", "mysql"))]
)
def shop(request):
    db = request.getfixturevalue(request.param)
    serial = "INTEGER AUTO_INCREMENT" if request.param == "mysql" else db.serial
    db.run(
        f"""CREATE TABLE customers (id {serial} PRIMARY KEY, region VARCHAR(9),
            state VARCHAR(9) DEFAULT 'new', note TEXT, deleted_at DATE, active BOOLEAN,
            credit NUMERIC(8, 2), parent_id INTEGER)""",
        f"CREATE TABLE orders (id {serial} PRIMARY KEY, customer_id INTEGER, note TEXT)",
        """INSERT INTO customers (region, state, deleted_at, active, credit, parent_id) VALUES
            ('EU', 'open', NULL, true, 10.50, NULL), ('US', 'barred', NULL, false, 0, 1),
            ('EU', 'open', '2030-01-02', true, 0, 2), (NULL, NULL, NULL, NULL, NULL, NULL)""",
        "INSERT INTO orders (customer_id) VALUES (1), (2), (3), (NULL), (99)",
    )
    return db


def test_each_kind_of_filter_limits_what_is_found(shop):
    def found(settings, table="customers", **directory):
        return shop.tools(table, settings, only="find").ids(ctx=context(directory=directory))

    for where, ids in {
        "deleted_at = { null = true }": [1, 2, 4],
        "deleted_at = { null = false }": [3],
        "deleted_at = 2030-01-02": [3],
        "active = true, credit = 10.5": [1],
        'state = ["open", "barred"]': [1, 2, 3],
        'state = { not = "barred" }': [1, 3, 4],
        'state = { not = ["barred", "open"] }': [4],
    }.items():
        assert found(f"where = {{ {where} }}") == ids, where
    by_region = 'rows.region = "user.region"'
    assert [found(by_region, region=region) for region in ("EU", ["US", "EU"])] == [[1, 3], [1, 2, 3]]
    assert [found(by_region, **none) for none in ({}, {"region": ""}, {"region": []})] == [[]] * 3
    assert found('rows.active = "user.senior"', senior=False) == [2]
    by_customer = CUSTOMER + 'rows.customer.region = "user.region"'
    assert (found(by_customer, "orders", **EU), found(by_customer, "orders")) == ([1, 3], [])
    assert found(CUSTOMER + 'where."customer.deleted_at" = { null = true }', "orders") == [1, 2]


def test_a_soft_deleted_row_is_out_of_reach_at_every_step(shop):
    tools = shop.tools("customers", 'writable = ["note"]\nwhere.deleted_at = { null = true }')
    for do, more in (("update", {"note": "x"}), ("delete", {})):
        with pytest.raises(Refused, match="There is no customers 3"):
            tools.propose(do, id=3, **more)
    done = [tools.do("update", id=1, note="x"), tools.do("insert", note="new")]
    waiting = [tools.propose("update", id=2, note="x"), tools.propose("delete", id=2)]
    rows = shop.run("UPDATE customers SET deleted_at = '2030-01-03'", "SELECT * FROM customers ORDER BY id")
    for action in waiting:
        with pytest.raises(Conflict):
            action.apply()
    for action in done:
        with pytest.raises(Conflict, match="filters keep customers"):
            action.current()
        with pytest.raises(Conflict, match="filters keep customers"):
            action.undo(force=True)
    assert shop.run("SELECT * FROM customers ORDER BY id") == rows


def test_a_write_that_marks_a_row_deleted_can_be_undone(shop):
    tools = shop.tools("customers", 'writable = ["note", "deleted_at"]\nwhere.deleted_at = { null = true }')
    noted, deleted = tools.do("update", id=1, note="x"), tools.do("update", id=1, deleted_at="2030-01-03")
    assert (tools.ids(), deleted.current()) == ([2, 4], {"deleted_at": "2030-01-03"})
    for step in (noted.current, noted.undo):
        with pytest.raises(Conflict, match="filters keep"):
            step()
    deleted.undo()
    noted.undo()
    assert shop.run("SELECT note, deleted_at FROM customers WHERE id = 1") == [(None, None)]


def test_force_does_not_unlock_a_row_that_somebody_else_has_locked(shop):
    tools = shop.tools("customers", 'writable = ["state"]\nwrite_where.state = { not = "locked" }')
    won = tools.do("update", id=1, state="won")
    shop.run("UPDATE customers SET state = 'locked' WHERE id = 1")
    with pytest.raises(Conflict, match="filters keep"):
        won.undo(force=True)
    assert shop.run("SELECT state FROM customers WHERE id = 1") == [("locked",)]


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_an_undos_preview_foresees_the_filters(shop, make_world):
    config = f"""
        [connectors.shop]
        type = "sql"
        url = "{shop.url}"
        tables.customers = {{ writable = ["note", "state"], where.state = {{ not = "gone" }} }}
        [connectors.shop.tools.edit]
        do = "update"
        table = "customers"
        {DECLARED}
    """
    world = make_world(config, "p, ana, use, edit, *, true, allow\np, ana, unasked, edit, *, true, allow\n")
    run, ana = world.outside(), world.ana
    for args in ({"id": 1, "note": "x"}, {"id": 1, "state": "gone"}, {"id": 2, "note": "x"}):
        assert run.write("edit", **args).state == "applied"
    run.finish()
    shop.run("UPDATE customers SET state = 'gone' WHERE id = 2")

    def outcomes(**how):
        return sorted(entry.outcome for entry in ana.wait(ana.undo(run=run.id, **how).id, 60).undo)

    for force in (False, True):
        assert outcomes(dry_run=True, force=force) == ["conflict", "would_undo", "would_undo"]
    assert outcomes() == ["conflict", "undone", "undone"]
    rows = shop.run("SELECT state, note FROM customers WHERE id < 3 ORDER BY id")
    assert rows == [("open", None), ("gone", "x")]


def test_an_insert_stays_within_the_filters(shop):
    settings = 'writable = ["state"]\nwhere.active = true\nwrite_where.state = ["open", "won"]\n'
    tools = shop.tools("customers", settings + 'rows.region = "user.region"')
    assert tools.do("insert", state="won", ctx=eu()).after == {"state": "won", "active": True, **EU}
    with pytest.raises(Refused, match="this value in state"):
        tools.propose("insert", state="barred", ctx=eu())
    with pytest.raises(Refused, match="outside the table's filters"):
        tools.do("insert", ctx=eu())  # The default is not one of them.
    with pytest.raises(Refused, match="several values"):
        tools.propose("insert", state="won", ctx=context(directory={"region": ["EU", "US"]}))
    assert shop.run("SELECT count(*) FROM customers") == [(5,)]


def test_only_force_or_a_later_change_takes_the_undoers_own_attribute(shop):
    settings = 'writable = ["note", "region"]\nrows.region = "user.region"\n'
    tools = shop.tools("customers", settings)
    rows = shop.run("SELECT * FROM customers ORDER BY id")
    done = [tools.do("insert", note="x", ctx=eu()), tools.do("delete", id=3, ctx=eu())]
    done.append(tools.do("update", id=1, note="x", ctx=eu()))
    for action in done:
        for directory in (US, {}):
            with pytest.raises(Conflict, match="from lee"):
                action.undo(user="lee", directory=directory, force=True)
        action.undo(user="lee", directory={})
    changed = tools.do("update", id=1, note="x", ctx=eu())
    shop.run("UPDATE customers SET note = 'Private' WHERE id = 1")
    with pytest.raises(Conflict, match="from lee"):
        changed.current(user="lee", directory=US)
    changed.undo(user="lee", force=True)
    tools.do("update", id=1, region="US", ctx=eu()).undo()
    open_to_all = shop.tools("customers", settings + "undo_any_row = true")
    open_to_all.do("update", id=1, note="x", ctx=eu()).undo(user="lee", directory={}, force=True)
    assert shop.run("SELECT * FROM customers ORDER BY id") == rows


def test_a_joined_row_is_in_results_and_attributes(shop):
    tools, first = shop.tools("orders", ORDERS), {"region": "EU", "credit": Decimal("10.5")}
    found = tools.find()
    assert found[0] == {"id": 1, "customer_id": 1, "note": None, "customer": EU | {"credit": "10.50"}}
    assert [row["customer"] for row in found[3:]] == [None, None]
    writes = [("update", {"id": 1, "note": "x"}), ("delete", {"id": 1}), ("insert", {"customer_id": 1})]
    assert [tools.propose(*write).preview.attributes["customer"] for write in writes] == [first] * 3
    assert tools.propose("update", id=5, note="x").preview.attributes["customer"] is None
    hidden_key = shop.tools("orders", f'readable = ["note"]\nwritable = ["note"]\n{CUSTOMER}', only="update")
    attributes = hidden_key.propose("update", id=1, note="x").preview.attributes
    assert attributes == {"id": 1, "note": None, "customer": first}


def test_a_filter_on_a_joined_row_holds_at_every_step(shop):
    tools = shop.tools("orders", ORDERS + 'rows.customer.region = "user.region"')
    with pytest.raises(Refused, match="There is no orders 2"):
        tools.propose("update", id=2, note="x", ctx=eu())
    for do, args in (("insert", {"customer_id": 2}), ("insert", {}), ("update", {"id": 1, "customer_id": 2})):
        with pytest.raises(Refused, match="this value in customer_id"):
            tools.propose(do, args, eu())
    waiting = [
        tools.propose(do, args | {"customer_id": 3}, eu())
        for do, args in (("insert", {}), ("update", {"id": 1}))
    ]
    deleted = tools.do("delete", id=3, ctx=eu())
    rows = shop.run("UPDATE customers SET region = 'US' WHERE id = 3", "SELECT * FROM orders ORDER BY id")
    for step in (*(action.apply for action in waiting), deleted.undo):
        with pytest.raises((Refused, Conflict), match="filters"):
            step()
    assert shop.run("SELECT * FROM orders ORDER BY id") == rows


def test_a_table_can_be_joined_to_itself(shop):
    parent = 'joins.parent = { table = "customers", by = "parent_id", columns = ["id", "region"] }\n'
    tools = shop.tools("customers", f'writable = ["note"]\n{parent}where.parent.region = "EU"')
    assert [(row["id"], row["parent"]) for row in tools.find()] == [(2, {"id": 1, **EU})]
    tools.do("update", id=2, note="x").undo()
    tools.do("delete", id=2).undo()
    assert tools.ids() == [2]


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_the_policy_reads_a_joined_field_and_denies_without_the_row(shop, make_world):
    config = f"""
        users.ana.region = "EU"
        [connectors.shop]
        type = "sql"
        url = "{shop.url}"
        tools.find_orders = {{ do = "find", table = "orders" }}
        [connectors.shop.tables.orders]
        {ORDERS}
        [connectors.shop.tools.edit_order]
        do = "update"
        table = "orders"
        {DECLARED}
    """
    policy = (
        "p, ana, use, edit_order, *, customer.region == user.region, allow\n"
        "p, ana, unasked, edit_order, *, true, allow\n"
        "p, *, read, find_orders, *, customer.region != user.region, deny\n"
    )
    run = make_world(config, policy).outside()
    assert [row["id"] for row in run.call("find_orders").result] == [1, 3]
    states = [run.write("edit_order", id=order, note="x").state for order in (1, 2, 4)]
    assert states == ["applied", "denied", "denied"]
    assert shop.run("SELECT id FROM orders WHERE note = 'x'") == [(1,)]


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_a_wrong_filter_or_join_is_named(shop):
    for settings, message in {
        "where.nte = 1": "where: the table has no column 'nte' (did you mean 'note'?)",
        'where.id = "x"': "where.id: the column cannot hold",
        "where.id = []": "where.id: must be a value",
        "where.id = { above = 1 }": "where.id: must be a value",
        CUSTOMER + "where.customer.nope = 1": "where: the table has no column 'customer.nope'",
        CUSTOMER.replace("joins.customer", "joins.note"): "joins.note: a join needs a name",
        CUSTOMER.replace('"customers"', '"clients"'): "joins.customer.table: the database has no table",
        CUSTOMER.replace('"customer_id"', '["id", "note"]'): "joins.customer: `by` needs one column",
        CUSTOMER.replace("credit", "debit"): "joins.customer.columns: 'debit' is not one of",
    }.items():
        with pytest.raises(ConfigError) as error:
            shop.tools("orders", settings, only="find")
        assert error.value.message.startswith(f"blastwall.toml: connectors.crm.tables.orders.{message}")
