"""Where an API is, and how a person's token goes with a request."""

from contextlib import suppress

import httpx2

from blastwall.connectors.openapi.description import Description, Unsupported, prose
from blastwall.connectors.openapi.operations import PATH_SLOT
from blastwall.domain.values import JsonObject
from blastwall_client.errors import InvalidInput

_TOKEN_NAMES = ("authorization", "token", "access_token", "api_key", "apikey")


def described_url(api: Description) -> str:
    """It may be a path alone, or empty."""
    root = api.root
    with suppress(AttributeError, LookupError, TypeError):
        if api.is_swagger:
            schemes = root.get("schemes") or ["https"]
            origin = (
                f"{'https' if 'https' in schemes else 'http'}://{root['host']}" if root.get("host") else ""
            )
            return prose(origin + root.get("basePath", ""), 500)
        server = root["servers"][0]
        return prose(
            PATH_SLOT.sub(lambda slot: str(server["variables"][slot[1]]["default"]), server["url"]), 500
        )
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
        return url.copy_with(path="/" + httpx2.URL(described).path.strip("/")) if url.path == "/" else url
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
