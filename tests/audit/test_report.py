"""The report has one row for each write, for whoever may audit that write."""

import csv
import io
import json
from datetime import UTC, datetime

import pytest

from blastwall.service.audit import report
from blastwall.testing import call
from blastwall_client.errors import Forbidden, NotFound
from tests import world as standard

POLICY = standard.POLICY + "p, eve, audit, refund, *, true, allow\ng, =sum, role:sales\n"
TOOLS = {"refund": {"amount": "amount"}}


def table(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def test_each_write_has_its_people_its_rule_and_its_fate(world, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_AT_ONCE", 2)
    changed = world.play([call("set_status", customer_id=n, status="won") for n in "12"], "Done.")
    undo = world.undo("max", action=changed.actions[0].id)
    world.undo("lee", action=changed.actions[0].id, dry_run=True)
    between = datetime.now(UTC)
    paid = world.play(
        [call("refund", customer_id="3", amount=30), call("send_mail", to="a;=1@x.com")], "Done."
    )
    world.lee.reject(paid.actions[1])
    world.lee.approve(world.max.edit(paid.actions[0], {"customer_id": "3", "amount": "12.50"}))
    world.ended(paid)
    world.play(call("add_note", text="A note"), "Done.", user="=sum")

    rows = table(cli("ivy", "audit", "report"))

    def column(name):
        return [row[name] for row in rows]

    assert column("action")[:4] == [action.id for action in (*changed.actions, *paid.actions)]
    assert column("outcome") == ["undone", "denied", "applied", "rejected", "applied"]
    assert column("requester") == [*["ana"] * 4, "'=sum"]
    assert column("target")[2:4] == ["customer/3", "mail/a;'=1@x.com"]
    assert column("rule_line") == ["1", "", "3", "6", "5"]
    assert column("reasons")[:3] == ["allowed", "object_forbidden", "irreversible"]
    assert [bool(time) for time in column("sent_at")] == [True, False, True, False, True]
    undone, _, refund, mail, _ = rows
    assert [undone[name] for name in ("undo", "undo_run", "undo_by")] == ["undone", undo.id, "max"]
    assert undone["sent_at"] < undone["undo_at"]
    assert [refund[name] for name in ("amount", "approvers", "editors")] == ["12.5", "lee", "max"]
    assert ("owner == user" in refund["rule"], mail["approvers"], mail["rejected_by"]) == (True, "", "lee")

    assert table(cli("eve", "audit", "report")) == [refund]
    assert table(cli("ivy", "audit", "report", "--until", between.isoformat())) == rows[:2]
    assert table(cli("ivy", "audit", "report", "--since", between.isoformat())) == rows[2:]
    world.oda.audit_erase("She asked", subjects=["customer/3"])
    cli("ivy", "audit", "report", paid.id, "-o", tmp_path / "paid.jsonl")
    erased, _ = map(json.loads, (tmp_path / "paid.jsonl").read_text().splitlines())
    assert (erased["approvers"], erased["amount"], erased["erased"]) == (["lee"], "12.5", True)
    assert erased["target"].startswith("customer/erased-")


def test_it_takes_the_right_to_audit(world):
    for user in (world.ana, world.lee, world.oda):
        with pytest.raises(Forbidden, match="audit"):
            list(user.audit_report())
    with pytest.raises(NotFound):
        list(world.ivy.audit_report(run="run_1"))
