"""Dumping the local database, and replacing it with a dump."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg import sql
from sqlalchemy import make_url

from blastwall.local_stack.databases import create_database
from blastwall.local_stack.postgres import Postgres
from blastwall_client.errors import Unavailable

_DRAFT = "blastwall_restoring"
_REPLACED = "blastwall_replaced"


def dump(url: str, file: Path) -> None:
    """One moment of the database, even while it is in use."""
    _run("pg_dump", url, "--format=custom", f"--file={file}")


def has_ledger(url: str) -> bool:
    with _connected(url) as connection:
        return connection.execute("SELECT to_regclass('runs') IS NOT NULL").fetchone() == (True,)


@contextmanager
def replacing(url: str, file: Path) -> Iterator[str]:
    """The URL of the dump, loaded aside. If the block ends well, it takes the database's place at once."""
    name = str(make_url(url).database)
    with _connected(make_url(url).set(database="postgres").render_as_string(hide_password=False)) as server:
        _drop(server, _DRAFT, _REPLACED)  # What an interrupted restore has left.
        try:
            draft = create_database(url, _DRAFT)
            _run("pg_restore", draft, "--no-owner", "--no-privileges", "--single-transaction", str(file))
            yield draft
            with server.transaction():
                for names in ((name, _REPLACED), (_DRAFT, name)):
                    rename = sql.SQL("ALTER DATABASE {} RENAME TO {}")
                    server.execute(rename.format(*map(sql.Identifier, names)))
        finally:
            _drop(server, _DRAFT, _REPLACED)


def _drop(server: psycopg.Connection, *names: str) -> None:
    for name in names:
        server.execute(sql.SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)").format(sql.Identifier(name)))


@contextmanager
def _connected(url: str) -> Iterator[psycopg.Connection]:
    try:
        with psycopg.connect(url, autocommit=True) as connection:
            yield connection
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0]
        raise Unavailable(f"The local database refused: {cause}") from None


def _run(program: str, url: str, *arguments: str) -> None:
    parts = make_url(url)
    place = [f"--host={parts.host}", f"--port={parts.port}", f"--username={parts.username}"]
    # The password stays off the command line, and the user's own PG variables are for other servers.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    done = subprocess.run(
        [Postgres.package.program(program), *place, f"--dbname={parts.database}", *arguments],
        env=environment | {"PGPASSWORD": parts.password or ""},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        cause = done.stderr.strip().partition("\n")[0]  # Later lines may quote rows.
        raise Unavailable(cause or f"{program} ended with status {done.returncode}")
