"""The files that staff attach. A file belongs to no message until a reply that lists it is delivered."""

from collections.abc import Collection, Sequence
from pathlib import PurePosixPath
from uuid import UUID

from sqlalchemy import insert, select
from sqlalchemy.orm import Session, undefer

from ticket_agent.base.errors import Conflict, InvalidInput, NotFound, TooLarge
from ticket_agent.base.text.cleaning import storable
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.tickets import Attachment, Ticket
from ticket_agent.tickets import transitions

# These limits are for all the files of one reply together.
LARGEST_TOTAL = 10 * 1024 * 1024
MOST_FILES = 20


def waiting_attachments(session: Session, ticket_id: UUID) -> list[Attachment]:
    """The files that a new reply can take: neither sent, nor listed by a reply that is on its way."""
    run = session.get(Run, ticket_id)
    on_their_way = [run.decision["draft"]] if run and run.decision else []
    on_their_way += session.scalars(select(OutboxItem.draft).filter_by(ticket_id=ticket_id, state="pending"))
    taken = [file for reply in on_their_way if reply for file in reply.get("files", [])]
    waiting = select(Attachment).filter_by(ticket_id=ticket_id, message_id=None).where(Attachment.id.not_in(taken))
    return list(session.scalars(waiting.order_by(Attachment.id)))


def files_for_reply(session: Session, ticket: Ticket, chosen: Collection[int] | None) -> list[int]:
    """Checks the chosen files. If `chosen` is None, takes the draft's files that staff have not removed."""
    wanted = set(ticket.draft.get("files", []) if ticket.draft else []) if chosen is None else set(chosen)
    files = [file for file in waiting_attachments(session, ticket.id) if file.id in wanted] if wanted else []
    if chosen is not None and len(files) < len(wanted):
        raise Conflict("A file of this reply has since been removed or sent. Check its files, and send it again.")
    _check_size([file.size for file in files])
    return [file.id for file in files]


def copy_for_resending(session: Session, ids: Collection[int]) -> list[int]:
    """The files of a bounced reply stay in the transcript, so sending it again needs copies of them."""
    names = ["ticket_id", "name", "content_type", "size", "is_photo", "content"]
    sent = select(*(getattr(Attachment, name) for name in names)).where(Attachment.id.in_(ids)).order_by(Attachment.id)
    return sorted(session.scalars(insert(Attachment).from_select(names, sent).returning(Attachment.id)))


def attach(session: Session, actor: Actor, ticket_id: UUID, name: str, content_type: str, content: bytes) -> None:
    actor.require("reviewer")
    transitions.lock_ticket(session, ticket_id)
    waiting = waiting_attachments(session, ticket_id)
    if not content:
        raise InvalidInput("The file is empty.")
    _check_size([*(file.size for file in waiting), len(content)])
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
    # A file that a colleague has already removed or sent is no error.
    for file in waiting_attachments(session, ticket_id):
        if file.id == attachment_id:
            session.delete(file)
            audit.record(session, "file_removed", actor=actor.name, ticket_id=ticket_id, name=file.name)


def read_attachment(session: Session, ticket_id: UUID, attachment_id: int) -> Attachment:
    file = session.get(Attachment, attachment_id, options=[undefer(Attachment.content)])
    if file is None or file.ticket_id != ticket_id:
        raise NotFound("There is no such file.")
    return file


def _check_size(sizes: Sequence[int]) -> None:
    if len(sizes) > MOST_FILES or sum(sizes) > LARGEST_TOTAL:
        raise TooLarge(f"A reply takes up to {MOST_FILES} files, of {LARGEST_TOTAL >> 20} MiB in all.")
