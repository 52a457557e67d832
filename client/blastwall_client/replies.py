"""What an agent's model is told of a call. Every framework's adapter says the same, and so does MCP."""

import hashlib
import json
from dataclasses import dataclass

from blastwall_client.errors import BlastwallError
from blastwall_client.states import NEVER_HAPPENED, UNDO_STUCK, UNSETTLED, ActionState
from blastwall_client.views import Action, CallOutcome, Json, JsonObject

_S = ActionState
_IN_EFFECT = UNDO_STUCK | {_S.APPLIED, _S.DISMISSED}
"""Any other write is answered as an error, since some programs look at nothing else."""
NOT_YET = "Do not say that it is done, or send it again."
_HEADLINES = {
    **dict.fromkeys(UNSETTLED, "Not done yet: it is on its way. {then}"),
    **dict.fromkeys(NEVER_HAPPENED, "Not done: {state}. Do not work around it."),
    _S.AWAITING: "Not done yet: a person must approve it{where}. {then}",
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
    if write := write_of(outcome):
        return reply_to_write(write, repeat=outcome.repeat)
    if outcome.error:
        return Reply(f"Error ({outcome.error.code}): {outcome.error.message}", is_error=True)
    if not outcome.done:
        return Reply(f"Not done yet. {NOT_YET}", is_error=True)
    note = f"\nNote from the policy: {outcome.left_out.message}" if outcome.left_out else ""
    return Reply(as_text(outcome.result) + note, is_error=False)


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


def write_of(outcome: CallOutcome) -> Action | None:
    """A read that would send a doubtful value out waits as an action of tier 0, and then is just a read."""
    action = outcome.action
    return action if action and (action.tier or action.state is not _S.APPLIED) else None


def reply_to_write(action: Action, *, repeat: bool, link: str | None = None, then: str = NOT_YET) -> Reply:
    """`link` is where a person decides, and `then` what the model is to do until it is settled."""
    went_wrong = action.state in NEVER_HAPPENED or action.state is _S.UNKNOWN
    lines = [
        repeat and "This repeats an earlier call, so it was not sent again. The earlier outcome:",
        _HEADLINES.get(action.state, _TAKEN_BACK).format(
            state=action.state, where=f" at {link} " if link else "", then=then
        ),
        action.again_of and "The first try was not done, and a person proposed it again. This is that try.",
        action.held_up and f"Held up: {action.held_up.message}",
        *(f"Reason: {reason.message}" for reason in action.reasons if went_wrong),
        *(f"Approvals so far: {quorum.text}" for quorum in action.quorums),
        action.approver and len(action.approvers) > 1 and f"Approved by {', '.join(action.approvers)}.",
        action.edited and f"The approver edited your arguments. Used instead: {as_text(action.args)}",
        action.target and f"Record: {action.target}",
        action.receipt and f"Receipt: {as_text(action.receipt)}",
    ]
    text = "\n".join(line for line in lines if isinstance(line, str))
    return Reply(text, is_error=action.state not in _IN_EFFECT)


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
