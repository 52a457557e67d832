"""A write names the earlier tries that it follows, so that a late answer to one of them can stop it."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.add_column("actions", sa.Column("earlier_tries", ARRAY(sa.Text())))
    op.execute("""
        WITH RECURSIVE chain (id, earlier) AS (
            SELECT id, again_of FROM actions WHERE again_of IS NOT NULL
            UNION
            SELECT chain.id, again_of FROM chain JOIN actions ON actions.id = earlier
            WHERE again_of IS NOT NULL
        )
        UPDATE actions SET earlier_tries = found.ids
        FROM (SELECT id, array_agg(earlier) AS ids FROM chain GROUP BY id) AS found
        WHERE actions.id = found.id
    """)
    op.create_index(
        "actions_by_earlier_try",
        "actions",
        ["earlier_tries"],
        postgresql_using="gin",
        postgresql_where=sa.text("earlier_tries IS NOT NULL"),
    )
