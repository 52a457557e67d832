"""A run's own id may hold a slash. In a path it is written %2F, and must not divide the path."""

from urllib.parse import unquote

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

_UNDECODED = "blastwall.undecoded"


class KeepSlashes:
    """Routes such a path before it is decoded."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        raw = scope.get("raw_path", b"")
        if raw.startswith(b"/v1/runs/") and b"%2f" in raw.lower():
            scope["path"], scope[_UNDECODED] = raw.decode(errors="replace"), True
        await self._app(scope, receive, send)


async def decode_parameters(request: Request) -> None:
    if request.scope.get(_UNDECODED):
        request.scope["path_params"] = {name: unquote(value) for name, value in request.path_params.items()}
