"""`policy check`, `policy test` and `policy radius`, in a project with no server."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from blastwall.cli import app
from blastwall.cli.scaffold import initialise
from blastwall_client.errors import InvalidInput

EXAMPLES = sorted(path.parent for path in (Path(__file__).parents[2] / "examples").glob("*/policy.csv"))
SHOP = """
from datetime import date
from decimal import Decimal
from blastwall import Context, Toolkit, Write
shop = Toolkit()

@shop.read
def find_staff(ctx: Context, team: str = "all"): ...

@shop.write(tier=1, owner="lee", on_misfire="Ask.", cap=2, amount="amount",
            attributes=["paid", "placed", "note"])
class Refund(Write):
    amount: Decimal
    iban: str = ""
    def preview(self, ctx): ...
    def apply(self, ctx): ...
"""
CONFIG = 'toolkits = ["case_shop:shop"]\nenv = "live"\n[agents.reader]\ntools = ["find_staff"]\n'
POLICY = """\
p, role:support, use, refund, order/*, total.target <= paid, allow, Never more than was paid
p, *, use, refund, order/old, now - placed > days(30) and env == "live" and note == none, deny
p, *, unasked, refund, *, not any(r.tool == "find_staff" for r in run.reads), deny
q, role:finance, 2, refund, *, args.amount > 500
p, role:finance, approve, *, *, user not in editors, allow
p, role:support, read, find_staff, *, args.team == "board" or row.secret, deny
m, role:support, find_staff, salary, true
p, role:finance, undo, *, *, true, allow
g, ana, role:support
g, ana, role:finance
g, lee, role:finance
g, max, role:finance
"""
REFUND = {
    "user": '"ana"',
    "tool": '"refund"',
    "args": "{ amount = 10.10 }",
    "target": '"order/1"',
    "attributes": "{ paid = 900 }",
    "run.reads": '[{ tool = "find_staff" }]',
    "expect": '"allow"',
}
STAFF = {"user": '"ana"', "tool": '"find_staff"', "expect": '"allow"'}
OLD = {"target": '"order/old"', "attributes": """'{"paid": 900, "placed": "2030-01-01", "note": null}'"""}
BIG = {"args": "{ amount = 501 }", "expect": '"confirm"'}
DENY, CONFIRM = {"expect": '"deny"'}, {"expect": '"confirm"'}
EARLIER = '{ tool = "refund", args = { amount = 890 }, target = "order/01" }'


@pytest.fixture
def policy(tmp_path, monkeypatch):
    """Runs a policy command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    before = set(sys.modules)
    yield lambda *words: CliRunner().invoke(app, ["policy", *words], catch_exceptions=False)
    for name in {"my_tools", "case_shop", "shop", "rota"} - before:
        sys.modules.pop(name, None)


@pytest.fixture
def run(policy, tmp_path):
    for name, text in (("case_shop.py", SHOP), ("blastwall.toml", CONFIG), ("policy.csv", POLICY)):
        (tmp_path / name).write_text(text)

    def run(*cases, text=""):
        for number, case in enumerate(cases):
            keys = {"name": f'"case {number}"'} | case
            text += "[[case]]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items() if value)
        (tmp_path / "cases.toml").write_text(text)
        return policy("test", "cases.toml")

    return run


def test_the_starter_is_clean_and_its_mistakes_are_found(policy, tmp_path):
    initialise(tmp_path, [])
    assert "problems: 0" in policy("check").output
    assert policy("test", "policy_cases.toml").output == "3 passed, 0 failed.\n"
    assert (
        "ana, ben, with the agent default: 5 writes in a run; 1,440 writes in a day"
        in policy("radius").output
    )

    good = (tmp_path / "policy.csv").read_text()
    (tmp_path / "draft.csv").write_text(good.replace("owner ==", "ownr ==", 1))
    checked = policy("check", "draft.csv")
    assert (checked.exit_code, "line 3: wrong: set_status has no attribute 'ownr'" in checked.output) == (
        1,
        True,
    )
    assert policy("test", "policy_cases.toml", "--policy", "draft.csv").exit_code == 1

    (tmp_path / "draft.csv").write_text(good + "p, ben, unasked, *, *, true, deny")
    [ben] = json.loads(policy("radius", "draft.csv", "--user", "Ben", "--json").output)["items"]
    assert (ben["user"], ben["tools"], ben["day"]["writes"]) == ("ben", [], 0)
    for option, name, meant in (("--user", "anna", "ana"), ("--agent", "defalt", "default")):
        with pytest.raises(InvalidInput, match=f"did you mean '{meant}'"):
            policy("radius", option, name)


@pytest.mark.parametrize("folder", EXAMPLES, ids=lambda folder: folder.name)
def test_each_example_is_clean(folder, policy, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    if (tmp_path / "desk.py").exists():
        monkeypatch.setattr(sys, "argv", ["desk.py", "init"])
        runpy.run_path(str(tmp_path / "desk.py"), run_name="__main__")
    assert policy("check").output.endswith("problems: 0.\n")


def test_cases_reach_all_that_a_condition_sees(run):
    result = run(
        REFUND,
        REFUND | {"totals.target": "900.01", "reason": '"more than was paid"'} | DENY,
        REFUND | {"run.writes": f"[{EARLIER}]"} | DENY,
        REFUND | {"run.writes": f"[{EARLIER}, {EARLIER}]", "target": '"order/2"', "reason": '"cap"'} | DENY,
        REFUND | OLD | {"now": "2030-01-31"},
        REFUND | OLD | {"now": "2030-01-31T00:01:00"} | DENY,
        REFUND | OLD | {"now": "2031-01-01", "env": '"test"'},
        REFUND | {"run.reads": "[]"} | CONFIRM,
        REFUND | {"origins.iban": '"prose"'} | CONFIRM,
        REFUND | {"tier": "3", "may.approve": '["ana"]', "quorums": "{}"} | CONFIRM,
        REFUND
        | BIG
        | {"quorums": '{ "role:finance" = 2 }', "may.approve": '["lee"]', "may_not.approve": '["ana"]'},
        REFUND | BIG | {"editors": '["lee"]', "may.approve": '["max"]', "may_not.approve": '["lee"]'},
        REFUND | {"agent": '"reader"'} | DENY,
        REFUND | {"user": '"zoe"', "roles": '["support"]'},
        REFUND | {"user": '"lee"', "target": None} | DENY,
        STAFF | {"args.team": '"board"'} | DENY,
        STAFF | {"row": "{ secret = true }"} | DENY,
        STAFF | {"row": "{ secret = false, salary = 5 }", "masked": '["salary"]'},
        STAFF | {"tool": '"search"', "args.query": '"pay"'},
    )
    assert result.output.splitlines() == [
        "No case was decided by:",
        "    line 8: p, role:finance, undo, *, *, true, allow",
        "19 passed, 0 failed.",
    ]
    assert result.exit_code == 0


def test_a_failing_case_is_shown_with_its_lines(run):
    result = run(
        REFUND | {"run.reads": "[]"},
        REFUND | BIG | {"quorums": "{}", "may.approve": '["ana"]', "may_not.undo": '["lee"]'},
        REFUND | {"reason": '"refused"'},
        STAFF | {"row": "{ secret = false, salary = 5 }", "masked": "[]"},
        REFUND | {"attributes": None} | DENY,
    )
    assert result.exit_code == 1
    for part in (
        "case 0: expected allow, but it is confirm",
        "    line 3: p, *, unasked, refund",
        "but they are {'role:finance': 2}; ana may not approve; lee may undo",
        "does not say 'refused'",
        "but they are ['salary']",
        "case 4: passed, though a condition could not be decided (line 1: `paid` is missing)",
        "1 passed, 4 failed.",
    ):
        assert part in result.output


def test_a_file_that_cannot_test_what_it_says_is_refused(run):
    for text, cause in (("# Later.", "no case"), ("[[cases]]", "cases: unknown key"), ("a = ", "Invalid")):
        with pytest.raises(InvalidInput, match=f"cases.toml: .*{cause}"):
            run(text=text)
    for change, cause in [
        ({"reasn": '"x"'}, "reasn: unknown key .did you mean 'reason'"),
        ({"expect": None}, "expect: missing"),
        ({"args": '{ amount = "much" }'}, "bad arguments for refund: amount"),
        ({"user": '"anna"'}, "did you mean 'ana'"),
        ({"may_not.approve": '["le"]'}, "did you mean 'lee'"),
        ({"tool": '"refnud"'}, "did you mean 'refund'"),
        ({"attributes": "{ payd = 1 }"}, "did you mean 'paid'"),
        ({"target": None}, "target: missing"),
        ({"totals.run": "5"}, "at least 10.1"),
        ({"row": "{}"}, "row: unknown key"),
        ({"name": '"case 0"'}, "2 cases have the name"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            run(REFUND, REFUND | change)
