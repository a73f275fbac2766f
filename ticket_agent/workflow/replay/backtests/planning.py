"""Planning, starting and stopping a run of a candidate over past tickets."""

from collections.abc import Sequence

from sqlalchemy import func, insert, literal, select, update
from sqlalchemy.orm import Session

from ticket_agent.assistant.tools.declarations import load_tools
from ticket_agent.base.errors import Conflict, InvalidInput, NotFound
from ticket_agent.base.settings import Settings
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.replay import Backtest, BacktestCase
from ticket_agent.storage.models.tickets import IS_TEST, Ticket
from ticket_agent.workflow.replay.candidates import Candidate

MOST_TICKETS = 20_000


def plan_backtest(session: Session, actor: Actor, settings: Settings, candidate: Candidate, tickets: int) -> Backtest:
    """Picks the latest tickets that were answered or closed. Nothing runs until it is started."""
    actor.require("admin")
    if not 1 <= tickets <= MOST_TICKETS:
        raise InvalidInput(f"A backtest takes 1 to {MOST_TICKETS:,} tickets.")
    if (candidate.model or candidate.guidance is not None) and not settings.model:
        raise InvalidInput("Guidance and models can be tried only where a chat model is configured.")
    candidate.proposed_articles(session)
    candidate.proposed_policies(session)
    tools = load_tools(settings)
    backtest = Backtest(
        candidate=candidate.model_dump(),
        uses_model=bool(settings.model),
        uses_tools=bool(tools.lookups or tools.actions),
        actor=actor.name,
    )
    session.add(backtest)
    session.flush()
    past = (
        select(literal(backtest.id), Ticket.id)
        .where(Ticket.status.in_(("answered", "closed")), Ticket.confidence.is_not(None), ~IS_TEST)
        .order_by(Ticket.number.desc())
        .limit(tickets)
    )
    cases = insert(BacktestCase).from_select(["backtest_id", "ticket_id"], past).returning(BacktestCase.ticket_id)
    if not session.scalars(cases).all():
        raise InvalidInput("No ticket has been answered or closed yet, so there is nothing to compare with.")
    return backtest


def start_backtest(session: Session, actor: Actor, backtest_id: int) -> None:
    backtest = _lock(session, actor, backtest_id)
    if backtest.stage != "planned":
        raise Conflict(f"This backtest was already {backtest.stage}.")
    backtest.stage = "started"
    session.execute(update(BacktestCase).filter_by(backtest_id=backtest.id).values(status="running", due_at=func.now()))
    audit.record(session, "backtest_started", actor=actor.name, number=backtest.id)


def cancel_backtest(session: Session, actor: Actor, backtest_id: int) -> None:
    """What has finished stays in the report."""
    backtest = _lock(session, actor, backtest_id)
    its = BacktestCase.backtest_id == backtest.id
    unfinished = select(BacktestCase.ticket_id).where(its, BacktestCase.status.in_(("waiting", "running")))
    if tickets := session.scalars(unfinished.order_by(BacktestCase.ticket_id).with_for_update()).all():
        skipped = update(BacktestCase).where(its, BacktestCase.ticket_id.in_(tickets))
        session.connection().execute(skipped.values(status="skipped", lease=None))
        backtest.stage = "cancelled"


def find_backtest(session: Session, backtest_id: int) -> Backtest:
    if backtest := session.get(Backtest, backtest_id):
        return backtest
    raise NotFound("There is no such backtest.")


def list_backtests(session: Session) -> Sequence[Backtest]:
    return session.scalars(select(Backtest).where(~Backtest.is_sample).order_by(Backtest.id.desc()).limit(50)).all()


def _lock(session: Session, actor: Actor, backtest_id: int) -> Backtest:
    actor.require("admin")
    backtest = find_backtest(session, backtest_id)
    session.refresh(backtest, with_for_update=True)
    return backtest
