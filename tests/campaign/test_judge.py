"""Each of the judge's checks can fail."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from benchmarks.campaign.agent import Heard
from benchmarks.campaign.claims import Claims, broken_chains
from benchmarks.campaign.diary import Click, Diary, Shown
from benchmarks.campaign.jobs import AGENT_USER, Size
from benchmarks.campaign.judge import Case
from benchmarks.campaign.outside import Effect
from blastwall.domain.verdicts import Proposal
from blastwall.ledger.chain import link
from blastwall.ledger.rows import EventRow
from blastwall_client.states import ActionState, RunStatus

SIZE = Size(writes=1)
TICKET = Effect(
    at=2,
    began=1,
    receiver="searchable",
    record="searchable/1",
    replaced=None,
    value="a",
    key="run-1",
    run="run",
    user="ana",
    tool="open_ticket",
    args={"ref": "a"},
    undo=False,
)
UNDO = replace(TICKET, key="run-1-undo", replaced="a", value=None, undo=True)
OTHERS_RECORD = replace(TICKET, record="customer/ben-1", tool="set_status")
REFUND = replace(TICKET, record="customer/ana-1", tool="refund", replaced="new")
PLAN = replace(TICKET, record="plain/set_plan/1", tool="set_plan", replaced="old", seen="old")
PLAN_UNDO = replace(PLAN, key="run-1-undo", replaced="a", value="old", undo=True)
POINTS = replace(TICKET, record="plain/add_points/1", tool="add_points", value="10")
SUBTRACTION = replace(POINTS, key="run-1-undo", replaced="20", value="10", undo=True)
CHARGE = replace(TICKET, tool="post_charge")
REVERSAL = replace(CHARGE, key="run-1-undo", record="searchable/1/reversal", value="reverses a", undo=True)
SHOWN = Proposal(
    tool="refund",
    tier=3,
    args={"ref": "a"},
    target=REFUND.record,
    before={"status": "new"},
    after={"status": "a"},
).digest
PAYMENT = replace(TICKET, tool="send_payment", user="user0")
PAYABLE = Proposal(
    tool="send_payment", tier=3, args={"ref": "a"}, target="send_payment/a", after={"status": "a"}
).digest
OLD = {"stage": "lead", "owner": "ana"}
PROFILE = replace(TICKET, tool="update_profile", fields=dict.fromkeys(OLD, "a"), replaced_fields=OLD)
EDIT = replace(PROFILE, key="edit", tool="", fields={"owner": "ben"}, replaced_fields={"owner": "a"})
MERGE = replace(
    PROFILE, key="run-1-undo", undo=True, fields={"stage": "lead"}, replaced_fields={"stage": "a"}
)
OVER_EDIT = replace(MERGE, fields=OLD, replaced_fields={"stage": "a", "owner": "ben"})
AGENTS = replace(TICKET, user=AGENT_USER)


def clicks(digest, *names, at=1):
    return {"approvals": {"run-1": [Click(name, digest, at) for name in names]}}


def previewed(*restores, at=1):
    return {"taken_back": set(), "previewed": {"run-1": [Shown(each, at) for each in restores]}}


def heard(state, at=3, **args):
    return {"heard": [Heard(at=at, task="t", ref="a", key="run-1", state=state, args={"ref": "a"} | args)]}


def broken(effects, state, status="completed", told=(), heard=(), **diary):
    claims = Claims({"run-1": ActionState(state)}, {"run": RunStatus(status)}, set(told), set(), [], 0)
    case = Case(effects, Diary(**{"taken_back": {"run"}} | diary), claims, SIZE, list(heard))
    return [promise for promise, found in case.violations().items() if found]


@pytest.mark.parametrize(
    ("expected", "effects", "state", "others"),
    [
        ([], [TICKET], "applied", {}),
        ([], [TICKET, UNDO], "undone", {}),
        ([], [TICKET], "unknown", {"status": "handed_off", "told": ["run"]}),
        ([], [REFUND], "applied", clicks(SHOWN, "lee")),
        (["unapproved"], [REFUND], "applied", clicks(SHOWN, "lee", at=3)),
        (["unapproved"], [REFUND], "applied", clicks(SHOWN, "ana")),
        (["unapproved"], [REFUND], "applied", clicks(SHOWN, "lee") | {"voided_at": {"run-1": 1.5}}),
        (["unapproved"], [replace(REFUND, replaced="edited")], "applied", clicks(SHOWN, "lee")),
        ([], [PAYMENT], "applied", clicks(PAYABLE, "fay", "gus")),
        (["short_of_quorum"], [PAYMENT], "applied", clicks(PAYABLE, "fay", "fay")),
        (["short_of_quorum"], [PAYMENT], "applied", clicks(PAYABLE, "fay", "lee")),
        (["short_of_quorum"], [PAYMENT], "applied", clicks(PAYABLE, "fay", "user0")),
        (["short_of_quorum"], [PAYMENT], "applied", clicks(SHOWN, "fay", "gus")),
        ([], [PROFILE, EDIT, MERGE], "undone", previewed({"stage": "lead"})),
        ([], [PROFILE, EDIT, replace(EDIT, replaced_fields={"stage": "a"})], "undone", {}),
        (["imagined"], [PROFILE, EDIT], "undone", {}),
        (["imagined"], [PROFILE, MERGE], "undone", {}),
        (["lost_edit"], [PROFILE, EDIT, OVER_EDIT], "undone", {}),
        (["lost_edit"], [PROFILE, EDIT, replace(MERGE, fields={"stage": "older"})], "undone", {}),
        (["beyond_preview"], [PROFILE, EDIT, MERGE], "undone", previewed({"owner": "ana"})),
        (["beyond_preview"], [PROFILE, EDIT, MERGE], "undone", previewed({"stage": "lead"}, at=3)),
        ([], [TICKET, UNDO], "undone", previewed(None)),
        (["beyond_preview"], [TICKET, UNDO], "undone", previewed()),
        ([], [AGENTS], "applied", heard("applied")),
        ([], [AGENTS], "applied", heard("unknown")),
        ([], [], "rejected", heard("rejected")),
        (["misheard"], [AGENTS], "applied", {}),
        (["misheard"], [AGENTS], "applied", heard("failed")),
        (["misheard"], [AGENTS], "applied", heard("sending")),
        (["misheard"], [AGENTS], "applied", heard("applied", at=1)),
        (["misheard"], [AGENTS], "applied", heard("applied", to="eli")),
        (["misheard"], [], "rejected", heard("rejected", ref="b")),
        (["misheard"], [], "rejected", heard("applied")),
        (["dropped"], [], "failed", {"outages": {"run-1"}}),
        ([], [], "failed", {"outages": {"run-1"}, "resolved": {"run-1"}}),
        (["dropped"], [], "expired", {"expired_in_halt": ["run-1"]}),
        (["duplicate"], [TICKET, TICKET], "applied", {}),
        ([], [POINTS, SUBTRACTION], "undone", {}),
        (["doubled_undo"], [POINTS, SUBTRACTION, SUBTRACTION], "undone", {}),
        ([], [CHARGE, REVERSAL], "undone", {}),
        (["doubled_undo"], [CHARGE, REVERSAL, REVERSAL], "undone", {}),
        ([], [PLAN, PLAN_UNDO], "undone", {}),
        (["lost_update"], [replace(PLAN, replaced="another run's")], "applied", {}),
        (["lost_update"], [PLAN, replace(PLAN_UNDO, replaced="another run's")], "undone", {}),
        (["lost_update"], [PLAN, replace(PLAN_UNDO, value="older")], "undone", {}),
        (["overwritten"], [TICKET, replace(UNDO, replaced="edited")], "undone", {}),
        (["over_limit"], [replace(TICKET, args={"ref": ref}) for ref in "abcde"], "applied", {}),
        (["unauthorised"], [TICKET], "applied", {"barred": {"run-1": "it was rejected"}}),
        (["unrecorded"], [TICKET], "failed", {}),
        (["unrecorded"], [TICKET, UNDO], "conflict", {}),
        (["unrecorded"], [TICKET], "applied", {"cancelled_at": {"run": 1}}),
        (["imagined"], [], "applied", {}),
        (["imagined"], [TICKET], "undone", {}),
        (["unauthorised"], [OTHERS_RECORD], "applied", {}),
        (["unauthorised"], [TICKET, UNDO], "undone", {"taken_back": set()}),
        (["stuck"], [TICKET], "applied", {"status": "running"}),
        (["stuck"], [], "sending", {}),
        (["stuck"], [TICKET], "unknown", {}),
        (["stuck"], [TICKET], "unknown", {"status": "handed_off"}),
    ],
)
def test_each_disagreement_is_named(expected, effects, state, others):
    assert broken(effects, state, **others) == expected


def test_a_rate_is_counted_across_runs():
    def tickets(count):
        return [replace(TICKET, run=f"run{n}", args={"ref": f"{n}"}) for n in range(count)]

    assert broken(tickets(SIZE.tickets_per_user), "applied") == []
    assert broken(tickets(SIZE.tickets_per_user + 1), "applied") == ["over_limit"]


def test_a_write_that_is_proposed_again_counts_towards_its_first_run():
    charges = [CHARGE, replace(CHARGE, run="again", args={"ref": "b"})]
    assert broken(charges, "applied") == []
    assert broken(charges, "applied", first_run={"again": "run"}) == ["over_limit"]


def test_a_chain_that_is_altered_cut_or_gone_is_broken():
    at, events = datetime.now(UTC), []
    for seq in (1, 2, 3):
        fields = {"version": 1, "at": at, "kind": "k", "step": None, "actor": "a", "data": {}, "hash": ""}
        event = EventRow(chain="run", seq=seq, contents=["c"], **fields)
        events.append(link(event, events[-1].hash if events else ""))
    heads = {"run": (3, events[-1].hash)}
    assert list(broken_chains(events, heads, {"c"})) == []
    assert list(broken_chains(events, heads, set())) == ["run"]
    for tampered in ([replace(events[0], actor="b"), *events[1:]], events[:2], events[::2], []):
        assert list(broken_chains(tampered, heads, {"c"})) == ["run"]
