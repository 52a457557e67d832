"""What an agent's model is told of a call. Every framework's adapter says the same."""

import hashlib
import json
from dataclasses import dataclass

from blastwall_client.errors import BlastwallError
from blastwall_client.states import NEVER_HAPPENED, UNSETTLED, ActionState
from blastwall_client.views import Action, CallOutcome, Json, JsonObject

_S = ActionState
_HEADLINES = {
    **dict.fromkeys(UNSETTLED, "Not done yet: it is on its way. Do not say that it is done."),
    **dict.fromkeys(NEVER_HAPPENED, "Not done: {state}. Do not work around it."),
    _S.AWAITING: "Not done yet: a person must approve it. Do not say that it is done.",
    _S.APPLIED: "Done.",
    _S.SIMULATED: "Not done, as this is a dry run.",
    _S.FAILED: "Failed, and not done.",
    _S.UNKNOWN: "Outcome unknown: it may have been done. Do not send it again; a person has been told.",
}
_TAKEN_BACK = "Done, but a person has since asked to undo it ({state}). Do not redo it."


@dataclass(frozen=True)
class Reply:
    text: str
    is_error: bool


def reply_to(outcome: CallOutcome) -> Reply:
    action = outcome.action
    # A read that would send a doubtful value out waits as an action of tier 0, and then is just a read.
    if action and (action.tier or action.state is not _S.APPLIED):
        return _of_write(action, repeat=outcome.repeat)
    if outcome.error:
        return Reply(f"Error ({outcome.error.code}): {outcome.error.message}", is_error=True)
    if not outcome.done:
        return Reply(_HEADLINES[_S.PROPOSED], is_error=True)
    note = f"\nNote from the policy: {outcome.left_out.message}" if outcome.left_out else ""
    return Reply(_as_text(outcome.result) + note, is_error=False)


def reply_to_refusal(error: BlastwallError) -> Reply:
    """For a call that the server did not take. Raises again unless the model can do something about it."""
    if error.code not in ("closed", "steps", "too_large") and not error.message.startswith("args"):
        raise error
    return Reply(f"Not done ({error.code}): {error.message}", is_error=True)


def call_id(place: object, tool: str, args: JsonObject) -> str:
    """The same when a step is repeated. Some models give every call one id, so that alone will not do."""
    return hashlib.sha256(json.dumps([place, tool, args], sort_keys=True, default=str).encode()).hexdigest()


def waiting(url: str, outcome: CallOutcome) -> JsonObject:
    """What the agent's own program is told of a call that suspends it. `url` is the server's."""
    action = outcome.action
    link = f"{url}/actions/{action.id}" if action else f"{url}/runs/{outcome.run}"
    return {"run": outcome.run, "step": outcome.step, "action": action and action.id, "url": link}


def _of_write(action: Action, *, repeat: bool) -> Reply:
    went_wrong = action.state in NEVER_HAPPENED or action.state is _S.UNKNOWN
    lines = [
        repeat and "This repeats an earlier call, so it was not sent again. The earlier outcome:",
        _HEADLINES.get(action.state, _TAKEN_BACK).format(state=action.state),
        *(f"Reason: {reason.message}" for reason in action.reasons if went_wrong),
        *(f"Approvals so far: {quorum.text}" for quorum in action.quorums),
        action.approver and len(action.approvers) > 1 and f"Approved by {', '.join(action.approvers)}.",
        action.edited and f"The approver edited your arguments. Used instead: {_as_text(action.args)}",
        action.target and f"Record: {action.target}",
        action.receipt and f"Receipt: {_as_text(action.receipt)}",
    ]
    text = "\n".join(line for line in lines if isinstance(line, str))
    return Reply(text, is_error=went_wrong or action.state in UNSETTLED)


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
