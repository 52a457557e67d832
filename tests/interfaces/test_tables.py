"""Writes of many runs are decided whole, and a repeated decision gives the first one's result."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from blastwall_client.errors import Forbidden, InvalidInput, Stale
from tests.world import POLICY, eventually

RULES = """\
p, ben, approve, *, *, requester != user, allow
q, role:leads, 2, refund, *, args.amount > 100
"""


@pytest.fixture
def world(make_world):
    return make_world(policy=POLICY + RULES, refund={"amount": "amount"})


def ids(actions):
    return sorted(action.id for action in actions)


def test_a_table_across_runs_is_decided_whole_under_every_safeguard(world, as_user):
    mails = [world.outside().write("send_mail", to=f"{n}@example.com", body="x" * 9000) for n in range(6)]
    small, large = (
        world.outside().write("refund", customer_id=n, amount=a) for n, a in (("1", 5), ("3", 500))
    )
    bens = world.outside("ben").write("refund", customer_id="2", amount="20.50")
    assert ids(world.lee.approvals(tool="refund", user="ana")) == ids([small, large])
    assert ids(world.lee.approvals(min_amount=5, max_amount="20.5")) == ids([small, bens])
    with pytest.raises(InvalidInput, match="least amount"):
        world.lee.approvals(min_amount=9, max_amount=0)
    with pytest.raises(InvalidInput, match="both"):
        world.lee.decide(approve=[small], reject=[small])
    with pytest.raises(Forbidden):
        world.ben.decide(approve=[small, bens])

    edited = world.max.edit(mails[5], mails[5].args | {"to": "new@example.com"})
    with pytest.raises(Stale, match=r'1 of these 7.*to was "5@example\.com" and is now "new@example\.com"'):
        world.lee.decide(approve=[*mails[:5], large], reject=[mails[5]])
    assert len(world.lee.approvals()) == 9

    def decide(order):
        table = {"approve": [*mails[:5], large][::order], "reject": [edited]}
        return world.lee.decide(**table, approve_note="Fine", reject_note="Not this one")

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(decide, [1, -1])
    assert ids(first) == ids(second) == ids([*mails, large])
    eventually(lambda: len(world.receiver.mails) == 5)
    assert world.lee.action(edited.id).reasons[0].message == "Rejected by lee: Not this one"
    assert [each.text for each in world.lee.action(large.id).quorums] == ["1 of 2 from role:leads: lee"]
    assert [(load.approver, load.last_day) for load in world.lee.approvers()] == [("lee", 1)]
    assert [note for note in world.oda.notifications() if "table of 6 writes too fast" in note.subject]
    with pytest.raises(Stale, match="Approved by lee"):
        world.max.approve(mails[0])

    command = ["approve", small.id, large.id, "--reject", bens.id, "--reject-note", "No"]
    assert "none is given" in as_user("max", *command, "--digest", small.digest, status=1)
    for _ in range(2):
        said = as_user("max", *command, "--digest", large.digest, "--digest", small.digest)
        assert "Rejected by max: No" in said
    eventually(lambda: len(world.receiver.effects) == 7)
    assert "Rejected by max" in as_user("max", "reject", bens.run)


def test_an_edit_is_merged_or_clashes_and_no_second_click_is_recorded(world):
    mail = world.outside().write("send_mail", to="a@example.com", body="Hello")
    theirs = world.max.edit(mail, mail.args | {"to": "b@example.com"})
    assert world.max.edit(mail, theirs.args).digest == theirs.digest
    with pytest.raises(Stale, match="is now"):
        world.lee.edit(mail, mail.args | {"body": "Hi"})
    with pytest.raises(Stale, match="same field, to"):
        world.lee.edit(mail, mail.args | {"to": "c@example.com"}, merge=True)
    for _ in range(2):
        merged = world.lee.edit(mail, mail.args | {"body": "Hi"}, merge=True)
        assert merged.args == {"to": "b@example.com", "body": "Hi"}
        world.oda.halt("grow", reason="A drill")
        world.oda.demote("grow")
    for _ in range(2):
        world.oda.promote("grow", reason="It was a drill")
    kinds = "('write_edited', 'halted', 'supervised', 'promoted')"
    counted = world.sql(f"SELECT kind, count(*) FROM events WHERE kind IN {kinds} GROUP BY kind")
    assert dict(counted) == {"write_edited": 2, "halted": 1, "supervised": 1, "promoted": 1}
