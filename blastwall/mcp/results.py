"""Outcomes as MCP results: words for the model, and the same facts as data for a program."""

from contextlib import suppress
from typing import TYPE_CHECKING

from mcp import types
from pydantic import TypeAdapter, ValidationError

from blastwall.domain import content
from blastwall.domain.ids import call_key
from blastwall.domain.values import JsonObject, well_formed
from blastwall.mcp.protocol import WAIT
from blastwall_client.replies import NOT_YET, as_text, reply_to_write, write_of
from blastwall_client.states import ActionState

if TYPE_CHECKING:
    from blastwall.infra.settings import Settings
    from blastwall_client.views import Action, CallOutcome

_NEXT = f"{NOT_YET} Call {WAIT} with the action {{}} for the outcome."
_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


def of_call(settings: "Settings", outcome: "CallOutcome") -> types.CallToolResult:
    if write := write_of(outcome):
        return _of_write(settings, write, repeat=outcome.repeat)
    if outcome.error:
        return of_error(outcome.error.code, outcome.error.message)
    if not outcome.done:
        call = call_key(outcome.run, outcome.step)
        message = f"Not done yet. {_NEXT.format(call)}"
        return of_error("pending", message, action=call, run=outcome.run)
    return _of_read(outcome)


def of_error(code: str, message: str, **facts: str) -> types.CallToolResult:
    message = well_formed(message)
    error = {"code": code, "message": message}
    return _result(f"Error ({code}): {message}", {"error": error, **facts}, is_error=True)


def progress_of(settings: "Settings", outcome: "CallOutcome") -> str:
    """For the person who watches a call that is not done."""
    if (action := outcome.action) and action.held_up:
        return f"Not done yet. {action.held_up.message}"
    if action and action.state is ActionState.AWAITING:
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
        block["text"] = as_text(part["json"])
    if block["type"] == "resource":
        held = {"blob" if name == "data" else name: value for name, value in block.items() if name != "type"}
        block = {"type": "resource", "resource": held}
    with suppress(ValidationError):
        return _BLOCK.validate_python(block)
    return _text(part)


def _of_write(settings: "Settings", action: "Action", *, repeat: bool) -> types.CallToolResult:
    link = settings.link(f"/actions/{action.id}")
    reply = reply_to_write(action, repeat=repeat, link=link, then=_NEXT.format(action.id))
    facts = action.model_dump(mode="json", include={"run", "state", "target", "receipt", "reasons"})
    # Some clients show the model only the data, so the words are in it too.
    facts |= {"action": action.id, "url": link, "repeat": repeat, "message": reply.text}
    return _result(reply.text, facts, is_error=reply.is_error)


def _result(text: str, facts: JsonObject, *, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[_text(text)], structured_content=facts, is_error=is_error)


def _text(value: object) -> types.ContentBlock:
    return types.TextContent(text=as_text(value))
