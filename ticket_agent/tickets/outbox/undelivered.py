"""What becomes of a ticket when its reply or action is stopped, is given up, bounces, or arrives late."""

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from ticket_agent.base.reasons import Reason, Why
from ticket_agent.storage import audit
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.statuses import OutboxMove
from ticket_agent.storage.models.tickets import Attachment, Message, Ticket
from ticket_agent.storage.types import Draft, Hold
from ticket_agent.tickets import transitions
from ticket_agent.tickets.attachments import copy_for_resending
from ticket_agent.tickets.outbox.cancellation import lock_pending, stop
from ticket_agent.tickets.search import index_texts


def abandon(
    session: Session,
    ticket: Ticket | None,
    item: OutboxItem,
    reason: Reason,
    *,
    move: OutboxMove = OutboxMove.WITHDRAW,
    actor: str = audit.ASSISTANT,
) -> None:
    """Like `stop`, but also returns the reply to review, unless the ticket has moved on."""
    reason = stop(session, ticket, item, reason, move=move, actor=actor)
    if ticket and item.kind == "action":
        _stop_replies_after(session, ticket, item, reason, actor)
    elif ticket and item.kind == "reply":
        _return_reply(session, ticket, item.draft, item.revision, reason, failed=item.state == "failed")


def in_doubt_reason(item: OutboxItem, cause: str) -> Reason:
    return Why.ACTION_IN_DOUBT(cause=cause) if item.kind == "action" else Why.IN_DOUBT(kind=item.kind, cause=cause)


def record_bounce(session: Session, ticket: Ticket, item_id: int | None, cause: str, *, certain: bool = True) -> None:
    """Records a channel's report that a message it had accepted has failed.

    `item_id` is None for a reply that staff sent from their own program. `certain` is false if the report may be about
    another recipient.
    """
    item = session.get_one(OutboxItem, item_id, with_for_update=True) if item_id else None
    reason = (Why.BOUNCED if certain else Why.IN_DOUBT)(kind=item.kind if item else "reply", cause=cause[:500])
    if item is None:
        _return_reply(session, ticket, None, ticket.asked_revision, reason, failed=True)
    elif item.can(OutboxMove.BOUNCE):
        if item.state == "pending":
            add_to_transcript(session, ticket, item)
        item.may_have_left = item.in_doubt = not certain
        if item.draft and item.files:
            item.draft = {**item.draft, "files": copy_for_resending(session, item.files)}
        abandon(session, ticket, item, reason, move=OutboxMove.BOUNCE)


def record_late_arrival(session: Session, ticket: Ticket, item: OutboxItem) -> None:
    """Records that a reply which was given up has reached the customer, and keeps it from being sent again."""
    item.move(OutboxMove.CONFIRM)
    item.in_doubt, item.may_have_left = False, True
    shown = exists().where(Message.ticket_id == ticket.id, Message.author != "customer", Message.text == item.text)
    if not session.scalar(select(shown)):
        add_to_transcript(session, ticket, item)
    audit.record(session, "arrived_late", ticket_id=ticket.id)
    # The reply may be back in review, or approved again already. But if the customer has written since, the same words
    # are a new reply.
    is_latest = item.revision >= ticket.asked_revision
    pending = lock_pending(session, [ticket.id], OutboxItem.kind == "reply")
    repeats = [one for one in pending if is_latest and _is_same(one.draft, item.draft) and not one.may_have_left]
    for repeat in repeats:
        stop(session, ticket, repeat, Why.ARRIVED_MEANWHILE())
    ticket.unsent = None
    run = session.get(Run, ticket.id)
    queued = run and (run.hold or run.decision)
    only_repeats = ticket.status == "sending" and bool(repeats) and repeats == pending
    if only_repeats or (is_latest and _is_same(queued["draft"] if queued else ticket.draft, item.draft)):
        actor = item.actor or audit.ASSISTANT
        transitions.settle_externally(session, ticket, actor, "answered_elsewhere", "arrived_late")
    elif ticket.failure == item.reason:
        ticket.failure = None
    item.reason = None
    transitions.reply_delivered(ticket, item.revision, more_to_send=True)


def _is_same(one: Draft | None, other: Draft | None) -> bool:
    """Compares only what the customer gets, because approving a reply again may change its other fields."""
    parts = ("text", "files", "action", "recipients")
    return one is not None and other is not None and all(one.get(part) == other.get(part) for part in parts)


def record_warning(session: Session, ticket: Ticket, actor: str | None, warning: Reason) -> None:
    """Reports a problem with a reply that did reach the customer. `actor` is the person who sent the reply."""
    ticket.failure = warning
    if actor:
        ticket.unsent = {"actor": actor, "reason": warning, "held_back": False}
    audit.record(session, "remark", ticket_id=ticket.id, reason=warning)


def add_to_transcript(session: Session, ticket: Ticket, item: OutboxItem) -> None:
    message = Message(
        ticket_id=ticket.id,
        revision=item.revision,
        author="staff" if item.actor else "assistant",
        actor=item.actor,
        kind="message" if item.kind == "reply" else "auto_reply",
        text=item.text,
    )
    session.add(message)
    if item.files:
        session.flush()
        session.execute(update(Attachment).where(Attachment.id.in_(item.files)).values(message_id=message.id))
    # An article's words would match every ticket that it answered, so only staff's own are searchable.
    if item.kind == "reply" and item.draft and item.draft["kind"] == "staff":
        index_texts(session, [(ticket.id, item.text)])


def _return_reply(
    session: Session, ticket: Ticket, reply: Draft | None, revision: int, reason: Reason, *, failed: bool
) -> None:
    """Puts the reply back in review. If the ticket has moved on, staff can restore the reply from its log instead."""
    run = session.get(Run, ticket.id) if ticket.status == "queued" else None
    # An answer from another program counts before a worker has recorded it.
    answered = ticket.status == "answered" or bool(run and run.is_answered_elsewhere)
    if (answered or ticket.status == "sending") and revision >= ticket.asked_revision:
        if answered:
            transitions.reopen_unanswered(session, ticket)
            ticket.first_reply_at = ticket.first_reply_at if ticket.settled_revision else None
        transitions.return_to_review(session, ticket, Hold(reason=reason, draft=reply, failure=failed))
    elif failed:
        ticket.failure = reason


def _stop_replies_after(session: Session, ticket: Ticket, action: OutboxItem, reason: Reason, actor: str) -> None:
    """A reply that announces a stopped action must not leave."""
    draft = None
    for reply in reversed(lock_pending(session, [ticket.id], OutboxItem.kind == "reply", OutboxItem.id > action.id)):
        stop(session, ticket, reply, reason, actor=actor)
        draft = reply.draft
    if ticket.status in ("queued", "review"):
        ticket.failure, ticket.needs_person = reason, True
    else:
        transitions.return_to_review(session, ticket, Hold(reason=reason, draft=draft, failure=True))
