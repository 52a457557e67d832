"""What every page goes through: sign-in, the form's checks, refusals, and the security headers.

A handler of a form ends with `request.go`, and refuses by raising. The browser is then sent back to the page
that had the form, where the refusal stands above what was typed.
"""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from blastwall.api.problems import problem_of
from blastwall.domain import limits
from blastwall.domain.validation import BadFields
from blastwall.service.access import drafts
from blastwall.web import forms
from blastwall.web.cookies import Cookie
from blastwall.web.drafts import Draft
from blastwall.web.page_request import PageRequest
from blastwall.web.rendering import url
from blastwall_client.errors import BlastwallError, InvalidInput, NotFound, Unauthenticated, Unavailable

Handler = Callable[..., Awaitable[Response]]
"""Takes the request, and the path's parameters by name."""

_FORM_BYTES = 4 * limits.PAYLOAD_BYTES  # Percent-encoding triples a payload.
_PUBLIC_FORM_BYTES = 10_000
_RESUME_SECONDS = 3600
_ENDED = "your session had ended, so nothing was done"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Pages:
    """Routes that need a signed-in person, unless they are declared public."""

    def __init__(self, *, public: bool = False) -> None:
        self.routes: list[Route] = []
        self._public = public

    def get(self, path: str) -> Callable[[Handler], Handler]:
        return self._register("GET", path, 0)

    def post(self, path: str, max_bytes: int = _FORM_BYTES) -> Callable[[Handler], Handler]:
        return self._register("POST", path, _PUBLIC_FORM_BYTES if self._public else max_bytes)

    def _register(self, method: str, path: str, max_bytes: int) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            async def endpoint(http: Request) -> Response:
                request = PageRequest(http)
                return _finished(request, await self._answer(request, handler, max_bytes))

            self.routes.append(Route(path, endpoint, methods=[method], include_in_schema=False))
            return handler

        return register

    async def _answer(self, request: PageRequest, handler: Handler, max_bytes: int) -> Response:
        try:
            if request.http.method == "POST":
                await self._receive(request, max_bytes)
            elif not self._public:
                await request.authenticate()
                await request.load_draft()
            response = await handler(request, **request.http.path_params)
        except ClientDisconnect:
            raise
        except Exception as error:  # noqa: BLE001 (answered as a page)
            if not self._public and request.bearer is None:
                return await _refusal(request, error)
            problem = problem_of(error)
            if request.bearer is not None and request.form:  # It has no page to go back to.
                request.draft = request.as_draft().model_copy(
                    update={"refusal": _body_of(problem)["message"]}
                )
            return _error_page(request, problem)
        if key := request.form.get("draft"):  # Back must not show the refusal of a form that has now worked.
            with suppress(Unavailable):
                await drafts.discard(request.installation.engine, key)
        return response

    async def _receive(self, request: PageRequest, max_bytes: int) -> None:
        try:
            if not self._public:
                await request.authenticate()
        except (Unauthenticated, Unavailable):
            if request.bearer is None:  # What was typed can still be given back.
                with suppress(BlastwallError):
                    await forms.read(request, max_bytes)
            raise
        await forms.read(request, max_bytes)
        forms.check_proof(request)


async def no_such_page(http: Request, error: Exception) -> Response:
    """For an address that no route takes. Programs get a problem, and browsers a page."""
    if "text/html" not in http.headers.get("accept", "") or http.url.path.startswith("/v1/"):
        return problem_of(error)
    request = PageRequest(http)
    with suppress(BlastwallError):
        await request.authenticate()
    return _finished(request, _error_page(request, problem_of(NotFound("there is no page at this address"))))


def _finished(request: PageRequest, response: Response) -> Response:
    request.cookies.apply(response)
    response.headers.update(_HEADERS)
    return response


async def _refusal(request: PageRequest, error: Exception) -> Response:
    is_form, has_ended = (
        request.http.method == "POST",
        isinstance(error, Unauthenticated) and not request.user,
    )
    if has_ended and not is_form:
        return request.go(url("/signin", back=request.here))
    if has_ended and request.path == "/signout" and request.form:
        return request.go("/signin", "You are signed out.")
    problem = problem_of(Unauthenticated(_ENDED) if has_ended else error)
    draft = request.as_draft().model_copy(
        update={
            "status": 200 if has_ended else problem.status_code,
            "refusal": _body_of(problem)["message"],
            "errors": _errors_of(error),
        }
    )
    if not (address := await _keep(request, draft)):
        if is_form:
            request.draft = draft
        return _error_page(request, problem)
    if not has_ended:
        return request.go(f"{address}#refusal")
    request.cookies.set(Cookie.RESUME, address, _RESUME_SECONDS)
    return request.go(url("/signin", back=address, after="ended"))


async def _keep(request: PageRequest, draft: Draft) -> str | None:
    """The address of the form's page with the draft in it. None if the request came from no form."""
    if request.http.method == "POST":
        page = request.form.get("page", "")
    else:  # A search form leads to its own page.
        is_search = request.user and request.query and not (request.is_refresh or "draft" in request.query)
        page = request.referrer if is_search and request.referrer.partition("?")[0] == request.path else ""
        page = "" if page == request.here else page
    with suppress(Unavailable):
        return await request.keep(draft, page) if page else None
    return None


def _errors_of(error: Exception) -> dict[str, str]:
    if isinstance(error, BadFields):
        return error.fields
    name, colon, cause = error.message.partition(": ") if isinstance(error, InvalidInput) else ("", "", "")
    return {name: cause} if colon and name.isidentifier() else {}


def _body_of(problem: Response) -> dict[str, str]:
    return dict(json.loads(bytes(problem.body)))


def _error_page(request: PageRequest, problem: Response) -> Response:
    response = request.page("error", problem.status_code, problem=_body_of(problem))
    for name in ("WWW-Authenticate", "Retry-After"):
        if name in problem.headers:
            response.headers[name] = problem.headers[name]
    return response
