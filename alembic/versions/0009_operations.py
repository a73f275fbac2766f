"""Shadow mode, backups and restores, problems of the installation, and the guided set-up."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    moment = sa.DateTime(timezone=True)
    for table, name in (
        ("installation", "shadow"),
        ("installation", "held"),
        ("installation", "set_up"),
        ("backtests", "is_sample"),
    ):
        op.add_column(table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("installation", sa.Column("created_at", moment, nullable=False, server_default=sa.func.now()))
    op.add_column("installation", sa.Column("backed_up_at", moment))
    op.add_column("installation", sa.Column("restored_at", moment))
    op.add_column("channel_health", sa.Column("failing_since", moment))
    op.create_index("rules_ticket_id_idx", "rules", ["ticket_id"])
