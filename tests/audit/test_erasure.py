"""Erasing takes the content, leaves a record that verifies and shows, and honours what must stay."""

from datetime import UTC, datetime, timedelta

import pytest

from blastwall import Refused
from blastwall.domain.audit import Verify
from blastwall.ledger import people
from blastwall.ledger.audit import files, verifier
from blastwall.ledger.controls import LockedControls
from blastwall.testing import call
from blastwall_client.errors import Forbidden, InvalidInput, NotFound, Stale
from tests import world as standard
from tests.receiver import lost_reply

POLICY = standard.POLICY + (
    "g, lee, role:sales\ng, una, role:sales\ng, kim, role:sales\ng, kim, role:leads\n"
    'p, zed, approve, refund, *, user.team == "finance", allow\n'
    "p, eve, audit, *, *, true, allow\np, eve, audit, *, customer/3, true, deny\n"
)
CONFIG = """
users.ana.email = "anas-address@example.com"
users.zed.team = "finance"
credentials.crm.type = "token"
"""
TOOLS = {"add_note": {"cap": 1}}


def stored(world):
    """Every row of every table, as text."""
    tables = world.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = [row for (table,) in tables for row in world.sql(f"SELECT t::text FROM {table} t")]
    return repr(rows) + repr(world.sql("SELECT body FROM contents UNION ALL SELECT data FROM staged_files"))


def kept(erasure):
    return {each.run: each.why for each in erasure.kept}


def system_events(world, erasure):
    query = "SELECT kind, actor FROM events WHERE chain = 'system' AND data->>'erasure' = %s ORDER BY seq"
    return world.sql(query, erasure.id)


def test_a_person_is_erased_and_everything_still_shows_and_verifies(world, cli, tmp_path):
    writes = [
        call("open_ticket", title="anas-title"),
        call("set_status", customer_id="3", status="anas-status"),
    ]
    run = world.play(call("find_customers", name="anas-query"), writes, "anas-answer", thread="t")
    undo = world.undo("max", action=run.actions[0].id, reason="anas-title was wrong")
    mail = world.play(call("send_mail", to="x@example.com", body="anas-body"), "Sent.")
    world.lee.approve(world.lee.edit(mail.actions[0], {"to": "x@example.com", "body": "anas-body 2"}))
    world.ended(mail)
    bens = world.play(call("add_note", text="bens-note"), "Noted.", user="ben")
    world.ana.connect("crm", "a token")
    world.ana.upload("t", "cv.txt", b"anas-upload, at some length")
    world.ben.upload("t", "cv.txt", b"bens-upload, at some length")
    earlier, held = datetime.now(UTC), world.ivy.audit_seal()
    secrets = ["title", "status", "query", "answer", "body", "address", "upload"]
    assert all(f"anas-{secret}" in stored(world) for secret in secrets)

    preview = world.oda.audit_erase("She asked", user="ANA", dry_run=True)
    assert "anas-title" in stored(world)
    erasure = world.oda.audit_erase("She asked", user="ANA")

    assert (erasure.runs, erasure.credentials, erasure.uploads, erasure.kept) == (3, 1, 1, [])
    assert (preview.runs, preview.contents) == (erasure.runs, erasure.contents)
    left = stored(world)
    assert ("anas-" in left, run.task in left, "bens-note" in left, "bens-upload" in left) == (
        False,
        False,
        True,
        True,
    )
    assert system_events(world, erasure) == [
        (kind, "oda") for kind in ("erasure_started", "erased", "erasure_finished")
    ]
    assert world.oda.audit_erase("Again", user="ana").contents == 0

    cli("ivy", "audit", "export", "-o", tmp_path / "all.jsonl")
    for result in (
        world.ivy.audit_verify(checkpoints=[held]),
        verifier.verify(files.read(tmp_path / "all.jsonl"), Verify(checkpoints=[held])),
    ):
        assert (result.flaws, result.erased > 20) == ([], True)
    for each in (run, undo, mail):
        assert "erased" in cli("ivy", "show", each.id)
    shown = cli("ivy", "show", run.id)
    assert ("customer/3" in shown, "no call" in shown, "None" in shown) == (True, False, False)
    assert world.ivy.stats(user="ana").sound is None
    seen = world.ivy.get(run.id)
    assert [(a.id, a.target, a.args, a.undoable) for a in seen.actions] == [
        (a.id, a.target, {}, False) for a in run.actions
    ]
    assert run.id in cli("ivy", "runs")
    assert run.id in cli("ivy", "history", "customer/3")
    assert (len(world.ana.threads()), {each.text for each in world.ana.notifications()}) == (1, {""})
    assert (world.ivy.simulate(POLICY).actions, world.ivy.get(bens.id).task) == (1, bens.task)
    approvers = [
        each.user for each in world.ivy.who_can("refund", "x", at=earlier).items if not each.provided
    ]
    assert "zed" in approvers
    with pytest.raises(NotFound):
        world.rig.client("eve").get(run.id)

    for force in (False, True):
        (item,) = world.undo("max", action=run.actions[1].id, force=force).undo
        assert (item.outcome, item.reason.code) == ("stays", "erased")
    assert (world.receiver.requests["set_status.undo"], world.receiver.status("3")) == ([], "anas-status")


def test_what_a_person_said_in_other_runs_goes_and_the_runs_stay(world):
    rejected = world.play(call("send_mail", to="y@example.com", body="bens-body"), "Not sent.", user="ben")
    world.lee.reject(rejected.actions[0], "lees-rejection")
    cancelled = world.outside("ben")
    cancelled.write("add_note", text="bens-other-note")
    world.lee.cancel(cancelled.id, "lees-cancel")
    stopped = world.play(*[call("find_customers", name=str(n)) for n in range(9)], user="lee")
    world.model.script(stopped.task, call("send_mail", to="m@example.com"), "Taken up.")
    kim = world.rig.client("kim")
    taken_up = world.wait(kim.continue_run(stopped.id))
    world.receiver.fault("send_mail.apply", Refused("No."))
    world.lee.approve(taken_up.actions[0])
    world.ended(taken_up)
    again = kim.propose_again(taken_up.actions[0])
    kim.cancel(again.id)
    for run in (rejected, cancelled, again):
        world.ended(run)
    world.oda.halt("grow", reason="odas-reason")

    assert world.oda.audit_erase("He asked", user="lee").kept == []
    world.oda.audit_erase("She asked", user="oda")

    left = stored(world)
    assert [text for text in ("lees-", stopped.task, "odas-reason") if text in left] == []
    assert (world.ivy.get(rejected.id).actions[0].args["body"], "He asked" in left) == ("bens-body", True)
    assert [halt.tool for halt in world.oda.resume()] == ["grow"]
    assert world.ivy.audit_verify().flaws == []


def test_a_run_that_is_still_needed_is_kept_and_an_erased_one_is_not_continued(world):
    waiting = world.play(call("send_mail", to="z@example.com", body="unas-body"), "Sent.", user="una")
    world.receiver.fault("send_mail.apply", lost_reply)
    unknown = world.play(call("send_mail", to="w@example.com"), "Sent.", user="una")
    world.max.approve(unknown.actions[0])
    unknown = world.ended(unknown)
    undone = world.outside("una")
    world.max.approve(ticket := undone.write("open_ticket", title="unas-ticket"))
    world.reaches(ticket, "applied")
    undone.finish()
    world.ended(undone)
    hold = world.receiver.hold("open_ticket.undo")
    undo = world.max.undo(run=undone.id)
    hold.reached()

    why = {waiting.id: "open", unknown.id: "unknown_outcome", undone.id: "in_use", undo.id: "open"}
    assert kept(world.oda.audit_erase("She asked", user="una")) == why

    hold.release()
    world.max.approve(waiting.actions[0])
    world.max.resolve(unknown.actions[0], "applied")
    assert (world.ended(undo).undo[0].outcome, world.ended(waiting).status) == ("undone", "completed")
    assert world.receiver.mails[-1]["body"] == "unas-body"
    assert world.oda.audit_erase("She asked", user="una").runs == 4
    with pytest.raises(Stale, match="erased"):
        world.max.continue_run(unknown.id)


def test_retention_takes_old_runs_and_a_legal_hold_keeps_its_own(world, cli):
    old, held = (world.play("Done.", user="ana") for _ in range(2))
    witnessed = world.play(call("send_mail", to="v@example.com"), "Not sent.", user="ana")
    world.lee.reject(witnessed.actions[0])
    world.ended(witnessed)
    cutoff, new = datetime.now(UTC), world.play("Done.", user="ana")
    on_run = cli("oda", "audit", "hold", "--run", held.id, "--reason", "Case 7", "--json")
    on_lee = world.oda.audit_hold("Case 8", user="LEE")
    on_all = world.oda.audit_hold("Inquiry", everything=True)
    assert "on lee, by oda: Case 8" in cli("ivy", "audit", "holds")
    with pytest.raises(Stale, match=on_all.id):
        world.oda.audit_erase("Retention", before=cutoff)
    cli("oda", "audit", "release", on_all.id, "--reason", "Closed")
    assert on_lee.id in cli(
        "oda", "audit", "erase", "--user", "lee", "--reason", "He asked", "--yes", status=1
    )
    assert world.sql("SELECT count(*) FROM events WHERE kind = 'erasure_refused'") == [(2,)]

    assert "--yes" in cli("oda", "audit", "erase", "--older-than", "1s", "--reason", "Unasked", status=1)
    said = cli("oda", "audit", "erase", "--older-than", cutoff.isoformat(), "--reason", "Retention", "--yes")

    assert f"Kept {held.id}: it is under a legal hold" in said
    assert [bool(world.ivy.get(run.id).task) for run in (old, held, witnessed, new)] == [
        False,
        True,
        True,
        True,
    ]
    world.oda.audit_release(on_run["id"], "Settled")
    assert kept(world.oda.audit_erase("She asked", user="ana")) == {witnessed.id: "legal_hold"}
    assert (world.ivy.get(held.id).task, world.ivy.audit_verify().flaws) == ("", [])
    assert cli("ivy", "audit", "controls", "--json")["breaches"] == []


def test_erasing_and_holding_take_an_admin_and_a_clear_request(world):
    hold = world.oda.audit_hold("Case 9", user="ben")
    for refused in (
        lambda: world.ivy.audit_erase("Why not", user="ana"),
        lambda: world.ivy.audit_hold("Why not", everything=True),
        lambda: world.ben.audit_release(hold.id, "It is about me"),
        world.ben.audit_holds,
    ):
        with pytest.raises(Forbidden):
            refused()
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    for error, words, request in (
        (InvalidInput, "either", lambda: world.oda.audit_erase("Everything")),
        (InvalidInput, "empty", lambda: world.oda.audit_erase(" ", user="ana")),
        (InvalidInput, "future", lambda: world.oda.audit_erase("All", before=tomorrow)),
        (InvalidInput, "one of", lambda: world.oda.audit_hold("Nothing")),
        (NotFound, "no user", lambda: world.oda.audit_erase("A slip", user="anna")),
        (NotFound, "no run", lambda: world.oda.audit_hold("A slip", run="run_1")),
        (NotFound, "no hold", lambda: world.oda.audit_release("hold_1", "A slip")),
    ):
        with pytest.raises(error, match=words):
            request()


def test_a_late_receipt_brings_no_erased_content_back(make_world):
    world = make_world(open_ticket={"timeout": 1})
    hold = world.receiver.hold("open_ticket.apply", after=True)
    run = world.play(call("open_ticket", title="Dana is ill"), "Done.")
    world.oda.audit_erase("She asked", user="ana")
    hold.release()

    standard.eventually(lambda: world.events(run, "late_receipt"))
    assert world.sql("SELECT hash FROM contents WHERE position('Dana'::bytea IN body) > 0") == []


def test_erasing_a_user_or_taking_them_out_of_the_config_lifts_no_deny_on_their_fields(make_world):
    deny = 'p, *, use, add_note, *, has(user.team) and user.team == "interns", deny\n'
    world = make_world('users.ana.team = "interns"', policy=standard.POLICY + deny)
    for _ in range(2):
        world.oda.audit_erase("She asked", user="ana")

    hers, his = (world.outside(name).write("add_note", text="x") for name in ("ana", "ben"))

    assert (hers.state, "has been erased" in hers.reasons[0].message) == ("denied", True)
    assert (his.state, "interns" in repr(world.sql("SELECT * FROM users"))) == ("applied", False)

    def note_of_ben(directory):
        publish = lambda tx: people.publish_directory(LockedControls.lock(tx), directory)  # noqa: E731
        world.rig._portal.call(world.rig._api.engine.ledger.transact, publish)
        return world.outside("ben").write("add_note", text="x").state

    versions = [{"Ben": {"team": "interns"}}, {}, {"lee": {}}, {"ben": {}}, {}]
    assert list(map(note_of_ben, versions)) == ["denied", "denied", "denied", "applied", "applied"]
