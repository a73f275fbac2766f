"""The only place where a run takes effect: ticket, checkpoints, audit events and outbox, in one transaction."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from sqlalchemy import delete
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ticket_agent.assistant.tools.results import describe_call
from ticket_agent.base.reasons import Why
from ticket_agent.base.settings import Settings
from ticket_agent.storage import audit
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.accounts import User
from ticket_agent.storage.models.autonomy import Review
from ticket_agent.storage.models.rules import Rule
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.storage.types import Draft
from ticket_agent.tickets import transitions
from ticket_agent.tickets.outbox.enqueue import queue_action, queue_handover, queue_reply
from ticket_agent.tickets.sla import Sla, load_sla
from ticket_agent.workflow.graph import checkpoints
from ticket_agent.workflow.graph.state import Research, TicketState, model_failed, question_of
from ticket_agent.workflow.runs.thread import Thread


def commit_runs(session: Session, threads: Sequence[Thread], settings: Settings) -> list[bool]:
    """Returns whether each run was committed. A run whose revision or lease no longer holds leaves no trace."""
    tickets = transitions.lock_by_id(session, [thread.claim.ticket_id for thread in threads])
    leases = [thread.claim.lease for thread in threads if _revision_holds(thread, tickets.get(thread.claim.ticket_id))]
    # Deleting a run's row finishes the run, and proves that this worker still had its lease.
    held = set(session.connection().scalars(delete(Run).where(Run.lease.in_(leases)).returning(Run.lease)))
    current = [thread for thread in threads if thread.claim.lease in held]
    with checkpoints.writer(session) as saver:
        for thread in current:
            thread.checkpoints.save(saver)
    sla = cache(partial(load_sla, session))
    # Each ticket goes where its thread ended: into review, to the outbox with a reply, or closed.
    for thread in current:
        _apply(session, tickets[thread.claim.ticket_id], thread, settings, sla)
    return [thread.claim.lease in held for thread in threads]


def _revision_holds(thread: Thread, ticket: Ticket | None) -> bool:
    return ticket is not None and ticket.revision == thread.claim.revision


def _apply(session: Session, ticket: Ticket, thread: Thread, settings: Settings, sla: Callable[[], Sla]) -> None:
    """Makes the ticket follow its thread, which has ended with a reply, with a closing or paused for review."""
    _copy_to_ticket(ticket, thread)
    if thread.rule:
        _follow_rule(session, ticket, thread.rule)
    state = thread.state
    decision, draft = state.get("decision"), state.get("draft")
    if ticket.is_test:
        _end_test_turn(session, ticket, state, thread.progress["steps"] if thread.progress else [])
    elif state.get("reply") and draft:
        _send_reply(session, ticket, state, draft, settings)
    elif decision and decision["action"] == "close":
        transitions.close(ticket, answered=decision.get("answered_elsewhere", False))
    else:
        _enter_review(session, ticket, thread, sla())


def _copy_to_ticket(ticket: Ticket, thread: Thread) -> None:
    head = thread.checkpoints.head
    ticket.checkpoint_id = head.checkpoint["id"] if head else None
    if triage := thread.state.get("triage"):
        ticket.category, ticket.confidence = triage["category"], triage["confidence"]
        ticket.priority, ticket.language = triage["priority"], triage["language"] or None
        ticket.classifier_version = triage["classifier_version"]
    elif thread.claim.hold and "undoes" in thread.claim.hold:
        ticket.category, ticket.confidence = None, None
    if thread.calls:
        ticket.input_tokens += sum(call["input_tokens"] for call in thread.calls)
        ticket.output_tokens += sum(call["output_tokens"] for call in thread.calls)


def _send_reply(session: Session, ticket: Ticket, state: TicketState, draft: Draft, settings: Settings) -> None:
    """Puts the reply in the outbox, behind any approved action. One approved in shadow mode is only logged."""
    decision = state.get("decision")
    if decision and decision.get("in_shadow"):
        audit.record(session, "shadowed", ticket_id=ticket.id, reply=draft)
        transitions.close(ticket)
        return
    transitions.start_sending(session, ticket, automatic=decision is None)
    if decision and "approved_call" in decision:
        queue_action(session, ticket, decision["approved_call"], decision["actor"], decision.get("undo_seconds", 0))
    item = queue_reply(session, ticket, draft, decision, settings)
    if decision is None and (research := state.get("research")):
        item.setup, item.score = research["setup"], research["score"]


def _enter_review(session: Session, ticket: Ticket, thread: Thread, sla: Sla) -> None:
    state, decision, hold = thread.state, thread.claim.decision, thread.claim.hold
    research, reason = state.get("research"), state.get("review_reason") or Why.NO_DRAFT()
    ticket.draft, ticket.matches = state.get("draft"), research["matches"] if research else None
    ticket.background = _background(state, ticket)
    if thread.failed or (not hold and model_failed(state)):
        ticket.failure = reason
    if thread.failed and decision and decision["draft"]:
        transitions.note_dropped(session, ticket, decision, reason)
    if research and not (decision or hold or ticket.failure):
        _open_review(session, ticket, state, research)
    transitions.enter_review(session, ticket, reason, sla)
    if ticket.route and ticket.route.get("hands_over") and not decision and not installation(session).shadow:
        queue_handover(session, ticket)


def _background(state: TicketState, ticket: Ticket) -> dict[str, Any] | None:
    """What the draft knew about the requester, for the ticket's page."""
    research, summary = state.get("research"), state.get("summary")
    parts = {
        "lookups": research and research.get("customer") == ticket.customer_key and research.get("lookups"),
        "customer": research and research.get("customer"),
        "recollections": research and research.get("recollections"),
        "facts": summary and [fact for fact in summary["facts"] if fact["kind"] != "opening"],
        "summary": summary and summary["text"],
    }
    return {name: part for name, part in parts.items() if part} or None


def _follow_rule(session: Session, ticket: Ticket, rule: Rule) -> None:
    ticket.spam |= rule.action == "spam"
    assignee = session.get(User, rule.assignee_id) if rule.assignee_id and not ticket.assignee_id else None
    if assignee and assignee.can_review:
        ticket.assignee_id = assignee.id
    audit.record(
        session, "rule_applied", ticket_id=ticket.id, field=rule.field, pattern=rule.pattern, action=rule.action
    )


def _open_review(session: Session, ticket: Ticket, state: TicketState, research: Research) -> None:
    """Adds the row that will hold the verdict on this draft. A turn that is run again keeps its first row."""
    draft = state.get("draft")
    # Under a fixed threshold the best drafts are never reviewed, so the others would be biased evidence for autonomy.
    is_evidence = draft is not None and not research["policy"].startswith("auto")
    review = insert(Review).values(
        ticket_id=ticket.id,
        asked_revision=ticket.asked_revision,
        question=question_of(state)[:2000],
        category=ticket.category,
        draft=draft["text"] if draft else None,
        unanswerable=draft is None,
        setup=research["setup"] if is_evidence else None,
        score=research["score"],
        threshold=research["threshold"],
        audit_share=research["audit_share"],
    )
    session.connection().execute(review.on_conflict_do_nothing())


def _end_test_turn(session: Session, ticket: Ticket, state: TicketState, steps: list[str]) -> None:
    """Ends a turn of `ticket-agent chat`. Its draft goes straight to the transcript, never to review or the outbox."""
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
