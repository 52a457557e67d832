"""An outside agent names its calls, and has a webhook for settled writes."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("steps", sa.Column("client_id", sa.Text()))
    op.create_index(
        "steps_by_client_id", "steps", ["client_id"], postgresql_where=sa.text("client_id IS NOT NULL")
    )
    op.create_table(
        "webhooks",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("action_id", sa.Text(), nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
    )
    op.create_index("webhooks_due", "webhooks", ["due_at"])
