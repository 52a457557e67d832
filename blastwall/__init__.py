"""Blastwall lets an AI agent act on ticketing, CRM and mail systems with a bounded blast radius."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from blastwall.client import Client
    from blastwall.tools import (
        Conflict,
        Context,
        Credential,
        Link,
        Preview,
        Refused,
        RetryLater,
        Toolkit,
        Write,
    )
    from blastwall_client import AsyncClient, BlastwallError

__all__ = [
    "AsyncClient",
    "BlastwallError",
    "Client",
    "Conflict",
    "Context",
    "Credential",
    "Link",
    "Preview",
    "Refused",
    "RetryLater",
    "Toolkit",
    "Write",
]

_HOMES = {
    "Client": "blastwall.client",
    "AsyncClient": "blastwall_client",
    "BlastwallError": "blastwall_client",
}


def __getattr__(name: str) -> object:
    # Loaded on first use, so that the command line and Temporal's sandbox import only what they need.
    if name not in __all__:
        raise AttributeError(f"module 'blastwall' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "blastwall.tools")), name)
