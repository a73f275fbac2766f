"""How far each folder of the mailbox has been read. Reading begins when the mailbox is connected."""

from collections.abc import Mapping
from datetime import UTC, datetime

from pydantic import TypeAdapter
from sqlalchemy import delete
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ticket_agent.base.mail.accounts import MailServer
from ticket_agent.base.mail.mailbox import Position
from ticket_agent.storage.models.channels import ChannelValue

_POSITION = TypeAdapter(Position)


def record_connected(session: Session, server: MailServer, present: Mapping[str, Position]) -> None:
    """Has mail read from now on. A mailbox that is already connected keeps its positions, so that it loses nothing.

    `present` is where each folder ends now, if the server could be asked. Other folders are read from the present time.
    """
    # IMAP gives arrival times in whole seconds.
    connected = {"since": datetime.now(UTC).replace(microsecond=0).isoformat()}
    session.execute(insert(ChannelValue).values(name=_account(server), value=connected).on_conflict_do_nothing())
    account = session.get_one(ChannelValue, _account(server), with_for_update=True)
    if not account.value:
        # The old positions are dropped, because the team has handled the mail that came while it was disconnected.
        session.execute(delete(ChannelValue).where(ChannelValue.name.startswith(_folder(server, ""), autoescape=True)))
        account.value = connected
    for folder, position in present.items():
        row = position_row(server, folder, position)
        session.execute(insert(ChannelValue).values(name=row.name, value=row.value).on_conflict_do_nothing())


def record_disconnected(session: Session, server: MailServer) -> None:
    """The mailbox's positions stay until it is connected again, because a worker may still be reading it."""
    session.merge(ChannelValue(name=_account(server), value={}))


def is_same_mailbox(one: MailServer, other: MailServer) -> bool:
    return _account(one) == _account(other)


def read_position(session: Session, server: MailServer, folder: str) -> Position | None:
    """Returns None once the mailbox is disconnected."""
    if not (account := session.get_one(ChannelValue, _account(server)).value):
        return None
    if row := session.get(ChannelValue, _folder(server, folder)):
        return _POSITION.validate_python(row.value)
    return Position.at_time(datetime.fromisoformat(account["since"]))


def position_row(server: MailServer, folder: str, position: Position) -> ChannelValue:
    return ChannelValue(name=_folder(server, folder), value=_POSITION.dump_python(position, mode="json"))


def _account(server: MailServer) -> str:
    return f"mailbox {server.user} {server.host} {server.folder}"


def _folder(server: MailServer, folder: str) -> str:
    return f"position {server.user} {server.host} {folder}"
