"""One act on the tickets that were picked in a list."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Literal
from uuid import UUID

from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.tickets import decisions, handling, transitions

BulkAct = Literal["close", "spam", "assign"]


def act_on_many(session: Session, actor: Actor, act: BulkAct, revisions: Mapping[UUID, int], assign_to: int) -> int:
    """Returns how many it acted on. One that is gone is passed over, and one that has changed is not closed."""
    if act != "assign":
        return decisions.close_many(session, actor, revisions, as_spam=act == "spam")
    tickets, done = transitions.lock_by_id(session, list(revisions)), 0
    # Their rows are written together at the end.
    with session.no_autoflush:
        for ticket_id in tickets:
            with suppress(Conflict):
                handling.assign(session, actor, ticket_id, assign_to)
                done += 1
    return done
