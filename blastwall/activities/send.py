"""The second gate, on a fresh preview, and the transaction that commits the intent to send."""

import time
from dataclasses import dataclass
from functools import partial

from blastwall.activities import egress, previews
from blastwall.activities.advance import advance
from blastwall.activities.delivery import Attempt, deliver, new_token
from blastwall.activities.engine import Engine
from blastwall.activities.judging import Judge, hold_facts
from blastwall.activities.scene import Overtaken, Scene, unless_overtaken
from blastwall.domain.errors import InvalidInput
from blastwall.domain.moves import Move
from blastwall.domain.states import ActionState
from blastwall.domain.verdicts import EGRESS, Decision, Notice, Proposal, Verdict
from blastwall.ledger import runs
from blastwall.ledger.book import Book
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.gate import check_tool
from blastwall.tools.definitions import WriteTool

_FRESH_SECONDS = 10.0  # Shorter, and a busy worker previews again and again.
_CHANGED = Notice(code="changed", message="The record or the tool has changed since this was approved.")


@dataclass(frozen=True)
class _Candidate:
    scene: Scene
    action: ActionRow
    proposal: Proposal
    tool: WriteTool | None
    permitted: bool


async def send(engine: Engine, move: Move) -> Move:
    candidate = await engine.ledger.resume(move.run_id, partial(_load, engine, move))
    if candidate.action.tier == EGRESS:
        return await engine.ledger.change(move.run_id, partial(egress.release, engine, move))
    fresh = await unless_overtaken(engine, candidate.scene, _preview_again(candidate))
    return await engine.see_through(_commit_and_deliver(engine, move, candidate, fresh))


def _load(engine: Engine, move: Move, tx: Transaction) -> _Candidate:
    scene, action = Scene.load(engine, tx, move.run_id), runs.action_at(tx, move.run_id, move.step)
    if action.state not in (ActionState.PROPOSED, ActionState.APPROVED):
        raise Overtaken
    permitted = check_tool(scene.policy, scene.user, action.agent, action.tool).passed
    tool = engine.write_tool(action.agent, action.tool)
    return _Candidate(scene, action, runs.proposal_of(tx, action), tool, permitted)


async def _preview_again(candidate: _Candidate) -> Proposal | Notice:
    action, tool = candidate.action, candidate.tool
    if tool is None:
        return Notice(code="tool_removed", message=f"The agent no longer has the tool {action.tool}.")
    try:
        payload = tool.payload(candidate.proposal.args)
    except InvalidInput as error:
        return Notice(code="tool_changed", message=f"The tool has changed since: {error.message}")
    if not candidate.permitted:
        return previews.unpreviewed(tool, payload)
    # Patient, so that a moment's outage does not throw an approval away.
    return await previews.preview(tool, payload, candidate.scene.context(action.key), patient=True)


async def _commit_and_deliver(
    engine: Engine, move: Move, candidate: _Candidate, fresh: Proposal | Notice
) -> Move:
    commit = partial(_commit, engine, move, candidate, fresh, time.monotonic(), new_token())
    attempt = await engine.ledger.insist(move.run_id, commit)
    return await deliver(engine, attempt) if isinstance(attempt, Attempt) else attempt


def _commit(
    engine: Engine,
    move: Move,
    candidate: _Candidate,
    fresh: Proposal | Notice,
    seen_at: float,
    token: str,
    book: Book,
) -> Attempt | Move:
    action, tool = runs.action_at(book.tx, move.run_id, move.step), candidate.tool
    if tool and action.attempt == token:  # This transaction did commit, and its acknowledgement was lost.
        return Attempt.of(book, candidate.scene, tool, action)
    # `advance` rechecks that the run is live, the approval unexpired, and that it is this write's turn.
    if (due := advance(book)) != move or action.digest != candidate.action.digest:
        return due
    if tool is None or isinstance(fresh, Notice):
        assert isinstance(fresh, Notice)
        book.move(action, ActionState.FAILED, fresh)
        return advance(book)
    fresh = fresh.model_copy(update={"origins": candidate.proposal.origins})
    hold_facts(book.tx, tool, action.requester)
    # An outage, a freeze or a wait for these locks may lie between the preview and here.
    if engine.stopping or time.monotonic() - seen_at > _FRESH_SECONDS:
        return due
    judge = Judge(engine, book)
    action = _gate_again(book, judge, tool, action, fresh)
    if action.state in (ActionState.PROPOSED, ActionState.APPROVED):
        return Attempt.begin(book, candidate.scene, tool, action, token)
    judge.tell_approvers()
    return advance(book)


def _gate_again(book: Book, judge: Judge, tool: WriteTool, action: ActionRow, fresh: Proposal) -> ActionRow:
    """The action, with its state unchanged if it may go."""
    judgement = judge.judge(tool, fresh, step=action.step, turn=action.turn, batch=action.batch)
    fresh, verdict, changed = judgement.proposal, judgement.verdict, fresh.digest != action.digest
    changes: dict[str, object] = {"verdict": book.seal(judgement.stored())}
    if fresh != runs.proposal_of(book.tx, action) and fresh.target is not None and not verdict.forbids:
        changes |= action.revised(fresh, book.seal(fresh.model_dump()))
    action = book.update_action(action, **changes)
    shown = action.proposal if "proposal" in changes else None
    book.note(action, "write_gated_again", shown, action.verdict, digest=action.digest)
    if verdict.decision is Decision.DENY:
        return book.move(action, ActionState.DENIED, *verdict.reasons)
    if action.state is ActionState.APPROVED:
        return _check_approval(book, judge, action, fresh, verdict, changed=changed)
    return judge.ask(action, fresh, *verdict.reasons) if verdict.decision is Decision.CONFIRM else action


def _check_approval(
    book: Book,
    judge: Judge,
    action: ActionRow,
    fresh: Proposal,
    verdict: Verdict,
    *,
    changed: bool,
) -> ActionRow:
    if changed:
        still = verdict.reasons if verdict.decision is Decision.CONFIRM else []
        return judge.ask(action, fresh, _CHANGED, *still)
    return judge.check_approver(action, fresh)
