"""An erased user keeps the names of the fields that they had, so that no deny on those is lifted."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    for name in ("erased_fields", "erased_claims"):
        op.add_column("users", sa.Column(name, ARRAY(sa.Text()), nullable=False, server_default="{}"))
