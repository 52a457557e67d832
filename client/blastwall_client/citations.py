"""Passages, and the citations that point to them."""

from enum import StrEnum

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


class ClaimVerdict(StrEnum):
    """What the exit check found of a claim."""

    QUOTED = "quoted"
    """It is a whole sentence of the passage."""
    SUPPORTED = "supported"
    """Its figures are the passage's, and a model judged that the passage bears it out."""
    UNCHECKED = "unchecked"
    """Nothing judged its meaning."""
    UNSUPPORTED = "unsupported"
    CONTRADICTED = "contradicted"

    @property
    def label(self) -> str:
        """For a person."""
        return {
            "quoted": "quoted word for word",
            "supported": "judged to bear the claim out",
            "unchecked": "meaning not checked",
            "unsupported": "not found to bear the claim out",
            "contradicted": "judged to contradict the claim",
        }[self]

    @property
    def support(self) -> float | None:
        return (
            None
            if self is ClaimVerdict.UNCHECKED
            else float(self in (ClaimVerdict.QUOTED, ClaimVerdict.SUPPORTED))
        )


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
    verdict: ClaimVerdict | None = None
    """None where there is no claim, and in a run that release 0.1.0 answered."""
    support: float | None = None
    """1 if the claim was verified, and 0 if it failed. With no `verdict`, it is only a share of words."""
