"""Documents keep their earlier versions, their notes, and the rows of their tables."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("documents", sa.Column("table_spans", JSONB(), nullable=False, server_default="[]"))
    op.add_column("documents", sa.Column("notes", JSONB(), nullable=False, server_default="[]"))
    op.add_column("documents", sa.Column("stored_at", sa.DateTime(timezone=True)))
    op.add_column("chunks", sa.Column("lead", sa.Integer(), nullable=False, server_default="0"))
    key = "sheet_rows_document_fkey"
    op.drop_constraint(key, "sheet_rows")
    op.create_foreign_key(
        key, "sheet_rows", "documents", ["document"], ["id"], ondelete="SET NULL", onupdate="CASCADE"
    )
    op.create_table(
        "document_versions",
        sa.Column("id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column(
            "document",
            sa.BigInteger(),
            sa.ForeignKey("documents.id", ondelete="CASCADE", onupdate="CASCADE"),
            index=True,
        ),
        sa.Column("sheet", sa.BigInteger(), sa.ForeignKey("sheets.id", ondelete="CASCADE"), index=True),
        sa.Column("collection", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("title", sa.Text()),
        sa.Column("expires_at", sa.DateTime(timezone=True)),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("pages", sa.ARRAY(sa.Integer()), nullable=False),
        sa.Column("sections", JSONB(), nullable=False),
        sa.Column("table_spans", JSONB(), nullable=False),
        sa.Column("notes", JSONB(), nullable=False),
        sa.Column("stored_at", sa.DateTime(timezone=True)),
        sa.Column("hash", sa.Text()),
    )
    op.create_table(
        "file_tables",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        _owner("document", "documents.id"),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("columns", JSONB(), nullable=False),
        sa.Column("head", sa.Text(), nullable=False),
    )
    op.create_table(
        "file_rows",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        _owner("table", "file_tables.id"),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("fields", JSONB(), nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
    )


def _owner(name: str, key: str) -> sa.Column[int]:
    return sa.Column(
        name, sa.BigInteger(), sa.ForeignKey(key, ondelete="CASCADE"), nullable=False, index=True
    )
