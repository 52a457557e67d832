"""Undoing one write: commit the intent, check the record, call `undo`, and record what came of it."""

import time
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from blastwall.activities import notices
from blastwall.activities.advance import advance
from blastwall.activities.delivery import new_token
from blastwall.activities.engine import Engine
from blastwall.activities.invoking import Invocation, explain, pause_after
from blastwall.activities.previews import read_current
from blastwall.activities.reconcile import key_is_remembered
from blastwall.activities.scene import Scene
from blastwall.compensations import checks
from blastwall.compensations.listing import conclude
from blastwall.domain import limits
from blastwall.domain.ids import undo_key
from blastwall.domain.moves import Move
from blastwall.domain.states import ActionState, RunKind, UndoOutcome
from blastwall.domain.values import Json, JsonObject, overlay
from blastwall.domain.verdicts import Notice, Proposal
from blastwall.ledger import runs
from blastwall.ledger.book import Book
from blastwall.ledger.rows import ActionRow, UndoRow, changed
from blastwall.tools import Conflict, Refused, RetryLater
from blastwall.tools.definitions import WriteTool

_MOST_ATTEMPTS = 4
_CONFLICT_IN_DOUBT = Notice(
    code="in_doubt",
    message="An attempt at the undo may have been done. The record has changed since, and stays as it is.",
)
_STILL_RUNNING = Notice(
    code="in_doubt",
    message="The undo did not answer in time, and may yet land. Look at the record before asking again.",
)
_STATES = {
    UndoOutcome.UNDONE: ActionState.UNDONE,
    UndoOutcome.CONFLICT: ActionState.CONFLICT,
    UndoOutcome.FAILED: ActionState.UNDO_FAILED,
}


@dataclass(frozen=True)
class _Job:
    scene: Scene
    """The write's own run, with the undoer as its user."""
    undo: UndoRow
    action: ActionRow
    tool: WriteTool
    proposal: Proposal
    outcome: JsonObject
    restored: list[JsonObject]
    """In a dry run: what the undos of newer writes would have put back by now."""
    written_over: Notice | None
    deadline: float | None
    """On the monotonic clock. None in a dry run, and while an earlier attempt may still land."""


@dataclass(frozen=True)
class _Report:
    outcome: UndoOutcome
    """PENDING: try again."""
    why: Notice | None = None
    error: Exception | None = None
    doubtful: bool = False


async def undo(engine: Engine, move: Move) -> Move:
    async def carry_out() -> Move:
        job = await engine.ledger.change(move.run_id, partial(_begin, engine, move))
        if isinstance(job, Move):
            return job
        return await engine.ledger.insist(move.run_id, partial(_record, job, await _attempt(job)))

    return await engine.see_through(carry_out())


def _begin(engine: Engine, move: Move, book: Book) -> _Job | Move:
    if (due := advance(book)) != move:
        return due
    tx = book.tx
    entry = runs.undo_at(tx, move.run_id, move.step)
    home, action = _lock_action(book, entry)
    tool = engine.catalog.writes.get(action.tool)
    if not entry.attempts and (
        stop := checks.obstacle(tx, tool, action, force=entry.force)
        or (checks.lost_right(engine, tx, entry, action) if book.run.kind is RunKind.UNDO else None)
        or checks.newer_write_in_the_way(tx, entry, action)
    ):
        conclude(book, entry, action, *stop)
        return advance(book)
    if tool is None:
        gone = Notice(code="tool_removed", message="The tool was removed while this was being undone.")
        return _finish(book, entry, UndoOutcome.FAILED, gone)

    restored, deadline = [], None
    if book.run.dry_run:
        newer = runs.listed_above(tx, entry, action.target, [UndoOutcome.WOULD_UNDO])
        restored = [proposal.before or {} for proposal in runs.proposals_of(tx, newer)]
    elif book.now >= _quiet_at(tool, entry, book.now):
        entry = _commit_intent(book, home, entry, action, tool)
        deadline = tx.began + 2 * tool.options.timeout
    scene = Scene.load(engine, tx, action.run_id, entry.undoer)
    proposal, outcome = runs.proposal_of(tx, action), tx.open(action.outcome)
    written_over = checks.written_over(tx, entry, action)
    return _Job(scene, entry, action, tool, proposal, outcome, restored, written_over, deadline)


def _lock_action(book: Book, entry: UndoRow) -> tuple[Book, ActionRow]:
    unlocked = runs.actions_by_id(book.tx, [entry.action_id])[entry.action_id]
    home = Book.lock(book.tx, unlocked.run_id)
    return home, runs.action_at(book.tx, unlocked.run_id, unlocked.step)


def _quiet_at(tool: WriteTool, entry: UndoRow, now: datetime) -> datetime:
    """When no earlier attempt can do harm any more."""
    settle = tool.options.settle
    may_land = entry.attempt or (entry.doubtful and settle is not None)
    if entry.deadline is None or not may_land or tool.options.honours_key is True:
        return now
    return entry.deadline + timedelta(seconds=settle or 0)


def _commit_intent(book: Book, home: Book, entry: UndoRow, action: ActionRow, tool: WriteTool) -> UndoRow:
    if not entry.attempts:
        data = {"undo_run": book.run.id, "force": entry.force, "key": undo_key(action.run_id, action.step)}
        home.move(action, ActionState.UNDOING, actor=entry.undoer, data=data, undo_run=book.run.id)
    return book.update_undo(
        entry,
        attempts=entry.attempts + 1,
        attempt=new_token(),
        doubtful=entry.doubtful or entry.attempt is not None,
        deadline=book.now + timedelta(seconds=2 * tool.options.timeout),  # For `current`, and for `undo`.
        not_before=None,
    )


async def _attempt(job: _Job) -> _Report:
    entry, tool = job.undo, job.tool
    if report := await _inspect(job):
        return report
    if job.deadline is None:
        return _Report(UndoOutcome.PENDING if entry.attempts else UndoOutcome.WOULD_UNDO)
    remembered = key_is_remembered(tool, job.action.sent_at, job.scene.now)
    if entry.doubtful and not (tool.has("current") or remembered):
        message = "The undo may or may not have been done, and there is no safe way to repeat it."
        return _Report(UndoOutcome.FAILED, Notice(code="in_doubt", message=message))
    context = job.scene.context(undo_key(job.action.run_id, job.action.step), job.proposal, force=entry.force)
    try:
        left = min(job.deadline - time.monotonic(), tool.options.timeout)
        if left <= 0:
            raise RetryLater("The attempt's time was up before it began.")
        receipt = dict(job.outcome.get("receipt", {}))
        await Invocation(tool.load(job.proposal.args).undo, context, receipt).result(left)
    except Conflict as error:
        return _Report(UndoOutcome.CONFLICT, Notice(code=error.code, message=explain(error)))
    except Refused as error:
        return _Report(UndoOutcome.FAILED, Notice(code=error.code, message=explain(error)))
    except Exception as error:  # noqa: BLE001 (tried again within bounds, then left to a person)
        if isinstance(error, TimeoutError) and not remembered and tool.options.settle is None:
            return await _after_timeout(job)
        why = Notice(code="undo_failed", message=explain(error))
        return _Report(UndoOutcome.PENDING, why, error, doubtful=not isinstance(error, RetryLater))
    return _Report(UndoOutcome.UNDONE)


async def _after_timeout(job: _Job) -> _Report:
    """Nothing says how late the request can land, so an unchanged record is no licence to repeat it."""
    seen = await _inspect(replace(job, undo=changed(job.undo, doubtful=True)))
    if seen and seen.outcome is UndoOutcome.UNDONE:
        return seen
    return _Report(UndoOutcome.FAILED, _STILL_RUNNING, doubtful=True)


async def _inspect(job: _Job) -> _Report | None:
    """What the record's present state says against calling `undo`."""
    entry = job.undo
    if not job.tool.has("current"):
        return None
    context = job.scene.context(job.action.key, job.proposal)
    try:
        now: Json = await read_current(job.tool, job.proposal.args, context, job.outcome.get("receipt", {}))
    except Exception as error:  # noqa: BLE001 (unchecked, the undo could overwrite somebody's change)
        why = Notice(code="undo_failed", message=f"The record cannot be read: {explain(error)}")
        return None if entry.force and not entry.doubtful else _Report(UndoOutcome.FAILED, why)
    for restored in job.restored:
        now = restored if now is None else overlay(now, restored) if isinstance(now, dict) else now
    in_doubt = entry.doubtful or (job.deadline is None and entry.attempt is not None)
    retried = in_doubt or job.action.state is ActionState.UNDO_FAILED
    if retried and checks.looks_undone(job.proposal, job.outcome, now):
        return _Report(UndoOutcome.UNDONE if entry.attempts else UndoOutcome.WOULD_UNDO)
    if entry.force or (entry.attempts and job.deadline is None):
        return None
    why_not = checks.conflict(job.proposal, job.outcome, now) or job.written_over
    return _Report(UndoOutcome.CONFLICT, why_not) if why_not else None


def _record(job: _Job, report: _Report, book: Book) -> Move:
    entry = runs.undo_at(book.tx, book.run.id, job.undo.position)
    fenced = entry.attempt != job.undo.attempt and report.outcome is not UndoOutcome.UNDONE
    if entry.outcome is not UndoOutcome.PENDING or fenced:
        return advance(book)
    if book.run.dry_run:
        conclude(book, entry, job.action, report.outcome, report.why)
        return advance(book)
    if job.deadline is not None and report.why is not _STILL_RUNNING:  # The attempt is over.
        entry = book.update_undo(entry, attempt=None, doubtful=entry.doubtful or report.doubtful)
    finish = partial(_finish, book, entry, lands_by=_quiet_at(job.tool, entry, book.now))
    if report.outcome is UndoOutcome.CONFLICT and entry.doubtful:
        return finish(report.outcome, _CONFLICT_IN_DOUBT)
    if report.outcome is not UndoOutcome.PENDING:
        return finish(report.outcome, report.why)
    if job.deadline is None:
        again = min(_quiet_at(job.tool, entry, book.now), book.now + timedelta(seconds=2))
        book.update_undo(entry, not_before=again)
        return advance(book)
    pause = pause_after(entry.attempts, report.error)
    if entry.attempts >= _MOST_ATTEMPTS or pause > limits.WAIT_SECONDS or _cannot_retry(job, report):
        return finish(UndoOutcome.FAILED, report.why)
    book.update_undo(entry, not_before=book.now + timedelta(seconds=pause))
    return advance(book)


def _cannot_retry(job: _Job, report: _Report) -> bool:
    return report.doubtful and not (job.tool.has("current") or job.tool.options.honours_key)


def _finish(
    book: Book, entry: UndoRow, outcome: UndoOutcome, why: Notice | None, lands_by: datetime | None = None
) -> Move:
    home, action = _lock_action(book, entry)
    reasons = [why] if why else []
    data = {"undo_run": book.run.id}
    home.move(action, _STATES[outcome], *reasons, actor=entry.undoer, data=data, lands_by=lands_by)
    if why:
        notices.undo_stuck(home, action, entry.undoer, why.message)
    conclude(book, entry, action, outcome, why)
    return advance(book)
