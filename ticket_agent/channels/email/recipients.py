"""Staff correct whom a mail ticket belongs to, and who gets a copy of replies."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict, InvalidInput
from ticket_agent.base.mail.composing import deliverable
from ticket_agent.base.reasons import Why
from ticket_agent.channels.email.threads import with_participants
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.statuses import TicketMove
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.tickets.actions.approval import ACTION_PENDING
from ticket_agent.tickets.handling import lock_at_revision
from ticket_agent.tickets.incoming import Customer
from ticket_agent.tickets.outbox.cancellation import lock_pending, stop
from ticket_agent.tickets.outbox.undelivered import abandon
from ticket_agent.tickets.requester import change_requester, recipients_of
from ticket_agent.tickets.transitions import amend, start_over
from ticket_agent.tickets.verdicts import void_reviews
from ticket_agent.workflow.replay.history import read_checkpoint

MOST_COPIES = 20


def set_recipients(
    session: Session, actor: Actor, ticket_id: UUID, *, revision: int, requester: str, cc: Sequence[str]
) -> Ticket:
    """Whoever approves a reply must have seen where it goes, so a reply that has not left returns to review."""
    ticket = lock_at_revision(session, actor, ticket_id, revision)
    if ticket.channel != "email":
        raise InvalidInput("Only a ticket that came by mail has recipients.")
    ticket.require(TicketMove.READDRESS)
    if len(cc) > MOST_COPIES or max(map(len, [requester, *cc])) > 254:
        raise InvalidInput(f"A reply takes up to {MOST_COPIES} copies, to addresses of up to 254 characters.")
    for address in (requester, *cc):
        deliverable(address)
    requester, *copies = dict.fromkeys(address.strip().lower() for address in (requester, *cc))
    route, former = ticket.route or {}, ticket.customer.get("email")
    if (requester, copies) == (former, route.get("cc", [])):
        return ticket
    pending = lock_pending(session, [ticket.id], OutboxItem.kind.in_(("reply", "notice", "action")))
    if any(item.kind == "action" and item.may_have_left for item in pending):
        raise Conflict(ACTION_PENDING)
    start_again = False
    if requester != former:
        start_again = ticket.status in ("review", "sending") and _is_personal(session, ticket, pending)
        change_requester(session, ticket, Customer(email=requester))
        ticket.verified = True
        # The former requester's Reply-To no longer counts, but they can still write on the ticket.
        route = {name: value for name, value in route.items() if name not in ("reply_to", "to")}
        route = with_participants(route, [former] if former else [])
    ticket.route = route | {"cc": copies}
    shown, reason = ticket.revision, Why.RECIPIENTS_CHANGED(actor=actor.name)
    for item in (item for item in pending if not item.may_have_left):
        if item.kind == "reply":
            abandon(session, ticket, item, reason, actor=actor.name)
        else:
            # An action comes back with the reply that announces it.
            stop(session, ticket, item, reason, actor=actor.name)
    if start_again:
        if ticket.draft and ticket.draft["kind"] == "staff":
            reason = Why.RECIPIENTS_CHANGED()
            audit.record(session, "reply_voided", ticket_id=ticket.id, reason=reason, reply=ticket.draft)
        void_reviews(session, [ticket])
        start_over(session, ticket)
    else:
        _readdress_draft(session, ticket)
        if ticket.revision == shown:
            amend(ticket, TicketMove.READDRESS)
    audit.record(session, "recipients_set", actor=actor.name, ticket_id=ticket.id, to=", ".join([requester, *copies]))
    return ticket


def _is_personal(session: Session, ticket: Ticket, pending: Sequence[OutboxItem]) -> bool:
    """Whether the draft or the waiting reply acts for the requester, or was made with their look-ups or memories."""
    if any("action" in (draft or {}) for draft in (ticket.draft, *(item.draft for item in pending))):
        return True
    # Once a reply is approved, only the checkpoint still says what it was drafted from.
    research = ticket.checkpoint_id and read_checkpoint(session, ticket.id, ticket.checkpoint_id).state.get("research")
    return "customer" in (research or {})


def _readdress_draft(session: Session, ticket: Ticket) -> None:
    """A reply that has returned to review, or is returning, still names its former recipients."""
    if ticket.draft and "recipients" in ticket.draft:
        ticket.draft = {**ticket.draft, "recipients": recipients_of(ticket)}
    if (run := session.get(Run, ticket.id)) and run.hold and run.hold["draft"]:
        run.hold = {**run.hold, "draft": {**run.hold["draft"], "recipients": recipients_of(ticket)}}
