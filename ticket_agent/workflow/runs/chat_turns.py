"""How a turn of `ticket-agent chat` ends: on the ticket, and never in the queue, the outbox or the evidence."""

from sqlalchemy.orm import Session

from ticket_agent.assistant.tools.results import describe_call
from ticket_agent.storage import audit
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.tickets import transitions
from ticket_agent.workflow.graph.state import TicketState


def end_test_turn(session: Session, ticket: Ticket, state: TicketState, steps: list[str]) -> None:
    """A draft that would wait counts as said, so that the conversation can go on."""
    draft = state.get("draft")
    text, action = (draft["text"], draft.get("action")) if draft else ("", None)
    if text:
        session.add(Message(ticket_id=ticket.id, revision=ticket.revision, author="assistant", text=text))
    audit.record(
        session,
        "tested",
        ticket_id=ticket.id,
        revision=ticket.revision,
        steps=steps,
        reason=state.get("review_reason"),
        closed=bool(state.get("decision")),
        sources=[source["article"] for source in draft["sources"]] if draft else [],
        action=describe_call(action) if action else None,
    )
    transitions.close(ticket, answered=bool(text))
