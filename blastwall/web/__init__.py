"""The web app: server-rendered pages onto the use cases."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.staticfiles import StaticFiles

from blastwall.web.pages import ROUTES
from blastwall.web.rendering import STATIC
from blastwall.web.routing import no_such_page
from blastwall.wiring import Installation


@asynccontextmanager
async def mounted(app: FastAPI, installation: Installation) -> AsyncIterator[None]:
    if installation.settings.oidc:
        from blastwall.web.oidc import Provider

        app.state.sign_in_provider = Provider(installation.settings, installation.settings.oidc)
    app.router.routes.extend(ROUTES)
    for status in (404, 405):
        app.add_exception_handler(status, no_such_page)
    app.mount("/static", StaticFiles(directory=STATIC))
    yield
