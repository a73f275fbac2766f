"""The only place where a run takes effect: ticket, checkpoints, audit events and outbox, in one transaction."""

from collections.abc import Sequence

from sqlalchemy import delete
from sqlalchemy.orm import Session

from ticket_agent.graph import checkpoints
from ticket_agent.outbox.replies import queue_reply
from ticket_agent.runs.models import Run
from ticket_agent.runs.thread import Thread
from ticket_agent.tickets import transitions
from ticket_agent.tickets.models import Ticket


def commit_runs(session: Session, threads: Sequence[Thread], settle_seconds: float) -> list[bool]:
    """Returns, for each run, whether it was committed. A stale one leaves no trace."""
    tickets = transitions.lock_by_id(session, [thread.claim.ticket_id for thread in threads])
    leases = [thread.claim.lease for thread in threads if _revision_holds(thread, tickets.get(thread.claim.ticket_id))]
    held = set(session.connection().scalars(delete(Run).where(Run.lease.in_(leases)).returning(Run.lease)))
    current = [thread for thread in threads if thread.claim.lease in held]
    with checkpoints.writer(session) as saver:
        for thread in current:
            thread.checkpoints.save(saver)
    for thread in current:
        _apply(session, tickets[thread.claim.ticket_id], thread, settle_seconds)
    return [thread.claim.lease in held for thread in threads]


def _revision_holds(thread: Thread, ticket: Ticket | None) -> bool:
    return ticket is not None and ticket.revision == thread.claim.revision


def _apply(session: Session, ticket: Ticket, thread: Thread, settle_seconds: float) -> None:
    state, head = thread.state, thread.checkpoints.head
    ticket.checkpoint_id = head.checkpoint["id"] if head else None
    if triage := state.get("triage"):
        ticket.category, ticket.confidence = triage["category"], triage["confidence"]
        ticket.priority, ticket.language = triage["priority"], triage["language"] or None
        ticket.classifier_version = triage["classifier_version"]
    decision, draft, reply = state.get("decision"), state.get("draft"), state.get("reply")
    if reply and draft:
        transitions.start_sending(session, ticket, automatic=decision is None)
        queue_reply(session, ticket, draft, decision, settle_seconds)
    elif decision and decision["action"] == "close":
        transitions.close(ticket)
    else:
        research = state.get("research")
        ticket.draft, ticket.matches = draft, research["matches"] if research else None
        transitions.enter_review(session, ticket, state.get("review_reason") or "There is no draft")
