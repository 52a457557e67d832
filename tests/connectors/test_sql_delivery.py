"""Repeats, races and failures: what is reported must be true of the database."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa

from blastwall.tools import Refused, RetryLater
from tests.connectors.proxy import Proxy


def test_a_repeat_gives_the_first_receipt_and_writes_nothing(db, crm):
    action = crm.propose("update", id=1, status="won")
    assert action.find() is None
    receipt = action.apply().receipt
    db.run("UPDATE customers SET status = 'lead', owner = 'ben' WHERE id = 1")
    assert action.apply().receipt == action.find() == receipt
    assert db.run("SELECT status FROM customers WHERE id = 1") == [("lead",)]
    assert db.run("SELECT write_key, run_id, user_name FROM blastwall_keys") == [
        (action.ctx.key, "run-1", "ana")
    ]


def test_concurrent_attempts_make_one_row_even_as_the_first_writes_ever(db):
    db.run(f"CREATE TABLE tickets (id {db.serial} PRIMARY KEY, title TEXT)")
    action = db.tools("tickets", 'writable = ["title"]').propose("insert", title="Help")
    with ThreadPoolExecutor(6) as pool:
        receipts = list(pool.map(lambda _: action.write.apply(action.ctx), range(6)))
    assert db.run("SELECT title FROM tickets") == [("Help",)]
    assert receipts == [action.find()] * 6


def test_a_lock_that_is_not_released_means_retry_later(db):
    tools = db.tools("customers", 'writable = ["notes"]', only="update", write="timeout = 1")
    action = tools.propose("update", id=1, notes="new")
    with db.engine.connect() as colleague:
        colleague.exec_driver_sql("UPDATE customers SET touched = 1")
        with pytest.raises(RetryLater):
            action.apply()
    assert action.find() is None
    assert action.apply().current() == {"notes": "new"}


def test_a_deferred_constraint_is_a_refusal(db):
    db.run(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, c INT REFERENCES customers DEFERRABLE INITIALLY DEFERRED)"
    )
    with pytest.raises(Refused):
        db.tools("t", 'writable = ["id", "c"]').do("insert", id=1, c=99)
    assert db.run("SELECT * FROM t") == db.run("SELECT * FROM blastwall_keys") == []


@pytest.fixture
def proxied(postgres):
    """A proposed insert, and the proxy between it and PostgreSQL."""
    postgres.run("CREATE TABLE t (id SERIAL PRIMARY KEY, v TEXT)")
    url = sa.make_url(postgres.url)
    with Proxy(url.port) as proxy:
        postgres.url = (
            url.set(port=proxy.port).update_query_dict({"sslmode": "disable"}).render_as_string(False)
        )
        tools = postgres.tools("t", 'writable = ["v"]')
        tools.do("insert", v="first")
        yield tools.propose("insert", v="second"), proxy


def test_a_lost_commit_reply_is_in_doubt_and_then_found(postgres, proxied):
    action, proxy = proxied
    proxy.lose_reply_to = b"COMMIT"
    with pytest.raises(ConnectionError):
        action.apply()
    proxy.lose_reply_to = None
    assert action.find() == action.apply().receipt
    assert postgres.run("SELECT v FROM t ORDER BY id") == [("first",), ("second",)]


def test_a_connection_lost_before_the_commit_means_retry_later(postgres, proxied):
    action, proxy = proxied
    proxy.lose_reply_to = b"INSERT INTO t"
    with pytest.raises(RetryLater):
        action.apply()
    proxy.lose_reply_to = b""  # Now not even a new connection gets through.
    with pytest.raises(RetryLater):
        action.apply()
    assert postgres.run("SELECT v FROM t") == [("first",)]


def test_an_account_that_may_not_create_tables_works_with_the_documented_one(postgres):
    """PostgreSQL holds an owner to the privileges that it has left itself, so no second role is needed."""
    [(schema,)] = postgres.run("CREATE TABLE t (id INTEGER PRIMARY KEY)", "SELECT current_schema()")
    forbid = f"REVOKE CREATE ON SCHEMA {schema} FROM CURRENT_USER"
    postgres.run(forbid)
    action = postgres.tools("t", only="insert").propose("insert", id=1)
    with pytest.raises(Refused, match="create it by hand"):
        action.apply()

    manual = (Path(__file__).parents[2] / "docs/reference/sql.md").read_text()
    create, grant = re.search(r"```sql\n(.*?)(GRANT .*?)```", manual, re.DOTALL).groups()
    postgres.run(
        f"GRANT CREATE ON SCHEMA {schema} TO CURRENT_USER",
        create,
        forbid,
        "REVOKE ALL ON blastwall_keys FROM CURRENT_USER",
        grant.replace("crm_account", "CURRENT_USER"),
    )
    action.apply()
    assert postgres.run("SELECT * FROM t") == [(1,)]
    action.undo()
    assert postgres.run("SELECT * FROM t") == []
