"""A whole Blastwall in this process, with a database of its own on real servers."""

import secrets
from contextlib import ExitStack, closing
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Self

import psycopg
from anyio.from_thread import start_blocking_portal

from blastwall.api.server import listen
from blastwall.app import serve_app
from blastwall.client import Client
from blastwall.infra.database import Database
from blastwall.infra.settings import load_settings
from blastwall.local_stack import Endpoints
from blastwall.local_stack.databases import create_database
from blastwall.service.access import tokens
from blastwall.tools import Toolkit
from blastwall.wiring import Installation, Project, connect
from blastwall.worker import working
from blastwall_client.places import make_state_folder


class Rig:
    """Runs the project in `folder` for the length of a `with` block, with `toolkits` beside its own.

    The tools run in the test's process, so the test can look at their receiver directly.
    With `now`, the policy's conditions see that time. With `env`, that environment's file is laid over
    the config; BLASTWALL_ENV chooses none here.
    """

    def __init__(
        self,
        folder: Path,
        servers: Endpoints,
        *toolkits: Toolkit,
        worker: bool = True,
        now: datetime | None = None,
        env: str = "",
    ) -> None:
        if servers.database_url is None or servers.temporal_address is None:
            raise ValueError("a Rig needs both PostgreSQL and Temporal")
        self.folder, self._env = folder, env
        self.temporal_address = servers.temporal_address
        self.database_url = _new_ledger(servers.database_url)
        self._toolkits, self._with_worker, self._now = toolkits, worker, now
        self._clients: dict[str, Client] = {}
        self._cleanup, self._worker = ExitStack(), ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._portal = cleanup.enter_context(start_blocking_portal())
            self._api = self._connect(cleanup, self._toolkits)
            listener = cleanup.enter_context(listen("127.0.0.1", 0))
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            make_state_folder(self._api.settings.state_folder)
            self._api.settings.url_file.write_text(self.url)
            server = serve_app(self._api, listener)
            cleanup.enter_context(self._portal.wrap_async_context_manager(server))
            cleanup.enter_context(self._worker)
            if self._with_worker:
                self.start_worker()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        for client in self._clients.values():
            client.close()
        self._api.engine.stopping = True
        self._cleanup.close()

    def start_worker(self, *toolkits: Toolkit) -> None:
        """It reads the config afresh, as after a deploy. `toolkits` replace those that the Rig was given."""
        installation = self._connect(self._worker, toolkits or self._toolkits)
        self.catalog = installation.engine.catalog
        self._worker.enter_context(self._portal.wrap_async_context_manager(working(installation)))

    def stop_worker(self) -> None:
        self._worker.close()

    def token(self, user: str, *, for_agent: bool = False, agent: str | None = None) -> str:
        ledger = self._api.engine.ledger
        if for_agent or agent:
            return self._portal.call(tokens.issue_for_agent, ledger, self._api.settings, user, agent)
        return self._portal.call(tokens.issue, ledger, user)

    def sign_in_link(self, user: str) -> str:
        return self._portal.call(tokens.sign_in_link, self._api.engine.ledger, self._api.settings, user)

    def client(self, user: str) -> Client:
        if user not in self._clients:
            self._clients[user] = Client(self.url, self.token(user))
        return self._clients[user]

    def _connect(self, cleanup: ExitStack, toolkits: tuple[Toolkit, ...]) -> Installation:
        project = Project.load(load_settings(self.folder, self._env), *toolkits)
        connected = connect(project, self.database_url, self.temporal_address)
        installation = cleanup.enter_context(self._portal.wrap_async_context_manager(connected))
        installation.engine.fixed_now = self._now
        return installation


def _new_ledger(server_url: str) -> str:
    """A copy of an empty one, as copying is far quicker than migrating."""
    name = secrets.token_hex(8)
    url = create_database(server_url, f"rig_{name}", _empty_ledger(server_url))
    with psycopg.connect(url) as connection:
        connection.execute("UPDATE installation SET id = %s", [name])
    return url


@cache
def _empty_ledger(server_url: str) -> str:
    name = f"empty_{secrets.token_hex(8)}"
    with closing(Database(create_database(server_url, name))) as database, start_blocking_portal() as portal:
        portal.call(database.migrate)
    return name
