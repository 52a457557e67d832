"""Types and names: whatever a table holds is shown one way, and comes back unchanged."""

import json

import pytest

from blastwall.tools import Refused
from blastwall_client.errors import InvalidInput

COMMON = {
    "flag BOOLEAN": ("TRUE", False),
    "ratio REAL": ("0.1", 0.123456789012),
    "price NUMERIC(10, 2)": ("19.9", "100"),
    "exact NUMERIC": ("0.123456789012345", 1e20),
    "day DATE": ("'2024-02-29'", "2025-01-02"),
    "seen TIMESTAMP": ("'2024-01-01T10:00:00.5'", "2025-01-02T03:04:05.25"),
    "clock TIME": ("'10:00'", "03:04:05.5"),
    "doc JSON": ("""'{"a": [1, null]}'""", {"base64": True, "é": 1.5}),
    "code CHAR(5)": ("'ab'", "cd"),
    "blank TEXT": ("NULL", ""),
    "spaced TEXT": ("' a\r\n\tb\r '", " c\r\n "),
    "tight JSON": ("""'{"b":1.50,"a":0.12345678901234567890123,"a":"\\u00e9"}'""", {"exact_text": "1"}),
    "void JSON": ("'null'", None),
}
SQLITE = {
    "data BLOB": ("x'00ff'", {"base64": "AQI="}),
    "untyped": ("7", "seven"),
    "vague DATETIME": ("'last week'", "2025-01-02T03:04:05Z"),
    "amount NUMERIC(6, 2)": ("1.23456", 2),
    "huge REAL": ("1e999", 3),
    "boundless": ("-1e999", "x"),
    "worded REAL": ("'nan'", 1),
    "grouped NUMERIC": ("'1_000'", 1),
    "packed JSON": ("x'0c'", [1]),
    "broken JSON": ("'not JSON'", "text"),
}
POSTGRES = {
    "data BYTEA": ("'\\x00ff'", {"base64": "AQI="}),
    "until TIMESTAMPTZ": ("'infinity'", "2025-01-02T03:04:05+02:00"),
    "uid UUID": ("gen_random_uuid()", "AAAAAAAA-0000-0000-0000-000000000000"),
    "tags TEXT[]": ("ARRAY['a b', NULL]", "{x, y}"),
    "span INTERVAL": ("'1 month 2 hours'", "90 minutes"),
    "meta JSONB NOT NULL": ("'null'", {"b": 1, "a": 1e20}),
    "odd FLOAT8": ("'NaN'", 1),
    "mood mood": ("'sad'", "glad"),
    "count positive": ("1", 2),
    "scaled NUMERIC": ("1.500", 2),
    "long JSONB": ("""'{"n": 12345678901234567890.10}'""", {"n": 1e-7}),
    "late TIMETZ": ("'24:00:00-03:30'", "03:04:05+02:00"),
    "ancient DATE": ("'0044-03-15 BC'", "2025-01-02"),
    "mask BIT(3)": ("'101'", "011"),
    "cash MONEY": ("'1.50'", "$2.00"),
    "shifted INT[]": ("'[0:1]={1,2}'", "{3}"),
    "sum FLOAT8": ("0.1::float8 + 0.2", 0.3),
}


def test_every_type_is_written_as_shown_and_restored_as_it_was(db):
    columns = COMMON | (SQLITE if db.is_sqlite else POSTGRES)
    if not db.is_sqlite:
        db.run("CREATE TYPE mood AS ENUM ('sad', 'glad')", "CREATE DOMAIN positive AS INT CHECK (VALUE > 0)")
    new = {column.split()[0]: value for column, (_, value) in columns.items()}
    definitions = ", ".join(columns)
    db.run(
        f"CREATE TABLE t (id INT PRIMARY KEY, {definitions}, twice INT GENERATED ALWAYS AS (id * 2) STORED)",
        f"INSERT INTO t (id, {', '.join(new)}) VALUES (1, {', '.join(old for old, _ in columns.values())})",
    )
    dump = "SELECT * FROM t" if db.is_sqlite else "SELECT t::text FROM t"
    start = db.run(dump)
    tools = db.tools("t", f"writable = {json.dumps(['id', *new])}")

    update = tools.do("update", new, id=1)
    assert "warning" not in update.receipt
    assert update.current() == update.after
    assert (update.payload["price"], update.after["price"]) == (100, "100.00")
    assert update.preview.attributes["price"] == 19.9
    for name in new.keys() & tools.toolkit.reads["find"].card.schema["properties"].keys():
        assert tools.ids({name: update.after[name] if name in ("tags", "span") else new[name]}) == [1], name
    update.undo()
    assert db.run(dump) == start

    insert = tools.do("insert", new, id=2)
    assert insert.current().items() >= insert.after.items()
    insert.undo()
    tools.do("delete", id=1).undo()
    assert db.run(dump) == start


def test_enums_and_choices_are_in_the_schema(postgres):
    postgres.run(
        "CREATE TYPE m AS ENUM ('a', 'b')", "CREATE TABLE t (id INT PRIMARY KEY, m m NOT NULL, c TEXT)"
    )
    tools = postgres.tools("t", 'writable = ["m", "c"]\nchoices = { c = ["x", "y"] }')
    properties = tools.toolkit.writes["update"].card.schema["properties"]
    assert properties["m"]["enum"] == ["a", "b"]
    assert properties["c"]["anyOf"][0]["enum"] == ["x", "y"]
    assert "default" not in properties["c"]
    with pytest.raises(InvalidInput):
        tools.propose("insert", id=1, m="a", c="z")


def test_values_that_would_be_rounded_or_rejected_are_not_written(postgres):
    postgres.run("CREATE TABLE t (id SERIAL PRIMARY KEY, p NUMERIC(4, 2), at TIMESTAMP, s TEXT, n SMALLINT)")
    tools = postgres.tools("t", 'writable = ["p", "at", "s", "n"]')
    for args in ({"p": 1.234}, {"p": 100}, {"at": "2025-01-01T00:00:00+02:00"}):
        with pytest.raises(InvalidInput):
            tools.propose("insert", args)
    for args in ({"s": "a\0b"}, {"n": 70_000}):
        with pytest.raises(Refused):
            tools.do("insert", args)
    assert postgres.run("SELECT * FROM t") == []


def test_a_number_that_sqlite_would_round_is_not_written(sqlite):
    sqlite.run("CREATE TABLE t (id INTEGER PRIMARY KEY, p NUMERIC)")
    with pytest.raises(Refused, match="would round"):
        sqlite.tools("t", 'writable = ["p"]').propose("insert", p="12345678901234567.89")


def test_a_servers_own_way_of_printing_loses_nothing(postgres):
    postgres.run(
        "CREATE TABLE t (id INT PRIMARY KEY, sum FLOAT8, at TIMESTAMPTZ)",
        "INSERT INTO t VALUES (1, 0.1::float8 + 0.2, '1890-01-02 03:04+00')",
    )
    start = postgres.run("SELECT * FROM t")
    postgres.url = postgres.url.replace(
        "-csearch", "-cextra_float_digits%3D0+-cDateStyle%3DSQL+-cTimeZone%3DAsia/Kolkata+-csearch"
    )
    postgres.tools("t", only="delete").do("delete", id=1).undo()
    assert postgres.run("SELECT * FROM t") == start


def test_odd_column_names_become_plain_arguments(db):
    arguments = {name: name for name in ("schema", "json", "model_x", "apply", "table", "page", "_x", "a_b")}
    arguments |= {"a b": "a_b_", "class": "class_", "ctx": "ctx_", "2nd (%)": "column_2nd_"}
    db.run("CREATE TABLE t (id INT PRIMARY KEY, " + ", ".join(f'"{name}" TEXT' for name in arguments) + ")")
    tools = db.tools("t", f"writable = {json.dumps(['id', *arguments])}")
    tools.do("insert", id=1)
    values = {argument: name for name, argument in arguments.items()}
    tools.do("update", values, id=1)
    tools.do("delete", id=1).undo()
    assert tools.find(values, page_=1) == [{"id": 1} | {name: name for name in arguments}]


def test_composite_keys_with_odd_characters_have_targets_of_their_own(db):
    db.run("CREATE TABLE t (a TEXT, b TEXT, v TEXT, PRIMARY KEY (a, b))")
    tools = db.tools("t", 'writable = ["v"]')
    keys = [("x/y", "*"), ("x", "y/*"), ("x%2Fy", "*"), ("x" * 600, "1"), ("x" * 600, "2")]
    targets = [tools.do("insert", a=a, b=b).receipt["target"] for a, b in keys]
    assert targets[:2] == ["t/x%2Fy/%2A", "t/x/y%2F%2A"]
    assert len(set(targets)) == len(keys)
    tools.do("update", a="x/y", b="*", v="new")
    assert db.run("SELECT a, b FROM t WHERE v = 'new'") == [("x/y", "*")]


def test_a_generated_uuid_names_the_row(postgres):
    postgres.run("CREATE TABLE t (id UUID PRIMARY KEY DEFAULT gen_random_uuid(), v TEXT)")
    action = postgres.tools("t", 'writable = ["v"]').do("insert", v="x")
    assert postgres.run("SELECT 't/' || id FROM t") == [(action.receipt["target"],)]
    action.undo()
    assert postgres.run("SELECT * FROM t") == []
