"""Passages, and the citations that point to them."""

from pydantic import BaseModel, ConfigDict


class Passage(BaseModel):
    """A piece of one document, as a read tool returns it."""

    model_config = ConfigDict(frozen=True)

    id: str
    """A pointer that `fetch` takes: "DOCUMENT_ID:START-END", in characters of the document's text."""
    collection: str
    document: str
    """The file's name, or the record's."""
    title: str | None = None
    page: int | None = None
    section: str | None = None
    text: str
    score: float | None = None


class Citation(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    """Of a passage or a record that this run retrieved."""
    collection: str
    document: str
    page: int | None = None
    section: str | None = None
    quote: str
    claim: str | None = None
    support: float | None = None
    """From 0 to 1: how well the quote bears the claim out."""
