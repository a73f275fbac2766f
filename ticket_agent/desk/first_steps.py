from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from ticket_agent.access.models import User
from ticket_agent.knowledge.models import ArticleHead
from ticket_agent.settings import Settings
from ticket_agent.tickets.models import Ticket
from ticket_agent.triage.models import Category


def first_steps(session: Session, settings: Settings) -> dict[str, bool] | None:
    """Which steps of setting up are done. None once the first ticket has come."""
    tickets, articles, categories, users = session.execute(
        select(
            exists().select_from(Ticket),
            exists().select_from(ArticleHead),
            exists().select_from(Category),
            select(func.count(User.id)).scalar_subquery(),
        )
    ).one()
    steps = {"articles": articles, "categories": categories, "model": bool(settings.model), "colleagues": users > 1}
    return None if tickets else steps
