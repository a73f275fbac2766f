"""Reading tickets, for the API and the console."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import Row, func, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import NotFound
from ticket_agent.knowledge.articles import published_versions
from ticket_agent.storage.models.audit import AuditEvent
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.statuses import Status
from ticket_agent.storage.models.tickets import IS_TEST, Attachment, Message, Ticket, Unsent


@dataclass(frozen=True)
class TicketRecord:
    ticket: Ticket
    messages: list[Message]
    replies: list[OutboxItem]
    # By message id. Files that no delivered reply carries yet are under None.
    files: Mapping[int | None, list[Attachment]]
    outdated: bool

    @property
    def file_names(self) -> dict[int, str]:
        return {file.id: file.name for file in self.files.get(None, [])}

    def delivery_of(self, message: Message) -> OutboxItem | None:
        """The outbox item that delivered a reply. None for a message that this installation did not send."""
        if message.author == "customer" or message.has_original or message.delivery_key:
            return None
        return next((one for one in self.replies if one.revision == message.revision and one.state != "void"), None)


def find_ticket(session: Session, ticket_id: UUID) -> Ticket:
    if ticket := session.get(Ticket, ticket_id):
        return ticket
    raise NotFound("There is no such ticket.")


def ticket_called(session: Session, name: str) -> Ticket:
    """Finds a ticket by its number or its id."""
    if re.fullmatch(r"#?\d{1,18}", name, re.ASCII):
        if ticket := session.scalar(select(Ticket).filter_by(number=int(name.lstrip("#")))):
            return ticket
    else:
        with suppress(ValueError):
            return find_ticket(session, UUID(name))
    raise NotFound("There is no such ticket.")


def read_ticket(session: Session, ticket_id: UUID) -> TicketRecord:
    return _records(session, [find_ticket(session, ticket_id)])[0]


def list_tickets(session: Session, *, status: Status | None, after: int, limit: int) -> list[TicketRecord]:
    """Oldest first, after the given number. Test tickets are left out, or a polling caller would deliver them."""
    query = select(Ticket).where(Ticket.number > after, ~IS_TEST).order_by(Ticket.number).limit(limit)
    return _records(session, session.scalars(query.where(Ticket.status == status) if status else query).all())


def ticket_events(session: Session, ticket_id: UUID) -> list[AuditEvent]:
    return list(session.scalars(select(AuditEvent).where(AuditEvent.ticket_id == ticket_id).order_by(AuditEvent.id)))


def unsent_replies(session: Session, actor: str) -> Sequence[Row[UUID, int, Unsent | None]]:
    """The latest few tickets on which this person's reply was stopped or has failed."""
    by_actor = Ticket.unsent.is_not(None) & (Ticket.unsent["actor"].astext == actor)
    return session.execute(
        select(Ticket.id, Ticket.number, Ticket.unsent).where(by_actor).order_by(Ticket.number.desc()).limit(4)
    ).all()


def activity(session: Session, ticket_id: UUID) -> int:
    """Counts a ticket's messages and events, so that an open page can tell when to refresh."""
    messages, events = (
        select(func.count()).where(t.ticket_id == ticket_id).scalar_subquery() for t in (Message, AuditEvent)
    )
    return session.scalar(select(messages + events)) or 0


def with_outdated_drafts(session: Session, tickets: Sequence[Ticket]) -> set[UUID]:
    """The ids of the tickets whose draft cites an article that has changed since."""
    cited = [(ticket.id, source) for ticket in tickets if ticket.draft for source in ticket.draft["sources"]]
    versions = published_versions(session, {source["article"] for _, source in cited}) if cited else {}
    return {ticket_id for ticket_id, source in cited if versions.get(source["article"]) != source["version"]}


def _records(session: Session, tickets: Sequence[Ticket]) -> list[TicketRecord]:
    ids = [ticket.id for ticket in tickets]
    messages, replies, files = defaultdict(list), defaultdict(list), defaultdict(list)
    for message in session.scalars(select(Message).where(Message.ticket_id.in_(ids)).order_by(Message.id)):
        messages[message.ticket_id].append(message)
    outgoing = select(OutboxItem).where(OutboxItem.ticket_id.in_(ids), OutboxItem.kind == "reply")
    for item in session.scalars(outgoing.order_by(OutboxItem.id)):
        replies[item.ticket_id].append(item)
    for file in session.scalars(select(Attachment).where(Attachment.ticket_id.in_(ids)).order_by(Attachment.id)):
        files[file.message_id].append(file)
    outdated = with_outdated_drafts(session, tickets)
    return [TicketRecord(one, messages[one.id], replies[one.id], files, one.id in outdated) for one in tickets]
