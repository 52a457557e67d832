"""The jira connector's keys in blastwall.toml, and the fields that every issue has."""

from typing import Annotated

import pydantic

from blastwall.connectors.hosted.fields import Field
from blastwall.connectors.hosted.ticket_tools import TicketSettings
from blastwall.connectors.rest.settings import BaseUrl

_ProjectKey = Annotated[str, pydantic.Field(pattern=r"^[A-Z][A-Z0-9_]*$")]


class JiraSettings(TicketSettings):
    projects: Annotated[list[_ProjectKey], pydantic.Field(min_length=1)]
    """The keys of the projects, such as "OPS". No other is read or written."""
    site: BaseUrl | None = None
    """Your site's address, for links, if `url` is Atlassian's gateway."""
    issue_type: str = "Task"
    """The type of a new issue for which the call names none."""


def own_fields(settings: JiraSettings) -> dict[str, Field]:
    projects = tuple(settings.projects)
    only = projects[0] if len(projects) == 1 else None
    fields = [
        Field("project", "project", "choice", projects, required=True, default=only, filters=True),
        Field("issue_type", "issuetype", "choice", required=True, default=settings.issue_type, filters=True),
        Field("summary", "summary", required=True),
        Field("description", "description", "long_text"),
        Field("status", "status", "choice", filters=True),
        Field("priority", "priority", "choice", filters=True),
        Field("assignee", "assignee", "user", filters=True),
        Field("reporter", "reporter", "user", filters=True),
        Field("labels", "labels", "list", filters=True),
        Field("due", "duedate", "date"),
    ]
    return {field.label: field for field in fields}
