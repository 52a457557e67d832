"""The keys that every connector to a REST system has in blastwall.toml."""

from typing import Annotated, Any

import httpx2
from pydantic import AfterValidator, Field

from blastwall.infra.private_routes import is_private_route
from blastwall.infra.settings import Section


def _check_url(text: str) -> str:
    try:
        url = httpx2.URL(text)
    except httpx2.InvalidURL:
        raise ValueError("is not a valid URL") from None
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or set("?#") & set(text):
        raise ValueError('must be a URL such as "https://example.com", with no password and no query')
    if not is_private_route(url):
        raise ValueError("must be https, since a credential goes with it")
    return text.rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_check_url)]


class RestSettings(Section):
    url: BaseUrl
    """The service's address. It must be https, except on loopback."""
    credential: str
    """A name in `[credentials]`, and in each user's `ids`. Reads use it too."""
    tools: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """The tools, by name."""
