"""A write that was not done can need attention and be proposed again, and notifications can be read."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    for column in (
        sa.Column("approved_at", sa.DateTime(timezone=True)),
        sa.Column("deferrals", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("held", sa.Boolean(), nullable=False, server_default="false"),
        sa.Column("needs_attention", sa.Boolean(), nullable=False, server_default="false"),
        sa.Column("again_of", sa.Text()),
        sa.Column("proposed_again", sa.Text()),
    ):
        op.add_column("actions", column)
    op.create_index(
        "actions_needing_attention", "actions", ["id"], postgresql_where=sa.text("needs_attention")
    )
    op.add_column("installation", sa.Column("halted_at", JSONB(), nullable=False, server_default="{}"))
    # The notifications from before count as read by everybody.
    op.add_column(
        "notifications", sa.Column("read_by", sa.ARRAY(sa.Text()), nullable=False, server_default="{*}")
    )
    op.alter_column("notifications", "read_by", server_default="{}")
