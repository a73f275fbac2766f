"""A ticket changes hands. Its messages keep their writers."""

from sqlalchemy.orm import Session

from ticket_agent.assistant.memory.forgetting import forget_replies
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.tickets.incoming import Customer
from ticket_agent.tickets.search import index_texts


def change_requester(session: Session, ticket: Ticket, customer: Customer) -> None:
    """The caller holds the ticket's lock."""
    ticket.customer, ticket.customer_key = customer.stored, customer.key
    index_texts(session, [(ticket.id, " ".join(customer.stored.values()))])
    forget_replies(session, ticket)
