"""A tool's answer, and the value that is taken from it."""

import base64
from contextlib import suppress
from dataclasses import dataclass, field

from mcp import types

from blastwall.connectors.mcp.settings import Reading, ReadSettings, ServerCall
from blastwall.connectors.mcp.templates import Missing, look_up
from blastwall.domain import limits
from blastwall.domain.values import Json, JsonObject, parse_json
from blastwall_client.errors import InvalidInput

_TEXT_TYPES = ("text/", "json", "xml", "yaml")


@dataclass(frozen=True)
class Reply:
    is_error: bool
    text: str
    """Also that of the files in it."""
    structured: Json = None
    parts: list[JsonObject] = field(default_factory=list)
    """As `domain/content.py` describes them. Empty if all of them are plain text."""

    @classmethod
    def of(cls, result: types.CallToolResult) -> "Reply":
        parts = [_part(block) for block in result.content]
        text = "\n".join(part["text"] for part in parts if "text" in part)
        is_mixed = any(part["type"] != "text" for part in parts)
        return cls(result.is_error, text, result.structured_content, parts if is_mixed else [])

    def value(self, reading: Reading) -> Json:
        """Raises Missing if the answer is not as the config expects."""
        value = self.structured
        if reading.pattern:
            if not (found := reading.pattern.search(self.text)):
                raise Missing(f"The answer does not match the pattern {reading.pattern.pattern!r}.")
            value = found.groupdict()
        elif self.parts and (value is None or (isinstance(reading, ReadSettings) and not reading.select)):
            value = {"content": self._parsed_parts(keeps_text=isinstance(reading, ServerCall))}
        elif value is None:
            value = _parsed(self.text)
        return look_up(reading.select, value) if reading.select else value

    def _parsed_parts(self, *, keeps_text: bool) -> list[JsonObject]:
        """JSON in a part becomes fields, for row rules and masks. An undo may need the very text too."""
        parts = []
        for part in self.parts:
            held = _parsed(part.get("text", ""))
            rest = {name: value for name, value in part.items() if keeps_text or name != "text"}
            parts.append(rest | {"json": held} if isinstance(held, dict | list) else part)
        # Servers often repeat the structured content as text, or the parts as structured content.
        structured = self.structured
        repeats_parts = isinstance(structured, dict) and structured.keys() == {"content"}
        if structured is None or repeats_parts or any(part.get("json") == structured for part in parts):
            return parts
        return [{"type": "text", "json": structured}, *parts]


def _part(block: types.ContentBlock) -> JsonObject:
    held = block.resource if isinstance(block, types.EmbeddedResource) else block
    part = held.model_dump(
        mode="json", by_alias=True, exclude_none=True, exclude={"meta", "annotations", "icons"}
    )
    if "blob" in part:
        part["data"] = part.pop("blob")
        if any(kind in part.get("mimeType", "") for kind in _TEXT_TYPES):
            with suppress(ValueError):  # As text, a model can read it, and its values can be traced.
                part["text"] = base64.b64decode(part["data"]).decode()
                del part["data"]
    return {"type": block.type} | part


def _parsed(text: str) -> Json:
    with suppress(InvalidInput):
        return parse_json(text, "the answer", limits.RESULT_BYTES)
    return text
