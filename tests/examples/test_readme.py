"""The README's commands and its policy."""

import subprocess
import sys

import pytest

from tests import readme

CASE = """[[case]]
name = "{target} on the order and {day} in the day"
user = "ana"
roles = ["support"]
tool = "give_credit"
args = {{ order = 1001, amount = 60 }}
target = "order/1001"
totals = {{ target = {target}, day = {day} }}
expect = "{expect}"
"""


def test_each_command_is_one_that_a_test_runs():
    """test_commands.py runs the demo and test_support_desk.py the desk, with the README's arguments."""
    assert list(readme.commands()) == ["blastwall", "pytest", "examples/support_desk/run.py"]
    assert readme.commands()["pytest"] == []


@pytest.mark.server
def test_the_policy_does_what_the_text_says(tmp_path):
    (policy,) = readme.blocks("csv")
    (tmp_path / "policy.csv").write_text(f"{policy}g, lee, role:leads\n")
    (tmp_path / "cases.toml").write_text(
        CASE.format(target=100, day=2000, expect="allow")
        + CASE.format(target=60, day=2001, expect="deny")
        + CASE.format(target=101, day=101, expect="confirm")
        + 'may.approve = ["lee"]\nmay_not.approve = ["ana"]\n'
    )
    command = [sys.executable, "-m", "blastwall", "policy", "test", tmp_path / "cases.toml"]
    done = subprocess.run(
        [*command, "--policy", tmp_path / "policy.csv"],
        cwd=readme.README.parent / "examples" / "refunds",
        capture_output=True,
        text=True,
    )
    assert "3 passed, 0 failed" in done.stdout, done.stdout + done.stderr
