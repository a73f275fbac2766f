"""Reasons become codes with data, a reply becomes one value, and each message keeps its writer."""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0012"
down_revision = "0011"

# The sentences that format 1 stored. Any other is kept word for word, under the code `recorded`.
SENTENCES = {
    "The mail failed sender authentication, and may be forged": "forged",
    "The address comes from a form, and is unverified": "from_a_form",
    "The mail could not be read. {cause}": "unreadable",
    "The mail names no sender": "no_sender",
    "A machine may have sent this ({signs})": "from_a_machine",
    "The mail comes from our own address": "from_ourselves",
    "The same text keeps arriving from this domain, as in a mail loop": "mail_loop",
    "The {what} has attachments, which the assistant cannot read": "has_files",
    "Someone other than the requester wrote this": "other_writer",
    "The mail answers one that was meant for someone else": "others_thread",
    "Chatwoot is in notes mode": "chatwoot_notes_mode",
    "An agent has this conversation in Chatwoot": "chatwoot_agent_has_it",
    "Chatwoot cannot reply on this conversation just now": "chatwoot_cannot_reply",
    "This mail is older than a restore, and may have been answered before it": "older_than_restore",
    "Restored from a backup: this may have been answered since": "restored",
    "Staff have taken this conversation over": "taken_over",
    "The customer asked for a person": "asked_for_person",
    "The customer asked for a person earlier": "asked_for_person_earlier",
    "It has been in review, so only a person can send the reply": "was_in_review",
    "The message is too long for the assistant to read in full": "too_long",
    "Tickets without a category are reviewed": "no_category",
    "The chat model chose the category": "model_chose_category",
    "A person always answers {category} tickets": "always_a_person",
    "Every {category} reply is reviewed": "always_reviewed",
    "Chosen for review among the {category} replies": "chosen_for_review",
    "Automatic sending is stopped": "sending_stopped",
    "An incident notice suspends automatic {category} replies": "incident",
    "Shadow mode: this would have been sent without review": "would_have_left",
    "Would be sent without review": "would_send",
    "There is no draft": "no_draft",
    "No article answers this": "no_article",
    "The search index is unavailable or being rebuilt.": "no_index",
    "The best article is only a weak match.": "weak_match",
    "Two articles match about equally well.": "ambiguous_match",
    "The chat model found no answer to this question in the articles.": "model_found_no_answer",
    "The action {tool} needs approval": "action_proposed",
    "The action was not carried out: {cause}": "action_failed",
    "The action may or may not have happened: {cause}": "action_in_doubt",
    "Redrafted for review": "redrafted",
    "Reopened": "reopened",
    "Sending was undone": "undone",
    "Undone": "undone",
    "A fork always waits for review": "forked",
    "Adopted from a fork": "adopted",
    "A correction: the earlier reply relied on a wrong article": "correction",
    "The customer wrote again": "customer_wrote_again",
    "Staff answered first": "staff_answered_first",
    "Staff answered elsewhere": "answered_elsewhere",
    "Staff closed the conversation elsewhere": "closed_elsewhere",
    "Shadow mode is on": "shadow_is_on",
    "Notices were turned off": "notices_off",
    "The customer no longer waits": "nobody_waits",
    "The article {article} changed before the reply left": "article_changed",
    "The reply has not been delivered yet: {cause}": "not_delivered_yet",
    "The {kind} could not be delivered: {cause}": "undeliverable",
    "The {kind} may or may not have arrived: {cause}": "in_doubt",
    "An earlier attempt may have arrived": "may_have_arrived",
    "The {kind} bounced: {cause}": "bounced",
}
APPENDED = ("An earlier attempt may have arrived", "Restored from a backup: this may have been answered since")
PATTERNS = {
    re.compile(
        re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.+?)", re.escape(sentence)).replace("<kind>.", r"<kind>\w"), re.DOTALL
    ): code
    for sentence, code in SENTENCES.items()
}
COLUMNS = (
    ("tickets", "review_reason"),
    ("tickets", "failure"),
    ("messages", "caution"),
    ("forks", "review_reason"),
    ("backtest_cases", "review_reason"),
)
STOPPED = "last_error IS NOT NULL AND state <> 'pending'"
CODED = "(SELECT reason FROM coded WHERE sentence = {})"


def upgrade() -> None:
    _code_reasons()
    _join_replies()
    _keep_writers()


def _code_reasons() -> None:
    connection = op.get_bind()
    op.execute("""
        UPDATE events SET detail = detail - 'reason' || jsonb_build_object('cause', detail -> 'reason')
        WHERE kind = 'attempt_failed'
    """)
    op.execute("UPDATE events SET detail = jsonb_build_object('reason', detail -> 'words') WHERE kind = 'remark'")
    places = [f"SELECT {column} FROM {table}" for table, column in COLUMNS]
    places += [f"SELECT last_error FROM outbox WHERE {STOPPED}", "SELECT detail ->> 'reason' FROM events"]
    sentences = connection.scalars(sa.text(" UNION ".join([*places, "SELECT hold ->> 'reason' FROM runs"]))).all()
    published = (
        "SELECT id, a.version FROM articles a JOIN article_versions v ON (article_id, v.version) = (id, a.version)"
    )
    versions = dict(connection.execute(sa.text(f"{published} WHERE status = 'published'")).all())
    coded = {sentence: _coded(sentence, versions) for sentence in sentences if sentence is not None}
    op.execute("CREATE TEMPORARY TABLE coded (sentence text, reason jsonb) ON COMMIT DROP")
    connection.execute(
        sa.text("INSERT INTO coded SELECT * FROM jsonb_each(CAST(:coded AS jsonb))"), {"coded": json.dumps(coded)}
    )
    op.execute("CREATE INDEX ON coded USING hash (sentence); ANALYZE coded")

    # The expression that converts a column may hold no subquery, but may call a function.
    op.execute(f"CREATE FUNCTION pg_temp.coded(text) RETURNS jsonb STRICT LANGUAGE sql AS $$ {CODED.format('$1')} $$")
    for table, column in COLUMNS:
        op.alter_column(table, column, type_=JSONB, postgresql_using=f"pg_temp.coded({column})")
    op.add_column("outbox", sa.Column("reason", JSONB))
    op.execute(f"UPDATE outbox SET reason = pg_temp.coded(last_error), last_error = NULL WHERE {STOPPED}")
    for table, column in (("events", "detail"), ("runs", "hold")):
        op.execute(f"""
            UPDATE {table} SET {column} = {column} || jsonb_build_object('reason', pg_temp.coded({column} ->> 'reason'))
            WHERE {column} ->> 'reason' IS NOT NULL
        """)
    op.execute("DROP FUNCTION pg_temp.coded")
    op.drop_column("outbox", "undeliverable")


def _coded(sentence: str, versions: dict[str, int]) -> dict[str, Any]:
    for appended in APPENDED:
        if sentence.endswith(f". {appended}"):
            parts = [_coded(part, versions) for part in (sentence.removesuffix(f". {appended}"), appended)]
            return {"code": "several", "data": {"reasons": parts}}
    for pattern, code in PATTERNS.items():
        if match := pattern.fullmatch(sentence):
            data: dict[str, Any] = match.groupdict()
            if code == "article_changed":
                # An article that is no longer published gets version 0, so that the reviewer is still warned about it.
                data["version"] = versions.get(data["article"], 0)
            return {"code": code, "data": data}
    return {"code": "recorded", "data": {"text": sentence}}


def _join_replies() -> None:
    op.add_column("tickets", sa.Column("unsent", JSONB))
    op.create_index("tickets_unsent_idx", "tickets", ["number"], postgresql_where=sa.text("unsent IS NOT NULL"))
    op.add_column("outbox", sa.Column("result", sa.Text()))
    _add_flag("outbox", "may_have_left")
    for statement in (
        # How earlier attempts at a webhook ended was not kept, so any of them may have arrived.
        """UPDATE outbox SET may_have_left = true
           WHERE state = 'delivered' OR in_doubt OR (attempts > 0 AND channel IN ('webhook', 'api'))""",
        "UPDATE outbox SET result = payload ->> 'result', payload = payload - 'result' WHERE payload ? 'result'",
        "UPDATE outbox SET channel = 'polling' WHERE channel = 'demo'",
        """UPDATE outbox SET payload = payload || jsonb_build_object('recipients', jsonb_build_object(
               'to', payload -> 'customer' -> 'email', 'cc', coalesce(payload -> 'route' -> 'cc', '[]')))
           WHERE channel = 'email' AND payload -> 'customer' ? 'email' AND ticket_id IS NOT NULL""",
        """UPDATE tickets SET draft = tickets.draft || jsonb_build_object('files', attachments) FROM outbox
           WHERE ticket_id = tickets.id AND outbox.draft = tickets.draft AND attachments <> '{}'""",
        """UPDATE runs SET hold = jsonb_set(hold, '{draft,files}', to_jsonb(attachments)) FROM outbox
           WHERE outbox.ticket_id = runs.ticket_id AND draft = hold -> 'draft' AND attachments <> '{}'""",
        "UPDATE outbox SET draft = draft || jsonb_build_object('files', attachments) WHERE attachments <> '{}'",
        """UPDATE runs SET decision = jsonb_set(decision - 'attachments', '{draft,files}', decision -> 'attachments')
           WHERE decision -> 'attachments' <> '[]'""",
        """UPDATE outbox reply SET draft = reply.draft || jsonb_build_object('action', action.payload -> 'call')
           FROM outbox action
           WHERE (reply.kind, reply.state, action.kind, action.state) = ('reply', 'pending', 'action', 'pending')
             AND (reply.ticket_id, reply.revision) = (action.ticket_id, action.revision)""",
        """UPDATE events SET detail = detail - 'text'
               || jsonb_build_object('reply', jsonb_build_object('text', detail -> 'text'))
           WHERE ticket_id IS NOT NULL AND detail ->> 'text' <> ''""",
    ):
        op.execute(statement)
    op.drop_column("outbox", "attachments")
    _give_drafts_their_files()


def _give_drafts_their_files() -> None:
    """A draft in review takes the files that wait on its ticket. Those of a reply that bounced are copied for it."""
    op.execute("""
        INSERT INTO attachments (ticket_id, name, content_type, size, is_photo, content)
        SELECT ticket_id, name, content_type, size, is_photo, content
        FROM attachments JOIN tickets ON tickets.id = ticket_id
        WHERE message_id IS NOT NULL AND draft -> 'files' @> to_jsonb(attachments.id) ORDER BY attachments.id
    """)
    op.execute("""
        UPDATE tickets SET draft = draft || jsonb_build_object('files', files)
        FROM (
            SELECT ticket_id, array_agg(id ORDER BY id) AS files FROM attachments file
            WHERE message_id IS NULL AND NOT EXISTS (
                SELECT FROM outbox
                WHERE ticket_id = file.ticket_id AND state = 'pending' AND draft -> 'files' @> to_jsonb(file.id)
            )
            GROUP BY ticket_id
        ) waiting
        WHERE tickets.id = ticket_id AND draft IS NOT NULL
    """)


def _keep_writers() -> None:
    _add_flag("tickets", "verified")
    op.add_column("messages", sa.Column("writer", JSONB))
    op.add_column("messages", sa.Column("writer_key", sa.Text()))
    op.add_column("messages", sa.Column("verified_by", sa.Text()))
    op.add_column("messages", sa.Column("submitter", sa.Text(), nullable=False, server_default=""))
    op.add_column("messages", sa.Column("fingerprint", sa.BigInteger()))
    op.execute("UPDATE tickets SET verified = true WHERE channel NOT IN ('email', 'chatwoot')")
    op.execute("""
        UPDATE messages SET
            writer = CASE WHEN actor IS NULL THEN customer ELSE jsonb_build_object('email', actor) END,
            writer_key = coalesce('email:' || actor, customer_key),
            verified_by = CASE WHEN channel = 'webhook' THEN 'signature' WHEN channel = 'api' THEN 'token'
                               WHEN verified THEN 'installation' END,
            actor = NULL
        FROM tickets WHERE tickets.id = ticket_id AND author = 'customer'
    """)
    op.drop_index("messages_actor_idx", "messages")
    op.create_index("messages_writer_key_idx", "messages", ["writer_key"], postgresql_where=sa.text("has_original"))
    op.drop_index("messages_delivery_key_idx", "messages")
    op.create_index(
        "messages_delivery_key_submitter_idx",
        "messages",
        ["delivery_key", "submitter"],
        unique=True,
        postgresql_where=sa.text("delivery_key IS NOT NULL"),
    )


def _add_flag(table: str, name: str) -> None:
    op.add_column(table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.alter_column(table, name, server_default=None)
