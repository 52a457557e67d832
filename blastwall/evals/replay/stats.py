"""How live traffic has gone: the runs that have ended, are no dry runs, and that the caller may see."""

from collections import Counter, defaultdict
from functools import partial

from blastwall.domain.values import fingerprint
from blastwall.evals.replay.figures import Stats, Tally, Traffic, share
from blastwall.evals.replay.recording import traces_of
from blastwall.evals.replay.records import RunTrace
from blastwall.ledger import many_runs, runs, search
from blastwall.ledger.rows import Content, RunRow
from blastwall.ledger.search import Selection
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall_client.states import ActionState, RunKind, RunStatus

_AT_ONCE = 200
_MOST_RUNS = 10_000


async def stats(caller: Caller, chosen: Traffic) -> Stats:
    if chosen.agent is not None:
        caller.agent(chosen.agent)
    tally, cursor = Tally(), None
    finished, sound, uncorrected = [], [], []
    writes: dict[str, Counter[str]] = defaultdict(Counter)
    for _ in range(0, _MOST_RUNS, _AT_ONCE):
        page, cursor = await caller.ledger.transact(partial(_page, caller, chosen, cursor))
        for run, task, trace, actions in page:
            tally.add(trace, task or run.id, trace.outcome_key)
            finished.append(run.status is RunStatus.COMPLETED)
            if task:  # Of an erased run, the steps are no longer known.
                sound.append(not any(trace.missteps()))
            if trace.writes:
                uncorrected.append(not any(corrected for _, _, corrected in actions))
            for tool, state, _ in actions:
                writes[tool][state] += 1
        if cursor is None:
            break
    return Stats(
        finished=share(finished),
        sound=share(sound),
        uncorrected=share(uncorrected),
        writes={tool: dict(states.most_common()) for tool, states in sorted(writes.items())},
        figures=tally.figures(),
        more=cursor is not None,
    )


_Counted = tuple[RunRow, str | None, RunTrace, list[tuple[str, ActionState, bool]]]


def _page(
    caller: Caller, chosen: Traffic, cursor: str | None, tx: Transaction
) -> tuple[list[_Counted], str | None]:
    access = Access(caller, tx)
    span = chosen.model_dump(exclude={"user"})
    selection = Selection(**span, user=access.searched_user(chosen.user), kind=RunKind.AGENT)
    found = search.find_runs(tx, selection, cursor, _AT_ONCE + 1)
    rows = [run for run in found[:_AT_ONCE] if not (run.dry_run or run.again_of or run.status.is_open)]
    # First, as it loads in one query what the check of each run then looks at.
    everything = traces_of(caller.engine, tx, rows, results=False)
    triggered = many_runs.steps_by_run(tx, [run.id for run in rows if "trigger" in run.terms])
    payloads = {run_id: steps[0].outcome for run_id, steps in triggered.items()}
    tx.preload([*(run.request for run in rows), *payloads.values()])
    page = [
        (run, _task_of(tx, run, payloads.get(run.id)), trace, _actions_of(tx, run) if trace.steps else [])
        for run, trace in zip(rows, everything, strict=True)
        if access.sees_everything(run)
    ]
    return page, found[_AT_ONCE - 1].id if len(found) > _AT_ONCE else None


def _task_of(tx: Transaction, run: RunRow, payload: Content | None) -> str | None:
    """Equal for the same words and trigger's payload, from one person to one agent. None once erased."""
    if not (request := tx.read_content(run.request)):
        return None
    return fingerprint([run.requester, run.agent, request.get("task") or run.id, tx.read_content(payload)])


def _actions_of(tx: Transaction, run: RunRow) -> list[tuple[str, ActionState, bool]]:
    return [
        (each.tool, each.state, each.edited or each.state is ActionState.REJECTED or bool(each.undo_run))
        for each in runs.actions_of(tx, run.id)
    ]
