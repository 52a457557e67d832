"""An undo stores what it found at each record, so that it can be held to its preview."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("undos", sa.Column("merge", sa.Boolean(), nullable=False, server_default="false"))
    op.add_column("undos", sa.Column("finding", sa.Text()))
    op.add_column("undos", sa.Column("checked", sa.String(32)))
