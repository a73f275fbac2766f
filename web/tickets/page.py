"""The ticket page, and the polling that keeps it up to date."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from sqlalchemy.orm import Session

from ticket_agent.assistant.policy import load_policies
from ticket_agent.base.errors import NotFound
from ticket_agent.channels.registry import can_send, destinations
from ticket_agent.knowledge.articles import NO_LONGER_PUBLIC
from ticket_agent.review.draft_sources import highlight_articles
from ticket_agent.review.queue import holder_of, other_tickets, release_reservation, reserve
from ticket_agent.review.saved_replies import list_saved_replies
from ticket_agent.storage.accounts.users import list_users
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.audit import AuditEvent
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.tickets import queries
from ticket_agent.tickets.attachments import waiting_attachments
from ticket_agent.tickets.outbox.enqueue import destination_of
from ticket_agent.tickets.requester import addresses_of, usual_address
from ticket_agent.tickets.sla import load_sla
from ticket_agent.tickets.verdicts import edited_review
from ticket_agent.workflow.replay.recalls.states import unsent_corrections
from web.assistant import tools
from web.base.console_auth import Reviewer, Staff, Viewer
from web.base.downloads import download
from web.base.forms import RowId
from web.base.rendering import ViewerPage
from web.base.schemas import TicketId
from web.base.services import AppServices, Services
from web.review.selection import FromQueue

router = APIRouter(prefix="/tickets/{ticket_id}")

# The timeline leaves these events out, because the page shows them in other ways.
UNLISTED_EVENTS = {"review", "file_attached", "file_removed"}


@router.get("")
def ticket_page(page: ViewerPage, ticket: TicketId, here: FromQueue) -> Response:
    if "x-live" not in page.request.headers:
        with page.database.transaction() as session:
            _reserve_if_open(session, page.staff, queries.find_ticket(session, ticket))
    with page.session as session:
        record = queries.read_ticket(session, ticket)
        events = [event for event in queries.ticket_events(session, ticket) if event.kind not in UNLISTED_EVENTS]
        timeline: list[Message | AuditEvent] = [*record.messages, *events]
        question = next((message.text for message in reversed(record.messages) if message.author == "customer"), "")
        values = {
            "ticket": record.ticket,
            "record": record,
            "timeline": sorted(timeline, key=lambda entry: entry.created_at),
            "highlighted": highlight_articles(session, record.ticket, question),
            "others": other_tickets(session, record.ticket),
            "files": waiting_attachments(session, ticket),
            "holder": holder_of(session, ticket),
            "corrections": unsent_corrections(session, ticket),
            "unclassified_edit": edited_review(session, ticket),
            "run": session.get(Run, ticket),
            "pulse": _pulse(session, page.staff, record.ticket),
            "categories": load_policies(session).categories,
            "users": list_users(session),
            "saved_replies": list_saved_replies(session),
            **tools.page_values(session, page.services.tools, record),
            **_reply_values(page.services, record),
            "zone": load_sla(session).hours.zone,
        }
    return page.render("tickets/page.html", here=here, has_model=bool(page.settings.model), **values)


@router.post("/pulse")
def pulse(services: Services, staff: Viewer, ticket: TicketId, present: bool = False) -> dict[str, Any]:
    """An open page polls this to learn of changes. While the reviewer is `present`, it renews their reservation."""
    with services.transaction() as session:
        found = queries.find_ticket(session, ticket)
        if present:
            _reserve_if_open(session, staff, found)
        run = session.get(Run, ticket)
        return {"pulse": _pulse(session, staff, found), "progress": run.progress if run else None}


@router.post("/leave", status_code=204)
def leave(services: Services, staff: Reviewer, ticket: TicketId) -> None:
    with services.transaction() as session:
        release_reservation(session, staff.user, ticket)


@router.get("/messages/{message_id}")
def whole_message(page: ViewerPage, ticket: TicketId, message_id: RowId) -> Response:
    message = page.session.get(Message, message_id)
    if message is None or message.ticket_id != ticket:
        raise NotFound("There is no such message.")
    return PlainTextResponse(message.text)


@router.get("/files/{file_id}")
def get_file(services: Services, _: Viewer, ticket: TicketId, file_id: RowId) -> Response:
    return download(services, ticket, file_id)


def _reply_values(services: AppServices, record: queries.TicketRecord) -> dict[str, Any]:
    ticket = record.ticket
    live = [reply for reply in record.replies if reply.state != "void" and reply.revision == ticket.revision]
    return {
        "answerer": "assistant" if live and live[-1].actor is None else "",
        "addresses": addresses_of(ticket),
        "usual_address": usual_address(ticket),
        "destination": destination_of(ticket, bool(services.settings.reply_url)),
        "can_send": can_send(services.settings, ticket.channel),
        "channel": destinations().get(ticket.channel),
        "NO_LONGER_PUBLIC": NO_LONGER_PUBLIC,
    }


def _reserve_if_open(session: Session, staff: Staff, ticket: Ticket) -> None:
    if staff.user.can_review and ticket.status in ("review", "queued"):
        reserve(session, staff.user, ticket.id)


def _pulse(session: Session, staff: Staff, ticket: Ticket) -> str:
    """A fingerprint that changes whenever the page needs a refresh."""
    holder = holder_of(session, ticket.id)
    facts = ticket.revision, ticket.status, holder and holder.id, installation(session).generation
    unsent = [one.number for one in queries.unsent_replies(session, staff.actor.name)]
    return f"{facts} {unsent} {queries.activity(session, ticket.id)}"
