"""What keeps pages, erasure and the end of an outage quick on a large installation."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("installation", sa.Column("erasures", sa.Integer(), nullable=False, server_default="0"))
    by_guests = sa.text("author = 'customer' AND actor IS NOT NULL")
    op.create_index("messages_actor_idx", "messages", ["actor"], postgresql_where=by_guests)
    naming_addresses = sa.text("kind IN ('rule_added', 'rule_removed', 'recipients_set', 'remark')")
    op.create_index("events_kind_idx", "events", ["kind"], postgresql_where=naming_addresses)
    op.create_index("outbox_sources_idx", "outbox", [sa.text("(draft -> 'sources'::text)")], postgresql_using="gin")
    op.add_column("outbox", sa.Column("early_tries", sa.Integer(), nullable=False, server_default="5"))
    op.drop_index("outbox_due_at_idx", "outbox")
    pending = sa.text("state = 'pending'")
    op.create_index("outbox_turn_idx", "outbox", [sa.text("(actor IS NULL)"), "due_at"], postgresql_where=pending)
