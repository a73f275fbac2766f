"""The buttons of the ticket page that stop short of a decision."""

from datetime import UTC, datetime, time, timedelta
from urllib.parse import urlsplit, urlunsplit
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Response, UploadFile

from ticket_agent.base.errors import Conflict, InvalidInput
from ticket_agent.review.queue import release_reservation
from ticket_agent.tickets import attachments, handling
from ticket_agent.tickets.handling import confirm_identity
from ticket_agent.tickets.sla import load_sla
from ticket_agent.tickets.transitions import lock_ticket
from web.accounts.sign_in import local_path
from web.base.forms import Field, Posted, Revision, RowId, Shown
from web.base.posts import ReviewerPost
from web.base.schemas import TicketId
from web.review.selection import FromQueue
from web.tickets.decisions import REOPEN_SECONDS

router = APIRouter(prefix="/tickets/{ticket_id}")


@router.post("/dismiss")
def dismiss(post: ReviewerPost, ticket: TicketId) -> Response:
    """The Dismiss button can be on any page, so this leads back to the page where it was pressed."""
    back = urlsplit(post.request.headers.get("referer", ""))
    with post.transaction() as session:
        handling.dismiss_failure(session, post.actor, ticket)
        return post.redirect(local_path(urlunsplit(("", "", back.path, back.query, ""))))


@router.post("/verify")
def verify(post: ReviewerPost, ticket: TicketId, here: FromQueue, revision: Revision) -> Response:
    with post.transaction() as session:
        confirm_identity(session, post.actor, ticket, revision=revision)
        return post.redirect(
            here.ticket_url(ticket), "Confirmed. A redraft can now use their other tickets and records."
        )


@router.post("/notes")
def add_note(post: ReviewerPost, ticket: TicketId, here: FromQueue, note: Field = "") -> Response:
    with post.transaction() as session:
        handling.add_note(session, post.actor, ticket, note)
        return post.redirect(here.ticket_url(ticket))


@router.post("/assign")
def assign(post: ReviewerPost, ticket: TicketId, here: FromQueue, shown: Shown, to: Posted[RowId] = 0) -> Response:
    with post.transaction() as session:
        assignee = lock_ticket(session, ticket).assignee_id or 0
        if assignee != to and shown.differs("to", assignee):
            raise Conflict("Someone else has just assigned this ticket. Choose again if you still want to.")
        handling.assign(session, post.actor, ticket, to)
        return post.redirect(here.ticket_url(ticket))


@router.post("/snooze")
def snooze(
    post: ReviewerPost, ticket: TicketId, here: FromQueue, until: Field = "", revision: Posted[int | None] = None
) -> Response:
    with post.transaction() as session:
        end = _snooze_end(until, ZoneInfo(load_sla(session).hours.zone)) if until else None
        handling.snooze(session, post.actor, ticket, end, revision)
        release_reservation(session, post.user, ticket)
        if end is None:
            return post.redirect(here.ticket_url(ticket))
        toast = f"Snoozed until {end:%a %d %b, %H:%M}"
        return post.redirect(here.onward, toast, ticket=ticket, revision=0, seconds=REOPEN_SECONDS, snooze=True)


@router.post("/take-over")
def take_over(post: ReviewerPost, ticket: TicketId, here: FromQueue, taken: Posted[bool] = False) -> Response:
    with post.transaction() as session:
        handling.take_over(session, post.actor, ticket, taken)
        return post.redirect(here.ticket_url(ticket))


@router.post("/files")
def attach(post: ReviewerPost, ticket: TicketId, here: FromQueue, uploads: list[UploadFile]) -> Response:
    with post.transaction() as session:
        for file in uploads:
            attachments.attach(
                session, post.actor, ticket, file.filename or "", file.content_type or "", file.file.read()
            )
        return post.redirect(here.ticket_url(ticket))


@router.post("/files/{file_id}/remove")
def detach(post: ReviewerPost, ticket: TicketId, here: FromQueue, file_id: RowId) -> Response:
    with post.transaction() as session:
        attachments.detach(session, post.actor, ticket, file_id)
        return post.redirect(here.ticket_url(ticket))


def _snooze_end(choice: str, zone: ZoneInfo) -> datetime:
    now = datetime.now(UTC).astimezone(zone)
    if hours := {"hour": 1, "hours": 4}.get(choice):
        return (now.astimezone(UTC) + timedelta(hours=hours)).astimezone(zone)
    if days := {"tomorrow": 1, "monday": 7 - now.weekday()}.get(choice):
        return datetime.combine(now.date() + timedelta(days), time(9), zone)
    try:
        return datetime.fromisoformat(choice).replace(tzinfo=zone)
    except ValueError:
        raise InvalidInput("That is not a date and time.") from None
