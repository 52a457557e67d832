"""OAuth 2, for a person's or Blastwall's own access to other systems. Authlib is imported on first use."""

import time
from typing import Any

import httpx2

from blastwall.domain.values import JsonObject
from blastwall.infra.private_routes import is_private_route
from blastwall.infra.settings import ApplicationSettings, OAuthSettings, secret
from blastwall_client.errors import ConfigError, Forbidden, Unavailable
from blastwall_client.http import new_client

TIMEOUT_SECONDS = 10
_RENEW_EARLY_SECONDS = 300
_application_tokens: dict[ApplicationSettings, tuple[str, float]] = {}
"""Each with the time until which it is used."""


def authorization_url(settings: OAuthSettings, redirect_uri: str, state: str, verifier: str) -> str:
    with _client(settings, redirect_uri=redirect_uri, scope=" ".join(settings.scopes) or None) as client:
        url, _ = client.create_authorization_url(
            settings.authorize_url, state=state, code_verifier=verifier, **settings.authorize_params
        )
    return str(url)


def check_application(settings: OAuthSettings | ApplicationSettings, place: str) -> None:
    secret(settings.client_secret_env, f"{place}.client_secret_env")
    if not is_private_route(settings.token_url):
        raise ConfigError(f"{place}.token_url: must be https, since a secret goes with it")


def application_token(settings: ApplicationSettings, timeout: float) -> tuple[str, bool]:
    """An access token by the client credentials grant, and whether it is a new one. It blocks."""
    token, until = _application_tokens.get(settings, ("", 0))
    if time.time() < until:
        return token, False
    tokens = exchange(
        settings, min(timeout, TIMEOUT_SECONDS), grant_type="client_credentials", scope=settings.scope
    )
    _application_tokens[settings] = (
        tokens["access_token"],
        (tokens.get("expires_at") or 0) - _RENEW_EARLY_SECONDS,
    )
    return tokens["access_token"], True


def forget_token(settings: ApplicationSettings) -> None:
    _application_tokens.pop(settings, None)


def exchange(
    settings: OAuthSettings | ApplicationSettings, timeout: float = TIMEOUT_SECONDS, /, **grant: str
) -> JsonObject:
    """Tokens for a grant, such as a code or a refresh token. Forbidden if it is no good. It blocks."""
    from authlib.integrations.httpx_client import OAuthError

    try:
        with _client(settings, timeout=timeout) as client:
            tokens = dict(client.fetch_token(settings.token_url, **grant))
    except OAuthError as error:
        if error.error in ("temporarily_unavailable", "server_error", "invalid_client"):
            raise Unavailable(f"the token server answered {error.error}") from None
        raise Forbidden(f"the token server answered {error.error}") from None
    except (httpx2.HTTPError, ValueError, TypeError) as error:
        raise Unavailable(f"the token server gave no usable answer ({type(error).__name__})") from None
    if not isinstance(tokens.get("access_token"), str):
        raise Unavailable("the token server gave no access token")
    return tokens


def _client(settings: OAuthSettings | ApplicationSettings, **options: Any) -> Any:
    from authlib.integrations.httpx_client import OAuth2Client

    return new_client(
        OAuth2Client,
        settings.client_id,
        secret(settings.client_secret_env, "a credential's client_secret_env"),
        token_endpoint_auth_method="client_secret_post",  # noqa: S106 (a method's name)
        code_challenge_method="S256",
        **options,
    )
