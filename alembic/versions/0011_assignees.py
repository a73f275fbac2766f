"""Finding the tickets of a person who leaves, without reading all the others."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    assigned = sa.text("assignee_id IS NOT NULL")
    op.create_index("tickets_assignee_id_idx", "tickets", ["assignee_id"], postgresql_where=assigned)
