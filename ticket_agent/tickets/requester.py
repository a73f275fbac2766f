"""A ticket's requester, and the addresses that replies to them go to."""

from sqlalchemy.orm import Session

from ticket_agent.assistant.memory.other_tickets import forget_messages
from ticket_agent.base.errors import InvalidInput
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.storage.types import Recipients
from ticket_agent.tickets.incoming import Customer
from ticket_agent.tickets.search import index_texts


def change_requester(session: Session, ticket: Ticket, customer: Customer) -> None:
    """Gives the ticket to another customer. Its messages keep their writers. The caller holds the ticket's lock."""
    ticket.customer, ticket.customer_key = customer.stored, customer.key
    index_texts(session, [(ticket.id, " ".join(customer.stored.values()))])
    # Support's replies were written to someone else, so they must not enter this customer's other drafts.
    forget_messages(session, (Message.ticket_id == ticket.id) & (Message.author != "customer"))


def addresses_of(ticket: Ticket) -> list[str]:
    """The addresses that a reviewer can choose from: the requester's own, then any that their mail asks for."""
    if ticket.channel != "email":
        return []
    return list(dict.fromkeys(filter(None, [ticket.customer.get("email"), *(ticket.route or {}).get("reply_to", [])])))


def usual_address(ticket: Ticket) -> str | None:
    """The chosen address, or the only one. None while there are several and none has been chosen."""
    addresses, chosen = addresses_of(ticket), (ticket.route or {}).get("to")
    return chosen if chosen in addresses else addresses[0] if len(addresses) == 1 else None


def recipients_of(ticket: Ticket, to: str | None = None) -> Recipients:
    """`to` is empty where a reviewer was offered the choice and made none."""
    addresses = addresses_of(ticket)
    if to == "" and addresses and usual_address(ticket) is None:
        raise InvalidInput(f"Choose where this reply goes: {' or '.join(addresses)}.")
    if to and to not in addresses:
        raise InvalidInput(f"A reply to this ticket cannot go to {to[:254]!r}. Correct its recipients first.")
    to = to or usual_address(ticket) or next(iter(addresses), "")
    return Recipients(to=to, cc=[address for address in (ticket.route or {}).get("cc", []) if address != to])
