"""Claiming due outbox items for an attempt, after a last check of their approval and of the rate limits."""

import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple
from uuid import uuid4

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session, aliased

from ticket_agent.assistant.policy import Policies, load_policies
from ticket_agent.base.reasons import Reason, Why, combine_reasons
from ticket_agent.knowledge.articles import ArticleState, article_states, why_outdated
from ticket_agent.storage.models.installation import Installation
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.statuses import OutboxMove
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.tickets.actions.history import MAY_HAVE_RUN, MOST_SHOWN
from ticket_agent.tickets.outbox.attempts import Delivery
from ticket_agent.tickets.outbox.undelivered import abandon, in_doubt_reason
from ticket_agent.tickets.sla import load_sla

_earlier = aliased(OutboxItem)
# A ticket's replies arrive in the order in which they were written, and after the action that they announce.
READY = (OutboxItem.state == "pending") & ~exists().where(
    _earlier.ticket_id == OutboxItem.ticket_id,
    (_earlier.kind == OutboxItem.kind) | ((_earlier.kind == "action") & (OutboxItem.kind == "reply")),
    _earlier.state == "pending",
    _earlier.id < OutboxItem.id,
)
# After a restore, only tests of a channel leave until an admin releases the rest.
NOT_HELD = ~select(Installation.held).scalar_subquery() | (OutboxItem.kind == "test")
_due = (
    select(OutboxItem, func.now())
    .where(READY, NOT_HELD, OutboxItem.due_at <= func.now())
    # What a person decided does not wait behind a backlog of automatic replies.
    .order_by(OutboxItem.actor.is_(None), OutboxItem.due_at)
    .with_for_update(of=OutboxItem, skip_locked=True)
)
# Other code locks a ticket before its outbox rows, so waiting for a ticket here could deadlock. A later claim gets it.
_FREE_TICKETS = select(Ticket).with_for_update(key_share=True, skip_locked=True)


def claim_deliveries(
    session: Session, which: ColumnElement[bool], limit: int, lease_seconds: float, dropping_repeats: Collection[str]
) -> tuple[list[Delivery], bool]:
    """Returns the leased deliveries, and whether any item was stopped, in which case more may be due behind it.

    `which` selects mail or everything else. `dropping_repeats` names the channels whose receivers ignore a repeat. An
    item is `in_doubt` if another attempt might send it twice.
    """
    started = time.time()
    rows = session.execute(_due.where(which).limit(limit)).all()
    if not rows:
        return [], False
    free_tickets = _FREE_TICKETS.where(Ticket.id.in_([item.ticket_id for item, _ in rows]))
    tickets = {ticket.id: ticket for ticket in session.scalars(free_tickets)}
    policies = load_policies(session, {ticket.category for ticket in tickets.values()})
    articles = article_states(session, {source["article"] for item, _ in rows for source in item.cited})
    rate_limiter = RateLimiter(session, [item for item, _ in rows])
    deliveries = []
    for item, now in rows:
        ticket = tickets.get(item.ticket_id) if item.ticket_id else None
        if item.ticket_id and ticket is None:
            continue
        if item.in_doubt:
            unknown = in_doubt_reason(item, "its worker stopped while sending it")
            abandon(session, ticket, item, unknown, move=OutboxMove.GIVE_UP)
            continue
        if ticket and (reason := _why_stop(session, item, ticket, policies, articles) or rate_limiter.take(item)):
            abandon(session, ticket, item, reason)
            continue
        item.move(OutboxMove.ATTEMPT)
        item.lease, item.due_at, item.attempts = uuid4(), now + timedelta(seconds=lease_seconds), item.attempts + 1
        # Senders set `may_have_left` just before sending. Those whose receiver drops repeats don't, so set it now.
        left_before, item.may_have_left = item.may_have_left, item.may_have_left or item.channel in dropping_repeats
        deliveries.append(
            Delivery(
                item_id=item.id,
                lease=item.lease,
                delivery_id=item.delivery_id,
                kind=item.kind,
                channel=item.channel,
                ticket_id=item.ticket_id,
                payload=item.payload,
                text=item.text,
                automatic=item.audience is not None,
                attachment_ids=item.files,
                created_at=item.created_at,
                safe_until=started + lease_seconds / 2,
                left_before=left_before,
            )
        )
    return deliveries, any(item.state != "pending" for item, _ in rows)


def _why_stop(
    session: Session, item: OutboxItem, ticket: Ticket, policies: Policies, articles: Mapping[str, ArticleState]
) -> Reason | None:
    if policies.shadow:
        return Why.SHADOW_IS_ON()
    if item.kind == "reply":
        return why_no_reply(item, ticket, policies, articles)
    if item.kind == "action":
        return _why_no_action(session, item, ticket)
    if item.kind == "notice" and (policies.stopped or load_sla(session).notice is None):
        return Why.NOTICES_OFF()
    return None if ticket.status in ("review", "queued") and not ticket.spam else Why.NOBODY_WAITS()


def _why_no_action(session: Session, item: OutboxItem, ticket: Ticket) -> Reason | None:
    if item.revision < ticket.asked_revision:
        return Why.CUSTOMER_WROTE_AGAIN()
    # Two reviewers may have approved the same action on two tickets. This lock lets one claim see the other.
    session.execute(select(func.pg_advisory_xact_lock(func.hashtext(item.target))))
    others = select(OutboxItem.id).where(OutboxItem.target == item.target, MAY_HAVE_RUN, OutboxItem.attempts > 0)
    known = item.payload["known"]
    # An admin sees only the latest actions on a target. Confirming a repeat of those covers the older ones too.
    recent = others.where(OutboxItem.id > (min(known) if len(known) == MOST_SHOWN else 0))
    return Why.ACTION_DONE_ELSEWHERE() if set(session.scalars(recent)) - {item.id, *known} else None


def why_no_reply(
    item: OutboxItem, ticket: Ticket, policies: Policies, articles: Mapping[str, ArticleState]
) -> Reason | None:
    # Once attempted, a reply may have arrived: a newer message no longer stops it, and a retry keeps its id.
    if item.attempts == 0 and item.revision < ticket.asked_revision:
        return Why.CUSTOMER_WROTE_AGAIN()
    if item.actor is None:
        if ticket.settled_revision >= item.revision:
            return Why.STAFF_ANSWERED_FIRST()
        if ticket.taken_over:
            return Why.TAKEN_OVER()
        # Whether to audit this reply was drawn when it was drafted, so don't draw again.
        route = policies.route(ticket.category, item.setup or "", item.score or 0, draw=1)
        if reason := policies.why_review(ticket.category, ticket.confidence or 0, route):
            return reason
    return combine_reasons(why_outdated(source, articles[source["article"]]) for source in item.cited)


class RateLimit(NamedTuple):
    a_ticket: int
    a_sender: int
    window: timedelta
    window_in_words: str


# People mail a few times a day, and chat many times an hour.
MAIL = RateLimit(3, 10, timedelta(days=1), "a day")
OTHERS = RateLimit(10, 60, timedelta(hours=1), "an hour")


class RateLimiter:
    """Limits what is sent to a customer without a person, which ends any reply loop with another machine."""

    def __init__(self, session: Session, items: Sequence[OutboxItem]) -> None:
        self._sent: Counter[object] = Counter()
        for cap in (MAIL, OTHERS):
            if audiences := {item.audience for item in items if item.audience and _cap_for(item) is cap}:
                lately = select(OutboxItem.audience, OutboxItem.ticket_id).where(
                    OutboxItem.audience.in_(audiences),
                    OutboxItem.created_at > func.now() - cap.window,
                    OutboxItem.attempts > 0,
                )
                for audience, ticket_id in session.connection().execute(lately):
                    self._sent.update([(cap, audience), ticket_id])

    def take(self, item: OutboxItem) -> Reason | None:
        """Counts an item's first attempt, or returns the limit that forbids it."""
        if item.audience is None or item.attempts:
            return None
        cap = _cap_for(item)
        for key, most, whose in (
            (item.ticket_id, cap.a_ticket, "ticket"),
            ((cap, item.audience), cap.a_sender, "sender"),
        ):
            if self._sent[key] >= most:
                return Why.CAP_REACHED(whose=whose, most=most, window=cap.window_in_words)
        self._sent.update([(cap, item.audience), item.ticket_id])
        return None


def _cap_for(item: OutboxItem) -> RateLimit:
    return MAIL if item.channel == "email" else OTHERS
