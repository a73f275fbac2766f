"""What really became of a ticket's last question."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from uuid import UUID

from langchain_core.messages import HumanMessage
from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.storage.models.autonomy import Review, Verdict
from ticket_agent.storage.models.replay import TurnVerdict
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.tickets.verdicts import verdict_on
from ticket_agent.workflow.graph.state import TicketState, Triage, Turn
from ticket_agent.workflow.replay.history import SavedCheckpoint
from ticket_agent.workflow.replay.sent_replies import SentReply
from ticket_agent.workflow.runs.claims import WINDOW_MESSAGES, clip

# By ticket and the id of the customer's message that ended the turn, as a thread's state has it.
Verdicts = dict[tuple[UUID, str], Verdict]


@dataclass(frozen=True)
class PastTurn:
    start: SavedCheckpoint
    # As recorded before anyone had reviewed the ticket, and so before the classifier could have learned it.
    triage: Triage | None
    draft: str | None
    verdict: Verdict
    # None if nothing left, as after an approval in shadow mode.
    sent_text: str | None

    @property
    def fate(self) -> TurnVerdict:
        match self.verdict:
            case "waiting" | "void":
                return "undecided"
            case "edited":
                return "rewritten"
            case verdict:
                return verdict


def recorded_verdicts(session: Session, ticket_ids: Sequence[UUID]) -> Verdicts:
    asked = (Message.ticket_id == Review.ticket_id) & (Message.revision == Review.asked_revision)
    query = select(Review.ticket_id, Message.id, Review.verdict).join(Message, asked)
    return {
        (ticket_id, str(message_id)): verdict
        for ticket_id, message_id, verdict in session.execute(query.where(Review.ticket_id.in_(ticket_ids)))
    }


def last_turn(
    ticket_id: UUID, history: Sequence[SavedCheckpoint], sent: Sequence[SentReply], verdicts: Verdicts
) -> PastTurn | None:
    """The latest that was classified and then decided, by a person or by a policy."""
    starts = [place for place, checkpoint in enumerate(history) if checkpoint.next == ["classify"]]
    for begin, end in reversed(list(zip(starts, [*starts[1:], len(history)], strict=False))):
        start, later = (
            history[begin],
            [checkpoint for checkpoint in history[begin + 1 : end] if checkpoint.source != "input"],
        )
        ending = _ending(later, sent)
        if ending is None or (triage := later[0].state.get("triage")) is None:
            continue
        first = [checkpoint for checkpoint in later if checkpoint.revision == start.revision][-1].state.get("draft")
        draft, state = first["text"] if first else None, ending.state
        sent_text = _sent_for(ending, start, history[end].created_at if end < len(history) else None, sent)
        decision, final = state.get("decision"), state.get("triage")
        approved = decision["draft"]["text"] if decision and decision["draft"] else None
        # The recorded verdict also knows what the reviewer said of their edit. A turn with no review has none.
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


def imported_turn(ticket: Ticket, messages: Sequence[Message]) -> PastTurn | None:
    """The first question of a ticket that never went through the graph, and the team's answer to it."""
    asked = list(takewhile(lambda message: message.author == "customer", messages))[:WINDOW_MESSAGES]
    answer = next((message for message in messages if message.author == "staff"), None)
    if not (asked and answer):
        return None
    state = TicketState(
        messages=[HumanMessage(clip(message.text), id=str(message.id)) for message in asked],
        turn=Turn(
            subject=ticket.subject,
            unanswered=[str(one.id) for one in asked],
            review_reason=None,
            caution=None,
            taken_over=False,
        ),
    )
    start = SavedCheckpoint("", 0, asked[0].created_at, "input", ["classify"], state)
    return PastTurn(start, None, None, verdict_on(None, answer.text), answer.text)


def _ending(later: Sequence[SavedCheckpoint], sent: Sequence[SentReply]) -> SavedCheckpoint | None:
    """The first end of the graph that stood: neither a reply that never left, nor a closing that was taken back."""
    left = {reply.checkpoint_id for reply in sent}
    for checkpoint, following in zip(later, [*later[1:], None], strict=False):
        decision = checkpoint.state.get("decision")
        was_queued = checkpoint.state.get("reply") and not (decision and decision.get("in_shadow"))
        # A correction puts a closed ticket back in review too, but it takes nothing back.
        reopened = following and not following.state.get("decision") and not _holds_correction(following)
        if not checkpoint.next and (checkpoint.id in left if was_queued else not reopened):
            return checkpoint
    return None


def _holds_correction(checkpoint: SavedCheckpoint) -> bool:
    return "correction" in (checkpoint.state.get("draft") or {})


def _sent_for(
    ending: SavedCheckpoint, start: SavedCheckpoint, next_turn: datetime | None, sent: Sequence[SentReply]
) -> str | None:
    """Our own reply or, failing that, the first that staff sent from another program."""
    ours = (reply for reply in sent if reply.checkpoint_id == ending.id)
    theirs = (reply for reply in sent if reply.checkpoint_id is None and reply.created_at > start.created_at)
    in_turn = (reply for reply in theirs if next_turn is None or reply.created_at < next_turn)
    reply = next(ours, None) or next(in_turn, None)
    return reply.text if reply else None
