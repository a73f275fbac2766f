"""Starting, finding and adopting forks. A worker runs them, in `runner.py`."""

from collections.abc import Sequence
from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict, InvalidInput, NotFound
from ticket_agent.knowledge.articles import published_as_of
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.replay import ArticlesAsOf, Fork
from ticket_agent.storage.models.statuses import TicketMove
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.models.triage import Category
from ticket_agent.tickets import transitions
from ticket_agent.tickets.decisions import LONGEST_INSTRUCTION, MOST_ARTICLES
from ticket_agent.tickets.effects import clear_spam
from ticket_agent.tickets.incoming import CleanText, RequiredText
from ticket_agent.tickets.queries import find_ticket
from ticket_agent.workflow.replay.forks.adoption import put_in_review
from ticket_agent.workflow.replay.history import SavedCheckpoint, read_checkpoint
from ticket_agent.workflow.replay.recalls.corrections import dismiss_correction, put_correction_in_review


def _article_id(source: Any) -> Any:
    """Accepts a draft's source object in place of an id, so that API callers can pass sources back unchanged."""
    return source.get("article") if isinstance(source, dict) else source


class Edits(BaseModel, extra="forbid"):
    """Everything that a fork can change. It cannot supply a decision."""

    category: CleanText | None = None
    sources: list[Annotated[CleanText, BeforeValidator(_article_id)]] | None = Field(
        None, min_length=1, max_length=MOST_ARTICLES, description="Ids of the articles to draft from."
    )
    text: Annotated[RequiredText, Field(max_length=8000)] | None = Field(
        None, description="Replaces the customer's text."
    )
    instruction: Annotated[RequiredText, Field(max_length=LONGEST_INSTRUCTION)] | None = None


def start_fork(
    session: Session, actor: Actor, ticket_id: UUID, checkpoint: str, edits: Edits, articles: ArticlesAsOf
) -> Fork:
    actor.require("reviewer")
    ticket = find_ticket(session, ticket_id)
    saved = read_checkpoint(session, ticket.id, checkpoint)
    if edits.category is not None and session.get(Category, edits.category) is None:
        raise InvalidInput(f"There is no category called {edits.category[:100]!r}.")
    usable = published_as_of(session, edits.sources or [], saved.created_at if articles == "then" else None)
    if unusable := set(edits.sources or []) - usable:
        raise InvalidInput(f"There is no published article {min(unusable)[:200]!r}{' then' * (articles == 'then')}.")
    fork = Fork(
        ticket_id=ticket.id,
        ticket_revision=ticket.revision,
        checkpoint_id=saved.id,
        edits=edits.model_dump(exclude_none=True),
        articles=articles,
        actor=actor.name,
    )
    session.add(fork)
    session.flush()
    return fork


def find_fork(session: Session, ticket_id: UUID, fork_id: UUID) -> Fork:
    fork = session.get(Fork, fork_id)
    if fork is None or fork.ticket_id != ticket_id:
        raise NotFound("This ticket has no such fork.")
    return fork


def list_forks(session: Session, ticket_id: UUID) -> Sequence[Fork]:
    return session.scalars(select(Fork).filter_by(ticket_id=ticket_id).order_by(Fork.created_at.desc())).all()


def original_of(history: Sequence[SavedCheckpoint], fork: Fork) -> SavedCheckpoint:
    """The last checkpoint of the run that the fork branches from, to compare the fork's result with."""
    source = next(saved for saved in history if saved.id == fork.checkpoint_id)
    return [saved for saved in history if saved.revision == source.revision][-1]


def why_not_adoptable(session: Session, ticket: Ticket, fork: Fork) -> str | None:
    """Why an ordinary fork cannot be adopted, or None if it can. A recall's correction has other rules."""
    if fork.status != "done" or fork.draft is None:
        return "This fork has no draft."
    if ticket.is_test:
        return "This ticket is a test."
    if fork.adopted:
        return "This fork has been adopted."
    if not ticket.can(TicketMove.AMEND):
        return f"The ticket is {ticket.status} just now."
    if ticket.revision != fork.ticket_revision:
        return "The ticket has moved on since this fork was made. Fork it again."
    if read_checkpoint(session, ticket.id, fork.checkpoint_id).revision < ticket.asked_revision:
        return "The customer has written since that checkpoint, so this draft answers an older message."
    return None


def adopt(session: Session, actor: Actor, ticket_id: UUID, fork_id: UUID, revision: int | None = None) -> Ticket:
    """Puts the fork's draft in review, and approves nothing. `revision` lets a correction replace another draft."""
    actor.require("reviewer")
    ticket = transitions.lock_ticket(session, ticket_id)
    fork = find_fork(session, ticket_id, fork_id)
    if fork.recall_id:
        put_correction_in_review(session, actor, ticket, fork, revision)
    elif reason := why_not_adoptable(session, ticket, fork):
        raise Conflict(reason)
    else:
        clear_spam(session, actor.name, ticket)
        put_in_review(session, ticket, fork, actor.name)
    return ticket


def dismiss(session: Session, actor: Actor, ticket_id: UUID, fork_id: UUID) -> Ticket:
    actor.require("reviewer")
    ticket = transitions.lock_ticket(session, ticket_id)
    fork = find_fork(session, ticket_id, fork_id)
    if not fork.recall_id:
        raise Conflict("This fork is not a correction, so there is nothing to dismiss.")
    dismiss_correction(session, actor, ticket, fork)
    return ticket
