"""Files that go with a reply. One waits on its ticket until a reply that names it is delivered."""

from collections.abc import Collection
from pathlib import PurePosixPath
from uuid import UUID

from sqlalchemy import any_, delete, exists, select
from sqlalchemy.orm import Session, undefer

from ticket_agent import audit
from ticket_agent.access.roles import Actor
from ticket_agent.errors import Conflict, InvalidInput, NotFound, TooLarge
from ticket_agent.outbox.models import OutboxItem
from ticket_agent.runs.models import Run
from ticket_agent.text.clean import storable
from ticket_agent.tickets import transitions
from ticket_agent.tickets.models import Attachment

# All of one reply's files together.
LARGEST_TOTAL = 10 * 1024 * 1024
MOST_FILES = 20

_on_its_way = exists().where(
    OutboxItem.ticket_id == Attachment.ticket_id,
    OutboxItem.state == "pending",
    Attachment.id == any_(OutboxItem.attachments),
)


def waiting_attachments(session: Session, ticket_id: UUID) -> list[Attachment]:
    run = session.get(Run, ticket_id)
    approved = run.decision.get("attachments", []) if run and run.decision else []
    waiting = select(Attachment).where(
        Attachment.ticket_id == ticket_id, Attachment.message_id.is_(None), Attachment.id.not_in(approved), ~_on_its_way
    )
    return list(session.scalars(waiting.order_by(Attachment.id)))


def attach(session: Session, actor: Actor, ticket_id: UUID, name: str, content_type: str, content: bytes) -> None:
    actor.require("reviewer")
    transitions.lock_ticket(session, ticket_id)
    waiting = waiting_attachments(session, ticket_id)
    if not content:
        raise InvalidInput("The file is empty.")
    if len(waiting) >= MOST_FILES or sum(file.size for file in waiting) + len(content) > LARGEST_TOTAL:
        raise TooLarge(f"A reply takes up to {MOST_FILES} files, of {LARGEST_TOTAL >> 20} MiB in all.")
    name = "".join(filter(str.isprintable, PurePosixPath(storable(name).replace("\\", "/")).name))[-200:] or "file"
    content_type = content_type if content_type.isascii() and content_type.isprintable() else ""
    session.add(
        Attachment(
            ticket_id=ticket_id,
            name=name,
            content_type=content_type[:100] or "application/octet-stream",
            size=len(content),
            content=content,
        )
    )
    audit.record(session, "file_attached", actor=actor.name, ticket_id=ticket_id, name=name)


def detach(session: Session, actor: Actor, ticket_id: UUID, attachment_id: int) -> None:
    actor.require("reviewer")
    transitions.lock_ticket(session, ticket_id)
    check_waiting(session, ticket_id, [attachment_id])
    session.execute(delete(Attachment).where(Attachment.id == attachment_id))


def check_waiting(session: Session, ticket_id: UUID, ids: Collection[int]) -> None:
    if ids and not set(ids) <= {file.id for file in waiting_attachments(session, ticket_id)}:
        raise Conflict("An attached file has since been removed or sent.")


def read_attachment(session: Session, ticket_id: UUID, attachment_id: int) -> Attachment:
    file = session.get(Attachment, attachment_id, options=[undefer(Attachment.content)])
    if file is None or file.ticket_id != ticket_id:
        raise NotFound("There is no such file.")
    return file
