"""The toolkit of a ticket system: search, get, create, update, transition and comment."""

from dataclasses import asdict, replace
from typing import Any

import pydantic

from blastwall.connectors.hosted.comments import Comment
from blastwall.connectors.hosted.fields import FieldTable
from blastwall.connectors.hosted.search import add_search, row
from blastwall.connectors.hosted.settings import (
    FieldWriteSettings,
    GetSettings,
    HostedSettings,
    SearchSettings,
    WriteSettings,
)
from blastwall.connectors.hosted.tickets import Tickets
from blastwall.connectors.hosted.write_tools import add_field_write, add_update, id_type, register
from blastwall.domain.values import JsonObject
from blastwall.infra.config_tables import Place, tool_options
from blastwall.tools import Context, Toolkit

TOOL_SETTINGS: dict[str, type[SearchSettings | GetSettings | WriteSettings]] = {
    "search": SearchSettings,
    "get": GetSettings,
    "create": FieldWriteSettings,
    "update": FieldWriteSettings,
    "transition": WriteSettings,
    "comment": WriteSettings,
}


class TicketSettings(HostedSettings):
    fields: FieldTable = pydantic.Field(default_factory=dict)
    """Custom fields, by the label that planner and policy use."""
    writable: list[str] | None = None
    """The labels of the fields that a write may set. The connector's usual ones, if not given."""


def ticket_toolkit(place: Place, settings: TicketSettings, tickets: Tickets) -> Toolkit:
    toolkit, noun = Toolkit(), tickets.noun
    possible = {label: label for label in tickets.fields if label not in tickets.fixed}
    wanted = tickets.editable if settings.writable is None else settings.writable
    writable = [(place / "writable").choose(label, possible) for label in wanted]
    for here, name, tool in place.each_tool(settings.tools, TOOL_SETTINGS):
        if isinstance(tool, SearchSettings):
            add_search(toolkit, here, name, tickets, tool)
        elif isinstance(tool, GetSettings):
            _add_get(toolkit, here, name, tickets, tool)
        elif isinstance(tool, FieldWriteSettings):
            add_field_write(toolkit, here, name, tickets, tool, writable)
        elif tool.do == "transition":
            status = replace(tickets.fields["status"], required=True)
            add_update(
                toolkit, here, name, tickets, tool, [status], f"Use to move one {noun} to another status."
            )
        else:
            model = pydantic.create_model(name, __base__=Comment, id=(id_type(tickets), ...))
            register(
                toolkit,
                here,
                model,
                tickets,
                tool,
                f"Use to comment on one {noun}. It is internal unless public.",
            )
    return toolkit


def _add_get(toolkit: Toolkit, place: Place, name: str, tickets: Tickets, settings: GetSettings) -> None:
    def get(ctx: Context, id: Any) -> JsonObject:  # noqa: A002 (the argument's name for the planner)
        with tickets.api.session(ctx, settings.timeout) as session:
            ticket = tickets.require(session, id)
            return row(tickets, ticket) | {
                "comments": [asdict(one) for one in tickets.comments(session, ticket)]
            }

    get.__annotations__["id"] = id_type(tickets)
    with place.registering():
        toolkit.read(
            name=name, **tool_options(settings, f"Use to read one {tickets.noun} with its comments.")
        )(get)
