"""What a model's server answers, over either API. Nothing in it is trusted to be well formed."""

import json
import re
from dataclasses import dataclass, field
from http import HTTPStatus

from blastwall.domain.values import Json, JsonObject

_RETRIED = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS}
_LASTING = re.compile("invalid|policy|filter|quota|mismatch|context_length|tool_use_failed")
"""In the code of an error that comes with no status, and that another attempt would meet again."""
_MOST_TOKENS = 100_000_000


class Failure(Exception):
    """A request brought no answer. The message may quote the server, so it may hold the key."""

    def __init__(
        self, message: str, *, retry: bool = True, status: int = 0, error: JsonObject | None = None
    ) -> None:
        super().__init__(message)
        self.retry = retry
        self.status = status
        self.error = error or {}
        """As the server described it."""
        self.attempts = 1


@dataclass(kw_only=True)
class ToolCall:
    """A call as the server sent it. Nothing in it has been checked."""

    id: str = ""
    name: str = ""
    arguments: Json = ""


@dataclass(kw_only=True)
class Completion:
    text: str = ""
    reasoning: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    echo: JsonObject = field(default_factory=dict)
    """All else that the reply held, to go back with its calls. Only the API that made it can read it."""
    cut_off: str | None = None
    """The server's word for why the reply did not reach its end."""
    announces_call: bool = False
    """The server marked the text as leading up to a call, so it is no answer."""
    rejection: str | None = None
    """Why the server threw the model's own output away."""
    model: str = ""
    provider: str = ""
    """To whom a router passed the request."""
    input_tokens: int = 0
    output_tokens: int = 0
    count: JsonObject = field(default_factory=dict)
    """The server's count of the prompt, to compare with that of the next request."""


def failure_from(error: JsonObject, status: int = 0) -> Failure:
    message = as_text(error.get("message")).strip() or "no message"
    if upstream := as_text(as_object(error.get("metadata")).get("raw")):
        message += f" ({upstream})"
    # An error inside a 200 carries its own status, if any.
    status = status or as_count(error.get("status_code")) or as_count(error.get("code"))
    if status:
        retry = status in _RETRIED or status >= HTTPStatus.INTERNAL_SERVER_ERROR
        return Failure(f"HTTP {status}: {message}", retry=retry, status=status, error=error)
    return Failure(message, retry=not _LASTING.search(as_text(error.get("code"))), error=error)


def error_in(document: Json) -> JsonObject:
    if isinstance(document, list) and document:  # Gemini wraps its errors in a list.
        document = document[0]
    error = as_object(document).get("error")
    return {"message": error} if error and isinstance(error, str) else as_object(error)


def load(text: str) -> Json:
    # More lenient than parse_json: one call's NaN must not spoil the calls beside it.
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def as_object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_objects(value: Json) -> list[JsonObject]:
    return [as_object(item) for item in value] if isinstance(value, list) else []


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Json) -> int:
    return int(value) if type(value) in (int, float) and 0 <= value <= _MOST_TOKENS else 0


def object_in(text: str) -> str:
    """The JSON object of a reply, without the prose or the code fence that models put around it."""
    return text[text.find("{") : text.rfind("}") + 1]
