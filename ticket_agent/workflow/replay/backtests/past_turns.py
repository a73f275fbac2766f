"""Reads the turn that a backtest replays for each ticket, and what really happened to that turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple
from uuid import UUID

from langchain_core.messages import HumanMessage
from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.storage.models.autonomy import Review, Verdict
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.storage.models.triage import Example
from ticket_agent.tickets.verdicts import verdict_on
from ticket_agent.workflow.graph.context import Requester
from ticket_agent.workflow.graph.state import TicketState, Triage, Turn, holds_correction, question_of
from ticket_agent.workflow.replay.dry_run import past_requester
from ticket_agent.workflow.replay.history import SavedCheckpoint, read_history
from ticket_agent.workflow.replay.sent_replies import SentReply, sent_replies
from ticket_agent.workflow.runs.claims import HAS_OTHER_TICKETS, WINDOW_MESSAGES, clip

# Keyed by the ticket's id and the id of the turn's last message, which is a string in a thread's state.
type Verdicts = dict[tuple[UUID, str], Verdict]


@dataclass(frozen=True)
class PastTurn:
    start: SavedCheckpoint
    # The triage from before any review, when the classifier cannot yet have learned this ticket.
    triage: Triage | None
    draft: str | None
    verdict: Verdict
    # None if nothing was sent, as after an approval in shadow mode.
    sent_text: str | None


class PastTicket(NamedTuple):
    turn: PastTurn
    requester: Requester
    # Whether the ticket, or the text of its question, is now one of the classifier's training examples.
    is_learned: bool


def read_past_tickets(session: Session, ids: Sequence[UUID]) -> dict[UUID, PastTicket]:
    """Leaves out the tickets that have no turn to replay."""
    sent, verdicts = sent_replies(session, ids), _recorded_verdicts(session, ids)
    found = []
    for ticket, has_others in session.execute(select(Ticket, HAS_OTHER_TICKETS).where(Ticket.id.in_(ids))).all():
        history = read_history(session, ticket.id)
        turn = _last_turn(ticket.id, history, sent[ticket.id], verdicts) if history else _imported_turn(session, ticket)
        if turn:
            requester = past_requester(ticket, history, turn.start)
            has_past = has_others or turn.start.revision > 1
            requester = replace(requester, has_past=has_past, until=turn.start.created_at, may_look_up=False)
            found.append((ticket.id, question_of(turn.start.state), turn, requester))
    is_example = Example.ticket_id.in_(ids) | Example.text.in_([text for _, text, _, _ in found])
    examples = session.execute(select(Example.ticket_id, Example.text).where(is_example))
    learned = {value for example in examples for value in example}
    return {id: PastTicket(turn, requester, id in learned or text in learned) for id, text, turn, requester in found}


def _recorded_verdicts(session: Session, ticket_ids: Sequence[UUID]) -> Verdicts:
    asked = (Message.ticket_id == Review.ticket_id) & (Message.revision == Review.asked_revision)
    query = select(Review.ticket_id, Message.id, Review.verdict).join(Message, asked)
    return {
        (ticket_id, str(message_id)): verdict
        for ticket_id, message_id, verdict in session.execute(query.where(Review.ticket_id.in_(ticket_ids)))
    }


def _last_turn(
    ticket_id: UUID, history: Sequence[SavedCheckpoint], sent: Sequence[SentReply], verdicts: Verdicts
) -> PastTurn | None:
    """The latest turn that was classified and then decided, by a person or by a policy."""
    starts = [place for place, saved in enumerate(history) if saved.next == ["classify"]]
    for begin, end in reversed(list(zip(starts, [*starts[1:], len(history)], strict=False))):
        start, later = history[begin], [saved for saved in history[begin + 1 : end] if saved.source != "input"]
        ending = _ending(later, sent)
        if ending is None or (triage := later[0].state.get("triage")) is None:
            continue
        first = [saved for saved in later if saved.revision == start.revision][-1].state.get("draft")
        draft, state = first["text"] if first else None, ending.state
        sent_text = _sent_for(ending, start, history[end].created_at if end < len(history) else None, sent)
        decision, final = state.get("decision"), state.get("triage")
        approved = decision["draft"]["text"] if decision and decision["draft"] else None
        # A recorded verdict is preferred, as it includes the reviewer's account of an edit. Only reviews record one.
        recorded = [verdicts.get((ticket_id, message)) for message in start.state["turn"]["unanswered"][-1:]]
        verdict = next(filter(None, recorded), None) or verdict_on(
            draft,
            approved or sent_text,
            automatic=decision is None,
            recategorised=final is not None and final["category"] != triage["category"],
            can_ask=False,
        )
        return PastTurn(start, triage, draft, verdict, sent_text)
    return None


def _imported_turn(session: Session, ticket: Ticket) -> PastTurn | None:
    """The first question of a ticket that never went through the graph, and the team's answer to it."""
    transcript = select(Message).filter_by(ticket_id=ticket.id, kind="message").order_by(Message.id)
    messages = session.scalars(transcript.limit(50)).all()
    asked = list(takewhile(lambda message: message.author == "customer", messages))[:WINDOW_MESSAGES]
    answer = next((message for message in messages if message.author == "staff"), None)
    if not (asked and answer):
        return None
    ids = [str(message.id) for message in asked]
    state = TicketState(
        messages=[HumanMessage(clip(message.text), id=str(message.id)) for message in asked],
        turn=Turn(subject=ticket.subject, unanswered=ids, review_reason=None, caution=None, taken_over=False),
    )
    start = SavedCheckpoint("", 0, asked[0].created_at, "input", ["classify"], state)
    return PastTurn(start, None, None, verdict_on(None, answer.text), answer.text)


def _ending(later: Sequence[SavedCheckpoint], sent: Sequence[SentReply]) -> SavedCheckpoint | None:
    """The first checkpoint at which the graph ended for good, skipping unsent replies and undone closings."""
    sent_from = {reply.checkpoint_id for reply in sent}
    for saved, following in zip(later, [*later[1:], None], strict=False):
        decision = saved.state.get("decision")
        was_queued = saved.state.get("reply") and not (decision and decision.get("in_shadow"))
        # A correction also puts a closed ticket back in review, but it does not undo the closing.
        reopened = following and not following.state.get("decision") and not holds_correction(following.state)
        if not saved.next and (saved.id in sent_from if was_queued else not reopened):
            return saved
    return None


def _sent_for(
    ending: SavedCheckpoint, start: SavedCheckpoint, next_turn: datetime | None, sent: Sequence[SentReply]
) -> str | None:
    """The turn's reply from the outbox or, failing that, the first that staff sent from another program."""
    from_outbox = (reply for reply in sent if reply.checkpoint_id == ending.id)
    external = (reply for reply in sent if reply.checkpoint_id is None and reply.created_at > start.created_at)
    in_turn = (reply for reply in external if next_turn is None or reply.created_at < next_turn)
    reply = next(from_outbox, None) or next(in_turn, None)
    return reply.text if reply else None
