"""The review queue: its lists, who has which ticket open, and acts on many tickets at once."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from sqlalchemy import ColumnElement, Select, and_, case, delete, exists, func, select, true
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session, defer

from ticket_agent.base.errors import Conflict
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.leases import seconds_from_now
from ticket_agent.storage.models.accounts import User
from ticket_agent.storage.models.console import Reservation
from ticket_agent.storage.models.replay import Recall
from ticket_agent.storage.models.statuses import Status
from ticket_agent.storage.models.tickets import IN_REVIEW, Message, Ticket
from ticket_agent.storage.models.triage import Priority
from ticket_agent.tickets import decisions, handling, transitions
from ticket_agent.tickets.queries import with_outdated_drafts
from ticket_agent.tickets.search import matching
from ticket_agent.workflow.replay.recalls.states import has_correction_in_review

View = Literal["review", "mine", "unassigned", "snoozed", "failed", "all"]
BulkAct = Literal["close", "spam", "assign"]
PAGE_SIZE = 50
# Opening a ticket reserves it, and the open page renews that. Browsers wake a hidden tab about once a minute.
RESERVATION_SECONDS = 90
IS_RESERVED = Reservation.expires_at > func.now()
SNOOZED = func.coalesce(Ticket.snoozed_until > func.now(), False)
WAITING = IN_REVIEW & ~SNOOZED
FAILED = Ticket.failure.is_not(None)
# A priority's target is already part of the deadline, so by itself it only breaks ties.
BY_URGENCY = (Ticket.due_at, case({"urgent": 0, "high": 1, "normal": 2}, value=Ticket.priority, else_=3), Ticket.number)


@dataclass(frozen=True)
class Selection:
    view: View = "review"
    search: str = ""
    category: str = ""
    priority: Priority | Literal[""] = ""
    status: Status | Literal["", "spam"] = ""
    assignee: int = 0
    recall: int = 0

    def condition(self, user: User) -> ColumnElement[bool]:
        condition = _views(user)[self.view]
        if self.search:
            condition &= matching(self.search)
        if self.recall:
            condition &= has_correction_in_review(Recall.id == self.recall)
        if self.status:
            condition &= Ticket.spam if self.status == "spam" else Ticket.status == self.status
        filters = {Ticket.category: self.category, Ticket.priority: self.priority, Ticket.assignee_id: self.assignee}
        return and_(condition, *(column == value for column, value in filters.items() if value))


@dataclass(frozen=True)
class QueueRow:
    ticket: Ticket
    snippet: str
    assignee: str | None
    holder: str | None
    # The ticket's draft cites an article that has changed since.
    outdated: bool


def list_queue(session: Session, user: User, selection: Selection, page: int = 0) -> tuple[list[QueueRow], bool]:
    """Returns one page of the queue, and whether another follows."""
    order = (Ticket.number.desc(),) if selection.view in ("all", "failed") else BY_URGENCY
    chosen = select(Ticket.id).where(selection.condition(user)).order_by(*order)
    ids = session.scalars(chosen.offset(page * PAGE_SIZE).limit(PAGE_SIZE + 1)).all()
    return _rows(session, _QUEUE_ROWS.where(Ticket.id.in_(ids[:PAGE_SIZE])).order_by(*order)), len(ids) > PAGE_SIZE


def has_tickets(session: Session) -> bool:
    return bool(session.scalar(select(exists().select_from(Ticket))))


def count_views(session: Session, user: User) -> dict[View, int]:
    views = {name: condition for name, condition in _views(user).items() if name not in ("all", "failed")}
    counts = session.execute(select(*map(func.count().filter, views.values())).where(IN_REVIEW)).one()
    return dict(zip(views, counts, strict=True)) | {"failed": session.scalar(select(func.count()).where(FAILED)) or 0}


def reserve_next(session: Session, user: User, selection: Selection, after: Ticket | None = None) -> UUID | None:
    """Reserves the most urgent ticket that no colleague holds or is assigned. `after` is a ticket to skip past."""
    held = exists().where(Reservation.ticket_id == Ticket.id, Reservation.user_id != user.id, IS_RESERVED)
    free = select(Ticket.id).where(WAITING, selection.condition(user), ~held).order_by(*BY_URGENCY).limit(20)
    if not selection.assignee:
        free = free.where(Ticket.assignee_id.is_(None) | (Ticket.assignee_id == user.id))
    searches = [free]
    if after and after.due_at:
        place = (Ticket.due_at > after.due_at) | ((Ticket.due_at == after.due_at) & (Ticket.number > after.number))
        searches = [free.where(place), free.where(Ticket.id != after.id)]
    for search in searches:
        # Two reviewers may find the same ticket free at once; only one gets it.
        for ticket_id in session.scalars(search).all():
            if reserve(session, user, ticket_id):
                return ticket_id
    return None


def other_tickets(session: Session, ticket: Ticket, limit: int = 8) -> list[QueueRow]:
    """The same customer's other tickets, newest first."""
    of_customer = _QUEUE_ROWS.where(Ticket.customer_key == ticket.customer_key, Ticket.id != ticket.id)
    return _rows(session, of_customer.order_by(Ticket.number.desc()).limit(limit))


def holder_of(session: Session, ticket_id: UUID) -> User | None:
    return session.scalar(select(User).join(Reservation).where(Reservation.ticket_id == ticket_id, IS_RESERVED))


def reserve(session: Session, user: User, ticket_id: UUID) -> bool:
    """Takes or renews the reservation, and returns false if a colleague has it."""
    expiry = seconds_from_now(RESERVATION_SECONDS)
    reservation = insert(Reservation).values(ticket_id=ticket_id, user_id=user.id, expires_at=expiry)
    taken = reservation.on_conflict_do_update(
        index_elements=[Reservation.ticket_id],
        set_={"user_id": reservation.excluded.user_id, "expires_at": reservation.excluded.expires_at},
        where=(Reservation.user_id == reservation.excluded.user_id) | ~IS_RESERVED,
    )
    return session.scalar(taken.returning(Reservation.user_id)) is not None


def release_reservation(session: Session, user: User, ticket_id: UUID) -> None:
    session.execute(delete(Reservation).where(Reservation.ticket_id == ticket_id, Reservation.user_id == user.id))


def act_on_many(session: Session, actor: Actor, act: BulkAct, revisions: Mapping[UUID, int], assign_to: int) -> int:
    """Returns how many tickets it acted on. It skips any that is gone, and closes none that has changed."""
    if act != "assign":
        return decisions.close_many(session, actor, revisions, as_spam=act == "spam")
    tickets, done = transitions.lock_by_id(session, list(revisions)), 0
    # Without autoflush, the tickets are written together at the end.
    with session.no_autoflush:
        for ticket_id in tickets:
            with suppress(Conflict):
                handling.assign(session, actor, ticket_id, assign_to)
                done += 1
    return done


def _views(user: User) -> dict[View, ColumnElement[bool]]:
    return {
        "review": WAITING,
        "mine": WAITING & (Ticket.assignee_id == user.id),
        "unassigned": WAITING & Ticket.assignee_id.is_(None),
        "snoozed": IN_REVIEW & SNOOZED,
        "failed": FAILED,
        "all": true(),
    }


_QUEUE_ROWS = select(
    Ticket,
    select(func.left(Message.text, 160))
    .where(Message.ticket_id == Ticket.id, Message.author == "customer")
    .order_by(Message.id.desc())
    .limit(1)
    .scalar_subquery(),
    select(User.name).where(User.id == Ticket.assignee_id).scalar_subquery(),
    select(User.name).join(Reservation).where(Reservation.ticket_id == Ticket.id, IS_RESERVED).scalar_subquery(),
).options(defer(Ticket.matches))


def _rows(session: Session, query: Select[Ticket, str, str, str]) -> list[QueueRow]:
    rows = session.execute(query).all()
    outdated = with_outdated_drafts(session, [row[0] for row in rows])
    return [QueueRow(*row, row[0].id in outdated) for row in rows]
