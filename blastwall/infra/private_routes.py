"""Where a secret may be sent."""

import httpx2

from blastwall_client.http import is_loopback


def is_private_route(url: httpx2.URL | str) -> bool:
    """Over https, or to this machine."""
    try:
        parsed = httpx2.URL(url)
    except httpx2.InvalidURL:
        return False
    return parsed.scheme == "https" or is_loopback(parsed.host)
