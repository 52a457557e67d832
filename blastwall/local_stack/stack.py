"""The stack that `blastwall up` owns."""

import threading
from contextlib import ExitStack
from pathlib import Path

from blastwall.local_stack.endpoints import Endpoints, published
from blastwall.local_stack.folders import explaining_os_errors, prepare_state_folder
from blastwall.local_stack.mailpit import Mailpit
from blastwall.local_stack.ownership import owning
from blastwall.local_stack.postgres import Postgres
from blastwall.local_stack.server import Server, start, stop
from blastwall.local_stack.temporal import Temporal
from blastwall_client.errors import Unavailable


class LocalStack:
    """Runs the chosen servers for the length of a `with` block, with their state in `state_folder`."""

    def __init__(
        self,
        state_folder: Path,
        *,
        postgres: bool = True,
        temporal: bool = True,
        mailpit: bool = False,
        temporal_ui: bool = False,
    ) -> None:
        self._folder = state_folder.absolute()
        self._postgres = Postgres(self._folder)
        self._temporal = Temporal(self._folder, ui=temporal_ui)
        self._mailpit = Mailpit(self._folder)
        # PostgreSQL comes last, so that the others start while its cluster is being created.
        choices = {self._temporal: temporal, self._mailpit: mailpit, self._postgres: postgres}
        self._all: list[Server] = list(choices)
        self._chosen: list[Server] = [server for server, chosen in choices.items() if chosen]
        self._cleanup: ExitStack | None = None
        self._changing = threading.Lock()  # `revive` may run in a thread while the block ends.

    def __enter__(self) -> Endpoints:
        """Install what is missing, start the servers, and return when they are ready."""
        with explaining_os_errors(), ExitStack() as cleanup:
            prepare_state_folder(self._folder)
            cleanup.enter_context(owning(self._folder))
            stop(self._all)  # Whatever a killed owner left, even of a kind that is not wanted today.
            cleanup.callback(stop, self._all)
            start(self._chosen)
            endpoints = self._endpoints()
            cleanup.enter_context(published(self._folder, endpoints))
            self._cleanup = cleanup.pop_all()
        return endpoints

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._changing, explaining_os_errors():
            cleanup, self._cleanup = self._cleanup, None
            if cleanup:
                cleanup.close()

    def revive(self) -> list[str]:
        """Restart each server that has died, on the same port, and return their names once they are ready.

        Raises `Unavailable`, after trying them all, if one does not come back. The next call tries again.
        """
        with self._changing, explaining_os_errors():
            dead = [server for server in self._chosen if self._cleanup and not server.processes.child]
            failures = []
            for server in dead:
                try:
                    stop([server])  # PostgreSQL's children can outlive it.
                    server.launch()
                    server.wait_until_ready(may_move=False)
                except Unavailable as error:
                    failures.append(error.message)
            if failures:
                raise Unavailable("\n".join(failures))
            return [server.name for server in dead]

    def _endpoints(self) -> Endpoints:
        mail = self._mailpit in self._chosen
        return Endpoints(
            database_url=self._postgres.url if self._postgres in self._chosen else None,
            temporal_address=self._temporal.address if self._temporal in self._chosen else None,
            smtp_port=self._mailpit.smtp_port if mail else None,
            mailpit_url=self._mailpit.url if mail else None,
            temporal_ui_url=self._temporal.ui_url,
        )
