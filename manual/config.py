"""Every key of blastwall.toml with its type, default and meaning, from the models that check it."""

import inspect
import json
import re
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from blastwall.connectors import KINDS
from blastwall.connectors.calculator import CalculatorSettings
from blastwall.connectors.hosted import crm, ticket_tools
from blastwall.connectors.hosted.fields import FieldSettings
from blastwall.connectors.http import settings as http
from blastwall.connectors.http.arguments import Argument
from blastwall.connectors.hubspot import HubSpotSettings
from blastwall.connectors.jira.settings import JiraSettings
from blastwall.connectors.mcp import settings as mcp
from blastwall.connectors.redmine import settings as redmine
from blastwall.connectors.salesforce import SalesforceSettings
from blastwall.connectors.smtp import MailSettings
from blastwall.connectors.sql import settings as sql
from blastwall.documents.settings import CollectionSettings, KnowledgeSettings
from blastwall.domain.durations import parse_duration
from blastwall.infra import settings
from blastwall.infra.field_docs import field_docs
from blastwall.infra.model.settings import ModelSettings
from blastwall.service.triggers.settings import TRIGGER_SETTINGS
from blastwall.slack.settings import SlackSettings
from blastwall.tools.options import ReadOptions, ToolOptions, WriteOptions
from manual.markdown import blocks, bounded, described, link, listed, paragraph, table

_Model = type[BaseModel]
_Kinds = Mapping[str, _Model]

_TABLES: dict[str, _Model] = {
    "Top-level keys": settings.Settings,
    "Model": ModelSettings,
    "Budget": settings.Budget,
    "Prices": settings.Price,
    "Agents": settings.AgentSettings,
    "Approvals": settings.Approvals,
    "Users": settings.UserSettings,
    "Notifications": settings.NotificationSettings,
    "Mail servers": settings.SmtpSettings,
    "Slack": SlackSettings,
    "Web": settings.WebSettings,
    "OIDC": settings.OidcSettings,
    "Knowledge": KnowledgeSettings,
    "Collections": CollectionSettings,
    "Audit": settings.AuditSettings,
    "Limits": settings.LimitSettings,
    "Database": settings.DatabaseSettings,
    "Temporal": settings.TemporalSettings,
    "Keys of every tool": ToolOptions,
    "Keys of a read": ReadOptions,
    "Keys of a write": WriteOptions,
    "Arguments of http": Argument,
    "Calls of mcp": mcp.ServerCall,
    "Fields of a hosted service": FieldSettings,
}
"""By the heading that each stands under. Any other model is spelt out where it is used, with dotted keys."""
_HEADINGS = {model: heading for heading, model in _TABLES.items()}

_CONNECTORS: dict[str, tuple[_Model, _Kinds]] = {
    "calculator": (CalculatorSettings, {}),
    "http": (http.HttpSettings, http.TOOL_SETTINGS),
    "hubspot": (HubSpotSettings, crm.TOOL_SETTINGS),
    "jira": (JiraSettings, ticket_tools.TOOL_SETTINGS),
    "mcp": (mcp.ServerSettings, mcp.TOOL_SETTINGS),
    "redmine": (redmine.RedmineSettings, redmine.TOOL_SETTINGS),
    "salesforce": (SalesforceSettings, crm.TOOL_SETTINGS),
    "smtp": (MailSettings, {}),
    "sql": (sql.SqlSettings, sql.TOOL_SETTINGS),
    "zendesk": (ticket_tools.TicketSettings, ticket_tools.TOOL_SETTINGS),
}
_NOT_KEYS = {
    (settings.Settings, "folder"),
    (settings.Settings, "overlay"),
    (KnowledgeSettings, "collections"),
}
_CREDENTIALS: _Kinds = {
    get_args(model.model_fields["type"].annotation)[0]: model
    for model in get_args(get_args(settings.CredentialSettings)[0])
}
_NOT_SPELT_OUT = {*_HEADINGS, *_CREDENTIALS.values(), sql.Test}
"""They have a heading of their own. The fields of the last are not the keys that a user writes."""
_SCALARS = {str: "text", int: "integer", float: "number", bool: "flag", Path: "path", re.Pattern: "text"}


class _Key(NamedTuple):
    name: str
    kind: str
    default: str
    meaning: str


def parts() -> dict[str, str]:
    found = {heading: _table_of(model) for heading, model in _TABLES.items()}
    found |= {"Credentials": _table_by("type", _CREDENTIALS), "Triggers": _table_by("type", TRIGGER_SETTINGS)}
    for kind in KINDS:
        model, tools = _CONNECTORS[kind]
        found[kind] = blocks(_table_of(model), _table_by("do", tools, "A tool's ") if tools else "")
    return found


def _table_of(model: _Model) -> str:
    base = _base_of(model)
    also = f"The keys under {link(_HEADINGS[base], _HEADINGS[base])} apply too." if base else ""
    return blocks(table(("Key", "Type", "Default", "Meaning"), _keys(model)), also)


def _table_by(chooser: str, kinds: _Kinds, whose: str = "") -> str:
    """One table for several models, of which the key `chooser` picks one."""
    users: dict[_Key, list[str]] = {}
    bases: dict[str, list[str]] = {}
    for kind, model in kinds.items():
        for key in _keys(model, without=chooser):
            users.setdefault(key, []).append(f"`{kind}`")
        if base := _base_of(model):
            bases.setdefault(_HEADINGS[base], []).append(f"`{kind}`")
    rows = [
        (key.name, "all" if len(own) == len(kinds) else ", ".join(own), *key[1:])
        for key, own in users.items()
    ]
    names = [row[0] for row in rows]
    rows.sort(key=lambda row: names.index(row[0]))  # The rows of one key stand together.
    return blocks(
        paragraph(
            f"{whose}`{chooser}` is required, and is {listed((f'`{kind}`' for kind in kinds), 'or')}.",
            *(
                f"With {listed(own, 'or')} it takes the {link(name.lower(), name)}."
                for name, own in bases.items()
            ),
        ),
        table(("Key", f"For `{chooser}`", "Type", "Default", "Meaning"), rows),
    )


def _base_of(model: _Model) -> _Model | None:
    return next((base for base in model.__mro__[1:] if base in _HEADINGS), None)


def _keys(model: _Model, prefix: str = "", without: str = "") -> Iterator[_Key]:
    """Without those that it has unchanged from a model with a heading of its own."""
    base, docs = _base_of(model), field_docs(model)
    for name, field in model.model_fields.items():
        if name == without or (model, name) in _NOT_KEYS:
            continue
        if base and name in base.model_fields and not _overrides(model, name):
            continue
        key, hint = prefix + (field.alias or name), field.rebuild_annotation()
        if hint in (None, NoneType) or (get_origin(hint) is Literal and len(get_args(hint)) == 1):
            meaning = "The connector fixes it." if get_args(hint) else "It cannot be given here."
            yield _Key(f"`{key}`", "", _default(field), meaning)
            continue
        meaning = described(docs.get(name), f"the key {name} of {model.__module__}.{model.__name__}")
        yield _Key(f"`{key}`", _type(hint), _default(field), meaning)
        for path, inner in _models_in(hint, key):
            if inner not in _NOT_SPELT_OUT:
                yield from _keys(inner, f"{path}.")


def _overrides(model: _Model, name: str) -> bool:
    own = model.__mro__[: model.__mro__.index(_base_of(model) or BaseModel)]
    return any(name in inspect.get_annotations(each) for each in own)


def _models_in(hint: Any, path: str) -> Iterator[tuple[str, _Model]]:
    if get_origin(hint) is dict:
        yield from _models_in(get_args(hint)[1], f"{path}.NAME")
    elif get_args(hint):
        for inner in get_args(hint):
            yield from _models_in(inner, path)
    elif isinstance(hint, type) and issubclass(hint, BaseModel):
        yield path, hint


def _type(hint: Any) -> str:
    origin, inner = get_origin(hint), get_args(hint)
    if origin is Annotated:
        rules = [rule for each in inner[1:] for rule in getattr(each, "metadata", [each])]
        least, most = (
            next((getattr(r, end) for r in rules if hasattr(r, end)), None) for end in ("ge", "le")
        )
        if _is_duration(hint):
            return "duration" if most is None else f"duration up to {_duration(most)}"
        return bounded(_type(inner[0]), least, most)
    if origin in (Union, UnionType):
        # Sorted, as Python caches a union in whichever order it first met it.
        return " or ".join(sorted({_type(each) for each in inner if each is not NoneType}))
    if origin is Literal:
        return listed(map(_value, inner), "or")
    if origin in (list, tuple):
        return "list"
    if origin is dict:
        headings = [_HEADINGS[model] for _, model in _models_in(hint, "") if model in _HEADINGS]
        return f"{link('tables', headings[0])} by name" if headings else "table"
    if isinstance(hint, type) and issubclass(hint, Enum):
        return listed((_value(member.value) for member in hint), "or")
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        return link("table", _HEADINGS[hint]) if hint in _HEADINGS else "table"
    return "any" if hint is Any else _SCALARS[origin or hint]


def _is_duration(hint: Any) -> bool:
    return getattr(hint, "func", None) is parse_duration or any(map(_is_duration, get_args(hint)))


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    if isinstance(default, BaseModel) or default in (None, "", (), [], {}):
        return ""
    if _is_duration(field.rebuild_annotation()) and not isinstance(default, bool):
        return _value(_duration(default))
    return _value(default)


def _duration(seconds: float) -> str:
    units = {"d": 86400, "h": 3600, "m": 60}
    return next(
        (f"{seconds // size:g}{unit}" for unit, size in units.items() if not seconds % size), f"{seconds:g}s"
    )


def _value(value: object) -> str:
    return f"`{json.dumps(value, default=str)}`"
