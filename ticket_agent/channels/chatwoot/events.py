"""The events that Chatwoot posts to an agent bot, with only the fields that are read."""

from datetime import datetime
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field
from sqlalchemy import ColumnElement

from ticket_agent.base.text.cleaning import storable
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.tickets.incoming import CleanText


class Numbered(BaseModel):
    id: int = Field(ge=0, lt=2**63)


class Person(Numbered):
    name: CleanText | None = None
    email: CleanText | None = None
    # The team's own id for a contact.
    identifier: CleanText | None = None
    # It is "user" for an agent, and usually absent for a contact.
    type: str | None = None


class Meta(BaseModel):
    hmac_verified: bool | None = None


class ContactInbox(BaseModel):
    # The contact's id on the inbox's own platform, such as a WhatsApp number.
    source_id: CleanText | None = None


class LastMessage(Numbered):
    updated_at: AwareDatetime | None = None


class Conversation(Numbered):
    status: str = "pending"
    can_reply: bool = True
    channel: str | None = None
    meta: Meta = Meta()
    contact_inbox: ContactInbox | None = None
    messages: list[LastMessage] = []


class MessageCreated(Numbered):
    """`message_updated` has the same body."""

    account: Numbered
    conversation: Conversation
    message_type: str
    private: bool = False
    content: CleanText | None = None
    sender: Person | None = None
    attachments: list[Any] = []
    content_attributes: dict[str, Any] | None = None

    def attribute(self, name: str) -> Any:
        return (self.content_attributes or {}).get(name)

    @property
    def is_from_an_agent(self) -> bool:
        """This includes an echo, which is a message that staff sent from the WhatsApp or Instagram app itself."""
        by_a_user = self.sender is not None and self.sender.type == "user"
        return self.message_type == "outgoing" and (by_a_user or bool(self.attribute("external_echo")))

    @property
    def is_automatic_mail(self) -> bool:
        mail = self.attribute("email")
        return isinstance(mail, dict) and bool(mail.get("auto_reply"))

    @property
    def error(self) -> str:
        """Why the inbox's platform refused the message. The body has no status, so this alone shows a failure."""
        return storable(str(self.attribute("external_error") or ""))[:500]

    @property
    def updated_at(self) -> datetime | None:
        """Chatwoot gives this time only for the conversation's last message."""
        return next((last.updated_at for last in self.conversation.messages if last.id == self.id), None)

    @property
    def thread(self) -> str:
        return thread_name(self.account.id, self.conversation.id)

    @property
    def key(self) -> str:
        return f"chatwoot:{self.account.id}:{self.id}"

    @property
    def text(self) -> str:
        files = f"[{len(self.attachments)} attached in Chatwoot]" if self.attachments else ""
        return "\n\n".join(filter(None, [self.content, files])) or "[This message has no text.]"


class InAccount(BaseModel):
    account_id: int


class Resolved(Numbered):
    """The conversation itself. Older releases name its account only in its last message."""

    account: Numbered | None = None
    messages: list[InAccount] = []


def thread_name(account: int, conversation: int) -> str:
    return f"chatwoot:{account}:c{conversation}"


def is_thread(thread: str) -> ColumnElement[bool]:
    return (Ticket.channel == "chatwoot") & (Ticket.conversation == thread)
