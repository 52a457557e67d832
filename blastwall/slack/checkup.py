"""What `blastwall doctor` asks of Slack. It posts nothing."""

from blastwall.slack.settings import SlackSettings
from blastwall.slack.workspace import SlackError, Workspace
from blastwall_client.errors import ConfigError, Unavailable

_SCOPES = {"chat:write", "im:write", "im:history"}
_EMAIL_SCOPES = {"users:read", "users:read.email"}
_CAUSES = {
    "not_in_channel": "the app is not in it; invite it",
    "channel_not_found": "there is no such channel, or it is private and the app has not been invited",
    "missing_scope": "the app lacks the scope channels:history or groups:history",
}


async def check(settings: SlackSettings) -> str:
    workspace = Workspace(settings)
    try:
        granted = await workspace.scopes()
    except SlackError as error:
        raise _failure("the bot token", error) from None
    needed = _SCOPES | _EMAIL_SCOPES if settings.match_email else _SCOPES
    problems = []
    if granted is not None and needed - granted:
        problems.append(f"the app lacks these scopes: {', '.join(sorted(needed - granted))}")
    if settings.mode == "socket":
        try:
            await workspace.socket_address(settings.inbound_secret)
        except SlackError as error:
            problems.append(_failure("the app-level token", error).message)
    for role, channel in settings.channels.items():
        try:
            await workspace.check_channel(channel.id)
        except SlackError as error:
            problems.append(f"the channel {channel.id} of {role}: {_CAUSES.get(error.code, error.message)}")
    if problems:
        raise ConfigError("; ".join(problems))
    tokens = "both tokens" if settings.mode == "socket" else "the bot token"
    return f"Slack takes {tokens}" + (", and the app is in each channel" if settings.channels else "")


def _failure(what: str, error: SlackError) -> Unavailable:
    cause = "cannot be reached just now" if error.may_pass else f"does not take {what}"
    return Unavailable(f"Slack {cause}: {error.code}")
