"""Connecting a model or a channel from the console. Each is tried before it is saved."""

import os
import signal
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete

from ticket_agent.base.errors import Conflict, InvalidInput
from ticket_agent.base.logs import hide_secrets
from ticket_agent.base.mail.accounts import MailServer
from ticket_agent.base.mail.mailbox import Mailbox, Position
from ticket_agent.base.settings import PREFIX, SETTINGS_FILE, Settings, checked_settings
from ticket_agent.channels.email import positions
from ticket_agent.channels.email.accounts import imap_server
from ticket_agent.channels.registry import channels
from ticket_agent.operations.health import probes
from ticket_agent.operations.stack.home import write_settings
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.channels import ChannelHealth
from ticket_agent.storage.service_health import MODEL

CONNECTING = "settings file"


@dataclass(frozen=True)
class Connection:
    # The first turns it on.
    names: tuple[str, ...]
    # Each secret, and the address that it is sent to.
    secrets: Mapping[str, str]
    probe: Callable[[Settings, Database], None]
    # Their names in the health log.
    watched: tuple[str, ...]

    @property
    def visible(self) -> list[str]:
        return [name for name in self.names if name not in self.secrets]


def _probe_mail(settings: Settings, database: Database) -> None:
    if not channels(settings)["email"].can_send:
        raise InvalidInput("Give the SMTP server too, or no mail can be answered.")
    probes.probe_mailbox(settings, database)
    probes.probe_smtp(settings, database)


CONNECTIONS = {
    "model": Connection(
        ("model", "model_base_url", "model_api_key"),
        {"model_api_key": "model_base_url"},
        lambda settings, _: probes.probe_model(settings),
        (MODEL,),
    ),
    "mail": Connection(
        ("mail_from", "imap_url", "imap_password", "smtp_url", "smtp_password"),
        {"imap_password": "imap_url", "smtp_password": "smtp_url"},
        _probe_mail,
        ("imap in", "email out"),
    ),
    "webhook": Connection(("reply_url",), {}, probes.probe_receiver, ("webhook out",)),
}


def why_fixed(settings: Settings, name: str) -> str | None:
    names = CONNECTIONS[name].names
    if settings.up_process is None:
        return f"Set {', '.join(PREFIX + one.upper() for one in names)} for every process, and restart them."
    if pinned := [PREFIX + one.upper() for one in names if one in settings.from_environment.split()]:
        return f"The server's environment sets {', '.join(pinned)}, so change it there."
    return None


def connect(database: Database, actor: Actor, settings: Settings, name: str, typed: Mapping[str, str]) -> Settings:
    """Returns the settings in effect from now on. `up` restarts the workers with them.

    `typed` holds the values to change. The caller holds the lock CONNECTING from before it reads `settings`.
    """
    actor.require("admin")
    connection = CONNECTIONS[name]
    if why_fixed(settings, name):
        if getattr(settings, connection.names[0]) is None:
            raise Conflict(str(why_fixed(settings, name)))
        connection.probe(settings, database)
        return settings
    values = {one: typed.get(one, getattr(settings, one) or "").strip() for one in connection.visible}
    values |= {secret: typed.get(secret, "").strip() for secret in connection.secrets}
    if not all(value.isprintable() for value in values.values()):
        raise InvalidInput("A value holds a line break or another control character.")
    for secret, address in connection.secrets.items():
        # A stored secret is kept only for the server that it was given for.
        if not values[secret] and values[connection.names[0]] and values[address] == (getattr(settings, address) or ""):
            del values[secret]
    wanted: dict[str, Any] = dict(settings) | {one: value or None for one, value in values.items()}
    changed = checked_settings(lambda: Settings(**wanted))
    hide_secrets(changed.secrets)
    if any(values.values()):
        if not values[connection.names[0]]:
            raise InvalidInput("The first field is needed. To disconnect, empty them all.")
        connection.probe(changed, database)
    if dict(changed) == dict(settings):
        return settings
    before, mailbox = (imap_server(one, database) if name == "mail" else None for one in (settings, changed))
    present = _present_positions(mailbox) if mailbox else {}
    with database.transaction() as session:
        if before and not (mailbox and positions.is_same_mailbox(before, mailbox)):
            positions.note_disconnected(session, before)
        if mailbox:
            positions.note_connected(session, mailbox, present)
        write_settings(settings.home / SETTINGS_FILE, {PREFIX + one.upper(): value for one, value in values.items()})
        # The failures of the old settings.
        session.execute(delete(ChannelHealth).where(ChannelHealth.name.in_(connection.watched)))
        audit.record(session, "connected" if any(values.values()) else "disconnected", actor=actor.name, what=name)
    os.kill(int(str(settings.up_process)), signal.SIGUSR1)
    return changed


def _present_positions(server: MailServer) -> dict[str, Position]:
    with Mailbox(server, timeout=probes.SECONDS) as mailbox:
        return {folder: mailbox.present_position(folder) for folder in mailbox.folders()}
