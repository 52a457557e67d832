"""The sql connector: find, insert, update and delete on named tables of any SQLAlchemy database."""

from pathlib import Path
from typing import Any

from blastwall.connectors.sql.database import open_database
from blastwall.connectors.sql.finding import add_find
from blastwall.connectors.sql.reflection import reflect
from blastwall.connectors.sql.settings import TOOL_SETTINGS, FindSettings, SqlSettings
from blastwall.connectors.sql.write_tools import add_write
from blastwall.infra.config_tables import Place
from blastwall.tools import Toolkit
from blastwall_client.places import chosen_env, state_folder


def load(place: Place, table: dict[str, Any], folder: Path) -> Toolkit:
    settings = place.parse(SqlSettings, table)
    # All that can be checked without the database goes first.
    tools = list(place.each_tool(settings.tools, TOOL_SETTINGS))
    for here, _, options in tools:
        (here / "table").choose(options.table, settings.tables)
    database = open_database(place, settings, folder)
    tables = {
        name: reflect(place / "tables" / name, database, name, declared)
        for name, declared in settings.tables.items()
    }
    toolkit = Toolkit()
    for here, name, options in tools:
        if isinstance(options, FindSettings):
            add_find(toolkit, here, name, tables[options.table], options)
        else:
            add_write(toolkit, here, name, tables[options.table], options, state_folder(folder, chosen_env()))
    return toolkit
