"""The agent asks the requester. The run waits as for an approval, and its clock stands still."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from blastwall.domain import limits
from blastwall.domain.planning import ASK
from blastwall.engine.engine import Engine
from blastwall.ledger import outbox
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import RunRow, StepRow
from blastwall.tools import Context, Toolkit
from blastwall_client.states import PlannerKind

toolkit = Toolkit()
_Text = Annotated[str, Field(min_length=1, max_length=limits.NOTE_CHARS)]


@toolkit.read(name=ASK)
def _ask(
    ctx: Context, question: _Text, options: Annotated[tuple[_Text, ...], Field(max_length=20)] = ()
) -> None:
    """Use to ask the user one short question, when the task is ambiguous and no look-up can settle it.

    It is no way to get a write approved: the policy decides who is asked for that.
    """
    # Only its card is used: a person's answer completes the step.


def can_ask(run: RunRow) -> bool:
    """A thread is the sign that somebody is there to answer."""
    return run.thread is not None and not run.dry_run and run.planner is not PlannerKind.EXTERNAL


def put(engine: Engine, locked: LockedRun, step: StepRow) -> None:
    run = locked.run
    locked.set(asking_until=locked.now + timedelta(seconds=engine.settings.approvals.expire_after))
    locked.record("question_asked", step.call, step=step.step)
    text = f"To answer it: {engine.settings.link(f'/runs/{run.id}')}"
    outbox.post(locked, "question_asked", [run.requester], f"The agent {run.agent} has a question", text)
