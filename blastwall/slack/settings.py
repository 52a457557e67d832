"""The [slack] table of blastwall.toml."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StrictBool

from blastwall.domain.people import ROLE_PREFIX, is_role
from blastwall.infra.config_tables import Place
from blastwall.infra.private_routes import is_private_route
from blastwall.infra.settings import Section, secret

_PLACE = Place("slack")


def _check_role(role: str) -> str:
    if not is_role(role) or role.lower() == ROLE_PREFIX:
        raise ValueError('must be a role, such as "role:leads"')
    return role.lower()


def _check_channel(channel: str) -> str:
    if not re.fullmatch(r"[CG][A-Z0-9]{2,30}", channel):
        raise ValueError("must be a channel's id, such as C0123456789, and not its name")
    return channel


def _check_base_url(url: str) -> str:
    parts = urlsplit(url)
    if not (parts.hostname and parts.scheme in ("https", "http") and is_private_route(url)):
        raise ValueError(
            "must begin with https://, or with http:// on loopback, as the tokens are sent to it"
        )
    return url.rstrip("/") + "/"


class ChannelSettings(Section):
    id: Annotated[str, AfterValidator(_check_channel)]
    """The channel's id, such as "C0123456789"."""
    show_payloads: StrictBool
    """Whether whole requests are posted. Everybody in the channel reads them, whatever the policy says."""


class SlackSettings(Section):
    mode: Literal["socket", "http"] = "socket"
    """"socket" needs no public address. With "http", Slack must reach `/slack/interactions`."""
    bot_token_env: str = "SLACK_BOT_TOKEN"  # noqa: S105 (a variable's name)
    """The environment variable that holds the bot token."""
    app_token_env: str = "SLACK_APP_TOKEN"  # noqa: S105
    """The environment variable that holds the app token, for the mode "socket"."""
    signing_secret_env: str = "SLACK_SIGNING_SECRET"  # noqa: S105
    """The environment variable that holds the signing secret, for the mode "http"."""
    match_email: StrictBool = True
    """Whether a user who has no `ids.slack` is known by their mail address."""
    channels: dict[Annotated[str, AfterValidator(_check_role)], ChannelSettings] = Field(default_factory=dict)
    """The channel of each role, under a name such as "role:leads"."""
    base_url: Annotated[str, AfterValidator(_check_base_url)] = "https://slack.com/api/"
    """The address of Slack's Web API."""

    @property
    def bot_token(self) -> str:
        return self._secret("bot_token_env", "xoxb-")

    @property
    def inbound_secret(self) -> str:
        """What this mode needs for clicks to come in: the app's token, or the signing secret."""
        if self.mode == "socket":
            return self._secret("app_token_env", "xapp-")
        return self._secret("signing_secret_env", "")

    def _secret(self, key: str, prefix: str) -> str:
        variable = getattr(self, key)
        value = secret(variable, str(_PLACE / key)).strip()
        if not re.fullmatch(f"{prefix}[!-~]+", value):
            raise (_PLACE / key).error(
                f"{variable} must hold one word{prefix and f' that begins with {prefix}'}"
            )
        return value


def load_slack_settings(table: Mapping[str, Any]) -> SlackSettings:
    """Also checks that the secrets are there."""
    settings = _PLACE.parse(SlackSettings, table)
    _ = settings.bot_token, settings.inbound_secret
    return settings
