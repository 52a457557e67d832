"""The chat completions API, in the dialects that compatible servers speak."""

import re
from collections.abc import Callable, Sequence

from blastwall.domain.values import Json, JsonObject
from blastwall.infra.model import deltas
from blastwall.infra.model.amendments import Amendment, unsupported
from blastwall.infra.model.answers import (
    Completion,
    Failure,
    ToolCall,
    as_count,
    as_object,
    as_objects,
    as_text,
    error_in,
    failure_from,
)
from blastwall.infra.model.server import Server
from blastwall.infra.model.settings import ModelSettings

PATH = "/chat/completions"
STREAMED: JsonObject = {"stream": True, "stream_options": {"include_usage": True}}

_CALLED = {"tool_calls", "tool_call", "tool_use", "function_call"}
_FINISHED = _CALLED | {"", "stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete", "completed"}
"""Any other reason means that the reply was cut off. Servers keep inventing those."""
_AT_THE_LIMIT = {"length", "max_tokens", "max_output_tokens"}
# The standard fields, which are rebuilt or have no place in a request. Groq marks its deltas with a channel.
_OF_A_MESSAGE = {
    "role",
    "content",
    "tool_calls",
    "refusal",
    "annotations",
    "audio",
    "function_call",
    "channel",
}
_OF_A_CALL = {"id", "type", "function", "index"}


def options(settings: ModelSettings, server: Server) -> JsonObject:
    # OpenAI's reasoning models refuse the old name, and many other servers ignore the new one.
    limit = "max_completion_tokens" if server.is_openai or server.is_azure else "max_tokens"
    return {
        limit: settings.max_tokens,
        "reasoning_effort": settings.reasoning_effort,
        "store": False if server.is_openai else None,  # Others refuse the key.
    }


def conversation(messages: Sequence[JsonObject]) -> JsonObject:
    return {"messages": [_with_echo(message) if "echo" in message else message for message in messages]}


def tool(function: JsonObject) -> JsonObject:
    return {"type": "function", "function": function}


def echoed_fields(echo: JsonObject) -> set[str]:
    return {key for fields in (echo["message"], *echo["calls"]) for key in fields}


def read(document: Json) -> Completion:
    choice = _choice(document)
    if error := error_in(document) or error_in(choice):
        raise failure_from(error)
    if not isinstance(choice.get("message"), dict):
        raise Failure("its answer is not a chat completion; check base_url")
    return _completion(document, choice)


def read_events(chunks: list[JsonObject]) -> Completion:
    envelope: JsonObject = {}
    ending: JsonObject = {}
    pieces = []
    for chunk in chunks:
        envelope |= {key: value for key, value in chunk.items() if value}
        choice = _choice(chunk)
        if error := error_in(choice):
            raise failure_from(error)
        pieces.append(as_object(choice.get("delta") or choice.get("message")))
        ending = choice if choice.get("finish_reason") else ending
    if not ending:  # "[DONE]" proves nothing: a gateway adds it to a stream that broke.
        raise Failure("its stream ended before the answer did")
    try:
        return _completion(envelope, ending | {"message": deltas.merge(pieces)})
    except RecursionError:
        raise Failure("its stream is nested too deeply") from None


def text_in(chunk: Json) -> str:
    return _content(as_object(_choice(chunk).get("delta")))


def _completion(envelope: JsonObject, choice: JsonObject) -> Completion:
    message, finish = choice["message"], str(choice.get("finish_reason") or "").lower()
    if finish == "error":
        raise Failure("it reported an error in mid-answer")
    # OpenRouter says "tool_calls" of a reply that reached the limit in a call.
    if as_text(choice.get("native_finish_reason")).lower() in _AT_THE_LIMIT or finish in _AT_THE_LIMIT:
        finish = "length"
    usage = as_object(envelope.get("usage") or as_object(envelope.get("x_groq")).get("usage"))
    prompt, written = as_count(usage.get("prompt_tokens")), as_count(usage.get("completion_tokens"))
    entries = as_objects(message.get("tool_calls"))
    return Completion(
        text=_content(message),
        reasoning=as_text(message.get("reasoning")) or as_text(message.get("reasoning_content")),
        calls=[_call(entry) for entry in entries],
        echo=_echo(message, entries),
        cut_off=None if finish in _FINISHED else finish,
        announces_call=finish in _CALLED,
        model=as_text(envelope.get("model")),
        provider=as_text(envelope.get("provider")),
        input_tokens=prompt,
        # Gemini counts its thinking in the total alone.
        output_tokens=max(written, as_count(usage.get("total_tokens")) - prompt) if prompt else written,
    )


def _call(entry: JsonObject) -> ToolCall:
    function = as_object(entry.get("function"))
    name, arguments = as_text(function.get("name")), function.get("arguments", "")
    return ToolCall(id=as_text(entry.get("id")), name=name, arguments=arguments)


def _content(message: JsonObject) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "".join(
            as_text(part.get("text")) for part in as_objects(content) if part.get("type") == "text"
        )
    return as_text(content) or as_text(message.get("refusal"))


def _choice(document: Json) -> JsonObject:
    return next(iter(as_objects(as_object(document).get("choices"))), {})


def _echo(message: JsonObject, entries: list[JsonObject]) -> JsonObject:
    """Whatever the server added to the standard, whatever it is called."""
    own, of_calls = _beyond(message, _OF_A_MESSAGE), [_beyond(entry, _OF_A_CALL) for entry in entries]
    if parts := [part for part in as_objects(message.get("content")) if part and part.get("type") != "text"]:
        own["content"] = parts
    return {"message": own, "calls": of_calls} if own or any(of_calls) else {}


def _beyond(fields: JsonObject, standard: set[str]) -> JsonObject:
    return {
        key: value for key, value in fields.items() if key not in standard and value not in (None, [], {})
    }


def _with_echo(message: JsonObject) -> JsonObject:
    own, of_calls = message["echo"]["message"], message["echo"]["calls"]
    content = message["content"]
    if "content" in own:
        content = own["content"] + ([{"type": "text", "text": content}] if content else [])
    calls = [fields | call for call, fields in zip(message["tool_calls"], of_calls, strict=True)]
    return {**own, "role": "assistant", "content": content, "tool_calls": calls}


def _in_each_reply(change: Callable[[JsonObject], JsonObject]) -> Callable[[JsonObject], JsonObject]:
    def apply(request: JsonObject) -> JsonObject:
        messages = [change(one) if one["role"] == "assistant" else one for one in request["messages"]]
        return request | {"messages": messages}

    return apply


def _signed(message: JsonObject) -> JsonObject:
    """With Gemini's documented placeholder. It signs only the first call of a reply."""
    if "tool_calls" not in message:
        return message
    first, *others = message["tool_calls"]
    placeholder = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
    return message | {"tool_calls": [placeholder | first, *others]}


def _reasoned(message: JsonObject) -> JsonObject:
    """For DeepSeek and Kimi. Kimi refuses an empty text."""
    return message | {"reasoning_content": message.get("reasoning_content") or " "}


def _other_limit(request: JsonObject) -> JsonObject:
    names = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
    return {names.get(key, key): value for key, value in request.items()}


# The first two fill in for a turn that this model did not write, such as a trigger's.
AMENDMENTS = (
    Amendment(re.compile(r"thought.?signature", re.IGNORECASE), _in_each_reply(_signed)),
    Amendment(
        re.compile(r"\A(?=.*reasoning_content)(?=.*(?:missing|must|required))", re.IGNORECASE | re.DOTALL),
        _in_each_reply(_reasoned),
    ),
    Amendment(unsupported("max_completion_tokens"), _other_limit),
)
