"""The clients for outgoing HTTP. They honour proxy variables and trust the system's authorities."""

import ipaddress
import logging
import math
import os
import ssl
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, TypeVar
from urllib.request import getproxies, proxy_bypass

import httpx2

from blastwall_client.errors import ConfigError

_Client = TypeVar("_Client")
# Secrets may go to this machine without TLS, so a proxy must never get those requests.
_NO_PROXY = ("all://localhost", "all://127.0.0.0/8", "all://[::1]")

logging.getLogger("httpx2").setLevel(logging.WARNING)  # At INFO it logs each URL, which may hold a key.


def new_client(kind: Callable[..., _Client], *arguments: Any, **options: Any) -> _Client:
    """`kind` is httpx2's Client or AsyncClient, or a class that passes its options on to one."""
    try:
        return kind(*arguments, **client_options(), **options)
    except (ImportError, ValueError):  # Their messages may quote the proxy's password.
        raise ConfigError(
            "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY names a proxy that cannot be used; "
            "give one like http://proxy.example.com:3128"
        ) from None


def client_options() -> dict[str, Any]:
    """For a library that makes its own httpx2 client."""
    return {"verify": tls(), "mounts": dict.fromkeys(_NO_PROXY)}


def proxy_for(url: str) -> str | None:
    """For a library that does not use httpx2."""
    parsed = httpx2.URL(url)
    if is_loopback(parsed.host) or proxy_bypass(parsed.netloc.decode()):
        return None
    return getproxies().get(parsed.scheme)


def parse_retry_after(header: str | None) -> float | None:
    """In seconds, whether the header has a number or a date."""
    with suppress(ValueError):
        return seconds if 0 <= (seconds := float(header or "")) < math.inf else None
    with suppress(ValueError, TypeError, OverflowError):
        return max((parsedate_to_datetime(header or "") - datetime.now(UTC)).total_seconds(), 0)
    return None


def tls() -> ssl.SSLContext:
    return _tls(os.environ.get("SSL_CERT_FILE"))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@cache  # Loading the authorities is slow.
def _tls(named_file: str | None) -> ssl.SSLContext:
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        raise ConfigError(f"SSL_CERT_FILE names {named_file}, which cannot be used: {error}") from None
