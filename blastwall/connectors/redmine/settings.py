"""The redmine connector's keys in blastwall.toml."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from blastwall.connectors.redmine.fields import RESERVED
from blastwall.connectors.rest import RestSettings
from blastwall.tools.options import ReadOptions, WriteOptions


def _check_free(name: str) -> str:
    if name in RESERVED:
        raise ValueError("is the name of a standard field")
    return name


_CustomName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,63}$"), AfterValidator(_check_free)]


class RedmineSettings(RestSettings):
    custom_fields: dict[_CustomName, Annotated[int, Field(strict=True, ge=1)]] = Field(default_factory=dict)
    """Redmine's id of each custom field, by the name that it has here."""


class GetSettings(ReadOptions):
    do: Literal["get"]


class SearchSettings(ReadOptions):
    do: Literal["search"]
    limit: Annotated[int, Field(strict=True, ge=1, le=1_000)] = 100
    """If more issues match, the planner must narrow the search or ask by page."""


class WriteSettings(WriteOptions):
    do: Literal["create", "update", "note", "close"]
    tier: Literal[1, 2, 3] = 2
    honours_key: Literal[False] = False
    fields: Annotated[list[str], Field(min_length=1)] | None = None
    """The fields that a call can set. All that it could, if not given."""


class CreateSettings(WriteSettings):
    undo_status: str | None = None
    """An undo gives the issue this status rather than deleting it, which few roles may."""


class NoteSettings(WriteSettings):
    fields: None = None


class CloseSettings(WriteSettings):
    fields: None = None
    status: str = "Closed"
    """The status that closes an issue."""


TOOL_SETTINGS: dict[str, type[SearchSettings | GetSettings | WriteSettings]] = {
    "search": SearchSettings,
    "get": GetSettings,
    "create": CreateSettings,
    "update": WriteSettings,
    "note": NoteSettings,
    "close": CloseSettings,
}
