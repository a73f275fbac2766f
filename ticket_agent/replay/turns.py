"""What really became of a ticket's last question."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

from langchain_core.messages import HumanMessage

from ticket_agent.drafting.draft import Draft
from ticket_agent.graph.history import Moment
from ticket_agent.graph.state import TicketState, Triage, Turn
from ticket_agent.replay.models import Fate
from ticket_agent.runs.claims import WINDOW_CHARACTERS, WINDOW_MESSAGES
from ticket_agent.tickets.models import Message, Ticket


@dataclass(frozen=True)
class PastTurn:
    start: Moment
    # As recorded before anyone had reviewed the ticket, and so before the classifier could have learned it.
    triage: Triage | None
    draft: Draft | None
    fate: Fate
    sent_text: str | None


def last_turn(history: Sequence[Moment], delivered: Collection[str | None]) -> PastTurn | None:
    """The latest that was classified and then decided, by a person or by a policy.

    `delivered` are the checkpoints whose replies reached the customer.
    """
    starts = [place for place, moment in enumerate(history) if moment.next == ["classify"]]
    for begin, end in reversed(list(zip(starts, [*starts[1:], len(history)], strict=False))):
        turn = _read(
            history[begin], [moment for moment in history[begin + 1 : end] if moment.source != "input"], delivered
        )
        if turn and turn.fate != "undecided":
            return turn
    return None


def imported_turn(ticket: Ticket, messages: Sequence[Message]) -> PastTurn | None:
    """The first question of a ticket that never went through the graph, and the team's answer to it."""
    asked = list(takewhile(lambda message: message.author == "customer", messages))[:WINDOW_MESSAGES]
    answer = next((message for message in messages if message.author == "staff"), None)
    if not (asked and answer):
        return None
    state = TicketState(
        messages=[HumanMessage(message.text[:WINDOW_CHARACTERS], id=str(message.id)) for message in asked],
        turn=Turn(
            subject=ticket.subject,
            unanswered=[str(one.id) for one in asked],
            review_reason=None,
            caution=None,
            taken_over=False,
        ),
    )
    return PastTurn(
        Moment("", 0, asked[0].created_at, "input", ["classify"], state), None, None, "rewritten", answer.text
    )


def _read(start: Moment, later: Sequence[Moment], delivered: Collection[str | None]) -> PastTurn | None:
    if not later or (triage := later[0].state.get("triage")) is None:
        return None
    draft = [moment for moment in later if moment.revision == start.revision][-1].state.get("draft")
    for moment, following in zip(later, [*later[1:], None], strict=True):
        reopened = following is not None and not following.state.get("decision")
        if moment.next or (moment.id not in delivered if moment.state.get("reply") else reopened):
            continue
        reply, sent, final = moment.state.get("reply"), moment.state.get("draft"), moment.state.get("triage")
        if not (reply and sent):
            decision = moment.state.get("decision")
            by_hand = decision is not None and decision.get("answered_elsewhere")
            return PastTurn(start, triage, draft, "rewritten" if by_hand else "closed", None)
        as_drafted = draft and draft["text"] == sent["text"] and final and final["category"] == triage["category"]
        fate: Fate = "automatic" if reply["actor"] is None else "approved" if as_drafted else "rewritten"
        return PastTurn(start, triage, draft, fate, sent["text"])
    return PastTurn(start, triage, draft, "undecided", None)
