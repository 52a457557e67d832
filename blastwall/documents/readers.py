"""Who may read a document. Every query of documents includes `may_read`."""

from sqlalchemy import ColumnElement, FromClause, and_, func, or_

from blastwall.documents.tables import documents
from blastwall.domain.readers import Reader
from blastwall.tools import Context


def reader_of(ctx: Context) -> Reader:
    return Reader(ctx.user, ctx.roles, f"{ctx.user}/{ctx.thread}" if ctx.thread else None, ctx.collections)


def may_read(reader: Reader, table: FromClause = documents) -> ColumnElement[bool]:
    """`table` is `documents` or an alias of it."""
    columns = table.c
    shared: ColumnElement[bool] = columns.thread.is_(None)
    if reader.collections is not None:
        shared = and_(shared, columns.collection.in_(reader.collections))
    return and_(
        columns.readers.overlap(reader.subjects),
        or_(shared, columns.thread == reader.thread) if reader.thread else shared,
        is_unexpired(table),
    )


def is_unexpired(table: FromClause) -> ColumnElement[bool]:
    return or_(table.c.expires_at.is_(None), table.c.expires_at > func.now())
