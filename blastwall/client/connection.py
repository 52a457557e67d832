"""The small client, with short forms for the calls that only the server's package has."""

from typing import Any, TypeVar

from pydantic import BaseModel

from blastwall_client import exchanges
from blastwall_client.clients import Client
from blastwall_client.views import Page

_View = TypeVar("_View", bound=BaseModel)


class Connected(Client):
    def _list(self, page: type[Page[_View]], path: str, **query: Any) -> list[_View]:
        return self._run(exchanges.pages(page, path, **query))

    def _get(self, view: type[_View], path: str, /, **query: object) -> _View:
        return self._run(exchanges.get(view, path, **query))

    def _post(self, view: type[_View], path: str, /, **body: object) -> _View:
        return self._run(exchanges.post(view, path, **body))

    def _send(self, view: type[_View], method: str, path: str, **options: Any) -> _View:
        return self._run(exchanges.send(view, method, path, **options))
