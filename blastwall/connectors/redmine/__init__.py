"""The redmine connector: search, read, create, update, note and close issues, as the person."""

from typing import Any

from pydantic import Field, create_model

from blastwall.connectors.redmine import reads
from blastwall.connectors.redmine.api import RedmineApi
from blastwall.connectors.redmine.fields import ARGUMENTS, CUSTOM_ARGUMENT, IssueId, Project
from blastwall.connectors.redmine.settings import TOOL_SETTINGS, RedmineSettings, WriteSettings
from blastwall.connectors.redmine.writes import Close, Create, IssueWrite, Note, Update
from blastwall.connectors.rest import People
from blastwall.infra.config_tables import Place, tool_options
from blastwall.tools import Toolkit

_DESCRIPTIONS = {
    "search": "Use to find Redmine issues. Only open ones, unless `status` says otherwise.",
    "get": "Use to read one Redmine issue with its notes.",
    "create": "Use to open one Redmine issue.",
    "update": "Use to change fields of one Redmine issue. What you leave out stays.",
    "note": "Use to add a note to one Redmine issue.",
    "close": "Use to close one Redmine issue.",
}


def load(place: Place, table: dict[str, Any], people: People) -> Toolkit:
    settings = place.parse(RedmineSettings, table)
    people.check_credential(place / "credential", settings.credential, ["impersonate", "token", "shared"])
    api, toolkit = RedmineApi(settings, people), Toolkit()
    for here, name, tool in place.each_tool(settings.tools, TOOL_SETTINGS):
        options = tool_options(tool, _DESCRIPTIONS[tool.do])
        if isinstance(tool, WriteSettings):
            model = _model(here, name, tool, settings)
            model.api, model.settings = api, tool
            options["mergeable"] = issubclass(model, Update)
            with here.registering():
                toolkit.write(name=name, attributes=model.attribute_names, **options)(model)
        else:
            with here.registering():
                toolkit.read(name=name, **options)(reads.read_for(api, tool))
    return toolkit


def _model(place: Place, name: str, tool: WriteSettings, settings: RedmineSettings) -> type[IssueWrite]:
    if tool.do in ("note", "close"):
        return create_model(name, __base__=Note if tool.do == "note" else Close)
    creates = tool.do == "create"
    # A new issue takes its first status from the workflow, and a change of tracker would reset fields.
    offered = {key: kind for key, kind in ARGUMENTS.items() if key != ("status" if creates else "tracker")}
    offered |= dict.fromkeys(settings.custom_fields, CUSTOM_ARGUMENT)
    chosen = {key: (place / "fields").choose(key, offered) for key in tool.fields or offered}
    needed = {"project": Project, "subject": ARGUMENTS["subject"]} if creates else {"id": IssueId}
    # Under neutral names, since a custom field may be called `find` or `copy`. A factory keeps
    # "default: null" out of the schema: leaving a field out is not clearing it.
    fields: dict[str, Any] = {
        f"field {key}": (kind, Field(alias=key, title=key))
        if key in needed
        else (kind, Field(alias=key, title=key, default_factory=lambda: None))
        for key, kind in (needed | chosen).items()
    }
    return create_model(name, __base__=Create if creates else Update, **fields)
