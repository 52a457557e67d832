"""The keys that every connector to a REST system has in blastwall.toml."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, TypeVar

import httpx2
from pydantic import AfterValidator, BaseModel, Field

from blastwall.infra.config_tables import Place
from blastwall.infra.settings import Section
from blastwall_client.http import is_loopback

_Options = TypeVar("_Options", bound=BaseModel)


def is_private_route(url: httpx2.URL) -> bool:
    """Whether a secret may travel to it."""
    return url.scheme == "https" or is_loopback(url.host)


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

    def each_tool(
        self, place: Place, kinds: Mapping[str, type[_Options]]
    ) -> Iterator[tuple[Place, str, _Options]]:
        """Its place, its name, and its table checked as the settings that its `do` picks."""
        for name, tool in self.tools.items():
            here = place / "tools" / name
            yield here, name, here.parse((here / "do").choose(tool.get("do"), kinds), tool)
