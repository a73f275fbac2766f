"""Categories, examples and classifiers."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "categories",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("priority", sa.Text, nullable=False),
        sa.Column("policy", sa.Text, nullable=False),
        sa.Column("threshold", sa.Double, nullable=False),
        sa.CheckConstraint("policy IN ('review', 'auto', 'person')", name="policy"),
        sa.CheckConstraint("threshold BETWEEN 0 AND 1", name="threshold"),
    )
    op.create_table(
        "examples",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column(
            "category", sa.Text, sa.ForeignKey("categories.name", onupdate="CASCADE", ondelete="CASCADE"), index=True
        ),
        sa.Column("ticket_id", sa.Uuid, unique=True),
        sa.Column("digest", sa.Text),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False),
        sa.Column("question", sa.Text),
        sa.Column("language", sa.Text),
        sa.Column("vector", sa.LargeBinary),
        sa.Column("encoder", sa.Text),
    )
    op.create_table(
        "classifier_versions",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False),
        sa.Column("encoder", sa.Text, nullable=False),
        sa.Column("example_count", sa.Integer, nullable=False),
        sa.Column("training_seconds", sa.Double, nullable=False),
        sa.Column("examples_digest", sa.Text, nullable=False),
        sa.Column("articles_digest", sa.Text, nullable=False),
        sa.Column("articles_revision", sa.BigInteger, nullable=False),
        sa.Column("weights", sa.LargeBinary),
    )
    # Weights barely compress, and trying takes longer than writing them.
    op.execute("ALTER TABLE classifier_versions ALTER COLUMN weights SET STORAGE EXTERNAL")
