"""Limits on what is sent without a person. They end a loop with another machine, whatever form it takes."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.base.reasons import Reason, Why
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Ticket


class Cap(NamedTuple):
    a_ticket: int
    a_sender: int
    window: timedelta
    window_in_words: str


# People mail a few times a day, and chat many times an hour.
MAIL = Cap(3, 10, timedelta(days=1), "a day")
OTHERS = Cap(10, 60, timedelta(hours=1), "an hour")


def audience_of(ticket: Ticket) -> str:
    """The customer, with ana+1@ and ana+2@ counted as one."""
    return re.sub(r"^(email:[^+@]*)\+[^@]*", r"\1", ticket.customer_key)


class Caps:
    """What was lately sent to the audiences of some items."""

    def __init__(self, session: Session, items: Sequence[OutboxItem]) -> None:
        self._sent: Counter[object] = Counter()
        for cap in (MAIL, OTHERS):
            if audiences := {item.audience for item in items if item.audience and _cap_for(item) is cap}:
                lately = select(OutboxItem.audience, OutboxItem.ticket_id).where(
                    OutboxItem.audience.in_(audiences),
                    OutboxItem.created_at > func.now() - cap.window,
                    OutboxItem.attempts > 0,
                )
                for audience, ticket_id in session.connection().execute(lately):
                    self._sent.update([(cap, audience), ticket_id])

    def take(self, item: OutboxItem) -> Reason | None:
        """Counts an item's first attempt, or says why there must be none."""
        if item.audience is None or item.attempts:
            return None
        cap = _cap_for(item)
        for key, most, whose in (
            (item.ticket_id, cap.a_ticket, "ticket"),
            ((cap, item.audience), cap.a_sender, "sender"),
        ):
            if self._sent[key] >= most:
                return Why.CAP_REACHED(whose=whose, most=most, window=cap.window_in_words)
        self._sent.update([(cap, item.audience), item.ticket_id])
        return None


def _cap_for(item: OutboxItem) -> Cap:
    return MAIL if item.channel == "email" else OTHERS
