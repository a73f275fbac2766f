"""What decisions teach: a verdict on the draft for autonomy, and an example for the classifier."""

from collections import defaultdict
from collections.abc import Mapping
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.base.text.follow_up import is_follow_up
from ticket_agent.knowledge.triage.examples import ReviewedTicket, learn_from_reviews
from ticket_agent.storage.models.autonomy import RIGHT
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.storage.models.triage import Category
from ticket_agent.storage.values.decisions import Decision
from ticket_agent.tickets.effects import Effects, note_examples
from ticket_agent.tickets.verdicts import judge, open_reviews


def learn_from(
    session: Session,
    decisions: Mapping[Ticket, Decision],
    effects: Mapping[UUID, Effects],
    *,
    reworded: bool | None,
    out_of_scope: bool,
) -> None:
    """Adds to each ticket's `effects` what an undo needs."""
    reviews, categories = open_reviews(session, decisions), {}
    for ticket, decision in decisions.items():
        if review := reviews.get(ticket.id):
            effects[ticket.id]["verdict"] = {"review": review.id, "verdict": review.verdict, "answer": review.answer}
        verdict = judge(review, ticket, decision, reworded=reworded, out_of_scope=out_of_scope)
        # A right draft confirms its category. A ticket that is merely closed or rewritten says nothing about it.
        if out_of_scope or decision["category"] or (verdict in RIGHT and session.get(Category, ticket.category or "")):
            categories[ticket] = None if out_of_scope else decision["category"] or ticket.category
    if categories:
        note_examples(session, {ticket.id: effects[ticket.id] for ticket in categories})
        _teach(session, categories)


def _teach(session: Session, categories: Mapping[Ticket, str | None]) -> None:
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
        # "And for Canada?" says nothing without the question before it.
        text, first_turn = "\n\n".join(unanswered[ticket.id]), ticket.settled_revision == 0
        if text and (first_turn or not is_follow_up(text)):
            reviewed.append(ReviewedTicket(ticket.id, text, category, ticket.subject if first_turn else ""))
    learn_from_reviews(session, reviewed)
