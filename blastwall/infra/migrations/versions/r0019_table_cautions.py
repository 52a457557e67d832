"""A table within a file keeps what a count or a sum must say, and which of its cells are merged."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("file_tables", sa.Column("cautions", JSONB(), nullable=False, server_default="[]"))
    op.add_column("file_rows", sa.Column("merged", JSONB(), nullable=False, server_default="{}"))
