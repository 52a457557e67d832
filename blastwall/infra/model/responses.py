"""The Responses API. Nothing is stored at the provider, so each request carries the whole conversation."""

from collections.abc import Iterator, Sequence

from blastwall.domain.values import Json, JsonObject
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

PATH = "/responses"
STREAMED: JsonObject = {"stream": True}

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_OF_A_CALL = ("call_id", "name", "arguments")


def options(settings: ModelSettings, server: Server) -> JsonObject:
    return {
        "max_output_tokens": settings.max_tokens,
        "reasoning": {"effort": settings.reasoning_effort} if settings.reasoning_effort else None,
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }


def conversation(messages: Sequence[JsonObject]) -> JsonObject:
    return {"input": [item for message in messages for item in _items(message)]}


def tool(function: JsonObject) -> JsonObject:
    # Left out, `strict` is on, and the model would have to fill in every optional field.
    return {"type": "function", **function, "strict": False}


def echoed_fields(echo: JsonObject) -> set[str]:
    return {"encrypted_content", *(item["id"] for item in echo["output"] if as_text(item.get("id")))}


def read(document: Json) -> Completion:
    if error := error_in(document):
        raise failure_from(error)
    response = as_object(document)
    if response.get("status") == "failed":
        raise Failure("it reported an error in mid-answer")
    if not isinstance(response.get("output"), list):
        raise Failure("its answer is not a response; check base_url and api")
    items, usage = as_objects(response["output"]), as_object(response.get("usage"))
    calls = [_call(item) for item in _of_type(items, "function_call")]
    said = _of_type(items, "message")
    final = [item for item in said if item.get("phase") != "commentary"]
    return Completion(
        text="\n\n".join(
            filter(None, (_text(item, "content") for item in (said if calls else final or said)))
        ),
        reasoning="\n".join(
            _text(item, "summary") or _text(item, "content") for item in _of_type(items, "reasoning")
        ),
        calls=calls,
        echo=_echo(items),
        cut_off=_cut_off(response, items),
        announces_call=bool(said) and not final,
        model=as_text(response.get("model")),
        provider=as_text(response.get("provider")),
        input_tokens=as_count(usage.get("input_tokens")),
        output_tokens=as_count(usage.get("output_tokens")),
    )


def read_events(events: list[JsonObject]) -> Completion:
    done: dict[int, Json] = {}
    for event in events:
        kind = event.get("type")
        if kind == "error":
            raise failure_from(event)
        if kind == "response.output_item.done":
            done[as_count(event.get("output_index", len(done)))] = event.get("item")
        if kind in _ENDINGS:
            response = {"status": kind.partition(".")[2]} | as_object(event.get("response"))
            # The items to send back are those of these events. Some servers do not repeat them at the end.
            if len(done) >= len(as_objects(response.get("output"))):
                response["output"] = [done[index] for index in sorted(done)]
            return read(response)
    raise Failure("its stream ended before the answer did")


def text_in(event: Json) -> str:
    fields = as_object(event)
    return as_text(fields.get("delta")) if fields.get("type") == "response.output_text.delta" else ""


def _cut_off(response: JsonObject, items: list[JsonObject]) -> str | None:
    if reason := as_text(as_object(response.get("incomplete_details")).get("reason")):
        return "length" if reason == "max_output_tokens" else reason
    if response.get("status") not in (None, "completed"):
        return str(response["status"])
    return "incomplete" if any(item.get("status") == "incomplete" for item in items) else None


def _of_type(items: list[JsonObject], kind: str) -> list[JsonObject]:
    return [item for item in items if item.get("type") == kind]


def _text(item: JsonObject, key: str) -> str:
    return "".join(as_text(part.get("text") or part.get("refusal")) for part in as_objects(item.get(key)))


def _call(item: JsonObject) -> ToolCall:
    name, arguments = as_text(item.get("name")), item.get("arguments", "")
    return ToolCall(id=as_text(item.get("call_id")), name=name, arguments=arguments)


def _echo(items: list[JsonObject]) -> JsonObject:
    """Every item, of whatever type, in its order. A call's own fields are put back from the ledger."""
    if any(not (one.get("encrypted_content") or one.get("content")) for one in _of_type(items, "reasoning")):
        return {}  # It has only an id, which the server would look up and not find.
    output = []
    for item in items:
        rebuilt = _OF_A_CALL if item.get("type") == "function_call" else ()
        output.append({key: value for key, value in item.items() if key not in rebuilt and value is not None})
    return {"output": output}


def _items(message: JsonObject) -> Iterator[JsonObject]:
    if message["role"] == "tool":
        yield {
            "type": "function_call_output",
            "call_id": message["tool_call_id"],
            "output": message["content"],
        }
        return
    calls = (
        {"type": "function_call", "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls", [])
    )
    if "echo" in message:
        for item in message["echo"]["output"]:
            yield item | next(calls) if item.get("type") == "function_call" else item
        return
    if message["content"] or "tool_calls" not in message:
        yield {"type": "message", "role": message["role"], "content": message["content"]}
    yield from calls


def _without_include(request: JsonObject) -> JsonObject:
    """A model that does not reason may refuse to be asked for its reasoning."""
    return {key: value for key, value in request.items() if key != "include"}


AMENDMENTS = (Amendment(unsupported(r"(?:encrypted.content|\binclude\b)"), _without_include),)
