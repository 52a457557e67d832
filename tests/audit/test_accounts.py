"""What an auditor is told of writes, runs and controls, by the API, the command line and the pages."""

import csv
import io
import time
from contextlib import ExitStack

import pytest

from blastwall.testing import call
from blastwall_client.errors import Forbidden, NotFound
from tests.receiver import lost_reply
from tests.web.support import Site
from tests.world import POLICY


@pytest.fixture
def world(make_world):
    """One for each test, as they list all that it holds."""
    return make_world()


@pytest.fixture
def site(world):
    with ExitStack() as cleanup:
        yield Site(world.rig, world.receiver, world.model, cleanup)


@pytest.fixture
def in_tokyo(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        yield
    time.tzset()


def status(to, customer="1"):
    return call("set_status", customer_id=customer, status=to)


def told(action):
    return [(entry.kind, entry.by) for entry in action.account]


def test_a_write_has_one_account_everywhere(site, cli, in_tokyo):
    site.oda.demote("set_status")
    run = site.play(status("won"), "Done.")
    edited = site.max.edit(run.actions[0], {"customer_id": "1", "status": "active"}, note="Not won: yet")
    assert told(edited)[-1] == ("edited", "max")
    site.lee.approve(edited, note="Agreed")
    site.ended(run)
    site.receiver.customers["1"]["status"] = "paused"
    site.undo("lee", run=run.id)
    undo = site.undo("lee", action=edited.id, force=True, reason="Wrong firm")

    write = site.ivy.action(edited.id)
    assert told(write) == [
        *(("requested", "ana"), ("asked", None), ("edited", "max"), ("approved", "lee")),
        *(("applied", None), ("conflict", "lee"), ("forced", "lee")),
    ]
    assert [write.account[at].why for at in (2, 3, 6)] == ["Not won: yet", "Agreed", "Wrong firm"]
    assert (write.account[-1].run, site.ivy.get(run.id).actions[0].account) == (undo.id, None)
    assert site.ivy.get(run.id, accounts=True).actions == [write] == site.ivy.actions(target="Customer/01")
    assert site.ivy.history("CUSTOMER/1")[0].text == 'Undone by force by lee, overwriting status ("paused").'

    ivy = site.visitor("ivy")
    (row,) = csv.DictReader(io.StringIO(cli("ivy", "audit", "report")))
    assert row["undo_forced"].lower() == "true"
    for said in (
        *(ivy.open(path).text for path in (f"/actions/{write.id}", f"/runs/{run.id}")),
        ivy.open("/history", target="Customer/1").text,
        *(cli("ivy", *words) for words in (("show", write.id), ("show", run.id), ("history", "customer/1"))),
        row["account"],
    ):
        for part in ('by max: status from "won" to "active"', "Agreed", "by force by lee", "Wrong firm"):
            assert part in said
    assert " JST  Approved by lee." in cli("ivy", "show", write.id)

    site.receiver.fault("grow.apply", lost_reply)
    lost = site.ended(site.play(call("grow", customer_id="3"), "Done."))
    site.sql("UPDATE actions SET lands_by = now() - interval '1 second'")
    resolved = site.lee.resolve(lost.actions[0], "failed", "Not in the log")
    assert told(resolved)[-2:] == [("unknown", None), ("resolved", "lee")]
    assert [change.state for change in site.ivy.history("customer/3")] == ["failed", "unknown"]
    for said in (ivy.open(f"/runs/{lost.id}").text, cli("ivy", "show", lost.id)):
        for part in ("Resolved by lee: it was not done.", "Not in the log", "No outcome is unknown any more"):
            assert part in said


def test_runs_are_found_by_any_spelling_a_read_an_undoer_and_their_own_id(site, cli):
    run = site.play(call("find_customers"), status("won"), "Done.", id="ticket/47 11")
    site.play(call("add_note", text="Other"), "Done.")
    preview = site.undo("lee", run=run.id, dry_run=True)
    undo = site.undo("lee", run=run.id, reason="Too early")

    def found(**filters):
        return [each.id for each in site.ivy.runs(previews=False, **filters)]

    assert found(target="Customer/1") == found(tool="Set_Status", target="CUSTOMER/*") == [undo.id, run.id]
    assert found(tool="find_customers") == found(id="ticket/47 11") == [run.id]
    assert found(user="lee", tool="set_status") == found(kind="undo") == [undo.id]
    assert [each.id for each in site.ivy.runs(user="lee")] == [undo.id, preview.id]
    assert site.ben.runs(id="ticket/47 11") == site.ben.runs(tool="find_customers") == []
    assert site.ana.get("ticket/47 11").id == run.id
    assert site.ana.trace("ticket/47 11") == site.ana.trace(run.id)
    with pytest.raises(NotFound, match="no run ticket/48"):
        site.ana.get("ticket/48")

    ivy = site.visitor("ivy")
    assert run.task in ivy.open("/runs", id="ticket/47 11").tree.findtext(".//h1")
    for listed in (ivy.open("/runs").text, cli("ivy", "runs")):
        assert "Undo of set_status on customer/1: Too early" in listed
        assert "Preview of" not in listed
    assert "Preview of an undo of set_status" in ivy.open("/runs", kind="all").text


def test_past_changes_are_listed_and_what_if_counts_what_was_asked(site, cli):
    site.oda.halt("grow", reason="A bad prompt")
    site.oda.resume("grow")
    site.oda.demote("set_status")
    run = site.play(status("won"), "Done.")
    site.oda.promote("set_status", reason="It is fine")
    site.lee.approve(run.actions[0])
    site.ended(run)
    site.play(call("send_mail", to="a@example.com"), "Done.", dry_run=True)
    site.set_policy(POLICY.replace("g, max, role:leads", "g, zed, role:leads"))

    changes = site.ivy.audit_changes()
    assert [(change.kind, change.by, change.why) for change in changes] == [
        *(("policy_published", None, None), ("promoted", "oda", "It is fine"), ("supervised", "oda", None)),
        *(("resumed", "oda", None), ("halted", "oda", "A bad prompt"), ("policy_published", None, None)),
    ]
    assert (changes[0].removed, changes[0].added) == (["g, max, role:leads"], ["g, zed, role:leads"])
    assert site.oda.audit_changes(tool="grow") == site.ivy.audit_changes(about="halts") == changes[3:5]
    assert site.ivy.audit_changes(since=changes[1].at) == changes[:2]
    with pytest.raises(Forbidden, match="audit"):
        site.lee.audit_changes()
    ivy = site.visitor("ivy")
    for said in (ivy.open("/changes").text, cli("ivy", "audit", "changes")):
        assert all(part in said for part in ("oda halted grow.", "It is fine", "+ g, zed, role:leads"))

    misspelt = POLICY + "p, role:sales, use, set_statsu, *, true, deny\n"
    tried = site.ivy.simulate(misspelt)
    assert (tried.actions, tried.confirmations_a_day_now, tried.changes) == (1, 1, {})
    assert [(problem.line, problem.severity) for problem in tried.problems] == [(18, "broken")]
    assert (
        "Line 18: no tool matches 'set_statsu'" in ivy.open("/what-if").press("Try it", policy=misspelt).text
    )
    refused = ivy.open("/what-if").press("Try it", policy=POLICY + "p, typo")
    assert (refused.status, "p, typo" in refused.tree.findtext(".//textarea[@name='policy']")) == (422, True)
