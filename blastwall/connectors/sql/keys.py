"""The `blastwall_keys` table. A write's key commits with the write, so a repeat finds it and does nothing."""

import json
from collections.abc import Callable
from datetime import UTC, datetime

import sqlalchemy as sa

from blastwall.connectors.sql.database import Database
from blastwall.domain.values import JsonObject
from blastwall.tools import Context, Refused, RetryLater

KEYS = sa.Table(
    "blastwall_keys",
    sa.MetaData(),
    sa.Column("write_key", sa.String(255), primary_key=True),
    sa.Column("run_id", sa.String(255), nullable=False),
    sa.Column("user_name", sa.String(255), nullable=False),
    sa.Column("written_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("receipt", sa.Text),
    # Names the row that an insert made, until it is undone or a later insert gets the same id.
    sa.Column("holds", sa.String(64), index=True),
)


class _Taken(Exception):
    """An earlier or a concurrent attempt has committed this key."""


def write_once(
    database: Database, ctx: Context, timeout: float, write: Callable[[sa.Connection], JsonObject]
) -> JsonObject:
    """Commit `write` together with `ctx.key`, unless that has been done. Returns the first receipt."""
    _ensure_table(database, timeout)
    try:
        with database.writing(timeout) as connection:
            _claim(connection, ctx)
            receipt = write(connection)
            connection.execute(
                KEYS.update().where(KEYS.c.write_key == ctx.key), {"receipt": json.dumps(receipt)}
            )
    except _Taken:
        return _first_receipt(database, ctx.key, timeout)
    return receipt


def find_receipt(database: Database, key: str, timeout: float) -> JsonObject | None:
    with database.reading(timeout) as connection:
        if not sa.inspect(connection).has_table(KEYS.name):
            return None
        text = connection.scalar(sa.select(KEYS.c.receipt).where(KEYS.c.write_key == key))
    return None if text is None else dict(json.loads(text))


def holder(connection: sa.Connection, row: str) -> str | None:
    """The key of the insert that made the row which now has this identity."""
    key: str | None = connection.scalar(sa.select(KEYS.c.write_key).where(KEYS.c.holds == row))
    return key


def set_holder(connection: sa.Connection, row: str, key: str | None) -> None:
    connection.execute(KEYS.update().where(KEYS.c.holds == row).values(holds=None))
    if key is not None:
        connection.execute(KEYS.update().where(KEYS.c.write_key == key).values(holds=row))


def _claim(connection: sa.Connection, ctx: Context) -> None:
    """First in the transaction, so that a concurrent attempt waits here for this one's outcome."""
    claim = {
        "write_key": ctx.key,
        "run_id": ctx.run_id,
        "user_name": ctx.user,
        "written_at": datetime.now(UTC),
    }
    try:
        connection.execute(KEYS.insert(), claim)
    except sa.exc.IntegrityError:
        raise _Taken from None


def _first_receipt(database: Database, key: str, timeout: float) -> JsonObject:
    # The write has landed, so from here on nothing may be reported as "certainly not done".
    try:
        receipt = find_receipt(database, key, timeout)
    except (Refused, RetryLater) as error:
        raise ConnectionError(f"The receipt cannot be read. {error.message}") from None
    if receipt is None:
        raise LookupError(f"{KEYS.name} refuses the key, yet holds no receipt for it.")
    return receipt


def _ensure_table(database: Database, timeout: float) -> None:
    if _exists(database, timeout):
        return
    try:
        with database.writing(timeout) as connection:
            KEYS.create(connection, checkfirst=True)
    except ConnectionError as error:  # In doubt is only this table; the write has not begun.
        raise RetryLater(str(error)) from None
    except Refused as error:
        if not _exists(database, timeout):  # Otherwise another attempt has just made it.
            raise Refused(
                f"The table {KEYS.name} is missing, and cannot be created: create it by hand, "
                f"as docs/reference/sql.md shows. {error.message}"
            ) from None


def _exists(database: Database, timeout: float) -> bool:
    with database.reading(timeout) as connection:
        return sa.inspect(connection).has_table(KEYS.name)
