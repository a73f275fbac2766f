"""The installation remembers its extensions' checks."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("installation", sa.Column("required_checks", ARRAY(sa.Text()), nullable=False, server_default="{}"))
