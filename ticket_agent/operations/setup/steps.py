"""Which steps of the set-up are done, and what its last step does."""

from uuid import UUID

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import validated
from ticket_agent.base.settings import Settings
from ticket_agent.channels.registry import can_send, is_connected
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.accounts import User
from ticket_agent.storage.models.articles import ArticleHead
from ticket_agent.storage.models.replay import Backtest
from ticket_agent.storage.models.triage import Category
from ticket_agent.storage.service_health import read_health
from ticket_agent.tickets.incoming import IncomingMessage, Submission
from ticket_agent.tickets.intake import store


def steps_done(session: Session, settings: Settings) -> dict[str, bool]:
    articles, categories, sample, users = session.execute(
        select(
            exists().select_from(ArticleHead),
            exists().select_from(Category),
            exists().where(Backtest.is_sample),
            select(func.count(User.id)).scalar_subquery(),
        )
    ).one()
    return {
        "articles": articles,
        "categories": categories,
        "model": bool(settings.model),
        "channel": is_connected(settings, read_health(session)),
        "past-mail": sample,
        "colleagues": users > 1,
        "start": installation(session).set_up,
    }


def finish(session: Session, actor: Actor) -> None:
    actor.require("admin")
    installation(session).set_up = True


def ask_as_customer(session: Session, actor: Actor, settings: Settings, text: str) -> UUID:
    """Open a real ticket from the admin's own address, so that its reply tests the real channel."""
    actor.require("admin")
    message = validated(IncomingMessage, {"customer": {"email": actor.name}, "subject": "", "text": text})
    by_mail = can_send(settings, "email")
    submission = Submission(message, "email", route={}, verified_by="staff") if by_mail else Submission(message, "api")
    return store(session, [submission])[0].ticket_id
