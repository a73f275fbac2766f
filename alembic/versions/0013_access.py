"""Receipts for the console's posts, owners of tokens and links, and one sender to a rule."""

import re

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "receipts",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("answer", JSONB(none_as_null=True)),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()),
        sa.PrimaryKeyConstraint("key", name="receipts_pkey"),
    )
    op.create_index("receipts_created_at_idx", "receipts", ["created_at"])
    # Stored tokens and links get no owner, and so belong to the installation.
    op.add_column("api_tokens", sa.Column("owner_id", sa.BigInteger()))
    op.create_foreign_key("api_tokens_owner_id_fkey", "api_tokens", "users", ["owner_id"], ["id"], ondelete="CASCADE")
    op.add_column("sign_in_links", sa.Column("maker_id", sa.BigInteger()))
    op.create_foreign_key("sign_in_links_maker_id_fkey", "sign_in_links", "users", ["maker_id"], ["id"])
    _split_sender_rules()


def _split_sender_rules() -> None:
    """Splits a sender rule that was typed as a list or with a name, and so never matched, into one for each address."""
    rules = sa.table("rules", *map(sa.column, ("field", "pattern", "action", "assignee_id", "ticket_id")))
    stored = [dict(row) for row in op.get_bind().execute(sa.select(rules).order_by(sa.column("id"))).mappings()]
    split = [rule | {"pattern": pattern} for rule in stored for pattern in _patterns(rule)]
    if split != stored:
        # The first rule that matches applies, so all are stored anew to keep their order.
        op.execute(rules.delete())
        op.get_bind().execute(rules.insert(), split)


def _patterns(rule: dict) -> list[str]:
    pattern = rule["pattern"]
    # A rule made by blocking a ticket's sender holds exactly that address, and already matches.
    if rule["field"] != "sender" or rule["ticket_id"]:
        return [pattern]
    without_names = re.sub(r'"[^"]*"\s*<', "<", pattern)
    found = re.findall(r"""[^\s<>()",;:，；、@]*@[\w-]+(?:\.[\w-]+)*""", without_names)
    return list(dict.fromkeys(address.lstrip("'") for address in found)) or [pattern]
