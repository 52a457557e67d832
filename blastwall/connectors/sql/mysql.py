"""What MySQL needs so that a value comes back as it was."""

import math
import struct
from collections.abc import Sequence
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import AfterValidator, Field
from sqlalchemy.dialects import mysql

DIALECTS = ("mysql", "mariadb")
# Too many connections, a shutdown, a lock's timeout, a deadlock, an interruption, and a lost connection.
PASSING_ERRORS = {1040, 1053, 1205, 1213, 1317, 3024, *range(2000, 3000)}
# A value that does not fit is an error. Old rows may hold an id of 0 or a date such as 0000-00-00.
_MODE = "STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES"
_LARGEST_FLOAT = 3.4028234e38
_ENGINE = sa.text("""
    SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine)
    WHERE table_schema = coalesce(:schema, database()) AND table_name = :name AND transactions <> 'YES'
""")


def prepare(connection: Any, _: object) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"SET SESSION sql_mode = '{_MODE}'")


def unfit_for_writes(connection: sa.Connection, table: sa.Table) -> str | None:
    """Why no write to the table could keep its promise."""
    if engine := connection.scalar(_ENGINE, {"schema": table.schema, "name": table.name}):
        return f"{table.name} is a {engine} table, which has no transactions; convert it to InnoDB"
    if connection.scalar(sa.text("SELECT @@character_set_results")) != "utf8mb4":
        return "the connection would turn some characters into '?'; put charset=utf8mb4 in the URL"
    return None


def annotation_of(declared: Any) -> Any:
    """The argument's type, or None if MySQL's column is as others are."""
    if isinstance(declared, mysql.TIME):  # It holds durations too.
        return Annotated[str, Field(pattern=r"^-?[0-9]{1,3}:[0-5][0-9](:[0-5][0-9](\.[0-9]{1,6})?)?$")]
    if isinstance(declared, mysql.SET):
        members = list(declared.values)
        described = Field(description=f"Any of {', '.join(members)}, joined by commas with no space.")
        return Annotated[str, described, AfterValidator(lambda text: _in_order(text, members))]
    if isinstance(declared, mysql.BIT):
        return Annotated[int, Field(ge=0, lt=2 ** (declared.length or 1))]
    if isinstance(declared, mysql.BIGINT) and declared.unsigned:
        return Annotated[int, Field(ge=0, lt=2**64)]
    if isinstance(declared, mysql.FLOAT):
        return Annotated[float, Field(ge=-_LARGEST_FLOAT, le=_LARGEST_FLOAT)]
    return None


def respelling_type(declared: Any) -> Any:
    """A cast to this type shows a value as the column will hold it. None if it holds it as given."""
    if isinstance(declared, mysql.DATETIME | mysql.TIMESTAMP):
        return mysql.DATETIME(fsp=declared.fsp)
    return declared if isinstance(declared, mysql.TIME | mysql.JSON) else None


def is_lost_as_text(column: sa.Column[Any], declared: Any) -> sa.ColumnElement[bool] | None:
    """Whether this row's value is one that its own text would not bring back."""
    text = sa.cast(column, sa.Text)
    if isinstance(declared, mysql.TIMESTAMP):  # The hour that comes twice when clocks go back.
        return sa.func.unix_timestamp(column) != sa.func.unix_timestamp(text)
    if isinstance(declared, mysql.JSON):  # Decimals, dates and bytes that SQL has put into it.
        again = sa.cast(text, mysql.JSON)
        return sa.or_(again != column, sa.cast(again, sa.Text) != text)
    if isinstance(declared, mysql.ENUM):  # What a lax server stores for a value that is not listed.
        return column == sa.literal_column("0")
    return None


def single(number: float) -> float:
    """The nearest value that a FLOAT column holds."""
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:  # The largest one, rounded up to 3.403e38.
        return math.copysign(math.inf, number)


def shortest_single(number: float) -> float:
    """0.1 for the FLOAT that is 0.10000000149011612."""
    held = single(number)
    return next(short for digits in range(9) if single(short := float(f"{held:.{digits}e}")) == held)


def _in_order(text: str, members: Sequence[str]) -> str:
    given = set(text.split(",")) if text else set()
    if not given <= set(members):
        raise ValueError(f"must be any of {', '.join(members)}, joined by commas with no space")
    return ",".join(member for member in members if member in given)
