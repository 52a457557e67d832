"""A run's turns and outcomes, read back for its planner."""

from collections import defaultdict

from blastwall.domain.planning import Call, Exchange, Outcome, Turn
from blastwall.domain.values import JsonObject
from blastwall.domain.verdicts import error_of
from blastwall.ledger import runs
from blastwall.ledger.rows import ActionRow, RunRow, StepRow
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import NEVER_HAPPENED, ActionState
from blastwall_client.verdicts import Notice

# Of the results before the last turn, only the newest this many bytes are loaded. Loading them all would
# make a long run take quadratic time, and no planner is shown more.
_OLDER_RESULT_BYTES = 1_000_000


def turns_of(tx: Transaction, run: RunRow) -> list[Turn]:
    if not run.turns:
        return []
    turn_rows, step_rows = runs.turns_of(tx, run.id), runs.steps_of(tx, run.id)
    actions = runs.actions_behind(tx, step_rows)
    omitted = _too_far_back(step_rows, run.turns)
    tx.preload(
        [run.request, *(turn.plan for turn in turn_rows)]
        + [step.call for step in step_rows]
        + [step.outcome for step in step_rows if step.step not in omitted]
        + [content for action in actions.values() for content in (action.note, action.outcome)]
    )
    exchanges = defaultdict(list)
    for step in step_rows:
        action = actions.get(step.action_id or "")
        outcome = Outcome(omitted=True) if step.step in omitted else outcome_of(tx, step, action)
        exchanges[step.turn].append(Exchange(step=step.step, call=call_of(tx, step), outcome=outcome))
    plans = [(row.turn, tx.read_content(row.plan)) for row in turn_rows]
    return [
        Turn(text=plan.get("text"), memo=plan.get("memo", {}), exchanges=exchanges[n]) for n, plan in plans
    ]


def call_of(tx: Transaction, step: StepRow) -> Call:
    said = tx.read_content(step.call)
    return Call(
        tool=said.get("tool", step.tool),
        args=said.get("args", {}),
        reason=said.get("reason"),
        raw=said.get("raw"),
        seconds=said.get("seconds"),
    )


def outcome_of(tx: Transaction, step: StepRow, action: ActionRow | None) -> Outcome:
    """A write's outcome is its action's present state, so a repeat gets the first one's."""
    if action is None or step.outcome:  # A read that was let out has an action too.
        return read_outcome(tx.read_content(step.outcome))
    error = None
    if action.state in NEVER_HAPPENED or action.state is ActionState.UNKNOWN:
        error = error_of(action.state, runs.reasons_of(tx, action))
    return Outcome(
        result=tx.read_content(action.outcome).get("receipt"),
        error=error,
        state=action.state,
        target=action.target,
        repeat=(action.run_id, action.step) != (step.run_id, step.step),
        edited=runs.proposal_of(tx, action).args if action.edited else None,
        approvers=action.approvals if action.sent_at else (),
    )


def read_outcome(recorded: JsonObject) -> Outcome:
    return Outcome(
        result=recorded.get("result"),
        error=_notice(recorded.get("error")),
        left_out=_notice(recorded.get("left_out")),
        roles=recorded.get("roles", ()),
    )


def _notice(stored: JsonObject | None) -> Notice | None:
    return Notice(**stored) if stored else None


def _too_far_back(step_rows: list[StepRow], last_turn: int) -> set[int]:
    omitted, room = set(), _OLDER_RESULT_BYTES
    for step in reversed(step_rows):
        if step.turn == last_turn or not step.size:
            continue
        if step.size <= room:
            room -= step.size
        else:
            omitted.add(step.step)
    return omitted
