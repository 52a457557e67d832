"""Making a write tool from its settings: which columns become its arguments, and which of them it needs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

from pydantic import Field, create_model

from blastwall.connectors.sql.columns import Column
from blastwall.connectors.sql.settings import DeleteSettings, InsertSettings, WriteSettings
from blastwall.connectors.sql.table import Table
from blastwall.connectors.sql.unreadable import Unreadable
from blastwall.connectors.sql.writes import SLOT, Delete, Insert, RowWrite, Update
from blastwall.infra.config_tables import Place, tool_options
from blastwall.tools import Toolkit

_Arguments = dict[str, bool]
"""For each column, whether a call must give it."""


def add_write(
    toolkit: Toolkit, place: Place, name: str, table: Table, settings: WriteSettings, state_folder: Path
) -> None:
    if table.unfit_for_writes:
        raise (place / "table").error(table.unfit_for_writes)
    if not table.key:
        raise (place / "table").error(f"{table.sql.name} has no primary key; name its columns in `key`")
    writable = {column: column for column in table.writable}
    chosen = [(place / "columns").choose(column, writable) for column in settings.columns or writable]
    base: type[RowWrite]
    match settings.do:
        case "insert":
            base, arguments = Insert, _insert_arguments(place, table, chosen)
            description = f"Use to create one {table.record} record."
        case "update":
            base, arguments = Update, _update_arguments(place, table, chosen)
            changed = " or ".join(column for column in arguments if column not in table.key)
            description = f"Use to change {changed} of one {table.record} record. What you leave out stays."
        case "delete":
            base, arguments = Delete, dict.fromkeys(table.key, True)
            description = f"Use to delete one {table.record} record."
    _check_round_trip(place, table, table.columns if settings.do == "delete" else arguments)
    columns = {f"column {index}": table.columns[column] for index, column in enumerate(arguments)}
    fields = {field: _field(table, column, arguments[column.name]) for field, column in columns.items()}
    model = cast(Any, create_model(name, __base__=base, **fields))
    model.table, model.timeout, model.columns = table, settings.timeout, columns
    if isinstance(settings, InsertSettings):
        model.target_template = settings.target
        model.shares_target = not _names_its_target(place / "target", table, settings.target, arguments)
    if isinstance(settings, DeleteSettings):
        model.cascade, model.unreadable = settings.cascade, Unreadable(state_folder, table.readable)
    filled = [one.column.name for one in table.fill]
    shown = [*arguments, *filled] if base is Insert else [*table.key, *table.readable]
    attributes = [table.columns[column].argument for column in shown]
    attributes += [join.name for join in table.shown_joins]
    options = tool_options(settings, description) | {"mergeable": base is Update}
    with place.registering():
        toolkit.write(name=name, attributes=attributes, **options)(model)


def _check_round_trip(place: Place, table: Table, names: Iterable[str]) -> None:
    for column in (table.columns[name] for name in names):
        if not (column.makes_round_trip or column.generated):
            raise place.error(f"the column {column.name!r} has a type that cannot be written back exactly")


def _names_its_target(place: Place, table: Table, template: str | None, arguments: _Arguments) -> bool:
    """Whether the target of every insert follows from its values."""
    known = [*arguments, *(one.column.name for one in table.fill)]
    if template is None:
        return all(name in known and arguments.get(name, True) for name in table.key)
    slots = {table.columns[name].argument: name for name in known}
    return bool([place.choose(slot, slots) for slot in SLOT.findall(template)])


def _insert_arguments(place: Place, table: Table, chosen: list[str]) -> _Arguments:
    filled = {one.column.name for one in table.fill}
    needed_keys = [name for name in table.key if not table.columns[name].has_default]
    arguments = {
        name: name in needed_keys or table.columns[name].required
        for name in [*needed_keys, *chosen]
        if name not in filled
    }
    for name, column in table.columns.items():
        if column.required and name not in {*arguments, *filled, *table.volatile}:
            raise place.error(
                f"an insert needs the column {name!r}, which is neither writable here nor filled"
            )
    return arguments


def _update_arguments(place: Place, table: Table, chosen: list[str]) -> _Arguments:
    changed = [name for name in dict.fromkeys(chosen) if name not in table.key]
    if not changed:
        raise place.error("an update needs a `writable` column that is not part of the key")
    return dict.fromkeys(table.key, True) | dict.fromkeys(changed, len(changed) == 1)


def _field(table: Table, column: Column, required: bool) -> Any:
    nullable = column.sql.nullable and column.name not in table.key
    options: dict[str, Any] = {
        "alias": column.argument,
        "title": column.name,
        "description": column.sql.comment,
    }
    if not required:
        # A factory keeps "default: null" out of the schema: leaving a column out is not clearing it.
        options["default_factory"] = lambda: None
    return (column.annotation | None if nullable else column.annotation, Field(**options))
