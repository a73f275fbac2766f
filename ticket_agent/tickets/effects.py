"""A decision's side effects, such as a verdict, a training example or a spam mark, and how an undo reverts them."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypedDict
from uuid import UUID

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from ticket_agent.assistant.rules import add_rule, lift_block, unblock
from ticket_agent.base.reasons import Why
from ticket_agent.base.text.sentences import is_follow_up
from ticket_agent.knowledge.triage.examples import ReviewedTicket, learn_from_reviews
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.audit import AuditEvent
from ticket_agent.storage.models.autonomy import RIGHT, Review, Verdict
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.storage.models.triage import Category, Example
from ticket_agent.storage.types import Decision
from ticket_agent.tickets.verdicts import open_reviews, record_verdict


class EarlierExample(TypedDict):
    text: str
    subject: str
    category: str | None


class EarlierVerdict(TypedDict):
    review: int
    verdict: Verdict
    answer: str | None


class Effects(TypedDict, total=False):
    """The earlier value of each thing that a decision changed. It is stored in the decision's audit event."""

    # The ticket's training example, or None if it had none.
    example: EarlierExample | None
    verdict: EarlierVerdict
    spam: bool
    # Whether the sender was blocked.
    blocked: bool
    # The address that had been chosen for replies by mail.
    to: str | None


def learn_from_decisions(
    session: Session,
    decisions: Mapping[Ticket, Decision],
    effects: Mapping[UUID, Effects],
    *,
    reworded: bool | None,
    out_of_scope: bool,
) -> None:
    """Records a verdict on each draft and teaches the classifier, noting in `effects` what an undo needs."""
    reviews, categories = open_reviews(session, decisions), {}
    for ticket, decision in decisions.items():
        if review := reviews.get(ticket.id):
            effects[ticket.id]["verdict"] = {"review": review.id, "verdict": review.verdict, "answer": review.answer}
        verdict = record_verdict(review, ticket, decision, reworded=reworded, out_of_scope=out_of_scope)
        # A right draft confirms the ticket's category. A closing or a rewrite says nothing about the category.
        if out_of_scope or decision["category"] or (verdict in RIGHT and session.get(Category, ticket.category or "")):
            categories[ticket] = None if out_of_scope else decision["category"] or ticket.category
    if categories:
        _save_earlier_examples(session, {ticket.id: effects[ticket.id] for ticket in categories})
        _add_training_examples(session, categories)


def _add_training_examples(session: Session, categories: Mapping[Ticket, str | None]) -> None:
    unanswered: dict[UUID, list[str]] = defaultdict(list)
    for ticket_id, text in session.execute(
        select(Message.ticket_id, Message.text)
        .join(Ticket)
        .where(Ticket.id.in_([ticket.id for ticket in categories]))
        .where(Message.author == "customer", Message.revision > Ticket.settled_revision)
        .order_by(Message.id)
    ):
        unanswered[ticket_id].append(text)
    reviewed = []
    for ticket, category in categories.items():
        # A follow-up such as "And for Canada?" teaches nothing without the question before it.
        text, first_turn = "\n\n".join(unanswered[ticket.id]), ticket.settled_revision == 0
        if text and (first_turn or not is_follow_up(text)):
            reviewed.append(ReviewedTicket(ticket.id, text, category, ticket.subject if first_turn else ""))
    learn_from_reviews(session, reviewed)


def mark_as_spam(session: Session, actor: Actor, ticket: Ticket, *, block: bool) -> Effects:
    effects = Effects(spam=ticket.spam)
    ticket.spam = True
    audit.record(session, "spam", actor=actor.name, ticket_id=ticket.id)
    if block and add_rule(session, actor, "sender", ticket.customer.get("email", ""), "spam", ticket_id=ticket.id):
        effects["blocked"] = False
    return effects


def clear_spam(session: Session, actor: str, ticket: Ticket) -> Effects:
    """Removes the spam mark, the training example that came from it, and any block of the sender's own address."""
    unblocked = unblock(session, actor, ticket.customer.get("email", ""))
    if not (ticket.spam or unblocked):
        return Effects()
    effects = Effects(spam=ticket.spam, blocked=True) if unblocked else Effects(spam=ticket.spam)
    if ticket.spam:
        _save_earlier_examples(session, {ticket.id: effects})
        session.execute(delete(Example).filter_by(ticket_id=ticket.id, category=None))
        ticket.spam = False
    audit.record(session, "not_spam", actor=actor, ticket_id=ticket.id, unblocked=unblocked)
    return effects


def _save_earlier_examples(session: Session, effects: Mapping[UUID, Effects]) -> None:
    """Copies each ticket's training example into its effects. Call this before the example is changed."""
    examples = select(Example.ticket_id, Example.text, Example.subject, Example.category)
    rows = session.execute(examples.where(Example.ticket_id.in_(effects)))
    found = {row.ticket_id: EarlierExample(text=row.text, subject=row.subject, category=row.category) for row in rows}
    for ticket_id, effect in effects.items():
        effect.setdefault("example", found.get(ticket_id))


def decision_event(session: Session, ticket: Ticket, revision: int) -> AuditEvent | None:
    """The audit event of the decision that raised the ticket to this revision."""
    decided = select(AuditEvent).filter_by(ticket_id=ticket.id, kind="decision")
    return session.scalar(decided.where(AuditEvent.detail["revision"].as_string() == str(revision - 1)))


def take_back(session: Session, actor: Actor, ticket: Ticket, effects: Effects) -> None:
    if "example" in effects:
        session.execute(delete(Example).filter_by(ticket_id=ticket.id))
        example = effects["example"]
        if example and (example["category"] is None or session.get(Category, example["category"])):
            learn_from_reviews(session, [ReviewedTicket(ticket.id, **example)])
    if (earlier := effects.get("verdict")) and (review := session.get(Review, earlier["review"])):
        review.verdict, review.answer, review.decided_at = earlier["verdict"], earlier["answer"], func.now()
    ticket.spam = effects.get("spam", ticket.spam)
    if "to" in effects:
        ticket.route = (ticket.route or {}) | {"to": effects["to"]}
    if effects.get("blocked") is False:
        lift_block(session, actor, ticket.id)
    elif effects.get("blocked"):
        add_rule(session, actor, "sender", ticket.customer["email"], "spam", ticket_id=ticket.id)
    # The decision may have caused a waiting notice to be dropped. The customer still waits, so let it be sent.
    dropped = delete(OutboxItem).filter_by(ticket_id=ticket.id, kind="notice", state="void")
    if session.scalar(
        dropped.where(OutboxItem.reason["code"].astext == Why.NOBODY_WAITS.code).returning(OutboxItem.id)
    ):
        ticket.told_to_wait = False
