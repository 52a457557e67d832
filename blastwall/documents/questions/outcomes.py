"""What comes of reading a question, and of its query."""

from collections.abc import Sequence
from dataclasses import dataclass

from blastwall.documents.queries import Query, Record
from blastwall.domain.values import Json
from blastwall_client.citations import Citation


@dataclass(frozen=True, kw_only=True)
class Understood:
    """Every content word of the question is accounted for in `query`."""

    query: Query
    single: bool = False
    """One name or value is asked for, so a list of one is unwrapped."""
    yes_no: bool = False
    counts_groups: bool = False
    """The number of groups is asked for, and not their keys."""
    searchable: bool = False
    """A look-up in a collection of documents: if the field is empty, their text may still say."""
    notes: Sequence[str] = ()
    """How words were read, where that is not plain."""
    title: str | None = None
    """Set for a table within a file."""


@dataclass(frozen=True, kw_only=True)
class Unsure:
    """A question about records, of which some part was not understood. No query may stand in for it."""

    message: str
    """For the user: it names the words, and what could be asked."""
    searchable: bool = False
    """The collection holds documents, so passages may help, though not with a count or a full list."""
    choices: Sequence[Understood] = ()
    """The tables that fit equally well, where an answer that each gives would hold for all together too."""


@dataclass(frozen=True)
class NotStructured:
    """No filter, count or field is asked for: search the passages, or it is no question for retrieval."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    text: str
    value: Json = None
    citations: Sequence[Citation] = ()
    records: Sequence[Record] = ()
    """The matching records that were shown, in order: what "for each" ranges over."""
    found: bool = True
    """False if a value matched nothing, or the records lack the field. `value` is then None."""
    complete: bool = True
    """False if more records matched than `records` holds."""
