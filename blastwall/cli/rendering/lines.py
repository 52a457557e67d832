"""Lines for a terminal. All text passes through here, so none of it acts as markup or as a control code."""

import json
from datetime import datetime

from rich.console import Console
from rich.text import Text

from blastwall.domain.values import Json, JsonObject
from blastwall.domain.visible import reveal

Part = str | tuple[str, str]
"""Text, or text with its style."""

_COLOURS = {
    "green": "completed applied undone approved would_undo allow added replaced",
    "yellow": "waiting awaiting handed_off unknown conflict held_back confirm",
    "red": "failed denied rejected expired undo_failed deny",
}
_STYLES = {state: f"bold {colour}" for colour, states in _COLOURS.items() for state in states.split()}
console = Console(highlight=False, soft_wrap=True)


def say(*parts: Part, indent: int = 0) -> None:
    """A line break inside the text is marked, so that outside text cannot pass for a line of ours."""
    line = Text(" " * indent)
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        line.append(reveal(text).replace("\n", f"\n{' ' * indent}  │ "), style)
    console.print(line)


def state(name: str) -> Part:
    return name.replace("_", " "), _STYLES.get(name, "bold")


def dim(text: str) -> Part:
    return text, "dim"


def compact(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def when(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S %Z}"


def say_fields(fields: JsonObject, indent: int) -> None:
    """Whole, however long."""
    for name, value in fields.items():
        say(dim(f"{name}: "), value if isinstance(value, str) and value else compact(value), indent=indent)


def say_change(args: JsonObject, before: JsonObject | None, after: JsonObject | None, indent: int) -> None:
    """What the write does to the record, leaving out only what just repeats its payload."""
    if before is None:
        say_fields({k: v for k, v in (after or {}).items() if k not in args or args[k] != v}, indent)
        return
    for name in {**before, **(after or {})}:
        old = compact(before[name]) if name in before else "(none)"
        new = f" → {compact(after[name])}" if after and name in after else ""
        say(dim(f"{name} {'changes' if new else 'is'}: "), old, new, indent=indent)
