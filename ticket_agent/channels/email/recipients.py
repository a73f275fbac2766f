from collections.abc import Sequence
from uuid import UUID

from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.access.roles import Actor
from ticket_agent.autonomy.verdicts import void_review
from ticket_agent.errors import Conflict, InvalidInput
from ticket_agent.mail.composing import deliverable
from ticket_agent.memory.review import forget_replies
from ticket_agent.tickets.decisions import lock_at_revision
from ticket_agent.tickets.incoming import Customer
from ticket_agent.tickets.models import Ticket
from ticket_agent.tickets.search import index_texts
from ticket_agent.tickets.transitions import start_over

MOST_COPIES = 20


def set_recipients(
    session: Session, actor: Actor, ticket_id: UUID, *, revision: int, requester: str, cc: Sequence[str]
) -> Ticket:
    """Raises the revision: whoever approves a reply must have seen where it goes."""
    ticket = lock_at_revision(session, actor, ticket_id, revision)
    if ticket.channel != "email":
        raise InvalidInput("Only a ticket that came by mail has recipients.")
    if ticket.status in ("queued", "sending"):
        raise Conflict(f"The ticket is {ticket.status} just now. Try again in a moment.")
    if len(cc) > MOST_COPIES or max(map(len, [requester, *cc])) > 254:
        raise InvalidInput(f"A reply takes up to {MOST_COPIES} copies, to addresses of up to 254 characters.")
    for address in (requester, *cc):
        deliverable(address)
    requester, *copies = dict.fromkeys(address.strip().lower() for address in (requester, *cc))
    start_again = False
    if requester != ticket.customer.get("email"):
        ticket.customer, ticket.customer_key = {"email": requester}, Customer(email=requester).key
        index_texts(session, [(ticket.id, requester)])
        # Such a draft may hold what was looked up or remembered of the other person.
        start_again = "customer" in (ticket.background or {}) or "action" in (ticket.draft or {})
        forget_replies(session, ticket)
    ticket.route = (ticket.route or {}) | {"cc": copies}
    if start_again:
        void_review(session, ticket)
        start_over(session, ticket)
    else:
        ticket.revision += 1
    audit.record(session, "recipients_set", actor=actor.name, ticket_id=ticket.id, to=", ".join([requester, *copies]))
    return ticket
