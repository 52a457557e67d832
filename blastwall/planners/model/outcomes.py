"""Telling the model plainly what came of a call."""

from blastwall.domain.content import without_data
from blastwall.domain.planning import Exchange, Outcome
from blastwall.domain.values import Json, shorten
from blastwall.planners.excerpts import json_start
from blastwall_client.states import ActionState

_S = ActionState
_STATES = {
    _S.APPLIED: "Done.",
    _S.SIMULATED: "Simulated: this is a dry run, so nothing was changed. Go on as if it had been done.",
    _S.DENIED: "Denied, and not done. Do not retry it or work around it.",
    _S.REJECTED: "Rejected by the approver, and not done. Do not retry it or work around it.",
    _S.EXPIRED: "Not done: it was not approved in time. Do not retry it.",
    _S.CANCELLED: "Cancelled, and not done. Do not retry it.",
    _S.FAILED: "Failed, and not done.",
    _S.UNKNOWN: "Outcome unknown: it may have been done. Do not send it again.",
    _S.UNDOING: "Done, but now being undone. Do not redo it.",
    _S.UNDONE: "Done, but since undone. Do not redo it.",
    **dict.fromkeys([_S.CONFLICT, _S.UNDO_FAILED, _S.DISMISSED], "Done. An undo was tried, and failed."),
    **dict.fromkeys([_S.PROPOSED, _S.AWAITING, _S.APPROVED, _S.SENDING], "Pending. Do not send it again."),
}
_SHORTEST_CAUSE = 300  # An error is worth more to the model than the same room of old data.


def describe(exchange: Exchange, most: int) -> str:
    """The content of a tool message. Each part that comes from outside is cut to `most` characters."""
    outcome, call = exchange.outcome, exchange.call
    error = outcome.error or call.error
    cause = shorten(error.message, max(most, _SHORTEST_CAUSE)) if error else None
    if outcome.state is not None:
        return _write(outcome, _STATES[outcome.state], cause, most)
    if error:
        sent = f"\nYou sent: {shorten(call.raw, most)}" if call.raw else ""
        return f"Error ({error.code}): {cause}{sent}"
    if outcome.omitted:
        return "[This result is too old to show.]"
    note = f"\nNote from the policy: {outcome.left_out.message}" if outcome.left_out else ""
    return _excerpt(without_data(outcome.result), most) + note


def _write(outcome: Outcome, headline: str, cause: str | None, most: int) -> str:
    lines = [headline]
    if outcome.repeat:
        lines.insert(0, "This repeats an earlier call, so it was not sent again. The earlier outcome:")
    if cause:
        lines.append(f"Reason: {cause}")
    if outcome.approved_by:
        lines.append(f"Approved by {outcome.approved_by}.")
    if outcome.edited is not None:
        lines.append(f"The approver edited your arguments. Used instead: {_excerpt(outcome.edited, most)}")
    if outcome.target:
        lines.append(f"Record: {shorten(outcome.target, most)}")
    if outcome.result is not None:
        lines.append(f"Receipt: {_excerpt(outcome.result, most)}")
    return "\n".join(lines)


def _excerpt(value: Json, most: int) -> str:
    text = json_start(value, most)
    if len(text) <= most:
        return text
    whole = f" of {len(value):,} items" if isinstance(value, list) else ""
    return f"{text[:most]}… [cut: only the first {most:,} characters{whole} are shown]"
