"""The patches that take a safeguard out still fit the product."""

from pkgutil import resolve_name
from unittest.mock import MagicMock

from benchmarks.campaign.safeguards import SAFEGUARDS
from blastwall.engine.context import StepContext


def test_each_patch_names_a_function():
    names = {name for safeguard in SAFEGUARDS.values() for name in safeguard.patches}
    assert [name for name in names if not callable(resolve_name(f"blastwall.{name}"))] == []


def test_without_the_conflict_check_a_tool_is_told_to_force():
    instead = SAFEGUARDS["undo_conflict"].patches["engine.context.StepContext.for_tool"]
    ctx = instead(StepContext.for_tool, MagicMock(), "run-1-undo", None)
    assert (ctx.key, ctx.force) == ("run-1-undo", True)
