"""What every write tool must survive. Each check is judged by the receiver's state."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from unittest import SkipTest

from blastwall.domain.values import JsonObject, as_json, pick, same_field
from blastwall.policies.resending import key_is_remembered
from blastwall.testing import faults
from blastwall.testing.rig import Rig
from blastwall.tools.definitions import WriteTool
from blastwall_client.states import UNSETTLED, ActionState, UndoOutcome
from blastwall_client.views import Action, UndoItem

CHECKS = ("lost_reply", "late_commit", "repeat", "refusal", "undo", "undo_twice", "undo_after_edit", "merge")

_PATIENCE_SECONDS = 120  # Only keeps a failing check from hanging.
_POLL_SECONDS = 0.05


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One write that has not been made yet, and ways to its receiver that do not lead through the tool."""

    tool: str
    args: JsonObject
    landed: Callable[[], int]
    """How often the receiver has carried out this write."""
    state: Callable[[], object]
    """A snapshot of what the write changes and its undo restores."""
    refusing: Callable[[], AbstractContextManager[object]]
    """The receiver turns the write down for the length of this block."""
    edit: Callable[[], object] | None = None
    """Somebody else changes what was written. None if the receiver lets nobody."""
    losing_reply: Callable[[], AbstractContextManager[object]] | None = None
    """In this block the write's first reply is lost on the wire. Without it, it is lost after `apply`."""


class Conformance:
    """Runs checks in one Rig, one at a time, each with a fresh Trial. A failure is an AssertionError.

    The policy must let `user` use the tool, and `approver` approve it.
    """

    def __init__(self, rig: Rig, *, user: str, approver: str, agent: str | None = None) -> None:
        self._agent = agent
        self._rig, self._user, self._approver = rig, rig.client(user), rig.client(approver)

    def check(self, name: str, trial: Trial) -> None:
        """`name` is one of CHECKS."""
        if name not in CHECKS:
            raise ValueError(f"{name!r} is not one of: {', '.join(CHECKS)}")
        if trial.tool not in self._rig.catalog.writes:
            raise ValueError(f"the project has no write tool {trial.tool!r}")
        _expect(trial.landed(), 0, "writes in the receiver before the trial")
        getattr(self, f"_{name}")(self._rig.catalog.writes[trial.tool], trial)

    def _lost_reply(self, tool: WriteTool, trial: Trial) -> None:
        before = trial.state()
        with trial.losing_reply() if trial.losing_reply else faults.losing_first_reply(tool, "apply"):
            action = self._write(trial)
        _expect(trial.landed(), 1, "writes in the receiver after a lost reply", action)
        kinds = [event.kind for event in self._user.trace(action.run)]
        _expect("write_in_doubt" in kinds, True, "whether the lost reply counted as a doubt", action)
        recovers = tool.has("find") or _resends(tool)
        _expect_state(action, ActionState.APPLIED if recovers else ActionState.UNKNOWN)
        if recovers and tool.has("undo"):  # A receipt that was looked up must serve as well as the first.
            _expect_state(self._take_back(action), ActionState.UNDONE)
            _expect(trial.state(), before, "the receiver's state after the undo")

    def _late_commit(self, tool: WriteTool, trial: Trial) -> None:
        with faults.LateCommit(tool):
            action = self._write(trial)
        _expect(trial.landed(), 1, "writes in the receiver after a late commit", action)
        recovers = _resends(tool) or (tool.has("find") and tool.options.settle is not None)
        _expect_state(action, ActionState.APPLIED if recovers else ActionState.UNKNOWN)

    def _repeat(self, tool: WriteTool, trial: Trial) -> None:
        action = self._apply(trial)
        for step in (1, 2):  # The same call sent again, and then the same write proposed anew.
            again = self._write(trial, action.run, step)
            _expect(trial.landed(), 1, "writes in the receiver after a repeat", again)
            _expect(again.id, action.id, "the action that answered the repeat", again)

    def _refusal(self, tool: WriteTool, trial: Trial) -> None:
        before, reached = trial.state(), []

        async def refused(call: faults.Call) -> Any:
            reached.append(True)
            with trial.refusing():
                return await call()

        with faults.intercept(tool, "apply", refused):
            action = self._write(trial)
        _expect(bool(reached), True, "whether the write got as far as `apply`", action)
        _expect(trial.landed(), 0, "writes in the receiver after a refusal", action)
        _expect(trial.state(), before, "the receiver's state after a refusal")
        _expect_state(action, ActionState.FAILED)

    def _undo(self, tool: WriteTool, trial: Trial) -> None:
        before, action = trial.state(), self._apply(trial)
        written = trial.state()
        _expect(written != before, True, "whether `state` shows the write")
        action = self._take_back(action)
        _expect(trial.state(), before if tool.has("undo") else written, "the state after the undo", action)
        _expect_state(action, ActionState.UNDONE if tool.has("undo") else ActionState.APPLIED)

    def _undo_twice(self, tool: WriteTool, trial: Trial) -> None:
        """The first undo's reply is lost, so Blastwall may try again. Then the person asks again too."""
        _needs_undo(tool)
        before, action = trial.state(), self._apply(trial)
        with faults.losing_first_reply(tool, "undo"):
            first = self._take_back(action)
        _expect(trial.state(), before, "the receiver's state after an undo whose reply was lost", first)
        recovers = tool.has("find_undo") or _resends(tool)
        if recovers or not first.undo_in_doubt:  # `current` alone need not show an undo.
            _expect_state(first, ActionState.UNDONE)
        second = self._take_back(action)
        _expect(trial.state(), before, "the receiver's state after a second undo", second)
        _expect_state(second, first.state)

    def _undo_after_edit(self, tool: WriteTool, trial: Trial) -> None:
        _needs_undo(tool)
        if trial.edit is None:
            raise SkipTest(f"nobody can edit what {tool.name} writes")
        action = self._apply(trial)
        written = trial.state()
        trial.edit()
        edited = trial.state()
        _expect(edited != written, True, "whether `state` shows the edit")
        (seen,) = self._user.wait(self._user.undo(action=action.id).id, _PATIENCE_SECONDS).undo
        if seen.outcome is UndoOutcome.UNDONE and _only_put_back(seen):
            raise SkipTest("the trial's edit only puts a former value back, which is no conflict")
        action = self._user.action(action.id)
        _expect(trial.state(), edited, "the receiver's state after an undo that met an edit", action)
        _expect_state(action, ActionState.CONFLICT)

    def _merge(self, tool: WriteTool, trial: Trial) -> None:
        """Gives `undo` one field at a time, as a merge may. A tool that claims nothing passes."""
        if not tool.options.mergeable:
            return
        state = trial.state()
        with faults.Overheard(tool) as heard:
            action = self._apply(trial)
        before = heard.ctx.before or {}

        def read() -> JsonObject:
            return pick(as_json(heard.call("current"), "current") or {}, before)

        now = read()
        written = now | (heard.ctx.after or {})
        _expect(bool(before), True, "whether a mergeable write has a `before`")
        _expect(sorted(now), sorted(before), "the fields of `before` that `current` shows")
        changed = [name for name in before if not same_field(name, now, before)]
        # The value that is there already comes first, to catch an undo that pays no heed to `ctx.before`.
        steps = [pick(now, changed[:1]), *(pick(before, [name]) for name in changed)]
        for number, values in enumerate(filter(None, steps)):
            asked = f"an undo whose `ctx.before` is {values}"
            try:
                heard.call(
                    "undo", before=values, after=pick(written, values), key=f"{action.key}-{number}-undo"
                )
            except Exception as error:
                raise AssertionError(f"{asked} raised {error!r}") from error
            now |= values
            _expect(read(), now, f"the record after {asked}")
        _expect(trial.state(), state, "the receiver's state after each field was restored by itself")

    def _apply(self, trial: Trial) -> Action:
        action = self._write(trial)
        _expect_state(action, ActionState.APPLIED)
        _expect(trial.landed(), 1, "writes in the receiver", action)
        return action

    def _write(self, trial: Trial, run: str | None = None, step: int = 1) -> Action:
        """The action once it has settled, approved if need be."""
        task = f"A conformance check of {trial.tool}"
        run = run or self._user.start(task, planner="external", agent=self._agent).id
        until = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < until:
            outcome = self._user.call(run, step, trial.tool, trial.args)
            if outcome.action is None and outcome.error:
                raise AssertionError(f"{trial.tool} was not proposed: {outcome.error.message}")
            if outcome.action and outcome.action.state not in UNSETTLED:
                return outcome.action
            if outcome.action and outcome.action.state is ActionState.AWAITING:
                self._approver.approve(outcome.action)
            time.sleep(_POLL_SECONDS)
        raise AssertionError(f"{trial.tool} has not settled within {_PATIENCE_SECONDS} s")

    def _take_back(self, action: Action) -> Action:
        self._user.wait(self._user.undo(action=action.id).id, _PATIENCE_SECONDS)
        return self._user.action(action.id)


def _only_put_back(seen: UndoItem) -> bool:
    before, written, now = seen.before or {}, seen.written or {}, seen.now or {}
    edited = [name for name in before if name in now and now[name] != written.get(name)]
    return bool(edited) and all(now[name] == before[name] for name in edited)


def _resends(tool: WriteTool) -> bool:
    now = datetime.now(UTC)
    return key_is_remembered(tool.options, now, now)


def _needs_undo(tool: WriteTool) -> None:
    if not tool.has("undo"):
        raise SkipTest(f"{tool.name} has no undo")


def _expect_state(action: Action, state: ActionState) -> None:
    _expect(action.state.value, state.value, "the action's state", action)


def _expect(found: object, expected: object, what: str, action: Action | None = None) -> None:
    if found != expected:
        told = f" ({action.state}: {' '.join(one.message for one in action.reasons)})" if action else ""
        raise AssertionError(f"{what}: expected {expected!r}, found {found!r}{told}")
