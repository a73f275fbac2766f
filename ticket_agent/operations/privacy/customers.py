"""Finding everything that belongs to one customer."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, SQLColumnExpression, Text, cast, exists, false, func, literal_column, or_, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import InvalidInput, NotFound, validated
from ticket_agent.storage.models.audit import NAMING_ADDRESSES, AuditEvent
from ticket_agent.storage.models.rules import Rule
from ticket_agent.storage.models.tickets import TEST_KEY_PREFIX, Message, Ticket
from ticket_agent.tickets.incoming import Customer
from ticket_agent.tickets.search import matching


@dataclass(frozen=True)
class CustomerData:
    # The customer's e-mail address, if they are identified by it. Empty for a customer who has an id.
    own_addresses: set[str]
    # `own_addresses`, and the addresses that the customer's tickets give beside an id.
    addresses: set[str]
    tickets: list[UUID]
    # The customer's messages on other customers' mail threads, as message id and ticket id.
    guest_messages: dict[int, UUID]
    # The keys of other customers who give the same address. They are never treated as the same person.
    namesakes: list[str]
    # The rules that name one of `addresses`, or were made from one of `tickets`.
    rules: list[int]


def identify(email: str | None, customer_id: str | None) -> Customer:
    if bool(email) == bool(customer_id):
        raise InvalidInput("Name the customer either by their e-mail address or by their id.")
    return validated(Customer, {"email": email, "id": customer_id})


def mentions_any(column: SQLColumnExpression[Any], addresses: Iterable[str]) -> ColumnElement[bool]:
    """Whether the text or JSON holds one of the addresses whole: ana@example.com is not in diana@example.com."""
    text = cast(column, Text)

    def names(address: str) -> ColumnElement[bool]:
        whole = rf"(^|[^[:alnum:]._+-]){re.escape(address)}($|[^[:alnum:].-]|\.($|[^[:alnum:]]))"
        return text.icontains(address, autoescape=True) & text.regexp_match(whole, "i")

    return or_(false(), *map(names, addresses))


def was_recipient(session: Session, address: str) -> ColumnElement[bool]:
    """Return a condition for the mail tickets on which the address is or was a recipient. It needs a full scan."""
    takes_part = or_(*(Ticket.route.contains({part: [address]}) for part in ("participants", "cc", "reply_to")))
    logged = select(AuditEvent.ticket_id).where(NAMING_ADDRESSES, mentions_any(AuditEvent.detail, [address]))
    took_part = Ticket.id.in_(session.scalars(logged).all())
    return (Ticket.channel == literal_column("'email'")) & (takes_part | took_part)


def find_customer_data(session: Session, customer: Customer) -> CustomerData:
    address = func.lower(Ticket.customer["email"].as_string())
    is_own = Ticket.customer_key.in_([customer.key, TEST_KEY_PREFIX + customer.key])
    tickets = session.execute(select(Ticket.id, address).where(is_own).order_by(Ticket.number)).all()
    # Anyone can type an address beside an id, so such an address does not make its mail this customer's.
    own = {customer.email.lower()} if customer.email else set()
    as_guest = Message.has_original & (Message.writer_key == customer.key) & ~is_own
    guest_messages = dict(session.execute(select(Message.id, Message.ticket_id).join(Ticket).where(as_guest)).all())
    addresses = own | {email for _, email in tickets if email}
    # Each ticket's address is in the search index, and using that avoids a scan of all tickets.
    found = or_(false(), *(matching(email.partition("@")[0]) & (address == email) for email in sorted(addresses)[:10]))
    others = select(Ticket.customer_key).where(found, ~is_own).distinct().order_by(Ticket.customer_key)
    namesakes = list(dict.fromkeys(key.removeprefix(TEST_KEY_PREFIX) for key in session.scalars(others)))
    ticket_ids = [ticket_id for ticket_id, _ in tickets]
    about_customer = Rule.ticket_id.in_(ticket_ids) | mentions_any(Rule.pattern, addresses)
    rules = list(session.scalars(select(Rule.id).where(about_customer)))
    in_copy = (session.scalar(select(exists().where(was_recipient(session, one)))) for one in own)
    if not (tickets or guest_messages or rules or any(in_copy)):
        advice = f" That address is given by: {', '.join(namesakes[:10])}." if namesakes else ""
        raise NotFound(f"This customer has no ticket and no message.{advice}")
    return CustomerData(own, addresses, ticket_ids, guest_messages, namesakes, rules)
