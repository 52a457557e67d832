"""The keys of blastwall.toml that the four connectors have in common."""

from typing import Annotated, Literal

from pydantic import Field

from blastwall.connectors.rest import RestSettings
from blastwall.tools.options import ReadOptions, WriteOptions


class HostedSettings(RestSettings):
    ids: str | None = None
    """The key in each user's `ids` that holds the id by which records name them. Or else `credential`."""


class SearchSettings(ReadOptions):
    do: str
    limit: Annotated[int, Field(strict=True, ge=1, le=1_000)] = 50
    """If more records match, the planner must narrow the search or ask by page."""


class GetSettings(ReadOptions):
    do: str


class WriteSettings(WriteOptions):
    do: str
    tier: Literal[1, 2, 3] = 2
    honours_key: Literal[False] = False
    """Only the connector knows."""


class FieldWriteSettings(WriteSettings):
    fields: Annotated[list[str], Field(min_length=1)] | None = None
    """The fields that a call can set. All the writable ones, if not given."""
