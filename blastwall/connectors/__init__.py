"""Outside systems, set up in blastwall.toml with no code. Each connector builds an ordinary toolkit."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from blastwall.connectors.rest import People
from blastwall.infra.config_tables import Place
from blastwall.tools import Toolkit

__all__ = ["KINDS", "People", "load_connector"]

# Each is a module with a `load`, and is imported only if the config names it.
_WITH_THE_FOLDER = ("calculator", "mcp", "smtp", "sql")
_ACTING_AS_THE_PERSON = ("http", "hubspot", "jira", "redmine", "salesforce", "zendesk")
KINDS = sorted([*_WITH_THE_FOLDER, *_ACTING_AS_THE_PERSON])


def load_connector(name: str, table: dict[str, Any], folder: Path, people: People | None = None) -> Toolkit:
    """The tools that `[connectors.NAME]` names, or ConfigError. Paths are relative to `folder`."""
    place = Place("connectors") / name
    kind = (place / "type").choose(table.get("type"), {kind: kind for kind in KINDS})
    system = table.get("system", name)
    if not (isinstance(system, str) and system.strip()):
        raise (place / "system").error("must be a name")
    table = {key: value for key, value in table.items() if key not in ("type", "system")}
    load: Callable[..., Toolkit] = import_module(f"{__name__}.{kind}").load
    toolkit = load(place, table, folder if kind in _WITH_THE_FOLDER else people or People())
    toolkit.system, toolkit.never_blocks = system, True
    return toolkit
