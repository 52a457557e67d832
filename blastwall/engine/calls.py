"""Taking a call from a planner or an outside agent. One call is one step."""

from blastwall.domain.planning import ASK, Call, ToolCard
from blastwall.engine import questions
from blastwall.engine.engine import Engine
from blastwall.ledger import runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow, StepKind, StepRow
from blastwall.policies.turns import objection
from blastwall_client.verdicts import Notice

_NO_TOOL = "?"


def take(
    engine: Engine, locked: LockedRun, call: Call, *, step: int, turn: int, client_id: str | None = None
) -> StepRow:
    """Record the call as a step. One that cannot be made is answered at once, and uses no cap."""
    card = engine.tools_of(locked.run.agent).get(call.tool)
    error = call.error or _objection(engine, locked, call)
    said = {
        "tool": call.tool,
        "args": call.args,
        "reason": call.reason,
        "raw": call.raw,
        "seconds": call.seconds,
    }
    row = StepRow(
        run_id=locked.run.id,
        step=step,
        turn=turn,
        kind=StepKind.INVALID if error or not card else _kind_of(card),
        tool=call.tool if card else _NO_TOOL,
        call=locked.store_content({name: value for name, value in said.items() if value is not None}),
        client_id=client_id,
    )
    locked.add_steps(row)
    if row.kind is StepKind.QUESTION:
        questions.put(engine, locked, row)
    return refuse(locked, row, error) if error else row


def refuse(locked: LockedRun, step: StepRow, error: Notice) -> StepRow:
    outcome = locked.store_content({"error": error.model_dump()})
    locked.record("call_refused", step.call, outcome, step=step.step, tool=step.tool)
    return locked.update_step(step, kind=StepKind.INVALID, done=True, outcome=outcome)


def note_repeat(locked: LockedRun, step: StepRow, of: ActionRow) -> None:
    locked.record("write_repeated", step.call, step=step.step, tool=step.tool, repeats=of.step, of=of.run_id)


def _kind_of(card: ToolCard) -> StepKind:
    return StepKind.QUESTION if card.builtin == ASK else StepKind.WRITE if card.writes else StepKind.READ


def _objection(engine: Engine, locked: LockedRun, call: Call) -> Notice | None:
    run = locked.run
    return objection(
        call,
        engine.catalog,
        engine.tools_of(run.agent),
        reads_made=lambda tool: runs.reads_made(locked.tx, run.id, tool) + run.carried(tool),
        can_ask=questions.can_ask(run),
        is_asking=run.asking_until is not None,
    )
