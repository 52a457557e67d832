"""The `[triggers.NAME]` tables of blastwall.toml."""

import re
from typing import Annotated, Literal, Self, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from blastwall.domain import limits
from blastwall.domain.durations import Rate, Seconds
from blastwall.domain.validation import suggest
from blastwall.infra.config_tables import Place
from blastwall.infra.settings import DEFAULT_AGENT, Section, Settings
from blastwall.policies.conditions import Condition

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_CRON_FIELDS = {"minute": (0, 59), "hour": (0, 23), "day": (1, 31), "month": (1, 12), "weekday": (0, 7)}


def _check_filter(text: str) -> str:
    if strays := sorted(Condition.parse(text).names - {"payload"}):
        raise ValueError(f"a filter sees only `payload`, not `{strays[0]}`")
    return text


def _check_path(path: str) -> str:
    if not re.fullmatch(r"payload(\.[^.\s]+)+", path):
        raise ValueError('must be a path such as "payload.event.id"')
    return path


def _check_cron(text: str) -> str:
    if len(text.split()) != len(_CRON_FIELDS):
        raise ValueError('has five fields, such as "0 7 * * MON-FRI"')
    # Temporal validates it fully, but only when a worker starts.
    for field, (name, (least, most)) in zip(text.split(), _CRON_FIELDS.items(), strict=True):
        if any(not least <= int(number) <= most for number in re.findall(r"(?<![/\d])\d{1,9}", field)):
            raise ValueError(f"its {name} is {field!r}, and must be from {least} to {most}")
    return text


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'{name!r} is not a time zone such as "Europe/Berlin"') from None
    return name


_Path = Annotated[str, AfterValidator(_check_path)]
_OneOrMore = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)


class Trigger(Section):
    user: str
    """The person whom the run acts for. They must be in `[users]`."""
    agent: str = DEFAULT_AGENT
    """The agent that takes the task."""
    task: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.TASK_CHARS)]
    """The run's task. It is fixed text, and nothing from a payload ever gets into it."""
    filter: Annotated[str, AfterValidator(_check_filter)] = "true"
    """A condition on `payload`. If it is false or cannot be decided, nothing starts."""
    rate: Annotated[str, AfterValidator(lambda text: Rate.parse(text).text)]
    """The most runs that it starts, such as "60/hour"."""
    hand_off_to: Annotated[list[Annotated[str, Field(pattern=r"^role:.+")]], Field(min_length=1), _OneOrMore]
    """One role, or a list of them, to tell when a run stops short."""


class Webhook(Trigger):
    secret_env: str
    """The environment variable that holds the secret with which the sender signs."""
    signature: Literal["standard", "sha256", "zendesk"] = "standard"
    """The scheme by which the sender signs."""
    signature_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] = "X-Hub-Signature-256"
    """The header that holds the signature, for the scheme "sha256"."""
    delivery_id: _Path | None = None
    """The path to a field that tells repeats apart. Set it if two real events can have the same body."""
    actor: _Path | None = None
    """The path to whoever made the change. A delivery about the agent's own change starts nothing."""
    trusted: tuple[str, ...] = ()
    """Fields of the payload that nobody outside can write. Any other is prose, unless it is just an id."""
    untrusted: tuple[str, ...] = ()
    """Fields that anybody can write, so that they count as prose even where they look like an id."""

    @model_validator(mode="after")
    def _check_header(self) -> Self:
        if "signature_header" in self.model_fields_set and self.signature != "sha256":
            raise ValueError('signature_header is for signature = "sha256"')
        return self


class Schedule(Trigger):
    cron: Annotated[str, AfterValidator(_check_cron)] | None = None
    """When it fires, such as "0 7 * * MON-FRI". Give this or `every`."""
    every: Annotated[Seconds, Field(ge=1)] | None = None
    """The time from one run to the next."""
    timezone: Annotated[str, AfterValidator(_check_zone)] = "UTC"
    """The time zone of `cron` and of the payload, such as "Europe/Berlin"."""

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if (self.cron is None) == (self.every is None):
            raise ValueError("give one of cron and every")
        return self


_Kind = TypeVar("_Kind", bound=Trigger)
TRIGGER_SETTINGS: dict[str, type[Trigger]] = {"schedule": Schedule, "webhook": Webhook}


def load_triggers(settings: Settings, kind: type[_Kind]) -> dict[str, _Kind]:
    """Those of one kind. A mistake in any is a ConfigError."""
    triggers = {name: _load(settings, name) for name in settings.triggers}
    return {name: trigger for name, trigger in triggers.items() if isinstance(trigger, kind)}


def _load(settings: Settings, name: str) -> Trigger:
    place, table = Place("triggers") / name, dict(settings.triggers[name])
    if not _NAME.fullmatch(name):
        raise place.error("a trigger's name has 1 to 64 letters, digits, '_' or '-'")
    trigger = place.parse((place / "type").choose(table.pop("type", None), TRIGGER_SETTINGS), table)
    (place / "agent").choose(trigger.agent, settings.agents)
    if trigger.user not in settings.users:
        raise (place / "user").error(
            f"there is no [users.{trigger.user}]{suggest(trigger.user, settings.users)}"
        )
    return trigger
