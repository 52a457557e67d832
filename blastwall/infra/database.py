"""PostgreSQL: transactions and migrations."""

import asyncio
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import Any, TypeVar

import psycopg
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from blastwall_client.errors import ConfigError, Unavailable

_T = TypeVar("_T")

_CONNECTIONS = 8
_KEPT_FOR_URGENT_WORK = 3
_TRIES = 3
_SLOW_SECONDS = 2
_FROZEN_SECONDS = 5
_MIGRATION_LOCK = 0xB1A57
_MIGRATIONS = Path(__file__).parent / "migrations"
# A frozen process would otherwise hold its run's lock, or the kill switch's, for ever. No transaction
# spans a remote call, so a healthy one never comes near this.
_SESSION_SETUP = "SET idle_in_transaction_session_timeout = '15s'; SET timezone = 'UTC'"
_is_urgent = ContextVar("is_urgent", default=False)


@contextmanager
def urgently(is_urgent: bool = True) -> Iterator[None]:
    """Transactions in this block do not queue behind those of hundreds of busy runs."""
    token = _is_urgent.set(is_urgent)
    try:
        yield
    finally:
        _is_urgent.reset(token)


class Database:
    def __init__(self, url: str) -> None:
        self._url = _parse_url(url)
        self._engine = create_engine(
            self._url,
            pool_size=_CONNECTIONS,
            max_overflow=0,
            pool_use_lifo=True,
            hide_parameters=True,
            isolation_level="READ COMMITTED",
            connect_args={"connect_timeout": 5},
        )
        event.listen(self._engine, "connect", _set_up_session)
        self._reader = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        self._threads = ThreadPoolExecutor(_CONNECTIONS - _KEPT_FOR_URGENT_WORK, "database")
        self._urgent_threads = ThreadPoolExecutor(_KEPT_FOR_URGENT_WORK, "database")
        self._probe: asyncio.Task[bool] | None = None
        self._probed_at = 0.0

    async def transact(self, work: Callable[[Connection], _T]) -> _T:
        """Run `work` in one transaction. It is a plain function, so it cannot await a remote call.

        It may be run again after a deadlock or a lost connection. After Unavailable, it may have committed.
        """
        return await self._submit(self._engine, work)

    async def read(self, work: Callable[[Connection], _T]) -> _T:
        """With no BEGIN and COMMIT. Each query sees the latest commits, as it does in a transaction."""
        return await self._submit(self._reader, work)

    async def connect_listener(self) -> psycopg.AsyncConnection[Any]:
        url = self._url.set(drivername="postgresql").render_as_string(hide_password=False)
        return await psycopg.AsyncConnection.connect(url, autocommit=True, connect_timeout=5)

    async def migrate(self) -> None:
        await self.transact(_migrate)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._urgent_threads.shutdown(cancel_futures=True)
        self._engine.dispose()

    def transact_blocking(self, work: Callable[[Connection], _T]) -> _T:
        return _run(self._engine, work, _Job())

    async def _submit(self, engine: Engine, work: Callable[[Connection], _T]) -> _T:
        job, loop = _Job(), asyncio.get_running_loop()
        threads = self._urgent_threads if _is_urgent.get() else self._threads
        result = loop.run_in_executor(threads, copy_context().run, _run, engine, work, job)
        try:
            while not (await asyncio.wait([result], timeout=_SLOW_SECONDS))[0]:
                if await self._is_frozen() and not result.done():
                    job.cut_off()
                    raise _unavailable(engine, "it does not answer")
            return result.result()
        finally:
            job.is_wanted = False
            result.cancel()

    async def _is_frozen(self) -> bool:
        """A long transaction and a frozen server look alike, so a new connection is asked."""
        if self._probe is None or (self._probe.done() and time.monotonic() - self._probed_at > _SLOW_SECONDS):
            self._probe, self._probed_at = asyncio.create_task(self._times_out()), time.monotonic()
        return await asyncio.shield(self._probe)

    async def _times_out(self) -> bool:
        try:
            async with asyncio.timeout(_FROZEN_SECONDS), await self.connect_listener() as connection:
                await connection.execute("SELECT 1")
        except (TimeoutError, psycopg.errors.ConnectionTimeout):
            return True
        except psycopg.Error:  # It has answered, if only with a refusal.
            pass
        return False


class _Job:
    """One transaction, as its caller and its thread share it."""

    def __init__(self) -> None:
        self.is_wanted = True
        """Once the caller has given up, it is rolled back, so that it cannot take effect later."""
        self._socket: int | None = None
        self._lock = threading.Lock()

    @contextmanager
    def using(self, connection: Connection) -> Iterator[None]:
        driver: Any = connection.connection.driver_connection
        self._socket = driver.pgconn.socket
        try:
            yield
        finally:
            with self._lock:
                self._socket = None

    def cut_off(self) -> None:
        """Free the thread that waits for the server."""
        self.is_wanted = False
        with self._lock, suppress(OSError):
            if self._socket is not None:
                with socket.socket(fileno=os.dup(self._socket)) as duplicate:
                    duplicate.shutdown(socket.SHUT_RDWR)


def _run(engine: Engine, work: Callable[[Connection], _T], job: _Job) -> _T:
    tries = 0
    while True:
        tries += 1
        safe_to_repeat = False
        try:
            with engine.connect() as connection, job.using(connection):
                safe_to_repeat = True
                connection.begin()
                result = _carry_out(work, connection)
                safe_to_repeat = False
                if not job.is_wanted:
                    raise _unavailable(engine, "its caller has given up")
                connection.commit()
                return result
        except DBAPIError as error:
            if not (isinstance(error, OperationalError) or error.connection_invalidated):
                raise
            if not (safe_to_repeat and job.is_wanted) or tries == _TRIES:
                raise _unavailable(engine, str(error.orig).partition("\n")[0]) from None


def _unavailable(engine: Engine, cause: str) -> Unavailable:
    return Unavailable(f"PostgreSQL at {engine.url.host}:{engine.url.port or 5432} is unavailable: {cause}")


def _carry_out(work: Callable[[Connection], _T], connection: Connection) -> _T:
    try:
        return work(connection)
    except psycopg.Error as error:  # From a Prepared statement, which SQLAlchemy does not see.
        driver: Any = connection.connection.driver_connection
        if driver.closed or driver.broken:
            connection.invalidate(error)
            connection.engine.dispose()  # After a restart, the pool's other connections are dead too.
        elif not isinstance(error, psycopg.OperationalError):
            raise
        raise OperationalError(None, None, error) from None


def _parse_url(url: str) -> URL:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        parsed = None
    if parsed is None or parsed.get_backend_name() not in ("postgresql", "postgres"):
        raise ConfigError("the database's URL must look like postgresql://user:password@host:5432/name")
    return parsed.set(drivername="postgresql+psycopg")


def _set_up_session(connection: psycopg.Connection[Any], _record: object) -> None:
    connection.execute(_SESSION_SETUP)
    connection.commit()


def _is_up_to_date(connection: Connection) -> bool:
    """Revisions are numbered from 0001, one to a file. Anything else is left to Alembic."""
    if not connection.scalar(text("SELECT to_regclass('alembic_version')")):
        return False
    latest = f"{len(list((_MIGRATIONS / 'versions').glob('*.py'))):04}"
    return bool(connection.scalar(text("SELECT version_num FROM alembic_version")) == latest)


def _migrate(connection: Connection) -> None:
    if _is_up_to_date(connection):
        return
    from alembic import command, config, util  # Slow to import, and seldom needed.

    # Processes that start together take turns, and the later ones find nothing to do.
    connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
    connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(settings, "head")
    except util.CommandError as error:
        raise ConfigError(f"the database is from a later release of Blastwall: {error}") from None
    except DBAPIError as error:
        if isinstance(error, OperationalError):
            raise
        cause = str(error.orig).partition("\n")[0]
        raise ConfigError(
            f"cannot create the tables; Blastwall needs a database of its own: {cause}"
        ) from None
