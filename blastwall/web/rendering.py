"""The templates, and what they may call."""

import hashlib
import re
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from urllib.parse import quote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from blastwall.documents.settings import without_internal_names
from blastwall.domain import limits
from blastwall.domain.values import count, shorten
from blastwall.domain.visible import reveal
from blastwall.web import drafts, payloads, spelling, timeline

STATIC = Path(__file__).parent / "static"
_COMMAND_HINT = re.compile(r"\n?^To [\w ]+: blastwall .*$", re.MULTILINE)  # Buttons stand in for these.
_UNITS = ((2 * 86400, 86400, "days"), (2 * 3600, 3600, "hours"), (120, 60, "minutes"))


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def url(path: str, *parts: str, **query: object) -> str:
    """`path`, with each of `parts` as one more segment, and those of `query` that have a value."""
    given = urlencode({name: value for name, value in query.items() if value})
    return "/".join([path, *(quote(part, safe="") for part in parts)]) + (f"?{given}" if given else "")


def duration(seconds: float) -> str:
    for least, size, unit in _UNITS:
        if seconds >= least:
            return f"{round(seconds / size)} {unit}"
    return count(max(round(seconds), 0), "second")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_revealed,
    )
    environment.filters |= {
        "text": spelling.marked,
        "spell": spelling.spell,
        "text_fields": drafts.text_fields,
        "json": timeline.as_text,
        "passages": timeline.passages_in,
        "effect": payloads.effect_of,
        "stack": payloads.stack,
        "version": payloads.version_of,
        "shorten": shorten,
        "plain_names": without_internal_names,
        "without_commands": lambda text: _COMMAND_HINT.sub("", text),
        "duration": duration,
        "counted": count,
        "words": lambda name: str(name).replace("_", " "),
        "time_left": lambda until: duration((until - datetime.now(UTC)).total_seconds()),
    }
    environment.tests["batch"] = lambda item: isinstance(item, payloads.Batch)
    environment.tests["word"] = payloads.is_word
    environment.tests["link"] = lambda text: (
        isinstance(text, str) and text.startswith(("https://", "http://"))
    )
    environment.globals |= {"url": url, "asset": _asset, "layout_of": payloads.layout_of}
    environment.globals["upload_bytes"] = limits.UPLOAD_BYTES
    return environment


def _revealed(value: object) -> object:
    """Applied to all that a template prints, so that none can forget it."""
    return reveal(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _asset(name: str) -> str:
    """Named by its content, so that a browser never pairs a new page with an old script."""
    return f"/static/{name}?v={hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:10]}"
