"""One set of verdicts, backtests against today's set-up, and corrections that carry a mark instead of a state."""

import sqlalchemy as sa
from alembic import op
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    _rename_verdicts()
    _keep_backtests()
    _widen_recalls()
    _mark_corrections()


def _rename_verdicts() -> None:
    op.add_column("reviews", sa.Column("covered_by", sa.Text()))
    op.execute("""
        UPDATE reviews SET verdict = CASE WHEN answer IS NULL THEN 'closed' ELSE 'written' END
        WHERE verdict = 'discarded'
    """)


def _keep_backtests() -> None:
    """Old backtests were compared with history. Copying history into their "today" columns keeps their counts."""
    op.add_column("backtests", sa.Column("form", JSONB))
    op.add_column("backtest_cases", sa.Column("todays_draft", sa.Text()))
    for table, name in (
        ("backtests", "uses_tools"),
        ("backtests", "against_history"),
        ("backtest_cases", "sends_today"),
    ):
        op.add_column(table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute(
        "UPDATE backtest_cases SET todays_draft = old_draft, sends_today = fate = 'automatic' WHERE fate IS NOT NULL"
    )
    op.execute(
        """UPDATE backtests SET against_history = true
           WHERE id IN (SELECT backtest_id FROM backtest_cases WHERE fate IS NOT NULL)"""
    )
    op.execute("UPDATE backtest_cases SET fate = 'written' WHERE fate = 'rewritten' AND old_draft IS NULL")
    op.execute("""
        UPDATE backtest_cases cases SET fate = verdict FROM reviews
        WHERE fate = 'rewritten' AND verdict IN ('reworded', 'recategorised')
          AND (reviews.ticket_id, reviews.draft, reviews.answer) = (cases.ticket_id, old_draft, sent_text)
    """)


def _widen_recalls() -> None:
    op.add_column("recalls", sa.Column("wrong_versions", ARRAY(sa.Integer())))
    op.add_column("recalls", sa.Column("corrected_version", sa.Integer()))
    op.execute("""
        UPDATE recalls SET wrong_versions = ARRAY[wrong_version], corrected_version = greatest(wrong_version + 1, (
            SELECT max(version) FROM article_versions v
            WHERE v.article_id = recalls.article_id AND v.created_at <= recalls.created_at))
    """)
    for name in ("wrong_versions", "corrected_version"):
        op.alter_column("recalls", name, nullable=False)


def _mark_corrections() -> None:
    for statement in (
        """UPDATE forks SET draft = draft || jsonb_build_object(
               'correction', jsonb_build_object('fork', forks.id, 'opening', preface))
           FROM recalls WHERE recalls.id = recall_id AND draft IS NOT NULL""",
        # A correction that went into review was the ticket's draft until it was sent or closed, or someone wrote.
        """CREATE TEMPORARY TABLE placed ON COMMIT DROP AS
           SELECT ticket_id, ticket_revision AS since, jsonb_build_object('correction', draft -> 'correction') AS mark,
               least(
                   (SELECT min(revision) FROM messages m
                    WHERE m.ticket_id = f.ticket_id AND author = 'customer' AND revision > ticket_revision),
                   (SELECT min(revision) FROM outbox o
                    WHERE o.ticket_id = f.ticket_id AND kind = 'reply' AND state IN ('pending', 'delivered')
                      AND revision > ticket_revision),
                   (SELECT min((detail ->> 'revision')::int) + 1 FROM events e
                    WHERE e.ticket_id = f.ticket_id AND kind = 'decision' AND detail ->> 'action' = 'close'
                      AND (detail ->> 'revision')::int > ticket_revision
                      AND (detail ->> 'revision')::int < (SELECT settled_revision FROM tickets WHERE id = f.ticket_id)),
                   (SELECT min(ticket_revision) FROM forks later
                    WHERE later.ticket_id = f.ticket_id AND adopted AND later.ticket_revision > f.ticket_revision)
               ) AS until
           FROM forks f WHERE correction = 'in_review'""",
        """UPDATE outbox SET draft = draft || mark FROM placed
           WHERE placed.ticket_id = outbox.ticket_id AND kind = 'reply' AND revision > since
             AND revision <= coalesce(until, revision)""",
        "DELETE FROM placed WHERE until IS NOT NULL",
        "UPDATE tickets SET draft = draft || mark FROM placed WHERE ticket_id = id AND draft IS NOT NULL",
        *(
            f"""UPDATE runs SET {order} = jsonb_set({order}, '{{draft}}', ({order} -> 'draft') || mark) FROM placed
                WHERE placed.ticket_id = runs.ticket_id AND jsonb_typeof({order} -> 'draft') = 'object'"""
            for order in ("hold", "decision")
        ),
        "UPDATE forks SET correction = 'needed' WHERE correction IN ('in_review', 'ticket_open')",
        # Each reply had a fork of its own, but a customer who was told twice is owed one correction.
        """UPDATE forks SET correction = 'unchanged' WHERE correction = 'needed' AND NOT adopted AND EXISTS (
               SELECT FROM forks other
               WHERE (other.ticket_id, other.recall_id, other.correction) = (forks.ticket_id, forks.recall_id, 'needed')
                 AND other.draft -> 'text' = forks.draft -> 'text' AND (other.adopted OR other.id < forks.id))""",
    ):
        op.execute(statement)
    _mark_paused_threads()


def _mark_paused_threads() -> None:
    """A redraft takes the mark from the thread's own copy of the draft, so that copy needs it too."""
    connection, serializer = op.get_bind(), JsonPlusSerializer(allowed_msgpack_modules=None)
    if not connection.scalar(sa.text("SELECT count(*) FROM placed")):
        return
    heads = sa.text("""
        SELECT b.thread_id, b.version, b.type, b.blob, mark
        FROM placed JOIN tickets t ON t.id = ticket_id
        JOIN checkpoints c ON (c.thread_id, c.checkpoint_id) = (t.id::text, t.checkpoint_id)
        JOIN checkpoint_blobs b ON (b.thread_id, b.channel) = (c.thread_id, 'draft')
         AND b.version = c.checkpoint -> 'channel_versions' ->> 'draft'
        WHERE (c.metadata ->> 'revision')::int > since AND b.blob IS NOT NULL
    """)
    marked = sa.text("""
        UPDATE checkpoint_blobs SET type = :type, blob = :blob
        WHERE (thread_id, channel, version) = (:thread, 'draft', :version)
    """)
    for thread, version, stored_type, blob, mark in connection.execute(heads).all():
        if draft := serializer.loads_typed((stored_type, blob)):
            new_type, new_blob = serializer.dumps_typed(draft | mark)
            connection.execute(marked, {"type": new_type, "blob": new_blob, "thread": thread, "version": version})
