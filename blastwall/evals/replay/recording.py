"""Reading a run back as it happened. The events tell that; an action's row has only its present state."""

from collections.abc import Sequence
from decimal import Decimal
from functools import partial

from blastwall.domain.planning import ASK, Briefing
from blastwall.domain.values import JsonObject
from blastwall.domain.verdicts import EGRESS, Facts, Proposal, error_of
from blastwall.engine.briefing import brief
from blastwall.engine.context import StepContext
from blastwall.engine.engine import Engine
from blastwall.engine.questions import can_ask
from blastwall.evals.replay.records import (
    Assignment,
    RecordedContext,
    RecordedPreview,
    Recording,
    RunTrace,
    Step,
    ThreadRun,
    Tokens,
)
from blastwall.evals.replay.usage import add_turn, cost_of
from blastwall.ledger import many_runs, runs, search, transcript
from blastwall.ledger.rows import EventRow, RunRow, StepKind, StepRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.turns import share_of_totals
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.runs.showing import show_event
from blastwall_client.errors import InvalidInput, Stale
from blastwall_client.states import NEVER_HAPPENED, ActionState, RunKind
from blastwall_client.verdicts import Decision, Notice, Quorum

_SETTLED = NEVER_HAPPENED | {ActionState.APPLIED, ActionState.UNKNOWN, ActionState.SIMULATED}
_KINDS = ["planned", "write_proposed", "write_gated", "write_repeated", "write_edited", "write_sending"]
_OF_OUTCOME = ("result", "error", "left_out", "filtered_by")

_HIDDEN_THREAD = "The earlier runs of its thread are left out, as you may not see them all."


async def recording_of(caller: Caller, run_id: str) -> Recording:
    return await caller.ledger.transact(partial(_recording, caller, run_id))


async def steps_so_far(caller: Caller, run_id: str) -> list[Step]:
    def read(tx: Transaction) -> list[Step]:
        access = Access(caller, tx)
        return _visible_traces(access, [access.whole_run(run_id)])[0].steps

    return await caller.ledger.transact(read)


def traces_of(engine: Engine, tx: Transaction, rows: Sequence[RunRow], *, results: bool) -> list[RunTrace]:
    """Without `results`, what the reads returned stays in the database."""
    ids = [run.id for run in rows]
    steps = many_runs.steps_by_run(tx, ids)
    events = many_runs.events_by_run(tx, ids, [*_KINDS, *(f"write_{state}" for state in _SETTLED)])
    every_step = [step for own in steps.values() for step in own]
    outcomes = {step.outcome for step in every_step if results or step.kind is StepKind.INVALID}
    told = (content for own in events.values() for event in own for content in event.contents)
    tx.preload([*outcomes, *told, *(step.call for step in every_step), *(run.result for run in rows)])
    found = []
    for run in rows:
        result = tx.read_content(run.result)
        trace = RunTrace(stop_reason=run.ending, answer=result.get("answer"), value=result.get("value"))
        trace.steps = [
            _step(tx, row, tx.read_content(row.outcome) if row.outcome in outcomes else {})
            for row in steps[run.id]
        ]
        _follow(engine, tx, trace, events[run.id])
        trace.cost = cost_of(trace, engine.settings.prices)
        found.append(trace)
    return found


def _recording(caller: Caller, run_id: str, tx: Transaction) -> Recording:
    access, engine = Access(caller, tx), caller.engine
    run = access.whole_run(run_id)
    if run.kind is not RunKind.AGENT:
        raise InvalidInput(f"{run.id} is an {run.kind}, and only an agent's run can be played again")
    if run.again_of:
        raise InvalidInput(f"{run.id} only proposes writes again; replay {run.terms['first_run']} instead")
    if run.status.is_open:
        raise Stale(f"{run.id} is still {run.status}; wait until it has ended", code="open")
    briefing = brief(engine, tx, StepContext.load(engine, tx, run.id))
    calls = [step.call for step in runs.steps_of(tx, run.id)]
    tx.preload(calls)
    if not (briefing.task and all(map(tx.read_content, calls))):
        raise Stale(f"the content of {run.id} has been erased", code="erased")
    earlier = search.runs_behind(tx, run)
    visible = all(access.sees_everything(each) and not access.masked_writes(each) for each in earlier)
    trace, *before = _visible_traces(access, [run, *(earlier if visible else [])])
    return Recording(
        run=run.id,
        assignment=Assignment(task=briefing.task, user=run.requester, agent=run.agent, planner=run.planner),
        surroundings=RecordedContext(
            steps=trace.steps,
            builtins=_library_tools(briefing, trace) + [ASK] * can_ask(run),
            in_thread=briefing.in_thread,
            memory=[pin for pin in briefing.memory if visible and (caller.owns(run) or pin.kind != "file")],
            thread=[ThreadRun.model_validate(briefing.previous, from_attributes=True)]
            if briefing.previous and visible
            else [],
            thread_tasks=[tx.read_content(each.request).get("task", "") for each in earlier if visible],
            thread_steps=[step for each in before for step in each.steps],
            note=briefing.note,
            carried=run.terms.get("carried", {}),
            dry_run=run.dry_run,
            stop_reason=trace.stop_reason,
            answer=trace.answer,
            value=trace.value,
        ),
        course=trace,
        cited=tx.read_content(run.result).get("citations", []),
        notes=[] if visible else [_HIDDEN_THREAD],
    )


def _visible_traces(access: Access, rows: Sequence[RunRow]) -> list[RunTrace]:
    traces = traces_of(access.engine, access.tx, rows, results=True)
    for run, trace in zip(rows, traces, strict=True):
        forbidden = access.forbidden_steps(run)
        for step in trace.steps:
            if step.seen and step.step in forbidden:
                step.seen.attributes = {}
    return traces


def _library_tools(briefing: Briefing, trace: RunTrace) -> list[str]:
    """As they were offered then, whatever has been ingested or removed since."""
    if trace.route is None:
        return []
    known = {card.builtin for card in briefing.tools if card.builtin} - {ASK}
    only_uploads = "search_uploads" in known and "search" not in known
    return sorted(known if only_uploads else known | {"search", "fetch", "query", "describe"})


def _step(tx: Transaction, row: StepRow, outcome: JsonObject) -> Step:
    call = transcript.call_of(tx, row)
    place = {"step": row.step, "turn": row.turn, "kind": row.kind.value, "tool": call.tool, "args": call.args}
    return Step.model_validate(place | {name: outcome[name] for name in _OF_OUTCOME if name in outcome})


def _follow(engine: Engine, tx: Transaction, trace: RunTrace, events: Sequence[EventRow]) -> None:
    steps = {step.step: step for step in trace.steps}
    amounts: list[tuple[Step, Decimal]] = []
    for event in events:
        data = show_event(tx, event).data
        if event.kind == "planned":
            used = Tokens(input=data["input_tokens"], output=data["output_tokens"])
            add_turn(trace, data.get("memo", {}), data["model"], used)
            continue
        step = steps[event.step or 0]
        if event.kind == "write_proposed" and "tier" in data:
            _proposed(engine, step, Proposal.model_validate(data), amounts)
        elif event.kind == "write_gated" and "facts" in data:
            _gated(step, data)
        elif event.kind == "write_edited":
            step.edited, step.target = data.get("args"), data.get("target")
        elif event.kind == "write_sending":
            step.approvers = data.get("approvers", [])
        elif event.kind == "write_repeated":
            step.repeat = True
            if data["of"] != event.chain:
                _repeated_from_before(tx, step, data)
        elif step.state is None and data.get("state") in _SETTLED:
            _settled(step, data)


def _proposed(engine: Engine, step: Step, proposal: Proposal, amounts: list[tuple[Step, Decimal]]) -> None:
    step.args, step.target = proposal.args, proposal.target
    if proposal.target is None or proposal.tier == EGRESS:
        return
    step.seen = RecordedPreview(
        **proposal.model_dump(
            include={"target", "also_reaches", "tier", "before", "after", "attributes", "types"}
        )
    )
    tool = engine.catalog.writes.get(step.tool)
    if not (proposal.totals and tool and tool.options.amount in proposal.args):
        return
    # The run's own share is taken out, as a replay may make other writes.
    amounts.append((step, tool.amount_of(proposal.args) or Decimal()))
    own = [
        (one.seen.target, amount)
        for one, amount in amounts
        if one.seen and one.tool == step.tool and one.state not in NEVER_HAPPENED
    ]
    share = share_of_totals(own, proposal.target)
    for key in ("run", "target", "day"):
        step.seen.spent[key] = max(Decimal(proposal.totals[key]) - share[key], Decimal())


def _gated(step: Step, data: JsonObject) -> None:
    step.decision = Decision(data["decision"])
    step.reasons, step.warnings = ([Notice(**each) for each in data[key]] for key in ("reasons", "warnings"))
    step.quorums = [Quorum(**each) for each in data.get("quorums", [])]
    if step.seen:
        facts = Facts(**data["facts"])
        step.seen.halted, step.seen.supervised = facts.halted, facts.supervised
        step.seen.in_doubt, step.seen.now = facts.in_doubt, facts.now
        step.seen.rates = [rate for rate in facts.rates if rate.used >= rate.limit]


def _settled(step: Step, data: JsonObject) -> None:
    step.state = ActionState(data["state"])
    if step.state is ActionState.APPLIED and "receipt" in data:
        step.result = data["receipt"]
        step.target = named if isinstance(named := step.result.get("target"), str) else step.target
    elif step.state not in (ActionState.APPLIED, ActionState.SIMULATED):
        step.error = error_of(step.state, [Notice(**reason) for reason in data.get("reasons", [])])


def _repeated_from_before(tx: Transaction, step: Step, data: JsonObject) -> None:
    """It repeats a write of the run that this one continues."""
    first = runs.step(tx, data["of"], data["repeats"])
    assert first is not None
    outcome = transcript.outcome_of(tx, first, runs.action_at(tx, first.run_id, first.step))
    step.state, step.target = outcome.state, outcome.target
    step.result, step.error = outcome.result, outcome.error
