"""Getting 200 damaged records back after 30 later edits, in three ways: python -m benchmarks.recovery."""

import logging
import random
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from blastwall.infra.logs import configure_logs
from blastwall.testing import LocalStack, Rig

_WAYS = ("plain", "force", "merge")
_COLUMNS = ("stage", "owner", "phone")
_RECORDS, _A_RUN, _TWICE = 200, 50, 40
_EDITS = {("stage",): 8, ("owner",): 8, ("stage", "owner"): 4, ("phone",): 5}
"""How many records have these columns changed by a colleague."""
_MENDED = 5
"""How many more a colleague puts right by hand."""
_TABLE = """
[connectors.crm.tables.{way}]
writable = ["stage", "owner"]
[connectors.crm.tools.update_{way}]
do = "update"
table = "{way}"
owner = "lee"
on_misfire = "Undo."
cap = 50
rate = "999/hour"
"""
_CONFIG = 'knowledge.embeddings = false\n[connectors.crm]\ntype = "sql"\nurl = "sqlite:///crm.db"\n'
_POLICY = (
    "p, ana, use, *, *, true, allow\np, ana, unasked, *, *, true, allow\np, lee, undo, *, *, true, allow"
)

_Cells = dict[tuple[int, str], str]


def main(seed: int = 1) -> None:
    configure_logs(logging.ERROR)
    with (
        TemporaryDirectory() as scratch,
        LocalStack(Path(scratch, "servers")) as servers,
        closing(sqlite3.connect(Path(scratch, "crm.db"), isolation_level=None, timeout=30)) as crm,
    ):
        for way in _WAYS:
            crm.execute(f"CREATE TABLE {way} (id INTEGER PRIMARY KEY, stage TEXT, owner TEXT, phone TEXT)")
            rows = [(n, *(f"{column} {n}" for column in _COLUMNS)) for n in range(1, _RECORDS + 1)]
            crm.executemany(f"INSERT INTO {way} VALUES (?, ?, ?, ?)", rows)  # noqa: S608 (our own names)
        Path(scratch, "blastwall.toml").write_text(_CONFIG + "".join(_TABLE.format(way=way) for way in _WAYS))
        Path(scratch, "policy.csv").write_text(_POLICY)
        with Rig(Path(scratch), servers) as rig:
            for way in _WAYS:
                typer.echo(f"{way}: {_recover(rig, crm, way, random.Random(seed))}")  # noqa: S311


def _recover(rig: Rig, crm: sqlite3.Connection, way: str, dice: random.Random) -> dict[str, float]:
    original = _read(crm, way)
    runs = _damage(rig, way, dice)
    edits = _choose_edits(original, dice)
    for (number, column), value in edits.items():
        crm.execute(f"UPDATE {way} SET {column} = ? WHERE id = ?", (value, number))  # noqa: S608

    lee, began = rig.client("lee"), time.monotonic()
    preview = lee.wait(lee.undo(runs=runs, dry_run=True, force=way == "force", merge=way == "merge").id)
    previewed = time.monotonic()
    undo = lee.wait(lee.undo(preview=preview.id).id)
    ended = time.monotonic()

    wrong = [cell for cell, value in _read(crm, way).items() if value != (original | edits)[cell]]
    return {
        "writes": len(undo.undo),
        "records with damage left": len({cell[0] for cell in wrong if cell not in edits}),
        "edits lost": len({cell[0] for cell in wrong if cell in edits}),
        "writes left for a person": undo.failed_writes,
        "seconds to preview": round(previewed - began, 1),
        "seconds to check and undo": round(ended - previewed, 1),
    }


def _damage(rig: Rig, way: str, dice: random.Random) -> list[str]:
    """Four runs change two columns of every record, and a fifth changes one of them again in some."""
    numbers = range(1, _RECORDS + 1)
    plans = [
        [{"id": n, "stage": "lost", "owner": "nobody"} for n in numbers[start : start + _A_RUN]]
        for start in range(0, _RECORDS, _A_RUN)
    ]
    plans.append([{"id": n, "stage": "junk"} for n in dice.sample(numbers, _TWICE)])
    ana, runs = rig.client("ana"), []
    for plan in plans:
        runs.append(ana.start("Tidy up the CRM", planner="external").id)
        for step, args in enumerate(plan, start=1):
            action = ana.call(runs[-1], step, f"update_{way}", args).action
            assert action is not None
            assert action.state == "applied", action
        ana.finish(runs[-1])
    return runs


def _choose_edits(original: _Cells, dice: random.Random) -> _Cells:
    numbers = iter(dice.sample(range(1, _RECORDS + 1), sum(_EDITS.values()) + _MENDED))
    edits: _Cells = {}
    for columns, count in _EDITS.items():
        for number in [next(numbers) for _ in range(count)]:
            edits |= {(number, column): f"a colleague's {column}" for column in columns}
    for number in numbers:
        edits |= {(number, column): original[number, column] for column in ("stage", "owner")}
    return edits


def _read(crm: sqlite3.Connection, table: str) -> _Cells:
    rows = crm.execute(f"SELECT id, stage, owner, phone FROM {table}")  # noqa: S608
    return {(row[0], column): value for row in rows for column, value in zip(_COLUMNS, row[1:], strict=True)}


if __name__ == "__main__":
    typer.run(main)
