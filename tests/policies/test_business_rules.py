"""Arithmetic, lists, times, roles, reasons and quorums in the policy."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from blastwall.domain.people import Person
from blastwall.domain.verdicts import Facts, History, PastCall, Proposal
from blastwall.policies.conditions import Condition, ConditionError
from blastwall.policies.gate import gate
from blastwall.policies.policy import Policy
from blastwall.policies.policy_file import parse_policy
from blastwall_client.errors import ConfigError

NOW = datetime(2030, 1, 4, 23, 30, tzinfo=UTC)  # A Friday.
ANA = Person(name="ana", fields={"region": "EU"}, roles=("role:staff",))
SCOPE = {
    "user": ANA,
    "now": NOW,
    "paid": Decimal("0.30"),
    "days": 3,
    "placed": "2030-01-03T23:30:00",
    "due": date(2030, 1, 1),
    "args": {
        "to": ["a@x.com", "B@Rival.com"],
        "cc": None,
        "lines": [{"sum": 0.1}, {"sum": "0.2"}],
        "items": 2,
    },
}
OPEN = "p, ana, use, *, *, true, allow\np, ana, unasked, *, *, true, allow\n"


def judged(lines, *, env=None, history=None, attributes=None, target="order/7", amount=600):
    write = Proposal(
        tool="refund", tier=2, args={"amount": amount}, target=target, attributes=attributes or {}
    )
    return gate(
        Policy(lines, env=env), write, Facts(requester=ANA, agent="a", cap=5, now=NOW, history=history)
    )


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("sum(line.sum for line in args.lines) == paid", True),
        ("0.1 + 0.2 <= paid and paid * 10 / 3 == 1 and 7 % 2 == 1 and abs(-paid) == 0.3", True),
        ("args.items * 2 - 1 > 3", False),
        ("len([line for line in args.lines if line.sum > 0.1]) == 1", True),
        ("any(matches(to, '*@rival.com') for to in args.to)", True),
        ("all(lower(to) in ['a@x.com'] for to in args.to)", False),
        ("args.to[-1] == 'B@Rival.com' and args.lines[0].sum == 0.1", True),
        ("{'ana': 5, 'ben': 0}[user] > (4 if user.region == 'EU' else 9)", True),
        ("max(1, '20', 3) == 20 and min([due, now]) == due", True),
        ("now - placed <= hours(24)", True),
        ("now - placed < days(1) - minutes(1)", False),
        ("due + days(days) == now and due + days(days) * 1 > now - hours(1)", False),
        ("(now - due) / days(1) > 3.9", True),
        (
            "weekday(now) == 5 and weekday(now, 'Europe/Berlin') == 6 and hour(now, 'Europe/Berlin') == 0",
            True,
        ),
        ("'2030-01-02' <= now <= '2030-01-04'", True),
        ("has(user.region) and not has(user.team) and not has(args.cc)", True),
    ],
)
def test_a_condition(text, holds):
    assert Condition.parse(text).holds(SCOPE) is holds


@pytest.mark.parametrize(
    "text",
    [
        "paid / 0 > 1",
        "'a' * 9 == 'b'",
        "true + 1 == 2",
        "now + 1 > now",
        "days(1) + 1 > days(1)",
        "now + days(1e20) > now",
        "any(to for to in args.to)",
        "any(c == 'E' for c in user.region)",
        "any(to == 'a' for to in args.cc)",
        "len([to for to in args.to if to]) > 0",
        "args.to[2] == 'a'",
        "args.to[0.5] == 'a'",
        "{'ben': 1}[user] == 1",
        "args.keys == none",
        "len == none",
        "has(record.region)",
        "max([]) > 1",
        "hour(now, 'Mars/Base') > 1",
        "hour(now, 'Europe') > 1",
        "hour(now, '../x') > 1",
        "any(a == b for a in many for b in many)",
    ],
)
def test_a_mistake_is_an_error_and_never_false(text):
    with pytest.raises(ConditionError):
        Condition.parse(text).holds(SCOPE | {"many": list(range(200))})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("p, ana, use, *, *, 9 ** 9 > 1, deny", "is not allowed"),
        ("p, ana, use, *, *, lenght(args.to) > 1, deny", "no function `lenght`"),
        ("p, ana, use, *, *, owner.lower() == 'a', deny", "no function"),
        ("p, ana, use, *, *, days() > 1, deny", "missing a required argument"),
        ("p, ana, use, *, *, has(owner), deny", "a field of something"),
        ("p, ana, use, *, *, paid > 1e999999999999999999999, deny", "out of range"),
        ("p, ana, use, *, *, region in ['EU' 'UK'], deny", "read as one text"),
        ("p, ana, use, *, *, args.amount + 1, deny", "is a value"),
        ("p, ana, use, *, *, true, allow, deny", "an effect too many"),
        ("p, ana, use, *, *, true, denied, Too much", "allow or deny"),
        ("q, finance, 2, refund, *, true", "not a role"),
        ("q, role:finance, 0, refund, *, true", "from 1 to"),
        ("q, role:finance, two, refund, *, true", "from 1 to"),
        ("q, role:finance, 2, refund, *", "6 fields"),
        ('q, role:finance, 2, refund, *, region == "EU", "UK"', "several values"),
        ("q, role:finance, 2, refund, *, true, allow", "an effect too many"),
        ("q, role:finance, 2, refund, order/:id, true", "only wildcard"),
        ("q, role:finance, 2, refund, *, args.amount > 1,500", "part of the condition"),
        ("q, role:finance, 2, refund, *, args.amount < 1,500, Small ones", "part of the condition"),
        ("q, role:finance, 2, refund, *, args.amount < 1,500 or vip", "part of the condition"),
        ("q, role:finance, 2, refund, *, vip, region in ['EU']", "part of the condition"),
        ("q, role:finance, 2, refund, *, args.amount > 5, vip == true", "part of the condition"),
    ],
)
def test_a_bad_line_is_refused_with_its_number(line, cause):
    with pytest.raises(ConfigError, match=f"line 3: .*{cause}"):
        Policy(OPEN + line)


@pytest.mark.parametrize(
    "line",
    [
        'p, ana, use, *, *, kind in ["a, b", "deny"], deny, Ask finance, then "them".',
        'p;ana;use;*;*;"kind in [""a, b"", ""deny""]";Deny;"Ask finance, then ""them"".";;',
        'p,ana,use,*,*,"kind in [""a, b"", ""deny""]",deny,"Ask finance, then ""them""."',
        'q, role:a, 2, *, *, kind in ["a, b", "deny"], Ask finance, then "them".',
        'q\trole:a\t2\t*\t*\t"kind in [""a, b"", ""deny""]"\t"Ask finance, then ""them""."',
    ],
)
def test_a_reason_reads_alike_however_the_file_was_saved(line):
    parsed = parse_policy(line)
    (rule,) = parsed.rules + parsed.quorums
    assert (rule.condition.text, rule.reason) == ('kind in ["a, b", "deny"]', 'Ask finance, then "them".')


def test_a_reason_stands_in_for_the_line_number():
    denied = judged(OPEN + "p, *, use, refund, *, args.amount > 500, deny, Refunds end at 500")
    unmet = judged("p, ana, use, refund, *, args.amount <= 500, allow, Refunds end at 500")
    assert denied.reasons[0].message == "Refunds end at 500."
    assert unmet.reasons[0].message == "No rule lets ana use refund on order/7. Refunds end at 500."


@pytest.mark.parametrize("role", ["role:Staff", "staff", "role:all", "all"])
def test_a_role_is_found_in_either_spelling(role):
    lines = f"{OPEN}g, role:staff, role:all\np, *, use, *, *, '{role}' in user.roles, deny"
    assert (judged(lines).decision, judged(lines.replace(f"'{role}'", "'other'")).decision) == (
        "deny",
        "allow",
    )


def test_env_is_a_name_and_an_attribute_of_that_name_keeps_it():
    lines = OPEN + "p, *, use, *, order/*, env == 'production', deny"
    assert [judged(lines, env=env).decision for env in ("staging", "production", None)] == [
        "allow",
        "deny",
        "deny",
    ]
    assert judged(lines, env="production", attributes={"env": "test"}).decision == "allow"


def test_an_earlier_write_is_found_under_any_spelling_of_its_record():
    lines = OPEN + "p, *, use, refund, *, any(w.target == target for w in run.writes), deny"
    history = History(writes=[PastCall(tool="coupon", args={}, target="Order/007")])
    assert [judged(lines, history=history, target=f"order/{n}").decision for n in (7, 8)] == ["deny", "allow"]


def test_every_quorum_that_applies_asks_and_one_in_doubt_denies():
    lines = (
        OPEN + "q, role:finance, 2, refund, order/7, args.amount > 500\nq, *, 3, re*, *, args.amount > 900"
    )
    verdicts = [judged(lines, amount=amount, target="order/07") for amount in (500, 501, 901)]
    assert [(each.decision, [q.count for q in each.quorums]) for each in verdicts] == [
        ("allow", []),
        ("confirm", [2]),
        ("confirm", [2, 3]),
    ]
    assert judged(OPEN + "q, role:finance, 2, refund, *, vip").forbids


def test_a_deny_covers_all_that_a_write_reaches_and_an_allow_only_its_target():
    mail = Proposal(
        tool="mail", tier=2, args={}, target="mail/2", also_reaches=["mail/a@x.com", "mail/b@y.com"]
    )
    decisions = [
        gate(Policy(lines), mail, Facts(requester=ANA, agent="a", cap=5)).decision
        for lines in (
            OPEN + "p, *, use, mail, mail/*@z.com, true, deny",
            OPEN + "p, *, use, mail, mail/*@x.com, true, deny",
            OPEN + "p, *, unasked, mail, mail/*@x.com, true, deny",
            OPEN + "q, *, 2, mail, mail/*@x.com, true",
            "p, *, *, mail, mail/*@x.com, true, allow",
        )
    ]
    assert decisions == ["allow", "deny", "confirm", "confirm", "deny"]


@pytest.mark.parametrize("reads", ["run.reads", 'run["reads"]'])
def test_the_reads_of_a_run_are_loaded_for_either_spelling(reads):
    assert "run.reads" in Policy(f"p, *, use, *, *, len({reads}) > 0, deny").reads


@pytest.mark.parametrize(
    ("barred", "holds"), [("Ben; Ana Lee, Cy", True), ("ana lee", True), ("Diana Lee, Ana Leeds", False)]
)
def test_a_name_with_a_space_is_found_in_a_text_of_names(barred, holds):
    scope = {"user": Person(name="Ana Lee"), "barred": barred}
    assert Condition.parse("user in barred").holds(scope) is holds


@pytest.mark.parametrize(
    ("target", "decision"), [("order/VIP-7", "deny"), ("order/%76ip-7", "deny"), ("order/7", "allow")]
)
def test_a_part_of_the_target_is_found_in_any_spelling(target, decision):
    assert judged(OPEN + 'p, *, use, *, *, "vip" in target, deny', target=target).decision == decision


def test_a_reason_keeps_quotes_that_do_not_enclose_it():
    (rule,) = parse_policy('p, *, use, *, *, true, deny, "Gold" is not "VIP"').rules
    assert rule.reason == '"Gold" is not "VIP"'


def test_a_mangled_quorum_is_not_taken_for_a_title():
    with pytest.raises(ConfigError, match="line 1"):
        Policy("Q: finance, 2, refund, order/1, true\n" + OPEN)
