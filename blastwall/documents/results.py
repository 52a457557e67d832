"""What the library answers."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

from blastwall.documents.fields import FieldSpec
from blastwall.documents.queries import FieldSource
from blastwall_client.citations import Passage
from blastwall_client.verdicts import Notice


class _Result(BaseModel):
    model_config = ConfigDict(frozen=True)


class IngestProblem(_Result):
    """Something that was not read, or not guessed at. The rest of the file was ingested."""

    message: str
    row: int | None = None
    field: str | None = None
    raw: str | None = None

    def __str__(self) -> str:
        place = "".join(
            f"{key} {value}: " for key, value in (("row", self.row), ("field", self.field)) if value
        )
        return place + self.message


class Ingested(_Result):
    name: str
    outcome: Literal["added", "replaced", "unchanged", "failed"]
    cause: Notice | None = None
    """Why it failed. An earlier version of the file, if there is one, stays."""
    problems: list[IngestProblem] = []
    """The first thousand of `problem_count`."""
    problem_count: int = 0
    encoding: str | None = None
    """What its text was read as, unless that is ASCII or Unicode."""
    rows: int | None = None
    """For a table, or a file that holds some."""
    tables: int | None = None
    """How many tables of the file can be queried."""
    matched: int | None = None
    """Those of its rows that gave a file its fields."""


class Backlog(_Result):
    chunks: int
    """Still without a vector."""
    trouble: str | None = None
    """Why the last try to embed failed. Waiting for vectors is of no use while this is set."""


class Found(_Result):
    items: list[Passage] = []
    notes: list[str] = []


class Version(_Result):
    """The text of a document that was opened. An id names one version for good."""

    id: str
    stored_at: datetime | None = None
    expires_at: datetime | None = None
    is_latest: bool = True
    latest: str | None = None
    """The id of the newer version, if this is not the latest. A row that has left its table has none."""
    is_certain: bool = True
    """False if release 0.1.0, which kept no versions, may have replaced the text since it was cited."""


class Opened(Found):
    version: Version | None = None
    next: str | None = None
    """The id of the rest, if the text goes on."""
    left_out: list[str] = []
    """What the file holds that its text or its records do not."""
    fields: list[FieldSource] = []
    """The values that were extracted from the file, if this is its latest version."""


class CollectionInfo(_Result):
    name: str
    documents: int
    """Files and records that the reader may read."""
    fields: dict[str, FieldSpec]
    tables: dict[str, dict[str, FieldSpec]] = {}
    """The columns of each table within its files, by the name under which that table is queried."""
