"""The installation's own row."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "installation",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("demo", sa.Boolean, nullable=False),
        sa.Column("generation", sa.BigInteger, nullable=False),
        sa.Column("guidance", sa.Text, nullable=False),
        sa.Column("auto_send_stopped", sa.Boolean, nullable=False),
        sa.Column("trust", postgresql.JSONB, nullable=False),
        sa.Column("commitments", postgresql.JSONB, nullable=False),
        sa.Column("webhook_secret", sa.Text, nullable=False),
        sa.Column("reply_secret", sa.Text, nullable=False),
        sa.CheckConstraint("id = 1", name="single_row"),
    )
