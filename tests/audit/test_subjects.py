"""A customer is found wherever they are named, and erased without loosening any limit."""

import json
import re

import httpx
import pytest

from blastwall.domain.audit import Verify
from blastwall.domain.values import fingerprint
from blastwall.ledger.audit import files, verifier
from blastwall.testing import call
from blastwall_client.errors import Forbidden, InvalidInput, Stale
from tests import world as standard
from tests.receiver import lost_reply
from tests.triggers.test_webhooks import ANA, GIVEN, SECRET, signed, trigger
from tests.world import codes, eventually

POLICY = standard.POLICY + (
    "p, *, use, refund, *, total.target > 100, deny\n"
    "p, eve, audit, *, *, true, allow\np, eve, audit, send_mail, *, true, deny\n"
    "g, zed, role:ops\ng, zed, role:audit\n"
)
CONFIG = ANA + trigger("desk")
TOOLS = {"refund": {"amount": "amount"}, "grow": {"without": ["current"], "timeout": 1}}


@pytest.fixture(scope="module", autouse=True)
def _hook_secret():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOOK_SECRET", SECRET)
        yield


def tables_with(world, pattern):
    """Every row of every table is searched, with its bytes as text."""
    found = set()
    for (table,) in world.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        if re.search(pattern, repr(world.sql(f"SELECT * FROM {table}")), re.IGNORECASE):
            found.add(table)
    return found


def customer(world, number, **fields):
    world.receiver.customers[number] = world.receiver.customers["1"] | {"id": number, "name": number} | fields


def approved(world, *writes, **options):
    run = world.play(list(writes), "Done.", **options)
    for action in run.actions:
        if action.state == "awaiting":
            world.lee.approve(action)
    return world.ended(run)


def places(runs):
    return {each.run: set(each.found_in) for each in runs}


def test_a_customer_is_found_everywhere_and_nothing_names_them_once_erased(world, cli, tmp_path):
    dana, named = (
        ["--subject", "Dana@x.com", "--subject", "customer/7"],
        r"(?<![a-z])dana\W(?!x.com.au)|customer/0*7\b",
    )
    customer(world, "07", name="Listed", contact="DANA@X.COM")
    customer(world, "71", name="Other", contact="adana@x.com")
    read = world.play(call("find_customers", name="listed"), "One customer.", thread="calls")
    later = world.play("Her number ends in 55.", thread="calls")
    mail = approved(world, call("send_mail", to="dana@x.com", body="her-body"))
    both = approved(world, *(call("set_status", customer_id=n, status="won") for n in ("07", "71")))
    ticket = world.play(call("open_ticket", title="Call dana%40x.com"), "Opened.")
    undo = world.undo("max", run=ticket.id)
    threaded = world.play("Nothing to do.", thread="dana@x.com", id="case:dana@x.com")
    noted = world.play(call("send_mail", to="dana@x.com.au"), "Not sent.")
    world.lee.reject(noted.actions[0], "You mean dana@x.com")
    noted = world.ended(noted)
    world.model.script("desk", GIVEN, "Seen.")
    body = b'{"from": "dana\\u0040x.com"}'
    post = lambda: httpx.post(f"{world.rig.url}/hooks/desk", content=body, headers=signed(body, "d1")).json()  # noqa: E731
    hooked = world.ana.wait(post()["run"])
    other = world.play(call("add_note", text="adana@x.com is customer/71"), "Noted.")
    world.ana.upload("calls", "call.txt", b"First line.\nA call from dana@x.com.")
    world.ana.upload("calls", "list.csv", b"mail,size\ndana@x.com,1\nb@x.com,2\n")
    world.ana.upload("calls", "other.txt", b"A call from adana@x.com.")
    world.ben.upload("dana@x.com", "scan.txt", b"her-passport, at some length")
    world.oda.halt("grow", reason="A complaint from dana@x.com")
    world.oda.resume("grow")
    held, hashes = world.ivy.audit_seal(), world.sql("SELECT delivery FROM firings")[0]
    hashes += mail.actions[0].digest, fingerprint(["send_mail", mail.actions[0].args])
    assert all(tables_with(world, each) for each in hashes)
    assert tables_with(world, named) >= {
        "actions",
        "runs",
        "contents",
        "chunks",
        "collections",
        "staged_files",
    }

    said = cli("ivy", "audit", "find", *dana, "-o", tmp_path / "dana.jsonl")
    found = world.ivy.audit_find("dana@x.com", "customer/7")

    assert places(found.runs) == {
        read.id: {"read"},
        mail.id: {"write", "target", "notification"},
        both.id: {"write", "target", "notification"},
        ticket.id: {"write"},
        undo.id: {"undoes"},
        threaded.id: {"task", "thread", "id"},
        noted.id: {"note"},
        hooked.id: {"read"},
    }
    assert sorted(file.name for file in found.files) == ["call.txt", "list.csv", "scan.txt"]
    assert (found.remarks, later.id in found.notes[0]) == (1, True)
    assert all(text in said for text in (mail.id, "send_mail on mail/dana@x.com", "call.txt"))
    lines = [json.loads(line) for line in (tmp_path / "dana.jsonl").read_text().splitlines()]
    assert {line["type"] for line in lines} == {"findings", "run", "event", "notification", "file", "remark"}
    assert {line["id"] for line in lines if line["type"] == "run"} == places(found.runs).keys()
    assert ["A call from dana@x.com."] in [line.get("passages") for line in lines]
    assert (tmp_path / "dana.jsonl").stat().st_mode & 0o077 == 0
    hidden = world.rig.client("eve").audit_find("dana@x.com")
    assert (
        hidden.withheld,
        b"her-body" in b"".join(world.rig.client("eve").audit_find_export("dana@x.com")),
    ) == (2, False)

    erase = ["audit", "erase", *dana, "--reason", "Request 114 from DANA@x.com"]
    assert "--yes" in cli("oda", *erase, status=1)
    preview = cli("zed", *erase, "--dry-run")
    assert re.search(r"set_status on customer/71 \(on another record\) .* its undo is lost", preview)
    assert ("Would erase. Contents: " in preview, "Undos lost: 2." in preview) == (True, True)
    assert "The staged copy of call.txt goes" in preview
    assert ["list.csv, uploaded by ana" in preview, "other.txt" in preview] == [True, False]
    assert "customer/71" not in cli("oda", *erase, "--dry-run")  # An admin alone reads nobody's runs.
    assert world.ivy.get(mail.id).actions[0].args["body"] == "her-body"
    erasure = cli("oda", *erase, "--yes", "--json")

    assert ({each["run"] for each in erasure["erased"]}, erasure["kept"]) == (places(found.runs).keys(), [])
    assert tables_with(world, "|".join([named, "her-body", "her-passport", *hashes])) == set()
    assert tables_with(world, f"Request 114 from {found.pseudonyms[0]}") == {"contents"}
    assert [a.target for a in world.ivy.get(both.id).actions] == [
        f"customer/{found.pseudonyms[1]}",
        "customer/71",
    ]
    assert (world.ivy.get(other.id).task, world.ivy.get(later.id).task) == (other.task, later.task)
    assert world.sql("SELECT name FROM documents") == [("other.txt",)]
    again = world.ivy.audit_find("dana@x.com", "customer/7")
    assert (again.runs, again.files, again.remarks) == ([], [], 0)
    assert (post()["outcome"], "erased" in cli("ivy", "show", mail.id)) == ("repeat", True)
    with pytest.raises(Stale, match=threaded.id):
        world.ana.start(threaded.task, thread="dana@x.com", id="case:dana@x.com")
    assert world.oda.audit_erase("It follows", subjects=[later.id]).runs == 1

    cli("ivy", "audit", "export", "-o", tmp_path / "all.csv")
    assert verifier.verify(files.read(tmp_path / "all.csv"), Verify(checkpoints=[held])).flaws == []
    assert (world.ivy.audit_verify(checkpoints=[held]).flaws, world.ivy.audit_controls().breaches) == ([], [])


def test_a_run_that_only_listed_the_subject_keeps_its_task_and_its_writes(world, cli):
    customer(world, "40", name="Joy", contact="joy@x.com", phone="555 0142")
    listed = call("find_customers")
    unrelated = world.play(listed, call("set_status", customer_id="1", status="won"), "One has 0142.")
    copied = world.play(listed, call("add_note", text="Call 555 0142"), "Noted.")
    alone = world.play(call("find_customers", name="joy"), call("add_note", text="She left"), "Noted.")
    asked_about = world.ana.start("Note that Joy is ill", planner="external")
    world.ana.call(asked_about.id, 1, "find_customers", {})
    edited = world.outside()
    edited.call("find_customers")
    world.lee.reject(world.lee.edit(edited.write("send_mail", to="555 0142"), {"to": "b"}))
    for each in (asked_about, edited):
        world.ended(world.ana.finish(each.id))
    world.ana.upload("sizes", "list.csv", b"mail,size\njoy@x.com,1\nb@x.com,2\n")
    described = world.outside(thread="sizes")
    assert "joy@x.com" in str(described.call("describe").result)
    world.ended(described.finish())
    previewed = world.undo(run=unrelated.id, dry_run=True)

    preview = cli("oda", "audit", "erase", "--subject", "joy@x.com", "--reason", "Asked", "--dry-run")
    assert (unrelated.id in preview.partition("only listed")[2], "Undos lost: 0." in preview) == (True, True)
    erased = world.oda.audit_erase("She asked", subjects=["joy@x.com"]).erased

    assert {each.run: each.in_passing for each in erased} == {
        unrelated.id: True,
        described.id: True,
        copied.id: False,
        alone.id: False,
        asked_about.id: False,
        edited.id: False,
    }
    assert tables_with(world, "joy@x|555 0142|has 0142") == set()
    kept = world.ivy.get(unrelated.id)
    assert (kept.task, kept.answer, kept.actions[0].args["status"]) == (unrelated.task, None, "won")
    assert (world.undo(preview=previewed.id).undo[0].outcome, world.receiver.status()) == ("undone", "lead")
    assert (world.ivy.audit_verify().flaws, unrelated.task in cli("ivy", "show", unrelated.id)) == ([], True)
    assert world.oda.audit_erase("All of it", subjects=[unrelated.id]).erased[0].in_passing is False
    assert world.ivy.get(unrelated.id).title == "A run whose text is erased"


def test_a_records_total_holds_through_an_erasure_under_any_spelling(world):
    for number in ("8", "008", "9"):
        customer(world, number)
    assert approved(world, call("refund", customer_id="8", amount=70)).actions[0].state == "applied"

    world.oda.audit_erase("He asked", subjects=["customer/8"])

    assert tables_with(world, r"customer/8\b") == set()
    refunds = (call("refund", customer_id=number, amount=40) for number in ("008", "9"))
    assert [action.state for action in approved(world, *refunds).actions] == ["denied", "applied"]
    assert [each["amount"] for each in world.receiver.effects[-1][1:]] == ["40.00"]


def test_an_erased_undo_in_doubt_still_stops_writes_to_its_record(world):
    customer(world, "20")
    grown = approved(world, call("grow", customer_id="20"))
    world.receiver.fault("grow.undo", lost_reply)
    world.undo("max", run=grown.id)
    assert world.ivy.action(grown.actions[0].id).undo_in_doubt

    assert world.oda.audit_erase("He asked", subjects=["customer/20"]).runs == 2

    run = world.play(call("set_status", customer_id="20", status="won"), "Done.")
    assert ("earlier_unknown" in codes(run.actions[0]), world.receiver.status("20")) == (True, "lead")
    world.ana.cancel(run.id)


def test_an_erased_write_still_stands_in_the_way_of_undoing_an_older_one(world):
    customer(world, "30")
    older, newer = (approved(world, call("set_status", customer_id="30", status=each)) for each in "ab")
    world.receiver.customers["30"]["status"] = "edited"
    assert world.undo("max", run=newer.id).undo[0].outcome == "conflict"
    world.receiver.customers["30"]["status"] = "a"
    world.oda.audit_hold("Case 3", run=older.id)

    assert [each.run for each in world.oda.audit_erase("He asked", subjects=["customer/30"]).kept] == [
        older.id
    ]

    assert (world.undo("max", run=older.id).undo[0].outcome, world.receiver.status("30")) == (
        "held_back",
        "a",
    )


def test_what_is_held_or_open_or_shared_stays_and_is_named(world, cli, tmp_path):
    held = world.play(call("add_note", text="eli@x.com called"), "Noted.", thread="held")
    world.ana.upload("held", "eli.txt", b"A letter from eli@x.com.")
    waiting = world.play(call("send_mail", to="eli@x.com"), "Sent.")
    (tmp_path / "accounts.md").write_text("# Accounts\n\nOurs is eli@x.com.\n")
    cli("oda", "ingest", tmp_path / "accounts.md", "--collection", "sales", "--readers", "role:sales")
    on_run = world.oda.audit_hold("The case of eli@x.com", run=held.id)
    on_all = world.oda.audit_hold("Inquiry", everything=True)
    erase = ["audit", "erase", "--subject", "eli@x.com", "--reason", "He asked", "--yes"]
    assert on_all.id in cli("oda", *erase, status=1)
    world.oda.audit_release(on_all.id, "Closed")

    said = cli("oda", *erase)
    assert (
        "a legal hold may cover: 2." in said,
        len(world.sql("SELECT 1 FROM staged_files WHERE position('eli@' in data) > 0")),
    ) == (True, 2)

    for words in (
        f"Kept {held.id}: it is under a legal hold",
        f"Kept {waiting.id}: it is still open",
        "Kept accounts.md, in the collection sales",
        "An upload of ana names the subject, and stays: its thread is under a legal hold",
        "a legal hold keeps: 1.",
    ):
        assert words in said
    exported = map(json.loads, b"".join(world.ivy.audit_find_export("eli@x.com")).splitlines())
    passages = {line["name"]: line["passages"] for line in exported if line["type"] == "file"}
    assert passages == {"eli.txt": ["A letter from eli@x.com."], "accounts.md": None}
    world.lee.approve(waiting.actions[0])
    assert (world.ended(waiting).status, world.receiver.mails[-1]["to"]) == ("completed", "eli@x.com")
    world.oda.audit_release(on_run.id, "Settled")
    cli("oda", "ingest", "--remove", "accounts.md", "--collection", "sales", "--yes")
    cli("oda", *erase)
    assert tables_with(world, "eli@x") == set()


def test_a_run_that_continues_one_about_the_subject_goes_with_it(world):
    stopped = world.play(*[call("find_customers", name=f"fay@x.com {n}") for n in range(9)])
    world.model.script(stopped.task, "She has moved.")
    taken_up = world.ended(world.ana.continue_run(stopped.id))

    erased = places(world.oda.audit_erase("She asked", subjects=["fay@x.com"]).erased)

    assert (erased[taken_up.id], world.ivy.get(taken_up.id).answer) == ({"continues"}, None)


def test_a_users_name_and_the_policy_stay_and_are_named(world):
    world.set_policy(POLICY + "p, *, use, send_mail, mail/gus@x.com, true, deny\n")
    world.rig.token("gus@x.com")
    notes = eventually(lambda: world.oda.audit_erase("He asked", subjects=["gus@x.com"]).notes)
    assert ["policy" in notes[0], "users' names" in notes[1]] == [True, True]
    hold = world.oda.audit_hold("Case 9", user="gus@x.com")
    with pytest.raises(Stale, match=hold.id):
        world.oda.audit_erase("He asked", subjects=["GUS@x.com"])


def test_finding_takes_an_auditor_erasing_an_admin_and_both_a_whole_identifier(world):
    for refused in (
        lambda: world.oda.audit_find("a@x.com"),
        lambda: list(world.ana.audit_find_export("a@x.com")),
        lambda: world.ivy.audit_erase("Why not", subjects=["a@x.com"], dry_run=True),
    ):
        with pytest.raises(Forbidden):
            refused()
    for words, subjects in (
        ("short", ["7"]),
        ("short", [" /// "]),
        (r"no \*", ["*@x.com"]),
        ("1 item", []),
        ("list", "a@x.com"),
    ):
        with pytest.raises(InvalidInput, match=words):
            world.oda.audit_erase("A slip", subjects=subjects)
    with pytest.raises(InvalidInput, match="either"):
        world.oda.audit_erase("Both", subjects=["a@x.com"], user="ana")


def test_a_deny_on_what_a_run_has_done_holds_when_a_run_that_it_continues_is_erased(make_world):
    world = make_world(policy=POLICY + "p, *, use, add_note, *, len(run.reads) > 10, deny\n")
    first = world.play(*[call("find_customers", name=f"hal@x.com {n}") for n in range(9)])
    world.model.script(first.task, *[call("find_customers", name=f"other {n}") for n in range(9)])
    second = world.ended(world.ana.continue_run(first.id))
    world.oda.audit_hold("Case 3", run=second.id)
    assert [each.run for each in world.oda.audit_erase("He asked", subjects=["hal@x.com"]).erased] == [
        first.id
    ]

    world.model.script(first.task, call("add_note", text="Seen"), "Done.")
    third = world.ended(world.ana.continue_run(second.id))

    assert [action.state for action in third.actions] == ["denied"]


def test_a_run_that_the_preview_did_not_show_stays(world):
    world.play(call("add_note", text="Call kim@sample.example"), "Noted.")
    preview = world.oda.audit_erase("Asked.", subjects=["kim@sample.example"], dry_run=True)
    later = world.play(call("add_note", text="Mail kim@sample.example"), "Noted.")

    shown = [each.run for each in preview.erased]
    done = world.oda.audit_erase("Asked.", subjects=["kim@sample.example"], previewed=shown)
    assert ([each.run for each in done.erased], len(shown)) == (shown, 1)
    assert world.ivy.get(later.id).actions[0].args == {"text": "Mail kim@sample.example"}
