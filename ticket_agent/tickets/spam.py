"""Marking a ticket as spam, and the one way of clearing that."""

from sqlalchemy import delete
from sqlalchemy.orm import Session

from ticket_agent.assistant.rules import add_rule, unblock
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.models.triage import Example
from ticket_agent.tickets.effects import Effects, note_examples


def mark_as_spam(session: Session, actor: Actor, ticket: Ticket, *, block: bool) -> Effects:
    effects = Effects(spam=ticket.spam)
    ticket.spam = True
    audit.record(session, "spam", actor=actor.name, ticket_id=ticket.id)
    if block and add_rule(session, actor, "sender", ticket.customer.get("email", ""), "spam", ticket_id=ticket.id):
        effects["blocked"] = False
    return effects


def clear_spam(session: Session, actor: str, ticket: Ticket) -> Effects:
    """Removes the mark, what the classifier learned from it, and any block of the sender's own address."""
    unblocked = unblock(session, actor, ticket.customer.get("email", ""))
    if not (ticket.spam or unblocked):
        return Effects()
    effects = Effects(spam=ticket.spam, blocked=True) if unblocked else Effects(spam=ticket.spam)
    if ticket.spam:
        note_examples(session, {ticket.id: effects})
        session.execute(delete(Example).filter_by(ticket_id=ticket.id, category=None))
        ticket.spam = False
    audit.record(session, "not_spam", actor=actor, ticket_id=ticket.id, unblocked=unblocked)
    return effects
