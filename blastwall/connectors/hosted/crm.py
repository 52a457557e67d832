"""What the two CRMs share: any object that the config describes, and two fields of Blastwall's on it."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, TypeVar

import pydantic

from blastwall.connectors.hosted.fields import FieldTable, declared_fields
from blastwall.connectors.hosted.records import Owners, Records
from blastwall.connectors.hosted.search import add_search
from blastwall.connectors.hosted.settings import FieldWriteSettings, HostedSettings, SearchSettings
from blastwall.connectors.hosted.write_tools import add_field_write
from blastwall.connectors.rest import Api, Session, signature
from blastwall.domain.values import JsonObject
from blastwall.infra.config_tables import Place
from blastwall.infra.settings import Section
from blastwall.tools import Context, Toolkit

_FILTERED = ("text", "choice", "integer", "number", "boolean", "user")


class ObjectSettings(Section):
    name: Annotated[str, pydantic.Field(pattern=r"^[A-Za-z0-9_-]+$")]
    """The service's name for the object."""
    fields: Annotated[FieldTable, pydantic.Field(min_length=1)]
    """The fields that can be read, by the label that planner and policy use."""
    writable: list[str] = pydantic.Field(default_factory=list)
    """The labels of the fields that a write may set."""
    marked: bool = True
    """False for an object that can have no custom field, and so neither of Blastwall's."""


class _FindSettings(SearchSettings):
    object: str
    """One of the connector's `objects`."""


class _WriteSettings(FieldWriteSettings):
    object: str
    """One of the connector's `objects`."""


TOOL_SETTINGS: dict[str, type[_FindSettings | _WriteSettings]] = {
    "find": _FindSettings,
    "create": _WriteSettings,
    "update": _WriteSettings,
}
_Object = TypeVar("_Object", bound=ObjectSettings)


class CrmObjects(Records):
    """Neither CRM takes a key or a note with a write. So a create is an upsert by the marker in the unique
    `key_field`, and each write puts person, run and marker into `stamp_field`, whose history the CRM keeps.
    """

    def __init__(
        self,
        place: Place,
        api: Api,
        owners: Owners,
        noun: str,
        settings: ObjectSettings,
        marks: tuple[str, str],
    ) -> None:
        declared = declared_fields(place / "fields", settings.fields, {})
        fields = {label: replace(field, filters=field.kind in _FILTERED) for label, field in declared.items()}
        super().__init__(api, owners, noun, fields)
        self.name, (self.key_field, self.stamp_field) = settings.name, marks
        self.is_marked = self.honours_key = settings.marked
        for label in settings.writable:
            if (place / "writable").choose(label, fields).name.lower() in map(str.lower, marks):
                raise (place / "writable").error(f"{label} is Blastwall's own to write")

    @abstractmethod
    def _insert(self, session: Session, wire: JsonObject) -> str: ...

    @abstractmethod
    def _upsert(self, session: Session, ctx: Context, wire: JsonObject) -> str: ...

    def create(self, session: Session, ctx: Context, values: JsonObject) -> str:
        if not self.is_marked:
            return self._insert(session, self.encode(values))
        # A second upsert would write over whatever has been changed since the first.
        return self.find_created(session, ctx) or self._upsert(session, ctx, self._stamped(ctx, values))

    def _stamped(self, ctx: Context, values: JsonObject) -> JsonObject:
        return self.encode(values) | ({self.stamp_field: signature(ctx)} if self.is_marked else {})


def crm_toolkit(
    place: Place,
    settings: HostedSettings,
    objects: Mapping[str, _Object],
    build: Callable[[Place, str, _Object], CrmObjects],
) -> Toolkit:
    toolkit, built = Toolkit(), {}
    for noun, declared in objects.items():
        if not noun.isidentifier():
            raise (place / "objects" / noun).error("must be an identifier, since targets begin with it")
        built[noun] = build(place / "objects" / noun, noun, declared)
    for here, name, tool in place.each_tool(settings.tools, TOOL_SETTINGS):
        records = (here / "object").choose(tool.object, built)
        if isinstance(tool, _FindSettings):
            add_search(toolkit, here, name, records, tool)
        else:
            add_field_write(toolkit, here, name, records, tool, objects[tool.object].writable)
    return toolkit
