"""Every command with its arguments and options, from Typer."""

from collections import Counter
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from types import NoneType
from typing import Any, get_args, get_type_hints

from typer.main import get_command

from blastwall.cli import app
from manual.markdown import blocks, described, link, listed, paragraph, table

_Row = tuple[str, str, str]
_SHARED_BY = 7
"""An option that this many commands have is described once."""


def parts() -> dict[str, str]:
    root: Any = get_command(app)
    panels: dict[str, dict[str, Any]] = {}
    for name, command in root.commands.items():
        panels.setdefault(command.rich_help_panel, {}).update(_with_subcommands(name, command))
    rows = {name: _rows(name, command) for panel in panels.values() for name, command in panel.items()}
    uses = Counter((row[0], row[2]) for own in rows.values() for row in own if row[0].startswith("`-"))
    shared = [(name, "", meaning) for (name, meaning), count in uses.items() if count >= _SHARED_BY]
    index = [(panel, ", ".join(link(f"`{name}`", name) for name in own)) for panel, own in panels.items()]
    return {
        "index": table(("Group", "Commands"), index),
        "shared options": table(("Option", "Default", "Meaning"), [*_rows("", root), *sorted(shared)]),
        "commands": blocks(
            *(
                blocks(f"## {panel}", *(_section(name, own[name], rows[name], shared) for name in own))
                for panel, own in panels.items()
            )
        ),
    }


def _with_subcommands(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    subcommands = getattr(command, "commands", {})
    if not subcommands or command.invoke_without_command:
        yield name, command
    for word, subcommand in subcommands.items():
        yield from _with_subcommands(f"{name} {word}", subcommand)


def _section(name: str, command: Any, rows: list[_Row], shared: list[_Row]) -> str:
    usage = " ".join(["blastwall", name, *(_argument(each) for each in command.params if _is_argument(each))])
    others = [row[0].partition("`,")[0].strip("`").split()[0] for row in rows if row in shared]
    own = [row for row in rows if row not in shared]
    takes = f"It {'also ' if own else ''}takes {listed(f'`{each}`' for each in others)}." if others else ""
    return blocks(
        f"### {name}",
        f"`{usage}`",
        paragraph(described(command.help, f"the command {name}"), "" if own else takes),
        table(("Argument or option", "Default", "Meaning"), own),
        takes if own else "",
    )


def _rows(name: str, command: Any) -> list[_Row]:
    hints = get_type_hints(command.callback)
    rows = []
    for each in command.params:
        meaning = described(each.help, f"{each.opts[0]} of the command {name}")
        if choices := _choices(hints[each.name]):
            meaning += f" It is {listed(choices, 'or')}."
        if each.envvar:
            meaning += f" `{each.envvar}` sets it too."
        shown = f"`{_placeholder(each)}`" if _is_argument(each) else _option(each, hints[each.name])
        rows.append((shown, _default(each), meaning))
    return rows


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _placeholder(argument: Any) -> str:
    return str(argument.metavar or argument.name.upper()).strip("[].")


def _argument(argument: Any) -> str:
    name = _placeholder(argument) if argument.required else f"[{_placeholder(argument)}]"
    return name if argument.nargs == 1 else f"{name}..."


def _option(option: Any, hint: Any) -> str:
    names: list[str] = option.opts + option.secondary_opts
    first, *others = names
    if not option.is_flag:
        first += f" {option.metavar or _value_name(hint)}{'...' if option.multiple else ''}"
    return ", ".join(f"`{name}`" for name in (first, *others))


def _value_name(hint: Any) -> str:
    if _choices(hint):
        return "CHOICE"
    if inner := [each for each in get_args(hint) if each is not NoneType]:
        return _value_name(inner[0])
    return {Path: "PATH", int: "N", float: "NUMBER"}.get(hint, "TEXT")


def _choices(hint: Any) -> list[str]:
    if isinstance(hint, type) and issubclass(hint, Enum):
        return [f"`{member.value}`" for member in hint]
    return [choice for inner in get_args(hint) for choice in _choices(inner)]


def _default(parameter: Any) -> str:
    if parameter.required:
        return "" if _is_argument(parameter) else "required"
    if parameter.default is True:
        return f"`{parameter.opts[0]}`"
    is_shown = isinstance(parameter.default, str | int | float | Path) and parameter.default is not False
    return f"`{parameter.default}`" if is_shown else ""
