"""From a completion to a plan. Nothing that the model or its server wrote is trusted to be well formed."""

import re
import string
from collections.abc import Set
from contextlib import suppress
from dataclasses import replace

from blastwall.domain import limits
from blastwall.domain.planning import Call, Plan
from blastwall.domain.validation import suggest
from blastwall.domain.values import Json, JsonObject, check_json, parse_json, shorten, well_formed
from blastwall.infra.model.answers import Completion, ToolCall
from blastwall.planners.excerpts import json_start
from blastwall.planners.model.memo import Memo
from blastwall_client.errors import InvalidInput
from blastwall_client.verdicts import Notice

_ANSWER_CHARS = 100_000
_REASON_CHARS = 1_000
_RAW_CHARS = 500

_CALL_ID = re.compile(r"[!-~]{1,20000}")  # LiteLLM packs Gemini's signature into the id.
_CALL_AS_TEXT = re.compile(
    r"\s*functions\.([\w-]+)"
)  # Small models write their template's call syntax as text.
_THOUGHT = re.compile(r"<think>(.*?)(?:</think>|\Z)", re.DOTALL)
_MARKUP = re.compile(r" ?\[\d[^\]\n]{0,2000}(?:\]|\Z)|\n[ *]{0,9}value[ *]{0,9}:[^\n]*\Z", re.IGNORECASE)
_IN_A_WORD = string.ascii_letters + string.digits + string.punctuation
"""The last word is held back: it may be the start of a tag, or of a secret that is only known whole."""

_CUT_OFF = {
    "length": "Your reply was cut off at the length limit, so nothing in it was done. Reply more briefly.",
    "content_filter": "The server's content filter stopped your reply, so nothing in it was done.",
}


def plan_from(completion: Completion, tools: Set[str], source: str) -> Plan:
    said, thought = _split_thoughts(completion.text)
    spent = Plan(
        text=_clean(said, limits.NOTE_CHARS) or None,
        model=_clean(completion.model, limits.NAME_CHARS),
        input_tokens=completion.input_tokens,
        output_tokens=completion.output_tokens,
    )
    if notice := _why_spent(completion):
        return replace(spent, memo=dict(Memo(notice=notice)))
    if completion.calls:
        reason = spent.text or completion.reasoning or thought
        calls = [_call(call, tools, _clean(reason, _REASON_CHARS) or None) for call in completion.calls]
        return replace(spent, calls=calls, memo=dict(_memo(completion, source)))
    if (stub := _CALL_AS_TEXT.match(said)) and stub[1] in tools:
        notice = f"You named {stub[1]} in a message, which calls nothing. Call the function itself."
        return replace(spent, memo=dict(Memo(notice=notice)))
    if answer := _clean(said, _ANSWER_CHARS):
        return replace(spent, answer=answer, text=None)
    return replace(spent, memo=dict(Memo(notice="Your reply was empty. Call a tool, or give your answer.")))


def readable_part(text: str) -> str:
    """Of a reply that is still being written: its whole words, without thoughts, citations or its value."""
    said = _split_thoughts(text)[0][:_ANSWER_CHARS].rstrip(_IN_A_WORD)
    return _clean(_MARKUP.sub("", said), _ANSWER_CHARS)


def _why_spent(completion: Completion) -> str | None:
    if completion.rejection is not None:
        return f"The server refused your reply, so nothing in it was done: {completion.rejection}"
    if completion.cut_off:
        reason = _clean(completion.cut_off, limits.NAME_CHARS)
        return _CUT_OFF.get(reason, f"The server cut your reply off ({reason}), so nothing in it was done.")
    if len(completion.calls) > limits.CALLS_PER_TURN:
        return (
            f"You made {len(completion.calls):,} calls in one turn and the limit is "
            f"{limits.CALLS_PER_TURN}, so none was made."
        )
    if completion.announces_call and not completion.calls:
        # Its text would be "I will now…", which is no answer.
        return "Your tool call did not arrive, so nothing was done. Make it again, or give your answer."
    return None


def _split_thoughts(text: str) -> tuple[str, str]:
    """What was said, and what was only thought."""
    head, closed, rest = text.partition("</think>")
    if closed and "<think>" not in head:  # The chat template opened the block.
        text = f"<think>{head}</think>{rest}"
    parts = _THOUGHT.split(text)
    return "".join(parts[::2]), "\n".join(parts[1::2])


def _call(call: ToolCall, tools: Set[str], reason: str | None) -> Call:
    name = _clean(call.name, limits.NAME_CHARS)
    try:
        if name not in tools:
            raise InvalidInput(f"there is no tool named {name!r}{suggest(name, tools)}")
        return Call(tool=name, args=_arguments(call.arguments), reason=reason)
    except InvalidInput as error:
        notice = Notice(code="bad_arguments" if name in tools else "unknown_tool", message=error.message)
        return Call(tool=name or "unnamed", reason=reason, error=notice, raw=_raw(call.arguments))


def _arguments(given: Json) -> JsonObject:
    if isinstance(given, str):
        given = parse_json(given.strip() or "{}", "the arguments")
    # Also after parse_json, which counts the characters of a text and not its bytes.
    check_json(given, "the arguments")
    if not isinstance(given, dict):
        raise InvalidInput("the arguments: must be a JSON object")
    return given


def _raw(given: Json) -> str:
    if not isinstance(given, str):
        try:
            given = json_start(given, _RAW_CHARS)
        except RecursionError:
            given = "(nested too deeply)"
    return _clean(given, _RAW_CHARS)


def _memo(completion: Completion, source: str) -> Memo:
    ids = [call.id if _CALL_ID.fullmatch(call.id) else "" for call in completion.calls]
    memo = Memo(source=source, ids=ids, count=completion.count)
    with suppress(InvalidInput):  # It cannot be stored, and the calls are good without it.
        check_json(completion.echo, "the echo")
        memo["echo"] = completion.echo
    return memo


def _clean(text: str, most: int) -> str:
    return well_formed(shorten(text.strip(), most)).replace("\0", "\ufffd")
