"""The mail channel's settings. The manual's page on channels explains each."""

import re
from email.utils import parseaddr
from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, model_validator

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.mail.accounts import MailServer, OAuth
from ticket_agent.base.settings import PREFIX, ChannelSettings, HttpUrl, plain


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
        token_url, client_id, ca_file = self.mail_oauth_token_url, self.mail_oauth_client_id, self.mail_ca_file
        oauth = OAuth(token_url, client_id) if token_url and client_id else None
        if self.imap_url:
            MailServer.from_url(self.imap_url, "imap", password=plain(self.imap_password), oauth=oauth, ca_file=ca_file)
        if self.smtp_url:
            MailServer.from_url(self.smtp_url, "smtp", password=plain(self.smtp_password), oauth=oauth, ca_file=ca_file)
        return self
