"""The action history: the actions that were, or may have been, carried out. It is read from the outbox."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from uuid import UUID

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from ticket_agent.assistant.drafting.request import CustomerRecord
from ticket_agent.assistant.tools.declarations import ActionTool
from ticket_agent.assistant.tools.results import describe_call
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import Call

ActionOutcome = Literal["running", "done", "unknown"]
MOST_SHOWN = 50
MOST_IN_A_PROMPT = 4

MAY_HAVE_RUN = OutboxItem.state.in_(("pending", "delivered")) | OutboxItem.in_doubt


@dataclass(frozen=True)
class PastAction:
    id: int
    ticket_id: UUID
    ticket_number: int
    call: Call
    words: str
    outcome: ActionOutcome
    # The service's answer, or why there is none.
    detail: str
    actor: str
    idempotency_key: UUID
    created_at: datetime


def target_of(tool: ActionTool, call: Call, customer_key: str) -> str:
    """Names what the action changes, such as an order, so that a repeat is noticed across spellings and tickets."""
    if not tool.once_per:
        return f"{tool.name} for {customer_key}"
    named = call["arguments"][tool.once_per]
    named = int(named) if isinstance(named, float) and named.is_integer() else named
    letters = re.sub(r"[\W_]", "", str(named).casefold())
    return f"{tool.name} on {re.sub(r'(?<![0-9])0+(?=[0-9])', '', letters)[:300]}"


def past_actions(session: Session, customer_key: str, until: datetime | None = None) -> list[PastAction]:
    """A customer's actions, newest first."""
    of_customer = OutboxItem.customer_key == customer_key
    return _read_actions(session, of_customer & (OutboxItem.created_at < until) if until else of_customer)


def actions_on_target(session: Session, target: str) -> list[PastAction]:
    return _read_actions(session, OutboxItem.target == target)


def as_records(entries: list[PastAction]) -> list[CustomerRecord]:
    """Describes past actions for the model's prompt."""

    def listed(*outcomes: ActionOutcome) -> str:
        chosen = [one for one in entries if one.outcome in outcomes][:MOST_IN_A_PROMPT]
        return "\n".join(f"{one.words} on {one.created_at.day} {one.created_at:%B %Y}" for one in chosen)

    records = [
        CustomerRecord("act", "Already done for this customer. Do not propose it again", listed("done")),
        CustomerRecord(
            "caution", "May or may not have been done. Neither announce nor propose it", listed("running", "unknown")
        ),
    ]
    return [record for record in records if record.text]


def _read_actions(session: Session, which: ColumnElement[bool]) -> list[PastAction]:
    query = select(OutboxItem, Ticket.id, Ticket.number).join(Ticket).where(which, MAY_HAVE_RUN)
    return [
        PastAction(
            id=item.id,
            ticket_id=ticket_id,
            ticket_number=number,
            call=item.payload["call"],
            words=describe_action(item),
            outcome="running" if item.state == "pending" else "done" if item.state == "delivered" else "unknown",
            detail=item.result or item.failure_text or "",
            actor=item.actor or "",
            idempotency_key=item.delivery_id,
            created_at=item.created_at,
        )
        for item, ticket_id, number in session.execute(query.order_by(OutboxItem.id.desc()).limit(MOST_SHOWN))
    ]


def describe_action(item: OutboxItem) -> str:
    return describe_call(item.payload["call"], item.payload["currency"])
