"""What several commands share: options, the way to the API, and the choice of output."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from blastwall_client.errors import InvalidInput

if TYPE_CHECKING:
    from blastwall.client import Client

_Answer = TypeVar("_Answer")
_TIMES = 'Such as "2h" (ago), "14:00" (today) or "2026-03-01T14:00", in local time.'

AsJson = Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")]
Note = Annotated[str | None, typer.Option("--note", "--reason", help="Why. It goes into the trace.")]
Agent = Annotated[str | None, typer.Option(help='The agent, if not "default".')]
User = Annotated[str | None, typer.Option(help="The person whom the agent acted for.")]
ToolName = Annotated[str | None, typer.Option("--tool", help="A write tool.")]
Target = Annotated[str | None, typer.Option(help='A record, such as "customer/42". * matches anything.')]
Since = Annotated[str | None, typer.Option(help=f"The start of the time span. {_TIMES}")]
Until = Annotated[
    str | None,
    typer.Option(help="The end of the time span, written as --since. A minute that you name is included."),
]
Args = Annotated[
    str | None, typer.Option("--args", help="The arguments: a JSON object, or @FILE that holds one.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask. Needed where there is no terminal.")]


def client() -> "Client":
    from blastwall.client import Client

    return Client()


def output(answer: _Answer, as_json: bool, render: Callable[[_Answer], None]) -> None:
    from pydantic_core import to_jsonable_python

    if as_json:
        shown = {"items": answer} if isinstance(answer, list) else answer
        typer.echo(json.dumps(to_jsonable_python(shown), indent=2))
    else:
        render(answer)


def is_attended() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def can_ask() -> bool:
    """Wherever the output goes: redirecting it must not count as a yes."""
    return sys.stdin.isatty()


def confirm(question: str, *, yes: bool, preview: Callable[[], object] = lambda: None) -> None:
    """Returns only after a yes: the option, or the answer of a person who has seen the preview."""
    if yes:
        return
    if not can_ask():
        raise InvalidInput(f'nothing was done, as there is no terminal to ask "{question}" Add --yes.')
    with redirect_stdout(sys.stderr):  # Beside the question, even if the output goes to a file.
        preview()
    typer.confirm(question, abort=True, err=True)


def either(argument: str | None, value: str | None, option: str) -> str | None:
    """For what may be given as an argument or as an option. An empty one does not stand for "all"."""
    given = {each for each in (argument, value) if each is not None}
    if len(given) > 1:
        raise InvalidInput(f"the argument says {argument!r} and {option} says {value!r}; give only one")
    if "" in given:
        raise InvalidInput(f"the argument or {option} is empty; leave it out if you mean all")
    return given.pop() if given else None


def parse_span(since: str | None, until: str | None) -> dict[str, datetime | None]:
    from blastwall.domain.durations import end_of

    start, end = parse_time(since, "--since"), parse_time(until, "--until")
    # It would match nothing, and "nothing to undo" would pass for an all-clear.
    if start and start > datetime.now().astimezone():
        raise InvalidInput(f"--since: {start:%Y-%m-%d %H:%M %Z} is in the future. {_TIMES}")
    return {"since": start, "until": end_of(until, end) if until and end else None}


def parse_time(text: str | None, option: str) -> datetime | None:
    from blastwall.domain.durations import parse_duration

    if text is None:
        return None
    now = datetime.now().astimezone()
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(text).astimezone()
    with suppress(ValueError):
        if ":" in text:
            return datetime.combine(now.date(), time.fromisoformat(text.zfill(5))).astimezone()
        if not text.isdecimal():
            return now - timedelta(seconds=parse_duration(text))
    raise InvalidInput(f"{option}: {text!r} is not a time. {_TIMES}")


def parse_seconds(text: str | None, option: str) -> float | None:
    from blastwall.domain.durations import parse_duration

    try:
        return None if text is None else parse_duration(text)
    except ValueError as error:
        raise InvalidInput(f"{option}: {error}") from None


def parse_object(text: str | None, option: str) -> dict[str, Any] | None:
    from blastwall.domain import limits
    from blastwall.domain.values import parse_json
    from blastwall.infra.text_files import read_text

    if text is None:
        return None
    value = parse_json(read_text(Path(text[1:]), limits.PAYLOAD_BYTES) if text[:1] == "@" else text, option)
    if not isinstance(value, dict):
        raise InvalidInput(f"{option}: must be a JSON object")
    return value
