"""How to get into a Temporal server: TLS, a client certificate, an API key."""

from pathlib import Path
from typing import Any

from temporalio.service import TLSConfig

from blastwall.infra.settings import Settings, secret
from blastwall_client.errors import ConfigError
from blastwall_client.places import CONFIG_FILE

_PLACE = f"{CONFIG_FILE}: temporal"
_HUNG_UP = "it hung up, and may want TLS or a client certificate; see temporal.tls and cert_file"
# The SDK has one type for every failure to connect, and its text is a dump of nested Rust errors.
_HINTS = {
    "InvalidCertificate": "its certificate is not trusted; see temporal.ca_file and server_name",
    "Unauthenticated": "it wants a valid API key; see temporal.api_key_env",
    "PermissionDenied": "it refuses this key or certificate for the namespace",
    "InvalidContentType": "it does not speak TLS",
    "ConnectionRefused": "nothing listens there",
    "dns error": "its name is not known",
    '"transport error"': _HUNG_UP,
    "connection closed": _HUNG_UP,
}


def connection_options(settings: Settings) -> dict[str, Any]:
    """For `Client.connect`, or ConfigError."""
    temporal = settings.temporal
    options: dict[str, Any] = {"namespace": temporal.namespace}
    needing_tls = ("api_key_env", "ca_file", "cert_file", "key_file", "server_name")
    given = [key for key in needing_tls if getattr(temporal, key)]
    if not (given or temporal.tls):
        return options
    if temporal.tls is False:
        raise ConfigError(f"{_PLACE}.{given[0]}: it needs TLS, so leave `tls = false` out")
    if not settings.temporal_address:
        raise ConfigError(f"{_PLACE}.address: missing; the local stack's Temporal takes no TLS and no key")
    if (temporal.cert_file is None) != (temporal.key_file is None):
        raise ConfigError(f"{_PLACE}: give both cert_file and key_file, or neither")
    options["tls"] = TLSConfig(
        server_root_ca_cert=_pem(settings.folder, temporal.ca_file, "ca_file"),
        client_cert=_pem(settings.folder, temporal.cert_file, "cert_file"),
        client_private_key=_pem(settings.folder, temporal.key_file, "key_file"),
        domain=temporal.server_name,
    )
    if variable := temporal.api_key_env:
        key = secret(variable, f"{_PLACE}.api_key_env").strip()
        if not (key.isascii() and key.isprintable()):
            raise ConfigError(f"{_PLACE}.api_key_env: {variable} holds a character that HTTP cannot carry")
        # Temporal Cloud routes by this header, also the calls that name no namespace.
        options |= {"api_key": key, "rpc_metadata": {"temporal-namespace": temporal.namespace}}
    return options


def hint_from(error: Exception) -> str:
    """Why a connection failed, to follow a sentence that says so."""
    return next((f": {hint}" for sign, hint in _HINTS.items() if sign in str(error)), "")


def _pem(folder: Path, path: Path | None, key: str) -> bytes | None:
    if path is None:
        return None
    try:
        content = (folder / path).read_bytes()
    except OSError as error:
        raise ConfigError(f"{_PLACE}.{key}: cannot read {path}: {error.strerror}") from None
    if b"-----BEGIN " not in content:
        raise ConfigError(f"{_PLACE}.{key}: {path} is not a PEM file")
    return content
