"""Declares the mail channel, with the checks of its servers that the set-up and doctor make."""

import asyncio
from pathlib import Path

from sqlalchemy.orm import Session

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.mail.composing import deliverable
from ticket_agent.base.mail.mailbox import Mailbox
from ticket_agent.base.mail.parsing import LARGEST_MAIL
from ticket_agent.base.mail.sending import sign_in
from ticket_agent.base.settings import Settings
from ticket_agent.channels.connection_test import PROBE_SECONDS, TEST_TEXT
from ticket_agent.channels.declaration import Channel, ChannelTest, Inbound, Outbound, Poll, Probe, Setup, SetupField
from ticket_agent.channels.email.polling import MailboxReader, is_same_mailbox, record_connected, record_disconnected
from ticket_agent.channels.email.sender import MailSender
from ticket_agent.channels.email.settings import MailSettings, mail_server
from ticket_agent.storage.database import Database


def _probe_mailbox(settings: Settings, database: Database) -> None:
    if server := mail_server("imap", settings, database):
        with Mailbox(server, timeout=PROBE_SECONDS) as mailbox:
            mailbox.open(server.folder)


def _probe_smtp(settings: Settings, database: Database) -> None:
    if server := mail_server("smtp", settings, database):
        asyncio.run(sign_in(server, PROBE_SECONDS))


def _test_servers(settings: Settings, database: Database) -> str:
    mail = MailSettings.of(settings)
    if not mail.smtp_url:
        raise InvalidInput("Give the SMTP server too, or no mail can be answered.")
    _probe_mailbox(settings, database)
    _probe_smtp(settings, database)
    return "Signed in to the mail servers" if mail.imap_url else "Signed in to SMTP. No mailbox is read"


def _switch_mailbox(session: Session, database: Database, old: Settings, new: Settings) -> None:
    """Records where the new mailbox ends now, so that exactly the mail that arrives after the save is read."""
    before, server = mail_server("imap", old, database), mail_server("imap", new, database)
    if server:
        with Mailbox(server, timeout=PROBE_SECONDS) as mailbox:
            present = {folder: mailbox.present_position(folder) for folder in mailbox.folders()}
        record_connected(session, server, present)
    if before and not (server and is_same_mailbox(before, server)):
        record_disconnected(session, before)


MAIL = Channel(
    name="email",
    title="Mail",
    settings=MailSettings,
    poll=Poll(
        title="Mailbox (IMAP)",
        needs=("imap_url",),
        seconds=lambda settings: MailSettings.of(settings).mail_poll_seconds,
        start=lambda settings, database: MailboxReader(settings, database).read,
        name="imap",
        source="mailbox",
    ),
    inbound=Inbound(
        title="Mail by webhook",
        add_routes="ticket_agent.channels.email.routes:add_routes",
        # Providers wrap a mail in JSON or a form, and may send its attachments a second time.
        body_limits={"/email": LARGEST_MAIL, "/email/": 2 * LARGEST_MAIL},
        # The other providers need no setting here, so only their first mail shows that they are in use.
        is_expected=lambda settings: bool(MailSettings.of(settings).mailgun_signing_key),
    ),
    outbound=Outbound(
        title="Replies by mail (SMTP)",
        needs=("smtp_url",),
        sender=MailSender,
        marks_point_of_no_return=True,
        uses_mail_queue=True,
        test=ChannelTest(
            lambda _, address: {"customer": {"email": deliverable(address)}, "subject": TEST_TEXT},
            asks_for="E-mail address",
            suggests_admins_address=True,
        ),
    ),
    probes=(
        Probe("Mailbox", ("imap_url", "imap_password"), _probe_mailbox),
        Probe("SMTP", ("smtp_url", "smtp_password"), _probe_smtp),
    ),
    setup=Setup(
        name="mail",
        title="A mailbox",
        fields=(
            SetupField("mail_from", "Replies come from", "Example Shop <help@example.org>", noun="sender's address"),
            SetupField("imap_url", "IMAP address", "imaps://help@example.org@imap.example.org"),
            SetupField("imap_password", "IMAP password", secret_for="imap_url"),
            SetupField("smtp_url", "SMTP address", "smtp+starttls://help@example.org@smtp.example.org"),
            SetupField("smtp_password", "SMTP password", secret_for="smtp_url"),
        ),
        test=_test_servers,
        on_save=_switch_mailbox,
        template=Path(__file__).with_name("setup.html"),
    ),
)
