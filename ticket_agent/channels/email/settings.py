"""The mail channel's settings, and the accounts that they name. The manual's page on channels explains each."""

import hashlib
import re
from email.utils import parseaddr
from functools import cache
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.mail.accounts import MailServer, OAuth
from ticket_agent.base.mail.composing import deliverable
from ticket_agent.base.mail.message import Address
from ticket_agent.base.settings import PREFIX, ChannelSettings, HttpUrl, Settings, plain
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.channels import ChannelValue

type Protocol = Literal["imap", "smtp"]


class MailSettings(ChannelSettings):
    imap_url: str | None = Field(None, repr=False)
    imap_password: SecretStr | None = None
    smtp_url: str | None = Field(None, repr=False)
    smtp_password: SecretStr | None = None
    mail_from: str | None = None
    mail_signature: str = ""
    mail_relays: str = ""
    mail_ca_file: Path | None = None
    mail_poll_seconds: float = Field(15, gt=0)
    mail_oauth_token_url: HttpUrl | None = None
    mail_oauth_client_id: str | None = None
    mail_oauth_client_secret: SecretStr | None = None
    mail_oauth_refresh_token: SecretStr | None = None
    mail_oauth_scope: str = ""
    mailgun_signing_key: SecretStr | None = None

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        address = parseaddr(self.mail_from or "")[1]
        if (self.smtp_url or self.mail_from) and not re.fullmatch(r"[^@\s]+@[\w.-]+", address):
            raise InvalidInput(
                f"{PREFIX}MAIL_FROM must be the address that replies come from, such as: Shop <help@example.org>"
            )
        token_url, client_id = self.mail_oauth_token_url, self.mail_oauth_client_id
        for protocol in ("imap", "smtp"):
            self.server(protocol, OAuth(token_url, client_id) if token_url and client_id else None)
        return self

    def server(self, protocol: Protocol, oauth: OAuth | None) -> MailServer | None:
        url = self.imap_url if protocol == "imap" else self.smtp_url
        password = plain(self.imap_password if protocol == "imap" else self.smtp_password)
        if not url:
            return None
        # A password wins over OAuth, so that IMAP can use OAuth while SMTP goes through a relay with a password.
        oauth = None if password else oauth
        return MailServer.from_url(url, protocol, password=password, oauth=oauth, ca_file=self.mail_ca_file)


def mail_server(protocol: Protocol, settings: Settings, database: Database) -> MailServer | None:
    mail = MailSettings.of(settings)
    return mail.server(protocol, _oauth(mail, database))


def own_address(settings: Settings) -> Address | None:
    if not (mail_from := MailSettings.of(settings).mail_from):
        return None
    name, email = parseaddr(mail_from)
    return Address(deliverable(email).lower(), name)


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
