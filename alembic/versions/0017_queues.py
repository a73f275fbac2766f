"""Runs and workers name their Celery queues."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.alter_column("runs", "lane", new_column_name="queue")
    op.execute("ALTER INDEX runs_lane_due_at_idx RENAME TO runs_queue_due_at_idx")
    op.execute("UPDATE runs SET queue = 'tickets' WHERE queue = 'messages'")
    # These rows are only heartbeats, and each worker writes its own again within seconds.
    op.execute("DELETE FROM workers")
    op.add_column("workers", sa.Column("queues", ARRAY(sa.Text()), nullable=False))
