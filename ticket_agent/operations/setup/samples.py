"""Drafting a sample of imported mail for staff to compare and label. The sample is stored as a backtest."""

from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import delete, exists, func, insert, literal, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict, InvalidInput, NotFound
from ticket_agent.base.settings import Settings
from ticket_agent.knowledge.triage.examples import ReviewedTicket, learn_from_reviews
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.replay import Backtest, BacktestCase
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.storage.models.triage import Category, Example
from ticket_agent.workflow.replay.backtests.planning import start_backtest

SAMPLE_SIZE = 50

_LABELLED = exists().where(Example.ticket_id == Ticket.id)
# Imported mail that staff answered and that has no label yet. An imported ticket has no checkpoint, as it never ran.
_CANDIDATES = select(Ticket.id).where(
    Ticket.channel == "email",
    ~_LABELLED,
    Ticket.checkpoint_id.is_(None),
    Ticket.status == "closed",
    exists().where(Message.ticket_id == Ticket.id, Message.author == "staff", Message.kind == "message"),
    exists().where(Message.ticket_id == Ticket.id, Message.author == "customer", Message.kind == "message"),
)
_cases = select(BacktestCase).join(Backtest).join(Ticket).where(Backtest.is_sample)


@dataclass(frozen=True)
class Sample:
    # The imported tickets that staff answered and that have no label, counted up to 1,000.
    available: int
    running: int
    drafted: int
    labelled: int
    # The drafted tickets for which an article was found.
    answerable: int


def read_sample(session: Session) -> Sample:
    available = session.scalar(select(func.count()).select_from(_CANDIDATES.limit(1000).subquery())) or 0
    done = BacktestCase.status.in_(("done", "failed")) & BacktestCase.question.is_not(None)
    count = func.count().filter
    counted = _cases.with_only_columns(
        count(BacktestCase.status == "running"),
        count(done),
        count(_LABELLED),
        count(done, BacktestCase.new_draft.is_not(None)),
    )
    return Sample(available, *session.execute(counted).one())


def sample_number(session: Session) -> int | None:
    return session.scalar(select(Backtest.id).where(Backtest.is_sample))


def draw_sample(session: Session, actor: Actor, settings: Settings) -> None:
    """Replace the sample with a new random one. Labels that were given are kept."""
    actor.require("admin")
    session.execute(delete(Backtest).where(Backtest.is_sample))
    sample = Backtest(candidate={}, uses_model=bool(settings.model), actor=actor.name, is_sample=True)
    session.add(sample)
    session.flush()
    drawn = _CANDIDATES.add_columns(literal(sample.id)).order_by(func.random()).limit(SAMPLE_SIZE)
    cases = insert(BacktestCase).from_select(["ticket_id", "backtest_id"], drawn)
    if not session.scalars(cases.returning(BacktestCase.ticket_id)).all():
        raise InvalidInput("No imported mail with an answer from your team is left. Did you name the team's addresses?")
    start_backtest(session, actor, sample.id)


def next_case(session: Session, after: int) -> tuple[BacktestCase, Ticket] | None:
    """Return the first unlabelled case after the ticket number `after`, wrapping around to the start."""
    waiting = _cases.add_columns(Ticket).where(BacktestCase.question.is_not(None), ~_LABELLED)
    row = session.execute(waiting.order_by(Ticket.number <= after, Ticket.number).limit(1)).first()
    return (row[0], row[1]) if row else None


def label(session: Session, actor: Actor, ticket_id: UUID, category: str | None) -> int:
    """Store a training example, and return the ticket's number. A category of None means out of scope."""
    actor.require("reviewer")
    in_sample = _cases.add_columns(Ticket).where(Ticket.id == ticket_id).with_for_update(of=Ticket, key_share=True)
    if (row := session.execute(in_sample).first()) is None:
        raise NotFound("This ticket is not in the sample.")
    if category is not None and session.get(Category, category) is None:
        raise InvalidInput(f"There is no category called {category[:100]!r}.")
    case, ticket = row
    if (given := session.scalar(select(Example).filter_by(ticket_id=ticket_id))) and given.category != category:
        raise Conflict(f"Someone labelled this as {given.category or 'none of these'} meanwhile. Skip to the next.")
    learn_from_reviews(session, [ReviewedTicket(ticket_id, case.question or "", category, ticket.subject)])
    return int(ticket.number)
