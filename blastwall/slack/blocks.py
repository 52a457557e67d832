"""Block Kit within Slack's limits. All text is plain and escaped, so none becomes a mention or a link."""

import html
import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from blastwall.domain.values import Json, JsonObject, shorten
from blastwall.domain.visible import reveal

SECTION_CHARS = 3_000
_HEADER_CHARS = 150
_MESSAGE_BLOCKS = 50
# Slack documents no total, and has been seen to refuse about 13,000.
_MESSAGE_CHARS = 11_000

Block = JsonObject


def size(text: str) -> int:
    """In UTF-16 units, which is never less than Slack's count of characters."""
    return len(text.encode("utf-16-le", "replace")) // 2


def fits(blocks: Sequence[Block]) -> bool:
    return len(blocks) <= _MESSAGE_BLOCKS and size(json.dumps(blocks, ensure_ascii=False)) <= _MESSAGE_CHARS


def may_fit(text: str) -> bool:
    """False spares the work of cutting up a megabyte."""
    return len(text) <= _MESSAGE_CHARS


def one_line(text: str, most: int | None = None) -> str:
    """For text from outside that stands among our own lines, and must not pass for one of them."""
    return (shorten(text, most) if most else text).replace("\n", "⟨U+000A⟩")


def escaped(text: str, most: int) -> str:
    """Cut short if need be, so it is not for a payload."""
    pieces = _pieces(text, most - 1)
    return next(pieces, "…") + ("…" if next(pieces, None) else "")


def plain(text: str, most: int) -> JsonObject:
    return _plain(escaped(text, most))


def header(text: str) -> Block:
    return {"type": "header", "text": plain(one_line(text), _HEADER_CHARS)}


def section(text: str, most: int = SECTION_CHARS) -> Block:
    return {"type": "section", "text": plain(text, most)}


def whole(text: str) -> list[Block]:
    """As many sections as it takes, none of them folded behind "Show more"."""
    return [
        {"type": "section", "text": _plain(part), "expand": True} for part in _pieces(text, SECTION_CHARS)
    ]


def small(text: str) -> Block:
    return {"type": "context", "elements": [plain(text, 1_000)]}


def dated(text: str, at: datetime, most: int = 500) -> Block:
    """Slack shows the time in each reader's own zone. This markup holds no text from outside."""
    time = f"<!date^{at.timestamp():.0f}^{{date_short}} {{time}}|{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC>"
    return {
        "type": "context",
        "elements": [plain(text, most), {"type": "mrkdwn", "text": time, "verbatim": True}],
    }


def button(label: str, action_id: str, **options: str) -> JsonObject:
    return {"type": "button", "text": plain(label, 75), "action_id": action_id, **options}


def buttons(*elements: JsonObject) -> Block:
    return {"type": "actions", "elements": list(elements)}


def literal(value: Json) -> str:
    """As JSON, so that 100 differs from "100", and outer spaces show."""
    return json.dumps(value, ensure_ascii=False)


def fields(record: JsonObject) -> list[str]:
    """A line for each. Each line of a longer text is set behind a bar, so that it cannot pass for a field."""
    lines = []
    for name, value in record.items():
        if isinstance(value, str) and "\n" in value:
            lines += [f"{one_line(name)}:", *(f"│ {line}" for line in value.split("\n"))]
        else:
            lines.append(f"{one_line(name)}: {literal(value)}")
    return lines


def _plain(safe_text: str) -> JsonObject:
    return {"type": "plain_text", "text": safe_text, "emoji": False}


def _pieces(text: str, most: int) -> Iterator[str]:
    """Revealed and escaped. They are cut after a line where there is one, and never inside an escape."""
    rest = reveal(text)
    while rest:
        end = used = 0
        for char in rest[:most]:
            used += size(html.escape(char, quote=False))
            if used > most:
                break
            end += 1
        if end < len(rest) and (line_end := rest.rfind("\n", end // 2, end)) > 0:
            end = line_end + 1
        yield html.escape(rest[:end], quote=False)
        rest = rest[end:]
