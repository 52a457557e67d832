"""One file of an ingest. The library's change is one transaction, and bears a repeat."""

from dataclasses import dataclass
from functools import partial

from blastwall.documents.destinations import Destination
from blastwall.documents.ingest import TableOptions
from blastwall.documents.library import Library
from blastwall.documents.plugin import library_of
from blastwall.domain.steps import NextStep
from blastwall.domain.values import JsonObject
from blastwall.engine import endings
from blastwall.engine.context import StepSuperseded
from blastwall.engine.engine import Engine
from blastwall.engine.next_step import next_step
from blastwall.ledger import runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import StepRow
from blastwall_client.states import StopReason

_MOST_ATTEMPTS = 5
_GIVEN_UP = {"code": "crashed", "message": f"a worker stopped {_MOST_ATTEMPTS} times while reading it"}
_NOT_THERE = {"code": "not_found", "message": "the collection has nothing of this name"}


@dataclass(frozen=True)
class _Job:
    request: JsonObject
    step: StepRow | None
    """None after the last file."""
    file: JsonObject


def destination_of(request: JsonObject) -> Destination:
    return Destination.shared(request["collection"], request["readers"])


def table_options(request: JsonObject) -> TableOptions | None:
    options = request["date_order"], request["decimal"], request["sheet"], request["table"]
    return TableOptions(*options) if any(options) else None


async def ingest(engine: Engine, due: NextStep) -> NextStep:
    job = await engine.ledger.change(due.run_id, _begin)
    if job.step is None:
        await library_of(engine).infer_links()
        return await engine.ledger.change(due.run_id, partial(_finish, job.request["unchanged"]))
    result = await _carry_out(library_of(engine), job, job.step)
    return await engine.ledger.commit_with_retry(due.run_id, partial(_record, job.step, job.file | result))


def _begin(locked: LockedRun) -> _Job:
    if locked.run.ending:
        raise StepSuperseded
    tx = locked.tx
    if step := runs.first_pending_step(tx, locked.run.id):
        step = locked.update_step(step, attempts=step.attempts + 1)
    return _Job(
        tx.read_content(locked.run.request),
        step,
        tx.read_content(step.call if step else None),
    )


async def _carry_out(library: Library, job: _Job, step: StepRow) -> JsonObject:
    to, name = destination_of(job.request), job.file["name"]
    if step.attempts > _MOST_ATTEMPTS:
        return {"outcome": "failed", "cause": _GIVEN_UP}
    if step.tool == "ingest":
        table, encoding = table_options(job.request), job.request.get("encoding")
        result = await library.ingest(to, name, job.file["hash"], table, encoding)
        return result.model_dump(mode="json", exclude_defaults=True)
    removal = (
        library.remove(to.collection, [name]) if step.tool == "remove" else library.remove_collection(name)
    )
    # After a crash, what is gone was removed by the attempt before.
    is_gone = await removal or step.attempts > 1
    return {"outcome": "removed"} if is_gone else {"outcome": "failed", "cause": _NOT_THERE}


def _record(step: StepRow, result: JsonObject, locked: LockedRun) -> NextStep:
    if (present := runs.step(locked.tx, locked.run.id, step.step)) and not present.done:
        content = locked.store_content(result)
        locked.record("ingested", content, step=step.step, outcome=result["outcome"])
        locked.update_step(step, done=True, outcome=content)
    return next_step(locked)


def _finish(unchanged: int, locked: LockedRun) -> NextStep:
    counts = runs.tally(locked.tx, locked.run.id, "ingested", "outcome")
    if unchanged:
        counts["unchanged"] = counts.get("unchanged", 0) + unchanged
    summary = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())
    endings.end(locked, StopReason.ANSWERED, f"{summary}.", value=counts)
    return next_step(locked)
