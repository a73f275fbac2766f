"""Recording the outcome of each attempt: the item is delivered, retried later, or given up."""

import random
from collections.abc import Collection, Sequence
from datetime import timedelta

from sqlalchemy import Interval, func, literal, select, update
from sqlalchemy.orm import Session

from ticket_agent.base.reasons import Reason, Why, combine_reasons
from ticket_agent.storage import audit
from ticket_agent.storage.leases import seconds_from_now
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.statuses import OutboxMove
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import with_action
from ticket_agent.tickets import transitions
from ticket_agent.tickets.actions.history import describe_action
from ticket_agent.tickets.outbox.attempts import Attempt, DeliveryFailure
from ticket_agent.tickets.outbox.undelivered import (
    abandon,
    add_to_transcript,
    in_doubt_reason,
    record_late_arrival,
    record_warning,
)

# Seconds before each further attempt: quick through a restart of the receiver, and about six hours in all.
RETRY_DELAYS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 3600, 3600, 3600, 3600)
# An action is given up sooner, because a reviewer and a reply are waiting for it.
ACTION_ATTEMPTS = 3
# When a channel works again, the retries that waited for it are spread over this many seconds.
CATCH_UP_SECONDS = 5

# An attempt, and its failure unless it succeeded.
type AttemptOutcome = tuple[Attempt, DeliveryFailure | None]


def record_outcomes(session: Session, outcomes: Sequence[AttemptOutcome]) -> None:
    deliveries = [attempt.delivery for attempt, _ in outcomes]
    tickets = transitions.lock_by_id(session, [one.ticket_id for one in deliveries if one.ticket_id])
    concerned = OutboxItem.ticket_id.in_(tickets) | OutboxItem.id.in_([one.item_id for one in deliveries])
    items = {item.id: item for item in session.scalars(select(OutboxItem).where(concerned).filter_by(state="pending"))}
    for attempt, failure in outcomes:
        delivery = attempt.delivery
        item, ticket = items.get(delivery.item_id), tickets.get(delivery.ticket_id) if delivery.ticket_id else None
        if item is None or item.state != "pending":
            if ticket and failure is None and delivery.kind == "reply":
                # The item was stopped during this attempt. The success still counts, unless a bounce has followed it.
                item = session.get_one(OutboxItem, delivery.item_id)
                if item.can(OutboxMove.CONFIRM) and not Why.BOUNCED.is_in(item.reason):
                    record_late_arrival(session, ticket, item)
        # A success counts even if the lease has passed on. A failure counts only from the lease's holder.
        elif failure is None:
            replies = [
                other
                for other in items.values()
                if (other.ticket_id, other.kind, other.state) == (item.ticket_id, "reply", "pending")
                and other is not item
            ]
            _record_success(session, ticket, item, attempt, replies)
        elif item.lease == delivery.lease:
            item.may_have_left = delivery.left_before or (item.may_have_left and failure.may_have_arrived)
            _record_failure(session, ticket, item, failure)


def catch_up(session: Session, channels: Collection[str]) -> None:
    """Brings retries forward on channels that work again, since they might otherwise wait for up to an hour."""
    waiting = select(OutboxItem.id).where(
        OutboxItem.channel.in_(channels),
        OutboxItem.state == "pending",
        OutboxItem.due_at > seconds_from_now(CATCH_UP_SECONDS),
        OutboxItem.lease.is_(None),
        OutboxItem.attempts > 0,
        OutboxItem.early_tries > 0,
    )
    soon = func.now() + func.random() * literal(timedelta(seconds=CATCH_UP_SECONDS), Interval)
    session.connection().execute(
        update(OutboxItem)
        .where(OutboxItem.id.in_(waiting.with_for_update(skip_locked=True)))
        .values(due_at=soon, early_tries=OutboxItem.early_tries - 1)
    )


def _record_success(
    session: Session, ticket: Ticket | None, item: OutboxItem, attempt: Attempt, other_replies: Sequence[OutboxItem]
) -> None:
    item.move(OutboxMove.DELIVER)
    item.lease, item.last_error, item.in_doubt, item.may_have_left = None, None, False, True
    if attempt.result:
        item.result = attempt.result
    if ticket is None or item.kind == "handover":
        return
    if item.kind == "action":
        audit.record(session, "action_done", ticket_id=ticket.id, words=describe_action(item))
        # If the action's reply comes back to review, it must not offer the action a second time.
        for reply in other_replies:
            if reply.draft and reply.revision == item.revision:
                reply.draft = with_action(reply.draft, None)
        return
    add_to_transcript(session, ticket, item)
    if item.kind == "reply":
        transitions.reply_delivered(ticket, item.revision, more_to_send=bool(other_replies))
        if Why.NOT_DELIVERED_YET.is_in(ticket.failure):
            ticket.failure = None
        if warning := combine_reasons(attempt.warnings):
            record_warning(session, ticket, item.actor, warning)


def _record_failure(session: Session, ticket: Ticket | None, item: OutboxItem, failure: DeliveryFailure) -> None:
    item.in_doubt, item.last_error = item.in_doubt and failure.may_have_arrived, failure.cause
    if reason := _why_give_up(item, failure):
        abandon(session, ticket, item, reason, move=OutboxMove.GIVE_UP)
        return
    delay = max(RETRY_DELAYS[item.attempts - 1] * random.uniform(0.8, 1.2), min(failure.retry_after, RETRY_DELAYS[-1]))
    item.lease, item.due_at = None, seconds_from_now(delay)
    if failure.retry_after or failure.only_this_message:
        item.early_tries = 0
    if ticket and item.kind == "reply":
        ticket.failure = Why.NOT_DELIVERED_YET(cause=failure.cause)
        audit.record(session, "attempt_failed", ticket_id=ticket.id, attempt=item.attempts, cause=failure.cause)


def _why_give_up(item: OutboxItem, failure: DeliveryFailure) -> Reason | None:
    if item.in_doubt:
        return in_doubt_reason(item, failure.cause)
    if item.kind == "action" and (failure.permanent or item.attempts >= ACTION_ATTEMPTS):
        return Why.ACTION_FAILED(cause=failure.cause)
    if failure.permanent or item.kind == "test" or item.attempts > len(RETRY_DELAYS):
        return Why.UNDELIVERABLE(kind=item.kind, cause=failure.cause)
    return None
