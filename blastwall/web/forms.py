"""Reading a posted form, and refusing one that another site made the browser send."""

from urllib.parse import parse_qsl

from python_multipart.exceptions import FormParserError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from blastwall.api.intake import read_body, replaying
from blastwall.web.cookies import proves
from blastwall.web.page_request import PageRequest
from blastwall_client.errors import Forbidden, InvalidInput

_MOST_FIELDS, _MOST_FILES = 5_000, 20
_FOREIGN = "the form did not come from a current page of Blastwall, so nothing was done"


async def read(request: PageRequest, max_bytes: int) -> None:
    """Fill in the request's form and files."""
    if is_foreign(request):
        raise Forbidden(_FOREIGN, code="cross_site")
    body = await read_body(request.http, max_bytes)
    try:
        if request.http.headers.get("content-type", "").startswith("multipart/form-data"):
            fields = await _parts(request, body)
        else:
            fields = parse_qsl(body.decode(), True, errors="strict", max_num_fields=_MOST_FIELDS)
    except (ValueError, HTTPException, FormParserError):
        raise InvalidInput(
            f"the form is malformed, or has over {_MOST_FIELDS:,} fields or {_MOST_FILES} files"
        ) from None
    request.form = {name: value.replace("\r\n", "\n") for name, value in fields}


def check_proof(request: PageRequest) -> None:
    # A browser never adds a bearer token by itself, so such a request needs no second proof.
    by_bearer = request.user is not None and request.bearer is not None
    if not by_bearer and not proves(request.form.get("csrf"), request.form_secret, "csrf"):
        raise Forbidden(_FOREIGN, code="cross_site")


def is_foreign(request: PageRequest) -> bool:
    """Whether the browser says that another origin caused this request."""
    headers = request.http.headers
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and not request.is_own_host(headers["origin"].partition("://")[2])


async def _parts(request: PageRequest, body: bytes) -> list[tuple[str, str]]:
    fields, unread = [], Request(request.http.scope, replaying(body, request.http.receive))
    async with unread.form(max_files=_MOST_FILES) as form:
        for name, value in form.multi_items():
            if isinstance(value, str):
                fields.append((name, value))
            elif value.filename:
                request.files.append((value.filename, await value.read()))
    return fields
