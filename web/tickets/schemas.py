"""The shapes of tickets, drafts and actions in the API."""

from datetime import datetime
from typing import Any, Literal, Self
from uuid import UUID

from pydantic import AliasChoices, Field, StrictBool

from ticket_agent.assistant.tools.declarations import Tools
from ticket_agent.base.reasons import parts_of
from ticket_agent.channels.openapi import Ignored
from ticket_agent.storage.models.statuses import OutboxState, Status
from ticket_agent.storage.models.tickets import Author, MessageKind
from ticket_agent.storage.models.triage import Priority
from ticket_agent.tickets.actions.approval import RequestedAction
from ticket_agent.tickets.queries import TicketRecord
from ticket_agent.tickets.requester import addresses_of
from web.base.schemas import Input, InWords, Output


class Recorded(Output):
    id: UUID
    status: Status
    revision: int
    ignored: Ignored = Field([])


class CallIn(Input):
    tool: str
    arguments: dict[str, Any] = Field({})


class ActionIn(CallIn):
    repeat: StrictBool = Field(False, description="For an admin: run it though it was done before, or may have been.")
    other_amounts: StrictBool = Field(False, description="Send the reply though it names other amounts of money.")

    def among(self, tools: Tools) -> RequestedAction:
        return RequestedAction(tools.action(self.tool), self.arguments, self.repeat, self.other_amounts)


class CallOut(Output):
    tool: str
    arguments: dict[str, Any]


class LookupOut(CallOut):
    text: str
    error: str | None


class SourceOut(Output):
    article: str
    version: int


class FindingOut(Output):
    check: str
    message: str
    words: str


class DraftOut(Output):
    text: str
    kind: Literal["quoted", "written", "staff"]
    sources: list[SourceOut]
    findings: list[FindingOut]
    action: CallOut | None = Field(None, description="Proposed. To approve it, pass it back as `call`.")
    files: list[int] = Field([], description="The files of a reply that came back. They go with it again.")


class FileOut(Output):
    id: int
    name: str
    content_type: str
    size: int


class MessageOut(Output):
    id: int
    author: Author
    kind: MessageKind
    text: str
    writer: dict[str, str] | None = Field(description="Who wrote a customer's message.")
    verified_by: str | None = Field(description="What showed that the message is that writer's, if anything.")
    created_at: datetime
    attachments: list[FileOut] = Field([])


class DeliveryOut(Output):
    state: OutboxState
    revision: int = Field(description="The revision at which the reply was approved. A withdrawal must name it.")
    channel: str = Field(description="Where the reply goes. With `polling`, delivered means readable in this API.")
    attempts: int
    may_have_left: bool
    last_error: str | None = Field(validation_alias=AliasChoices("failure_text", "last_error"))
    created_at: datetime


class TicketSummary(Output):
    id: UUID
    number: int
    channel: str
    status: Status
    revision: int
    conversation: str | None
    customer: dict[str, str]
    verified: bool = Field(description="The requester is known to be who they say. Memory and tools need that.")
    subject: str
    category: str | None
    confidence: float | None
    priority: Priority
    language: str | None
    classifier_version: int | None
    review_reason: InWords
    draft: DraftOut | None
    failure: InWords
    taken_over: bool
    spam: bool
    due_at: datetime | None
    created_at: datetime


class TicketOut(TicketSummary):
    messages: list[MessageOut] = Field(description="A reply is listed once it is delivered.")
    review_codes: list[str] = Field(
        description="The codes of `review_reason`. They stay the same when its wording changes."
    )
    reply_addresses: list[str] = Field(description="For a mail: the addresses that `to` can choose from.")
    draft_outdated: bool = Field(description="The draft cites an article that has changed since.")
    deliveries: list[DeliveryOut] = Field(description="What became of each reply that was approved.")

    @classmethod
    def of(cls, record: TicketRecord, *, with_notes: bool) -> Self:
        fields = {name: getattr(record.ticket, name) for name in TicketSummary.model_fields}
        fields |= {
            "messages": (messages := [one for one in record.messages if with_notes or one.kind != "note"]),
            "deliveries": record.replies,
            "draft_outdated": record.outdated,
            "review_codes": [part["code"] for part in parts_of(record.ticket.review_reason)],
            "reply_addresses": addresses_of(record.ticket),
        }
        ticket = cls.model_validate(fields)
        for shown, message in zip(ticket.messages, messages, strict=True):
            shown.attachments = [FileOut.model_validate(file) for file in record.files.get(message.id, [])]
        return ticket
