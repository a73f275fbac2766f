from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field, StrictInt

from ticket_agent.channels.email.recipients import MOST_COPIES, set_recipients
from ticket_agent.runs.orders import Action
from ticket_agent.tickets import decisions, reading
from ticket_agent.tickets.incoming import NOT_BLANK, Cleaned
from ticket_agent.tickets.models import Status
from web.api.auth import Reviewer, Viewer
from web.api.schemas import ERRORS, ActionIn, Input, Number, Output, Recorded, TicketId, TicketOut
from web.downloads import download
from web.services import AppServices, Services

router = APIRouter(prefix="/api/v1/tickets", tags=["tickets"], responses=ERRORS)

# These only describe. The code behind the routes refuses, in the same words as for the console.
ReplyText = Annotated[str, Field(json_schema_extra=NOT_BLANK | {"maxLength": decisions.LONGEST_REPLY})]
Address = Annotated[Cleaned, Field(json_schema_extra={"format": "email", "maxLength": 254})]
Articles = Annotated[list[str], Field(json_schema_extra={"maxItems": decisions.MOST_ARTICLES})]
Instruction = Annotated[str, Field(json_schema_extra={"maxLength": decisions.LONGEST_INSTRUCTION})]


class TicketPage(Output):
    items: list[TicketOut]
    next: str | None = Field(description="The path of the next page, or null on the last.")


class DecisionIn(Input):
    revision: StrictInt
    action: Action
    text: ReplyText | None = Field(None, description="With `approve`: send this instead of the draft.")
    call: ActionIn | None = Field(None, description="With `approve`: an action that must succeed before it is sent.")
    category: str | None = Field(None, description="Corrects the category, which the classifier then learns.")
    reworded: bool | None = Field(None, description="With `text`: whether the draft was right, and is only reworded.")
    out_of_scope: bool = Field(False, description="Teaches the classifier that no category fits.")
    articles: Articles = Field([], description="With `redraft`: draft from these instead of searching.")
    instruction: Instruction = Field("", description="With `redraft`: what the chat model should do differently.")


class ReplyIn(Input):
    revision: StrictInt
    text: ReplyText
    call: ActionIn | None = Field(None, description="An action that must succeed before it is sent.")


class RecipientsIn(Input):
    revision: StrictInt
    requester: Address
    cc: list[Address] = Field([], json_schema_extra={"maxItems": MOST_COPIES})


@router.get("")
def list_tickets(
    services: Services,
    _: Viewer,
    status: Status | Literal[""] = "",
    after: Annotated[int, Query(ge=0, lt=2**63, description="Start after this ticket number.")] = 0,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
) -> TicketPage:
    """Oldest first."""
    with services.database.reading() as session:
        records = reading.list_tickets(session, status=status or None, after=after, limit=limit + 1)
        items = [TicketOut.of(record) for record in records[:limit]]
    more = len(records) > limit
    return TicketPage(
        items=items, next=f"{router.prefix}?status={status}&limit={limit}&after={items[-1].number}" if more else None
    )


@router.get("/{ticket_id}")
def get_ticket(services: Services, _: Viewer, ticket: TicketId) -> TicketOut:
    with services.database.reading() as session:
        return TicketOut.of(reading.read_ticket(session, ticket))


@router.post("/{ticket_id}/decision", status_code=202)
def decide(services: Services, actor: Reviewer, ticket: TicketId, decision: DecisionIn) -> Recorded:
    """Decides on a ticket in review. Of several callers with one revision, exactly one succeeds."""
    with services.database.transaction() as session:
        decided = decisions.decide(
            session,
            actor,
            ticket,
            **decision.model_dump(exclude={"articles", "instruction", "call"}),
            sending=_sending(services, decision.call),
            redrafting=decisions.Redrafting(decision.articles, decision.instruction),
        )
    services.hints.send("decisions")
    return Recorded.model_validate(decided)


@router.post("/{ticket_id}/replies", status_code=202)
def write_reply(services: Services, actor: Reviewer, ticket: TicketId, reply: ReplyIn) -> Recorded:
    """Writes to the customer on a ticket that is not in review."""
    with services.database.transaction() as session:
        written = decisions.write_reply(
            session, actor, ticket, revision=reply.revision, text=reply.text, sending=_sending(services, reply.call)
        )
    services.hints.send("decisions")
    return Recorded.model_validate(written)


@router.get("/{ticket_id}/files/{file_id}", response_class=Response)
def get_file(services: Services, _: Viewer, ticket: TicketId, file_id: Number) -> Response:
    """The bytes of a message's attachment."""
    return download(services, ticket, file_id)


@router.post("/{ticket_id}/recipients")
def change_recipients(services: Services, actor: Reviewer, ticket: TicketId, recipients: RecipientsIn) -> Recorded:
    """Corrects the requester of a mail ticket, and sets who gets a copy of its replies."""
    with services.database.transaction() as session:
        return Recorded.model_validate(set_recipients(session, actor, ticket, **recipients.model_dump()))


def _sending(services: AppServices, call: ActionIn | None) -> decisions.Sending:
    return decisions.Sending(action=call.among(services.tools) if call else None)
