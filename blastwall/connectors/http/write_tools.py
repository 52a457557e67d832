"""Making a write tool from its settings: its URLs, its arguments, and just the methods that it declares."""

from typing import Any

from pydantic import Field, create_model

from blastwall.connectors.http.arguments import Argument
from blastwall.connectors.http.creates import Create
from blastwall.connectors.http.credentials import Credentials
from blastwall.connectors.http.endpoint import Endpoint
from blastwall.connectors.http.hosts import AllowedHosts, origin_of
from blastwall.connectors.http.settings import CreateSettings, UpdateSettings
from blastwall.connectors.http.template import SLOT, Template
from blastwall.connectors.http.updates import Update
from blastwall.connectors.http.writes import DeclaredWrite
from blastwall.connectors.rest import People
from blastwall.infra.config_tables import Place, tool_options
from blastwall.tools import Toolkit

_Settings = CreateSettings | UpdateSettings
# The slots that Blastwall fills. No argument can have such a name.
_OWN_SLOTS = {"url": [], "record": [], "find": ["_key"], "made": ["_id"], "undo": ["_id"]}


def add_write(
    toolkit: Toolkit, place: Place, name: str, settings: _Settings, credentials: Credentials, people: People
) -> None:
    if credentials.secrets and credentials.settings.credential is None:
        raise place.error(
            "a write acts as somebody, so the connector needs `credential`. "
            'For a service account, name one with type = "shared"'
        )
    _check_targets(place, settings)
    # Under neutral names, since an argument may be called `find` or `copy`.
    fields: dict[str, Any] = {f"field {key}": _field(key, one) for key, one in settings.args.items()}
    base: type[DeclaredWrite] = Create if isinstance(settings, CreateSettings) else Update
    model: Any = create_model(name, __base__=base, **fields)
    model.settings, model.shares_target = settings, not SLOT.search(settings.target)
    model.endpoint = Endpoint(settings, _templates(place, settings, credentials), credentials, people)
    optional = {"find": DeclaredWrite.look_up, "made": Create.read_made, "undo": Create.take_back}
    for key in optional.keys() & model.endpoint.templates.keys():
        setattr(model, "current" if key == "made" else key, optional[key])
    record, options = settings.record, tool_options(settings, f"Use to {name.replace('_', ' ')}.")
    paths = [*record.attributes, *(["owner"] if record.owner else [])] if record else []
    attributes = [path.partition(".")[0] for path in paths]
    if isinstance(settings, UpdateSettings):
        for key, names in (("restores", settings.restores or ()), ("record.fields", settings.record.fields)):
            for field in names:
                (place / key).choose(field, model.body_fields())
        attributes += [] if settings.restores is None else ["no_undo"]
        if "mergeable" not in settings.model_fields_set:  # A PUT may clear the fields that it leaves out.
            options["mergeable"] = settings.method != "PUT" or settings.replaces
    with place.registering():
        toolkit.write(name=name, attributes=attributes, **options)(model)


def _field(name: str, argument: Argument) -> Any:
    options: dict[str, Any] = {"alias": name, "title": name}
    if argument.nullable and argument.optional and argument.default is None:
        # A factory keeps "default: null" out of the schema: leaving a field out is not clearing it.
        options["default_factory"] = lambda: None
    elif not argument.is_required:
        options["default"] = argument.default
    return argument.annotation(name), Field(**options)


def _check_targets(place: Place, settings: _Settings) -> None:
    always_given = {
        key: one
        for key, one in settings.args.items()
        if (not one.optional or one.default is not None) and not one.nullable and one.type != "object"
    }
    for slot in SLOT.findall(settings.target):
        (place / "target").choose(slot, always_given)
    made = settings.made if isinstance(settings, CreateSettings) else None
    for slot in SLOT.findall(made.target or "" if made else ""):
        (place / "made" / "target").choose(slot, always_given | {"_id": Argument()})


def _templates(place: Place, settings: _Settings, credentials: Credentials) -> dict[str, Template]:
    hosts, templates = AllowedHosts(tuple(credentials.settings.allowed_hosts)), dict[str, Template]()
    for key, own in _OWN_SLOTS.items():
        declared = settings if key == "url" else getattr(settings, key, None)
        if declared is None:
            continue
        here = place / key if key == "url" else place / key / "url"
        offered = settings.args | dict.fromkeys(own, Argument())
        used = {slot: here.choose(slot, offered) for slot in SLOT.findall(declared.url)}
        templates[key] = Template.parse(here, declared.url, used, hosts)
        credentials.check_route(here, templates[key].origin)
        if origin_of(templates[key].origin) != origin_of(templates["url"].origin):
            raise here.error("must be on the same host as the write's url")
    return templates
