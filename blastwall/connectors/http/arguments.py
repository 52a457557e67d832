"""A declared argument: the values that it takes, which may be lists and nested objects."""

import keyword
import re
from collections.abc import Collection
from datetime import date
from typing import Annotated, Any, Literal, NotRequired, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
    with_config,
)
from typing_extensions import TypedDict  # Before Python 3.12, pydantic takes no other.

from blastwall.domain.values import Json, JsonObject
from blastwall.infra.settings import Section

_VALUE_CHARS = 1_000
_PLAIN: dict[str, Any] = {
    "long_text": str,
    "integer": int,
    "number": float,
    "flag": bool,
    "date": date,
    "list": list[Any],
    "object": dict[str, Any],
    "json": Any,
}


def is_argument_name(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name)) and not keyword.iskeyword(name)


def undeclared(shown: Json, declared: Collection[str], read_only: list[str] | None) -> JsonObject:
    """The other fields of an object, which a request that replaces it would erase."""
    if read_only is None or not isinstance(shown, dict):
        return {}
    known = {*declared, *read_only}
    return {name: value for name, value in shown.items() if name not in known and value is not None}


def _check_name(name: str) -> str:
    if not is_argument_name(name):
        raise ValueError("an argument's name has letters, digits and '_', and is no Python keyword")
    return name


class Argument(Section):
    type: Literal["text", "long_text", "integer", "number", "flag", "date", "list", "object", "json"] = "text"
    """The kind of value. "text" has 1 to 1,000 characters, and "long_text" any number."""
    description: str | None = None
    """Tells the model what to give."""
    choices: Annotated[list[str] | list[int], Field(min_length=1)] | None = None
    """The texts or integers that are allowed."""
    pattern: str | None = None
    """A regular expression that the whole text must match."""
    items: "Argument | None" = None
    """The items of a list."""
    fields: "dict[str, Argument] | None" = None
    """The fields of an object. Without them, it takes any."""
    read_only: list[str] | None = None
    """With this key, an object's old value goes back with all its fields but these, declared or not."""
    default: Any = None
    """The value that it has if it is not given."""
    optional: bool = False
    """It is left out of the request if it is not given."""
    nullable: bool = False
    """A null is sent as one, and so is not the same as leaving it out."""
    sent_as: str | None = None
    """Its name in the body, where that is one such as "from" or "due-date"."""
    separator: str | None = None
    """In a URL, a list's items are joined by this. Otherwise the query repeats the parameter."""

    @property
    def is_required(self) -> bool:
        return self.default is None and not self.optional

    def annotation(self, name: str) -> Any:
        kind = self._kind(name)
        return Annotated[kind if self.is_required else kind | None, Field(description=self.description)]

    def as_sent(self, shown: Json) -> Json:
        """A value that the API has shown, in the form in which this argument would send it back."""
        if shown is None:  # Many servers show an empty list as null.
            return [] if self.type == "list" and not self.nullable else None
        if self.items and isinstance(shown, list):
            return [self.items.as_sent(item) for item in shown]
        if self.fields is None or not isinstance(shown, dict):
            return shown
        known = {name: one.as_sent(shown[name]) for name, one in self.fields.items() if name in shown}
        return undeclared(shown, self.fields, self.read_only) | {
            name: value for name, value in known.items() if value is not None or self.fields[name].nullable
        }

    def can_restore(self, old: Json, new: Json) -> bool:
        """Sending the old value may not empty a field again, or take a new key out of an object."""
        if old is None:
            return self.nullable or new is None
        return not (isinstance(old, dict) and isinstance(new, dict)) or all(
            name in old and (self.fields or {}).get(name, ANY_VALUE).can_restore(old[name], value)
            for name, value in new.items()
        )

    def _kind(self, name: str) -> Any:
        kind: Any
        if self.choices:
            kind = Literal[tuple(self.choices)]
        elif self.type == "text":
            whole = self.pattern and f"^(?:{self.pattern})$"
            kind = Annotated[str, Field(min_length=1, max_length=_VALUE_CHARS, pattern=whole)]
        elif self.items:
            kind = list[self.items._part(name)]  # type: ignore[misc]
        elif self.fields is not None:
            parts: dict[str, Any] = {
                key: NotRequired[one._part(key)] if one.optional else one._part(key)
                for key, one in self.fields.items()
            }
            made = TypedDict(re.sub(r"\W", "_", name, flags=re.ASCII), parts)  # type: ignore[misc]
            kind = with_config(ConfigDict(extra="forbid", allow_inf_nan=False))(made)
        else:
            kind = _PLAIN[self.type]
        return kind | None if self.nullable else kind

    def _part(self, name: str) -> Any:
        return Annotated[self._kind(name), Field(description=self.description)]

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.keys() & {"items", "fields"}:
            return {"type": "list" if "items" in given else "object"} | given
        return {"type": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.pattern and self.type != "text":
            raise ValueError("only text has a pattern")
        if self.choices and self.type != ("text" if isinstance(self.choices[0], str) else "integer"):
            raise ValueError("choices are texts for text, or whole numbers for an integer")
        if self.type != "list" and (self.items or self.separator):
            raise ValueError("only a list has items or a separator")
        if self.type != "object" and self.fields is not None:
            raise ValueError("only an object has fields")
        if self.read_only is not None and self.fields is None:
            raise ValueError("read_only needs fields")
        for part in filter(None, (self.items, *(self.fields or {}).values())):
            if part.default is not None or part.sent_as or part.separator:
                raise ValueError("an item or a field cannot have default, sent_as or separator")
        return self

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.pattern is None and self.default is None:
            return self
        try:
            adapter = TypeAdapter(self.annotation("default"))
        except Exception:  # noqa: BLE001 (pydantic's core has no public error for this)
            raise ValueError("pattern is not a regular expression, or has a look-around") from None
        try:
            if self.default is not None:
                adapter.validate_python(self.default)
        except ValidationError:
            raise ValueError("default is not a value that the argument may have") from None
        return self


ANY_VALUE = Argument(type="json", nullable=True)
Arguments = dict[Annotated[str, AfterValidator(_check_name)], Argument]
