"""The target that the gate saw, where a receipt has named another."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

# A content is 16 bytes of salt and then JSON, which PostgreSQL does not read if it spells a NUL.
_PROPOSAL = r"replace(convert_from(substring(body FROM 17), 'UTF8'), '\u0000', '\ufffd')::json"


def upgrade() -> None:
    op.add_column("actions", sa.Column("previewed_target", sa.Text(), nullable=True))
    op.execute(  # Only totals of money read it.
        f"UPDATE actions SET previewed_target = nullif({_PROPOSAL} ->> 'target', target) "  # noqa: S608 (a constant)
        "FROM contents WHERE contents.hash = actions.proposal AND amount IS NOT NULL"
    )
    op.create_index(
        "actions_by_previewed_target",
        "actions",
        ["previewed_target"],
        postgresql_where=sa.text("previewed_target IS NOT NULL AND amount IS NOT NULL"),
    )
