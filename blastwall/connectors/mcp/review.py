"""What a server offers today, beside what was accepted, for a person to look at."""

import asyncio
import difflib
import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mcp import types

from blastwall.connectors import load_connector
from blastwall.connectors.mcp import accepted
from blastwall.connectors.mcp.accepted import Definition
from blastwall.connectors.mcp.links import Links, cause_of
from blastwall.connectors.mcp.settings import Config, ReadSettings
from blastwall.connectors.mcp.templates import fill_text
from blastwall.domain.validation import suggest
from blastwall.infra.config_tables import Place
from blastwall.infra.settings import Settings, secret
from blastwall.tools import Toolkit
from blastwall_client.errors import InvalidInput, Unavailable

_PATIENCE_SECONDS = 120  # A command may have to download its server first.


@dataclass(frozen=True)
class Review:
    offered: dict[str, Definition]
    """Those that the config needs."""
    changes: list[str]
    """The lines of a diff."""
    hidden: list[str]
    doubtful: list[str]
    """Listed as reads, though the server says that they change something."""


async def review(settings: Settings, name: str, token_env: str | None = None) -> Review:
    tables = {key: dict(table) for key, table in settings.connectors.items() if table.get("type") == "mcp"}
    if name not in tables:
        raise InvalidInput(f'there is no connector {name!r} with type = "mcp"{suggest(name, tables)}')
    own = {key: value for key, value in tables[name].items() if key not in ("type", "system")}
    config = Config.parse(Place("connectors") / name, own)
    tools = await _fetch(settings, config, token_env)
    if missing := [tool for tool in config.needed if tool not in tools]:
        raise config.place.error(f"the server has no tool {missing[0]!r}{suggest(missing[0], tools)}")
    for tool in config.needed:
        if (execution := tools[tool].execution) and execution.task_support == "required":
            raise config.place.error(
                f"the server runs {tool} only as a task, which this connector cannot ask for"
            )
    offered = {tool: Definition.of(tools[tool]) for tool in config.needed}
    old = accepted.read(settings.folder).get(name, {})
    reads = [config.needed_by(key)[0] for key, tool in config.tools.items() if isinstance(tool, ReadSettings)]
    return Review(
        offered=offered,
        changes=[
            line
            for tool in sorted({*old, *offered})
            for line in _diff(tool, old.get(tool), offered.get(tool))
        ],
        hidden=sorted(tools.keys() - offered.keys()),
        doubtful=[
            tool for tool in reads if (hints := tools[tool].annotations) and hints.read_only_hint is False
        ],
    )


def toolkit_of(settings: Settings, name: str, seen: Review) -> Toolkit:
    """As start-up would load it, once it is accepted. It is not for calling."""
    with TemporaryDirectory() as folder:
        accepted.write(Path(folder), {name: seen.offered})
        return load_connector(name, settings.connectors[name], Path(folder))


def accept(settings: Settings, name: str, seen: Review) -> None:
    accepted.write(settings.folder, accepted.read(settings.folder) | {name: seen.offered})


async def _fetch(settings: Settings, config: Config, token_env: str | None) -> dict[str, types.Tool]:
    server, token = config.server, ""
    if server.credential:
        declared = (config.place / "credential").choose(server.credential, settings.credentials)
        if not (variable := token_env or getattr(declared, "secret_env", None)):
            raise InvalidInput(f"{config.name} needs a person's token to list its tools; give --token-env")
        token = secret(variable, "--token-env" if token_env else f"credentials.{server.credential}")
    scope = {"credential": {"secret": token, "subject": ""}}
    passed = {key: text for key, template in server.passed.items() if (text := fill_text(template, scope))}
    link = Links(server, settings.folder, loud=True).get(passed)
    link.reusable = False
    try:
        with link.in_use():
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await accepted.offered_by(await link.client())
    except Exception as error:  # noqa: BLE001 (a stranger's server can fail in any way)
        cause = cause_of(error).replace(token, "[credential]") if token else cause_of(error)
        status = f" (HTTP {link.last_answer.status_code})" if link.last_answer else ""
        raise Unavailable(f"the MCP server {config.name} cannot be reached: {cause}{status}") from None
    finally:
        await asyncio.wait([link.task])


def _diff(tool: str, old: Definition | None, new: Definition | None) -> list[str]:
    def lines(definition: Definition | None) -> list[str]:
        text = json.dumps(definition.model_dump(), indent=2, sort_keys=True) if definition else ""
        return text.splitlines()

    return list(
        difflib.unified_diff(lines(old), lines(new), f"{tool} (accepted)", f"{tool} (now)", lineterm="")
    )
