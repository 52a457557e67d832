"""Outcomes as MCP results: words for the model, and the same facts as data for a program."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING

from mcp import types
from pydantic import TypeAdapter, ValidationError

from blastwall.domain import content
from blastwall.domain.ids import call_key
from blastwall.domain.values import JsonObject, well_formed
from blastwall.mcp.protocol import WAIT
from blastwall_client.states import NEVER_HAPPENED, UNDO_STUCK, UNSETTLED, ActionState

if TYPE_CHECKING:
    from blastwall.infra.settings import Settings
    from blastwall_client.views import Action, CallOutcome

_S = ActionState
_IN_EFFECT = UNDO_STUCK | {_S.APPLIED, _S.DISMISSED}
"""Any other write is answered as an error, since some hosts look at nothing else."""
_NEXT = "Do not say that it is done, or send it again. Call {wait} with the action {id} for the outcome."
_HEADLINES = {
    **dict.fromkeys(UNSETTLED, f"Not done yet: it is on its way. {_NEXT}"),
    **dict.fromkeys(NEVER_HAPPENED, "Not done: {state}. Do not work around it."),
    _S.AWAITING: f"Not done yet: a person must approve it at {{link}} . {_NEXT}",
    _S.APPLIED: "Done.",
    _S.FAILED: "Failed, and not done.",
    _S.UNKNOWN: "Outcome unknown: it may have been done. Do not send it again; a person has been told.",
}
_TAKEN_BACK = "Done, but a person has since asked to undo it ({state}). Do not redo it."
_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


def of_call(settings: "Settings", outcome: "CallOutcome") -> types.CallToolResult:
    action = outcome.action
    # A read that would send a doubtful value out waits as an action of tier 0, and then is just a read.
    if action and (action.tier or action.state is not _S.APPLIED):
        return _of_write(settings, action, repeat=outcome.repeat)
    if outcome.error:
        return of_error(outcome.error.code, outcome.error.message)
    if not outcome.done:
        call = call_key(outcome.run, outcome.step)
        message = f"Not done yet. {_NEXT.format(wait=WAIT, id=call)}"
        return of_error("pending", message, action=call, run=outcome.run)
    return _of_read(outcome)


def of_error(code: str, message: str, **facts: str) -> types.CallToolResult:
    message = well_formed(message)
    error = {"code": code, "message": message}
    return _result(f"Error ({code}): {message}", {"error": error, **facts}, is_error=True)


def progress_of(settings: "Settings", outcome: "CallOutcome") -> str:
    """For the person who watches a call that is not done."""
    if (action := outcome.action) and action.state is _S.AWAITING:
        return f"Waiting for a person to approve it at {settings.link(f'/actions/{action.id}')}"
    return "On its way, and not done yet."


def text_of(result: types.CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))


def _of_read(outcome: "CallOutcome") -> types.CallToolResult:
    facts = {"result": content.without_data(outcome.result), "run": outcome.run}
    blocks = [*map(_block, content.parts_of(outcome.result))] or [_text(outcome.result)]
    if note := outcome.left_out:
        blocks.append(_text(f"Note from the policy: {note.message}"))
        facts["left_out"] = note.message
    return types.CallToolResult(content=blocks, structured_content=facts)


def _block(part: JsonObject) -> types.ContentBlock:
    """As the server behind the gate sent it. If a rule has taken what its kind needs, it is told as text."""
    block = {name: value for name, value in part.items() if name != "json"}
    if "json" in part:
        block["text"] = _as_text(part["json"])
    if block["type"] == "resource":
        held = {"blob" if name == "data" else name: value for name, value in block.items() if name != "type"}
        block = {"type": "resource", "resource": held}
    with suppress(ValidationError):
        return _BLOCK.validate_python(block)
    return _text(part)


def _of_write(settings: "Settings", action: "Action", *, repeat: bool) -> types.CallToolResult:
    link = settings.link(f"/actions/{action.id}")
    headline = _HEADLINES.get(action.state, _TAKEN_BACK)
    went_wrong = action.state in NEVER_HAPPENED or action.state is _S.UNKNOWN
    lines = [
        repeat and "This repeats an earlier call, so it was not sent again. The earlier outcome:",
        headline.format(wait=WAIT, id=action.id, link=link, state=action.state),
        *(f"Reason: {reason.message}" for reason in action.reasons if went_wrong),
        *(f"Approvals so far: {quorum.text}" for quorum in action.quorums),
        action.approver and len(action.approvers) > 1 and f"Approved by {', '.join(action.approvers)}.",
        action.edited and f"The approver edited your arguments. Used instead: {_as_text(action.args)}",
        action.target and f"Record: {action.target}",
        action.receipt and f"Receipt: {_as_text(action.receipt)}",
    ]
    text = "\n".join(line for line in lines if isinstance(line, str))
    facts = action.model_dump(mode="json", include={"run", "state", "target", "receipt", "reasons"})
    # Some clients show the model only the data, so the words are in it too.
    facts |= {"action": action.id, "url": link, "repeat": repeat, "message": text}
    return _result(text, facts, is_error=action.state not in _IN_EFFECT)


def _result(text: str, facts: JsonObject, *, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[_text(text)], structured_content=facts, is_error=is_error)


def _text(value: object) -> types.ContentBlock:
    return types.TextContent(text=_as_text(value))


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
