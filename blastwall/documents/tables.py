"""The tables of documents and records. PostgreSQL holds them all; the search index can be rebuilt from it."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

metadata = MetaData()

# Every ingested file looks its name up here, and would scan GIN's list of pending entries each time.
_NO_PENDING_LIST = {"fastupdate": "off"}

collections = Table(
    "collections",
    metadata,
    Column("name", Text, primary_key=True),
    Column("fields", JSONB, nullable=False),  # A FieldSpec by name.
    Column("thread", Text),  # A thread's uploads are a collection of their own, so that no column name leaks.
)

# A file, a table's row, or both: a row that names a file gives that document its fields.
# An id names one text for good: a file whose text changes gets a new id.
documents = Table(
    "documents",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("collection", Text, ForeignKey("collections.name"), nullable=False),
    Column("name", Text, nullable=False),
    Column("title", Text),
    Column("readers", ARRAY(Text), nullable=False),
    Column("thread", Text),
    Column("expires_at", DateTime(timezone=True)),
    Column("text", Text, nullable=False),
    Column("fields", JSONB, nullable=False),  # A value by name.
    Column("spans", JSONB, nullable=False),  # For an extracted field, or a record's: [start, end] in `text`.
    # Where the quotes in a row's nested values stand in `text`: a list of [start, end] by label. The label
    # is the nearest key in lower case with underscores, so "Payment Terms" backs the field payment_terms.
    Column("evidence", JSONB, nullable=False, server_default="{}"),
    Column("raw", JSONB, nullable=False, server_default="{}"),  # By field: a row's value that was unreadable.
    Column("pages", ARRAY(Integer), nullable=False, server_default="{}"),  # Where each starts in `text`.
    Column("sections", JSONB, nullable=False, server_default="[]"),  # Each [number, heading, start, end].
    # The rest is set for files alone.
    Column("table_spans", JSONB, nullable=False, server_default="[]"),  # Each [start, body, end] in `text`.
    Column("notes", JSONB, nullable=False, server_default="[]"),  # What was left out, as IngestProblems.
    Column("stored_at", DateTime(timezone=True)),  # Not set by release 0.1.0, which kept no versions.
    Column("hash", Text),
    Column("recipe", Text),  # A fingerprint of the config under which the file was read.
    # The file's own `fields` and `spans`, beneath those of rows, and for each `derived` field how and whence.
    Column("extracted", JSONB),
    Column("keys", ARRAY(Text)),  # Overlap with the keys of the rows that name the file.
    Index("documents_by_name", "collection", "name"),
    Index("documents_one_file", "collection", "name", unique=True, postgresql_where=text("hash IS NOT NULL")),
    Index("documents_by_key", "keys", postgresql_using="gin", postgresql_with=_NO_PENDING_LIST),
    Index("documents_by_reader", "readers", postgresql_using="gin"),
    Index("documents_by_thread", "thread", postgresql_where=text("thread IS NOT NULL")),
)

# A file that was loaded as a table.
sheets = Table(
    "sheets",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("collection", Text, ForeignKey("collections.name"), nullable=False),
    Column("name", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Column("recipe", Text, nullable=False),
    Column("readers", ARRAY(Text), nullable=False),
    Column("thread", Text),
    Column("expires_at", DateTime(timezone=True)),
    Column("profile", JSONB, nullable=False),  # Of each column, in order: its type and what links need.
    UniqueConstraint("collection", "name"),
)

sheet_rows = Table(
    "sheet_rows",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("sheet", BigInteger, ForeignKey("sheets.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("digest", Text, nullable=False),  # A row that is loaded again unchanged keeps its record.
    Column("name", Text, nullable=False),
    Column("cells", JSONB, nullable=False),
    Column("raw", JSONB, nullable=False),
    Column("file_names", ARRAY(Text), nullable=False),  # The cells that may name a file, likeliest first.
    Column("keys", ARRAY(Text), nullable=False),
    # The file that the row describes, or the record that it became.
    Column(
        "document",
        BigInteger,
        ForeignKey("documents.id", ondelete="SET NULL", onupdate="CASCADE"),
        index=True,
    ),
    Column("removed", Boolean, nullable=False, server_default="false"),  # With its document: no record.
    Index("sheet_rows_by_key", "keys", postgresql_using="gin", postgresql_with=_NO_PENDING_LIST),
)

# The earlier texts of a file, or of a loaded table's records. They have its readers, and go with it.
document_versions = Table(
    "document_versions",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),  # The one that it had in `documents`.
    Column(
        "document", BigInteger, ForeignKey("documents.id", ondelete="CASCADE", onupdate="CASCADE"), index=True
    ),
    Column("sheet", BigInteger, ForeignKey("sheets.id", ondelete="CASCADE"), index=True),
    Column("collection", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("title", Text),
    Column("expires_at", DateTime(timezone=True)),
    Column("text", Text, nullable=False),
    Column("pages", ARRAY(Integer), nullable=False),
    Column("sections", JSONB, nullable=False),
    Column("table_spans", JSONB, nullable=False),
    Column("notes", JSONB, nullable=False),
    Column("stored_at", DateTime(timezone=True)),
    Column("hash", Text),
)

# The tables within a CSV file or a workbook. They too have its readers and its expiry, and go with it.
file_tables = Table(
    "file_tables",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column(
        "document", BigInteger, ForeignKey("documents.id", ondelete="CASCADE"), nullable=False, index=True
    ),
    Column("place", Text, nullable=False),  # Such as "Sales, table 2". Empty for a file's only table.
    Column("title", Text, nullable=False),
    Column("columns", JSONB, nullable=False),  # Each [name, type], in order.
    Column("head", Text, nullable=False),  # The title and the header, as the document's text has them.
    Column(
        "cautions", JSONB, nullable=False, server_default="[]"
    ),  # Sentences that go with a count or a sum.
)

file_rows = Table(
    "file_rows",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("table", BigInteger, ForeignKey("file_tables.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("fields", JSONB, nullable=False),
    # By field: the first row of a merged cell that holds a number.
    Column("merged", JSONB, nullable=False, server_default="{}"),
    Column("start", Integer, nullable=False),
    Column("text", Text, nullable=False),
)

chunks = Table(
    "chunks",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("document", BigInteger, ForeignKey("documents.id"), nullable=False, index=True),
    Column("start", Integer, nullable=False),
    Column("page", Integer),
    Column("section", Text),
    Column("heading", Text, nullable=False),  # Indexed with the text, and not shown.
    Column("text", Text, nullable=False),  # A copy: cutting it from a long document would unpack all of that.
    Column("lead", Integer, nullable=False, server_default="0"),  # Of `text`: a table's repeated head.
    Column("digest", LargeBinary, nullable=False, index=True),  # Of heading and text.
    Column("embedded_by", Text, nullable=False, server_default=""),
    Index("chunks_by_model", "embedded_by", "id"),
)

vectors = Table(
    "vectors",
    metadata,
    Column("model", Text, primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
    Column("vector", LargeBinary, nullable=False),  # Little-endian 16-bit floats, of length 1.
)

# What an index follows: the last change of each chunk. One whose chunk is gone says to delete it.
chunk_changes = Table(
    "chunk_changes",
    metadata,
    Column("revision", BigInteger, Identity(), primary_key=True),
    Column("chunk", BigInteger, nullable=False, unique=True),
    Column("at", DateTime(timezone=True), nullable=False, server_default=text("clock_timestamp()")),
)

# One row, from the first ingest on.
index_state = Table(
    "index_state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("installation", Text, nullable=False),  # Tells its collections from others' on a Qdrant server.
    Column("epoch", Integer, nullable=False, server_default="0"),  # Raised to have every index rebuilt.
    Column("horizon", BigInteger, nullable=False, server_default="0"),  # Deletions up to here are forgotten.
    Column("embedder", Text),  # The one process that fills vectors in, until its lease ends.
    Column("lease", DateTime(timezone=True)),
    Column("trouble", Text),  # Why it cannot, if so.
)

staged_files = Table(
    "staged_files",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
    Column("expires_at", DateTime(timezone=True), nullable=False, index=True),
)
