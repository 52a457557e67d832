"""PostgreSQL: transactions and migrations."""

import asyncio
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import Any, TypeVar

import psycopg
import structlog
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from blastwall_client.errors import ConfigError, Unavailable

_T = TypeVar("_T")

_CONNECTIONS = 8
_OUTSIDE_THE_POOL = 2  # One listens, and one asks whether the server is frozen.
_KEPT_FOR_URGENT_WORK = 3
_TRIES = 3
_SLOW_SECONDS = 2
_FROZEN_SECONDS = 5
_MIGRATION_LOCK = 0xB1A57
_MIGRATIONS = Path(__file__).parent / "migrations"
# A frozen process would otherwise hold its run's lock, or the kill switch's, for ever. No transaction
# spans a remote call, so a healthy one never comes near this.
_SESSION_SETUP = "SET idle_in_transaction_session_timeout = '15s'; SET timezone = 'UTC'"
_SERVER_PROCESS = text("SELECT pg_backend_pid()")
_NO_ANSWER = (
    "it takes a connection and then gives no answer, as a pooler does whose pool is full. Allow "
    f"{_CONNECTIONS + _OUTSIDE_THE_POOL} connections for each API and worker, and as many again for "
    "commands; in PgBouncer, that is default_pool_size"
)
_is_urgent = ContextVar("is_urgent", default=False)
_log = structlog.get_logger()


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
        # Ahead of SQLAlchemy's own first queries, which would wait for a full pooler with no time limit.
        event.listen(self._engine, "connect", _set_up_session, insert=True)
        self._reader = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        self._threads = ThreadPoolExecutor(_CONNECTIONS - _KEPT_FOR_URGENT_WORK, "database")
        self._urgent_threads = ThreadPoolExecutor(_KEPT_FOR_URGENT_WORK, "database")
        self._probe: asyncio.Task[str | None] | None = None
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

    def check_pooler(self, *, reserve: bool = False) -> None:
        """Refuse a pooler that is not in session mode. With `reserve`, also one without room for a process.

        The pool then keeps its connections, so a shortage shows at the start and not under load.
        """
        try:
            with ExitStack() as held:
                connections = [held.enter_context(self._reader.connect())]
                if _is_direct(connections[0]):
                    return
                while len(connections) < (_CONNECTIONS + _OUTSIDE_THE_POOL if reserve else 2):
                    if reserve and len(connections) <= _OUTSIDE_THE_POOL:
                        connections[-1].detach()
                    connections.append(held.enter_context(self._reader.connect()))
                if not _keep_their_sessions(connections):
                    raise ConfigError(
                        f"the connection pooler at {_address(self._engine)} must be in session mode, since "
                        "Blastwall uses LISTEN and session settings; in PgBouncer, set pool_mode = session"
                    )
        except DBAPIError as error:
            raise _unavailable(self._engine, str(error.orig).partition("\n")[0]) from None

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
                if (cause := await self._why_frozen()) and not result.done():
                    job.cut_off()
                    raise _unavailable(engine, cause)
            return result.result()
        finally:
            job.is_wanted = False
            result.cancel()

    async def _why_frozen(self) -> str | None:
        """A long transaction and a frozen server look alike, so a new connection is asked."""
        if self._probe is None or (self._probe.done() and time.monotonic() - self._probed_at > _SLOW_SECONDS):
            self._probe, self._probed_at = asyncio.create_task(self._try_new_connection()), time.monotonic()
        return await asyncio.shield(self._probe)

    async def _try_new_connection(self) -> str | None:
        try:
            async with asyncio.timeout(_FROZEN_SECONDS):
                connection = await self.connect_listener()
            async with connection:
                with _expecting_an_answer(connection.fileno()):
                    await connection.execute("SELECT 1")
        except _NoAnswerError:
            return _NO_ANSWER
        except (TimeoutError, psycopg.errors.ConnectionTimeout):
            return "it does not answer"
        except psycopg.Error:  # It has answered, if only with a refusal.
            pass
        return None


class _NoAnswerError(psycopg.OperationalError):
    pass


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
    return Unavailable(f"PostgreSQL at {_address(engine)} is unavailable: {cause}")


def _address(engine: Engine) -> str:
    return f"{engine.url.host}:{engine.url.port or 5432}"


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
    with _expecting_an_answer(connection.fileno()):
        connection.execute(_SESSION_SETUP)
        connection.commit()


@contextmanager
def _expecting_an_answer(descriptor: int) -> Iterator[None]:
    """For a connection's first query. A full pooler signs a client in, and then keeps it waiting."""
    is_late = threading.Event()

    def hang_up() -> None:
        is_late.set()
        with suppress(OSError):
            duplicate.shutdown(socket.SHUT_RDWR)

    with socket.socket(fileno=os.dup(descriptor)) as duplicate:
        timer = threading.Timer(_FROZEN_SECONDS, hang_up)
        timer.start()
        try:
            yield
        except psycopg.OperationalError:
            if not is_late.is_set():
                raise
            _log.warning("database_gives_no_answer", cause=_NO_ANSWER)
            raise _NoAnswerError(_NO_ANSWER) from None
        finally:
            timer.cancel()
            timer.join()


def _is_direct(connection: Connection) -> bool:
    """A pooler greets its client with a made-up process id."""
    driver: Any = connection.connection.driver_connection
    return bool(connection.scalar(_SERVER_PROCESS) == driver.info.backend_pid)


def _keep_their_sessions(connections: list[Connection]) -> bool:
    """Each has a server process to itself. The second round runs backwards, to catch a round robin."""
    processes = {connection: connection.scalar(_SERVER_PROCESS) for connection in connections}
    return len(set(processes.values())) == len(connections) and all(
        connection.scalar(_SERVER_PROCESS) == processes[connection] for connection in reversed(connections)
    )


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
