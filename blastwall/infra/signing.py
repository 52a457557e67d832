"""The secrets with which webhooks are signed, whether they come in or go out."""

from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from blastwall.infra.settings import secret
from blastwall_client.errors import ConfigError

_SHORTEST = 16


def signing_secret(variable: str, place: str) -> str:
    if len(text := secret(variable, place)) < _SHORTEST:
        raise ConfigError(f"{place}: the secret in {variable} needs at least {_SHORTEST} characters")
    return text


def standard_webhook(variable: str, place: str) -> Webhook:
    try:
        return Webhook(signing_secret(variable, place))
    except (ValueError, EmptyWebhookSecretError):
        raise ConfigError(f'{place}: the secret in {variable} is not "whsec_" and base64') from None
