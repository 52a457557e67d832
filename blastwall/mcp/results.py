"""Outcomes as MCP results: words for the model, and the same facts as data for a program."""

import json
from typing import TYPE_CHECKING

from mcp import types

from blastwall.domain.values import JsonObject, well_formed
from blastwall_client.states import NEVER_HAPPENED, UNSETTLED, ActionState

if TYPE_CHECKING:
    from blastwall.infra.settings import Settings
    from blastwall_client.views import Action, CallOutcome

WAIT = "blastwall_wait"
INSTRUCTIONS = (
    "These tools act for the user, through Blastwall's gate. A write may be denied, or wait for a person: "
    f"then show the user its link, and use {WAIT} for the outcome. Never work around a denial."
)

_S = ActionState
_NEXT = "Call {wait} with the action {id} for the outcome."
_HEADLINES = {
    **dict.fromkeys(UNSETTLED, f"Not done yet: it is on its way. {_NEXT}"),
    **dict.fromkeys(NEVER_HAPPENED, "Not done: {state}. Do not work around it."),
    _S.AWAITING: f"Not done yet: a person must approve it at {{link}} . {_NEXT}",
    _S.APPLIED: "Done.",
    _S.FAILED: "Failed, and not done.",
    _S.UNKNOWN: "Outcome unknown: it may have been done. Do not send it again; a person has been told.",
}
_TAKEN_BACK = "Done, but a person has since asked to undo it ({state}). Do not redo it."


def of_call(settings: "Settings", run_id: str, outcome: "CallOutcome") -> types.CallToolResult:
    action = outcome.action
    # A read that would send a doubtful value out waits as an action of tier 0, and then is just a read.
    if action and (action.tier or action.state is not _S.APPLIED):
        return _of_write(settings, action, repeat=outcome.repeat)
    if outcome.error:
        return of_error(outcome.error.code, outcome.error.message)
    if not outcome.done:
        return of_error(
            "pending", f"The call is recorded in {run_id}, and not done yet. Send it again later."
        )
    text, facts = _as_text(outcome.result), {"result": outcome.result, "run": run_id}
    if note := outcome.left_out:
        return _result(f"{text}\nNote from the policy: {note.message}", facts | {"left_out": note.message})
    return _result(text, facts)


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
    return _result(text, facts, is_error=went_wrong)


def of_error(code: str, message: str) -> types.CallToolResult:
    message = well_formed(message)
    return _result(f"Error ({code}): {message}", {"error": {"code": code, "message": message}}, is_error=True)


def _result(text: str, facts: JsonObject, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=facts, is_error=is_error
    )


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
