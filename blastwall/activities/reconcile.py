"""After "may have been done": find the write, send it again where that is safe, or call it unknown."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from blastwall.activities import endings
from blastwall.activities.advance import advance
from blastwall.activities.delivery import MOST_ATTEMPTS, Attempt, deliver, new_token, take_receipt
from blastwall.activities.engine import Engine
from blastwall.activities.invoking import Invocation, explain, pause_after
from blastwall.activities.scene import Overtaken, Scene
from blastwall.activities.summaries import name_of
from blastwall.domain.moves import Move
from blastwall.domain.states import ActionState, StopReason
from blastwall.domain.verdicts import Notice, Proposal
from blastwall.ledger import runs
from blastwall.ledger.book import Book
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.tools.definitions import WriteTool

_MOST_SETBACKS = 5
_SAFE_SHARE = 0.9
"""Of the time for which a receiver remembers keys. The rest is a margin for its clock and ours."""


@dataclass(frozen=True)
class _Case:
    scene: Scene
    """Its `now` is from before the look-up."""
    action: ActionRow
    proposal: Proposal
    tool: WriteTool | None
    failure: str | None = None
    """Why the look-up gave no answer."""

    @property
    def can_find(self) -> bool:
        return self.tool is not None and self.tool.has("find")


async def reconcile(engine: Engine, move: Move) -> Move:
    case = await engine.ledger.read(partial(_load, engine, move))
    if case.tool and case.can_find:
        earlier = Attempt(case.scene, case.tool, case.action, case.proposal, deadline=0)
        try:
            look_up = Invocation(case.tool.load(case.proposal.args).find, earlier.context)
            receipt = await look_up.result(case.tool.options.timeout)
        except Exception as error:  # noqa: BLE001 (a failed look-up proves nothing either way)
            case = replace(case, failure=explain(error))
        else:
            if receipt is not None and receipt is not False:
                return await engine.see_through(take_receipt(engine, earlier, receipt, late=True))
    if engine.stopping:
        raise Overtaken
    return await engine.see_through(_decide_and_deliver(engine, case))


def key_is_remembered(tool: WriteTool, first_sent: datetime | None, now: datetime) -> bool:
    """Whether a request that starts now will land while the receiver still knows the first one's key."""
    options = tool.options
    if isinstance(options.honours_key, bool) or first_sent is None:
        return options.honours_key is True
    lands_after = (now - first_sent).total_seconds() + options.timeout + (options.settle or 0)
    return lands_after < options.honours_key * _SAFE_SHARE


def _load(engine: Engine, move: Move, tx: Transaction) -> _Case:
    scene, action = Scene.load(engine, tx, move.run_id), runs.action_at(tx, move.run_id, move.step)
    if action.state is not ActionState.SENDING:
        raise Overtaken
    return _Case(scene, action, runs.proposal_of(tx, action), engine.catalog.writes.get(action.tool))


async def _decide_and_deliver(engine: Engine, case: _Case) -> Move:
    attempt = await engine.ledger.insist(case.action.run_id, partial(_decide, case, new_token()))
    return await deliver(engine, attempt) if isinstance(attempt, Attempt) else attempt


def _decide(case: _Case, token: str, book: Book) -> Attempt | Move:
    action, tool = runs.action_at(book.tx, book.run.id, case.action.step), case.tool
    if tool and action.attempt == token:  # This transaction did commit, and its acknowledgement was lost.
        return Attempt.of(book, case.scene, tool, action)
    if action != case.action:
        return advance(book)
    assert action.deadline is not None
    if action.attempt and case.scene.now < action.deadline:  # Its worker may be alive, and about to report.
        return _look_again(book, case, action, action.deadline)
    if action.attempt:
        silent = Notice(code="in_doubt", message="The attempt's worker never reported.")
        action = book.move(action, action.state, silent, kind="write_in_doubt", attempt=None, doubtful=True)
    return _settle(book, case, action, token)


def _settle(book: Book, case: _Case, action: ActionRow, token: str) -> Attempt | Move:
    tool = case.tool
    if tool is None:
        return _give_up(book, action, "The tool has been removed.")
    may_send = action.attempts < MOST_ATTEMPTS and not action.refused
    if may_send and key_is_remembered(tool, action.sent_at, book.now):
        return Attempt.begin(book, case.scene, tool, action, token)
    if case.failure and action.setbacks + 1 < _MOST_SETBACKS:
        again = book.now + timedelta(seconds=pause_after(action.setbacks + 1))
        book.update_action(action, setbacks=action.setbacks + 1, not_before=again)
        return advance(book)
    if case.failure:
        return _give_up(book, action, f"Looking for it failed: {case.failure}")
    if not case.can_find or tool.options.settle is None:
        found = "It was not found, but may yet land." if case.can_find else "It cannot be looked up."
        return _give_up(book, action, found)
    if action.lands_by and case.scene.now < action.lands_by:
        return _look_again(book, case, action, action.lands_by)
    if may_send:
        return Attempt.begin(book, case.scene, tool, action, token)
    return _give_up(book, action, "It was not found, and sending it again did not help.")


def _look_again(book: Book, case: _Case, action: ActionRow, until: datetime) -> Move:
    """Wait for `until`, looking meanwhile if the tool can, less often as time goes by."""
    if case.can_find:
        until = min(until, book.now + max(timedelta(seconds=1), (book.now - (action.sent_at or until)) / 4))
    book.update_action(action, not_before=until)
    return advance(book)


def _give_up(book: Book, action: ActionRow, why: str) -> Move:
    told = [Notice(**reason) for reason in book.tx.open(action.note).get("reasons", [])]
    message = f"{name_of(action)} may or may not have been done. {why}"
    unknown = Notice(code="unknown", message=f"It may or may not have been done. {why}")
    book.move(action, ActionState.UNKNOWN, unknown, *told, not_before=None)
    endings.end(book, StopReason.UNKNOWN, f"{message}\nTo settle it: blastwall resolve {action.id}")
    return advance(book)
