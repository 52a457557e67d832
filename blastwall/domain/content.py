"""A result in several parts: text, files, links, images and sound, as an MCP server may answer.

It is {"content": [...]}. Each part has a `type`, and holds `json`, `text` or base64 `data`, or is a link.
"""

from blastwall.domain.values import Json, JsonObject

LEFT_OUT = "data_left_out"
_TYPES = ("text", "image", "audio", "resource", "resource_link")


def parts_of(result: Json) -> list[JsonObject]:
    """Empty for any other result."""
    parts = result["content"] if isinstance(result, dict) and result.keys() == {"content"} else None
    if isinstance(parts, list) and all(
        isinstance(each, dict) and each.get("type") in _TYPES for each in parts
    ):
        return parts
    return []


def is_opaque(part: JsonObject) -> bool:
    """What it holds has no fields for a rule to test or mask."""
    held = part.get("json", {})
    rows = held if isinstance(held, list) else [held]
    return "text" in part or "data" in part or not all(isinstance(row, dict) for row in rows)


def without_data(result: Json) -> Json:
    """For whoever reads only text, to whom base64 says nothing."""
    parts = parts_of(result)
    return {"content": [_without_data(part) for part in parts]} if parts else result


def _without_data(part: JsonObject) -> JsonObject:
    if not isinstance(data := part.get("data"), str):
        return part
    size = len(data.rstrip("=")) * 3 // 4
    return {name: value for name, value in part.items() if name != "data"} | {LEFT_OUT: f"{size:,} bytes"}
