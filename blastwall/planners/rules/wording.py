"""What the rules planner says: what came of its calls, or why it made none."""

from collections.abc import Sequence

from blastwall.domain.planning import Call, Exchange, ToolCard
from blastwall.domain.values import Json, JsonObject, shorten
from blastwall.planners.excerpts import json_start
from blastwall.planners.rules.rows import rows_in
from blastwall_client.states import ActionState

_S = ActionState
_STATES = {
    _S.APPLIED: "Applied",
    _S.SIMULATED: "Simulated in a dry run, nothing changed",
    _S.DENIED: "Denied, not done",
    _S.REJECTED: "Rejected by the approver, not done",
    _S.EXPIRED: "Not approved in time, not done",
    _S.CANCELLED: "Cancelled, not done",
    _S.FAILED: "Failed, not done",
    _S.UNKNOWN: "Outcome unknown, may have been done",
    _S.UNDOING: "Applied, and now being undone",
    _S.UNDONE: "Applied, and since undone",
    **dict.fromkeys([_S.CONFLICT, _S.UNDO_FAILED, _S.DISMISSED], "Applied, and an undo did not go through"),
    **dict.fromkeys([_S.PROPOSED, _S.AWAITING, _S.APPROVED, _S.SENDING], "Still pending"),
}
_MOST_ROWS = 50
_VALUE_CHARS = 200
_LINE_CHARS = 1_000
_TEXT_CHARS = 10_000


def decline(why: str, cards: Sequence[ToolCard]) -> str:
    lines = [f"I changed nothing. {why}"]
    if phrasings := [f"- {phrasing}" for card in cards for phrasing in card.phrasings]:
        lines += ["", "I can:", *phrasings]
    if others := [f"- {card.name}: {_one_line(card.description)}" for card in cards if not card.phrasings]:
        lines += ["", "These tools declare no phrasing, so they need another planner:", *others]
    return "\n".join(lines if cards else [*lines, "", "This agent has no tools."])


def report(exchanges: Sequence[Exchange], skipped: Sequence[Call]) -> str:
    lines = [_outcome(exchange) for exchange in exchanges]
    lines += [f"Not tried, as an earlier step did not go through: {_call(c.tool, c.args)}." for c in skipped]
    return "\n".join(lines)


def value_of(exchanges: Sequence[Exchange]) -> Json:
    """What the one read returned; a list of such for several; None for none."""
    outcomes = [exchange.outcome for exchange in exchanges]
    values = [_bare(read.result) for read in outcomes if read.state is None and read.error is None]
    return values[0] if len(values) == 1 else values or None


def _outcome(exchange: Exchange) -> str:
    call, outcome = exchange.call, exchange.outcome
    cause = f" {_one_line(outcome.error.message, _LINE_CHARS)}" if outcome.error else ""
    if outcome.state is None:
        asked = _call(call.tool, call.args)
        if outcome.error:
            return f"Failed: {asked}.{cause}"
        found = "the result is too old to show." if outcome.omitted else _found(outcome.result)
        note = f"\n{_one_line(outcome.left_out.message, _LINE_CHARS)}" if outcome.left_out else ""
        return f"{asked}: {found}{note}"
    sent = _call(call.tool, call.args if outcome.edited is None else outcome.edited)
    notes = [
        f" on {outcome.target}" if outcome.target else "",
        ", as edited by the approver" if outcome.edited is not None else "",
        f", approved by {outcome.approved_by}" if outcome.approved_by else "",
        " (a repeat, not sent again)" if outcome.repeat else "",
    ]
    return f"{_STATES[outcome.state]}: {sent}{''.join(notes)}.{cause}"


def _found(result: Json) -> str:
    items = _bare(result)
    if not isinstance(items, list):
        return "nothing found." if items is None else _show(items, _TEXT_CHARS)
    lines = [f"{len(items):,} found." if items else "nothing found."]
    if isinstance(result, dict) and (rest := {k: v for k, v in result.items() if not isinstance(v, list)}):
        lines[0] += f" ({_show(rest, _LINE_CHARS)})"
    lines += [f"- {_show(item, _LINE_CHARS)}" for item in items[:_MOST_ROWS]]
    if len(items) > _MOST_ROWS:
        lines.append(f"… and {len(items) - _MOST_ROWS:,} more.")
    return "\n".join(lines)


def _bare(result: Json) -> Json:
    """The rows without their wrapper. A record that merely holds a list, as of comments, stays whole."""
    if isinstance(result, dict) and ("id" in result or any(isinstance(v, str) for v in result.values())):
        return result
    rows = rows_in(result)
    return result if rows is None else rows


def _call(tool: str, args: JsonObject) -> str:
    return f"{tool} ({_show(args, _LINE_CHARS)})" if args else tool


def _show(value: Json, most: int) -> str:
    if not isinstance(value, dict):
        return _plain(value, most)
    each = max(most // max(len(value), 1), _VALUE_CHARS)
    return shorten(", ".join(f"{_one_line(key)}: {_plain(item, each)}" for key, item in value.items()), most)


def _plain(value: Json, most: int) -> str:
    return _one_line(value if isinstance(value, str) else json_start(value, most), most)


def _one_line(text: str, most: int = _VALUE_CHARS) -> str:
    # Stored text must not be able to start a line that reads like an outcome.
    return " ".join(shorten(text, most).split())
