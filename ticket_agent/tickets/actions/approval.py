"""Checking an action before it is approved, and the look-ups and actions that staff run by hand."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.assistant.checks.parsing import parse
from ticket_agent.assistant.checks.units import CURRENCIES
from ticket_agent.assistant.tools.declarations import ActionTool, LookupTool
from ticket_agent.assistant.tools.requests import build_request, look_up
from ticket_agent.assistant.tools.results import amounts_in, describe_call
from ticket_agent.base.errors import Conflict, InvalidInput, NotAllowed, NotFound
from ticket_agent.base.reasons import Why
from ticket_agent.base.text.language import detect_language
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.statuses import OutboxMove
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import ApprovedCall, Call, Draft, Lookup
from ticket_agent.tickets import transitions
from ticket_agent.tickets.actions.history import actions_on_target, describe_action, target_of
from ticket_agent.tickets.handling import lock_at_revision
from ticket_agent.tickets.outbox.enqueue import queue_action
from ticket_agent.tickets.queries import find_ticket
from ticket_agent.tickets.verdicts import substance_of

_CENTS = re.compile(r"\d[.,]\d\d$")
ACTION_PENDING = "An action on this ticket has no outcome yet. Try again in a moment."


@dataclass(frozen=True)
class RequestedAction:
    tool: ActionTool
    arguments: dict[str, Any]
    # The admin confirms a repeat of an action that was, or may have been, done before.
    repeat: bool = False
    # The reviewer confirms that the reply names amounts other than the action's.
    other_amounts: bool = False


def approve_call(session: Session, actor: Actor, ticket: Ticket, wanted: RequestedAction) -> ApprovedCall:
    tool, call = wanted.tool, Call(tool=wanted.tool.name, arguments=wanted.arguments)
    _refuse_unverified(ticket)
    build_request(tool, wanted.arguments, ticket.customer)
    for name, most in tool.admin_above.items():
        if abs(wanted.arguments[name]) > most and not actor.can("admin"):
            raise NotAllowed(f"Only an admin can approve {tool.name} with {name} above {most:g}.")
    target = target_of(tool, call, ticket.customer_key)
    earlier = actions_on_target(session, target)
    if any(entry.outcome == "running" for entry in earlier):
        raise Conflict(f"The same action is running just now, on ticket #{earlier[0].ticket_number}.")
    if earlier and not (wanted.repeat and actor.can("admin")):
        last = earlier[0]
        happened = "was done" if last.outcome == "done" else "may have been done"
        fact = f"This {happened} already, on ticket #{last.ticket_number}: {last.words}."
        if actor.can("admin"):
            raise Conflict(f"{fact} To do it again, confirm that it is a repeat.")
        raise NotAllowed(f"{fact} Only an admin can repeat it.")
    approved = ApprovedCall(call=call, target=target, currency=tool.currency, known=[entry.id for entry in earlier])
    # Reusing the idempotency key lets the service drop the call if the earlier one did arrive.
    if earlier and (earlier[0].outcome, earlier[0].call) == ("unknown", call):
        approved["key"] = str(earlier[0].idempotency_key)
    return approved


def _refuse_unverified(ticket: Ticket) -> None:
    if not ticket.verified:
        raise Conflict("Nothing shows that this customer is who they say. Confirm their identity first.")


def with_pending_action(session: Session, tickets: Collection[Ticket]) -> set[UUID | None]:
    """The ids of the tickets that have an action with no outcome yet."""
    running = select(OutboxItem.ticket_id).filter_by(kind="action", state="pending")
    return set(session.scalars(running.where(OutboxItem.ticket_id.in_([ticket.id for ticket in tickets]))))


def refuse_while_acting(session: Session, ticket: Ticket) -> None:
    if with_pending_action(session, [ticket]):
        raise Conflict(ACTION_PENDING)


def check_reply_against(session: Session, ticket: Ticket, reply: Draft, approved: ApprovedCall | None) -> None:
    """Refuses a reply that still announces the draft's action, although the reviewer dropped or changed it."""
    draft = ticket.draft
    if draft is None or (proposed := draft.get("action")) is None:
        return
    if approved is None or approved["call"]["tool"] != proposed["tool"]:
        if _still_announces(reply, draft) and not _has_succeeded(session, ticket, proposed):
            raise InvalidInput(
                f"This draft announces the action {proposed['tool']}. Approve it too, or change the text."
            )
        return
    for name, was in proposed["arguments"].items():
        now = approved["call"]["arguments"].get(name)
        if now != was and _mentions(reply["text"], was) and not _mentions(reply["text"], now):
            raise InvalidInput(f"You changed {name}, but the reply still says {was}.")


def check_amounts(text: str, wanted: RequestedAction) -> None:
    """A reply need not name the amount. But if it names any money, the action's amount must be among it."""
    quantities = parse(text, detect_language(text) or "en").quantities
    money = [
        one for one in quantities if one.unit in CURRENCIES.values() or (not one.unit and _CENTS.search(one.words))
    ]
    # A tool that declares its currency takes whole units. Any other may take cents.
    scales = (1,) if wanted.tool.currency else (1, 100)
    for name, amount in amounts_in(wanted.arguments).items():
        is_named = any(one.low * scale == one.high * scale == amount for one in money for scale in scales)
        if money and not (is_named or wanted.other_amounts):
            raise InvalidInput(
                f"The reply says {money[0].words}, but the action's {name} is {amount}. "
                "Correct one of them, or confirm that other amounts are meant.",
                unless=("other_amounts", "true"),
            )


def _still_announces(reply: Draft, draft: Draft) -> bool:
    """Whether the reply still holds the draft's whole text, apart from the greeting and the signature."""
    announced = substance_of(draft["text"])
    return draft["kind"] != "quoted" and bool(announced) and announced in substance_of(reply["text"])


def _has_succeeded(session: Session, ticket: Ticket, call: Call) -> bool:
    """Whether this call was the ticket's latest action, and succeeded."""
    tried = select(OutboxItem).filter_by(ticket_id=ticket.id, kind="action").where(OutboxItem.state != "void")
    last = session.scalar(tried.order_by(OutboxItem.id.desc()).limit(1))
    return last is not None and (last.state, last.payload["call"]) == ("delivered", call)


def _mentions(text: str, value: object) -> bool:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return False
    if isinstance(value, str):
        return bool(value and re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE | re.ASCII))
    # Count only plain amounts, not a range such as "5 to 10 days" or the digits of an order number.
    amounts = (one for one in parse(text, "en").quantities if one.unit in ("", *CURRENCIES.values()))
    return any(one.low == one.high == Decimal(str(value)) for one in amounts)


def run_lookup(
    database: Database, actor: Actor, ticket_id: UUID, tool: LookupTool, arguments: dict[str, Any]
) -> Lookup:
    """Blocks until the service answers. The result is logged on the ticket, where a redraft of this turn finds it."""
    actor.require("reviewer")
    with database.reading() as session:
        ticket = find_ticket(session, ticket_id)
    _refuse_unverified(ticket)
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
