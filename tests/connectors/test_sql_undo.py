from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import sqlalchemy as sa

from blastwall.tools import Conflict, Refused

EVERYTHING = "SELECT id, name, owner, status, notes, secret FROM customers ORDER BY id"


def test_undoing_newest_first_restores_the_table_whatever_volatile_columns_do(db, crm):
    start = db.run(EVERYTHING)
    actions = [crm.do("insert", name="New"), crm.do("update", id=4, status="won"), crm.do("delete", id=1)]
    db.run("UPDATE customers SET touched = 1")
    for action in reversed(actions):
        action.undo()
    assert db.run(EVERYTHING) == start
    assert actions[0].current() is None


def test_an_undo_keeps_a_later_edit_unless_forced(db, crm):
    action = crm.do("update", id=1, status="won")
    db.run("UPDATE customers SET status = 'lost', notes = 'theirs' WHERE id = 1")
    with pytest.raises(Conflict):
        action.undo()
    assert db.run("SELECT status FROM customers WHERE id = 1") == [("lost",)]
    action.undo(force=True)
    assert db.run("SELECT status, notes FROM customers WHERE id = 1") == [("lead", "theirs")]


def test_force_overwrites_what_it_has_seen_and_no_more(db, crm):
    def race(action, edit):
        seen = action.current() or {}
        db.run(edit)
        with pytest.raises(Conflict, match="just changed"):
            action.undo(force=True, seen=seen)
        action.undo(force=True, seen=action.current())

    start = db.run(EVERYTHING)
    race(crm.do("update", id=1, name="Ours"), "UPDATE customers SET name = 'Theirs' WHERE id = 1")
    race(crm.do("insert", name="New"), "UPDATE customers SET name = 'Theirs' WHERE id = 4")
    db.run("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)", "INSERT INTO t VALUES (1, 'old')")
    race(db.tools("t", only="delete").do("delete", id=1), "INSERT INTO t VALUES (1, 'theirs')")
    assert (db.run(EVERYTHING), db.run("SELECT v FROM t")) == (start, [("old",)])


@pytest.mark.parametrize("force", [False, True])
def test_undoing_an_update_never_brings_a_deleted_row_back(db, crm, force):
    action = crm.do("update", id=1, status="won")
    db.run("DELETE FROM customers WHERE id = 1")
    with pytest.raises(Conflict, match="deleted"):
        action.undo(force=force)
    assert crm.ids() == []


def test_an_edit_that_commits_while_the_undo_runs_survives(db, crm):
    action = crm.do("update", id=1, status="won")
    locking = Event()

    def notice(_connection, _cursor, statement, *_):
        if "BEGIN IMMEDIATE" in statement or "FOR UPDATE" in statement:
            locking.set()

    with db.engine.connect() as colleague, ThreadPoolExecutor() as pool:
        colleague.exec_driver_sql("UPDATE customers SET status = 'lost' WHERE id = 1")
        sa.event.listen(action.tool.model.table.database._engine, "before_cursor_execute", notice)
        undoing = pool.submit(action.undo)
        assert locking.wait(20)
        colleague.commit()
        assert isinstance(undoing.exception(), Conflict)
    assert db.run("SELECT status FROM customers WHERE id = 1") == [("lost",)]


def test_a_repeated_undo_does_nothing_even_if_the_value_is_back(db, crm):
    action = crm.do("update", id=1, status="won")
    action.undo()
    db.run("UPDATE customers SET status = 'won' WHERE id = 1")
    action.undo()
    assert db.run("SELECT status FROM customers WHERE id = 1") == [("won",)]


def test_an_undoer_outside_the_row_filter_sees_and_undoes_the_write(db, crm):
    action = crm.do("update", id=1, status="won")
    assert action.current(user="lead") == {"status": "won"}
    action.undo(user="lead")
    assert db.run("SELECT status FROM customers WHERE id = 1") == [("lead",)]
    assert db.run("SELECT user_name FROM blastwall_keys ORDER BY 1") == [("ana",), ("lead",)]


@pytest.mark.parametrize("column", ["notes", "secret"])
def test_undoing_an_insert_keeps_a_row_edited_in_any_column(db, crm, column):
    action = crm.do("insert", name="New")
    db.run(f"UPDATE customers SET {column} = 'theirs' WHERE id = 4")
    with pytest.raises(Conflict):
        action.undo()
    assert crm.ids() == [1, 4]
    action.undo(force=True)
    assert crm.ids() == [1]


def test_undoing_an_insert_keeps_an_identical_row_that_reused_its_id(db):
    db.run("CREATE TABLE tags (id TEXT PRIMARY KEY)")
    tools = db.tools("tags", only="find insert delete")
    first, deletion, second = (
        tools.do("insert", id="a"),
        tools.do("delete", id="a"),
        tools.do("insert", id="a"),
    )
    with pytest.raises(Conflict, match="another row"):
        first.undo()
    assert tools.ids() == ["a"]
    for action in (second, deletion, first):
        action.undo()
    assert tools.ids() == []


def test_undoing_an_insert_does_not_cascade_into_rows_added_since(db):
    db.run("CREATE TABLE calls (customer INTEGER REFERENCES customers ON DELETE CASCADE)")
    action = db.tools("customers", 'writable = ["name"]').do("insert", name="New")
    db.run("INSERT INTO calls VALUES (4)")
    with pytest.raises(Conflict, match="calls"):
        action.undo()
    assert db.run("SELECT * FROM calls") == [(4,)]


def test_undoing_an_insert_does_not_cascade_into_another_schema_or_a_newer_table(postgres):
    [(ours,)] = postgres.run(
        "CREATE TABLE customers (id SERIAL PRIMARY KEY, name TEXT)", "SELECT current_schema()"
    )
    action = postgres.tools("customers", 'writable = ["name"]').do("insert", name="New")
    postgres.run(
        f"CREATE SCHEMA {ours}_billing",
        f"CREATE TABLE {ours}_billing.invoices (customer INT REFERENCES customers ON DELETE CASCADE)",
        f"INSERT INTO {ours}_billing.invoices VALUES (1)",
    )
    with pytest.raises(Conflict, match="invoices"):
        action.undo()
    assert postgres.run(f"SELECT * FROM {ours}_billing.invoices") == [(1,)]
    action.undo(force=True)
    assert postgres.run("SELECT * FROM customers") == []


@pytest.mark.parametrize("rule", ["CASCADE", "SET NULL"])
def test_a_cascade_into_rows_that_the_account_cannot_see_is_noticed(postgres, rule):
    postgres.run(
        "CREATE TABLE customers (id INT PRIMARY KEY)",
        f"CREATE TABLE invoices (customer INT REFERENCES customers ON DELETE {rule})",
    )
    tools = postgres.tools("customers", only="insert delete")
    billed, unbilled = tools.do("insert", id=1), tools.do("insert", id=2)
    postgres.run(
        "INSERT INTO invoices VALUES (1)",
        "ALTER TABLE invoices ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
    )
    with pytest.raises(Conflict, match="invoices"):
        billed.undo()
    with pytest.raises(Refused, match="invoices"):
        tools.do("delete", id=1)
    unbilled.undo()
    postgres.run("ALTER TABLE invoices DISABLE ROW LEVEL SECURITY")
    assert postgres.run("SELECT * FROM customers") == postgres.run("SELECT * FROM invoices") == [(1,)]


def test_a_delete_cascades_only_if_the_tool_says_so_and_is_then_tier_3(db):
    db.run("CREATE TABLE calls (customer INTEGER REFERENCES customers ON DELETE CASCADE)")
    tools = db.tools("customers", only="delete", write="tier = 2")
    previewed = tools.propose("delete", id=1)
    db.run("INSERT INTO calls VALUES (1)")
    for attempt in (previewed.apply, lambda: tools.propose("delete", id=1)):
        with pytest.raises(Refused, match="Rows of calls refer"):
            attempt()
    assert db.run("SELECT * FROM calls") == [(1,)]
    action = db.tools("customers", only="delete", write="tier = 2\ncascade = true").do("delete", id=1)
    assert (action.preview.tier, db.run("SELECT * FROM calls")) == (3, [])


def test_a_delete_is_tier_3_and_restores_unreadable_columns_without_showing_them(db, crm):
    action = crm.do("delete", id=1)
    assert action.tool.options.tier == 3
    assert action.before["notes"] == "old"
    assert "hidden" not in str(action.before)
    assert action.current() is None
    action.undo()
    assert action.current() == action.before
    assert db.run("SELECT secret FROM customers WHERE id = 1") == [("hidden",)]


def test_unreadable_columns_are_not_guessed_under_another_secret_key(db, crm, monkeypatch):
    action = crm.do("delete", id=1)
    monkeypatch.setenv("BLASTWALL_SECRET_KEY", "another made-up key, of enough characters")
    with pytest.raises(Refused, match="another secret key"):
        action.undo()
    assert crm.ids() == []


def test_a_value_that_a_trigger_changes_is_reported_and_not_passed_off_as_restored(sqlite):
    sqlite.run("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)", "INSERT INTO t VALUES (1, 'Old')")
    sqlite.run("CREATE TRIGGER small AFTER UPDATE ON t BEGIN UPDATE t SET v = lower(v); END")
    action = sqlite.tools("t", 'writable = ["v"]').do("update", id=1, v="New")
    assert "does not hold v as sent" in action.receipt["warning"]
    with pytest.raises(Conflict, match="would not hold v"):
        action.undo()
    assert sqlite.run("SELECT v FROM t") == [("new",)]
    action.undo(force=True)
    assert sqlite.run("SELECT v FROM t") == [("old",)]


def test_a_merge_tells_what_a_trigger_stored_from_an_edit(sqlite):
    sqlite.run(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, w TEXT)", "INSERT INTO t VALUES (1, 'a', 'b')"
    )
    sqlite.run("CREATE TRIGGER small AFTER UPDATE ON t BEGIN UPDATE t SET v = lower(v); END")
    action = sqlite.tools("t", 'writable = ["v", "w"]').do("update", id=1, v="New", w="ours")
    sqlite.run("UPDATE t SET w = 'theirs'")
    with pytest.raises(Conflict):
        action.undo(before={"w": "b"}, after={"w": "ours"})
    action.undo(before={"v": "a"}, after={"v": "New"})
    assert sqlite.run("SELECT v, w FROM t") == [("a", "theirs")]


def test_undoing_a_delete_keeps_the_row_that_took_its_key_unless_forced(db):
    db.run("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)", "INSERT INTO t VALUES (1, 'old')")
    action = db.tools("t", only="delete").do("delete", id=1)
    db.run("INSERT INTO t VALUES (1, 'theirs')")
    with pytest.raises(Conflict):
        action.undo()
    assert db.run("SELECT v FROM t") == [("theirs",)]
    action.undo(force=True)
    assert db.run("SELECT v FROM t") == [("old",)]


def test_an_update_resolved_by_a_person_can_be_undone_without_its_receipt(db, crm):
    action = crm.do("update", id=1, status="won")
    action.receipt = {}
    action.undo()
    assert db.run("SELECT status FROM customers WHERE id = 1") == [("lead",)]


def test_an_insert_without_its_receipt_is_not_undone_by_guessing_the_row(crm):
    action = crm.do("insert", name="New")
    action.receipt = {}
    with pytest.raises(Refused, match="which customer"):
        action.undo()
    assert crm.ids() == [1, 4]
