"""Where an API is, and how a person's token goes with a request."""

import re
from contextlib import suppress
from urllib.parse import unquote

import httpx2

from blastwall.connectors.openapi.description import Description, Unsupported, prose
from blastwall.connectors.openapi.operations import PATH_SLOT
from blastwall.domain.values import JsonObject
from blastwall_client.errors import InvalidInput

_ORIGIN = re.compile(r"^([^/]*//[^/]*|\{[^/]*\})")
_TOKEN_NAMES = ("authorization", "token", "access_token", "api_key", "apikey")


def described_url(api: Description) -> str:
    """It may be a path alone, or empty. A variable with no default stays in its braces."""
    root = api.root
    with suppress(AttributeError, LookupError, TypeError):
        if api.is_swagger:
            schemes = root.get("schemes") or ["https"]
            origin = (
                f"{'https' if 'https' in schemes else 'http'}://{root['host']}" if root.get("host") else ""
            )
            return prose(f"{origin}/{(root.get('basePath') or '').lstrip('/')}".rstrip("/"), 500)
        server = root["servers"][0]
        defaults = {name: one.get("default") for name, one in (server.get("variables") or {}).items()}
        known = {name: str(value) for name, value in defaults.items() if value is not None}
        return prose(PATH_SLOT.sub(lambda slot: known.get(slot[1], slot[0]), server["url"]), 500)
    return ""


def base_url(api: Description, given: str | None) -> httpx2.URL:
    """A given URL with no path gets the description's."""
    described = described_url(api)
    if not given and "://" not in described:
        raise InvalidInput(f"{api.path.name} does not say where the API is. Add --url https://HOST")
    try:
        url = httpx2.URL(given or described)
        if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
            raise httpx2.InvalidURL("")
        if url.path == "/":  # The described host may be a placeholder, which no parser takes.
            url = url.copy_with(path="/" + _ORIGIN.sub("", described).strip("/"))
        if slot := PATH_SLOT.search(unquote(str(url))):
            raise InvalidInput(f"the server's {slot[0]} has no value. Give the whole URL with --url")
        return url
    except httpx2.InvalidURL:
        what = "--url" if given else f"the server in {api.path.name}, which --url can replace,"
        raise InvalidInput(
            f"{what} must be a URL such as https://example.com, with no password or query"
        ) from None


def token_names(api: Description) -> set[str]:
    """The parameters that carry a secret, which a model must never choose."""
    return {
        *_TOKEN_NAMES,
        *(str(one.get("name")).lower() for one in _schemes(api) if one.get("type") == "apiKey"),
    }


def token_keys(api: Description) -> JsonObject | None:
    """The connector's keys for sending a pasted token. None if the description has no way that fits."""
    ways: dict[int, JsonObject] = {}
    for scheme in _schemes(api):
        kind = str(scheme.get("scheme" if scheme.get("type") == "http" else "type")).lower()
        header = str(scheme.get("name")) if kind == "apikey" and scheme.get("in") == "header" else ""
        if kind == "bearer" or header.lower() == "authorization":
            ways[0] = {}
        elif header:
            ways.setdefault(1, {"credential_header": header})
        elif kind == "basic":
            ways[2] = {"credential_scheme": "Basic"}
        elif kind in ("oauth2", "openidconnect"):
            ways[3] = {}
    return ways[min(ways)] if ways else None


def _schemes(api: Description) -> list[JsonObject]:
    with suppress(AttributeError, LookupError, TypeError, Unsupported):
        schemes = (
            api.root["securityDefinitions"] if api.is_swagger else api.root["components"]["securitySchemes"]
        )
        return [api.follow(scheme) for scheme in schemes.values()]
    return []
