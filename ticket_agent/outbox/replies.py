from uuid import UUID, uuid4

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.drafting.draft import Draft
from ticket_agent.outbox.models import OutboxItem
from ticket_agent.runs.orders import Decision
from ticket_agent.storage.leases import after
from ticket_agent.tickets.models import Ticket


def queue_reply(session: Session, ticket: Ticket, draft: Draft, decision: Decision | None, settle: float) -> None:
    item = OutboxItem(
        ticket_id=ticket.id,
        revision=ticket.revision,
        actor=decision["actor"] if decision else None,
        cited=decision["cited"] if decision else draft["sources"],
        draft=draft,
        recipient={"conversation": ticket.conversation, "customer": ticket.customer},
        delivery_id=(_id_of_failed_twin(session, ticket, draft) if decision else None) or uuid4(),
    )
    # People write in bursts. While an automatic reply waits, the next message can still void it.
    if decision is None and ticket.conversation is not None and settle:
        item.due_at = after(settle)
    session.add(item)


def _id_of_failed_twin(session: Session, ticket: Ticket, draft: Draft) -> UUID | None:
    """A failed attempt may have arrived after all. Sent again unchanged, the reply keeps its id."""
    last = session.scalar(
        select(OutboxItem).where(OutboxItem.ticket_id == ticket.id).order_by(OutboxItem.id.desc()).limit(1)
    )
    same = last and last.state == "failed" and last.revision >= ticket.asked_revision
    return last.delivery_id if last and same and last.draft["text"] == draft["text"] else None
