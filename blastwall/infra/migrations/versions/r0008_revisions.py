"""A run's revision."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("runs", sa.Column("revision", sa.Integer(), nullable=False, server_default="0"))
