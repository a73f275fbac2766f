"""What staff decide. A decision is recorded here, and a worker carries it through the graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.access.roles import Actor
from ticket_agent.desk.rules import add_rule
from ticket_agent.drafting.draft import Draft, Source
from ticket_agent.errors import Conflict, InvalidInput
from ticket_agent.knowledge.articles import current_versions
from ticket_agent.outbox.models import ARTICLE_CHANGED
from ticket_agent.runs.models import Run
from ticket_agent.runs.orders import Action, Decision, new_decision, staff_draft, with_action
from ticket_agent.storage.installation import installation
from ticket_agent.text.clean import storable, typed
from ticket_agent.tickets import transitions
from ticket_agent.tickets.attachments import check_waiting
from ticket_agent.tickets.lessons import learn_from
from ticket_agent.tickets.models import Ticket
from ticket_agent.tools.approval import Wanted, acting_among, approve_call, check_reply_against, refuse_while_acting
from ticket_agent.triage.models import Category

LONGEST_REPLY = 50_000
LONGEST_INSTRUCTION = 1000
MOST_ARTICLES = 3


@dataclass(frozen=True)
class Sending:
    attachments: Sequence[int] = ()
    # How long the reply waits in the outbox, where it can still be taken back.
    undo_seconds: float = 0
    # The reviewer was shown that a cited article has changed since the draft was made.
    knows_outdated: bool = False
    # What must succeed before it leaves.
    action: Wanted | None = None


@dataclass(frozen=True)
class Redrafting:
    articles: Sequence[str] = ()
    instruction: str = ""


def decide(
    session: Session,
    actor: Actor,
    ticket_id: UUID,
    *,
    revision: int,
    action: Action,
    text: str | None = None,
    category: str | None = None,
    sending: Sending | None = None,
    redrafting: Redrafting | None = None,
    reworded: bool | None = None,
    out_of_scope: bool = False,
) -> Ticket:
    ticket = lock_at_revision(session, actor, ticket_id, revision)
    if ticket.status != "review":
        raise Conflict(f"This ticket is {ticket.status}, not in review.")
    refuse_while_acting(session, ticket)
    decision = new_decision(actor.name, ticket.revision + 1, action)
    if category is not None and category != ticket.category:
        if storable(category) != category or session.get(Category, category) is None:
            raise InvalidInput(f"There is no category called {category[:100]!r}.")
        decision["category"] = category
    if action == "approve":
        _approve(session, actor, ticket, decision, _approved_draft(ticket.draft, text), sending or Sending())
    elif action == "redraft" and redrafting:
        _steer(session, decision, redrafting)
    learn_from(session, {ticket: decision}, reworded=reworded, out_of_scope=out_of_scope)
    _hand_to_worker(session, {ticket: decision})
    return ticket


def close_many(session: Session, actor: Actor, revisions: Mapping[UUID, int], *, as_spam: bool) -> int:
    """Returns how many it closed. It passes over those that are gone, or that `decide` would refuse."""
    actor.require("reviewer")
    tickets = transitions.lock_by_id(session, list(revisions)).values()
    acting = acting_among(session, tickets)
    closing = {
        ticket: new_decision(actor.name, ticket.revision + 1, "close")
        for ticket in tickets
        if (ticket.revision, ticket.status) == (revisions[ticket.id], "review")
        and not (ticket.is_test or ticket.id in acting)
    }
    learn_from(session, closing, reworded=None, out_of_scope=as_spam)
    _hand_to_worker(session, closing)
    for ticket in closing if as_spam else ():
        _note_spam(session, actor, ticket)
    return len(closing)


def write_reply(
    session: Session, actor: Actor, ticket_id: UUID, *, revision: int, text: str, sending: Sending | None = None
) -> Ticket:
    ticket = lock_at_revision(session, actor, ticket_id, revision)
    if ticket.status == "review":
        raise Conflict("This ticket is in review. Approve it with your text instead.")
    if (run := session.get(Run, ticket.id)) and (run.decision or run.hold):
        raise Conflict("The last act on this ticket is still being carried out. Try again in a moment.")
    refuse_while_acting(session, ticket)
    decision = new_decision(actor.name, ticket.revision + 1, "approve")
    _approve(session, actor, ticket, decision, _approved_draft(None, text), sending or Sending())
    ticket.spam = False
    _hand_to_worker(session, {ticket: decision})
    return ticket


def mark_spam(session: Session, actor: Actor, ticket_id: UUID, *, revision: int, block: bool = False) -> Ticket:
    """Closes the ticket, and whatever else is written on it. With `block`, the sender's future tickets too."""
    ticket = decide(session, actor, ticket_id, revision=revision, action="close", out_of_scope=True)
    _note_spam(session, actor, ticket)
    if block:
        add_rule(session, actor, "sender", ticket.customer.get("email", ""), "spam", ticket_id=ticket.id)
    return ticket


def lock_at_revision(session: Session, actor: Actor, ticket_id: UUID, revision: int) -> Ticket:
    actor.require("reviewer")
    ticket = transitions.lock_ticket(session, ticket_id)
    transitions.refuse_tests(ticket)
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
        if draft is None or not draft["text"]:
            raise InvalidInput("This ticket has no draft. Give the text of the reply.")
        return draft
    text = typed(text, "The reply", LONGEST_REPLY)
    return draft if draft and draft["text"] == text else staff_draft(text, draft["sources"] if draft else [])


def _note_spam(session: Session, actor: Actor, ticket: Ticket) -> None:
    ticket.spam = True
    audit.record(session, "spam", actor=actor.name, ticket_id=ticket.id)


def _approve(
    session: Session, actor: Actor, ticket: Ticket, decision: Decision, draft: Draft, sending: Sending
) -> None:
    check_waiting(session, ticket.id, sending.attachments)
    approved = approve_call(session, actor, ticket, sending.action) if sending.action else None
    check_reply_against(session, ticket, draft, approved)
    draft = with_action(draft, approved["call"] if approved else None)
    if installation(session).shadow:
        decision["in_shadow"] = True
    elif approved:
        decision["approved_call"] = approved
    # The outbox holds a reply back if these are not current. Once told, a reviewer may send it all the same.
    decision["cited"] = draft["sources"]
    if sending.knows_outdated or (ticket.review_reason or "").endswith(ARTICLE_CHANGED):
        versions = current_versions(session, [source["article"] for source in draft["sources"]])
        decision["cited"] = [Source(article=article, version=version) for article, version in versions.items()]
    decision["draft"], decision["undo_seconds"] = draft, sending.undo_seconds
    decision["attachments"] = sorted(set(sending.attachments))


def _steer(session: Session, decision: Decision, redrafting: Redrafting) -> None:
    if articles := list(dict.fromkeys(map(storable, redrafting.articles))):
        if len(articles) > MOST_ARTICLES:
            raise InvalidInput(f"Pick up to {MOST_ARTICLES} articles.")
        if unusable := set(articles) - current_versions(session, articles).keys():
            raise InvalidInput(f"There is no published article {min(unusable)[:200]!r}.")
        decision["articles"] = articles
    if redrafting.instruction.strip():
        decision["instruction"] = typed(redrafting.instruction, "The instruction", LONGEST_INSTRUCTION)


def _hand_to_worker(session: Session, decisions: Mapping[Ticket, Decision]) -> None:
    for ticket, decision in decisions.items():
        draft = decision["draft"]
        audit.record(
            session,
            "decision",
            actor=decision["actor"],
            ticket_id=ticket.id,
            revision=ticket.revision,
            action=decision["action"],
            edited=draft is not None and draft["text"] != (ticket.draft and ticket.draft["text"]),
            category=decision["category"],
        )
    transitions.staff_decided(session, decisions)
