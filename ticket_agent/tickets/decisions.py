"""What staff decide. A decision is recorded here, and a worker carries it through the graph."""

from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.access.roles import Actor
from ticket_agent.drafting.draft import Draft, Source
from ticket_agent.errors import Conflict, InvalidInput
from ticket_agent.knowledge.articles import current_versions
from ticket_agent.runs.models import Run
from ticket_agent.runs.orders import Action, Decision, staff_draft
from ticket_agent.text.clean import storable
from ticket_agent.tickets import transitions
from ticket_agent.tickets.models import Message, Ticket
from ticket_agent.triage.examples import learn_from_review
from ticket_agent.triage.models import Category

LONGEST_REPLY = 50_000


def decide(
    session: Session,
    actor: Actor,
    ticket_id: UUID,
    *,
    revision: int,
    action: Action,
    text: str | None = None,
    category: str | None = None,
) -> Ticket:
    ticket = _lock_at_revision(session, actor, ticket_id, revision)
    if ticket.status != "review":
        raise Conflict(f"This ticket is {ticket.status}, not in review.")
    if category == ticket.category:
        category = None
    elif category is not None:
        _correct_category(session, ticket, category)
    draft = _approved_draft(ticket.draft, text) if action == "approve" else None
    _hand_to_worker(session, actor, ticket, action, draft, category)
    return ticket


def write_reply(session: Session, actor: Actor, ticket_id: UUID, *, revision: int, text: str) -> Ticket:
    ticket = _lock_at_revision(session, actor, ticket_id, revision)
    if ticket.status == "review":
        raise Conflict("This ticket is in review. Approve it with your text instead.")
    if (run := session.get(Run, ticket.id)) and (run.decision or run.hold):
        raise Conflict("The last act on this ticket is still being carried out. Try again in a moment.")
    _hand_to_worker(session, actor, ticket, "approve", _approved_draft(None, text), None)
    return ticket


def _lock_at_revision(session: Session, actor: Actor, ticket_id: UUID, revision: int) -> Ticket:
    actor.require("reviewer")
    ticket = transitions.lock_ticket(session, ticket_id)
    if ticket.revision != revision:
        cause = _what_happened_since(session, ticket, revision)
        raise Conflict(f"{cause}, so revision {revision} is stale. The ticket is now at revision {ticket.revision}.")
    return ticket


def _what_happened_since(session: Session, ticket: Ticket, revision: int) -> str:
    if ticket.asked_revision > revision:
        return "The customer wrote again"
    winner = session.scalar(
        select(audit.Event.actor).where(
            audit.Event.ticket_id == ticket.id,
            audit.Event.kind == "decision",
            audit.Event.detail["revision"].as_string() == str(revision),
        )
    )
    return f"{winner} decided first" if winner else "The ticket has changed"


def _approved_draft(draft: Draft | None, text: str | None) -> Draft:
    if text is None:
        if draft is None:
            raise InvalidInput("This ticket has no draft. Give the text of the reply.")
        return draft
    # Browsers send a text area's line breaks as CRLF, which is no edit.
    text = storable(text).replace("\r\n", "\n").strip()
    if not text:
        raise InvalidInput("The reply is empty.")
    if len(text) > LONGEST_REPLY:
        raise InvalidInput(f"The reply is longer than {LONGEST_REPLY:,} characters.")
    return draft if draft and draft["text"] == text else staff_draft(text, draft["sources"] if draft else [])


def _correct_category(session: Session, ticket: Ticket, category: str) -> None:
    if storable(category) != category or session.get(Category, category) is None:
        raise InvalidInput(f"There is no category called {category[:100]!r}.")
    unanswered = session.scalars(
        select(Message.text)
        .where(Message.ticket_id == ticket.id, Message.author == "customer", Message.revision > ticket.settled_revision)
        .order_by(Message.id)
    ).all()
    if unanswered:
        learn_from_review(session, ticket_id=ticket.id, text="\n\n".join(unanswered), category=category)


def _hand_to_worker(
    session: Session, actor: Actor, ticket: Ticket, action: Action, draft: Draft | None, category: str | None
) -> None:
    audit.record(
        session,
        "decision",
        actor=actor.name,
        ticket_id=ticket.id,
        revision=ticket.revision,
        action=action,
        edited=draft is not None and draft is not ticket.draft,
        category=category,
    )
    versions = current_versions(session, [source["article"] for source in draft["sources"]]) if draft else {}
    cited = [Source(article=article, version=version) for article, version in versions.items()]
    decision = Decision(
        revision=ticket.revision + 1, action=action, actor=actor.name, draft=draft, category=category, cited=cited
    )
    transitions.staff_decided(session, ticket, decision)
