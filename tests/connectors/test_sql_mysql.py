"""The sql connector on a real MySQL. One file, so that only one process of a test run starts a server."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from blastwall.tools import Conflict, Refused, RetryLater
from blastwall_client.errors import ConfigError, InvalidInput
from tests.connectors.support import context

COLUMNS = {
    "clock TIME": ("'09:15:00'", "10:00"),
    "duration TIME": ("'37:30:00'", "838:59:59"),
    "negative TIME(3)": ("'-01:30:00.25'", "-00:00:01.5"),
    "channels SET('mail', 'phone', 'chat')": ("'mail,chat'", "chat,phone"),
    "none SET('mail')": ("''", "mail"),
    "flag BIT(1)": ("b'1'", 0),
    "mask BIT(64)": ("~0", 5),
    "big BIGINT UNSIGNED": ("~0", 2**63),
    "truth BOOLEAN": ("2", 1),
    "ratio FLOAT": ("16777216 / 3", 0.1),
    "top FLOAT": ("3.402823466e38", 0.123456789012),
    "sum DOUBLE": ("0.1e0 + 0.2e0", 1e-30),
    "price DECIMAL(30, 2)": ("12345678901234567890.10", "98765432109876543210.01"),
    "day DATE": ("'0000-00-00'", "2025-01-02"),
    "seen DATETIME(3)": ("'2024-02-00 10:00:00.5'", "2025-01-02T03:04:05.25"),
    "stamp TIMESTAMP NULL": ("'2024-07-01 10:00:00'", "2025-01-02T03:04:05.75"),
    "built YEAR": ("0", "1999"),
    "mood ENUM('sad', 'glad')": ("'sad'", "glad"),
    "code CHAR(5)": ("'ab'", "cd"),
    "spaced TEXT": ("' a\\r\\n\\0\\\\ 😀 '", " é\r\n\\' "),
    "latin VARCHAR(9) CHARACTER SET latin1": ("'café '", "Müller"),
    "data LONGBLOB": ("x'00ff'", {"base64": "AQI="}),
    "doc JSON": ("""'{"n": 18446744073709551615, "x": 1e20}'""", {"b": 1, "a": "é"}),
    "void JSON": ("'null'", None),
}


def test_every_type_is_written_as_shown_and_restored_as_it_was(mysql):
    new = {column.split()[0]: value for column, (_, value) in COLUMNS.items()}
    mysql.run(
        "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'",
        f"CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, {', '.join(COLUMNS)})",
        f"INSERT INTO t VALUES (0, {', '.join(old for old, _ in COLUMNS.values())})",
    )
    dump = f"SELECT id, ratio + 0e0, top + 0e0, {', '.join(f'CAST({name} AS BINARY)' for name in new)} FROM t"
    start = mysql.run(dump)
    tools = mysql.tools("t", f"writable = {json.dumps([*new])}")
    assert tools.find()[0].items() >= {"duration": "37:30:00", "channels": "mail,chat", "flag": 1}.items()

    update = tools.do("update", new, id=0)
    assert update.current() == update.after
    written = "SELECT concat(duration), concat(channels), flag + 0, concat(price), spaced FROM t"
    assert mysql.run(written) == [("838:59:59", "phone,chat", 0, new["price"], new["spaced"])]
    assert tools.ids(duration="838:59:59", ratio=0.1, channels="chat", price=new["price"]) == [0]
    update.undo()
    assert mysql.run(dump) == start

    insert = tools.do("insert", new)
    assert (insert.receipt["target"], "warning" in insert.receipt) == ("t/1", False)
    insert.undo()
    tools.do("delete", id=0).undo()
    assert mysql.run(dump) == start


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("JSON", "JSON_OBJECT('price', 1.50)"),
        ("JSON", "JSON_ARRAY(DATE '2024-01-01')"),
        ("ENUM('a')", "'unlisted'"),
    ],
)
def test_a_row_that_could_not_come_back_is_not_deleted(mysql, column, value):
    mysql.run(
        f"CREATE TABLE t (id INT PRIMARY KEY, v {column})",
        f"INSERT INTO t VALUES (1, {value})",
    )
    tools = mysql.tools("t", 'writable = ["v"]')
    for tool, args in {"delete": {}, "update": {"v": None}}.items():
        with pytest.raises(Refused, match="could not restore the value in v"):
            tools.propose(tool, args, id=1)


def test_a_time_in_the_hour_that_comes_twice_is_restored_exactly_or_not_deleted(mysql):
    """Both read 02:30 in the server's zone, and that text can mean only one of them."""
    mysql.run(
        "CREATE TABLE t (id INT PRIMARY KEY, v TIMESTAMP)",
        "SET time_zone = '+00:00'",
        "INSERT INTO t VALUES (1, '2024-10-27 00:30:00'), (2, '2024-10-27 01:30:00')",
    )
    start, tools, refused = mysql.run("SELECT unix_timestamp(v) FROM t"), mysql.tools("t", only="delete"), []
    for number in (1, 2):
        try:
            tools.do("delete", id=number).undo()
        except Refused as refusal:
            refused.append(refusal.message)
    assert mysql.run("SELECT unix_timestamp(v) FROM t") == start
    assert ["could not restore the value in v" in message for message in refused] == [True]


def test_what_cannot_make_the_round_trip_is_refused_at_start_up(mysql):
    mysql.run(
        "CREATE TABLE t (id INT PRIMARY KEY, v TEXT, place POINT)",
        "CREATE TABLE old (id INT PRIMARY KEY) ENGINE MyISAM",
    )
    assert mysql.tools("t", 'writable = ["v"]', only="find insert").do("insert", id=1).current()["id"] == 1
    with pytest.raises(ConfigError, match=r"tools\.delete: the column 'place' has a type"):
        mysql.tools("t", only="delete")
    with pytest.raises(ConfigError, match="MyISAM table, which has no transactions"):
        mysql.tools("old", only="insert")
    mysql.url += "?charset=latin1"
    with pytest.raises(ConfigError, match="charset=utf8mb4"):
        mysql.tools("t", only="insert")


def test_a_value_that_a_lax_server_would_bend_is_refused(mysql):
    mysql.run(
        "CREATE TABLE t (id SERIAL, n TINYINT, s SET('a'), v TEXT CHARACTER SET latin1, d TIME)",
        "ALTER TABLE t ADD CHECK (n <> 3)",
    )
    tools = mysql.tools("t", 'key = ["id"]\nwritable = ["n", "s", "v", "d"]')
    with pytest.raises(InvalidInput, match="any of a"):
        tools.propose("insert", s="a,b")
    for args in ({"n": 300}, {"n": 3}, {"v": "Ω"}, {"d": "900:00"}):
        with pytest.raises(Refused):
            tools.do("insert", args)
    assert mysql.run("SELECT * FROM t") == []


def test_undoing_an_insert_does_not_cascade_into_another_database(mysql):
    [(ours,)] = mysql.run("CREATE TABLE customers (id INT PRIMARY KEY)", "SELECT database()")
    action = mysql.tools("customers", only="insert").do("insert", id=1)
    mysql.run(
        f"CREATE DATABASE {ours}_billing",
        f"CREATE TABLE {ours}_billing.invoices (c INT,"
        f" FOREIGN KEY (c) REFERENCES {ours}.customers (id) ON DELETE CASCADE)",
        f"INSERT INTO {ours}_billing.invoices VALUES (1)",
    )
    with pytest.raises(Conflict, match="invoices"):
        action.undo()
    assert mysql.run(f"SELECT * FROM {ours}_billing.invoices") == [(1,)]


def test_a_row_filter_tells_names_apart_that_differ_by_an_accent(mysql):
    mysql.run(
        "CREATE TABLE t (id INT PRIMARY KEY, owner TEXT)", "INSERT INTO t VALUES (1, 'rené'), (2, 'Rene')"
    )
    tools = mysql.tools("t", 'rows = { owner = "user" }', only="find")
    assert [tools.ids(ctx=context(user)) for user in ("rené", "rene")] == [[1], [2]]


def test_concurrent_attempts_make_one_row_and_a_held_lock_means_retry_later(mysql):
    mysql.run("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v TEXT)")
    tools = mysql.tools("t", 'writable = ["v"]')
    tools.do("insert", v="first")
    action = tools.propose("insert", v="second")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: action.write.apply(action.ctx), range(4))) == [action.find()] * 4
    update = mysql.tools("t", 'writable = ["v"]', write="timeout = 1").propose("update", id=1, v="mine")
    with mysql.engine.connect() as colleague:
        colleague.exec_driver_sql("UPDATE t SET v = 'theirs'")
        with pytest.raises(RetryLater):
            update.apply()
    assert mysql.run("SELECT v FROM t ORDER BY id") == [("first",), ("second",)]
