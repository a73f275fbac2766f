"""The API for reading tickets and deciding on them. The docstrings of routes appear in the OpenAPI schema."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field, StrictBool, StrictInt

from ticket_agent.channels.email.recipients import MOST_COPIES, set_recipients
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.models.statuses import Status
from ticket_agent.storage.types import DecisionKind
from ticket_agent.tickets import decisions, queries
from ticket_agent.tickets.handling import confirm_identity
from ticket_agent.tickets.incoming import NOT_BLANK, CleanText
from ticket_agent.tickets.replies import LONGEST_REPLY, SendOptions
from ticket_agent.tickets.undo import withdraw
from web.base.api_auth import Reviewer, Viewer
from web.base.downloads import download
from web.base.schemas import ERRORS, Input, Number, Output, TicketId
from web.base.services import AppServices, Services
from web.tickets.schemas import ActionIn, Recorded, TicketOut

router = APIRouter(prefix="/api/v1/tickets", tags=["tickets"], responses=ERRORS)

# These limits only describe the schema. The domain code enforces them, with the same messages as in the console.
ReplyText = Annotated[str, Field(json_schema_extra=NOT_BLANK | {"maxLength": LONGEST_REPLY})]
Address = Annotated[CleanText, Field(json_schema_extra={"format": "email", "maxLength": 254})]
Articles = Annotated[list[str], Field(json_schema_extra={"maxItems": decisions.MOST_ARTICLES})]
Instruction = Annotated[str, Field(json_schema_extra={"maxLength": decisions.LONGEST_INSTRUCTION})]
Notes = Annotated[bool, Query(description="Include staff's internal notes among the messages.")]
To = Annotated[Address | None, Field(description="For a mail: which of the ticket's `reply_addresses` it goes to.")]
Shadow = Annotated[StrictBool | None, Field(description="Refuse the reply unless shadow mode is as given.")]
# The action that each optional field of a decision is for.
ONLY_WITH = dict.fromkeys(("text", "reworded", "to", "shadow"), "approve") | dict.fromkeys(
    ("articles", "instruction"), "redraft"
)


class TicketPage(Output):
    items: list[TicketOut]
    next: str | None = Field(description="The path of the next page, or null on the last.")


class DecisionIn(Input):
    revision: StrictInt
    action: DecisionKind
    text: ReplyText | None = Field(None, description="With `approve`: send this instead of the draft.")
    call: ActionIn | None = Field(None, description="With `approve`: an action that must succeed before it is sent.")
    category: str | None = Field(None, description="Corrects the category, which the classifier then learns.")
    reworded: bool | None = Field(None, description="With `text`: whether the draft was right, and is only reworded.")
    out_of_scope: bool = Field(False, description="Teaches the classifier that no category fits.")
    articles: Articles = Field([], description="With `redraft`: draft from these instead of searching.")
    instruction: Instruction = Field("", description="With `redraft`: what the chat model should do differently.")
    to: To = None
    shadow: Shadow = None


class ReplyIn(Input):
    revision: StrictInt
    text: ReplyText
    call: ActionIn | None = Field(None, description="An action that must succeed before it is sent.")
    to: To = None
    shadow: Shadow = None


class AtRevision(Input):
    revision: StrictInt


class WithdrawalIn(Input):
    revision: StrictInt = Field(ge=0, lt=2**31, description="The reply's own, from the ticket's `deliveries`.")
    though_left: StrictBool = Field(False, description="Stop further attempts even if one may have arrived.")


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
    notes: Notes = False,
) -> TicketPage:
    """Oldest first."""
    with services.database.reading() as session:
        records = queries.list_tickets(session, status=status or None, after=after, limit=limit + 1)
        items = [TicketOut.of(record, with_notes=notes) for record in records[:limit]]
    more = len(records) > limit
    query = f"status={status}&limit={limit}{'&notes=true' * notes}"
    return TicketPage(items=items, next=f"{router.prefix}?{query}&after={items[-1].number}" if more else None)


@router.get("/{ticket_id}")
def get_ticket(services: Services, _: Viewer, ticket: TicketId, notes: Notes = False) -> TicketOut:
    with services.database.reading() as session:
        return TicketOut.of(queries.read_ticket(session, ticket), with_notes=notes)


@router.post("/{ticket_id}/decision", status_code=202)
def decide(services: Services, actor: Reviewer, ticket: TicketId, decision: DecisionIn) -> Recorded:
    """Decides on a ticket in review. Of several callers with one revision, exactly one succeeds."""
    with services.transaction(then=Task.RUN_DECISIONS) as session:
        decided = decisions.decide(
            session,
            actor,
            ticket,
            **decision.model_dump(exclude={"articles", "instruction", "call", "to", "shadow"}),
            sending=_send_options(services, decision),
            articles=decision.articles,
            instruction=decision.instruction,
        )
    given = decision.model_dump(exclude_defaults=True)
    ignored = [name for name, action in ONLY_WITH.items() if name in given and action != decision.action]
    return Recorded(id=decided.id, status=decided.status, revision=decided.revision, ignored=ignored)


@router.post("/{ticket_id}/replies", status_code=202)
def write_reply(services: Services, actor: Reviewer, ticket: TicketId, reply: ReplyIn) -> Recorded:
    """Writes to the customer on a ticket that is not in review."""
    with services.transaction(then=Task.RUN_DECISIONS) as session:
        written = decisions.write_reply(
            session, actor, ticket, revision=reply.revision, text=reply.text, sending=_send_options(services, reply)
        )
    return Recorded.model_validate(written)


@router.get("/{ticket_id}/files/{file_id}", response_class=Response)
def get_file(services: Services, _: Viewer, ticket: TicketId, file_id: Number) -> Response:
    """The bytes of a message's attachment."""
    return download(services, ticket, file_id)


@router.post("/{ticket_id}/recipients")
def change_recipients(services: Services, actor: Reviewer, ticket: TicketId, recipients: RecipientsIn) -> Recorded:
    """Corrects the requester of a mail ticket, and sets who gets a copy of its replies."""
    with services.transaction() as session:
        return Recorded.model_validate(set_recipients(session, actor, ticket, **recipients.model_dump()))


@router.post("/{ticket_id}/withdrawal", status_code=202)
def withdraw_reply(services: Services, actor: Reviewer, ticket: TicketId, withdrawal: WithdrawalIn) -> Recorded:
    """Stops a reply that has not left, also after failed attempts. It returns to review whole."""
    with services.transaction(then=Task.RUN_DECISIONS) as session:
        withdrawn = withdraw(session, actor, ticket, withdrawal.revision, though_left=withdrawal.though_left)
    return Recorded.model_validate(withdrawn)


@router.post("/{ticket_id}/verification")
def verify_requester(services: Services, actor: Reviewer, ticket: TicketId, seen: AtRevision) -> Recorded:
    """Vouches that the requester wrote their messages so far, which allows memory, look-ups and actions."""
    with services.transaction() as session:
        return Recorded.model_validate(confirm_identity(session, actor, ticket, revision=seen.revision))


def _send_options(services: AppServices, reply: DecisionIn | ReplyIn) -> SendOptions:
    action = reply.call.among(services.tools) if reply.call else None
    return SendOptions(action=action, to=reply.to, shadow=reply.shadow, has_receiver=bool(services.settings.reply_url))
