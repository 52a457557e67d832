"""Timing each request, under its route's template: a path or a query may hold anything."""

from http import HTTPMethod, HTTPStatus

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blastwall.infra.telemetry import Work, is_observed, measured, traceparent


class Measuring:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not is_observed() or scope["type"] != "http" or scope["path"] in ("/healthz", "/livez"):
            await self._app(scope, receive, send)
            return
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "OTHER"
        work = Work("request", method, parent=traceparent(Headers(scope=scope).get("traceparent")))

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                status = message["status"]
                work.name = f"{method} {getattr(scope.get('route'), 'path', 'other')}"
                work.outcome, work.failed = str(status), status >= HTTPStatus.INTERNAL_SERVER_ERROR
                if status == HTTPStatus.OK:  # Only then is it a run's id, and not some stranger's text.
                    work.run_id = scope.get("path_params", {}).get("run_id")
            await send(message)

        with measured(work):
            await self._app(scope, receive, noting)
