"""A mail server, and how to sign in to it."""

import ipaddress
import ssl
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self
from urllib.parse import unquote, urlsplit

from ticket_agent.base.errors import Refusal

if TYPE_CHECKING:
    from ticket_agent.base.mail.oauth import OAuth

Security = Literal["tls", "starttls", "plain"]
_SCHEMES: dict[str, tuple[Security, int]] = {
    "imaps": ("tls", 993),
    "imap+starttls": ("starttls", 143),
    "imap": ("plain", 143),
    "smtps": ("tls", 465),
    "smtp+starttls": ("starttls", 587),
    "smtp": ("plain", 25),
}


class MailError(Refusal):
    """A fault of a mail account, as a sentence for staff. It holds no credential."""


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    security: Security
    user: str = ""
    folder: str = "INBOX"
    password: str = field(default="", repr=False)
    oauth: OAuth | None = field(default=None, repr=False)
    ca_file: Path | None = None

    @classmethod
    def from_url(
        cls,
        url: str,
        protocol: Literal["imap", "smtp"],
        *,
        password: str = "",
        oauth: OAuth | None = None,
        ca_file: Path | None = None,
    ) -> Self:
        expected = (
            f"The {protocol.upper()} address must look like {protocol}s://user@host or {protocol}+starttls://user@host"
        )
        try:
            parts = urlsplit(url.strip())
            port, host = parts.port, (parts.hostname or "").encode("idna").decode()
        except ValueError:
            parts = None
        # An "@" after the host means that the password has a slash. Its pieces must not be shown as host and folder.
        if parts is None or "@" in parts.path or parts.query or parts.fragment:
            raise MailError(f"{expected}. Write /, ? and # in a name or password as %2F, %3F and %23.")
        if parts.scheme not in _SCHEMES or not parts.scheme.startswith(protocol) or not host:
            raise MailError(f"{expected}.")
        security, usual_port = _SCHEMES[parts.scheme]
        if security == "plain" and not is_loopback(host):
            raise MailError(f"{protocol}:// is not encrypted, so it is only for a server on this machine. {expected}.")
        user, password = unquote(parts.username or ""), password or unquote(parts.password or "")
        if not (user + password).isprintable():
            raise MailError(f"The {protocol.upper()} user name or password holds a line break or control character.")
        if not user and (protocol == "imap" or password or oauth):
            raise MailError(f"{expected}. The user name is missing.")
        if user and not (password or oauth):
            raise MailError(f"The {protocol.upper()} account needs a password or OAuth.")
        folder = unquote(parts.path).strip("/") or "INBOX"
        return cls(host, port or usual_port, security, user, folder, password, oauth, ca_file)

    def explain(self, error: Exception) -> str:
        """Says why the connection failed, in a sentence for staff."""
        cause = error.__cause__ or error
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"The certificate of {self.host} is not trusted: {cause.verify_message.rstrip('.')}."
        if isinstance(cause, ssl.SSLError):
            return f"TLS with {self.host} failed. Check whether port {self.port} wants TLS at once or STARTTLS."
        if isinstance(error, TimeoutError):
            return f"{self.host} did not answer in time on port {self.port}."
        return f"The connection to {self.host} on port {self.port} failed: {self.quote(str(error))}"

    def quote(self, response: str) -> str:
        """Makes a server's response fit to show. It hides secrets, since some servers repeat what they were sent."""
        for secret in (self.password, *(self.oauth.secrets if self.oauth else ())):
            response = response.replace(secret, "***") if secret else response
        return "".join(filter(str.isprintable, " ".join(response.split())))[:500]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@cache
def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    """Trusts the system's certificate authorities, and those in the file."""
    context = ssl.create_default_context()
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
    except OSError:
        raise MailError(f"{ca_file} is not a readable file of PEM certificates.") from None
    return context
