"""Makes the store that `test_upgrade.py` opens, with the code of release 0.1.0 (commit aadbe5c).

    python tests/upgrade/make_store.py PATH/TO/CHECKOUT

All of it is sample data, the tokens and the secret key too. Its requests stay open for ten years.
Make it anew to add a case, and never to make a failing test pass: users cannot make theirs anew.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

if __name__ == "__main__" and sys.argv[2:] != ["--inside"]:
    inside = ["uv", "run", "--project", sys.argv[1], "python", __file__, sys.argv[1], "--inside"]
    sys.exit(subprocess.run(inside, check=False).returncode)

from deployment import STORE, TRACKER_TOKEN, deployed, ended, until, write

import blastwall
from blastwall import Client
from blastwall.embedded import borrow_database
from blastwall.embedded.postgres import Postgres

SHOP = [
    "CREATE TABLE effects (kind TEXT, subject TEXT, detail TEXT)",
    "CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT)",
    "INSERT INTO orders VALUES ('A7', 'new'), ('B1', 'new'), ('B2', 'new'), ('B3', 'new'), ('B4', 'new')",
    "CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, credit NUMERIC(10, 2), renewal DATE)",
    "INSERT INTO customers VALUES (1, 'Café Müller', 10.5, '2030-01-31'), (2, 'Muñoz', 0.25, NULL),"
    " (3, 'Globex', 7, NULL)",
]
KEPT = [
    *("answers.json", "ledger.sql", "shop.db", "backup.zip", "export.jsonl", "export.csv"),
    *("checkpoints.jsonl", "audit.pub", ".blastwall/secret.key"),
    *(".blastwall/temporal/temporal.db", ".blastwall/index"),
]


def add_documents(here, ana, oli):
    def ingest(name, **options):
        run = oli.ingest({name: here.folder / "documents" / name}, **options)
        assert ended(oli, run.id).status == "completed"

    ingest("globex.md", collection="contracts", readers=["role:legal"])
    ingest("handbook.md", collection="handbook")
    ingest("suppliers.csv", collection="suppliers", readers=["ana"], table=True)
    ana.upload("packing", "packing.md", b"# Packing\n\nWrap each teapot in straw.\n")
    until(lambda: not oli.backlog().chunks)
    assert ana.run("When does the Globex agreement end?", id="cited", planner="rules").citations
    assert ana.run("total spend of suppliers", id="summed", planner="rules").value == 1575.75


def add_closed_runs(here, ana, lee):
    assert ana.run("Refund order A7.", id="refunded").answer == "Refunded."
    assert ana.run("Refund order A7.", id="dry", dry_run=True).status == "completed"
    ana.connect("tracker", TRACKER_TOKEN)
    for run, tool, args in [
        ("tracked", "track", {"order_id": "B1", "text": "Late"}),
        ("applied", "set_status", {"order_id": "B1", "status": "packed"}),
        ("undone", "set_status", {"order_id": "B2", "status": "packed"}),
        ("conflict", "set_status", {"order_id": "B3", "status": "packed"}),
        ("overtaken", "set_status", {"order_id": "B4", "status": "packed"}),
        ("inserted", "add_customer", {"name": "Initech", "credit": "99.90", "renewal": "2031-02-28"}),
        ("updated", "change_customer", {"id": 1, "credit": "20.00", "renewal": "2032-01-31"}),
    ]:
        assert write(ana, tool, run, **args).state == "applied"
    for run, decide, tool, args in [
        ("deleted", lee.approve, "delete_customer", {"id": 2}),
        ("rejected", lee.reject, "send_mail", {"to": "nobody@example.com", "body": "Hello"}),
    ]:
        action = decide(write(ana, tool, run, **args), "Looked at it.")
        until(lambda action=action: ana.action(action.id).state in ("applied", "rejected"))
        ana.finish(run)
    here.sql("UPDATE orders SET status = 'lost' WHERE id = 'B3'")
    for run in ("undone", "conflict"):
        ended(ana, ana.undo(run=run, reason="A mistake.").id)
        assert ana.get(run).actions[0].state == run
    assert ended(lee, here.deliver_ticket()["run"]).answer == "Seen."


def add_open_runs(ana, agent, lee):
    lee.approve(ana.run("Mail silent@example.com.", id="unknown").actions[0])
    assert ended(ana, "unknown").stop_reason == "unknown"
    assert ana.run("Mail the buyer of A7.", id="waiting").status == "waiting"
    assert ana.run("Close an order.", id="asking", thread="closing").question
    assert write(agent, "supervised_note", "external", order_id="B1", text="Fragile").state == "awaiting"


def add_controls(oli, zoe):
    assert write(zoe, "refund", "erased", order_id="Z9", amount="90").state == "applied"
    oli.audit_erase("She asked.", user="zoe")
    oli.audit_hold("Case 7", user="ben")
    oli.promote("promoted_note", reason="It has done well.")
    oli.halt("halted_note", reason="It misfired.")


def answers(here, tokens, ana, ida):
    """What the API says, by user and path."""
    runs, actions = ida.runs(), ida.actions()
    cited = [citation.id for run in runs for citation in run.citations]
    asked = {
        "ida": [
            *("/runs", "/actions", "/audit/key", "/audit/holds"),
            *(f"/runs/{run.id}{part}" for run in runs for part in ("", "/trace")),
            *sorted({f"/history?target={action.target}" for action in actions}),
            *("/runs?target=order/A7", "/actions?target=order/A7"),
        ],
        "ana": [
            *("/runs", "/threads", "/connections", "/collections", "/notifications"),
            *(f"/runs/{run.id}" for run in runs if run.user == "ana"),
            *(f"/passages/{passage}" for passage in cited),
        ],
        "ben": [
            *("/runs", f"/runs/{ana.get('refunded').id}", "/collections"),
            *(f"/passages/{passage}" for passage in cited),
        ],
        "lee": ["/approvals", "/attention", "/notifications"],
        "agent": [f"/runs/{ana.get('external').id}", "/approvals"],
        "revoked": ["/runs"],
    }
    return {user: {path: here.get(tokens[user], path) for path in paths} for user, paths in asked.items()}


def fill(here):
    tokens = {user: here.command("token", user) for user in ("ana", "ben", "lee", "ida", "oli", "zoe")}
    tokens |= {"agent": here.command("token", "ana", "--for-agent"), "revoked": here.command("token", "ben")}
    here.command("token", "--revoke", tokens["revoked"])
    ana, lee, ida, oli, zoe, agent = (
        Client(here.url, tokens[user]) for user in ("ana", "lee", "ida", "oli", "zoe", "agent")
    )
    add_documents(here, ana, oli)
    add_closed_runs(here, ana, lee)
    ida.audit_seal()
    add_open_runs(ana, agent, lee)
    add_controls(oli, zoe)
    for kind in ("jsonl", "csv"):
        (here.folder / f"export.{kind}").write_bytes(b"".join(ida.audit_export(format=kind)))
    held = "".join(f"{checkpoint.model_dump_json()}\n" for checkpoint in ida.audit_checkpoints())
    (here.folder / "checkpoints.jsonl").write_text(held)
    (here.folder / "audit.pub").write_text(ida.audit_key())
    here.command("backup", "backup.zip")
    tools = {tool["name"]: tool for tool in here.get(tokens["oli"], "/tools")["body"]["items"]}
    standing = {name: {key: tools[name][key] for key in ("standings", "halted")} for name in tools}
    said = {"tokens": tokens, "standing": standing, "answers": answers(here, tokens, ana, ida)}
    (here.folder / "answers.json").write_text(json.dumps(said, indent=1))


def pack(here):
    """The ledger goes as SQL, since PostgreSQL's own files are large, and fit only one kind of machine."""
    with borrow_database(here.state) as url:
        dump = [Postgres.package.program("pg_dump"), "--inserts", "--no-owner", "--no-privileges", url]
        lines = subprocess.run(dump, capture_output=True, check=True).stdout.splitlines(keepends=True)
    statements = (line for line in lines if not line.startswith((b"\\restrict ", b"\\unrestrict ")))
    (here.folder / "ledger.sql").write_bytes(b"".join(statements))
    with closing(sqlite3.connect(here.state / "temporal" / "temporal.db")) as temporal:
        temporal.execute("VACUUM")

    def checked(member):
        if member.isfile():
            content = (here.folder / member.name).read_bytes()
            for path in (here.folder, Path(sys.argv[1]).resolve(), Path(__file__).parent, f"{Path.home()}/"):
                assert os.fsencode(path) not in content, f"{member.name} holds the path {path}"
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(STORE, "w:xz") as archive:
        for name in KEPT:
            archive.add(here.folder / name, name, filter=checked)


if __name__ == "__main__":
    assert Path(blastwall.__file__).is_relative_to(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as scratch, deployed(Path(scratch)) as deployment:
        for statement in SHOP:
            deployment.sql(statement)
        with deployment.up():
            fill(deployment)
        pack(deployment)
