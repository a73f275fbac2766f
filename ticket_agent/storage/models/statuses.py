"""The table of transitions: every way in which a ticket's status or an outbox item's state can change.

    queued ─► review ─► queued ─► sending ─► answered
       │                   └────► closed
       └────► sending ─► queued (when the reply may not or cannot leave)

Only `move` writes either column, and the models refuse an assignment from anywhere else.
"""

from enum import Enum
from typing import Any, Literal, get_args

from sqlalchemy.orm import validates

from ticket_agent.base.errors import Conflict

Status = Literal["queued", "review", "sending", "answered", "closed"]
OutboxState = Literal["pending", "delivered", "failed", "void"]

ANY: tuple[Status, ...] = get_args(Status)
OPEN = ("queued", "review", "sending")
# No worker is busy with the ticket.
AT_REST: tuple[Status, ...] = ("review", "answered", "closed")


class Move(Enum):
    """Each has its name in a refusal, the states that it starts from, and the one that it leads to, if any."""

    def __init__(self, words: str, sources: tuple[str, ...], target: str | None) -> None:
        self.words, self.sources, self.target = words, sources, target


class TicketMove(Move):
    # A ticket is `queued` exactly while it has a run, so each of these hands a run to a worker.
    CUSTOMER_WRITES = "continued", ANY, "queued"
    DECIDE = "decided on", ("review",), "queued"
    WRITE = "written to", ("queued", "sending", "answered", "closed"), "queued"
    SETTLE_ELSEWHERE = "settled elsewhere", OPEN, "queued"
    START_OVER = "run again", OPEN, "queued"
    RETURN_TO_REVIEW = "returned to review", ANY, "queued"

    # The commit of a run makes one of these.
    ENTER_REVIEW = "put in review", ("queued",), "review"
    START_SENDING = "sent", ("queued",), "sending"
    CLOSE = "closed", ("queued",), "closed"
    CLOSE_AS_ANSWERED = "closed as answered", ("queued", "closed"), "answered"

    DELIVER = "answered", ("sending",), "answered"

    # These leave the status as it is.
    SNOOZE = "snoozed", ("review",), None
    AMEND = "changed", AT_REST, None
    READDRESS = "given other recipients", (*AT_REST, "sending"), None


class OutboxMove(Move):
    ATTEMPT = "sent", ("pending",), None
    DELIVER = "delivered", ("pending",), "delivered"
    # Nothing can have reached the receiver.
    WITHDRAW = "withdrawn", ("pending",), "void"
    GIVE_UP = "given up", ("pending",), "failed"
    # The channel takes its word back. A bounce can also overtake the record of the attempt that caused it.
    BOUNCE = "bounced", ("pending", "delivered"), "failed"
    # It turns out to have arrived after it was given up.
    CONFIRM = "confirmed", ("failed",), "delivered"


class StateMachine:
    """For a model whose state is in the table. A new row may start in any state."""

    # The column, and what a refusal calls the row.
    moves_by: tuple[str, str]
    _moving = False

    def can(self, move: Move) -> bool:
        return getattr(self, self.moves_by[0]) in move.sources

    def require(self, move: Move) -> None:
        if not self.can(move):
            column, noun = self.moves_by
            state = getattr(self, column)
            now = {"queued": "being worked on", "review": "in review", "void": "withdrawn"}.get(state, state)
            soon = " Try again in a moment." if state == "queued" else ""
            raise Conflict(f"This {noun} is {now}, so it cannot be {move.words}.{soon}")

    def move(self, move: Move) -> None:
        self.require(move)
        if move.target:
            self._moving = True
            setattr(self, self.moves_by[0], move.target)
            self._moving = False

    @validates("status", "state")
    def _refuse_assignment(self, column: str, state: Any) -> Any:
        if not self._moving and getattr(self, column) is not None:
            raise TypeError(f"Change {column} with move(), which checks the table of transitions.")
        return state
