"""Making a write tool from its settings: which fields become its arguments, and which of them it needs."""

from collections.abc import Sequence
from typing import Annotated, Any

import pydantic

from blastwall.connectors.hosted.fields import Field
from blastwall.connectors.hosted.records import Records
from blastwall.connectors.hosted.settings import FieldWriteSettings, WriteSettings
from blastwall.connectors.hosted.writes import Create, RecordWrite, Update
from blastwall.infra.config_tables import Place, tool_options
from blastwall.tools import Toolkit


def id_type(records: Records) -> Any:
    return Annotated[str, pydantic.Field(pattern=records.id_pattern, coerce_numbers_to_str=True)]


def add_field_write(
    toolkit: Toolkit,
    place: Place,
    name: str,
    records: Records,
    settings: FieldWriteSettings,
    writable: Sequence[str],
) -> None:
    """A create or an update, within the writable fields."""
    allowed = {label: records.fields[label] for label in writable}
    chosen = {label: (place / "fields").choose(label, allowed) for label in settings.fields or allowed}
    if settings.do == "create":
        chosen = {label: records.fields[label] for label in records.set_at_creation} | chosen
    if not chosen:
        raise place.error(f"no field of {records.noun} is `writable`")
    if settings.do == "update":
        described = f"Use to change {' or '.join(chosen)} of one {records.noun}. What you leave out stays."
        add_update(toolkit, place, name, records, settings, [*chosen.values()], described)
        return
    if missing := [
        label for label, field in records.fields.items() if field.required and label not in chosen
    ]:
        raise place.error(f"a create needs the field {missing[0]!r}, which is not writable here")
    arguments = [
        _argument(field, needed=field.required and field.default is None) for field in chosen.values()
    ]
    model = pydantic.create_model(name, __base__=Create, **dict(arguments))
    model.defaults = {label: field.default for label, field in chosen.items() if field.default is not None}
    register(
        toolkit, place, model, records, settings, f"Use to create one {records.noun}.", records.honours_key
    )


def add_update(
    toolkit: Toolkit,
    place: Place,
    name: str,
    records: Records,
    settings: WriteSettings,
    fields: Sequence[Field],
    description: str,
) -> None:
    arguments = dict(_argument(field, needed=len(fields) == 1) for field in fields)
    model = pydantic.create_model(name, __base__=Update, id=(id_type(records), ...), **arguments)
    register(toolkit, place, model, records, settings, description)


def register(
    toolkit: Toolkit,
    place: Place,
    model: type[RecordWrite],
    records: Records,
    settings: WriteSettings,
    description: str,
    honours_key: bool | float = False,
) -> None:
    if settings.settle is not None and not records.is_marked:
        raise (place / "settle").error(
            f"a write to {records.noun} leaves no marker, so a miss never proves anything"
        )
    model.records, model.timeout = records, settings.timeout
    options = tool_options(settings, description) | {
        "honours_key": honours_key,
        "mergeable": issubclass(model, Update),
    }
    with place.registering():
        toolkit.write(name=model.__name__, attributes=[*records.attributes({}), "no_undo"], **options)(model)


def _argument(field: Field, *, needed: bool) -> tuple[str, Any]:
    options: dict[str, Any] = {"alias": field.label, "title": field.label, "description": field.description}
    if (
        not needed
    ):  # A factory keeps "default: null" out of the schema: leaving a field out is not clearing it.
        options["default_factory"] = lambda: None
    annotation = field.value_type if field.required else field.value_type | None
    return f"field {field.label}", (annotation, pydantic.Field(**options))  # No method has such a name.
