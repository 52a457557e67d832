"""What a script is made of."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from blastwall.domain.values import JsonObject


@dataclass(frozen=True)
class ScriptedCall:
    tool: str
    arguments: str


@dataclass(frozen=True)
class RawReply:
    """An HTTP answer, sent as it is. A body that is neither text nor bytes is sent as JSON.

    The texts of an iterator are each sent as it yields them, to play a model that is slow to write.
    """

    status: int = 200
    body: Any = ""
    content_type: str = "application/json"
    headers: Mapping[str, str] = field(default_factory=dict)


Reply: TypeAlias = str | ScriptedCall | list[ScriptedCall] | RawReply | Callable[[JsonObject], "Reply"]
"""The final answer, calls, a raw answer, or a function of the request, which may block."""


def call(tool: str, args: JsonObject | str | None = None, /, **fields: Any) -> ScriptedCall:
    """One call of a tool. Text in place of `args` is sent unchanged, to play a model that garbles them."""
    if not isinstance(args, str):
        return ScriptedCall(tool, json.dumps((args or {}) | fields))
    if fields:
        raise TypeError("give the arguments as raw text or as fields, not both")
    return ScriptedCall(tool, args)


def error(status: int, message: str) -> RawReply:
    return RawReply(status, {"error": {"message": message, "type": "invalid_request_error", "code": None}})


def halves(text: str) -> list[str]:
    """A stream brings text in pieces."""
    return [text[: len(text) // 2], text[len(text) // 2 :]]
