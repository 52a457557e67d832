"""Typed fields of a collection."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict


class FieldType(StrEnum):
    """Stored as JSON: a date as "2021-06-01", a number, true or false, and text. No value is no key."""

    DATE = "date"
    NUMBER = "number"
    FLAG = "flag"
    TEXT = "text"
    LINK = "link"
    """Text that names a record of another collection."""


TEXTS = (FieldType.TEXT, FieldType.LINK)
"""The types whose values are text."""


class FieldSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    type: FieldType
    """What kind of value the field holds. A link points to a record of another collection."""
    to: str | None = None
    """For a link: the other collection."""
    key: str | None = None
    """For a link: the field of the other collection that it matches. The record's name, if not set."""
    description: str | None = None
    """What the field means, in words for the model."""
