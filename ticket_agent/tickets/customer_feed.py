"""What a customer may see of a ticket: its status, and the replies that were delivered."""

import hmac
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import BigInteger, Uuid, column, select, values

from ticket_agent.base.errors import NotAuthenticated
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.accounts import ApiToken
from ticket_agent.storage.models.statuses import Status
from ticket_agent.storage.models.tickets import IS_TEST, Message, Ticket

KEY_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Updates:
    # None for an erased ticket, and for a test ticket, whose transcript holds drafts that nobody approved.
    status: Status | None
    replies: list[Message]
    # The token behind the stream, or behind its link, has been revoked. The listener is told nothing more.
    revoked: bool = False


def read_updates(database: Database, wanted: Sequence[tuple[UUID, int, int | None]]) -> list[Updates]:
    """Answers many streams at once. Each of `wanted` is a ticket, the last message id seen, and a token id.

    Replies are stored under their ticket's lock, so a reply with a lower id cannot appear later.
    """
    since: dict[UUID, int] = {}
    for ticket_id, after, _ in wanted:
        since[ticket_id] = min(after, since.get(ticket_id, after))
    marks = values(column("ticket", Uuid), column("after", BigInteger), name="marks").data(list(since.items()))
    delivered = (
        select(Message)
        .join(marks, (Message.ticket_id == marks.c.ticket) & (Message.id > marks.c.after))
        .where(Message.author != "customer", Message.kind.in_(("message", "auto_reply")))
    )
    replies = defaultdict(list)
    with database.reading() as session:
        is_wanted = ApiToken.id.in_({token_id for _, _, token_id in wanted})
        valid = set(session.scalars(select(ApiToken.id).where(is_wanted, ApiToken.revoked_at.is_(None))))
        statuses = dict(session.execute(select(Ticket.id, Ticket.status).where(Ticket.id.in_(since), ~IS_TEST)).all())
        for message in session.scalars(delivered.order_by(Message.id)):
            replies[message.ticket_id].append(message)
    return [
        Updates(
            statuses.get(ticket_id),
            [reply for reply in replies[ticket_id] if reply.id > after and ticket_id in statuses],
        )
        if token_id is None or token_id in valid
        else Updates(None, [], revoked=True)
        for ticket_id, after, token_id in wanted
    ]


def issue_key(secret: str, ticket_id: UUID, token_id: int | None) -> str:
    """A key for a customer's browser. It opens one ticket's feed for a day, or until the token is revoked."""
    return _signed(secret, ticket_id, f"{int(time.time()) + KEY_SECONDS}.{token_id}")


def check_key(secret: str, ticket_id: UUID, key: str) -> int | None:
    """Returns the id of the token that made the key. Keys from version 0.1.0 name no token."""
    payload = key.rpartition(".")[0]
    expiry, _, token_id = payload.partition(".")
    is_ours = key.isascii() and hmac.compare_digest(key, _signed(secret, ticket_id, payload))
    if not is_ours or int(expiry) < time.time():
        raise NotAuthenticated("This key is wrong, or has expired.")
    return int(token_id) if token_id else None


def _signed(secret: str, ticket_id: UUID, payload: str) -> str:
    return f"{payload}.{hmac.new(secret.encode(), f'feed {ticket_id} {payload}'.encode(), 'sha256').hexdigest()}"
