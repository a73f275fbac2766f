"""The team's mail accounts, from the settings."""

import hashlib
from email.utils import parseaddr
from functools import cache
from typing import Literal

from pydantic import SecretStr

from ticket_agent.base.mail.accounts import MailServer, OAuth
from ticket_agent.base.mail.composing import deliverable
from ticket_agent.base.mail.message import Address
from ticket_agent.base.settings import Settings, plain
from ticket_agent.channels.email.settings import MailSettings
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.channels import ChannelValue


def imap_server(settings: Settings, database: Database) -> MailServer | None:
    mail = MailSettings.of(settings)
    return _server(mail, database, "imap", mail.imap_url, mail.imap_password)


def smtp_server(settings: Settings, database: Database) -> MailServer | None:
    mail = MailSettings.of(settings)
    return _server(mail, database, "smtp", mail.smtp_url, mail.smtp_password)


def own_address(settings: Settings) -> Address | None:
    if not (mail_from := MailSettings.of(settings).mail_from):
        return None
    name, email = parseaddr(mail_from)
    return Address(deliverable(email).lower(), name)


def _server(
    settings: MailSettings,
    database: Database,
    protocol: Literal["imap", "smtp"],
    url: str | None,
    password: SecretStr | None,
) -> MailServer | None:
    if not url:
        return None
    # A password wins over OAuth, so that IMAP can use OAuth while SMTP goes through a relay with a password.
    oauth = None if password else _oauth(settings, database)
    return MailServer.from_url(url, protocol, password=plain(password), oauth=oauth, ca_file=settings.mail_ca_file)


@cache
def _oauth(settings: MailSettings, database: Database) -> OAuth | None:
    if not (settings.mail_oauth_token_url and settings.mail_oauth_client_id):
        return None
    configured = plain(settings.mail_oauth_refresh_token)
    # A rotated token is stored under the configured token's hash, so configuring a new token supersedes it.
    name = f"refresh token {hashlib.sha256(configured.encode()).hexdigest()}"

    def remember(token: str) -> None:
        with database.transaction() as session:
            session.merge(ChannelValue(name=name, value={"token": token}))

    with database.reading() as session:
        rotated = session.get(ChannelValue, name)
    return OAuth(
        token_url=settings.mail_oauth_token_url,
        client_id=settings.mail_oauth_client_id,
        client_secret=plain(settings.mail_oauth_client_secret),
        refresh_token=rotated.value["token"] if rotated else configured,
        scope=settings.mail_oauth_scope,
        on_rotation=remember,
        ca_file=settings.mail_ca_file,
    )
