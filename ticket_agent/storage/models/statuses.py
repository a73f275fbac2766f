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
# In these statuses, no worker is busy with the ticket.
AT_REST: tuple[Status, ...] = ("review", "answered", "closed")


class Move(Enum):
    """A move has a verb for refusals, the states that it may start from, and the state that it leads to, if any."""

    def __init__(self, verb: str, sources: tuple[str, ...], target: str | None) -> None:
        self.verb, self.sources, self.target = verb, sources, target


class TicketMove(Move):
    # A ticket is `queued` exactly while it has a run, so each of these moves hands a run to a worker.
    CUSTOMER_WRITES = "continued", ANY, "queued"
    DECIDE = "decided on", ("review",), "queued"
    WRITE = "written to", ("queued", "sending", "answered", "closed"), "queued"
    SETTLE_ELSEWHERE = "settled elsewhere", OPEN, "queued"
    START_OVER = "run again", OPEN, "queued"
    RETURN_TO_REVIEW = "returned to review", ANY, "queued"

    # The commit of a run makes one of these moves.
    ENTER_REVIEW = "put in review", ("queued",), "review"
    START_SENDING = "sent", ("queued",), "sending"
    CLOSE = "closed", ("queued",), "closed"
    CLOSE_AS_ANSWERED = "closed as answered", ("queued", "closed"), "answered"

    DELIVER = "answered", ("sending",), "answered"

    # These moves leave the status as it is. They are listed for the statuses that allow them.
    SNOOZE = "snoozed", ("review",), None
    AMEND = "changed", AT_REST, None
    READDRESS = "given other recipients", (*AT_REST, "sending"), None


class OutboxMove(Move):
    ATTEMPT = "sent", ("pending",), None
    DELIVER = "delivered", ("pending",), "delivered"
    # An item is withdrawn only if nothing can have reached the receiver.
    WITHDRAW = "withdrawn", ("pending",), "void"
    GIVE_UP = "given up", ("pending",), "failed"
    # The channel reports a failure after it accepted the item. That report can arrive before the success is recorded.
    BOUNCE = "bounced", ("pending", "delivered"), "failed"
    # The item turns out to have arrived after it was given up.
    CONFIRM = "confirmed", ("failed",), "delivered"


class StateMachine:
    """A mixin for a model whose state changes only by the moves above. A new row may start in any state."""

    # The name of the state's column, and the noun by which a refusal calls the row.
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
            raise Conflict(f"This {noun} is {now}, so it cannot be {move.verb}.{soon}")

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
