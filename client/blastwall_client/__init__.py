"""The Python client of Blastwall. It needs none of the server's packages."""

from importlib import import_module
from typing import TYPE_CHECKING

from blastwall_client.errors import BlastwallError

if TYPE_CHECKING:
    from blastwall_client.clients import AsyncClient, Client

__all__ = ["AsyncClient", "BlastwallError", "Client"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that a command which needs only the errors starts quickly.
    if name not in __all__:
        raise AttributeError(f"module 'blastwall_client' has no attribute {name!r}")
    return getattr(import_module("blastwall_client.clients"), name)
