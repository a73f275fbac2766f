"""Memory, the history of actions, and links to a ticket's events."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "memories",
        sa.Column("message_id", sa.BigInteger(), sa.ForeignKey("messages.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("gist", sa.Text(), nullable=False),
        sa.Column("encoder", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.Column("forgotten", sa.Boolean(), nullable=False),
    )
    op.add_column("tickets", sa.Column("background", postgresql.JSONB()))
    op.create_index("tickets_customer_key_number_idx", "tickets", ["customer_key", "number"])
    for name in ("customer_key", "target"):
        op.add_column("outbox", sa.Column(name, sa.Text()))
        op.create_index(f"outbox_{name}_idx", "outbox", [name], postgresql_where=sa.text(f"{name} IS NOT NULL"))
    op.add_column("installation", sa.Column("feed_secret", sa.Text()))
    op.execute("UPDATE installation SET feed_secret = gen_random_uuid()::text || gen_random_uuid()::text")
    op.alter_column("installation", "feed_secret", nullable=False)
