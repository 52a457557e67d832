"""blastwall.toml. Secrets come from the environment, and an unknown key is an error that names it."""

import operator
import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from blastwall.domain import limits
from blastwall.domain.attributes import check_attribute_name, is_attribute_value
from blastwall.domain.durations import Rate, Seconds
from blastwall.domain.people import Person, UserName
from blastwall.domain.validation import describe_errors
from blastwall.infra.model.settings import ModelSettings, inherit_model
from blastwall.infra.overlays import Overlay, find_overlay, locating_errors
from blastwall.infra.setting_types import Count, HttpUrl
from blastwall.infra.text_files import read_text
from blastwall_client.errors import ConfigError
from blastwall_client.places import CONFIG_FILE, DEFAULT_PORT, URL_FILE, chosen_env, state_folder
from blastwall_client.states import OnFailure

DEFAULT_AGENT = "default"


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


def secret(variable: str, place: str) -> str:
    """The value of an environment variable that the config names at `place`."""
    if not os.environ.get(variable):
        raise ConfigError(f"{place} names the environment variable {variable}, which is not set")
    return os.environ[variable]


class Price(Section):
    """Of a million tokens."""

    input: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    output: Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Budget(Section):
    turns: Count = 8
    tokens: Count | None = None
    seconds: Seconds = 120
    idle: Seconds = 1800
    """An external run completes after this long with no call and nothing awaiting."""
    come_back: Seconds = 604800
    """In place of `idle`, from when a write that waited is settled until the agent's next call."""
    hops: Count = 5
    """Rounds of retrieval for one question."""
    retrieval_seconds: Seconds = 20
    """After these, a question is answered from what has been found."""


class Approvals(Section):
    expire_after: Seconds = 86400
    remind_before: Seconds = 7200
    """Before expiry. A request that lasts less than twice as long gets no reminder."""
    escalate_to: Annotated[str, Field(pattern=r"^role:.+")] | None = None
    escalate_after: Seconds = 14400
    daily_limit: Count = 40
    """Confirmations by one approver in 24 hours, past which the tool's owner is told."""


_Rate = Annotated[str, AfterValidator(lambda text: Rate.parse(text).text)]


class LimitSettings(Section):
    run_starts: _Rate = "50000/hour"
    """For each person, in each API process."""
    failed_sign_ins: _Rate = "300/minute"
    """For each client address, in each API process."""
    stall: Annotated[Seconds, Field(ge=1)] = 120
    """A process exits if its event loop stands still for this long."""


class WebSettings(Section):
    url: HttpUrl | None = None
    """Where people reach Blastwall, for links. The local stack's address, if not set."""
    session: Seconds = 43200


def _check_claimed(name: str) -> str:
    if name in ("email", "ids"):  # A person is reached, and acted as, by these.
        raise ValueError("a claim cannot be mapped to this; set it under [users]")
    return check_attribute_name(name)


class OidcSettings(Section):
    issuer: HttpUrl
    client_id: str
    client_secret_env: str = "OIDC_CLIENT_SECRET"  # noqa: S105 (a variable's name)
    scopes: list[str] = ["openid", "profile", "email"]
    name_claim: str = "preferred_username"
    groups_claim: str = "groups"
    attributes: dict[Annotated[str, AfterValidator(_check_claimed)], str] = {}
    """For each attribute of a user, the claim that gives it."""
    mcp_audience: Annotated[str, Field(min_length=1)] | None = None
    """What an access token for /mcp names as its audience. The URL of /mcp, if not set."""
    mcp_scopes: list[Annotated[str, Field(pattern=r"^[!#-\[\]-~]+$")]] | None = None
    """Those that an MCP host is told to ask for. `scopes`, if not set."""
    mcp_claims_age: Seconds = 86400
    """How long a sign-in stands in for the groups or attributes that an access token lacks."""


class OAuthSettings(Section):
    type: Literal["oauth"]
    authorize_url: HttpUrl
    token_url: HttpUrl
    client_id: str
    client_secret_env: str
    scopes: list[str] = []
    authorize_params: dict[str, str] = {}


class PersonalTokenSettings(Section):
    type: Literal["token"]
    hint: str = ""
    """Where a person finds theirs."""


class ImpersonationSettings(Section):
    type: Literal["impersonate"]
    secret_env: str


class SharedAccountSettings(Section):
    type: Literal["shared"]
    account: str
    secret_env: str


CredentialSettings = Annotated[
    OAuthSettings | PersonalTokenSettings | ImpersonationSettings | SharedAccountSettings,
    Field(discriminator="type"),
]


class WebhookSettings(Section):
    url: HttpUrl
    secret_env: str


class AgentSettings(Section):
    instructions: Path | None = None
    tools: list[str] | None = None
    collections: list[str] | None = None
    """Those that it may read. An agent with a list of `tools` has none unless it names them here."""
    model: ModelSettings | None = None
    budget: Budget = Budget()
    on_failure: OnFailure = OnFailure.HAND_OFF
    webhook: WebhookSettings | None = None
    """Told whenever one of the agent's writes is settled."""


def _check_attribute(value: Any) -> Any:
    if not is_attribute_value(value):
        raise ValueError("an attribute is text, a number, true or false, a date, or a list of those")
    return value


class UserSettings(Section):
    """Any other key is a free attribute."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[Any, AfterValidator(_check_attribute)]]

    email: str | None = None
    team: str | None = None
    manager: str | None = None
    ids: dict[str, str | int] | None = None
    """The person's ids in outside systems, by system."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in self.model_extra or ():
            try:
                check_attribute_name(name)
            except ValueError as error:
                raise ValidationError.from_exception_data(
                    "user", [{"type": "value_error", "loc": (name,), "input": name, "ctx": {"error": error}}]
                ) from None
        return self


class DatabaseSettings(Section):
    url: str | None = None


class TemporalSettings(Section):
    address: str | None = None
    namespace: str = "default"
    tls: bool | None = None
    """Each of the keys below turns it on."""
    api_key_env: str | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    server_name: str | None = None


class ApplicationSettings(Section):
    """Blastwall's own registration with an OAuth provider."""

    token_url: HttpUrl
    client_id: str
    client_secret_env: str
    scope: str = "https://outlook.office365.com/.default"


class SmtpSettings(Section):
    host: str
    port: Annotated[int, Field(ge=1, le=65535)] = 587
    sender: str
    security: Literal["starttls", "tls", "none"] = "starttls"
    username: str | None = None
    password_env: str | None = None
    oauth: ApplicationSettings | None = None
    """In place of a password, as Microsoft 365 wants."""


class NotificationSettings(Section):
    webhook: HttpUrl | None = None
    webhook_secret_env: str | None = None
    mail: SmtpSettings | None = None


class AuditSettings(Section):
    seal_every: Seconds = 60
    webhook: HttpUrl | None = None
    """Gets each checkpoint, to keep out of reach of whoever runs the database."""
    former_keys: list[Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]] = []
    """Public keys that signed checkpoints before the secret key was changed."""


class Settings(Section):
    folder: Path
    """Where the config file lies. Every path in it is relative to this."""
    env: str | None = None
    """What the policy's conditions know this installation as, such as "staging"."""
    overlay: Overlay | None = None
    """Set if an environment was chosen. It is no key of the config."""
    toolkits: list[str] = []
    policy: Path = Path("policy.csv")
    model: ModelSettings | None = None
    budget: Budget = Budget()
    prices: dict[str, Price] = {}
    """By model."""
    approvals: Approvals = Approvals()
    limits: LimitSettings = LimitSettings()
    agents: dict[Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")], AgentSettings] = {}
    users: dict[UserName, UserSettings] = {}
    database: DatabaseSettings = DatabaseSettings()
    temporal: TemporalSettings = TemporalSettings()
    notifications: NotificationSettings = NotificationSettings()
    audit: AuditSettings = AuditSettings()
    web: WebSettings = WebSettings()
    oidc: OidcSettings | None = None
    credentials: dict[Annotated[str, Field(pattern=r"^[\w-]{1,64}$")], CredentialSettings] = {}
    slack: dict[str, Any] | None = None
    triggers: dict[str, dict[str, Any]] = {}
    connectors: dict[str, dict[str, Any]] = {}
    """Slack, each trigger and each connector check their own tables."""
    knowledge: dict[str, Any] = {}
    collections: dict[str, Any] = {}
    """The library checks these two."""

    @property
    def outside_agent(self) -> str:
        """The agent that an outside program acts as, unless its token names another."""
        return "mcp" if "mcp" in self.agents else DEFAULT_AGENT

    @property
    def people(self) -> list[Person]:
        """As far as the config knows them. Signing in may add fields and roles."""
        return [
            Person(name=name, fields=user.model_dump(mode="json", exclude_none=True))
            for name, user in self.users.items()
        ]

    @property
    def sign_in_fields(self) -> set[str]:
        """The fields that signing in can give a person."""
        return {"email", *self.oidc.attributes} if self.oidc else set()

    @property
    def state_folder(self) -> Path:
        return state_folder(self.folder, self.overlay.env if self.overlay else None)

    @property
    def url_file(self) -> Path:
        return self.state_folder / URL_FILE

    @property
    def policy_file(self) -> Path:
        return self.folder / self.policy

    def link(self, path: str) -> str:
        """A page of the web app, such as "/approvals", as a URL."""
        base = self.web.url
        with suppress(OSError):
            base = base or self.url_file.read_text()
        return (base or f"http://127.0.0.1:{DEFAULT_PORT}").rstrip("/") + path

    @property
    def database_url(self) -> str | None:
        return os.environ.get("BLASTWALL_DATABASE_URL") or self.database.url

    @property
    def temporal_address(self) -> str | None:
        return os.environ.get("BLASTWALL_TEMPORAL_ADDRESS") or self.temporal.address

    @model_validator(mode="after")
    def _check_users(self) -> Self:
        if len({name.lower() for name in self.users}) < len(self.users):
            raise ValueError("users: two names differ only in letter case")
        return self


def load_settings(folder: Path, env: str | None = None) -> Settings:
    """With the overlay of `env`, or else of BLASTWALL_ENV. An empty `env` stands for none."""
    if not (folder / CONFIG_FILE).exists():
        raise ConfigError(f"there is no {CONFIG_FILE} in {folder}; `blastwall init` writes one")
    table, overlay = _read_table(folder / CONFIG_FILE), None
    if env := chosen_env() if env is None else env:
        path, overlay = find_overlay(folder, env), Overlay(env)
        own = {"env": env} | _read_table(path)
        if own["env"] != env:
            raise ConfigError(f"{path.name}: env: the file's name sets it to {env!r}; remove this key")
        table = overlay.lay(table, own)
    with locating_errors(overlay):
        try:
            # The shared sections go first, so that their mistakes are not reported once for each agent.
            Settings(folder=folder, **{key: value for key, value in table.items() if key != "agents"})
            return Settings(folder=folder.resolve(), overlay=overlay, **table | {"agents": _agents_of(table)})
        except ValidationError as error:
            raise ConfigError(f"{CONFIG_FILE}: {describe_errors(error.errors())}") from None


def _read_table(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(read_text(path, limits.CONFIG_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path.name}: {error}") from None
    except RecursionError:
        raise ConfigError(f"{path.name}: nested too deeply") from None
    if own := table.keys() & {"folder", "overlay"}:
        raise ConfigError(f"{path.name}: {min(own)}: unknown key")
    return table


def _agents_of(table: dict[str, Any]) -> Any:
    """The agents, each with the shared [model] and [budget] beneath its own."""
    agents = table.get("agents", {})
    if not isinstance(agents, dict):
        return agents
    return {name: _inherit(agents.get(name, {}), table) for name in [DEFAULT_AGENT, *agents]}


def _inherit(agent: Any, table: dict[str, Any]) -> Any:
    if not isinstance(agent, dict):
        return agent
    if isinstance(agent.get("model"), str):
        agent = agent | {"model": {"name": agent["model"]}}
    merges = {"model": inherit_model, "budget": operator.or_}
    shared = (key for key in merges if key in table and isinstance(agent.get(key, {}), dict))
    return agent | {key: merges[key](table[key], agent.get(key, {})) for key in shared}
