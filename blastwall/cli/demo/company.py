"""The sample company: its systems, and a Blastwall that runs beside them as ordinary processes."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any, LiteralString

import httpx2
import psycopg

from blastwall.client import Client
from blastwall.infra.settings import load_settings
from blastwall.ledger.ledger import open_ledger
from blastwall.local_stack import LocalStack
from blastwall.local_stack.databases import create_database
from blastwall.service.access import tokens
from blastwall_client.errors import Unavailable
from blastwall_client.places import STATE_FOLDER, URL_FILE

PEOPLE = {"ana": "sales", "ben": "sales", "lee": "lead and operator", "ivy": "auditor"}
SAMPLE = Path(__file__).parent / "sample"
_PATIENCE_SECONDS = 120
_LINK_SECONDS = 86400


class Process:
    """A `blastwall` command in the background, with its output in a log file."""

    def __init__(self, folder: Path, *command: str) -> None:
        self._command, self._log = [sys.executable, "-m", "blastwall", *command], folder / f"{command[0]}.log"
        self.start()

    def start(self) -> None:
        with self._log.open("a") as log:
            self._child = subprocess.Popen(
                self._command, cwd=self._log.parent, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def check(self) -> None:
        if self._child.poll() is not None:
            raise Unavailable(f"`blastwall {self._log.stem}` has stopped:\n{self._log.read_text()[-2000:]}")


@dataclass(frozen=True)
class Company:
    folder: Path
    url: str
    mailpit_url: str
    tokens: dict[str, str]
    sign_in_links: dict[str, str]
    clients: dict[str, Client]
    worker: Process
    database: psycopg.Connection[Any]

    def sql(self, statement: LiteralString, *values: object) -> Any:
        """Go to the company's database directly, as its people do. Returns the first value, if any."""
        cursor = self.database.execute(statement, values)
        return next(iter(cursor), [None])[0] if cursor.description else None

    def mails_sent(self) -> int:
        return int(httpx2.get(f"{self.mailpit_url}/api/v1/messages", trust_env=False).json()["total"])


@contextmanager
def founded(folder: Path) -> Iterator[Company]:
    with ExitStack() as cleanup:
        local = cleanup.enter_context(LocalStack(folder / STATE_FOLDER, mailpit=True))
        assert local.database_url and local.mailpit_url  # noqa: PT018 (they narrow types)
        url = create_database(local.database_url, "company")
        database = cleanup.enter_context(psycopg.connect(url, autocommit=True))
        database.execute((SAMPLE / "company.sql").read_bytes())
        config = Template((SAMPLE / "blastwall.toml").read_text())
        (folder / "blastwall.toml").write_text(config.substitute(database_url=url, smtp_port=local.smtp_port))
        (folder / "policy.csv").write_bytes((SAMPLE / "policy.csv").read_bytes())

        api, worker = Process(folder, "serve", "--port", "0"), Process(folder, "worker")
        cleanup.callback(api.kill)
        cleanup.callback(worker.kill)
        address = folder / STATE_FOLDER / URL_FILE
        wait_until("the API is ready", lambda: address.exists() and address.read_text(), api, worker)
        api_url = address.read_text()
        issued, links = asyncio.run(_admit_people(local.database_url, folder))
        clients = {name: cleanup.enter_context(Client(api_url, token)) for name, token in issued.items()}
        yield Company(folder, api_url, local.mailpit_url, issued, links, clients, worker, database)


def wait_until(what: str, is_so: Callable[[], object], *processes: Process) -> None:
    until = time.monotonic() + _PATIENCE_SECONDS
    while not is_so():
        for process in processes:
            process.check()
        if time.monotonic() > until:
            raise Unavailable(f"the demo gave up waiting until {what}")
        time.sleep(0.05)


async def _admit_people(database_url: str, folder: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Each one's token and sign-in link. A link needs the API's address, so the API must be up."""
    settings = load_settings(folder)
    async with open_ledger(database_url) as ledger:
        issued = {name: await tokens.issue(ledger, name) for name in PEOPLE}
        links = {name: await tokens.sign_in_link(ledger, settings, name, _LINK_SECONDS) for name in PEOPLE}
        return issued, links
