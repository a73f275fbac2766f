"""The replies that customers were really sent, whether from the outbox or by staff from another program."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.storage.bulk import among
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Message
from ticket_agent.storage.types import Source

STAFF_MESSAGE = (Message.author == "staff") & (Message.kind == "message")


class SentReply(NamedTuple):
    created_at: datetime
    text: str
    # None for an automatic reply.
    actor: str | None
    # Whether a person wrote or edited the text.
    by_hand: bool
    sources: list[Source]
    # The last checkpoint of the run that made the reply. None for a reply from another program.
    checkpoint_id: str | None


def sent_replies(session: Session, ticket_ids: Collection[UUID]) -> dict[UUID, list[SentReply]]:
    """Each ticket's replies, oldest first. One that may have arrived counts, and one that bounced does not."""
    draft = OutboxItem.draft
    from_outbox = select(
        OutboxItem.ticket_id,
        OutboxItem.created_at,
        draft["text"].astext,
        OutboxItem.actor,
        draft["kind"].astext == "staff",
        draft["sources"],
        OutboxItem.checkpoint_id,
    ).where(among(OutboxItem.ticket_id, ticket_ids), OutboxItem.kind == "reply", OutboxItem.may_have_left)
    # Only a message from a mail program or a helpdesk has a stored original or a delivery key.
    external = select(Message.ticket_id, Message.created_at, Message.text, Message.actor).where(
        among(Message.ticket_id, ticket_ids), STAFF_MESSAGE, Message.has_original | Message.delivery_key.is_not(None)
    )
    sent: dict[Any, list[SentReply]] = defaultdict(list)
    for ticket_id, *fields in session.connection().execute(from_outbox):
        sent[ticket_id].append(SentReply._make(fields))
    for ticket_id, created_at, text, actor in session.connection().execute(external):
        sent[ticket_id].append(SentReply(created_at, text, actor or "staff", True, [], None))
    for replies in sent.values():
        replies.sort(key=lambda reply: reply.created_at)
    return sent
