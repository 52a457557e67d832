"""Exports and the live ledger verify, and each kind of tampering is named."""

import asyncio
import csv
import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import psycopg
import pytest
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from blastwall.domain.audit import Verify
from blastwall.ledger.audit import files, records, verifier
from blastwall.ledger.audit.signing import Signer
from blastwall.ledger.chain import link
from blastwall.ledger.rows import EventRow
from blastwall.testing import call
from blastwall_client.errors import Forbidden, InvalidInput, NotFound
from tests import world as standard

POLICY = standard.POLICY + "p, eve, audit, *, *, true, allow\np, eve, audit, add_note, *, true, deny\n"
FORMULA = '=HYPERLINK("http://example.com");@SUM(1)\n-2+3 é'
TABLES = "installation runs events contents seals checkpoints unsealed".split()  # noqa: SIM905


def in_temporal(world, run_id, work):
    async def connected():
        client = await Client.connect(world.rig.temporal_address)
        return await work(client, client.get_workflow_handle(run_id))

    return asyncio.run(connected())


async def forget(client, handle):
    await handle.result()
    execution = WorkflowExecution(workflow_id=handle.id)
    request = DeleteWorkflowExecutionRequest(namespace="default", workflow_execution=execution)
    await client.workflow_service.delete_workflow_execution(request)


@pytest.fixture(scope="module")
def past(world):
    """Three runs: the first under two checkpoints, and the other two under one that they share."""
    first = world.play(call("set_status", customer_id="1", status="won"), "Done.")
    world.ivy.audit_seal()
    world.undo(run=first.id)
    shown = world.ivy.get(first.id), world.ivy.trace(first.id)
    in_temporal(world, first.id, forget)  # It takes Temporal a while, so the last test looks.
    second = world.wait(world.rig.client("=cmd;+1").start(FORMULA, planner="rules"))
    between = datetime.now(UTC)
    third = world.play(call("add_note", text="a private note"), "Noted.", user="ben")
    world.oda.halt(reason="A drill")
    world.oda.resume()
    world.ivy.audit_seal()
    held = world.ivy.audit_checkpoints()
    lines = b"".join(world.ivy.audit_export()).decode().splitlines()
    ids = {"first": first.id, "second": second.id, "third": third.id}
    return SimpleNamespace(**ids, between=between, held=held, lines=lines, shown=shown)


@pytest.fixture
def check(tmp_path):
    def verify(lines, **held):
        text = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)
        (tmp_path / "export").write_text(text)
        return verifier.verify(files.read(tmp_path / "export"), Verify(**held))

    return verify


@pytest.fixture
def database(world, past):
    """Whatever a test does to it is put back."""
    with psycopg.connect(world.rig.database_url, autocommit=True) as connection:
        for table in ("turns", "steps", "actions", "undos", "notifications"):  # So that a run's row can go.
            connection.execute(f"ALTER TABLE {table} DROP CONSTRAINT IF EXISTS {table}_run_id_fkey")
        for table in TABLES:
            connection.execute(f"CREATE TEMP TABLE kept_{table} AS TABLE {table}")
        yield connection
        with connection.transaction():
            for table in TABLES:
                connection.execute(f"DELETE FROM {table}; INSERT INTO {table} TABLE kept_{table}")


def found(result):
    assert result.ok == (not result.flaws)
    return [(flaw.code, flaw.chain, flaw.seq) for flaw in result.flaws]


def exported(client, **chosen):
    return [json.loads(line) for line in b"".join(client.audit_export(**chosen)).splitlines()]


def events_in(lines, chain):
    return [line for line in lines if line["type"] == "event" and line["chain"] == chain]


def rewrite(database, chain, seq, **changes):
    """Change an event, and make every hash of its chain fit again."""
    cursor = database.cursor(row_factory=psycopg.rows.class_row(EventRow))
    previous = ""
    for event in cursor.execute("SELECT * FROM events WHERE chain = %s ORDER BY seq", [chain]).fetchall():
        event = link(replace(event, **changes) if event.seq == seq else event, previous)
        values = [event.actor, previous := event.hash, chain, event.seq]
        database.execute("UPDATE events SET actor = %s, hash = %s WHERE chain = %s AND seq = %s", values)
    database.execute("UPDATE runs SET event_hash = %s WHERE id = %s", [previous, chain])


def test_an_export_holds_every_event_and_says_what_it_cannot_prove(world, past, check):
    lines = list(map(json.loads, past.lines))
    alone, anchored = check(past.lines), check(past.lines, checkpoints=world.ivy.audit_checkpoints())
    assert (found(alone), found(anchored)) == ([], [])
    assert (len(alone.unproven), anchored.unproven, anchored.matched) == (2, [], anchored.checkpoints)
    assert "rests on the signing key alone" in check(past.lines, checkpoints=past.held[:1]).unproven[0]
    assert [e["kind"] for e in events_in(lines, past.first)] == [e.kind for e in world.ivy.trace(past.first)]
    kinds = {event["kind"] for event in events_in(lines, "system")}
    assert kinds >= {"policy_published", "tools_published", "supervised", "halted", "resumed", "exported"}


def test_tampering_with_a_file_is_named(past, check):
    def tampered(change):
        lines = list(map(json.loads, past.lines))
        events = events_in(lines, past.first)
        change(lines, events)
        return found(check(lines))

    def swap(lines, events):
        at = lines.index(events[2])
        lines[at : at + 2] = events[3], events[2]

    def without(unwanted):
        return lambda lines, events: [lines.remove(line) for line in list(lines) if unwanted(line, events)]

    run, length = past.first, len(events_in(map(json.loads, past.lines), past.first))
    assert tampered(lambda _, events: [events[n].update(actor="ben") for n in (2, 4)]) == [("edited", run, 3)]
    assert tampered(lambda _, events: events[0]["contents"][0]["value"].update(task="x")) == [
        ("edited", run, 1)
    ]
    assert tampered(lambda _, e: e[0]["contents"][0].update(salt=None, value=None)) == [("edited", run, 1)]
    assert tampered(lambda lines, events: lines.remove(events[2])) == [("dropped", run, 3)]
    assert tampered(swap) == [("reordered", run, 3)]
    assert tampered(without(lambda line, events: line in events[-2:])) == [("cut_off", run, length - 1)]
    assert tampered(without(lambda line, events: line in events)) == [("removed", run, None)]
    assert tampered(without(lambda line, _: line.get("chain") == run)) == [("removed", run, None)]
    assert tampered(lambda lines, _: lines.pop()) == [("cut_off", None, None)]
    assert tampered(lambda lines, _: lines[0].update(latest=99)) == [("file", None, None)]
    assert ("signature", None, None) in tampered(lambda lines, _: lines[1].update(size=99))
    assert ("checkpoint", None, None) in tampered(lambda lines, _: lines.pop(1))


def test_a_held_checkpoint_names_a_run_of_which_no_mention_is_left(past, check):
    lines = [line for line in past.lines if past.third not in line]
    assert ("removed", past.third, None) in found(check(lines, checkpoints=past.held))


def test_a_file_signed_by_somebody_else_passes_only_without_a_key(world, past, check, tmp_path):
    (tmp_path / "real").write_text("\n".join(past.lines))
    forger, (header, *rest, _) = Signer(bytes(32)), files.read(tmp_path / "real")
    header = header.model_copy(update={"keys": [forger.key, *header.keys]})
    forged = [files.line_of(record) for record in records.signed([header, *rest], forger)]
    assert "the file's own" in check(forged).unproven[0]
    for held in ({"keys": [world.ana.audit_key()]}, {"checkpoints": past.held}):
        assert found(check(forged, **held)) == [("signature", None, None)]


def test_what_is_no_export_gets_a_clear_answer(past, check):
    for lines in ([], ["\0 not JSON"], past.lines[1:]):
        with pytest.raises(InvalidInput, match="no export"):
            check(lines)
    for line in ("{", "[" * 100_000, '{"type": "event"}', '{"type": "end", "type": "end"}', "[NaN]"):
        (flaw,) = check([past.lines[0], line, *past.lines[1:]]).flaws
        assert flaw.message.startswith("Line 2 cannot be read")
    with pytest.raises(InvalidInput, match="its own signature"):
        check(past.lines, checkpoints=[past.held[0].model_copy(update={"number": 7})])


@pytest.mark.parametrize(
    ("statements", "code", "seq"),
    [
        ("UPDATE events SET actor = 'ben' WHERE chain = {run} AND seq IN (3, 5)", "edited", 3),
        ("UPDATE contents SET body = body || '\\xff' WHERE chain = {run}", "edited", 1),
        ("UPDATE contents SET body = NULL WHERE chain = {run}", "edited", 1),
        ("DELETE FROM events WHERE chain = {run} AND seq = 3", "dropped", 3),
        (
            "UPDATE events SET seq = -seq WHERE chain = {run} AND seq IN (3, 4);"
            "UPDATE events SET seq = 7 + seq WHERE seq < 0",
            "reordered",
            3,
        ),
        (
            "DELETE FROM events WHERE chain = {run} AND seq > 4;"
            "UPDATE runs SET event_seq = 4 WHERE id = {run}",
            "cut_off",
            5,
        ),
        ("DELETE FROM runs WHERE id = {run}", "removed", None),
        (
            "DELETE FROM events WHERE chain = {run}; DELETE FROM runs WHERE id = {run};"
            "DELETE FROM seals WHERE chain = {run}",
            "removed",
            None,
        ),
    ],
)
def test_tampering_with_the_database_is_named(world, past, database, statements, code, seq):
    database.execute(statements.format(run=f"'{past.first}'"))
    assert found(world.ivy.audit_verify()) == [(code, past.first, seq)]


def test_a_chain_that_was_hashed_anew_fails_against_its_seal_and_so_does_its_export(
    world, past, database, check
):
    assert found(world.ivy.audit_verify(checkpoints=past.held)) == []
    rewrite(database, past.first, 4, actor="ben")
    assert found(world.ivy.audit_verify()) == [("edited", past.first, 4)]
    assert found(check(exported(world.ana, run=past.first))) == [("edited", past.first, 4)]


def test_only_a_held_checkpoint_shows_that_the_whole_record_was_sealed_anew(world, past, database, check):
    rewrite(database, past.first, 4, actor="ben")
    database.execute(
        "TRUNCATE seals, checkpoints, unsealed; INSERT INTO unsealed SELECT chain, seq, at, hash FROM events"
    )
    assert found(world.ivy.audit_verify()) == []
    assert found(world.ivy.audit_verify(checkpoints=past.held[:1])) == [("checkpoint", None, None)]
    assert found(world.ivy.audit_verify(checkpoints=past.held[-1:])) == [("cut_off", None, None)]
    assert not check(exported(world.ana, run=past.first), checkpoints=past.held).ok


def test_a_run_that_is_slipped_into_the_past_is_named(world, database):
    at = datetime.now(UTC) - timedelta(hours=1)
    fields = {"kind": "run_started", "step": None, "actor": "ana", "data": {}, "contents": [], "hash": ""}
    event = link(EventRow(chain="run_forged", seq=1, version=1, at=at, **fields), "")
    values = [event.chain, at, event.hash]
    world.sql("INSERT INTO events VALUES (%s, 1, 1, %s, 'run_started', NULL, 'ana', '{}', '{}', %s)", *values)
    assert found(world.ivy.audit_verify()) == [("backdated", "run_forged", 1)]


def test_one_run_is_exported_without_a_word_of_another(world, past, check):
    lines = exported(world.ben, run=past.third)
    result = check(lines, checkpoints=past.held)
    assert (found(result), result.chains, result.matched) == ([], 1, 1)
    text = json.dumps(lines)
    assert "a private note" in text
    assert not [run.id for run in world.ivy.runs() if run.id != past.third and run.id in text]
    assert found(check(line for line in lines if "chain" not in line)) == [("removed", past.third, None)]
    with pytest.raises(NotFound):
        exported(world.ana, run=past.third)


def test_a_time_span_holds_its_runs_whole_and_shows_that_none_is_missing(world, past, check):
    later, earlier = exported(world.ivy, since=past.between), exported(world.ivy, until=past.between)
    held = [[bool(events_in(lines, run)) for run in (past.second, past.third)] for lines in (earlier, later)]
    assert held == [[True, False], [False, True]]
    assert (found(check(earlier)), found(check(later))) == ([], [])
    assert found(check(line for line in later if line.get("chain") != past.third)) == [
        ("removed", past.third, None)
    ]


def test_nobody_exports_or_checks_more_than_they_may_see(world, past, check):
    for refused in (
        lambda: exported(world.ana),
        lambda: exported(world.oda),
        world.lee.audit_verify,
        world.ana.audit_checkpoints,
        world.ana.audit_seal,
        world.ana.audit_controls,
    ):
        with pytest.raises(Forbidden):
            refused()
    with pytest.raises(InvalidInput, match="not both"):
        exported(world.ivy, run=past.first, since=past.between)
    lines = exported(world.rig.client("eve"))
    assert (events_in(lines, past.third), bool(events_in(lines, past.first))) == ([], True)
    assert (found(result := check(lines)), result.unproven[-1][-12:]) == ([], "see them: 1.")


def test_csv_has_no_formula_and_verifies_too(past, cli, tmp_path):
    path = tmp_path / "audit.csv"
    cli("ivy", "audit", "export", "--output", path)
    text = path.read_text(encoding="utf-8-sig")
    for delimiter in ",;":
        cells = [cell for row in csv.reader(text.splitlines(), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip(' "').startswith(("=", "+", "-", "@", "\t", "\r"))]
    started = next(row for row in csv.DictReader(text.splitlines()) if row["chain"] == past.second)
    assert json.loads(started["contents"])[0]["value"]["task"] == FORMULA
    assert "Intact" in cli("ivy", "audit", "verify", path)
    path.write_text(text.replace("a private note", "another note"))
    assert f"Event 3 of {past.third} has been edited" in cli("ivy", "audit", "verify", path, status=1)


def test_a_file_is_verified_with_no_server_and_no_project(past, cli, tmp_path):
    cli("ana", "audit", "export", past.first, "--output", tmp_path / "run.jsonl")
    (tmp_path / "key").write_text(cli("ana", "audit", "key"))
    (tmp_path / "held").write_text(cli("ivy", "audit", "checkpoints"), "utf-16")  # As PowerShell would.
    assert cli("ivy", "audit", "verify", "--checkpoint", tmp_path / "held", "--json")["matched"] >= 2
    arguments = ["audit", "verify", "run.jsonl", "--key", "key", "--checkpoint", "held"]
    code = f"import sys, blastwall.cli as c; c.app({arguments}, standalone_mode=False); print(*sys.modules)"
    bare = {name: value for name, value in os.environ.items() if not name.startswith("BLASTWALL")}
    said = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=bare, capture_output=True, text=True
    )
    assert said.stdout.startswith("Intact"), said.stderr
    assert "of which you hold 2" in said.stdout
    assert not {"sqlalchemy", "psycopg", "temporalio", "httpx", "fastapi"} & set(said.stdout.split())


def test_a_refused_export_leaves_no_file_and_bad_options_are_named(cli, tmp_path):
    assert "takes `audit`" in cli("ana", "audit", "export", "-o", tmp_path / "all.jsonl", status=1)
    assert list(tmp_path.iterdir()) == []
    assert "cannot write" in cli("ivy", "audit", "export", "-o", tmp_path / "no" / "file", status=1)
    assert "cannot read" in cli("ivy", "audit", "verify", tmp_path / "missing", status=1)
    assert "--key" in cli("ivy", "audit", "verify", "--key", "abc", status=1)


def test_a_run_is_shown_whole_after_temporal_has_forgotten_it(world, past, cli):
    async def forgotten(_, handle):
        while True:
            try:
                await handle.describe()
            except RPCError as error:
                return error.status
            await asyncio.sleep(0.2)

    assert in_temporal(world, past.first, forgotten) is RPCStatusCode.NOT_FOUND
    assert (world.ivy.get(past.first), world.ivy.trace(past.first)) == past.shown
    assert "undone" in cli("ivy", "show", past.first)
