"""OAuth 2 access tokens for XOAUTH2, which Google and Microsoft require for IMAP and SMTP."""

import asyncio
import json
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ticket_agent.base.mail.accounts import MailError, is_loopback, tls_context

TIMEOUT_SECONDS = 15
LARGEST_ANSWER = 256 * 1024
_EARLY_SECONDS = 300
_ADVICE = {
    "invalid_grant": " The refresh token has expired or was revoked: authorise the mailbox again.",
    "invalid_client": " Check the client id, and whether the client secret has expired.",
    "invalid_scope": " Check the scope.",
}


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
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)) as http,
                http.post(self.token_url, data=form, ssl=tls, allow_redirects=False) as response,
            ):
                async for chunk in response.content.iter_chunked(64 * 1024):
                    if len(body := body + chunk) > LARGEST_ANSWER:
                        raise MailError(f"The OAuth token server answered with more than {LARGEST_ANSWER >> 10} KiB.")
                return response.status, body
        except TimeoutError:
            raise MailError(f"The OAuth token server did not answer within {TIMEOUT_SECONDS} s.") from None
        except aiohttp.ClientError as error:
            raise MailError(f"The OAuth token server could not be reached ({type(error).__name__}).") from None
