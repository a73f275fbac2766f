"""Look-ups and actions that staff run by hand from the ticket page."""

import asyncio
from typing import Any
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.assistant.tools.declarations import LookupTool
from ticket_agent.assistant.tools.lookups import look_up
from ticket_agent.assistant.tools.results import describe_call
from ticket_agent.base.errors import Conflict, NotFound
from ticket_agent.base.reasons import Why
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.statuses import OutboxMove
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import Lookup
from ticket_agent.tickets import transitions
from ticket_agent.tickets.actions.approval import RequestedAction, approve_call, refuse_unverified, refuse_while_acting
from ticket_agent.tickets.actions.history import describe_action
from ticket_agent.tickets.handling import lock_at_revision
from ticket_agent.tickets.outbox.enqueue import queue_action
from ticket_agent.tickets.queries import find_ticket


def run_lookup(
    database: Database, actor: Actor, ticket_id: UUID, tool: LookupTool, arguments: dict[str, Any]
) -> Lookup:
    """Blocks until the service answers. The result is logged on the ticket, where a redraft of this turn finds it."""
    actor.require("reviewer")
    with database.reading() as session:
        ticket = find_ticket(session, ticket_id)
    refuse_unverified(ticket)
    lookup = asyncio.run(look_up(tool, arguments, ticket.customer))
    with database.transaction() as session:
        find_ticket(session, ticket_id)
        turn = {"customer": ticket.customer_key, "asked": ticket.asked_revision}
        words = describe_call(lookup)
        audit.record(session, "looked_up", actor=actor.name, ticket_id=ticket_id, words=words, lookup=lookup, **turn)
    return lookup


def run_action(session: Session, actor: Actor, ticket_id: UUID, *, revision: int, wanted: RequestedAction) -> Ticket:
    """Queues an action without a reply. This raises the revision, so a second click is refused as stale."""
    ticket = lock_at_revision(session, actor, ticket_id, revision)
    transitions.amend(ticket)
    if installation(session).shadow:
        raise Conflict("Shadow mode is on, so no action is run.")
    refuse_while_acting(session, ticket)
    approved = approve_call(session, actor, ticket, wanted)
    ticket.seen_by_staff = True
    queue_action(session, ticket, approved, actor.name)
    return ticket


def settle_unknown(session: Session, actor: Actor, action_id: int, *, happened: bool) -> UUID:
    """Records the outcome that an admin found by looking in the service itself. Returns the action's ticket id."""
    actor.require("admin")
    ticket_id = session.scalar(select(OutboxItem.ticket_id).filter_by(id=action_id, kind="action"))
    if ticket_id is None:
        raise NotFound("There is no such action.")
    ticket = transitions.lock_ticket(session, ticket_id)
    item = session.get_one(OutboxItem, action_id, with_for_update=True)
    if item.state != "failed" or not item.in_doubt:
        raise Conflict("This action's outcome is known.")
    if ticket.failure == item.reason:
        ticket.failure = None
    if happened:
        item.move(OutboxMove.CONFIRM)
    item.in_doubt, item.may_have_left = False, happened
    item.reason = (Why.ACTION_CONFIRMED if happened else Why.ACTION_RULED_OUT)(actor=actor.name)
    kind = "action_confirmed" if happened else "action_ruled_out"
    audit.record(session, kind, actor=actor.name, ticket_id=ticket_id, words=describe_action(item))
    return ticket_id
