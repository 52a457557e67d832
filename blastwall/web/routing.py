"""What every page goes through: sign-in, the form's checks, errors as pages, and the security headers."""

import json
from collections.abc import Awaitable, Callable

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from blastwall.api.problems import problem_of
from blastwall.domain import limits
from blastwall.web import forms
from blastwall.web.page_request import PageRequest
from blastwall.web.rendering import url
from blastwall_client.errors import Unauthenticated

Handler = Callable[..., Awaitable[Response]]
"""Takes the request, and the path's parameters by name."""

_FORM_BYTES = 4 * limits.PAYLOAD_BYTES  # Percent-encoding triples a payload.
_PUBLIC_FORM_BYTES = 10_000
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
                response = await self._answer(request, handler, max_bytes)
                request.cookies.apply(response)
                response.headers.update(_HEADERS)
                return response

            self.routes.append(Route(path, endpoint, methods=[method], include_in_schema=False))
            return handler

        return register

    async def _answer(self, request: PageRequest, handler: Handler, max_bytes: int) -> Response:
        try:
            if not self._public:
                await request.authenticate()
            if request.http.method == "POST":
                await forms.receive(request, max_bytes)
            return await handler(request, **request.http.path_params)
        except ClientDisconnect:
            raise
        except Exception as error:  # noqa: BLE001 (answered as a page)
            return _refusal(request, error, public=self._public)


def status_of(error: Exception) -> int:
    return problem_of(error).status_code


def _refusal(request: PageRequest, error: Exception, *, public: bool) -> Response:
    is_page = request.http.method != "POST" and request.bearer is None
    if isinstance(error, Unauthenticated) and is_page and not public:
        return request.go(url("/signin", back=request.here))
    if isinstance(error, Unauthenticated) and request.bearer is None and not public:
        error = Unauthenticated("your session has ended, and nothing was done; sign in again")
    problem = problem_of(error)
    response = request.page("error", problem.status_code, problem=json.loads(bytes(problem.body)))
    for name in ("WWW-Authenticate", "Retry-After"):
        if name in problem.headers:
            response.headers[name] = problem.headers[name]
    return response
