"""What an import adds to a project. It is checked as the start-up would, and only ever appended."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2
from pydantic import TypeAdapter

from blastwall.connectors import People, load_connector
from blastwall.connectors.http.hosts import AllowedHosts
from blastwall.connectors.openapi.access import token_keys
from blastwall.connectors.openapi.description import Description, prose
from blastwall.connectors.openapi.drafts import Draft
from blastwall.connectors.openapi.rendering import policy_lines, table_text, tool_text
from blastwall.domain import limits
from blastwall.domain.values import JsonObject, well_formed
from blastwall.infra.private_routes import is_private_route
from blastwall.infra.settings import CredentialSettings, Settings, load_settings
from blastwall.infra.text_files import open_to_append, read_text
from blastwall_client.errors import ConfigError, InvalidInput
from blastwall_client.places import CONFIG_FILE

_OF_REQUESTS = (
    "type",
    "allowed_hosts",
    "credential",
    "credential_header",
    "credential_scheme",
    "subject_header",
)


@dataclass(frozen=True, kw_only=True)
class Choices:
    name: str
    """Of the connector."""
    url: httpx2.URL
    credential: str | None
    anonymous: bool
    role: str
    approver: str


@dataclass
class Additions:
    settings: Settings
    choices: Choices
    config: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    added: list[Draft] = field(default_factory=list)
    present: list[Draft] = field(default_factory=list)
    """The config has a tool of that name already."""
    credential: str | None = None
    as_the_person: bool = False

    def starts_closed(self, draft: Draft) -> bool:
        return draft.is_read and (draft.is_public or not self.as_the_person)

    @property
    def config_text(self) -> str:
        return "".join(f"\n{block}\n" for block in self.config)

    @property
    def policy_text(self) -> str:
        heading = f"\n# The {self.choices.name} connector's imported tools\n"
        return heading + "".join(f"{line}\n" for line in self.rules) if self.rules else ""

    def write(self) -> None:
        config_file, policy_file = self.settings.folder / CONFIG_FILE, self.settings.policy_file
        config, policy = _text_of(config_file), _text_of(policy_file)
        more_config, more_policy = _following(config, self.config_text), _following(policy, self.policy_text)
        _check_size(config + more_config)
        try:
            tomllib.loads(config + more_config)
            # Both are opened first, and the lines that close reads are there before their tools.
            with open_to_append(policy_file) as rules, open_to_append(config_file) as toml:
                rules.write(more_policy)
                rules.flush()
                toml.write(more_config)
        except tomllib.TOMLDecodeError as error:  # As when `connectors` is an inline table.
            raise ConfigError(
                f"nothing can be appended to {CONFIG_FILE}: {error}. --dry-run prints it"
            ) from None
        except OSError as error:
            raise ConfigError(f"cannot write to {error.filename}: {error.strerror}") from None


def prepare(folder: Path, api: Description, picked: Sequence[Draft], choices: Choices) -> Additions:
    """A draft that the connector would refuse is marked as unsupported."""
    settings = load_settings(folder, env="") if (folder / CONFIG_FILE).exists() else Settings(folder=folder)
    additions, name = Additions(settings, choices), choices.name
    credentials = dict(settings.credentials)
    if name in settings.connectors:
        connector = _existing(settings.connectors[name], choices, picked)
    else:
        connector = _new(api, additions, credentials)
    additions.credential = connector.get("credential")
    credential = credentials.get(additions.credential or "")
    additions.as_the_person = credential is not None and credential.type != "shared"
    people = People(settings.users, credentials)
    load_connector(name, connector, folder, people)
    taken = {tool.lower() for table in settings.connectors.values() for tool in table.get("tools", ())}
    usable = [draft for draft in picked if not draft.unsupported]
    additions.present = [draft for draft in usable if draft.name in taken]
    new = [(draft, well_formed(tool_text(name, draft))) for draft in usable if draft.name not in taken]
    _check_size("".join(text for _, text in new))  # Before the slow loading of each.
    for draft, text in new:
        try:
            load_connector(name, connector | tomllib.loads(text)["connectors"][name], folder, people)
        except ConfigError as error:
            draft.unsupported = prose(error.message.partition(draft.name)[2].lstrip(".: "), 300)
            continue
        additions.added.append(draft)
        additions.config.append(text)
        additions.rules += policy_lines(
            draft, choices.role, choices.approver, is_closed=additions.starts_closed(draft)
        )
    return additions


def _existing(table: dict[str, Any], choices: Choices, picked: Sequence[Draft]) -> JsonObject:
    """More tools for a connector that is there. Its secrets are left out, as they need not be set here."""
    there = f"{CONFIG_FILE} has [connectors.{choices.name}] already"
    if table.get("type") != "http" or not AllowedHosts(tuple(table.get("allowed_hosts", ()))).allow(
        choices.url
    ):
        raise InvalidInput(
            f"{there}, and not for {choices.url.netloc.decode()}. Give another --name, or its --url"
        )
    own = table.get("credential")
    if choices.credential not in (None, own) or (choices.anonymous and own):
        raise InvalidInput(f"{there}, with another credential. Give another --name, or change it there")
    if table.keys() & {"token_env", "headers_env", "query_env"}:
        if not is_private_route(choices.url):
            raise InvalidInput(f"{there}, with a secret, so --url must be https")
        for draft in (draft for draft in picked if not (own or draft.is_read or draft.unsupported)):
            draft.unsupported = "a write acts as somebody, and the connector has no `credential`"
    return {key: table[key] for key in _OF_REQUESTS if key in table}


def _new(api: Description, additions: Additions, credentials: dict[str, CredentialSettings]) -> JsonObject:
    choices, keys = additions.choices, token_keys(api)
    table: JsonObject = {"type": "http", "allowed_hosts": [choices.url.netloc.decode()]}
    comments = [f"Imported from {api.path.name}. Review each tool, and its lines in the policy."]
    if choices.anonymous or (keys is None and not choices.credential):
        comments.append("Its requests carry nobody's credential, so the policy closes its reads.")
    else:
        name = choices.credential or choices.name
        if not is_private_route(choices.url):
            raise InvalidInput(f"{choices.url} must be https, since people's tokens go with it. Give --url")
        if name in credentials and not choices.credential:
            raise InvalidInput(f"[credentials.{name}] is there already. To use it, add --credential {name}")
        if name not in credentials:
            is_basic = keys == {"credential_scheme": "Basic"}
            hint = (
                "Your user name and API token, as NAME:TOKEN"
                if is_basic
                else f"Your API token for {choices.name}"
            )
            token = {"type": "token", "hint": hint}
            credentials[name] = TypeAdapter(CredentialSettings).validate_python(token)
            additions.config.append(table_text(f"credentials.{name}", token))
        if credentials[name].type == "impersonate":
            raise InvalidInput(
                f"{name} impersonates: write [connectors.{choices.name}] with its subject_header first"
            )
        table |= {"credential": name} | ({} if credentials[name].type == "oauth" else keys or {})
    additions.config.append(table_text(f"connectors.{choices.name}", table, comments))
    return table


def _check_size(config: str) -> None:
    if len(config.encode()) > limits.CONFIG_BYTES:
        limit = f"its limit of {limits.CONFIG_BYTES:,} bytes"
        raise ConfigError(f"{CONFIG_FILE} would be over {limit}, so nothing was added; pick fewer operations")


def _text_of(path: Path) -> str:
    return read_text(path, limits.POLICY_BYTES) if path.exists() else ""


def _following(old: str, new: str) -> str:
    """After one empty line."""
    return new.lstrip("\n") if not old else new if old.endswith("\n") or not new else f"\n{new}"
