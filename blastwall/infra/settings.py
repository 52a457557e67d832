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
    """The price of a million tokens that are sent to the model."""
    output: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    """The price of a million tokens that the model writes."""


class Budget(Section):
    turns: Count = 8
    """The most turns that the planner may take in one run."""
    tokens: Count | None = None
    """The most tokens that one run may use. There is no limit if this is not set."""
    seconds: Seconds = 120
    """The most time for one run. It can end a call midway, and stands still while a person is asked."""
    idle: Seconds = 1800
    """An outside agent's run completes after this long with no call and no write that waits."""
    come_back: Seconds = 604800
    """Takes the place of `idle`, from when a write that waited is settled until the agent's next call."""
    hops: Count = 5
    """The most rounds of retrieval for one question about documents."""
    retrieval_seconds: Seconds = 20
    """After this long, a question is answered from what has been found."""


class Approvals(Section):
    expire_after: Seconds = 86400
    """How long a request for approval stands. A tool can set its own."""
    remind_before: Seconds = 7200
    """How long before expiry approvers are reminded, unless the request lasts less than twice as long."""
    escalate_to: Annotated[str, Field(pattern=r"^role:.+")] | None = None
    """A role, such as "role:managers", that is told too. The policy still decides who may approve."""
    escalate_after: Seconds = 14400
    """How long a request waits before `escalate_to` is told."""
    daily_limit: Count = 40
    """When one approver confirms more than this in 24 hours, the tool's owner is told."""


_Rate = Annotated[str, AfterValidator(lambda text: Rate.parse(text).text)]


class LimitSettings(Section):
    run_starts: _Rate = "50000/hour"
    """How many runs each person may start, counted in each API process."""
    failed_sign_ins: _Rate = "300/minute"
    """How many sign-ins may fail for each client address, counted in each API process."""
    stall: Annotated[Seconds, Field(ge=1)] = 120
    """A process exits if its event loop stands still for this long."""


class WebSettings(Section):
    url: HttpUrl | None = None
    """Where people reach Blastwall, for links and redirects. The local stack's address, if not set."""
    session: Seconds = 43200
    """How long a person stays signed in to the web app."""


def _check_claimed(name: str) -> str:
    if name in ("email", "ids"):  # A person is reached, and acted as, by these.
        raise ValueError("a claim cannot be mapped to this; set it under [users]")
    return check_attribute_name(name)


class OidcSettings(Section):
    issuer: HttpUrl
    """The URL of the OpenID Connect provider."""
    client_id: str
    """The id under which Blastwall is registered there."""
    client_secret_env: str = "OIDC_CLIENT_SECRET"  # noqa: S105 (a variable's name)
    """The environment variable that holds the client's secret."""
    scopes: list[str] = ["openid", "profile", "email"]
    """The scopes to ask for. Some providers need "groups" too."""
    name_claim: str = "preferred_username"
    """The claim that gives a person's user name."""
    groups_claim: str = "groups"
    """The claim that lists a person's groups."""
    attributes: dict[Annotated[str, AfterValidator(_check_claimed)], str] = {}
    """For each attribute of a user, the claim that gives it."""
    mcp_audience: Annotated[str, Field(min_length=1)] | None = None
    """What an access token for /mcp names as its audience. The URL of /mcp, if not set."""
    mcp_scopes: list[Annotated[str, Field(pattern=r"^[!#-\[\]-~]+$")]] | None = None
    """The scopes that an MCP host is told to ask for. The same as `scopes`, if not set."""
    mcp_claims_age: Seconds = 86400
    """How long a sign-in stands in for the groups or attributes that an access token lacks."""


class OAuthSettings(Section):
    type: Literal["oauth"]
    authorize_url: HttpUrl
    """The provider's page at which a person grants access."""
    token_url: HttpUrl
    """Where the provider issues and renews access tokens."""
    client_id: str
    """The id under which Blastwall is registered with the provider."""
    client_secret_env: str
    """The environment variable that holds the client's secret."""
    scopes: list[str] = []
    """The scopes to ask for."""
    authorize_params: dict[str, str] = {}
    """Further query parameters for `authorize_url`."""


class PersonalTokenSettings(Section):
    type: Literal["token"]
    hint: str = ""
    """Tells a person where to find their token."""


class ImpersonationSettings(Section):
    type: Literal["impersonate"]
    secret_env: str
    """The environment variable that holds the key which may act as anybody."""


class SharedAccountSettings(Section):
    type: Literal["shared"]
    account: str
    """The name of the account that everybody shares."""
    secret_env: str
    """The environment variable that holds that account's secret."""


CredentialSettings = Annotated[
    OAuthSettings | PersonalTokenSettings | ImpersonationSettings | SharedAccountSettings,
    Field(discriminator="type"),
]


class WebhookSettings(Section):
    url: HttpUrl
    """The URL that gets the POST."""
    secret_env: str
    """The environment variable that holds the secret with which each POST is signed."""


class AgentSettings(Section):
    instructions: Path | None = None
    """A file with the instructions for its model."""
    tools: list[str] | None = None
    """The tools that it may call. It has every tool if this is not set."""
    collections: list[str] | None = None
    """The collections that it may read. If not set, it has all, or none if `tools` has no document tool."""
    model: ModelSettings | None = None
    """A model's name, or a table whose keys are laid over those of `[model]`."""
    budget: Budget = Budget()
    """Its keys are laid over those of `[budget]`."""
    on_failure: OnFailure = OnFailure.HAND_OFF
    """When a run stops short, "hand_off" leaves its writes to a person, and "roll_back" undoes them."""
    webhook: WebhookSettings | None = None
    """A webhook that is told whenever one of the agent's writes is settled."""


def _check_attribute(value: Any) -> Any:
    if not is_attribute_value(value):
        raise ValueError("an attribute is text, a number, true or false, a date, or a list of those")
    return value


class UserSettings(Section):
    """Any other key is a free attribute."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[Any, AfterValidator(_check_attribute)]]

    email: str | None = None
    """Where the person's notifications go. Conditions see it as `user.email`."""
    team: str | None = None
    """The person's team, which conditions see as `user.team`."""
    manager: str | None = None
    """The name of the person's manager, which conditions see as `user.manager`."""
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
    """A PostgreSQL database that Blastwall has to itself. `blastwall up` starts one if this is not set."""


class TemporalSettings(Section):
    address: str | None = None
    """The host and port of a Temporal server. `blastwall up` starts one if this is not set."""
    namespace: str = "default"
    """The Temporal namespace."""
    tls: bool | None = None
    """Whether to connect with TLS. Each of the keys below turns it on."""
    api_key_env: str | None = None
    """The environment variable that holds an API key, as for Temporal Cloud."""
    ca_file: Path | None = None
    """The authority that signed the server's certificate, in PEM."""
    cert_file: Path | None = None
    """A client certificate, in PEM."""
    key_file: Path | None = None
    """The private key of that certificate, in PEM."""
    server_name: str | None = None
    """The name in the server's certificate, if the address has another."""


class ApplicationSettings(Section):
    """Blastwall's own registration with an OAuth provider."""

    token_url: HttpUrl
    """Where the provider issues access tokens."""
    client_id: str
    """The id under which Blastwall is registered with the provider."""
    client_secret_env: str
    """The environment variable that holds the client's secret."""
    scope: str = "https://outlook.office365.com/.default"
    """The scope to ask for."""


class SmtpSettings(Section):
    host: str
    """The mail server."""
    port: Annotated[int, Field(ge=1, le=65535)] = 587
    """The mail server's port."""
    sender: str
    """The address that the mail comes from."""
    security: Literal["starttls", "tls", "none"] = "starttls"
    """How the connection is encrypted. A password goes unencrypted only to a loopback address."""
    username: str | None = None
    """The name with which to sign in, if the server wants one."""
    password_env: str | None = None
    """The environment variable that holds the password."""
    oauth: ApplicationSettings | None = None
    """Signs in with an OAuth token in place of a password, as Microsoft 365 wants."""


class NotificationSettings(Section):
    webhook: HttpUrl | None = None
    """A URL that gets each notification by POST."""
    webhook_secret_env: str | None = None
    """The environment variable that holds the secret with which each POST is signed."""
    mail: SmtpSettings | None = None
    """Mails each notification to every user who is its recipient, or holds the recipient's role."""


class AuditSettings(Section):
    seal_every: Seconds = 60
    """How often new events are sealed in a signed checkpoint."""
    webhook: HttpUrl | None = None
    """A URL that gets each checkpoint, to keep it out of reach of whoever runs the database."""
    former_keys: list[Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]] = []
    """Public keys that signed checkpoints before the secret key was changed."""


class Settings(Section):
    folder: Path
    """Where the config file lies. Every path in it is relative to this."""
    env: str | None = None
    """The name that the policy's conditions see as `env`, such as "staging". `--env` sets it too."""
    overlay: Overlay | None = None
    """Set if an environment was chosen. It is no key of the config."""
    toolkits: list[str] = []
    """Your own toolkits, each as "module:name". The module must be importable from the project's folder."""
    policy: Path = Path("policy.csv")
    """The policy's file. Changes to it are followed with no restart."""
    model: ModelSettings | None = None
    """The language model. Without one, the rules planner plans every run."""
    budget: Budget = Budget()
    """What one run may spend before it is stopped."""
    prices: dict[str, Price] = {}
    """What each model costs, by the model's name, so that `stats` and `eval` can count cost."""
    approvals: Approvals = Approvals()
    """How long a request for approval stands, and who is reminded of it."""
    limits: LimitSettings = LimitSettings()
    """The limits that protect Blastwall itself."""
    agents: dict[Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")], AgentSettings] = {}
    """The agents, by name. The agent "default" always exists, and has every tool unless it is listed."""
    users: dict[UserName, UserSettings] = {}
    """What is known about each person. A person needs no entry to use Blastwall."""
    database: DatabaseSettings = DatabaseSettings()
    """An existing PostgreSQL server."""
    temporal: TemporalSettings = TemporalSettings()
    """An existing Temporal server."""
    notifications: NotificationSettings = NotificationSettings()
    """Where notifications are sent."""
    audit: AuditSettings = AuditSettings()
    """How the audit trail is sealed."""
    web: WebSettings = WebSettings()
    """The web app."""
    oidc: OidcSettings | None = None
    """Sign-in through your company's identity provider."""
    credentials: dict[Annotated[str, Field(pattern=r"^[\w-]{1,64}$")], CredentialSettings] = {}
    """How Blastwall acts as a person in each outside system."""
    slack: dict[str, Any] | None = None
    """Approvals and notifications in Slack. An empty table turns them on."""
    triggers: dict[str, dict[str, Any]] = {}
    """Webhooks and schedules that start runs."""
    connectors: dict[str, dict[str, Any]] = {}
    """Outside systems whose tools are declared here, with no code."""
    knowledge: dict[str, Any] = {}
    """How documents are read, searched and checked."""
    collections: dict[str, Any] = {}
    """The fields that are extracted from the documents of each collection."""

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
