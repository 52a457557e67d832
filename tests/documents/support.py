"""Short ways to fill a library and to look into it."""

from functools import partial
from pathlib import Path

import pytest
from sqlalchemy import select

from blastwall.documents.destinations import Destination
from blastwall.documents.ingest import TableOptions
from blastwall.documents.readers import may_read
from blastwall.documents.store import listing
from blastwall.documents.tables import documents, sheets
from blastwall.domain.readers import Reader

ANA = Reader("ana", ["role:legal"])
BO = Reader("bo")
DATA = Path(__file__).parents[3] / "shared/data"

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data is not in ../shared/data")


async def put(library, name, content, to="docs", readers=None, table=None):
    data = content.encode() if isinstance(content, str) else content
    to = Destination.shared(to, readers) if isinstance(to, str) else to
    return await library.ingest(to, name, await library.stage(data), table)


async def put_table(library, name, content, to="docs", readers=None, **options):
    return await put(library, name, content, to, readers, TableOptions(**options))


async def found(library, query, reader=ANA, **options):
    """The names of the documents, best first."""
    return [item.document for item in (await library.search(reader, query, **options)).items]


async def set_readers(library, collection, readers, names=None):
    """As a user does it, by ingesting the same files and tables again."""
    for table, options in ((documents, None), (sheets, TableOptions())):
        stored = select(*table.c["name", "hash"]).where(table.c.collection == collection)
        for name, digest in await _rows(library, stored.where(table.c.hash.is_not(None))):
            if names is None or name in names:
                result = await library.ingest(Destination.shared(collection, readers), name, digest, options)
                assert result.outcome != "failed", result.cause


async def documents_of(library, reader=ANA):
    return await _rows(library, select(documents).where(may_read(reader)).order_by(documents.c.id))


async def fields(library, reader=ANA, collection=None):
    rows = await documents_of(library, reader)
    return {row.name: row.fields for row in rows if collection in (None, row.collection)}


async def offered_tools(library, reader):
    return await library.database.transact(partial(listing.offered_tools, reader))


async def readable(library, reader, ids):
    return await library.database.transact(partial(listing.readable, reader, ids))


async def _rows(library, query):
    return await library.database.transact(lambda connection: connection.execute(query).all())
