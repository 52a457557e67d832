"""Whose approval counts, and when there are enough."""

import pytest

from blastwall.domain.people import Person
from blastwall.domain.verdicts import Facts, Proposal
from blastwall.policies.gate import gate
from blastwall.policies.policy import Policy
from blastwall.policies.quorums import Tally, takes_more
from blastwall.policies.rights import Rights
from blastwall_client.verdicts import Quorum

POLICY = """\
p, *,             use,     *, *, true,      allow
p, role:staff,    approve, *, *, true,      allow
p, role:managers, approve, *, *, escalated, allow
g, role:finance, role:staff
g, role:legal, role:staff
g, ana, role:finance
g, fay, role:finance
g, gus, role:finance
g, gus, role:legal
g, lou, role:legal
g, sam, role:staff
g, meg, role:managers
"""
FINANCE, LEGAL = "q, role:finance, 2, refund, *, true\n", "q, role:legal, 1, refund, *, true\n"


def people(names):
    return [Person(name=name) for name in names.split()]


def tally(lines, given="", **proposed):
    policy, ana = Policy(POLICY + lines), Person(name="ana")
    proposal = Proposal(tool="refund", tier=3, args={}, target="order/1", **proposed)
    quorums = gate(policy, proposal, Facts(requester=ana, agent="default", cap=1)).quorums
    return Tally(Rights(policy, ana, ana, "default"), proposal, quorums, people(given))


@pytest.mark.parametrize(
    ("lines", "given", "is_met"),
    [
        ("", "", False),
        ("", "ana", True),
        ("", "zed", False),
        ("q, *, 1, refund, *, true", "ana", False),
        ("q, *, 2, refund, *, true", "sam lou", True),
        (FINANCE, "fay gus", True),
        (FINANCE.replace("role:finance", "Role:Finance"), "FAY Gus", True),
        (FINANCE, "fay FAY", False),
        (FINANCE, "fay ANA", False),
        (FINANCE, "fay sam", False),
        (FINANCE + "p, gus, approve, *, *, true, deny", "fay gus", False),
        (FINANCE + LEGAL, "fay lou", False),
        (FINANCE + LEGAL, "fay gus", True),
    ],
)
def test_when_there_are_enough(lines, given, is_met):
    assert tally(lines, given).is_met is is_met


def test_a_role_from_the_sign_in_counts_and_a_co_requester_does_not():
    assert tally(FINANCE, "fay").plus(Person(name="new", roles=("role:Finance",))).is_met
    assert tally(FINANCE, "fay gus", co_requesters=["Gus"]).approvers == ["fay"]


def test_who_is_asked_and_what_the_others_are_told():
    counted = tally(FINANCE + LEGAL, "lou fay")
    assert [each.text for each in counted.progress] == [
        "1 of 2 from role:finance: fay",
        "1 of 1 from role:legal: lou",
    ]
    assert [each.name for each in people("ana fay gus lou sam zed") if counted.asks(each)] == ["gus"]
    told = [counted.why_not_asked(each).code for each in people("ana Fay sam")]
    assert told == ["own_request", "counted", "not_needed"]


def test_too_few_people_counts_those_whom_escalation_lets_in():
    everybody = people("ana fay gus lou sam meg")
    assert tally(FINANCE).out_of_reach(everybody) is None
    three = tally(FINANCE.replace("2", "3")).out_of_reach(everybody, escalates=True)
    assert "needs 3 approvals from role:finance, and only fay, gus could" in three.message
    five = tally("q, *, 5, refund, *, true")
    assert five.out_of_reach(everybody).code == "no_approver"
    assert five.out_of_reach(everybody, escalates=True) is None


def test_comparing_quorums():
    anybody, finance = Quorum(role="*", count=2, line=1), Quorum(role="role:finance", count=2, line=2)
    assert takes_more([finance], [anybody])
    assert takes_more([anybody], [])
    assert not takes_more([anybody], [finance])
    assert not takes_more([finance], [anybody, finance])
