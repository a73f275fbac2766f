"""A backtest's candidate, which is the change to try, and planning, starting and cancelling the backtest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import func, insert, literal, select, update
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.certificate import load_autonomy
from ticket_agent.assistant.policy import LONGEST_GUIDANCE, Policies, describe_policy, load_policies
from ticket_agent.assistant.tools.declarations import load_tools
from ticket_agent.base.errors import Conflict, InvalidInput, NotFound
from ticket_agent.base.settings import Settings
from ticket_agent.knowledge.articles import Article, article_of, current_articles
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.articles import ArticleStatus
from ticket_agent.storage.models.replay import Backtest, BacktestCase
from ticket_agent.storage.models.tickets import IS_TEST, Ticket
from ticket_agent.storage.models.triage import Category, Policy
from ticket_agent.tickets.incoming import CleanText, RequiredText

MOST_TICKETS = 20_000


class PolicyChange(BaseModel, extra="forbid"):
    policy: Policy = "auto"
    threshold: float = Field(0.9, ge=0, le=1)


class ArticleChange(BaseModel, extra="forbid"):
    """A field that is left out keeps its present value. A new article needs a title and a text."""

    id: RequiredText
    title: RequiredText | None = None
    text: RequiredText | None = None
    status: ArticleStatus | None = Field(None, description="A draft is tried as if it were published.")


class Candidate(BaseModel, extra="forbid"):
    """A change to compare with today's set-up. An empty one shows what today's set-up does with past tickets."""

    policies: dict[CleanText, PolicyChange] = {}
    articles: list[ArticleChange] = Field([], max_length=100)
    guidance: Annotated[CleanText, Field(max_length=LONGEST_GUIDANCE)] | None = None
    model: Annotated[RequiredText, Field(max_length=200)] | None = Field(None, description="On the configured server.")

    def proposed_articles(self, session: Session) -> list[Article]:
        """The candidate's articles, without those that are the same as today's."""
        stored = current_articles(session, [change.id for change in self.articles])
        articles = []
        for change in self.articles:
            if change.id not in stored and not (change.title and change.text):
                raise InvalidInput(f"There is no article {change.id[:200]!r}. A new one needs a title and a text.")
            now = article_of(stored[change.id]) if change.id in stored else Article(change.id, "New", "New")
            kept: ArticleStatus = "internal" if now.status == "internal" else "published"
            status: ArticleStatus = "published" if change.status == "draft" else change.status or kept
            proposed = replace(now, title=change.title or now.title, text=change.text or now.text, status=status)
            if change.id not in stored or proposed != now:
                articles.append(proposed)
        return articles

    def proposed_policies(self, session: Session) -> Policies:
        """Leaves out the stop switch and incident notices, which concern today and not past tickets."""
        categories = dict(load_policies(session).categories)
        for name, change in self.policies.items():
            if name not in categories:
                raise InvalidInput(f"There is no category called {name[:100]!r}.")
            now = categories[name]
            categories[name] = Category(name=name, description=now.description, priority=now.priority, **dict(change))
        return Policies(categories, stopped=False, incidents=[], autonomy=load_autonomy(session))

    def summary(self) -> list[str]:
        lines = [
            f"{name}: {describe_policy(change.policy, change.threshold)}" for name, change in self.policies.items()
        ]
        verbs = {"withdrawn": "Withdraw", "internal": "Make internal"}
        lines += [f"{verbs.get(change.status or '', 'Change')} the article {change.id}" for change in self.articles]
        lines += ["New guidance"] if self.guidance is not None else []
        lines += [f"The model {self.model}"] if self.model else []
        return lines or ["Today's set-up, unchanged"]


def plan_backtest(session: Session, actor: Actor, settings: Settings, candidate: Candidate, tickets: int) -> Backtest:
    """Picks the latest tickets that were answered or closed. Nothing runs until it is started."""
    actor.require("admin")
    if not 1 <= tickets <= MOST_TICKETS:
        raise InvalidInput(f"A backtest takes 1 to {MOST_TICKETS:,} tickets.")
    if (candidate.model or candidate.guidance is not None) and not settings.model:
        raise InvalidInput("Guidance and models can be tried only where a chat model is configured.")
    # These raise if the candidate names an unknown article or category.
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
    """Skips the unfinished cases. The finished ones stay in the report."""
    backtest = _lock(session, actor, backtest_id)
    own = BacktestCase.backtest_id == backtest.id
    unfinished = select(BacktestCase.ticket_id).where(own, BacktestCase.status.in_(("waiting", "running")))
    if tickets := session.scalars(unfinished.order_by(BacktestCase.ticket_id).with_for_update()).all():
        skipped = update(BacktestCase).where(own, BacktestCase.ticket_id.in_(tickets))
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
