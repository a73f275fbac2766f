"""A mail server, and how to sign in to it: with a password, or with OAuth 2 as Google and Microsoft require."""

import asyncio
import ipaddress
import json
import re
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import unquote, urlsplit

from ticket_agent.base.errors import Refusal

Security = Literal["tls", "starttls", "plain"]
_SCHEMES: dict[str, tuple[Security, int]] = {
    "imaps": ("tls", 993),
    "imap+starttls": ("starttls", 143),
    "imap": ("plain", 143),
    "smtps": ("tls", 465),
    "smtp+starttls": ("starttls", 587),
    "smtp": ("plain", 25),
}

# Limits on one request to the OAuth token server.
OAUTH_SECONDS = 15
LARGEST_ANSWER = 256 * 1024
# An access token is renewed this long before it expires.
_EARLY_SECONDS = 300
_ADVICE = {
    "invalid_grant": " The refresh token has expired or was revoked: authorise the mailbox again.",
    "invalid_client": " Check the client id, and whether the client secret has expired.",
    "invalid_scope": " Check the scope.",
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


@dataclass(repr=False, eq=False)
class OAuth:
    """An account's tokens, shared by IMAP and SMTP. Without a refresh token, it uses the client credentials grant."""

    token_url: str
    client_id: str
    client_secret: str = ""
    refresh_token: str = ""
    scope: str = ""
    # Called with each new refresh token. Microsoft issues one at every refresh, and the old one runs out in time.
    on_rotation: Callable[[str], None] | None = None
    ca_file: Path | None = None
    _token: str = field(default="", init=False)
    _good_until: float = field(default=0, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def __post_init__(self) -> None:
        try:
            url = urlsplit(self.token_url)
        except ValueError:
            url = urlsplit("")
        if not url.hostname or not (url.scheme == "https" or (url.scheme == "http" and is_loopback(url.hostname))):
            raise MailError("The OAuth token address must start with https://.")
        if not (self.client_id and (self.refresh_token or self.client_secret)):
            raise MailError("OAuth needs a client id, and a refresh token or a client secret.")

    @property
    def secrets(self) -> tuple[str, ...]:
        return self._token, self.refresh_token, self.client_secret

    def access_token(self, *, rejected: str | None = None) -> str:
        """Blocks, so call it outside an event loop. Pass a token that the mail server `rejected` to get a new token."""
        with self._lock:
            # Use the wall clock, because the monotonic clock stands still while a machine sleeps.
            if time.time() >= self._good_until or rejected == self._token:
                self._refresh()
            return self._token

    def _refresh(self) -> None:
        answer = self._request_token()
        rotated = answer.get("refresh_token")
        if self.refresh_token and isinstance(rotated, str) and rotated not in ("", self.refresh_token):
            self.refresh_token = rotated
            if self.on_rotation:
                self.on_rotation(rotated)
        # Microsoft's older endpoint gives the number as a string.
        lifetime = str(answer.get("expires_in"))
        seconds = int(lifetime) if lifetime.isdecimal() and len(lifetime) < 10 else 600
        self._token = answer["access_token"]
        self._good_until = time.time() + max(seconds - _EARLY_SECONDS, seconds / 2)

    def _request_token(self) -> dict[str, Any]:
        form = {
            "grant_type": "refresh_token" if self.refresh_token else "client_credentials",
            "client_id": self.client_id,
            "client_secret": self.client_secret,
            "refresh_token": self.refresh_token,
            "scope": self.scope,
        }
        status, body = asyncio.run(self._post({name: value for name, value in form.items() if value}))
        try:
            answer = dict(json.loads(body))
        except ValueError, TypeError, RecursionError:
            answer = {}
        token = answer.get("access_token")
        if status == 200 and isinstance(token, str) and re.fullmatch(r"[!-~]+", token):
            return answer
        # Only the code is shown: the description may repeat a secret.
        code = str(answer.get("error", ""))
        code = code if re.fullmatch(r"[a-z]+(?:_[a-z]+){1,3}", code) else "no token"
        raise MailError(f"The OAuth token server answered {status} ({code}).{_ADVICE.get(code, '')}")

    async def _post(self, form: dict[str, str]) -> tuple[int, bytes]:
        """Uses aiohttp for its timeout on the whole exchange. A blocking client's timeout restarts with every byte."""
        import aiohttp  # Imported here, because every command that loads mail settings imports this module.

        body, tls = b"", tls_context(self.ca_file)
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=OAUTH_SECONDS)) as http,
                http.post(self.token_url, data=form, ssl=tls, allow_redirects=False) as response,
            ):
                async for chunk in response.content.iter_chunked(64 * 1024):
                    if len(body := body + chunk) > LARGEST_ANSWER:
                        raise MailError(f"The OAuth token server answered with more than {LARGEST_ANSWER >> 10} KiB.")
                return response.status, body
        except TimeoutError:
            raise MailError(f"The OAuth token server did not answer within {OAUTH_SECONDS} s.") from None
        except aiohttp.ClientError as error:
            raise MailError(f"The OAuth token server could not be reached ({type(error).__name__}).") from None
